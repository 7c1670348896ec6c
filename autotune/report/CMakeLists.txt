ridge_library(RidgeReport
  SOURCES
    DeviceReport.cpp
    StoreReport.cpp
    TextTable.cpp
    TritonConfigs.cpp
    TuningJson.cpp
    TuningText.cpp
    Units.cpp
  LINK RidgeSearch)
