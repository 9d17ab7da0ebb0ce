# A user's project, built against an installed Lacuna.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(lacuna 0.1 REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user PRIVATE lacuna::lacuna)
