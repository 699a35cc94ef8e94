find_package(date REQUIRED)
inquest_directory(base USES fmt::fmt Threads::Threads PACKAGES libzstd ALONE dates.cpp)
target_link_libraries(base PRIVATE date::date)
# Names of months are English in every locale. date 3.0.1 reads an uninitialised variable when seconds do not match.
set_property(SOURCE dates.cpp PROPERTY COMPILE_OPTIONS -UONLY_C_LOCALE -DONLY_C_LOCALE=1 -ftrivial-auto-var-init=zero)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS INQUEST_VERSION="${PROJECT_VERSION}")

set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(find_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/commit.cmake
  BYPRODUCTS ${commit_source}
  COMMENT "Finding the commit")
target_sources(base PRIVATE ${commit_source})
set_source_files_properties(${commit_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
