#include "lib/cpu/lowering/VectorMath.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>

using namespace mlir;

namespace ridge::cpu {

static constexpr int64_t kNarrowestRegisterBits = 128;

Value callVectorMath(VectorBuilder &code, const Machine &machine, StringRef name,
                     ValueRange operands) {
  static void *library = dlopen("libmvec.so.1", RTLD_LAZY);
  Type element = getElementTypeOrSelf(operands[0]);
  int64_t bits = element.getIntOrFloatBitWidth();
  int64_t widest = machine.has("avx2") ? machine.nativeVectorBits : kNarrowestRegisterBits;
  int64_t lanes = std::min(getLanes(operands[0]), widest / bits);
  if (!library || lanes * bits < kNarrowestRegisterBits)
    return {};
  // The name follows the vector function ABI of x86-64, whose letter tells the registers.
  char registers = lanes * bits == 512 ? 'e' : lanes * bits == 256 ? 'd' : 'b';
  std::string symbol =
      llvm::formatv("_ZGV{0}N{1}{2}_{3}{4}", registers, lanes, std::string(operands.size(), 'v'),
                    name, bits == 32 ? "f" : "");
  if (!dlsym(library, symbol.c_str()))
    return {};
  Type vector = withLanes(element, lanes);
  auto type = LLVM::LLVMFunctionType::get(vector, SmallVector<Type>(operands.size(), vector));
  return code.inPieces(operands, lanes, [&](const Values &pieces) {
    return code.callLibrary(symbol, type, pieces);
  });
}

} // namespace ridge::cpu
