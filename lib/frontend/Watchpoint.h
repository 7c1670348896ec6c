#pragma once

#include <string>

namespace ridge::frontend {

/// A statement at which a debugger wants the function's variables: after it has run, or before it
/// if it returns or has a block.
///
/// There the front end calls an undefined function with the tensors. The call's attribute
/// `watchpoint` is this one's index, and `variables` has three strings for each variable: its name,
/// and either its element type or its compile-time value. A tuple's items are `name.0` and so on.
/// Only the reference interpreter runs such a call.
struct Watchpoint {
  std::string file;
  unsigned firstLine = 0, lastLine = 0;
};

} // namespace ridge::frontend
