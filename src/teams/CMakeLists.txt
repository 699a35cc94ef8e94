inquest_directory(teams USES config_reader TEST_USES memory_store)
