inquest_directory(io USES io_rules module)
