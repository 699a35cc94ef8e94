inquest_directory(io_query USES alerting io_diagnosis links_query nfs TEST_USES memory_store)
