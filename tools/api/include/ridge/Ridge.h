// Ridge's C++ interface: compile, launch and tune kernels written in the Triton language.
// It needs C++17 and the library Ridge::Ridge. docs/embedding.md is the guide.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

namespace ridge {
namespace v1 {

/// Bad input or a failed check. `what()` is ready to show to a user.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The kernel's source is wrong, or uses something that Ridge does not support.
class CompilationError : public Error {
public:
  using Error::Error;
};

/// The configuration needs more than the device has.
class OutOfResources : public Error {
public:
  using Error::Error;
};

/// The kernel did something illegal while it ran.
class KernelFault : public Error {
public:
  using Error::Error;
};

/// A bug in Ridge, not in the kernel.
class InternalError : public Error {
public:
  using Error::Error;
};

/// Values for constexprs by name, and for `num_warps` and `num_stages`.
using Config = std::map<std::string, std::int64_t>;

/// How many programs run along each axis.
struct Grid {
  std::int64_t x = 1, y = 1, z = 1;
};

/// One argument of a launch: a number, an array, or `nullptr` for None. It owns no memory.
class Argument {
public:
  Argument(std::nullptr_t) {}

  template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Argument(T number) {
    if constexpr (std::is_same_v<T, bool>)
      value = number;
    else if constexpr (std::is_floating_point_v<T>)
      value = static_cast<double>(number);
    else if constexpr (std::is_signed_v<T>)
      value = static_cast<std::int64_t>(number);
    else
      value = static_cast<std::uint64_t>(number);
  }

  /// `count` elements in the device's memory. `type` is spelt as in a signature, such as "fp16".
  template <typename T>
  static Argument array(T *data, std::size_t count,
                        std::string type = nameOf<std::remove_cv_t<T>>()) {
    Argument argument(nullptr);
    argument.value = Array{data, count, std::move(type), std::is_const_v<T>};
    return argument;
  }

  template <typename T>
  Argument(std::vector<T> &elements) : Argument(array(elements.data(), elements.size())) {}
  template <typename T>
  Argument(const std::vector<T> &elements) : Argument(array(elements.data(), elements.size())) {}

  /// Any other constexpr, as Python spells it: "'relu'", "tl.float16", "(2, 3)".
  static Argument literal(std::string python) {
    Argument argument(nullptr);
    argument.value = std::move(python);
    return argument;
  }

private:
  friend class Kernel;

  struct Array {
    const void *data;
    std::size_t count;
    std::string type;
    bool isReadOnly;
  };

  template <typename T>
  static std::string nameOf() {
    static_assert(std::is_arithmetic_v<T>,
                  "name the elements' type, as in array(data, count, \"fp16\")");
    const char *kind = std::is_floating_point_v<T> ? "fp" : std::is_signed_v<T> ? "i" : "u";
    return std::is_same_v<T, bool> ? "i1" : kind + std::to_string(8 * sizeof(T));
  }

  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, Array> value;
};

/// A place where kernels run. Copies stand for the same one.
class Device {
public:
  /// Opens "cpu", "cuda:1", "emu:sm_80" and so on. By default it is `RIDGE_DEVICE`, or the GPU if
  /// there is one, or the CPU.
  explicit Device(const std::string &name = "");

  std::string name() const;

private:
  friend class Kernel;
  struct State;
  std::shared_ptr<State> state;
};

/// A kernel compiled for a target.
struct Code {
  std::string entry;
  /// PTX for a GPU, or an object file for the CPU.
  std::string code;
  /// On a GPU, a block has 32 threads for each warp, and this much dynamic shared memory.
  int numWarps = 0;
  std::int64_t sharedBytes = 0;
  /// Blocks share loads if they are launched in clusters of up to this many along this axis.
  int clusterSize = 1, clusterAxis = 0;
  /// The launch must have this many blocks for each program, along the first axis.
  int blocksPerProgram = 1;
};

struct TuningOptions {
  /// How many configurations to time at most; 0 leaves it to Ridge.
  std::size_t budget = 0;
  /// Whether to use stored timings and compiled kernels.
  bool useCache = true;
  /// The `CUstream` to launch on.
  void *stream = nullptr;
};

struct Tuning {
  Config best;
  /// The winner's time: measured, or predicted where the device cannot time kernels.
  double seconds = 0;
  bool isMeasured = false;
  /// Every configuration and its fate, as `ridge tune --json` gives them.
  std::string json;
};

/// A `@triton.jit` function. Several threads may use one at a time, and copies share their code.
///
/// The `arguments` of a launch go, in order, to the parameters that its `Config` does not name.
class Kernel {
public:
  /// Read Python without running it. `name` may be left out if there is only one kernel.
  static Kernel fromFile(const std::string &path, const std::string &name = "");
  static Kernel fromSource(const std::string &source, const std::string &name = "");

  /// Needs no device. `target` is "sm_80", "cpu" and so on, and `signature` has an entry for each
  /// parameter that `config` does not name: "*fp16:16,i32,fp32".
  Code compile(const std::string &target, const std::string &signature,
               const Config &config = {}) const;

  /// Compiles on first use, and runs. A GPU only queues the work, on the `CUstream` given.
  void launch(const Device &device, Grid grid, const std::vector<Argument> &arguments,
              const Config &config = {}, void *stream = nullptr) const;

  /// Ranks `configs`, then checks and times the most promising. The arrays are left as they were.
  Tuning tune(const Device &device, const std::function<Grid(const Config &)> &grid,
              const std::vector<Argument> &arguments, const std::vector<Config> &configs,
              const TuningOptions &options = {}) const;

private:
  struct State;
  explicit Kernel(std::shared_ptr<State> state) : state(std::move(state)) {}

  std::shared_ptr<State> state;
};

} // namespace v1

// Unlike an inline namespace, this lets the library have classes of the same names inside it.
using namespace v1; // NOLINT(google-build-using-namespace)

} // namespace ridge

#pragma GCC visibility pop
