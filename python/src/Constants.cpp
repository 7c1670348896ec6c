#include "python/src/Constants.h"

#include "python/src/Objects.h"

#include "lib/frontend/PythonObjects.h"
#include "lib/runtime/Interrupt.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

using frontend::JitFunction;
using frontend::LibraryName;
using frontend::UnusableObject;

namespace {

/// Answers the front end from a `ridge._scope.Scope`. The reference is weak: a scope leads back to
/// its kernel, and Python could not collect a cycle that passes through C++.
class ScopeNamespace final : public frontend::LiveNamespace {
public:
  explicit ScopeNamespace(nb::handle scope) : scope(scope), description(nb::str(scope).c_str()) {}

  ~ScopeNamespace() override {
    nb::gil_scoped_acquire gil;
    scope.reset();
  }

  std::string describe() const override { return description; }

  std::optional<Constant> lookup(llvm::StringRef name) const override {
    return ask([&](nb::handle live) -> std::optional<Constant> {
      nb::object value = live.attr("lookup")(name.str());
      return value.is(Py_Ellipsis) ? std::nullopt : std::optional(toConstant(value));
    });
  }

  std::vector<std::string> names() const override {
    return ask(
        [](nb::handle live) { return nb::cast<std::vector<std::string>>(live.attr("names")()); });
  }

private:
  /// The compiler runs without the GIL, on any thread, and knows only Ridge's exceptions.
  template <typename Question>
  std::invoke_result_t<Question, nb::handle> ask(Question question) const {
    nb::gil_scoped_acquire gil;
    try {
      return question(scope());
    } catch (const nb::python_error &error) {
      if (error.matches(PyExc_KeyboardInterrupt))
        throw Interrupted();
      throw CompilationError(nb::str(error.value()).c_str());
    }
  }

  nb::weakref scope;
  std::string description;
};

} // namespace

static Constant convertInteger(nb::handle object) {
  if (int64_t value = 0; nb::try_cast(object, value))
    return {value};
  if (uint64_t value = 0; nb::try_cast(object, value))
    return {value};
  return {std::make_shared<UnusableObject>("an integer of more than 64 bits")};
}

Constant toConstant(nb::handle object) {
  PyObject *raw = object.ptr();
  if (PyLong_CheckExact(raw))
    return convertInteger(object);
  if (PyBool_Check(raw))
    return {raw == Py_True};
  if (object.is_none())
    return {};
  if (PyFloat_CheckExact(raw))
    return {PyFloat_AS_DOUBLE(raw)};
  if (PyUnicode_CheckExact(raw))
    return {nb::cast<std::string>(object)};
  if (PyTuple_Check(raw)) {
    Constant::Tuple elements;
    for (nb::handle element : nb::borrow<nb::tuple>(object))
      elements.push_back(toConstant(element));
    if (!PyTuple_CheckExact(raw) && nb::hasattr(object, "_fields")) {
      auto fields = nb::cast<std::vector<std::string>>(object.attr("_fields"));
      if (fields.size() == elements.size())
        return {std::make_shared<frontend::NamedTuple>(std::move(fields), std::move(elements))};
    }
    return {std::move(elements)};
  }
  if (nb::isinstance<Constant>(object))
    return nb::cast<const Constant &>(object);
  if (nb::isinstance<Function>(object))
    return {nb::cast<const Function &>(object).parsed};
  static const Name kSimplify("simplify");
  return toConstant(kSimplify.of(getImportedModule("ridge._scope"))(object));
}

ElementType parseTypeName(const std::string &name) {
  if (std::optional<ElementType> type = parseElementType(name))
    return *type;
  throw nb::value_error(("there is no type '" + name + "'").c_str());
}

static Function parseFunction(std::string source, std::string file, unsigned line, nb::handle scope,
                              const nb::dict &annotations, const nb::dict &defaults,
                              bool isConstexprFunction, std::optional<std::string> reminder) {
  auto globals = std::make_shared<ScopeNamespace>(scope);
  globals->isConstexprFunction = isConstexprFunction;
  globals->resultReminder = std::move(reminder);
  auto &declarations = globals->declarations;
  for (auto [name, annotation] : annotations)
    declarations[nb::cast<std::string>(name)].annotation = toConstant(annotation);
  for (auto [name, value] : defaults)
    declarations[nb::cast<std::string>(name)].defaultValue =
        PyList_Check(value.ptr()) ? toConstant(nb::tuple(value)) : toConstant(value);
  return {JitFunction::parse(std::move(source), {std::move(file), line, 1}, std::move(globals))};
}

static std::vector<std::string> getConstexprNames(const Function &function) {
  std::vector<std::string> names;
  for (const frontend::Parameter &parameter : function.parsed->parameters())
    if (parameter.isConstexpr)
      names.push_back(parameter.name);
  return names;
}

static nb::dict getAnnotatedTypes(const Function &function) {
  nb::dict types;
  for (const frontend::Parameter &parameter : function.parsed->parameters())
    if (parameter.annotatedType)
      types[parameter.name.c_str()] = languageName(*parameter.annotatedType);
  return types;
}

void bindConstants(nb::module_ &module) {
  nb::class_<Constant>(module, "Constant")
      .def_static("of_type", [](const std::string &name) { return Constant{parseTypeName(name)}; })
      .def_static(
          "of_library",
          [](std::string path) { return Constant{std::make_shared<LibraryName>(std::move(path))}; })
      .def_static(
          "of_scope",
          [](nb::handle scope) { return Constant{std::make_shared<ScopeNamespace>(scope)}; })
      .def_static("of_call",
                  [](const std::string &path, const nb::tuple &arguments) {
                    return frontend::construct(path,
                                               *toConstant(arguments).getIf<Constant::Tuple>());
                  })
      .def_static(
          "of_aggregate",
          [](nb::handle type, std::vector<std::string> fields, const nb::tuple &items) {
            return Constant{std::make_shared<frontend::NamedTuple>(
                std::move(fields), *toConstant(items).getIf<Constant::Tuple>(), toConstant(type))};
          })
      .def_static("of_unusable", [](std::string description) {
        return Constant{std::make_shared<UnusableObject>(std::move(description))};
      });

  module.def("list_library", [](const std::string &path) { return frontend::listLibrary(path); });
  module.def("list_parameters",
             [](const std::string &path) { return frontend::listParameters(path); });

  nb::class_<Function>(module, "Function")
      .def_static("parse", parseFunction, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg(), nb::arg(), nb::arg().none())
      .def_prop_ro("constexprs", getConstexprNames)
      .def_prop_ro("annotated_types", getAnnotatedTypes)
      .def(
          "fingerprint", [](const Function &function) { return function.parsed->fingerprint(); },
          nb::call_guard<nb::gil_scoped_release>());
}

} // namespace ridge::python
