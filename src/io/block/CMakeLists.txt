inquest_directory(block USES io_capture)
