inquest_folder(links_query USES ledger TEST_USES memory_store)
