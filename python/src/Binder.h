#pragma once

#include "python/src/Array.h"
#include "python/src/Call.h"

namespace ridge::python {

/// Reads the arguments of a launch: matches them to parameters as Python would, then specialises
/// on them as Triton would. Every launch passes through here, so it avoids calling into Python.
class Binder {
public:
  /// `defaults` maps parameters to their default values. The sets name the parameters whose value,
  /// and whose alignment, must not be specialised on.
  Binder(Function function, const nb::dict &defaults, const nb::set &anyValue,
         const nb::set &anyAlignment);

  /// Nothing if an argument is a tuple or a tensor descriptor, which Python must take apart first.
  /// If `grid` is a function, `named` receives the dict that it was called with.
  /// A launch on a GPU joins `stream`, or without one torch's current stream.
  std::optional<Call> bind(nb::handle grid, const nb::tuple &args, const nb::dict &kwargs,
                           nb::object *named = nullptr,
                           std::optional<uintptr_t> stream = std::nullopt) const;

private:
  struct Formal : frontend::Parameter {
    nb::object key;
    nb::object defaultObject;
    bool specialisesValue;
    bool specialisesAlignment;
  };
  using Values = llvm::SmallVector<nb::handle, 32>;
  class Reader;

  Values match(const nb::tuple &args, const nb::dict &kwargs, Call &call) const;
  bool readOption(llvm::StringRef name, nb::handle value, Call &call) const;
  Grid evaluateGrid(nb::handle grid, const Values &values, const nb::dict &kwargs,
                    nb::object *given) const;

  template <typename... Arguments>
  [[noreturn]] void fail(PyObject *type, const char *format, Arguments &&...arguments) const;

  Function function;
  CompileOptions defaultOptions;
  bool forbidsFusion;
  bool mayAskNumWarps;
  std::vector<Formal> formals;
  /// Each parameter's position, by name.
  nb::dict positions;
};

} // namespace ridge::python
