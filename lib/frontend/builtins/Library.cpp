#include "lib/frontend/builtins/Library.h"

#include "lib/frontend/KernelFile.h"
#include "lib/frontend/PythonObjects.h"
#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::StringRef;

/// Each file of library/, and the module that its functions go into.
static constexpr std::pair<StringRef, StringRef> kLibrarySources[] = {
#include "lib/frontend/library/Sources.inc"
};

static Object makeModule(StringRef path) {
  return Constant::Object(std::make_shared<const LibraryName>(path.str()));
}

Constant makeUnusable(const llvm::Twine &what) {
  return {std::make_shared<const UnusableObject>(what.str())};
}

static void addModules(Registry &registry) {
  static constexpr std::pair<StringRef, StringRef> kModules[] = {
      {"triton.language", "tl"},
      {"tl.core", "tl"},
      {"tl.standard", "tl"},
      {"tl.random", "tl"},
      {"tl.math", "tl.math"},
      {"tl.PropagateNan", "tl.PropagateNan"},
      {"tl.dtype.SIGNEDNESS", "tl.dtype.SIGNEDNESS"},
      {"tl.dtype.KIND", "tl.dtype.KIND"},
      {"tl.target_info", "tl.target_info"},
      {"tl.extra", "tl.extra"},
      {"tl.extra.cuda", "tl.extra.cuda"},
      {"tl.extra.hip", "tl.extra.cuda"},
      {"tl.extra.cuda.gdc", "tl.extra.cuda"},
      {"tl.extra.cuda.utils", "tl.extra.cuda"},
      {"tl.extra.libdevice", "libdevice"},
      {"tl.extra.cuda.libdevice", "libdevice"}};
  for (auto [name, path] : kModules)
    registry.add(name, makeModule(path));
  // These are known by their names alone. A file may assign a decorator to another name.
  for (StringRef name : {"triton.jit", "triton.constexpr_function", "triton.aggregate",
                         "tl._aggregate", "tl.builtin", "tl.extern", "tl.void", ".NotImplemented"})
    registry.add(name, makeModule(name));
}

static const Registry &getBuiltins() {
  static const Registry *registry = [] {
    auto *made = new Registry;
    for (auto add : {addModules, addAssemblyBuiltins, addDebuggingBuiltins, addElementwiseBuiltins,
                     addMappingBuiltins, addMemoryBuiltins, addPlatformBuiltins, addPythonBuiltins,
                     addReductionBuiltins, addShapeBuiltins, addTypeBuiltins, addWindowBuiltins})
      add(*made);
    return made;
  }();
  return *registry;
}

/// The families of libdevice with one member for each rounding mode, such as `add_rz` and
/// `float2int_rd`. Each is a function of rounding.py with its first arguments bound.
static void addRoundingFamilies(Registry &registry) {
  using enum ElementType;
  static constexpr std::pair<StringRef, ElementType> kTypes[] = {
      {"float", F32}, {"double", F64}, {"int", I32}, {"uint", U32}, {"ll", I64}, {"ull", U64}};
  auto bind = [&](const llvm::Twine &function, const Object &first) {
    return Aggregate{Aggregate::Kind::Method,
                     {registry.members.at(("libdevice._" + function).str()), first}};
  };
  for (std::string mode : {"rn", "rz", "rd", "ru"}) {
    for (StringRef name : {"add", "sub", "mul", "div", "fma", "rcp", "sqrt"})
      registry.add("libdevice." + name + "_" + mode, bind(name, mode));
    for (auto [source, from] : kTypes)
      for (auto [result, to] : kTypes)
        if (isFloat(from) ? from != to && to != F64 : isFloat(to))
          registry.add("libdevice." + source + "2" + result + "_" + mode,
                       bind("convert", Object::ofTuple({DType(from), DType(to), mode})));
  }
}

/// Separate from the builtins, since reading these files already needs those.
static const Registry &getLibraryFunctions() {
  static const Registry *registry = [] {
    auto *made = new Registry;
    for (auto [module, text] : kLibrarySources) {
      auto file = std::make_shared<const KernelFile>(std::make_shared<const Source>(
          text.str(), SourceLocation{module.str(), 1}, /*isLibrary=*/true));
      // A file may assign a function to further names, as in `scalbn = ldexp`.
      for (const auto &[name, member] : file->members)
        if (const auto *function = getHost<ParsedFunction>(member))
          made->add(module + "." + name, Constant::Object(file, function));
    }
    addRoundingFamilies(*made);
    return made;
  }();
  return *registry;
}

std::optional<Object> findMember(StringRef module, StringRef name) {
  // Older releases of Triton kept libdevice in tl.math.
  if (module == "tl.math") {
    std::optional<Object> member = findMember(kLanguage, name);
    return member ? member : findMember(kLibdevice, name);
  }
  // The methods of these classes are also plain functions, as in Python.
  if (module == "tl.tensor") {
    std::optional<Object> member = findMember(kTensorMethods, name);
    return member ? member : findMember(kLanguage, name == "to" ? "cast" : name);
  }
  if (module == "tl.tensor_descriptor")
    return findMember(kDescriptorMethods, name);
  llvm::SmallString<64> path{module, ".", name};
  for (auto getRegistry : {getBuiltins, getLibraryFunctions})
    if (auto member = getRegistry().members.find(path); member != getRegistry().members.end())
      return member->second;
  return std::nullopt;
}

std::vector<std::string> listMembers(StringRef module) {
  std::vector<std::string> names;
  if (module == "tl.math")
    for (StringRef source : {kLanguage, kLibdevice})
      llvm::append_range(names, listMembers(source));
  for (auto getRegistry : {getBuiltins, getLibraryFunctions})
    for (const auto &[path, member] : getRegistry().members)
      if (auto [parent, name] = path.rsplit('.'); parent == module && !name.starts_with("_"))
        names.push_back(name.str());
  llvm::sort(names);
  names.erase(llvm::unique(names), names.end());
  return names;
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

namespace {
/// Carries an object that `Constant` has no form for, such as a builtin or a pointer type.
struct WrappedObject final : HostObject {
  explicit WrappedObject(Object object) : object(std::move(object)) {}
  std::string describe() const override { return object.str(); }

  Object object;
};
} // namespace

static Object resolve(StringRef path) {
  auto [root, rest] = path.split('.');
  std::optional<Object> object = makeModule(root == "ridge" ? "triton" : root);
  while (object && !rest.empty() && !object->getHost<UnusableObject>()) {
    StringRef name;
    std::tie(name, rest) = rest.split('.');
    const auto *module = object->getHost<LibraryName>();
    bool hasMembers = module || object->is<const Builtin *>();
    object = hasMembers ? findMember(object->str(), name) : std::nullopt;
  }
  return object ? *object
                : toObject(makeUnusable(path + ", which Ridge does not provide in kernels"));
}

std::vector<std::string> listLibrary(StringRef path) {
  Object object = resolve(path);
  const auto *module = object.getHost<LibraryName>();
  return module ? listMembers(module->path) : std::vector<std::string>();
}

std::vector<std::string> listParameters(StringRef path) {
  Object object = resolve(path);
  const auto *method = object.getItems(Aggregate::Kind::Method);
  const Object &function = method ? method->front() : object;
  llvm::SmallVector<Formal> formals;
  if (const auto *builtin = function.getIf<const Builtin *>())
    formals = (*builtin)->formals;
  else if (const auto *parsed = function.getHost<ParsedFunction>())
    formals = getFormals(*parsed);
  std::vector<std::string> names;
  for (const Formal &formal : llvm::drop_begin(formals, method ? 1 : 0))
    names.push_back(std::array{"", "?", "*", "**"}[static_cast<size_t>(formal.kind)] +
                    formal.name.str());
  return names;
}

Constant construct(StringRef path, const Constant::Tuple &arguments) {
  try {
    return toConstant(Evaluator(nullptr).call(resolve(path), {*toObject({arguments}).getItems()}));
  } catch (const Rejection &rejection) {
    return makeUnusable(llvm::Twine("not usable, as ") + rejection.what());
  }
}

Object toObject(const Constant &constant) {
  if (const auto *items = constant.getIf<Constant::Tuple>()) {
    Aggregate tuple{Aggregate::Kind::Tuple};
    llvm::transform(*items, std::back_inserter(tuple.items), toObject);
    return tuple;
  }
  Object object = std::visit(llvm::makeVisitor([](const Constant::Tuple &) { return Object(); },
                                               [](ElementType type) { return Object(DType(type)); },
                                               [](const auto &value) { return Object(value); }),
                             constant.value);
  if (const auto *name = object.getHost<LibraryName>())
    return resolve(name->path);
  if (const auto *named = object.getHost<NamedTuple>()) {
    Aggregate tuple{Aggregate::Kind::Tuple, *toObject({named->items}).getItems(), named->fields};
    if (Object type = toObject(named->aggregate); type.getHost<Namespace>()) {
      tuple.kind = Aggregate::Kind::Record;
      tuple.items.push_back(type);
    }
    return tuple;
  }
  const auto *wrapped = object.getHost<WrappedObject>();
  return wrapped ? wrapped->object : object;
}

Constant toConstant(const Object &object) {
  if (const auto *items = object.getItems()) {
    Constant::Tuple tuple;
    llvm::transform(*items, std::back_inserter(tuple), toConstant);
    if (const auto &fields = object.getIf<Aggregate>()->fields; !fields.empty())
      return {std::make_shared<const NamedTuple>(fields, std::move(tuple))};
    return {std::move(tuple)};
  }
  auto wrap = [&] { return Constant{std::make_shared<const WrappedObject>(object)}; };
  return std::visit(
      llvm::makeVisitor(
          [&](Integer value) {
            return value == int64_t(value)    ? Constant{int64_t(value)}
                   : value == uint64_t(value) ? Constant{uint64_t(value)}
                                              : wrap();
          },
          [&](DType type) { return type != type.element ? wrap() : Constant{type.element}; },
          [&]<typename T>(const T &value) {
            if constexpr (llvm::is_one_of<T, Constant::None, bool, double, std::string,
                                          Constant::Object>::value)
              return Constant{value};
            else
              return wrap();
          }),
      object.value);
}

const Object &requireUsable(const Object &object, StringRef name) {
  if (const auto *unusable = object.getHost<UnusableObject>())
    reject("a kernel cannot use '{0}': it is {1}", name, unusable->what);
  return object;
}

} // namespace ridge::frontend
