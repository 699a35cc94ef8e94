inquest_folder(retention USES model TEST_USES sqlite_store)
