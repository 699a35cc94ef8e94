# inquest_toy is the product with this directory, and with one more line in the list of modules.
set(list_file ${PROJECT_SOURCE_DIR}/src/product/modules.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
file(READ ${list_file} list)
string(REPLACE "    });" "        toy_module(),\n    });" list "${list}")
file(CONFIGURE OUTPUT modules.cpp CONTENT "#include \"toy/module.h\"\n${list}" @ONLY)

add_executable(inquest_toy module.cpp ${CMAKE_CURRENT_BINARY_DIR}/modules.cpp ${PROJECT_SOURCE_DIR}/src/cli/main.cpp)
target_include_directories(inquest_toy PRIVATE ..)
target_link_libraries(inquest_toy PRIVATE cli)
