inquest_folder(alerts USES detect http)
