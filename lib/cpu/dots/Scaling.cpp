#include "lib/cpu/dots/Scaling.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/dots/Fields.h"
#include "lib/cpu/planning/WholeNumbers.h"
#include "lib/transforms/ModuleOptions.h"

using namespace mlir;

namespace ridge::cpu {

/// Shorter runs would not repay reading their scales.
static constexpr int64_t kMinRows = 16;
/// With larger weights, a product would not leave the last bits of an f32 free.
static constexpr double kMaxWeight = 512;
static constexpr int kSingleBits = 24;

/// Whether the f32 tile `scales` holds values of the type `half`.
static bool isWidenedFrom(Value scales, Type half) {
  while (isRearrangement(scales.getDefiningOp()))
    scales = scales.getDefiningOp()->getOperand(0);
  auto widening = scales.getDefiningOp<arith::ExtFOp>();
  return widening && getElementTypeOrSelf(widening.getIn()) == half;
}

std::optional<Scaling> Scaling::match(ProgramEmitter &program, Value operand, int depthAxis) {
  FloatType rounded;
  if (auto round = operand.getDefiningOp<arith::TruncFOp>()) {
    rounded = cast<FloatType>(getElementTypeOrSelf(operand));
    operand = round.getIn();
  }
  auto product = operand.getDefiningOp<arith::MulFOp>();
  if (!program.isEnabled("group-scales") || !product || !getElementTypeOrSelf(operand).isF32() ||
      program.findBuffer(operand))
    return std::nullopt;
  // Only whole weights are sure to keep their unscaled sums in range.
  for (int side : {1, 0}) {
    Value weights = product->getOperand(1 - side), scales = product->getOperand(side);
    int64_t rows = getInsideConstancy(program, TileRef::of(scales), depthAxis);
    if (rows >= kMinRows &&
        (rounded
             ? isWidenedFrom(scales, rounded) && getLargestWhole(weights) <= kMaxWeight
             : getCodeOptions(product).fusesMultiplyAdd && std::isfinite(getLargestWhole(weights))))
      return Scaling{weights, scales, rows, rounded};
  }
  return std::nullopt;
}

static double getSplitter(FloatType half) {
  return std::ldexp(1, kSingleBits - half.getFPMantissaWidth());
}

Value Scaling::isInRange(VectorBuilder &code, Value lanes) const {
  FloatType half = rounded;
  double most = std::min(APFloat::getLargest(half.getFloatSemantics()).convertToDouble(),
                         std::numeric_limits<float>::max() / 2 / getSplitter(half));
  return code.less(code.apply<math::AbsFOp>(lanes), most / std::max(getLargestWhole(weights), 1.0));
}

/// This is Veltkamp's splitting: adding `w * 2^t` to `w` rounds its last `t` bits away, and
/// subtracting it again is exact. So are both multiples of the scales, which have few bits.
Value Scaling::multiply(VectorBuilder &code, Value weightLanes, Value scaleLanes) const {
  double splitter = getSplitter(rounded);
  return code.mulAdd(weightLanes, code.mul(scaleLanes, -splitter),
                     code.mul(weightLanes, code.mul(scaleLanes, splitter + 1)));
}

} // namespace ridge::cpu
