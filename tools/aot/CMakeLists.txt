ridge_embed(Runtime.inc runtime/*.c "${PROJECT_SOURCE_DIR}/lib/runtime/thread_*.c"
  "${PROJECT_SOURCE_DIR}/lib/cpu/runtime/entry_point.h"
  "${PROJECT_SOURCE_DIR}/lib/cpu/runtime/*.c"
  "${PROJECT_SOURCE_DIR}/lib/core/tensor_map.c" "${PROJECT_SOURCE_DIR}/lib/cuda/launch.c")

ridge_library(RidgeAheadOfTime
  SOURCES
    CText.cpp
    Completeness.cpp
    CpuCode.cpp
    Formulas.cpp
    GpuCode.cpp
    Launcher.cpp
    LauncherText.cpp
    RuntimeFiles.cpp
    WorkloadPlan.cpp
    WrapTest.cpp
  LINK RidgeSearch LLVMObject)
