# The page is built in, so that an installed program needs nothing beside it.
file(READ page/report.html page)
set(parts report.css common.js roof.js plot.js roofline.js tiles.js study.js table.js report.js)
foreach(part ${parts})
  file(READ page/${part} text)
  string(REPLACE "{{${part}}}" "${text}" page "${page}")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/autotune/report/Page.inc"
     CONTENT "R\"page(@page@)page\"\n" @ONLY)
list(TRANSFORM parts PREPEND page/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/report.html ${parts})

ridge_library(RidgeReport MLIR
  SOURCES
    Chart.cpp
    ChartText.cpp
    DeviceReport.cpp
    Fusion.cpp
    Hindrances.cpp
    HtmlReport.cpp
    NcuProfile.cpp
    NcuTable.cpp
    ResourceReport.cpp
    Scene.cpp
    StoreReport.cpp
    Study.cpp
    StudyJson.cpp
    StudyText.cpp
    Subject.cpp
    SvgPlot.cpp
    TextPlot.cpp
    TextTable.cpp
    TileMap.cpp
    TritonConfigs.cpp
    TuningChart.cpp
    TuningJson.cpp
    TuningText.cpp
    Units.cpp
    Verdict.cpp
    WhatIf.cpp
  LINK RidgeSearch)
