inquest_folder(module USES alerting config_reader prometheus)
