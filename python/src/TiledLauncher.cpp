// Launches on the CPU for generated code, which has checked its tensors' devices and sizes itself.

#include "python/src/Devices.h"
#include "python/src/Kernel.h"
#include "python/src/Objects.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <chrono>

namespace ridge::python {
namespace {

/// Runs one compiled kernel with a program for each block of some of its arguments. It reads only
/// the addresses and sizes of tensors, which is far cheaper than what `Binder` asks of them. A view
/// with gaps reaches further, so no launch may write through one view what it reads through
/// another.
class TiledLauncher {
public:
  /// The position of an argument, and how much of it one program covers.
  using Axis = std::pair<unsigned, int64_t>;

  TiledLauncher(nb::object code, const Call &call, std::vector<Axis> axes, double seconds,
                nb::object fallback)
      : code(std::move(code)), kernel(nb::cast<Kernel &>(this->code)), call(call),
        axes(std::move(axes)), timeLeft(seconds), fallback(std::move(fallback)) {
    if (call.options.target.kind != Target::Kind::Cpu || this->axes.size() > Grid().size.size())
      throw nb::value_error("a tiled launch needs a kernel for the CPU, and at most three axes");
  }

  /// Leaves to `fallback` the calls that the kernel was not compiled for, and all calls once the
  /// launches have taken their time, or while a program is recorded.
  void launch(const nb::args &args) {
    llvm::SmallVector<Argument, 16> arguments;
    if (timeLeft.count() <= 0 || isRecording() || &getHostDevice() != call.device ||
        !read(args, arguments)) {
      fallback(*args);
      return;
    }
    Grid grid;
    for (auto [size, axis] : llvm::zip(grid.size, axes))
      size = static_cast<int32_t>(
          llvm::divideCeilSigned(nb::cast<int64_t>(args[axis.first]), axis.second));
    auto start = std::chrono::steady_clock::now();
    kernel.launch(*call.device, {grid, arguments});
    timeLeft -= std::chrono::steady_clock::now() - start;
  }

  double getSecondsLeft() const { return timeLeft.count(); }

private:
  bool read(const nb::args &args, llvm::SmallVectorImpl<Argument> &arguments) const {
    static const Name kDataPtr("data_ptr"), kBytes("nbytes");
    for (auto [value, spec] : llvm::zip(args, call.signature)) {
      if (!spec.isPassedAtLaunch())
        continue;
      bool isPointer = spec.kind == ArgumentSpec::Kind::Pointer;
      uint64_t bits = 0;
      if (isPointer)
        bits = nb::cast<uint64_t>(kDataPtr.callOn(value));
      else if (isFloat(spec.type))
        bits = encode(nb::cast<double>(value), spec.type);
      else
        bits = nb::cast<int64_t>(value) & llvm::maskTrailingOnes<uint64_t>(bitWidth(spec.type));
      if (spec.isMultipleOf16 && bits % ArgumentSpec::kSpecialisedMultiple != 0)
        return false;
      arguments.push_back(isPointer ? Argument::ofBuffer(bits, nb::cast<uint64_t>(kBytes.of(value)))
                                    : Argument{bits});
    }
    return true;
  }

  nb::object code;
  Kernel &kernel;
  Call call;
  std::vector<Axis> axes;
  std::chrono::duration<double> timeLeft;
  nb::object fallback;
};

} // namespace

void bindTiledLauncher(nb::module_ &module) {
  nb::class_<TiledLauncher>(module, "TiledLauncher")
      .def(nb::init<nb::object, const Call &, std::vector<TiledLauncher::Axis>, double,
                    nb::object>())
      .def("__call__", &TiledLauncher::launch)
      .def_prop_ro("seconds_left", &TiledLauncher::getSecondsLeft);
}

} // namespace ridge::python
