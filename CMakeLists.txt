cmake_minimum_required(VERSION 3.25...4.0)
project(lacuna VERSION 0.1.0 DESCRIPTION "Sparse linear algebra for NVIDIA GPUs" LANGUAGES CXX)

set(LACUNA_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for if there is a toolkit")
option(LACUNA_BUILD_TESTS "Build the tests and the benchmark" OFF)
option(LACUNA_BUILD_EXAMPLES "Build the demo and the examples" ${PROJECT_IS_TOP_LEVEL})
option(LACUNA_BUILD_FUZZER "Build the parser's libFuzzer target, which needs Clang" OFF)
option(LACUNA_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Most of a host file's build time goes on headers, so several are compiled together. OFF suits editing.
option(LACUNA_UNITY_BUILD "Compile host files in batches" ON)
set(CMAKE_UNITY_BUILD ${LACUNA_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

include(lib/cmake/cuda.cmake)
include(lib/cmake/options.cmake)

add_subdirectory(lib)
if(LACUNA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LACUNA_BUILD_FUZZER)
  add_subdirectory(tests/fuzz)
endif()
if(LACUNA_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
