// Here a plain name such as `Device` is the public class, and `ridge::Device` is the internal one.

#include "autotune/job/CompilerKnobs.h"
#include "autotune/report/rendering/TuningJson.h"
#include "autotune/search/Tuner.h"
#include "autotune/workloads/Problem.h"
#include "lib/compiler/Compiler.h"
#include "lib/compiler/Devices.h"
#include "lib/core/BlocksPerProgram.h"
#include "lib/core/LongArrays.h"
#include "lib/frontend/syntax/Literals.h"

#include "llvm/Support/FormatVariadic.h"

#include <mutex>

// It must follow the internal headers, which use the same names unqualified.
#include "tools/api/include/ridge/Ridge.h"

namespace ridge::v1 {

using frontend::Parameter;
using llvm::formatv;

/// Runs `body`, and turns the internal exceptions, whose types users cannot see, into the public.
template <typename Body>
static auto translateErrors(Body body) {
  try {
    return body();
  } catch (const ridge::Error &error) {
    switch (error.kind()) {
    case ridge::Error::Kind::Compilation:
      throw CompilationError(error.what());
    case ridge::Error::Kind::OutOfResources:
      throw OutOfResources(error.what());
    case ridge::Error::Kind::KernelFault:
      throw KernelFault(error.what());
    case ridge::Error::Kind::Internal:
      throw InternalError(error.what());
    case ridge::Error::Kind::Input:
      break;
    }
    throw Error(error.what());
  }
}

static tuner::Config convert(const Config &config) {
  tuner::Config knobs;
  for (const auto &[name, value] : config)
    knobs.set(name, {value});
  return knobs;
}

static ridge::Grid convert(Grid grid) {
  ridge::Grid result;
  int64_t programs = 1;
  for (auto [size, given] : llvm::zip(result.size, std::array{grid.x, grid.y, grid.z})) {
    if (!llvm::isUInt<31>(given) || llvm::MulOverflow(programs, given, programs))
      throw Error(
          formatv("the grid ({0}, {1}, {2}) is negative or too large", grid.x, grid.y, grid.z)
              .str());
    size = static_cast<int32_t>(given);
  }
  return result;
}

struct Device::State {
  std::unique_ptr<ridge::Device> device;
};

Device::Device(const std::string &name)
    : state(std::make_shared<State>(State{translateErrors(
          [&] { return openDevice(name.empty() ? getDefaultDeviceName() : name); })})) {}

std::string Device::name() const { return state->device->name(); }

struct Kernel::State {
  /// A call, and what only this interface knows about it.
  struct Binding {
    tuner::Call call;
    /// The indices in `call.arguments` of the const arrays.
    std::vector<size_t> readOnly;
    /// The integers among the arguments, which name the problem in the results store.
    tuner::Config sizes;
  };

  struct Loaded {
    /// Keeps the device open for as long as its code is loaded.
    Device device;
    std::vector<KernelParameter> parameters;
    std::unique_ptr<Executable> executable;
  };

  explicit State(tuner::KernelRef function) : function(std::move(function)) {}

  Error error(const std::string &message) const {
    return Error(function->name() + "(): " + message);
  }

  /// Builds a call in the order of the parameters: from `config` where it names one, from the
  /// next of `count` positional items by `append`, and past those from the defaults.
  tuner::Call
  match(const Config &config, size_t count,
        llvm::function_ref<void(const Parameter &, size_t, tuner::Call &)> append) const {
    std::vector<std::string> known(tuner::kCompilerKnobs.begin(), tuner::kCompilerKnobs.end());
    for (const Parameter &parameter : function->parameters())
      known.push_back(parameter.name);
    for (const auto &[name, value] : config)
      if (!llvm::is_contained(known, name))
        throw error("has no parameter '" + name + "'" + suggestName(name, known));

    tuner::Call call{.options = convert(config).applyTo({})};
    size_t next = 0;
    for (const Parameter &parameter : function->parameters()) {
      if (auto named = config.find(parameter.name); named != config.end())
        appendValue(parameter, {named->second}, call);
      else if (next < count)
        append(parameter, next++, call);
      else if (parameter.defaultValue)
        appendValue(parameter, *parameter.defaultValue, call);
      else
        throw error("no value was given for '" + parameter.name + "'");
    }
    if (next < count)
      throw error(formatv("takes {0} arguments besides its configuration, not {1}", next, count));
    return call;
  }

  void appendValue(const Parameter &parameter, const Constant &value, tuner::Call &call) const {
    if (parameter.isConstexpr)
      call.signature.push_back(ArgumentSpec::ofConstant(value));
    else if (!tuner::appendScalar(value, parameter.annotatedType, call))
      throw error("cannot pass " + value.str() + " as '" + parameter.name + "'");
  }

  void appendArray(const Parameter &parameter, const Argument::Array &array,
                   tuner::Call &call) const {
    std::optional<ElementType> type = parseElementType(array.type);
    auto address = reinterpret_cast<uint64_t>(array.data);
    if (parameter.isConstexpr)
      throw error("cannot pass an array as the constexpr '" + parameter.name + "'");
    if (!type)
      throw error("'" + parameter.name + "' has the unknown type '" + array.type + "'");
    if (address % byteWidth(*type))
      throw error("'" + parameter.name + "' is not aligned to the size of its elements");
    call.signature.push_back(ArgumentSpec::ofPointer(*type, address));
    call.arguments.push_back(ridge::Argument::ofBuffer(address, array.count * byteWidth(*type)));
    allowArrayOf(array.count, call.options);
  }

  /// The value of an argument that is no array.
  Constant toConstant(const Argument &argument) const {
    auto parse = [&](const std::string &text) {
      if (std::optional<Constant> constant = parseLiteral(text))
        return *constant;
      throw error("'" + text + "' is not a Python literal or a type");
    };
    auto narrow = [](uint64_t n) {
      return n > INT64_MAX ? Constant{n} : Constant{static_cast<int64_t>(n)};
    };
    return std::visit(llvm::makeVisitor(
                          parse, narrow, [](const Argument::Array &) { return Constant{}; },
                          [](auto other) { return Constant{other}; }),
                      argument.value);
  }

  Binding bind(const Device &device, Grid grid, const std::vector<Argument> &arguments,
               const Config &config) const {
    Binding binding;
    auto append = [&](const Parameter &parameter, size_t index, tuner::Call &call) {
      if (const auto *array = std::get_if<Argument::Array>(&arguments[index].value)) {
        if (array->isReadOnly)
          binding.readOnly.push_back(call.arguments.size());
        return appendArray(parameter, *array, call);
      }
      Constant value = toConstant(arguments[index]);
      if (value.getIf<int64_t>())
        binding.sizes.set(parameter.name, value);
      appendValue(parameter, value, call);
    };
    binding.call = match(config, arguments.size(), append);
    binding.call.grid = convert(grid);
    binding.call.options.target = device.state->device->target();
    return binding;
  }

  /// Compiles and loads the call's code, unless that has been done, and checks its const arrays.
  Executable &load(const Device &device, const Binding &binding) {
    const tuner::Call &call = binding.call;
    Key key(device.state.get(), toString(call.signature), call.options.numWarps,
            call.options.numStages, call.options.specialisesWarps, call.options.numCtas,
            call.options.disabled);
    std::lock_guard lock(mutex);
    auto found = loaded.find(key);
    if (found == loaded.end()) {
      CompiledKernel code = compileCached(*function, call.signature, call.options);
      found = loaded.emplace(key, Loaded{device, code.parameters, device.state->device->load(code)})
                  .first;
    }
    for (size_t index : binding.readOnly)
      if (const KernelParameter &parameter = found->second.parameters[index]; parameter.isWritten)
        throw error("'" + parameter.name + "' is const, but the kernel writes to it");
    return *found->second.executable;
  }

  /// Whether the call compiles, in which case its const arrays are known to be safe.
  bool tryToLoad(const Device &device, const Binding &binding) {
    try {
      load(device, binding);
      return true;
    } catch (const ridge::Error &) {
      return false;
    }
  }

  using Key =
      std::tuple<const Device::State *, std::string, int, int, bool, int, std::set<std::string>>;

  tuner::KernelRef function;
  std::mutex mutex;
  std::map<Key, Loaded> loaded;
};

Kernel Kernel::fromFile(const std::string &path, const std::string &name) {
  return Kernel(
      std::make_shared<State>(translateErrors([&] { return tuner::loadKernel(path, name); })));
}

Kernel Kernel::fromSource(const std::string &source, const std::string &name) {
  return Kernel(std::make_shared<State>(
      translateErrors([&] { return tuner::parseKernel(source, "<source>", name); })));
}

Code Kernel::compile(const std::string &target, const std::string &signature,
                     const Config &config) const {
  return translateErrors([&] {
    Signature given = parseSignature(signature);
    tuner::Call call =
        state->match(config, given.size(), [&](auto &, size_t index, tuner::Call &call) {
          call.signature.push_back(given[index]);
        });
    call.options.target = Target::parse(target);
    // The caller launches this code, and has only the kernel's own arguments for it.
    if (call.options.target.isCuda())
      call.options.disabled.insert("host-maps");
    CompiledKernel kernel = compileCached(*state->function, call.signature, call.options);
    return Code{kernel.entry,
                kernel.code,
                kernel.numWarps,
                kernel.target.isCuda() ? kernel.scratchBytes : 0,
                kernel.cluster.size,
                kernel.cluster.axis,
                countBlocksPerProgram(kernel)};
  });
}

void Kernel::launch(const Device &device, Grid grid, const std::vector<Argument> &arguments,
                    const Config &config, void *stream) const {
  translateErrors([&] {
    State::Binding binding = state->bind(device, grid, arguments, config);
    state->load(device, binding).launch(binding.call.toLaunch(stream));
  });
}

Tuning Kernel::tune(const Device &device, const std::function<Grid(const Config &)> &grid,
                    const std::vector<Argument> &arguments, const std::vector<Config> &configs,
                    const TuningOptions &options) const {
  if (configs.empty())
    throw state->error("there is no configuration to tune");
  return translateErrors([&] {
    tuner::Job job{.kernel = state->function, .stream = options.stream};
    bool areConstArraysSafe = false;
    for (const Config &config : configs) {
      State::Binding binding = state->bind(device, grid(config), arguments, config);
      if (!binding.readOnly.empty() && !areConstArraysSafe)
        areConstArraysSafe = state->tryToLoad(device, binding);
      job.problem = binding.sizes;
      job.candidates.push_back({convert(config), std::move(binding.call)});
    }
    tuner::TuningOptions settings;
    settings.useCache = options.useCache;
    if (options.budget != 0)
      settings.budget = options.budget;

    tuner::Tuning tuning = tuner::tune(job, *device.state->device, settings);
    if (!tuning.best)
      throw tuning.describeFailure();
    const tuner::Outcome &best = tuning.outcomes[*tuning.best];
    double predicted = best.prediction ? best.prediction->estimate : 0;
    return Tuning{configs[best.candidate], best.timing ? best.timing->median : predicted,
                  tuning.isMeasured, report::toJson(tuning)};
  });
}

} // namespace ridge::v1
