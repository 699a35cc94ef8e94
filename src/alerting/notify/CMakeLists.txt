inquest_directory(notify USES config_reader detect http TEST_USES memory_store)
