inquest_folder(push USES http protocol sqlite_store TEST_USES api)
