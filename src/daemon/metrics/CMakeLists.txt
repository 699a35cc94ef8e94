inquest_directory(metrics USES module)
