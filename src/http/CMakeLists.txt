inquest_folder(http USES model PACKAGES libcurl libmicrohttpd libmnl zlib)
