inquest_directory(product USES block daemon io libnfs links nfs slo traffic TEST_USES memory_store)
