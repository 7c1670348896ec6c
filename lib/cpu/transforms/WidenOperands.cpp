#include "dialect/ridge/Ops.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/WholeNumbers.h"

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_WIDENOPERANDS
#include "lib/cpu/Passes.h.inc"

/// Bounds the searches through the ops that compute a tile.
static constexpr int kMaxSearchDepth = 8;

static bool needsNoRounding(Value tile, Type element) {
  return getLargestWhole(tile) <= std::ldexp(1, cast<FloatType>(element).getFPMantissaWidth());
}

/// A tile of f32 that gives `tile`, of 16-bit floats, when it is rounded; or null.
static Value computeUnrounded(Value tile, int depth = kMaxSearchDepth) {
  Operation *op = tile.getDefiningOp();
  if (!op || !tile.hasOneUse() || depth == 0)
    return {};
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto narrow = cast<RankedTensorType>(tile.getType());
  Type wide = narrow.clone(builder.getF32Type());
  auto widen = [&](Value operand) {
    if (Value unrounded = computeUnrounded(operand, depth - 1)) {
      if (needsNoRounding(operand, narrow.getElementType()))
        return unrounded;
      operand = arith::TruncFOp::create(builder, narrow, unrounded);
    }
    return Value(arith::ExtFOp::create(builder, wide, operand));
  };
  SmallVector<Value> operands(op->getOperands());
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    llvm::transform(operands, operands.begin(), widen);
  else if (!isa<arith::SIToFPOp, arith::UIToFPOp>(op) ||
           !needsNoRounding(tile, builder.getF32Type()))
    return {};
  return clone(builder, op, wide, operands)->getResult(0);
}

static void widenOperand(DotOp dot) {
  Value tile = dot.getRhs();
  if (auto permute = tile.getDefiningOp<PermuteOp>())
    tile = permute.getSource();
  Type element = getElementTypeOrSelf(tile);
  // The lowering has a quicker way for these.
  auto convert = tile.getDefiningOp<arith::SIToFPOp>();
  if (!(element.isBF16() || element.isF16()) ||
      (convert && getElementTypeOrSelf(convert.getIn()).isInteger(8)))
    return;
  if (Value unrounded = computeUnrounded(tile)) {
    OpBuilder builder(tile.getDefiningOp());
    tile.replaceAllUsesWith(
        arith::TruncFOp::create(builder, tile.getLoc(), tile.getType(), unrounded));
  }
}

namespace {
struct WidenOperands : impl::WidenOperandsBase<WidenOperands> {
  void runOnOperation() override {
    getOperation().walk(widenOperand);
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace

} // namespace ridge::cpu
