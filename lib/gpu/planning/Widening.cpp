#include "lib/gpu/planning/Widening.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::gpu {

static bool isSplat(Operation *op) {
  SplatElementsAttr constant;
  return isa<SplatOp>(op) || matchPattern(op, m_Constant(&constant));
}

/// `later` starts from a tile whose elements lie as those that `earlier` leads to.
static Unpermuted join(Unpermuted earlier, const Unpermuted &later) {
  earlier.toSource = earlier.toSource.compose(later.toSource);
  return earlier;
}

/// Also looks through layout conversions.
static Unpermuted findSource(Value value) {
  Unpermuted tile(value);
  if (auto convert = tile.source.getDefiningOp<ConvertLayoutOp>())
    return join(findSource(convert->getOperand(0)), tile);
  return tile;
}

Widening::Widening(Value operand) : loaded(findSource(operand)), wide(loaded.source) {}

bool Widening::add(Value value, Block *block) {
  Operation *op = value.getDefiningOp();
  if (!isa<RankedTensorType>(value.getType()) || steps.contains(op))
    return true;
  if (!isa_and_present<ConvertLayoutOp>(op) && findSource(value).source.getDefiningOp<LoadOp>()) {
    narrow = narrow ? narrow : value;
    return narrow == value;
  }
  if (!op || op->getNumResults() != 1)
    return false;
  // Every warp that needs an element repeats these, so special functions would cost too much.
  bool isCheap = isa<ConvertLayoutOp, CastOpInterface>(op) ||
                 (isa<arith::ArithDialect>(op->getDialect()) && !isa<arith::DivFOp>(op) &&
                  op->hasTrait<OpTrait::Elementwise>() && isPure(op));
  if (!isSplat(op) && (!isCheap || op->getBlock() != block))
    return false;
  return llvm::all_of(op->getOperands(), [&](Value operand) { return add(operand, block); }) &&
         steps.insert(op);
}

std::optional<Widening> Widening::match(OpOperand &operand) {
  Widening result(operand.get());
  if (!result.add(result.wide, operand.getOwner()->getBlock()) || !result.narrow ||
      getElementBytes(result.narrow.getType()) >= getElementBytes(result.wide.getType()))
    return std::nullopt;
  result.loaded = join(findSource(result.narrow), result.loaded);
  return result;
}

Value Widening::apply(OpBuilder &builder, Value part) const {
  IRMapping parts;
  parts.map(narrow, part);
  for (Operation *step : steps) {
    Value result = step->getResult(0);
    if (isa<ConvertLayoutOp>(step)) {
      parts.map(result, parts.lookup(step->getOperand(0)));
      continue;
    }
    auto type = cast<ShapedType>(withElementType(part.getType(), getElementTypeOrSelf(result)));
    Operation *copy = builder.clone(*step, parts);
    copy->getResult(0).setType(type);
    copy->removeDiscardableAttr(kConstantBitsAttrName);
    if (auto constant = dyn_cast<arith::ConstantOp>(copy))
      constant.setValueAttr(cast<DenseElementsAttr>(constant.getValue()).resizeSplat(type));
  }
  return parts.lookup(wide);
}

} // namespace ridge::gpu
