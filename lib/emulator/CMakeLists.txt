ridge_library(RidgeEmulator
  SOURCES EmulatorDevice.cpp
  LINK RidgeRuntime)
