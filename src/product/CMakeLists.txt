inquest_directory(product USES daemon io links slo traffic TEST_USES memory_store)
