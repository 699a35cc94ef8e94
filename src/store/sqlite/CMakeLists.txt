inquest_folder(sqlite_store USES model PACKAGES sqlite3)
