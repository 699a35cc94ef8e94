inquest_folder(daemon_config USES config_reader http)
