inquest_directory(io_model USES teams)
