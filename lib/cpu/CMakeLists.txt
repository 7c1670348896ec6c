ridge_library(RidgeCpu MLIR
  SOURCES Backend.cpp
  LINK RidgeRuntime RidgeTransforms)
