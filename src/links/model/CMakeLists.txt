inquest_folder(links_model USES config_reader)
