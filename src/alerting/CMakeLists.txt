inquest_folder(watch USES query)
