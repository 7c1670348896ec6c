ridge_library(RidgeAnalysis MLIR
  SOURCES Access.cpp AxisAnalysis.cpp AxisRules.cpp Bounds.cpp Induction.cpp PointerOrigins.cpp
          ProgramDependence.cpp Ranges.cpp
  LINK RidgeCore RidgeDialect MLIRAnalysis LLVMCore)
