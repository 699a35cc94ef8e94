inquest_folder(prometheus USES core http)
