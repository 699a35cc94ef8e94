inquest_directory(io_model USES config_reader)
