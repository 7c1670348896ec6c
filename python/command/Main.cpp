#include "python/command/Entry.h"

int main(int argc, char **argv) { return ridgeMain(argc, argv); }
