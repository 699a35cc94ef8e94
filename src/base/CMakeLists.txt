inquest_folder(base USES fmt::fmt Threads::Threads PACKAGES libzstd)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS INQUEST_VERSION="${PROJECT_VERSION}")

set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(find_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/commit.cmake
  BYPRODUCTS ${commit_source}
  COMMENT "Finding the commit")
target_sources(base PRIVATE ${commit_source})
set_source_files_properties(${commit_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
