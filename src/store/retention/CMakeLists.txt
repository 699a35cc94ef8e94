inquest_folder(retention USES store TEST_USES sqlite_store)
