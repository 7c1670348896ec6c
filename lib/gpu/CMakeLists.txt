ridge_library(RidgeGpu MLIR
  SOURCES Backend.cpp
  LINK RidgeTransforms)
