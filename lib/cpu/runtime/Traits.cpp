#include "lib/cpu/runtime/Traits.h"

#include "lib/core/Error.h"

#include "llvm/Object/ObjectFile.h"

namespace ridge::cpu {

static bool defines(const CompiledKernel &kernel, llvm::StringRef name) {
  auto file = llvm::object::ObjectFile::createObjectFile({kernel.code, "kernel"});
  if (!file)
    throw Error("cannot load a kernel's code: " + llvm::toString(file.takeError()));
  return llvm::any_of((*file)->symbols(), [&](const llvm::object::SymbolRef &symbol) {
    return llvm::expectedToOptional(symbol.getName()) == name;
  });
}

bool mayWait(const CompiledKernel &kernel) {
  return kernel.isCooperative || defines(kernel, kMayWaitSymbol);
}

RunLength getRunLength(const CompiledKernel &kernel) {
  if (defines(kernel, kEvenRunsSymbol))
    return RunLength::Even;
  return defines(kernel, kLongRunsSymbol) ? RunLength::Long : RunLength::Short;
}

bool mayContend(const CompiledKernel &kernel) { return defines(kernel, kMayContendSymbol); }

bool mayFormTeams(const CompiledKernel &kernel) { return defines(kernel, kMayFormTeamsSymbol); }

int getFastestAxis(const CompiledKernel &kernel) {
  return defines(kernel, kFastestAxisSymbols[0])   ? 1
         : defines(kernel, kFastestAxisSymbols[1]) ? 2
                                                   : 0;
}

} // namespace ridge::cpu
