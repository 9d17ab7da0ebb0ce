# A user's project, which gets Lacuna either way.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

if(LACUNA_URL)
  include(FetchContent)
  FetchContent_Declare(lacuna GIT_REPOSITORY ${LACUNA_URL} GIT_TAG main)
  FetchContent_MakeAvailable(lacuna)
else()
  find_package(lacuna 0.2 REQUIRED)
endif()

add_executable(user demo.cpp)
target_link_libraries(user PRIVATE lacuna::lacuna)

if(USES_MPI)
  find_package(lacuna 0.2 REQUIRED COMPONENTS mpi)
  add_executable(distributed distributed_poisson.cpp)
  target_link_libraries(distributed PRIVATE lacuna::mpi)
endif()
