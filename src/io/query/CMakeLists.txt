inquest_directory(io_query USES links_query nfs TEST_USES memory_store)
