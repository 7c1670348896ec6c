#pragma once

#include "lib/emulator/ptx/Syntax.h"

#include <memory>

namespace ridge::emulator::ptx {

/// Throws `Error`, with the line, if the text is malformed.
std::unique_ptr<const File> parse(std::string text, std::string name);

} // namespace ridge::emulator::ptx
