find_package(nlohmann_json REQUIRED)
inquest_folder(api USES http protocol query table nlohmann_json::nlohmann_json TEST_USES sqlite_store)
