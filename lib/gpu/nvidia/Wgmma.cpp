// `wgmma`, as inline PTX: NVVM's op cannot take its lhs from registers.

#include "dialect/ridge/DotAttributes.h"
#include "lib/gpu/lowering/SharedMemory.h"
#include "lib/gpu/nvidia/Panels.h"
#include "lib/gpu/planning/DotInstructions.h"

using namespace mlir;

namespace ridge::gpu {

static StringRef getTypeName(Value operand) {
  Type element = getElementTypeOrSelf(getMemDesc(operand) ? getMemDesc(operand).getType().getTile()
                                                          : operand.getType());
  if (isFloat8(element))
    return getFloat8Name(element);
  return element.isInteger() ? "s8" : element.isF16() ? "f16" : element.isBF16() ? "bf16" : "tf32";
}

static std::string getOpcode(AsyncDotOp op, int64_t columns, int64_t depth) {
  return llvm::formatv("wgmma.mma_async.sync.aligned.m{0}n{1}k{2}.{3}.{4}.{5}", kWarpGroupRows,
                       columns, depth, op.getType().getElementType().isInteger() ? "s32" : "f32",
                       getTypeName(op.getLhs()), getTypeName(op.getRhs()));
}

/// Emits `text`, whose first operands are `sums`, which it updates in place, and then `inputs`.
static Registers updateInPlace(NvidiaLowering &b, const Twine &text, ArrayRef<Value> sums,
                               ArrayRef<Value> inputs, bool readsSums = true) {
  SmallVector<std::string> constraints(sums.size(),
                                       std::string("=") + getConstraint(sums[0].getType()));
  Registers operands(inputs);
  for (Value input : inputs)
    constraints.emplace_back(1, getConstraint(input.getType()));
  for (size_t number = 0; readsSums && number < sums.size(); ++number) {
    constraints.push_back(std::to_string(number));
    operands.push_back(sums[number]);
  }
  b.requirePtx(80, /*isArchSpecific=*/true);
  return b.ptx(text, llvm::join(constraints, ","), ValueRange(sums).getTypes(), operands,
               InstructionKind::AsyncDot);
}

static Registers waitForWgmma(NvidiaLowering &b, unsigned pending, ArrayRef<Value> sums) {
  return updateInPlace(b, "wgmma.wait_group.sync.aligned " + Twine(pending) + ";", sums, {});
}

void lower(NvidiaLowering &b, AsyncDotOp op) {
  RankedTensorType rhsTile = op.getRhs().getType().getTile();
  Type element = rhsTile.getElementType();
  unsigned bytes = getElementBytes(element);
  DotShape shape(op.getType().getShape(), rhsTile.getDimSize(0));
  LinearLayout sum = getLayout(op);
  int64_t columns = getAsyncDotColumns(shape, sum, b.options), step = kFragmentDepthBytes / bytes;
  FragmentBits bits(shape, sum, getNaturalDepthLanes(bytes), step);
  for (Bits bit = kFragmentColumns; bit < columns; bit *= 2)
    bits.sum.append(bit);

  auto getGroups = [&](auto getIndex) {
    return BitMatrix::of(sum.threads().size(), [&](Bits threadBit) {
      bool isWithinGroup = threadBit < kWarpsPerGroup * sum.warpSize();
      return isWithinGroup ? 0 : (shape.*getIndex)(sum.threads().apply(threadBit), 0);
    });
  };
  Panels rhs(b, op.getRhs(), 0, getGroups(&DotShape::rhsIndex));
  std::optional<Panels> lhs;
  // All registers are packed ahead of the fence, which orders them before the instructions.
  DenseMap<Bits, Registers> lhsWords;
  if (getMemDesc(op.getLhs())) {
    lhs.emplace(b, op.getLhs(), 1, getGroups(&DotShape::lhsIndex));
  } else {
    forEachGroup(getLayout(op.getLhs()), bits.lhs, [&](Bits first, ArrayRef<unsigned> numbers) {
      lhsWords[first] = b.pack(pick(b.get(op.getLhs()), numbers));
    });
  }

  std::string modifiers = element.isInteger() ? "" : ", 1, 1";
  if (bytes == 2)
    modifiers += (lhs ? llvm::formatv(", {0:d}", lhs->isTransposed).str() : "") +
                 llvm::formatv(", {0:d}", rhs.isTransposed).str();

  // Issues the instructions for a range of the depth, and commits them as one group.
  auto multiply = [&](Registers sums, Bits begin, Bits end) {
    bool startsAtZero = llvm::all_equal(sums) && sums.front() == b.zero(sums.front().getType());
    // LLVM would otherwise fill the sums' registers just ahead of their first use, past the fence.
    if (!startsAtZero)
      sums = updateInPlace(b, "", sums, {});
    b.make<NVVM::WgmmaFenceAlignedOp>();
    for (Bits k = begin; k < end; k += step) {
      forEachGroup(sum, bits.sum, [&](Bits first, ArrayRef<unsigned> numbers) {
        Bits row = shape.lhsIndex(first, k);
        Registers inputs = lhs ? Registers{lhs->getDescriptor(row)} : lhsWords[row];
        unsigned count = numbers.size();
        std::string lhsText =
            lhs ? "$" + std::to_string(count) : formatOperandList(count, inputs.size());
        inputs.push_back(rhs.getDescriptor(shape.rhsIndex(first, k)));
        bool readsSums = k > begin || !startsAtZero;
        std::string text = llvm::formatv("{0} {1}, {2}, ${3}, {4:d}{5};",
                                         getOpcode(op, columns, step), formatOperandList(0, count),
                                         lhsText, count + inputs.size() - 1, readsSums, modifiers);
        put(sums, numbers, updateInPlace(b, text, pick(sums, numbers), inputs, readsSums));
      });
    }
    b.make<NVVM::WgmmaGroupSyncAlignedOp>();
    return sums;
  };

  Registers sums(b.get(op.getAccumulator()));
  int64_t run = isFloat8(element) ? getImpreciseDepth(op) : 0;
  if (!run)
    return b.set(op, multiply(sums, 0, shape.depth));
  // With a limit on imprecise sums, each run starts at zero and is then added in fp32.
  for (int64_t k = 0; k < shape.depth; k += run) {
    Registers zeros(sums.size(), b.zero(sums.front().getType()));
    Registers part =
        waitForWgmma(b, 0, multiply(zeros, k, std::min<int64_t>(k + run, shape.depth)));
    for (auto [total, term] : llvm::zip_equal(sums, part))
      total = b.make<LLVM::FAddOp>(total, term);
  }
  b.set(op, sums);
}

/// Whether the threads compute on tiles between the last dot or wait and this wait.
static bool followsArithmetic(DotWaitOp wait) {
  for (Operation *op = wait->getPrevNode(); op && !isa<AsyncDotOp, DotWaitOp>(op);
       op = op->getPrevNode())
    if (op->hasTrait<OpTrait::Elementwise>() &&
        isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) &&
        hasLayout(op->getResult(0).getType()))
      return wait.getValue().getParentBlock() == wait->getBlock();
  return false;
}

void lower(NvidiaLowering &b, DotWaitOp op) {
  // A second wait in a row only ties its sum to this place.
  if (auto previous = dyn_cast_if_present<DotWaitOp>(op->getPrevNode());
      previous && previous.getPending() <= op.getPending())
    return b.set(op, updateInPlace(b, "", b.get(op.getValue()), {}));
  // ptxas would move the wait ahead of that arithmetic. It moves nothing across `pmevent`, which
  // only signals to a profiler.
  if (followsArithmetic(op))
    b.ptx("pmevent 0;", "", {}, {});
  b.set(op, waitForWgmma(b, op.getPending(), b.get(op.getValue())));
}

} // namespace ridge::gpu
