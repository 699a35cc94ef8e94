inquest_directory(fleet USES module store teams TEST_USES memory_store)
