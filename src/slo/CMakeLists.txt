inquest_directory(slo USES io_rules links_rules module TEST_USES memory_store)
