inquest_directory(daemon USES api clickhouse_store fleet metrics notify people push retention TEST_USES memory_store)
