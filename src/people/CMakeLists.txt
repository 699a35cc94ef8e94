inquest_directory(people USES io_query module)
