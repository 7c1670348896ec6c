# Builds everything under Clang's or GCC's sanitizers; see docs/testing.md.

set(RIDGE_SANITIZE "" CACHE STRING "Sanitizers to build with, as in address,undefined")
if(NOT RIDGE_SANITIZE)
  return()
endif()

add_compile_options(-fsanitize=${RIDGE_SANITIZE} -fno-sanitize-recover=all -g1 -fno-omit-frame-pointer)
add_link_options(-fsanitize=${RIDGE_SANITIZE})

add_library(RidgeSanitizerDefaults OBJECT "${CMAKE_CURRENT_LIST_DIR}/SanitizerDefaults.cpp")
target_compile_options(RidgeSanitizerDefaults PRIVATE -fno-sanitize=all)
link_libraries($<BUILD_INTERFACE:RidgeSanitizerDefaults>)
