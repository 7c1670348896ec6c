#pragma once

#include "lib/emulator/Kernel.h"

namespace ridge::emulator {

/// A thread of the current cluster at an instruction.
struct Site {
  Pc pc = 0;
  unsigned thread = 0;
};

struct Note {
  Pc pc = 0;
  std::string message;
};

/// `message` at the source line of an instruction, or without `.loc` at its line of the PTX.
Message describe(const Kernel &kernel, Pc pc, const std::string &message);

/// Words the faults of one block. Each points at the kernel's source, or without `.loc` at the PTX.
class Reporter {
public:
  Reporter(const Kernel &kernel, const ThreadPlace &block) : kernel(kernel), block(block) {}

  /// Throws `KernelFault`.
  [[noreturn]] void fault(Site site, const llvm::Twine &message,
                          llvm::ArrayRef<Note> notes = {}) const;
  /// "thread (5, 0, 0)", and for one of another block "of program (1, 0, 0)" too.
  std::string nameThread(unsigned thread) const;

private:
  ThreadPlace locate(unsigned thread) const;

  const Kernel &kernel;
  const ThreadPlace &block;
};

/// "(4, 1, 1)"
std::string toString(Dim3 size);

} // namespace ridge::emulator
