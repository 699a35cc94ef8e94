inquest_directory(nfs USES io_capture)
