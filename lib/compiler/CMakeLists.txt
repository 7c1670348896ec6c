# The id comes from the sources, not the binary, so the programs and the Python module share it.
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/dialect/*" "${PROJECT_SOURCE_DIR}/lib/*")
set(compiler_id "${PROJECT_BINARY_DIR}/generated/RidgeCompilerId.inc")
add_custom_command(
  OUTPUT "${compiler_id}"
  COMMAND "${CMAKE_COMMAND}" "-DSOURCES=${compiler_sources}" "-DOUTPUT=${compiler_id}"
          "-DSALT=${LLVM_PACKAGE_VERSION}/${CUDAToolkit_VERSION}"
          -P "${PROJECT_SOURCE_DIR}/cmake/WriteCompilerId.cmake"
  DEPENDS ${compiler_sources}
  COMMENT "Computing the compiler's id"
  VERBATIM)

ridge_library(RidgeCompiler MLIR
  SOURCES CompilerId.cpp Devices.cpp KernelCache.cpp KernelModule.cpp Pipelines.cpp
          SizeLimits.cpp Toolchain.cpp "${compiler_id}"
  LINK RidgeCpu RidgeCuda RidgeEmulator RidgeFrontend RidgeGpu RidgeReference)
