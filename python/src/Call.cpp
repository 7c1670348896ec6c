#include "python/src/Call.h"

#include "lib/frontend/PythonObjects.h"

#include "llvm/ADT/SmallString.h"

namespace ridge::python {

namespace {

/// Writes values so that different sequences of them give different bytes.
class KeyWriter {
public:
  template <typename Plain>
    requires std::is_scalar_v<Plain>
  void add(Plain value) {
    bytes.append(llvm::StringRef(reinterpret_cast<const char *>(&value), sizeof(Plain)));
  }

  void add(Constant::None) {}

  void add(const std::string &text) {
    add(text.size());
    bytes.append(text);
  }

  void add(const Constant::Tuple &elements) {
    add(elements.size());
    for (const Constant &element : elements)
      add(element);
  }

  /// Functions and scopes may share a name, so they count by identity. A compiled kernel keeps
  /// its call, and so their addresses, from being reused.
  void add(const Constant::Object &object) {
    bool hasIdentity = dynamic_cast<const frontend::JitFunction *>(object.get()) ||
                       dynamic_cast<const frontend::Namespace *>(object.get());
    add(hasIdentity ? object.get() : nullptr);
    add(hasIdentity ? "" : object->describe());
    if (const auto *named = dynamic_cast<const frontend::NamedTuple *>(object.get())) {
      add(named->items);
      add(named->aggregate);
    }
  }

  void add(const Constant &constant) {
    add(static_cast<uint8_t>(constant.value.index()));
    std::visit([&](const auto &value) { add(value); }, constant.value);
  }

  void add(const ArgumentSpec &spec) {
    add(spec.kind);
    if (!spec.isPassedAtLaunch())
      return add(spec.constant);
    add(spec.type);
    add(spec.isMultipleOf16);
  }

  llvm::SmallString<256> bytes;
};

} // namespace

nb::bytes Call::getKey() const {
  KeyWriter key;
  key.add(device);
  // Warps and stages mean nothing elsewhere, so they cause no recompilation there.
  if (options.target.isCuda() || mayAskNumWarps) {
    key.add(options.numWarps);
    key.add(options.numStages);
  }
  key.add(askedOptions);
  key.add(
      uint8_t(options.fusesMultiplyAdd | options.defaultsToTF32 << 1 | options.isCooperative << 2));
  if (askedOptions)
    key.add(options.describeExtras());
  for (const ArgumentSpec &spec : signature)
    key.add(spec);
  for (const std::string &name : options.disabled)
    key.add(name);
  return nb::bytes(key.bytes.data(), key.bytes.size());
}

llvm::SmallVector<Argument, 16> Call::getUncheckedArguments() const {
  llvm::SmallVector<Argument, 16> widened = arguments;
  for (auto [index, allocation] : parts)
    if (llvm::count(llvm::make_second_range(parts), allocation) > 1)
      widened[index] = {arguments[index].bits, allocation.begin, allocation.end};
  return widened;
}

} // namespace ridge::python
