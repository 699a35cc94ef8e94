inquest_folder(io_model USES config_reader)
