#include "lib/gpu/planning/SharedBuffers.h"

#include "lib/gpu/planning/TmaBox.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace ridge::gpu {

BitMatrix chooseSharedLayout(Value value, const LinearLayout &reader,
                             const CompileOptions &options) {
  layout::SharedConversion conversion{getLayout(value), reader, getElementBytes(value.getType()),
                                      hasStmatrix(options)};
  if (auto load = value.getDefiningOp<LoadOp>()) {
    if (std::optional<TmaBox> box = findDescriptorBox(load, options))
      return box->getSharedLayout();
    conversion.leadingBits =
        BitMatrix(layout::splitBits(getVectorBits(getVector(load), getShape(value.getType()))));
  }
  return layout::chooseSharedLayout(conversion);
}

LocalStoreOp storeToShared(Value value, const BitMatrix &sharedLayout, int64_t alignment) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Location loc = value.getLoc();
  int64_t bytes = std::bit_ceil(sharedLayout.support() + 1) * getElementBytes(value.getType());
  Value buffer =
      LocalAllocOp::create(builder, loc, /*stages=*/1, bytes, alignment, /*offset=*/nullptr);
  return LocalStoreOp::create(builder, loc, value,
                              createMemDesc(builder, loc, buffer, value.getType(), sharedLayout));
}

MemDescOp createMemDesc(OpBuilder &builder, Location loc, Value buffer, Type tile,
                        const BitMatrix &sharedLayout, Bits origin) {
  return MemDescOp::create(builder, loc, getMemDescType(tile), buffer, /*stage=*/Value(),
                           SharedLayoutAttr::get(builder.getContext(), sharedLayout.columns()),
                           origin);
}

Value cloneMemDesc(OpBuilder &builder, MemDescOp memDesc, Value stage) {
  auto clone = cast<MemDescOp>(builder.clone(*memDesc));
  clone.getStageMutable().assign(stage);
  return clone;
}

void eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace ridge::gpu
