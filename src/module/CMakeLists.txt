inquest_directory(module USES alerting config_reader prometheus store)
