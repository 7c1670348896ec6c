ridge_library(RidgeRuntime
  SOURCES
    CacheFolder.cpp
    Device.cpp
    HostBuffer.cpp
    Interrupt.cpp
    ThreadPool.cpp
  LINK RidgeCore Threads::Threads)
