#include "lib/gpu/lowering/KernelLowering.h"

#include "lib/gpu/planning/Exchange.h"
#include "lib/transforms/RunPasses.h"

using namespace mlir;

namespace ridge::gpu {

Location getLine(Location loc) {
  auto line = loc->findInstanceOf<FileLineColLoc>();
  return line ? line : loc;
}

void KernelLowering::lowerOp(Operation *op) {
  setLoc(getLine(op->getLoc()));
  TypeSwitch<Operation *>(op)
      .Case<arith::ConstantOp, ArangeOp, SplatOp, BroadcastOp, ReshapeOp, PermuteOp, JoinOp,
            SplitOp, SliceOp, scf::ForOp, scf::WhileOp, scf::IfOp, LoadOp, StoreOp, LocalStoreOp,
            LocalLoadOp, ConvertLayoutOp, ReduceOp, ScanOp, GatherOp, DotOp>(
          [&](auto known) { lower(*this, known); })
      .Case([&](ProgramIdOp id) { set(id, programId(id.getAxis())); })
      .Case([&](NumProgramsOp size) { set(size, numPrograms(size.getAxis())); })
      .Case([&](BarrierOp) { barrier(); })
      // These generate no code: their users read their operands directly.
      .Case<ViewOp, LocalAllocOp, MemDescOp>([](auto) {})
      .Default([&](Operation *) {
        if (!lowerTargetOp(op))
          lowerElementwise(*this, op);
      });
}

void KernelLowering::lowerBlock(Block &block) {
  Location outer = getLoc();
  for (Operation &op : block.without_terminator())
    lowerOp(&op);
  setLoc(outer);
}

void KernelLowering::reportBug(Operation *op, const Twine &message) {
  if (!std::exchange(failed, true))
    mlir::emitError(op->getLoc(), message);
  refuse(op, message);
}

void KernelLowering::refuse(Operation *op, const Twine &message) {
  if (!std::exchange(failed, true))
    emitUnsupported(op, message);
  for (Value result : op->getResults())
    set(result, Registers(getLayoutOrUniform(result).numRegisters(),
                          zero(getRegisterType(result.getType()))));
}

} // namespace ridge::gpu
