ridge_library(RidgeReference MLIR
  SOURCES ReferenceDevice.cpp
  LINK RidgeDialect RidgeRuntime MLIRParser)
