# The examples of the last release, with their expected output, against an installed copy of today's library.
cmake_minimum_required(VERSION 3.25)
project(released LANGUAGES CXX)

find_package(lacuna REQUIRED)

# The demo links a part of the library that only its own build has.
add_library(lacuna-statements ALIAS lacuna::lacuna)
set(LACUNA_HAS_CUDA ${lacuna_HAS_CUDA})
if(LACUNA_HAS_CUDA)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()

# The examples call this for the project's own warnings, which a user doesn't have.
function(lacuna_set_options target)
endfunction()

set(LACUNA_BUILD_TESTS ON)
enable_testing()
add_subdirectory(${EXAMPLES} examples)
