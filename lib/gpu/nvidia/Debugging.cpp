// Assertions and printing, through the system calls that the CUDA driver provides.

#include "lib/gpu/nvidia/NvidiaLowering.h"
#include "lib/gpu/planning/Exchange.h"

using namespace mlir;

namespace ridge::gpu {

/// Runs `fail` if `condition` holds. Control does not come back, so nothing has to outlive it.
static void failIf(NvidiaLowering &b, Value condition, function_ref<void()> fail) {
  Block *after = b.appendBlock(), *failure = b.appendBlock();
  b.make<LLVM::CondBrOp>(condition, failure, after);
  b.setInsertionPointToEnd(failure);
  fail();
  b.make<LLVM::UnreachableOp>();
  b.setInsertionPointToEnd(after);
}

/// A call anywhere in a kernel makes ptxas serialise all its `wgmma`s. A trap does not, provided
/// that none is in flight, so the whole warp first waits for them. The message goes into a comment,
/// which the emulator reads.
static void trapIf(NvidiaLowering &b, Value fails, StringRef message) {
  std::string comment;
  for (char c : message)
    comment += c == '$' ? "$$" : llvm::isPrint(c) && c != '\\' ? std::string(1, c) : "?";
  Value anyFails =
      b.make<NVVM::VoteSyncOp>(b.getI1Type(), b.i32(-1), fails, NVVM::VoteSyncKind::any);
  failIf(b, anyFails, [&] {
    b.ptx("wgmma.wait_group.sync.aligned 0;\n\t@$0 trap; // assertion failed: " + comment, "b", {},
          fails);
  });
}

void lower(NvidiaLowering &b, AssertOp op) {
  Value holds;
  for (Value element : b.get(op.getCondition()))
    holds = b.both(holds, element);
  auto stop = [](AsyncDotOp) { return WalkResult::interrupt(); };
  if (op->getParentOfType<func::FuncOp>().walk(stop).wasInterrupted()) {
    emitRemark(op.getLoc()) << "beside wgmma, this assertion fails the launch without a message; "
                               "run in the emulator or disable wgmma to see it";
    return trapIf(b, b.flip(holds, 1), op.getMessage());
  }
  failIf(b, b.flip(holds, 1), [&] {
    auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
    b.call("__assertfail", LLVM::LLVMVoidType::get(b.getContext()),
           {b.string(op.getMessage()), b.string(place ? place.getFilename().getValue() : "unknown"),
            b.i32(place ? place.getLine() : 0),
            b.string(op->getParentOfType<func::FuncOp>().getName()),
            b.integer(b.getI64Type(), sizeof(char))});
  });
}

static void callPrintf(NvidiaLowering &b, Value format, ValueRange arguments, Value &buffer) {
  auto type =
      LLVM::LLVMStructType::getLiteral(b.getContext(), llvm::to_vector(arguments.getTypes()));
  if (!buffer)
    buffer = b.allocateLocal(type);
  for (auto [index, argument] : llvm::enumerate(arguments))
    b.make<LLVM::StoreOp>(argument, b.make<LLVM::GEPOp>(buffer.getType(), type, buffer,
                                                        ArrayRef<LLVM::GEPArg>{0, int32_t(index)}));
  b.call("vprintf", b.getI32Type(), {format, buffer});
}

void lower(NvidiaLowering &b, PrintOp op) {
  LinearLayout layout = op.getValues().empty() ? LinearLayout::deal(1, b.block, {})
                                               : getLayoutOrUniform(op.getValues().front());
  ArrayRef<int64_t> shape = op.getValueShape();
  b.when(b.areClear(layout.replicatedBits()), [&] {
    Value format = b.string(op.getLineFormat()), buffer;
    for (unsigned reg = 0; reg < layout.numRegisters(); ++reg) {
      Registers arguments = {b.programId(0), b.programId(1), b.programId(2)};
      for (unsigned axis = 0; axis < shape.size(); ++axis) {
        Bits own = layout::extractBits(layout.indexOf(reg), layout::getAxisBits(shape, axis));
        arguments.push_back(b.add(b.getThreadCoordinate(layout, shape, axis), b.i32(own)));
      }
      for (Value value : op.getValues())
        arguments.push_back(b.get(value)[reg]);
      callPrintf(b, format, arguments, buffer);
    }
  });
}

} // namespace ridge::gpu
