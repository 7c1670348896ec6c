ridge_library(RidgeLayout
  SOURCES BitMatrix.cpp Layout.cpp Placement.cpp
  LINK LLVMSupport)
