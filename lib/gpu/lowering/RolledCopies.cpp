// The copies that stand in for TMA. All that they compute depends on their loop's counter, so none
// of it is hoisted to where it would take registers from the code that normally runs.

#include "lib/analysis/Access.h"
#include "lib/gpu/lowering/SharedMemory.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

namespace {

/// One vector of a view, and its place in a window.
struct Piece {
  Value global, shared, isOn;
  unsigned bytes;

  Type getType(ThreadBuilder &b) const {
    if (bytes <= layout::kWordBytes)
      return b.getIntegerType(bytes * CHAR_BIT);
    return VectorType::get(bytes / layout::kWordBytes, b.getI32Type());
  }
};

} // namespace

/// The vector whose first element has the index `toIndex(number)`.
template <typename Copy>
static Piece getPiece(KernelLowering &b, Copy op, const BitMatrix &toIndex, Value number) {
  Access access = Access::of(op.getAddress(), {});
  Type element = getRegisterType(access.type);
  Piece piece{.global = b.getScalar(access.base),
              .bytes = op.getVector().getLength() * getElementBytes(access.type)};
  for (auto [axis, stride, lower, upper] :
       llvm::enumerate(access.strides, access.lower, access.upper)) {
    Bits bits = layout::getAxisBits(access.shape(), axis);
    Value at = b.apply(
        toIndex.transform([&](Bits index) { return layout::extractBits(index, bits); }), number);
    Value distance = b.make<LLVM::MulOp>(b.signExtend(at, b.getI64Type()), b.getScalar(stride));
    piece.global = b.advance(piece.global, distance, element);
    piece.isOn = b.both(piece.isOn, b.both(b.compare(ICmpPredicate::sle, b.getScalar(lower), at),
                                           b.compare(ICmpPredicate::slt, at, b.getScalar(upper))));
  }
  BitMatrix toOffset = getWindow(op.getWindow()).getPlacement().getMatrix().compose(toIndex);
  piece.shared =
      b.advance(SharedTile(b, op.getWindow()).getStart(), b.apply(toOffset, number), element);
  return piece;
}

/// Builds a loop in which the threads take turns at the vectors.
template <typename Copy>
static void forEachPiece(KernelLowering &b, Copy op, function_ref<void(const Piece &)> move) {
  ArrayRef<int64_t> shape = getWindow(op.getWindow()).getType().getTile().getShape();
  Bits along = layout::getAxisBits(shape, op.getVector().getAxis());
  auto bits = layout::splitBits(along & ~getVectorBits(op.getVector(), shape));
  bits.append(layout::splitBits((llvm::product_of(shape) - 1) & ~along));
  BitMatrix toIndex(bits);

  int64_t threads = b.options.numWarps * layout::kWarpSize;
  Block *exit = b.appendBlock(), *body = b.appendBlock(b.getI32Type());
  auto branch = [&](Value number) {
    Value exists = b.compare(ICmpPredicate::ult, number, b.i32(toIndex.size()));
    return b.make<LLVM::CondBrOp>(exists, body, number, exit, ValueRange());
  };
  branch(b.applyToThread(BitMatrix::identity(threads)));
  b.setInsertionPointToEnd(body);
  move(getPiece(b, op, toIndex, body->getArgument(0)));
  MLIRContext *context = b.getContext();
  auto noUnrolling =
      LLVM::LoopUnrollAttr::get(context, b.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  branch(b.add(body->getArgument(0), b.i32(threads)))
      .setLoopAnnotationAttr(LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, noUnrolling, {}, {},
                                                           {}, {}, {}, {}, {}, {}, {}, {}, {}));
  b.setInsertionPointToEnd(exit);
}

void lower(KernelLowering &b, RolledLoadOp op) {
  forEachPiece(b, op, [&](const Piece &piece) {
    if (piece.bytes >= layout::kWordBytes) {
      b.ptx(llvm::formatv("cp.async.{0}.shared.global [$0], [$1], {1}, $2;",
                          piece.bytes == layout::kMaxVectorBytes ? "cg" : "ca", piece.bytes),
            "r,l,r", {},
            {piece.shared, piece.global, b.select(piece.isOn, b.i32(piece.bytes), b.i32(0))});
      return;
    }
    Registers value = b.when(piece.isOn, b.zero(piece.getType(b)), [&] {
      return Registers{b.make<LLVM::LoadOp>(piece.getType(b), piece.global, piece.bytes)};
    });
    b.make<LLVM::StoreOp>(value.front(), piece.shared, piece.bytes);
  });
  b.make<NVVM::CpAsyncCommitGroupOp>();
  b.make<NVVM::CpAsyncWaitGroupOp>(0);
}

void lower(KernelLowering &b, RolledStoreOp op) {
  forEachPiece(b, op, [&](const Piece &piece) {
    b.when(piece.isOn, [&] {
      b.make<LLVM::StoreOp>(b.make<LLVM::LoadOp>(piece.getType(b), piece.shared, piece.bytes),
                            piece.global, piece.bytes);
    });
  });
}

} // namespace ridge::gpu
