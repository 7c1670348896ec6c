ridge_library(RidgeTransforms MLIR
  SOURCES Passes.cpp RunPasses.cpp
  LINK RidgeAnalysis MLIRPass MLIRTransforms)
