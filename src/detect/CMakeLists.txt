inquest_folder(detect USES model)
