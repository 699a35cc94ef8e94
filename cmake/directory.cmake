# One target for each directory under src/. A directory's files say by their names what they are:
#   x.cpp        part of the directory's library
#   x.bpf.c      a BPF object; include its skeleton as "x.skel.h"
#   x_test.cpp   part of the unit test program NAME_test
#   x_fuzz.cpp   a libFuzzer program, built with INQUEST_SANITIZE
# Each directory compiles as one unit: parsing the libraries' headers is most of a build's time.

find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(BPF_ARCH arm64)
else()
  set(BPF_ARCH x86)
endif()

if(INQUEST_TESTS)
  add_library(test_frameworks INTERFACE)
  target_link_libraries(test_frameworks INTERFACE GTest::gmock GTest::gtest_main ${RAPIDCHECK} fmt::fmt)
  # Optimising the tests themselves would cost more time than it saves.
  target_compile_options(test_frameworks INTERFACE -O0)
  # An executable, so that the headers are precompiled with the options of the test programs.
  file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
  add_executable(test_headers ${PROJECT_BINARY_DIR}/test_headers.cpp)
  target_link_libraries(test_headers PRIVATE test_frameworks)
  target_precompile_headers(test_headers PRIVATE <filesystem> <fmt/core.h> <gmock/gmock.h> <rapidcheck.h>)
endif()

function(inquest_bpf target source)
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/${name}.skel.h)
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -D__TARGET_ARCH_${BPF_ARCH}
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -I${PROJECT_SOURCE_DIR}/src
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${object}.d -MT ${skeleton} -c ${source} -o ${object}.full
    # Linking drops DWARF and keeps BTF.
    COMMAND ${BPFTOOL} gen object ${object} ${object}.full
    COMMAND ${BPFTOOL} gen skeleton ${object} name ${name}_bpf > ${skeleton}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Compiling ${name}.bpf.c")
  target_sources(${target} PRIVATE ${skeleton})
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Builds FILE into TARGET. Declare it as `namespace inquest::embedded { std::string_view NAME(); }`.
function(inquest_embed target name file)
  cmake_path(ABSOLUTE_PATH file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DINPUT=${file} -DOUTPUT=${source} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Bundles the page in web/DIRECTORY into one file, and embeds that.
function(inquest_page target name directory)
  set(web ${PROJECT_SOURCE_DIR}/web)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${web}/src/* ${web}/${directory}/*)
  if(NOT TARGET page_packages)
    add_custom_target(page_packages COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-npm web)
  endif()
  add_custom_command(
    OUTPUT ${page}
    COMMAND node ${web}/bundle.js ${directory} ${page}
    DEPENDS page_packages ${sources} ${web}/bundle.js ${web}/package-lock.json
    COMMENT "Bundling web/${directory}")
  inquest_embed(${target} ${name} ${page})
endfunction()

# inquest_directory(NAME [USES target...] [PACKAGES pkg-config-name...] [ALONE file...] [TEST_USES target...])
# ALONE files compile apart from the rest of the directory.
function(inquest_directory name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PACKAGES;ALONE;TEST_USES")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzz.cpp)
  file(GLOB probes CONFIGURE_DEPENDS *.bpf.c)
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|/main)\\.cpp$")

  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties(${arg_ALONE} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_USES})
  foreach(package IN LISTS arg_PACKAGES)
    pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
    target_link_libraries(${name} PUBLIC PkgConfig::${package})
  endforeach()
  foreach(probe IN LISTS probes)
    inquest_bpf(${name} ${probe})
  endforeach()

  if(INQUEST_TESTS AND tests)
    add_executable(${name}_test ${tests})
    set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_link_libraries(${name}_test PRIVATE ${name} ${arg_TEST_USES} test_frameworks)
    target_precompile_headers(${name}_test REUSE_FROM test_headers)
    # Tests find fixtures and public data from the repository's root.
    add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    # The timeouts only end a hang: scripts/test runs these at the lowest priority, beside everything else.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 1500)
  endif()
  if(INQUEST_SANITIZE)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link
                           -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/cmake/fuzzer-coverage-ignore.txt)
    foreach(source IN LISTS fuzzers)
      cmake_path(GET source STEM fuzzer)
      add_executable(${fuzzer} ${source})
      target_compile_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
      target_link_libraries(${fuzzer} PRIVATE ${name} -fsanitize=fuzzer)
      # New inputs go to the first directory; samples to start from may stand in x_seeds/ beside x_fuzz.cpp.
      string(REGEX REPLACE "_fuzz\\.cpp$" "_seeds" seeds ${source})
      set(corpus ${CMAKE_CURRENT_BINARY_DIR}/${fuzzer}_corpus)
      file(MAKE_DIRECTORY ${corpus})
      if(EXISTS ${seeds})
        list(APPEND corpus ${seeds})
      endif()
      add_test(NAME ${fuzzer} COMMAND ${fuzzer} -seed=1 -runs=5000 -timeout=120 ${corpus})
    endforeach()
  endif()
endfunction()
