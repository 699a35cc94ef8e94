inquest_directory(identity USES base)
