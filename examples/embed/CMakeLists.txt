# With Caucus installed:  cmake -S . -B build && cmake --build build && build/embed hello.lua
cmake_minimum_required(VERSION 3.22)
project(embed LANGUAGES C)

find_package(caucus REQUIRED)
add_executable(embed main.c)
target_link_libraries(embed PRIVATE caucus::caucus)
