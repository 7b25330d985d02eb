# With Caucus installed:  cmake -S . -B build && cmake --build build && build/embed hello.lua
cmake_minimum_required(VERSION 4.4)
project(embed LANGUAGES C)

set(CMAKE_C_STANDARD 23)
find_package(caucus REQUIRED)
add_executable(embed main.c)
target_link_libraries(embed PRIVATE caucus::caucus)
