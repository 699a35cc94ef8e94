inquest_directory(store USES core)
