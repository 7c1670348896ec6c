find_path(RIDGE_TOML_INCLUDE toml++/toml.h REQUIRED)

ridge_library(RidgeWorkloads MLIR
  SOURCES
    Buffers.cpp
    Formula.cpp
    FormulaParser.cpp
    InitialData.cpp
    Problem.cpp
    ProblemFiles.cpp
    Routing.cpp
    Workload.cpp
  LINK RidgeJob RidgeRoofline)
target_include_directories(RidgeWorkloads SYSTEM PRIVATE "${RIDGE_TOML_INCLUDE}")
