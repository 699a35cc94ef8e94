inquest_folder(alerting USES detect)
