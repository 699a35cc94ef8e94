inquest_directory(push USES batch daemon_config sqlite_store TEST_USES api)
