find_path(RIDGE_CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
configure_file(Version.h.in "${PROJECT_BINARY_DIR}/generated/tools/ridge/Version.h")
ridge_embed(Examples.inc "${PROJECT_SOURCE_DIR}/kernels/*.py" "${PROJECT_SOURCE_DIR}/kernels/*.toml")

ridge_library(RidgeCommandLine
  SOURCES
    Cache.cpp
    CommandLine.cpp
    CommonFlags.cpp
    Compile.cpp
    CompileToC.cpp
    Devices.cpp
    Examples.cpp
    Flags.cpp
    Output.cpp
    Roofline.cpp
    Tune.cpp
  LINK RidgeAheadOfTime RidgeReport)
target_include_directories(RidgeCommandLine SYSTEM PRIVATE "${RIDGE_CLI11_INCLUDE}")

ridge_executable(ridge SOURCES Main.cpp LINK RidgeCommandLine)
