#include "lib/cpu/lowering/SeparateLanes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::cpu {

/// The loads and other instructions that a lane may take.
static constexpr int kMaxCost = 4;

/// The scalar that `VectorBuilder::splat` has widened to `vector`, or null.
static Value findSplatted(Value vector) {
  auto spread = vector.getDefiningOp<LLVM::ShuffleVectorOp>();
  auto first = spread ? spread.getV1().getDefiningOp<LLVM::InsertElementOp>() : nullptr;
  return first && matchPattern(first.getPosition(), m_Zero()) &&
                 llvm::all_of(spread.getMask(), std::logical_not())
             ? first.getValue()
             : Value();
}

/// Adds the vectors that a lane of `vector` needs to `steps`. False if there is no cheap way.
static bool findSteps(Value vector, llvm::SetVector<Value> &steps, int &cost) {
  SplatElementsAttr constant;
  if (getLanes(vector) == 1 || steps.contains(vector) || findSplatted(vector) ||
      matchPattern(vector, m_Constant(&constant)))
    return true;
  Operation *op = vector.getDefiningOp();
  cost += !isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::BitcastOp>(op);
  auto load = dyn_cast_if_present<LLVM::LoadOp>(op);
  bool isSimple = load ? !load.getVolatile_()
                       : isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AndIOp,
                                         arith::ExtSIOp, arith::ExtUIOp, arith::BitcastOp>(op);
  if (!isSimple || cost > kMaxCost ||
      !llvm::all_of(op->getOperands(), [&](Value each) { return findSteps(each, steps, cost); }))
    return false;
  steps.insert(vector);
  return true;
}

SeparateLanes::SeparateLanes(ProgramEmitter &program, Value vector)
    : program(program), vector(vector) {
  if (int cost = 0; findSteps(vector, steps, cost))
    return;
  spilled =
      program.arena.borrow(TileFormat::rowMajor(getElementTypeOrSelf(vector), getLanes(vector)));
  program.arena.write(*spilled, {}, vector);
}

Value SeparateLanes::get(Value lane) const {
  VectorBuilder &code = program.code;
  if (spilled) {
    // Unless the load is volatile, LLVM makes shuffles of it.
    Value value = code.load(program.arena.getPointer(*spilled, lane), spilled->format.element);
    value.getDefiningOp<LLVM::LoadOp>().setVolatile_(true);
    return value;
  }
  DenseMap<Value, Value> scalars;
  auto getScalar = [&](Value each) -> Value {
    if (SplatElementsAttr constant; matchPattern(each, m_Constant(&constant)))
      return code.constant(constant.getSplatValue<TypedAttr>());
    return getLanes(each) == 1 ? each : scalars.lookup_or(each, findSplatted(each));
  };
  for (Value step : steps) {
    Type element = getElementTypeOrSelf(step);
    Operation *op = step.getDefiningOp();
    auto operands = llvm::map_to_vector(op->getOperands(), getScalar);
    scalars[step] =
        isa<LLVM::LoadOp>(op)
            ? code.load(code.advance(operands[0], element, lane), element)
            : static_cast<OpBuilder &>(code)
                  .create(op->getLoc(), op->getName().getIdentifier(), operands, element)
                  ->getResult(0);
  }
  return getScalar(vector);
}

} // namespace ridge::cpu
