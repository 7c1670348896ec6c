ridge_library(RidgeCoverage MLIR
  SOURCES
    AccessModel.cpp
    Condition.cpp
    Coverage.cpp
    Demand.cpp
    Footprints.cpp
    Guard.cpp
    Lengths.cpp
    Pattern.cpp
    Polynomial.cpp
    Probe.cpp
    Requirements.cpp
    Tiling.cpp
    UpperBounds.cpp
  LINK RidgeRoofline)
