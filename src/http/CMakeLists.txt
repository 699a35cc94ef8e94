find_package(nlohmann_json REQUIRED)
inquest_folder(http USES model nlohmann_json::nlohmann_json PACKAGES libcurl libmicrohttpd libmnl zlib)
