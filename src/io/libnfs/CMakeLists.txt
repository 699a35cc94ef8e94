inquest_directory(libnfs USES io_capture)
