inquest_directory(traffic_model USES teams)
