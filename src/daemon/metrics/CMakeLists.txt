inquest_folder(metrics USES module)
