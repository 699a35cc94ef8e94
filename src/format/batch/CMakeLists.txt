inquest_directory(batch USES core)
