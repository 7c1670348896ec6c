#pragma once

#include "lib/emulator/Kernel.h"
#include "lib/runtime/HostBuffer.h"

#include <memory>

namespace ridge::emulator {

/// Global addresses [begin, end) that a kernel may use. They are the host's own addresses.
struct Span {
  /// What reports call it: "argument 'x'".
  std::string description;
  uint64_t begin = 0, end = 0;
  /// Reports give offsets from here: the value of the pointer that the kernel was given.
  uint64_t anchor = 0;
  bool isWritable = true;
};

/// A loaded PTX file: its kernels, and its `.global` and `.const` variables, which keep their
/// values from one launch to the next.
class Module {
public:
  /// Throws `Error`, with the line, on malformed PTX or an instruction the emulator lacks.
  explicit Module(std::string text, std::string name = "<ptx>");

  const ptx::File &file() const { return *syntax; }
  /// Throws `Error` if the file's `.target` rules out a GPU of this compute capability.
  void checkRunsOn(int computeCapability) const;
  /// Throws `Error` if there is no such entry.
  const Kernel &kernel(llvm::StringRef entry) const;
  llvm::ArrayRef<Span> variableSpans() const { return spans; }
  /// The address of a variable in global or constant memory, or of a function.
  std::optional<uint64_t> addressOf(llvm::StringRef name) const;

private:
  void allocate(const ptx::Variable &variable);
  void initialise(const ptx::Variable &variable);

  std::unique_ptr<const ptx::File> syntax;
  llvm::StringMap<HostBuffer> storage;
  std::vector<Span> spans;
  std::vector<Kernel> kernels;
};

} // namespace ridge::emulator
