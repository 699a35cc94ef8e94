inquest_folder(identity USES base)
