inquest_directory(memory_store USES core)
