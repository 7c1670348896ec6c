cmake_minimum_required(VERSION 3.25)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
include(PreferClang)
project(Ridge VERSION 0.1.0 LANGUAGES C CXX)

option(RIDGE_BUILD_TESTS "Build the tests and benchmarks" ON)
option(RIDGE_ASSERTIONS "Keep Ridge's and MLIR's inline assertions in optimised builds" OFF)
option(RIDGE_SELF_CONTAINED "Link all but the C library into the Python module" OFF)

include(Toolchain)
include(Sanitizers)
include(Dependencies)
include(RidgeTargets)

add_subdirectory(dialect)
add_subdirectory(lib)
add_subdirectory(autotune)
add_subdirectory(tools)
add_subdirectory(python)
include(Install)

if(RIDGE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(bench)
endif()
