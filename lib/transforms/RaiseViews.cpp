#include "lib/transforms/Passes.h"
#include "lib/transforms/RangeMask.h"
#include "lib/transforms/Scalars.h"
#include "lib/transforms/StridedForm.h"

using namespace mlir;

namespace ridge {

#define GEN_PASS_DEF_RAISEVIEWS
#include "lib/transforms/Passes.h.inc"

static Value buildView(ImplicitLocOpBuilder &builder, RankedTensorType tile,
                       const StridedForm &pointers, const RangeMask &mask) {
  auto orConstant = [&](Value value, unsigned bits, int64_t fallback) {
    return value ? value : makeInteger(builder, builder.getIntegerType(bits), fallback);
  };
  SmallVector<Value> strides, lower, upper;
  for (auto [size, stride, range] :
       llvm::zip_equal(tile.getShape(), pointers.strides, mask.ranges)) {
    strides.push_back(orConstant(stride, 64, 0));
    lower.push_back(orConstant(range.lower, 32, 0));
    upper.push_back(orConstant(range.upper, 32, size));
  }
  if (mask.condition)
    upper[0] = builder.createOrFold<arith::SelectOp>(mask.condition, upper[0],
                                                     makeInteger(builder, builder.getI32Type(), 0));
  return ViewOp::create(builder, ViewType::get(tile), pointers.start, strides, lower, upper,
                        pointers.rest);
}

template <typename AccessOp>
static void raiseAccess(AccessOp op, const StridedForms &indices, const RangeMasks &masks) {
  Type address = op.getAddress().getType();
  if (!hasTileShape(address))
    return;
  StridedForm pointers = indices.get(op.getAddress());
  if (!pointers.start) {
    emitRemark(op.getLoc()) << "these pointers do not come from one base pointer, so each has its "
                               "own address; add a tile of offsets to a scalar pointer if you can";
    return;
  }

  auto tile = cast<RankedTensorType>(getAccessedType(address));
  RangeMask mask = op.getMask() ? masks.get(op.getMask()) : RangeMask();
  mask.ranges.resize(tile.getRank());
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  op.getAddressMutable().assign(buildView(builder, tile, pointers, mask));
  if (mask.rest)
    op.getMaskMutable().assign(mask.rest);
  else
    op.getMaskMutable().clear();
}

namespace {
struct RaiseViews : impl::RaiseViewsBase<RaiseViews> {
  void runOnOperation() override {
    AxisAnalysis facts(getOperation());
    StridedForms indices;
    RangeMasks masks;
    // New ops go in front of the one being visited, so the walk never meets them.
    getOperation().walk([&](Operation *op) {
      indices.visit(op, facts);
      masks.visit(op, indices, facts);
      if (auto load = dyn_cast<LoadOp>(op))
        raiseAccess(load, indices, masks);
      else if (auto store = dyn_cast<StoreOp>(op))
        raiseAccess(store, indices, masks);
    });
  }
};
} // namespace

} // namespace ridge
