if(NOT CUDAToolkit_FOUND)
  return()
endif()

# A libcuda.so.1 that runs kernels in the emulator. Putting this folder of the build in
# LD_LIBRARY_PATH gives any program two GPUs.
add_library(stand-in-driver SHARED StandInDriver.cpp StandInMachine.cpp)
target_link_libraries(stand-in-driver PRIVATE RidgeEmulator)
target_include_directories(stand-in-driver SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
set_target_properties(stand-in-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 DEFINE_SYMBOL "")
ridge_configure_target(stand-in-driver FALSE)

# Linking the stand-in makes it the library that Ridge's dlopen finds.
ridge_executable(ridge-driver-tests
  SOURCES CudaDeviceTest.cpp
  LINK RidgeCuda stand-in-driver GTest::gmock GTest::gtest_main)
add_dependencies(ridge-tests ridge-driver-tests)
add_test(NAME ridge-driver-tests COMMAND ridge-driver-tests --gtest_brief=1)
