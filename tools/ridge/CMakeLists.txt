find_path(RIDGE_CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
configure_file(Version.h.in "${PROJECT_BINARY_DIR}/generated/tools/ridge/Version.h")

ridge_executable(ridge
  SOURCES Cache.cpp Compile.cpp Devices.cpp Main.cpp Output.cpp Roofline.cpp Tune.cpp
  LINK RidgeReport)
target_include_directories(ridge SYSTEM PRIVATE "${RIDGE_CLI11_INCLUDE}")
