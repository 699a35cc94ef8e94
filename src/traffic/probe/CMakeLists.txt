inquest_folder(traffic_source USES owner PACKAGES libmnl)
