ridge_embed(Runtime.inc runtime/*.c)

ridge_library(RidgeAheadOfTime
  SOURCES
    CText.cpp
    Formulas.cpp
    Launcher.cpp
    LauncherText.cpp
    MachineCode.cpp
    WorkloadPlan.cpp
  LINK RidgeSearch LLVMObject)
