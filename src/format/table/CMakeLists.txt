find_package(nlohmann_json REQUIRED)
inquest_directory(table USES core nlohmann_json::nlohmann_json)
