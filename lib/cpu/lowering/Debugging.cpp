#include "lib/cpu/lowering/Debugging.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace ridge::cpu {

void emitAssert(ProgramEmitter &program, AssertOp check) {
  Value condition = check.getCondition();
  std::string message = encodeFailure(
      KernelFault(describeAt(check.getLoc(), "assertion failed: " + check.getMessage())));
  Nest nest{.space = IterationSpace(program, getShape(condition.getType())), .inputs = {condition}};
  nest.emit(program, [&](IterationPoint &point) {
    cf::AssertOp::create(program.code, program.code.allLanes(point.evaluate(condition)), message);
  });
}

/// The conversion that `printf` needs for an element, and the element as it takes it.
static std::pair<std::string, Value> formatElement(VectorBuilder &code, PrintOp print,
                                                   Value element) {
  Type type = getElementTypeOrSelf(print.getValue());
  unsigned bits = element.getType().getIntOrFloatBitWidth();
  if (print.getHex() || isa<PointerType>(type))
    return {llvm::formatv("0x%0{0}llx", llvm::divideCeil(bits, 4)),
            code.resize(code.bitcast(element, code.getIntegerType(bits)), 64, /*isSigned=*/false)};
  if (isa<FloatType>(type))
    return {"%f", widen(code, element, type, code.getF64Type())};
  bool isSigned = !print.getIsUnsigned() && bits > 1;
  return {isSigned ? "%lld" : "%llu", code.resize(element, 64, isSigned)};
}

void emitPrint(ProgramEmitter &program, PrintOp print) {
  VectorBuilder &code = program.code;
  Value value = print.getValue();
  auto getType = [&](bool isVariadic) {
    return LLVM::LLVMFunctionType::get(code.getI32Type(), code.getPointerType(), isVariadic);
  };

  Nest nest{.space =
                IterationSpace(program, value ? getShape(value.getType()) : ArrayRef<int64_t>()),
            .inputs = {value},
            .maxLanes = 1};
  nest.emit(program, [&](IterationPoint &point) {
    std::string format = "pid (%d, %d, %d) ";
    Values arguments;
    for (unsigned axis : {0, 1, 2})
      arguments.push_back(program.readProgramInfo(offsetof(ProgramInfo, id), axis));
    if (value)
      format +=
          "idx (" + llvm::join(SmallVector<StringRef>(point.index.size(), "%lld"), ", ") + ") ";
    arguments.append(point.index);
    format += "%s";
    arguments.push_back(code.text(print.getPrefix()));
    if (value) {
      auto [conversion, argument] = formatElement(code, print, point.evaluate(value));
      format += conversion;
      arguments.push_back(argument);
    }
    arguments.insert(arguments.begin(), code.text(format + "\n"));
    code.callLibrary("printf", getType(/*isVariadic=*/true), arguments);
  });
  Value allStreams = LLVM::ZeroOp::create(code, code.getPointerType());
  code.callLibrary("fflush", getType(/*isVariadic=*/false), allStreams);
}

} // namespace ridge::cpu
