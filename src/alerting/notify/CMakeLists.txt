inquest_directory(notify USES detect http teams TEST_USES memory_store)
