find_package(nlohmann_json REQUIRED)
inquest_folder(table USES core nlohmann_json::nlohmann_json)
