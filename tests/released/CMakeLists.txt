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

# The examples call this for the project's own warnings, which a user doesn't have. Here it makes those that include the whole
# library share one precompiled header.
function(lacuna_set_options target)
  get_target_property(source ${target} SOURCES)
  file(STRINGS ${source} includes_all REGEX "<lacuna/lacuna.hpp>")
  if(target STREQUAL "five-expressions")
    target_precompile_headers(${target} PRIVATE <lacuna/lacuna.hpp>)
  elseif(TARGET five-expressions AND includes_all AND source MATCHES "\\.cpp$")
    target_precompile_headers(${target} REUSE_FROM five-expressions)
  endif()
endfunction()

set(LACUNA_BUILD_TESTS ON)
enable_testing()
add_subdirectory(${EXAMPLES} examples)
