inquest_directory(prometheus USES core http)
