find_package(nlohmann_json REQUIRED)
inquest_directory(service_source USES links_model prometheus nlohmann_json::nlohmann_json)
