#include "python/src/LaunchOptions.h"

#include "python/src/Objects.h"

#include "lib/core/Error.h"
#include "lib/core/GpuArchitecture.h"

#include "llvm/ADT/StringExtras.h"

namespace ridge::python {

using llvm::StringRef;

namespace {

/// An option's value, which is not `None`.
struct Setting {
  StringRef name;
  nb::handle value;

  [[noreturn]] void expect(const char *kind) const {
    nb::raise_type_error("%s must be %s, not %s", name.data(), kind, nb::repr(value).c_str());
  }

  [[noreturn]] void refuse(StringRef reason) const {
    throw Error((name + "=" + nb::repr(value).c_str() + " is not supported: " + reason).str());
  }

  bool flag() const { return nb::cast<bool>(nb::bool_(value)); }

  int count() const {
    int64_t number = PyLong_AsLongLong(value.ptr());
    if ((number == -1 && PyErr_Occurred()) || !llvm::isInt<32>(number)) {
      PyErr_Clear();
      expect("a small integer");
    }
    return static_cast<int>(number);
  }

  StringRef text() const {
    if (!nb::isinstance<nb::str>(value))
      expect("a string");
    return nb::borrow<nb::str>(value).c_str();
  }

  bool contains(const char *item) const {
    int found = PySequence_Contains(value.ptr(), nb::str(item).ptr());
    if (found < 0)
      nb::raise_python_error();
    return found;
  }
};

/// Returns whether the value asks for more than a device that lacks the option does anyway.
using Reader = bool (*)(Setting, CompileOptions &);

struct Option {
  llvm::StringLiteral name;
  Reader read;
  /// Why it has no effect on any device. Without one, it has an effect on GPUs at least.
  const char *remark = nullptr;
};

} // namespace

static bool isSet(Setting setting, CompileOptions &) { return setting.flag(); }

static bool readDisabled(Setting setting, CompileOptions &options) {
  if (nb::isinstance<nb::str>(setting.value))
    nb::raise_type_error("%s takes a list of names, not one string", setting.name.data());
  for (nb::handle optimisation : setting.value)
    options.disabled.insert(nb::str(optimisation).c_str());
  return false;
}

/// Full precision at least matches the schemes that use several tensor-core products.
static bool isTF32(StringRef origin, StringRef precision) {
  std::string name = precision.lower();
  if (!llvm::is_contained({"tf32", "ieee", "tf32x3", "bf16x3", "bf16x6"}, name))
    throw Error((origin + " is '" + precision +
                 "'; it must be 'tf32', 'ieee', 'tf32x3', 'bf16x3' or 'bf16x6'")
                    .str());
  return name == "tf32";
}

/// Keeps the architecture in the target until `completeOptions` compares it with the device's.
static bool readArchitecture(Setting setting, CompileOptions &options) {
  StringRef text = setting.text();
  if (!text.consume_front("sm") || !llvm::to_integer(text, options.target.computeCapability, 10) ||
      options.target.computeCapability <= 0)
    setting.expect("a name such as 'sm90'");
  return true;
}

/// A kernel can call into no other library, so the other entries are never needed.
static bool readLibraries(Setting setting, CompileOptions &options) {
  nb::object path = nb::handle(&PyDict_Type)(setting.value).attr("get")("libdevice");
  if (nb::cast<bool>(nb::bool_(path)))
    options.libdevice = nb::str(path).c_str();
  return !options.libdevice.empty();
}

static bool requireWarpOf32(Setting setting, CompileOptions &) {
  if (setting.count() != 32)
    setting.refuse("a warp has 32 threads");
  return false;
}

static bool requireAllPrecisions(Setting setting, CompileOptions &) {
  if (!setting.contains("tf32") || !setting.contains("ieee"))
    setting.refuse("choose with default_dot_input_precision, or tl.dot's input_precision");
  return false;
}

static bool refuseOverride(Setting setting, CompileOptions &) {
  if (setting.flag())
    setting.refuse("a kernel is always compiled from its source");
  return false;
}

static bool refuseInstrumentation(Setting setting, CompileOptions &) {
  if (setting.flag())
    setting.refuse("Ridge has no sanitizers; RIDGE_DEVICE=emu:sm_90 checks accesses and races");
  return false;
}

static constexpr char kForAmd[] = "it is for AMD's GPUs";
static constexpr char kAllFloat8[] = "every device has both float8e4nv and float8e5";

/// The commonest come first.
static constexpr Option kOptions[] = {
    {"num_warps",
     [](Setting s, CompileOptions &o) {
       o.numWarps = s.count();
       return false;
     }},
    {"num_stages",
     [](Setting s, CompileOptions &o) {
       o.numStages = s.count();
       return false;
     }},
    {"num_ctas", [](Setting s, CompileOptions &o) { return (o.numCtas = s.count()) != 1; }},
    {"disabled_optimisations", readDisabled},
    {"enable_fp_fusion",
     [](Setting s, CompileOptions &o) {
       o.fusesMultiplyAdd = s.flag();
       return false;
     }},
    {"launch_cooperative_grid",
     [](Setting s, CompileOptions &o) {
       o.isCooperative = s.flag();
       return false;
     }},
    {"default_dot_input_precision",
     [](Setting s, CompileOptions &o) {
       o.defaultsToTF32 = isTF32(s.name, s.text());
       return false;
     }},

    {"specialise_warps",
     [](Setting s, CompileOptions &o) { return o.specialisesWarps = s.flag(); }},
    {"maxnreg", [](Setting s, CompileOptions &o) { return (o.maxRegisters = s.count()) != 0; }},
    {"ptx_version", [](Setting s, CompileOptions &o) { return (o.ptxVersion = s.count()) != 0; }},
    {"ptx_options",
     [](Setting s, CompileOptions &o) { return !(o.ptxasOptions = s.text()).empty(); }},
    {"enable_reflect_ftz",
     [](Setting s, CompileOptions &o) { return o.flushesSubnormals = s.flag(); }},
    {"extern_libs", readLibraries},
    {"arch", readArchitecture},
    {"backend_name", [](Setting s, CompileOptions &) { return s.text() != "cuda"; },
     "the arrays choose the device"},

    {"launch_pdl", isSet, "a kernel starts only when the one before it has ended"},
    {"clc", isSet, "programs are never scheduled by cluster launch control"},
    {"sched4reg", isSet, "ptxas schedules the instructions; maxnreg limits its registers"},
    {"min_shared_mem", isSet, "a program has the shared memory that it needs"},
    {"debug", isSet, "assertions are always checked, and integer overflow never is"},
    {"sanitize_overflow", isSet, "integers always wrap"},
    {"fpsan_homomorphic_casts", isSet, "Ridge has no floating-point sanitizer"},
    {"max_num_imprecise_acc_default", [](Setting, CompileOptions &) { return true; },
     "Triton overrides it too; pass max_num_imprecise_acc to tl.dot"},
    {"supported_fp8_dtypes", isSet, kAllFloat8},
    {"deprecated_fp8_dot_operand_dtypes", isSet, kAllFloat8},
    {"waves_per_eu", isSet, kForAmd},
    {"kpack", isSet, kForAmd},
    {"matrix_instr_nonkdim", isSet, kForAmd},

    {"warp_size", requireWarpOf32},
    {"allowed_dot_input_precisions", requireAllPrecisions},
    {"ir_override", refuseOverride},
    {"instrumentation_mode", refuseInstrumentation},
};

static_assert(std::size(kOptions) <= std::numeric_limits<decltype(Call::askedOptions)>::digits);

static bool isTrue(StringRef flag) {
  return llvm::is_contained({"1", "true", "on", "yes", "y"}, flag.lower());
}

bool isFusionForbidden() { return isTrue(std::getenv("TRITON_FORCE_DISABLE_FP_FUSION")); }

CompileOptions getDefaultOptions() {
  CompileOptions options;
  if (StringRef precision = std::getenv("TRITON_F32_DEFAULT"); !precision.empty())
    options.defaultsToTF32 = isTF32("TRITON_F32_DEFAULT", precision);
  if (StringRef flag = std::getenv("TRITON_DEFAULT_FP_FUSION"); !flag.empty())
    options.fusesMultiplyAdd = isTrue(flag);
  return options;
}

bool readOption(StringRef name, nb::handle value, Call &call) {
  const Option *option = llvm::find_if(kOptions, [&](const Option &o) { return o.name == name; });
  if (option == std::end(kOptions))
    return false;
  if (!value.is_none() && option->read({option->name, value}, call.options))
    call.askedOptions |= uint64_t{1} << (option - kOptions);
  return true;
}

void completeOptions(Call &call) {
  int asked = call.options.target.computeCapability;
  Target target = call.options.target = call.device->target();
  // A GPU runs the newest target that is no newer than itself.
  auto isCloser = [&](const GpuArchitecture &gpu) {
    return gpu.computeCapability > target.computeCapability && gpu.computeCapability <= asked;
  };
  if (asked && target.isCuda() &&
      (asked < target.computeCapability || llvm::any_of(kGpuArchitectures, isCloser)))
    throw Error("arch is 'sm" + std::to_string(asked) + "', but the kernel runs on " +
                target.str() + "; 'ridge compile --target' compiles for any other");
  call.options.validate();
}

std::vector<std::string> remarkOnOptions(const Call &call) {
  std::vector<std::string> remarks;
  for (auto [index, option] : llvm::enumerate(kOptions))
    if ((call.askedOptions >> index & 1) && (option.remark || !call.options.target.isCuda()))
      remarks.push_back(Message{call.function.parsed->location(),
                                option.name.str() + " has no effect: " +
                                    (option.remark ? option.remark : "this device is not a GPU")}
                            .render("remark"));
  return remarks;
}

std::vector<std::string> getOptionNames() {
  std::vector<std::string> names;
  for (const Option &option : kOptions)
    names.push_back(option.name.str());
  return names;
}

} // namespace ridge::python
