inquest_folder(metrics USES http)
