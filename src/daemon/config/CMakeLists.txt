inquest_directory(daemon_config USES http teams)
