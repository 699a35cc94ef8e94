inquest_directory(usage USES links_query module ALONE trend.cpp TEST_USES memory_store)
# Unoptimised, the fits of the simulated links take minutes.
set_source_files_properties(trend.cpp PROPERTIES COMPILE_OPTIONS -O2)
