ridge_executable(ridge-ranking-bench MLIR
  SOURCES ranking/Fit.cpp ranking/Main.cpp ranking/Tables.cpp ranking/Timings.cpp
  LINK RidgeRoofline RidgeSearch)
target_include_directories(ridge-ranking-bench SYSTEM PRIVATE "${RIDGE_CLI11_INCLUDE}")

ridge_executable(ridge-play-off MLIR SOURCES PlayOff.cpp LINK RidgeSearch)
