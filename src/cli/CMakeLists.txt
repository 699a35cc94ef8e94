find_package(CLI11 REQUIRED)
inquest_directory(cli ALONE parse_arguments.cpp USES CLI11::CLI11 memory_store product trace tui web)

add_executable(inquest main.cpp)
target_link_libraries(inquest PRIVATE cli)
install(TARGETS inquest)

file(GLOB_RECURSE demo_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/demo/*.py ${PROJECT_SOURCE_DIR}/demo/*.sh)
list(TRANSFORM demo_files PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE demo_paths)
add_custom_command(
  OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/demo.zip
  COMMAND ${CMAKE_COMMAND} -E tar cf ${CMAKE_CURRENT_BINARY_DIR}/demo.zip --format=zip --mtime=2000-01-01 ${demo_files}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS ${demo_paths})
inquest_embed(cli demo_archive ${CMAKE_CURRENT_BINARY_DIR}/demo.zip)
