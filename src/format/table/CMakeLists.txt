find_package(nlohmann_json REQUIRED)
inquest_folder(table USES model nlohmann_json::nlohmann_json)
