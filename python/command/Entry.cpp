#include "python/command/Entry.h"

#include "tools/ridge/CommandLine.h"

int ridgeMain(int argc, char **argv) { return ridge::cli::runCommandLine(argc, argv); }
