inquest_folder(batch USES core)
