ridge_library(RidgeAnalysis MLIR
  SOURCES Access.cpp AxisAnalysis.cpp AxisRules.cpp PointerOrigins.cpp
  LINK RidgeCore RidgeDialect MLIRAnalysis)
