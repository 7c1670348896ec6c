// The copies that threads make when a kernel finds that it cannot use TMA. Each is a loop that is
// not unrolled, and all that it computes depends on its induction variable. So nothing can be
// hoisted to where it would take registers from the code that normally runs.

#include "lib/analysis/Access.h"
#include "lib/gpu/lowering/SharedMemory.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

namespace {

/// One vector of a view, and its place in a memdesc.
struct CopiedVector {
  Value global, shared, isOn;
  unsigned bytes;

  Type getType(NvidiaLowering &b) const {
    if (bytes <= layout::kWordBytes)
      return b.getIntegerType(bytes * CHAR_BIT);
    return VectorType::get(bytes / layout::kWordBytes, b.getI32Type());
  }
};

} // namespace

/// The vector whose first element has the index `toIndex(number)`, or with a `row` is picked by it.
template <typename Copy>
static CopiedVector locateVector(NvidiaLowering &b, Copy op, const BitMatrix &toIndex, Value number,
                                 Value row) {
  Access access = Access::of(op.getAddress(), {});
  Type element = getRegisterType(access.type);
  CopiedVector vector{.global = b.getScalar(access.base),
                      .bytes = op.getVector().getLength() * getElementBytes(access.type)};
  for (auto [axis, stride, lower, upper] :
       llvm::enumerate(access.strides, access.lower, access.upper)) {
    Bits bits = layout::getAxisBits(access.shape(), axis);
    Value at = b.apply(
        toIndex.transform([&](Bits index) { return layout::extractBits(index, bits); }), number);
    if (row && axis == 0)
      at = row;
    Value distance = b.make<LLVM::MulOp>(b.signExtend(at, b.getI64Type()), b.getScalar(stride));
    vector.global = b.advance(vector.global, distance, element);
    vector.isOn = b.both(vector.isOn, b.compare(ICmpPredicate::sle, b.getScalar(lower), at));
    if (at != row)
      vector.isOn = b.both(vector.isOn, b.compare(ICmpPredicate::slt, at, b.getScalar(upper)));
  }
  BitMatrix toOffset = getMemDesc(op.getMemDesc()).getSharedLayout().getMatrix().compose(toIndex);
  vector.shared =
      b.advance(SharedTile(b, op.getMemDesc()).getStart(), b.apply(toOffset, number), element);
  return vector;
}

/// The number of row `index`, from the lane of this warp that holds it.
static Value fetchRow(NvidiaLowering &b, Value rows, Value index) {
  LinearLayout layout = getLayout(rows);
  auto toLane = BitMatrix::of(layout.size(), [&](Bits bit) { return layout.threadBitOf(bit); });
  Value lane = b.apply(toLane, index), held = b.mask(index, layout.registerBits()), row;
  for (auto [number, own] : llvm::enumerate(b.get(rows))) {
    Value other = b.shuffle(own, lane, ShuffleKind::Index);
    row = row ? b.select(b.compare(ICmpPredicate::eq, held, b.i32(layout.indexOf(number))), other,
                         row)
              : other;
  }
  return row;
}

/// Builds a loop in which the threads take turns at the vectors.
template <typename Copy>
static void forEachVector(NvidiaLowering &b, Copy op,
                          function_ref<void(const CopiedVector &)> move) {
  ArrayRef<int64_t> shape = getMemDesc(op.getMemDesc()).getType().getTile().getShape();
  Bits along = layout::getAxisBits(shape, op.getVector().getAxis());
  auto bits = layout::splitBits(along & ~getVectorBits(op.getVector(), shape));
  bits.append(layout::splitBits((llvm::product_of(shape) - 1) & ~along));
  BitMatrix toIndex(bits);

  int64_t threads = b.block.size();
  // Shuffles need whole warps.
  int64_t end = op.getRows() ? std::max<int64_t>(toIndex.size(), b.block.warpSize) : toIndex.size();
  Block *exit = b.appendBlock(), *body = b.appendBlock(b.getI32Type());
  auto branch = [&](Value number) {
    Value exists = b.compare(ICmpPredicate::ult, number, b.i32(end));
    return b.make<LLVM::CondBrOp>(exists, body, number, exit, ValueRange());
  };
  branch(b.applyToThread(BitMatrix::identity(threads)));
  b.setInsertionPointToEnd(body);
  Value number = body->getArgument(0), row;
  if (op.getRows())
    row = fetchRow(b, op.getRows(),
                   b.apply(toIndex.transform([&](Bits index) { return index / shape[1]; }),
                           b.mask(number, toIndex.size() - 1)));
  b.when(end > toIndex.size() ? b.compare(ICmpPredicate::ult, number, b.i32(toIndex.size()))
                              : nullptr,
         [&] { move(locateVector(b, op, toIndex, number, row)); });
  MLIRContext *context = b.getContext();
  auto noUnrolling =
      LLVM::LoopUnrollAttr::get(context, b.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  branch(b.add(body->getArgument(0), b.i32(threads)))
      .setLoopAnnotationAttr(LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, noUnrolling, {}, {},
                                                           {}, {}, {}, {}, {}, {}, {}, {}, {}));
  b.setInsertionPointToEnd(exit);
}

void lower(NvidiaLowering &b, FallbackLoadOp op) {
  // Beside the dots, a wait for `cp.async` would also wait for the copies of later iterations.
  auto loop = op->getParentOfType<scf::ForOp>();
  bool isAsync =
      !loop || llvm::none_of(*loop.getBody(), llvm::IsaPred<MmaOp, AsyncDotOp, Tcgen05MmaOp>);
  forEachVector(b, op, [&](const CopiedVector &vector) {
    if (isAsync && vector.bytes >= layout::kWordBytes) {
      b.ptx(llvm::formatv("cp.async.{0}.shared.global [$0], [$1], {1}, $2;",
                          vector.bytes == layout::kMaxVectorBytes ? "cg" : "ca", vector.bytes),
            "r,l,r", {},
            {vector.shared, vector.global, b.select(vector.isOn, b.i32(vector.bytes), b.i32(0))},
            InstructionKind::GlobalAccess);
      return;
    }
    Registers value = b.when(vector.isOn, b.zero(vector.getType(b)), [&] {
      return Registers{b.make<LLVM::LoadOp>(vector.getType(b), vector.global, vector.bytes)};
    });
    b.make<LLVM::StoreOp>(value.front(), vector.shared, vector.bytes);
  });
  if (!isAsync)
    return;
  b.make<NVVM::CpAsyncCommitGroupOp>();
  b.make<NVVM::CpAsyncWaitGroupOp>(0);
}

void lower(NvidiaLowering &b, FallbackStoreOp op) {
  forEachVector(b, op, [&](const CopiedVector &vector) {
    b.when(vector.isOn, [&] {
      b.make<LLVM::StoreOp>(b.make<LLVM::LoadOp>(vector.getType(b), vector.shared, vector.bytes),
                            vector.global, vector.bytes);
    });
  });
}

} // namespace ridge::gpu
