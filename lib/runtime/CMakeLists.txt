ridge_library(RidgeRuntime
  SOURCES
    AccessHistory.cpp
    CacheFolder.cpp
    CheckedArray.cpp
    Device.cpp
    FileLock.cpp
    HostBuffer.cpp
    HostTopology.cpp
    Interrupt.cpp
    KernelFolder.cpp
    LaunchMonitor.cpp
    ThreadPool.cpp
  LINK RidgeCore Threads::Threads)
