inquest_folder(notify USES config_reader detect http TEST_USES memory_store)
