inquest_directory(usage USES links_query module TEST_USES memory_store)
