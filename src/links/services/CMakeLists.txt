find_package(nlohmann_json REQUIRED)
inquest_folder(service_source USES exposition nlohmann_json::nlohmann_json)
