inquest_folder(sqlite_store USES store PACKAGES sqlite3)
