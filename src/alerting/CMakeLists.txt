inquest_directory(alerting USES detect)
