inquest_directory(links_model USES config_reader http)
