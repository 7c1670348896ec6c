#include "lib/emulator/Module.h"

#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/ptx/Parser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace ridge::emulator {

/// A `HostBuffer` is aligned to no more than a page.
static constexpr unsigned kMaxAlignment = 4096;

Module::Module(std::string text, std::string name)
    : syntax(ptx::parse(std::move(text), std::move(name))) {
  for (const auto &entry : syntax->variables)
    if (entry.second.space != Space::Shared && !entry.second.isExternal)
      allocate(entry.second);
  for (llvm::StringRef variable : storage.keys())
    initialise(syntax->variables.at(variable));
  for (auto [index, function] : llvm::enumerate(syntax->functions))
    if (function.isEntry && function.isDefined)
      kernels.push_back(KernelBuilder(*this).build(index));
}

void Module::allocate(const ptx::Variable &variable) {
  if (variable.alignment > kMaxAlignment)
    syntax->reject(variable.name, "the emulator aligns a variable to at most " +
                                      llvm::Twine(kMaxAlignment) + " bytes");
  size_t alignment = std::max(variable.alignment, 64u);
  uint64_t address =
      storage.try_emplace(variable.name, variable.bytes, alignment).first->second.address();
  spans.push_back({"variable '" + variable.name.str() + "'", address, address + variable.bytes,
                   address, variable.space == Space::Global});
}

void Module::initialise(const ptx::Variable &variable) {
  std::byte *element = storage.at(variable.name).data();
  for (const ptx::Operand &value : variable.initialiser) {
    uint64_t bits = value.number.bitsAtWidth(variable.type.bits);
    if (value.kind != ptx::Operand::Kind::Number) {
      std::optional<uint64_t> address = addressOf(value.name);
      if (!address)
        syntax->reject(value.name, "expected a number, a global variable or a function");
      bits = *address + value.offset;
    }
    std::memcpy(element, &bits, variable.type.bytes());
    element += variable.type.bytes();
  }
}

std::optional<uint64_t> Module::addressOf(llvm::StringRef name) const {
  if (auto found = storage.find(name); found != storage.end())
    return found->second.address();
  if (std::optional<unsigned> index = syntax->findFunction(name))
    return kFunctionBase + *index;
  return std::nullopt;
}

void Module::checkRunsOn(int computeCapability) const {
  bool isExact = syntax->isArchitectureSpecific;
  if (isExact ? syntax->computeCapability != computeCapability
              : syntax->computeCapability > computeCapability)
    throw Error(llvm::formatv("PTX for sm_{0}{1} does not run on sm_{2}", syntax->computeCapability,
                              isExact ? "a" : "", computeCapability));
}

const Kernel &Module::kernel(llvm::StringRef entry) const {
  std::vector<std::string> names;
  for (const Kernel &kernel : kernels) {
    if (kernel.syntax->name == entry)
      return kernel;
    names.push_back(kernel.syntax->name.str());
  }
  throw Error(syntax->name + " has no entry '" + entry.str() + "' (it has " +
              (names.empty() ? "none" : llvm::join(names, ", ")) + ")" + suggestName(entry, names));
}

} // namespace ridge::emulator
