inquest_folder(traffic_probe USES owner traffic_model PACKAGES libmnl)
