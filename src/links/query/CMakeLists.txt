inquest_directory(links_query USES ledger TEST_USES memory_store)
