ridge_library(RidgeChecking MLIR
  SOURCES
    CacheControl.cpp
    ChildProcess.cpp
    Comparison.cpp
    Footprint.cpp
    KernelTraits.cpp
    PrivateMemory.cpp
    ReferenceRun.cpp
    TestBed.cpp
    Watchdog.cpp
  LINK RidgeJob RidgeRoofline)
