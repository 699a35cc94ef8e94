inquest_directory(retention USES store TEST_USES sqlite_store)
