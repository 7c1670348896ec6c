#pragma once

#include "python/src/Constants.h"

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
  void *stream = nullptr;

  /// Equal for two calls of one function if the same code serves both, globals aside.
  nb::bytes getKey() const;
};

} // namespace ridge::python
