inquest_directory(daemon_config USES config_reader http)
