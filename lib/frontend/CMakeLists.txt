ridge_library(RidgeFrontend MLIR
  SOURCES Frontend.cpp
  LINK RidgeCore RidgeDialect)
