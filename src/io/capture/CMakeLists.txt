inquest_directory(io_capture USES io_remote module)
