# Unless a compiler was asked for, take the Clang that comes with LLVM 22: with precompiled headers
# it builds Ridge several times sooner than GCC, and clang-tidy can read its headers.

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
  find_program(RIDGE_CLANG clang++-22)
  if(RIDGE_CLANG)
    set(CMAKE_CXX_COMPILER "${RIDGE_CLANG}")
  endif()
endif()
