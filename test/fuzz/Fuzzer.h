// Each other file of this folder feeds arbitrary bytes to one parser; see docs/testing.md.

#pragma once

#include "lib/core/Error.h"

#include "llvm/Support/ErrorHandling.h"

namespace ridge::fuzz {

/// May refuse the text by throwing `Error`. Any other way of failing is a finding.
void read(llvm::StringRef text);

inline void require(bool holds, const llvm::Twine &complaint) {
  if (!holds)
    llvm::report_fatal_error(complaint);
}

} // namespace ridge::fuzz
