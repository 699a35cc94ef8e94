find_package(nlohmann_json REQUIRED)
inquest_directory(http USES base nlohmann_json::nlohmann_json PACKAGES libcurl libmicrohttpd libmnl zlib)
