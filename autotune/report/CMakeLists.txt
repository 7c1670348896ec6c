# The page is built in, so that an installed program needs nothing beside it.
file(READ page/report.html page)
foreach(part report.css report.js)
  file(READ page/${part} text)
  string(REPLACE "{{${part}}}" "${text}" page "${page}")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/autotune/report/Page.inc"
     CONTENT "R\"page(@page@)page\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             page/report.css page/report.html page/report.js)

ridge_library(RidgeReport
  SOURCES
    Chart.cpp
    ChartText.cpp
    DeviceReport.cpp
    HtmlReport.cpp
    NcuProfile.cpp
    NcuTable.cpp
    Plot.cpp
    ResourceReport.cpp StoreReport.cpp
    TextTable.cpp
    TritonConfigs.cpp
    TuningJson.cpp
    TuningText.cpp
    Units.cpp
  LINK RidgeSearch)
