inquest_folder(memory_store USES core)
