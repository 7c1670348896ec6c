ridge_library(RidgeAnalysis MLIR
  SOURCES Access.cpp PointerOrigins.cpp
  LINK RidgeCore RidgeDialect MLIRAnalysis)
