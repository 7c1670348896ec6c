# A project that knows Ridge only as an installed package.
cmake_minimum_required(VERSION 3.20)
project(Outside LANGUAGES CXX)

find_package(Ridge 0.1 REQUIRED)
add_executable(outside Main.cpp)
target_link_libraries(outside PRIVATE Ridge::Ridge)
target_compile_options(outside PRIVATE -Wall -Wextra -Werror)
