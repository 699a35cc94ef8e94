inquest_folder(io USES io_rules module)
