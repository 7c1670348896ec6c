ridge_embed(Cards.inc cards/*.toml)

find_path(RIDGE_TOML_INCLUDE toml++/toml.h REQUIRED)

ridge_library(RidgeDevice
  SOURCES
    Cards.cpp
    Catalogue.cpp
    CpuCalibration.cpp
    DeviceDescription.cpp
    DeviceFile.cpp
    GpuCalibration.cpp
    GpuCosts.cpp
    GpuQuery.cpp
    Pipe.cpp
    Probes.cpp
    Toml.cpp
  LINK RidgeCompiler RidgeCuda LLVMTargetParser)
target_include_directories(RidgeDevice SYSTEM PRIVATE "${RIDGE_TOML_INCLUDE}")

# The probes must reach the hardware's peak in any build type.
set_source_files_properties(Probes.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-ffp-contract=fast;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON)
