inquest_folder(exposition USES http)
