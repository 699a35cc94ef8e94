inquest_folder(protocol USES model)
