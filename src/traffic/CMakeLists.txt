inquest_directory(traffic USES module traffic_probe TEST_USES memory_store)
