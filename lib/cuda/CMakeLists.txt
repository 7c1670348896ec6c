ridge_library(RidgeCuda
  SOURCES CudaDevice.cpp
  LINK RidgeRuntime)
