add_executable(flow flow.cpp)
# Static and optimised in every build: tests start it thousands of times, also under emulation.
target_compile_options(flow PRIVATE -O2)
target_link_libraries(flow PRIVATE uring $<$<NOT:$<BOOL:${INQUEST_SANITIZE}>>:-static>)
add_executable(fill_store fill_store.cpp)
target_link_libraries(fill_store PRIVATE product)
add_executable(empty_hooks empty_hooks.cpp)
target_link_libraries(empty_hooks PRIVATE traffic_probe)
add_executable(simulate simulate.cpp)
target_link_libraries(simulate PRIVATE io_rules memory_store)
add_executable(mishaps mishaps/mishaps.cpp)
target_link_libraries(mishaps PRIVATE api push retention)
# The end-to-end tests run more sequences, in the optimised build.
add_test(NAME mishaps COMMAND mishaps 5000 10)
