// `wgmma`, as inline PTX: NVVM's op cannot take its lhs from registers.

#include "dialect/ridge/DotAttributes.h"
#include "lib/gpu/lowering/SharedMemory.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"
#include "lib/gpu/planning/DotInstructions.h"

using namespace mlir;

namespace ridge::gpu {

/// A descriptor counts bytes in units of 16, in fields of 14 bits.
static constexpr unsigned kDescriptorUnit = 16;
static constexpr uint64_t kDescriptorFieldMask = 0x3fff;
static constexpr unsigned kLeadingOffsetShift = 16;
static constexpr unsigned kStrideOffsetShift = 32;
static constexpr unsigned kSwizzleShift = 62;
/// A swizzle pattern has this many rows.
static constexpr unsigned kPatternRows = 8;

namespace {

/// An operand in panels, as layout::getPanelLayout has them, and its matrix descriptors.
class Panels {
public:
  /// `groups` maps a thread's number to the index at which its warp group's part starts.
  Panels(NvidiaLowering &b, Value memDesc, unsigned depthAxis, const BitMatrix &groups)
      : b(b), sharedLayout(getMemDesc(memDesc).getSharedLayout().getMatrix()) {
    RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
    elementBytes = getElementBytes(tile);
    Bits depth = layout::getAxisBits(tile.getShape(), depthAxis);
    Bits other = layout::getAxisBits(tile.getShape(), 1 - depthAxis);
    isTransposed = sharedLayout.apply(layout::lowestBit(depth)) != 1;
    Bits fast = isTransposed ? other : depth, slow = isTransposed ? depth : other;

    uint64_t patternBytes = getBytes(layout::depositBits(kPatternRows, slow));
    uint64_t panelBytes = patternBytes / kPatternRows;
    uint64_t nextPanel = getBytes(layout::depositBits(panelBytes / elementBytes, fast));
    // The modes 1, 2 and 3 stand for panels of 128, 64 and 32 bytes.
    uint64_t mode = 1 + llvm::Log2_64(layout::kBankRowBytes / panelBytes);
    uint64_t fields = mode << kSwizzleShift | patternBytes / kDescriptorUnit << kStrideOffsetShift |
                      (isTransposed ? nextPanel / kDescriptorUnit : 1) << kLeadingOffsetShift;

    Value units = b.make<LLVM::PtrToIntOp>(b.getI32Type(), b.sharedMemory());
    units = b.mask(b.make<LLVM::LShrOp>(units, b.i32(llvm::Log2_32(kDescriptorUnit))),
                   kDescriptorFieldMask);
    units = b.add(units, b.applyToWarp(groups.transform(
                             [&](Bits index) { return getBytes(index) / kDescriptorUnit; })));
    LocalAllocOp buffer = getMemDesc(memDesc).getAlloc();
    if (Value stage = getMemDesc(memDesc).getStage())
      units =
          b.add(units, b.multiply(b.getScalar(stage), buffer.getStageStride() / kDescriptorUnit));
    // The sum is inline PTX, or LLVM would fold the large constant into each descriptor. This way
    // each adds only a small constant, which ptxas does in one instruction.
    fields += buffer.getOffset().value_or(0) / kDescriptorUnit;
    start = b.ptx("add.s64 $0, $1, " + Twine(int64_t(fields)) + ";", "=l,l", b.getI64Type(),
                  Value(b.make<LLVM::ZExtOp>(b.getI64Type(), units)), InstructionKind::Pure)
                .front();
  }

  /// The descriptor of the matrix whose first element has this index.
  Value getDescriptor(Bits index) {
    return b.add(start, b.integer(b.getI64Type(), getBytes(index) / kDescriptorUnit));
  }

  /// Whether the depth is the slow axis in memory.
  bool isTransposed;

private:
  uint64_t getBytes(Bits index) const { return sharedLayout.apply(index) * elementBytes; }

  NvidiaLowering &b;
  BitMatrix sharedLayout;
  unsigned elementBytes;
  Value start;
};

} // namespace

static StringRef getTypeName(Value operand) {
  Type element = getElementTypeOrSelf(getMemDesc(operand) ? getMemDesc(operand).getType().getTile()
                                                          : operand.getType());
  if (isFloat8(element))
    return getFloat8Name(element);
  return element.isInteger() ? "s8" : element.isF16() ? "f16" : element.isBF16() ? "bf16" : "tf32";
}

static std::string getOpcode(WgmmaOp op, int64_t columns, int64_t depth) {
  return llvm::formatv("wgmma.mma_async.sync.aligned.m{0}n{1}k{2}.{3}.{4}.{5}", kWgmmaRows, columns,
                       depth, op.getType().getElementType().isInteger() ? "s32" : "f32",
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
               InstructionKind::Wgmma);
}

static Registers waitForWgmma(NvidiaLowering &b, unsigned pending, ArrayRef<Value> sums) {
  return updateInPlace(b, "wgmma.wait_group.sync.aligned " + Twine(pending) + ";", sums, {});
}

void lower(NvidiaLowering &b, WgmmaOp op) {
  RankedTensorType rhsTile = op.getRhs().getType().getTile();
  Type element = rhsTile.getElementType();
  unsigned bytes = getElementBytes(element);
  DotShape shape(op.getType().getShape(), rhsTile.getDimSize(0));
  LinearLayout sum = getLayout(op);
  int64_t columns = getWgmmaColumns(shape, sum, b.options), step = kFragmentDepthBytes / bytes;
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
static bool followsArithmetic(WgmmaWaitOp wait) {
  for (Operation *op = wait->getPrevNode(); op && !isa<WgmmaOp, WgmmaWaitOp>(op);
       op = op->getPrevNode())
    if (op->hasTrait<OpTrait::Elementwise>() &&
        isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) &&
        hasLayout(op->getResult(0).getType()))
      return wait.getValue().getParentBlock() == wait->getBlock();
  return false;
}

void lower(NvidiaLowering &b, WgmmaWaitOp op) {
  // ptxas would move the wait ahead of that arithmetic. It moves nothing across `pmevent`, which
  // only signals to a profiler.
  if (followsArithmetic(op))
    b.ptx("pmevent 0;", "", {}, {});
  b.set(op, waitForWgmma(b, op.getPending(), b.get(op.getValue())));
}

} // namespace ridge::gpu
