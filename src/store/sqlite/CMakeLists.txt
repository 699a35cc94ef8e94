inquest_directory(sqlite_store USES store PACKAGES sqlite3)
