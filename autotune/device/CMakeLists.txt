# The files in cards/ are built in, so that an installed program needs nothing beside it.
file(GLOB card_files CONFIGURE_DEPENDS cards/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${card_files})
set(cards "")
foreach(path IN LISTS card_files)
  cmake_path(GET path STEM name)
  file(READ "${path}" text)
  string(APPEND cards "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/generated/autotune/device/Cards.inc" CONTENT "${cards}")

find_path(RIDGE_TOML_INCLUDE toml++/toml.h REQUIRED)

ridge_library(RidgeDevice
  SOURCES
    Cards.cpp
    Catalogue.cpp
    CpuCalibration.cpp
    DeviceDescription.cpp
    DeviceFile.cpp
    GpuCosts.cpp
    GpuQuery.cpp
    HostTopology.cpp
    Occupancy.cpp
    Pipe.cpp
    Probes.cpp
  LINK RidgeCuda LLVMTargetParser)
target_include_directories(RidgeDevice SYSTEM PRIVATE "${RIDGE_TOML_INCLUDE}")

# The probes must reach the hardware's peak in any build type.
set_source_files_properties(Probes.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-ffp-contract=fast;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON)
