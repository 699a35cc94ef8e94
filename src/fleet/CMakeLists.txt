inquest_directory(fleet USES module store TEST_USES memory_store)
