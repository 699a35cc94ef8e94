inquest_folder(push USES batch daemon_config sqlite_store TEST_USES api)
