#include "lib/gpu/planning/Staging.h"

#include "lib/gpu/planning/Box.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace ridge::gpu {

BitMatrix choosePlacement(Value value, const Layout &reader, const CompileOptions &options) {
  layout::Transfer transfer{getLayout(value), reader, getElementBytes(value.getType()),
                            canWriteMatrices(options)};
  if (auto load = value.getDefiningOp<LoadOp>()) {
    if (std::optional<Box> box = findDescriptorBox(load, options))
      return box->getPlacement();
    transfer.leadingBits =
        BitMatrix(layout::splitBits(getVectorBits(getVector(load), getShape(value.getType()))));
  }
  return layout::choosePlacement(transfer);
}

WriteOp stage(Value value, const BitMatrix &placement, int64_t alignment) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Location loc = value.getLoc();
  int64_t bytes = placement.size() * getElementBytes(value.getType());
  Value buffer = AllocOp::create(builder, loc, /*slots=*/1, bytes, alignment, /*offset=*/nullptr);
  return WriteOp::create(builder, loc, value,
                         createWindow(builder, loc, buffer, value.getType(), placement));
}

WindowOp createWindow(OpBuilder &builder, Location loc, Value buffer, Type tile,
                      const BitMatrix &placement, Bits origin) {
  return WindowOp::create(builder, loc, getWindowType(tile), buffer, /*slot=*/Value(),
                          PlacementAttr::get(builder.getContext(), placement.columns()), origin);
}

void eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace ridge::gpu
