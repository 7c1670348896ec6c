#include "tools/ridge/CommandLine.h"

int main(int argc, char **argv) { return ridge::cli::runCommandLine(argc, argv); }
