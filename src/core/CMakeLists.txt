inquest_folder(model USES base)
