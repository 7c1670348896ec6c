// The wheel's `ridge` program is a few bytes that call into the extension module. So the wheel
// holds LLVM once, and the program still starts without Python.

#pragma once

extern "C" [[gnu::visibility("default")]] int ridgeMain(int argc, char **argv);
