find_package(nlohmann_json REQUIRED)
inquest_directory(api USES batch daemon_config store table nlohmann_json::nlohmann_json TEST_USES sqlite_store)
