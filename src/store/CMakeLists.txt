inquest_folder(store USES core)
