inquest_folder(traffic USES module traffic_probe TEST_USES memory_store)
