ridge_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Transform)

ridge_library(RidgeTransforms MLIR
  SOURCES CarryOffsets.cpp ExpandFloat8.cpp ModuleOptions.cpp Passes.cpp PrintAxisFacts.cpp
          RaiseViews.cpp RangeMask.cpp RunPasses.cpp Scalars.cpp StridedForm.cpp
          WidenIndices.cpp
  LINK RidgeAnalysis MLIRArithUtils MLIRPass MLIRTransforms)
