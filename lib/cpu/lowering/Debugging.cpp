#include "lib/cpu/lowering/Debugging.h"

#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

#include <ctime>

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

Value emitClock(VectorBuilder &code) {
  Type word = code.getI64Type(), pointer = code.getPointerType();
  Value time;
  {
    // In the entry block, so that a loop does not make the stack grow.
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointToStart(
        &code.getBlock()->getParent()->getParentOfType<LLVM::LLVMFuncOp>().front());
    time = LLVM::AllocaOp::create(code, pointer, word,
                                  LLVM::ConstantOp::create(code, word, sizeof(timespec) / 8));
  }
  code.callLibrary("clock_gettime",
                   LLVM::LLVMFunctionType::get(code.getI32Type(), {code.getI32Type(), pointer}),
                   {code.constant(code.getI32Type(), CLOCK_MONOTONIC), time});
  Value nanoseconds =
      code.load(code.advance(time, code.getI8Type(), offsetof(timespec, tv_nsec)), word);
  return code.add(code.mul(code.load(time, word), 1'000'000'000), nanoseconds);
}

void emitPrint(ProgramEmitter &program, PrintOp print) {
  VectorBuilder &code = program.code;
  auto getType = [&](bool isVariadic) {
    return LLVM::LLVMFunctionType::get(code.getI32Type(), code.getPointerType(), isVariadic);
  };

  Nest nest{.space = IterationSpace(program, print.getValueShape()),
            .inputs = print.getValues(),
            .maxLanes = 1};
  nest.emit(program, [&](IterationPoint &point) {
    Values arguments = {code.text(print.getLineFormat())};
    for (unsigned axis : {0, 1, 2})
      arguments.push_back(program.readProgramInfo(offsetof(ProgramInfo, id), axis));
    for (Value coordinate : point.index)
      arguments.push_back(code.resize(coordinate, 32));
    for (Value value : print.getValues())
      arguments.push_back(point.evaluate(value));
    code.callLibrary("printf", getType(/*isVariadic=*/true), arguments);
  });
  Value allStreams = LLVM::ZeroOp::create(code, code.getPointerType());
  code.callLibrary("fflush", getType(/*isVariadic=*/false), allStreams);
}

} // namespace ridge::cpu
