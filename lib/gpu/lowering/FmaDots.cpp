// A dot without tensor cores: each thread computes its part of the result by multiply-adds.

#include "dialect/gpu/Fragments.h"
#include "lib/gpu/lowering/KernelLowering.h"

using namespace mlir;

namespace ridge::gpu {

void lower(KernelLowering &b, DotOp op) {
  DotShape shape(op.getType().getShape(), op.getK());
  LinearLayout sum = getLayout(op), lhs = getLayout(op.getLhs()), rhs = getLayout(op.getRhs());
  if (lhs != getLhsRows(shape, sum) || rhs != getRhsColumns(shape, sum))
    return b.reportBug(op, "the operands of this dot are not staged; run --rgpu-stage-dots first");

  Type type = op.getType().getElementType();
  auto widen = [&](Value tile) {
    Registers values = isFloat8(tile.getType()) ? b.widenFloat8(tile) : Registers(b.get(tile));
    return llvm::map_to_vector(values, [&](Value value) {
      return type.isInteger() ? b.signExtend(value, type) : convertFloat(b, value, type);
    });
  };
  Registers rows = widen(op.getLhs()), columns = widen(op.getRhs());
  Registers sums(b.get(op.getAccumulator()));
  for (Bits k = 0; k < shape.depth; ++k) {
    for (auto [reg, total] : llvm::enumerate(sums)) {
      Value x = rows[lhs.registerOf(shape.lhsIndex(sum.indexOf(reg), k))];
      Value y = columns[rhs.registerOf(shape.rhsIndex(sum.indexOf(reg), k))];
      total = type.isInteger() ? b.add(total, b.make<LLVM::MulOp>(x, y))
                               : b.make<LLVM::FMAOp>(x, y, total);
    }
  }
  b.set(op, sums);
}

} // namespace ridge::gpu
