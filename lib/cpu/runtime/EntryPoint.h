// What the lowering and the runtime agree on, beyond the C declarations of entry_point.h.

#pragma once

#include "lib/core/Error.h"
#include "lib/core/Launch.h"
#include "lib/cpu/runtime/entry_point.h"

namespace ridge::cpu {

using ProgramInfo = ridge_program_info;

enum EntryParameter : uint8_t { kArguments, kProgramInfo, kArena };

/// What a program returns when it fails: the text that a C launcher shows, and after that text's
/// end the parts of the fault, for the library.
inline std::string encodeFailure(const KernelFault &fault) {
  return std::string(fault.what()) + '\0' + fault.serialise();
}
inline Message decodeFailure(const char *failure) {
  return Error::deserialise(failure + llvm::StringRef(failure).size() + 1).message();
}

/// The prefix keeps a kernel named `exp` from taking the place of the C library's.
inline std::string getEntrySymbol(llvm::StringRef kernel) { return "ridge_" + kernel.str(); }

/// The attributes that the lowering leaves on the module.
inline constexpr llvm::StringLiteral kKernelNameAttr = "ridge.kernel";
inline constexpr llvm::StringLiteral kArenaBytesAttr = "ridge.arena_bytes";
inline constexpr llvm::StringLiteral kVectorBitsAttr = "ridge.vector_bits";

} // namespace ridge::cpu
