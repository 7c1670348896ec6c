find_path(RIDGE_TOML_INCLUDE toml++/toml.h REQUIRED)

ridge_library(RidgeSearch MLIR
  SOURCES
    Config.cpp
    Expression.cpp
    ExpressionParser.cpp
    InitialData.cpp
    Problem.cpp
    TextFile.cpp
    Workload.cpp
  LINK RidgeCompiler)
target_include_directories(RidgeSearch SYSTEM PRIVATE "${RIDGE_TOML_INCLUDE}")
