#pragma once

#include "python/src/Constants.h"

#include "lib/core/ByteRange.h"
#include "lib/core/Signature.h"
#include "lib/runtime/Device.h"
#include "lib/runtime/Inspection.h"

#include "llvm/ADT/SmallVector.h"

namespace ridge::python {

/// One `kernel[grid](...)`, read into the compiler's terms. It holds no Python object, so the
/// caller keeps the arrays alive.
struct Call {
  Function function;
  Device *device = nullptr;
  Signature signature;
  CompileOptions options;
  /// A bit for each launch option whose value may call for a remark. See LaunchOptions.h.
  uint64_t askedOptions = 0;
  /// See `frontend::mayAskNumWarps`.
  bool mayAskNumWarps = false;
  Grid grid;
  llvm::SmallVector<Argument, 16> arguments;
  /// The indices in `arguments` of the arrays that must not be written.
  llvm::SmallVector<unsigned, 4> readOnly;
  std::vector<ArrayView> views;
  /// The indices in `arguments` of the arrays that are a part of some larger memory, with that.
  llvm::SmallVector<std::pair<unsigned, ByteRange>, 4> parts;
  void *stream = nullptr;

  /// Equal for two calls of one function if the same code serves both, globals aside.
  nb::bytes getKey() const;
  /// The arguments for a device that does not hold a kernel to the spans of its arrays. The CPU's
  /// code takes disjoint spans to mean that two pointers never meet, but a kernel may step from one
  /// view of an allocation into another, so such views get the whole allocation for a span.
  llvm::SmallVector<Argument, 16> getUncheckedArguments() const;
};

} // namespace ridge::python
