ridge_library(RidgeCompiler MLIR
  SOURCES Compiler.cpp Devices.cpp KernelModule.cpp Pipelines.cpp
  LINK RidgeCpu RidgeCuda RidgeEmulator RidgeFrontend RidgeGpu RidgeReference)
