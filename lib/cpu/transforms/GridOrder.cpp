#include "lib/cpu/transforms/GridOrder.h"

#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::cpu {

static constexpr llvm::StringLiteral kFastestAxisAttr = "rcpu.fastest_axis";

unsigned getFastestAxis(func::FuncOp kernel) {
  auto axis = kernel->getAttrOfType<IntegerAttr>(kFastestAxisAttr);
  return axis ? std::min<uint64_t>(axis.getValue().getLimitedValue(), 2) : 0;
}

void setFastestAxis(func::FuncOp kernel, unsigned axis) {
  kernel->setAttr(kFastestAxisAttr, Builder(kernel).getI32IntegerAttr(static_cast<int>(axis)));
}

std::array<unsigned, 3> getGridOrder(func::FuncOp kernel) {
  unsigned fastest = getFastestAxis(kernel);
  return {fastest, fastest == 0 ? 1U : 0U, fastest == 2 ? 1U : 2U};
}

void spellOutGridOrder(func::FuncOp kernel) {
  unsigned fastest = getFastestAxis(kernel);
  if (fastest == 0)
    return;
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  SmallVector<ProgramIdOp> old;
  kernel.walk([&](ProgramIdOp id) { old.push_back(id); });
  auto getSize = [&](unsigned axis) {
    return extendTo64(builder, NumProgramsOp::create(builder, axis));
  };
  Value number = makeInteger(builder, builder.getI64Type(), 0);
  for (unsigned axis : llvm::reverse(llvm::seq(fastest + 1)))
    number = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(number, getSize(axis)),
        extendTo64(builder, ProgramIdOp::create(builder, axis)));
  std::array<unsigned, 3> order = getGridOrder(kernel);
  for (unsigned axis : ArrayRef(order).take_front(fastest + 1)) {
    Value id = arith::TruncIOp::create(builder, builder.getI32Type(),
                                       arith::RemUIOp::create(builder, number, getSize(axis)));
    // This tells the analyses what they know of any program's id.
    id = arith::MaxSIOp::create(builder, id, makeInteger(builder, id.getType(), 0));
    number = arith::DivUIOp::create(builder, number, getSize(axis));
    for (ProgramIdOp each : old)
      if (each.getAxis() == axis)
        each.replaceAllUsesWith(id);
  }
  kernel->removeAttr(kFastestAxisAttr);
}

} // namespace ridge::cpu
