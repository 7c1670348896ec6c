// The warm path of `kernel[grid](...)`. Whatever happens only once is left to `ridge.JITFunction`.

#include "python/src/Binder.h"
#include "python/src/Coverage.h"
#include "python/src/Kernel.h"
#include "python/src/LaunchOptions.h"
#include "python/src/Objects.h"
#include "python/src/TuningKey.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

namespace ridge::python {

/// What `ridge._scope.read` would give: an item of a dict, an attribute of anything else, or `...`.
static nb::object readBinding(nb::handle holder, nb::handle name) {
  nb::object value = PyDict_Check(holder.ptr())
                         ? nb::borrow(PyDict_GetItem(holder.ptr(), name.ptr()))
                         : nb::getattr(holder, name, nb::handle());
  return value ? value : nb::borrow(Py_Ellipsis);
}

/// Whether each `(holder, name, value)` still holds. Assigning an equal number is no change.
static bool areUnchanged(const nb::tuple &bindings) {
  return llvm::all_of(bindings, [](nb::handle binding) {
    auto getField = [&](int index) { return nb::handle(PyTuple_GET_ITEM(binding.ptr(), index)); };
    nb::object now = readBinding(getField(0), getField(1));
    nb::handle then = getField(2);
    if (now.is(then) || !now.type().is(then.type()))
      return now.is(then);
    auto getBits = [](nb::handle x) { return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(x.ptr())); };
    return PyFloat_CheckExact(then.ptr()) ? getBits(now) == getBits(then)
                                          : PyLong_CheckExact(then.ptr()) && now.equal(then);
  });
}

/// The `ridge.CompiledKernel` for a call. It is compiled if it is new or a global has changed.
/// It is `None` if a hook has called the compilation off.
static nb::object findKernel(nb::handle owner, const Call &call, const nb::bytes &key,
                             const nb::tuple &args, const nb::dict &kwargs) {
  static const Name kKernels("_kernels"), kBindings("_bindings");
  nb::dict kernels = nb::cast<nb::dict>(kKernels.of(owner));
  nb::object kernel = nb::borrow(PyDict_GetItem(kernels.ptr(), key.ptr()));
  if (!kernel || !areUnchanged(nb::cast<nb::tuple>(kBindings.of(kernel)))) {
    kernel = owner.attr("_compile")(nb::cast(call, nb::rv_policy::copy), args, kwargs);
    if (!kernel.is_none())
      kernels[key] = kernel;
  }
  return kernel;
}

/// A digest of the grid of another configuration, whose `knobs` go into `named`.
static uint64_t digestGrid(nb::handle grid, nb::handle named, nb::handle knobs) {
  if (PyDict_Update(named.ptr(), knobs.ptr()) != 0)
    nb::raise_python_error();
  nb::object sizes = grid(named);
  bool isSequence = PyTuple_Check(sizes.ptr()) || PyList_Check(sizes.ptr());
  llvm::hash_code digest = 0;
  for (nb::handle size : isSequence ? nb::tuple(sizes) : nb::make_tuple(sizes))
    digest = llvm::hash_combine(digest, PyNumber_AsSsize_t(size.ptr(), nullptr));
  if (PyErr_Occurred())
    nb::raise_python_error();
  return digest;
}

namespace {

/// The result of a launch that did not run, because its guard must review the call first.
struct Unreviewed {
  /// For that review.
  uint64_t otherGrid = 0;
};

} // namespace

/// Returns the kernel that ran, or `Unreviewed`.
static nb::object launch(const Binder &binder, nb::handle owner, nb::handle grid,
                         const Guard *guard, const nb::tuple &args, const nb::dict &kwargs) {
  static const Name kCode("_code");
  nb::object named;
  std::optional<Call> call = binder.bind(grid, args, kwargs, &named);
  if (!call)
    return owner.attr("_launch_in_parts")(grid, nb::cast(guard, nb::rv_policy::reference), args,
                                          kwargs);
  nb::bytes key = call->getKey();
  if (guard) {
    bool hasOtherGrid = named && !guard->finest.empty() && guard->condition.needsOtherGrid();
    uint64_t otherGrid = hasOtherGrid ? digestGrid(grid, named, guard->finest) : 0;
    if (!guard->condition.admits(toText(key), {call->grid, call->arguments}, otherGrid,
                                 [&] { return getReadableDevice(*call); }))
      return nb::cast(Unreviewed{otherGrid});
  }
  nb::object kernel = findKernel(owner, *call, key, args, kwargs);
  if (!kernel.is_none())
    nb::cast<Kernel &>(kCode.of(kernel)).launch(*call);
  return kernel;
}

/// The warm path of a `ridge.Autotuner` that lies directly on a @jit function. Whatever is more
/// than launching the key's winner, where its guard admits that, is left to the tuner's `run`.
static nb::object launchWinner(nb::handle tuner, nb::handle grid, const nb::args &args,
                               const nb::kwargs &kwargs) {
  static const Name kKeyReader("_key_reader"), kCaches("_caches"), kCache("cache"),
      kWinners("_winners"), kBestConfig("best_config"), kFunction("fn"), kBinder("_binder"),
      kGuard("guard"), kOptions("options"), kKnobs("kwargs"), kPreHook("pre_hook"), kRun("run");
  auto find = [](nb::handle table, nb::handle key) {
    return nb::borrow(table && key ? PyDict_GetItem(table.ptr(), key.ptr()) : nullptr);
  };
  auto [device, key] = nb::cast<const KeyReader &>(kKeyReader.of(tuner)).read(args, kwargs);
  nb::object cache = find(kCaches.of(tuner), device), config = find(cache, key);
  nb::object winner = find(kWinners.of(tuner), takeResult(PyLong_FromVoidPtr(config.ptr())));
  if (winner && kPreHook.of(config).is_none()) {
    auto merged = nb::steal<nb::dict>(takeResult(PyDict_Copy(kOptions.of(winner).ptr())).release());
    nb::object knobs = kKnobs.of(config), function = kFunction.of(tuner);
    merged.update(knobs);
    bool passesKnob = false;
    for (auto [name, value] : kwargs) {
      passesKnob |= bool(find(knobs, name));
      merged[name] = value;
    }
    nb::object guard = kGuard.of(winner), binder = kBinder.of(function);
    nb::object kernel = passesKnob ? nb::object()
                                   : launch(nb::cast<const Binder &>(binder), function, grid,
                                            &nb::cast<const Guard &>(guard), args, merged);
    if (kernel && !nb::isinstance<Unreviewed>(kernel)) {
      kCache.set(tuner, cache);
      kBestConfig.set(tuner, config);
      return kernel;
    }
  }
  return kRun.of(tuner)(*args, nb::arg("grid") = grid, nb::arg("warmup") = false, **kwargs);
}

void bindLauncher(nb::module_ &module) {
  nb::class_<Unreviewed>(module, "Unreviewed")
      .def(nb::init<>())
      .def_ro("other_grid", &Unreviewed::otherGrid);
  nb::class_<Binder>(module, "Binder")
      .def(nb::init<Function, const nb::dict &, const nb::set &, const nb::set &>())
      .def(
          "bind",
          [](const Binder &binder, nb::handle grid, const nb::tuple &args, const nb::dict &kwargs,
             std::optional<uintptr_t> stream) {
            return binder.bind(grid, args, kwargs, nullptr, stream);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg("stream").none() = nb::none())
      .def(
          "launch",
          [](const Binder &binder, nb::handle owner, nb::handle grid, const nb::args &args,
             const nb::kwargs &kwargs) {
            return launch(binder, owner, grid, nullptr, args, kwargs);
          },
          nb::arg(), nb::arg().none(), nb::arg("args"), nb::arg("kwargs"))
      .def("launch_if", launch, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg());
  module.def("list_options", getOptionNames);
  module.def("launch_winner", launchWinner, nb::arg(), nb::arg().none(), nb::arg("args"),
             nb::arg("kwargs"));
  module.def("find_kernel",
             [](nb::handle owner, const Call &call, const nb::tuple &args, const nb::dict &kwargs) {
               return findKernel(owner, call, call.getKey(), args, kwargs);
             });
}

} // namespace ridge::python
