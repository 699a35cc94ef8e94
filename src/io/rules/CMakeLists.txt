inquest_directory(io_rules USES alerting io_query TEST_USES memory_store)
