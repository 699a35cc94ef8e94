inquest_folder(fleet USES module store TEST_USES memory_store)
