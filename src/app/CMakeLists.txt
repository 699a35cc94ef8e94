find_package(CLI11 REQUIRED)
inquest_folder(app ALONE parse_arguments.cpp USES
  CLI11::CLI11
  api
  config
  metrics
  nfs_source
  owner
  push
  query
  service_source
  snmp_source
  sqlite_store
  table
  trace
  traffic_source
  web
)

add_executable(inquest main.cpp)
target_link_libraries(inquest PRIVATE app)
install(TARGETS inquest)
