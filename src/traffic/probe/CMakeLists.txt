inquest_directory(traffic_probe USES owner traffic_model PACKAGES libmnl)
