ridge_library(RidgeRoofline MLIR
  SOURCES
    Assessment.cpp
    Bound.cpp
    CostModel.cpp
    CpuEstimate.cpp
    CpuMemory.cpp
    CpuPhases.cpp
    CpuWork.cpp
    DataFlow.cpp
    Domain.cpp
    Expression.cpp
    GpuDemand.cpp
    GpuEstimate.cpp
    IndexArrays.cpp
    Multicast.cpp
    Padding.cpp
    Piece.cpp
    PieceEvaluator.cpp
    Resources.cpp
    Reuse.cpp
    Roofline.cpp
    Slicer.cpp
    StridedSet.cpp
    Unrolling.cpp
    WorkAnalysis.cpp
    WorkCounts.cpp
  LINK RidgeCompiler RidgeDevice)
