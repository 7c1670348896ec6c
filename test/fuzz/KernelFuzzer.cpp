#include "lib/frontend/Frontend.h"
#include "test/fuzz/Fuzzer.h"

#include "llvm/ADT/StringExtras.h"

namespace ridge::fuzz {

/// Goes by the name, so that most real kernels compile and a mutation can change an argument.
static ArgumentSpec guessArgument(const frontend::Parameter &parameter) {
  llvm::StringRef name = parameter.name;
  if (parameter.isConstexpr)
    return ArgumentSpec::ofConstant(parameter.defaultValue.value_or(Constant{int64_t{16}}));
  if (name.starts_with("n") || name.starts_with("stride") || llvm::isUpper(name.front()))
    return ArgumentSpec::ofScalar(ElementType::I32);
  return ArgumentSpec::ofPointer(parseElementType(name).value_or(ElementType::F32), 0);
}

/// A context is slow to make, but never frees the names and types that it has seen.
static mlir::MLIRContext &getContext() {
  static constexpr unsigned kUsesPerContext = 1000;
  static std::optional<mlir::MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % kUsesPerContext == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
  return *context;
}

/// Reads a file and evaluates its last kernel into verified IR.
void read(llvm::StringRef text) {
  auto kernels = frontend::parseKernelFile(text.str(), "");
  if (kernels.empty())
    return;
  kernels.back()->fingerprint();
  Signature signature;
  llvm::transform(kernels.back()->parameters(), std::back_inserter(signature), guessArgument);
  frontend::Platform platform;
  frontend::buildModule(getContext(), *kernels.back(), signature, platform);
}

} // namespace ridge::fuzz
