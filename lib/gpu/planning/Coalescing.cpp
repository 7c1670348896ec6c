#include "lib/gpu/planning/Coalescing.h"

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AlignmentRemarks.h"
#include "lib/gpu/planning/DotInstructions.h"

using namespace mlir;

namespace ridge::gpu {

/// A larger conversion should go through shared memory in pieces, for which both layouts need
/// register bits in common.
static constexpr int64_t kMaxWholeConversionBytes = 32 * 1024;

Coalescing::Coalescing(Operation *op, const AxisAnalysis &analysis, const CompileOptions &options)
    : op(op), access(*Access::of(op)), architecture(&getArchitecture(options)) {
  chooseAxis(analysis, options);
  best = choosePreferred(options);
}

/// The most that one instruction can update. Only floats can be added several at a time.
static int64_t getAtomicBytes(Operation *op, const CompileOptions &options) {
  auto update = dyn_cast<AtomicRMWOp>(op);
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (!update || update.getKind() != AtomicKind::Add || element.isInteger() || element.isF64())
    return getElementBytes(element);
  if (getArchitecture(options).has(GpuArchitecture::WideAtomics))
    return layout::kMaxVectorBytes;
  return element.isBF16() ? getElementBytes(element) : layout::kWordBytes;
}

void Coalescing::chooseAxis(const AxisAnalysis &analysis, const CompileOptions &options) {
  for (auto [candidate, size] : llvm::enumerate(access.shape())) {
    AccessRuns along = analysis.getRuns(access, candidate);
    if (size > 1 && along.contiguous >= runs.contiguous)
      std::tie(axis, runs) = std::tie(candidate, along);
  }
  if (!options.isEnabled("vectorise")) {
    runs = {.contiguous = runs.contiguous, .aligned = runs.contiguous};
    runs.uniformlyMasked = runs.contiguous;
    return;
  }

  if (!isa<LoadOp, StoreOp>(op)) {
    length = std::min<int64_t>(runs.vectorLength(),
                               getAtomicBytes(op, options) / getElementBytes(access.type));
    return;
  }

  // A bound cuts at most one vector of each row, and separate code can handle that one. A general
  // mask may cut any vector, so it limits their length.
  int64_t uniform = runs.uniformlyMasked;
  if (options.isEnabled("split-edges"))
    uniform = access.mask ? analysis.get(access.mask, axis).constancy : runs.aligned;
  length = std::min<int64_t>(
      {runs.aligned, uniform, layout::kMaxVectorBytes / getElementBytes(access.type)});
}

/// The operand of a dot that `op` loads, if it does no more than that.
static OpOperand *getDotOperand(Operation *op) {
  while (op->hasOneUse() && isa<PermuteOp, ReshapeOp>(*op->user_begin()))
    op = *op->user_begin();
  for (OpOperand &use : op->getUses())
    if (isa<DotOp, MicroscaledOp>(use.getOwner()) && use.getOperandNumber() < 2)
      return &use;
  return nullptr;
}

/// An operand whose depth is not its contiguous axis, and which the instruction cannot read so,
/// must be transposed on the way to shared memory. In the layout returned, a warp loads one sector
/// at each of several consecutive depths, so that its stores spread over the banks. 32-bit elements
/// are copied one by one. 8-bit elements pass through registers, where a thread holds four
/// consecutive depths of each of its columns and so can store whole words.
static std::optional<LinearLayout> getTransposingLayout(OpOperand &operand, unsigned fastAxis,
                                                        int64_t length,
                                                        const CompileOptions &options) {
  auto scaled = dyn_cast<MicroscaledOp>(operand.getOwner());
  bool isInPanels =
      scaled ? hasTcgen05(options) && &operand == &scaled.getCodesMutable()
             : chooseInstruction(cast<DotOp>(operand.getOwner()), options) == DotInstruction::Async;
  unsigned bytes = getElementBytes(operand.get().getType());
  unsigned depthAxis = scaled ? scaled.getAxis() : 1 - operand.getOperandNumber();
  ArrayRef<int64_t> shape = getShape(operand.get().getType());
  Type element = scaled ? scaled.getFormat() : getElementTypeOrSelf(operand.get());
  if (!isInPanels || canReadTransposed(element, shape[1 - depthAxis], options))
    return std::nullopt;
  Unpermuted loaded(operand.get());
  Bits depth = loaded.toSource.apply(layout::getAxisBits(shape, depthAxis));
  Bits fast = layout::getAxisBits(getShape(loaded.source.getType()), fastAxis);
  if (fast & depth)
    return std::nullopt;

  Bits sector = layout::depositBits(getArchitecture(options).sectorBytes / bytes - 1, fast);
  Bits held = bytes == layout::kWordBytes ? 0
                                          : layout::depositBits(length - 1, fast) |
                                                layout::depositBits(layout::kWordBytes - 1, depth);
  auto bits = layout::splitBits(sector & ~held);
  bits.append(layout::splitBits(depth & ~held));
  bits.append(layout::splitBits(fast & ~sector));
  return LinearLayout::deal(loaded.toSource.size(), getThreadBlock(options), bits);
}

LinearLayout Coalescing::choosePreferred(const CompileOptions &options) {
  int64_t perThread = llvm::product_of(access.shape()) / getThreadBlock(options).size();
  OpOperand *operand = isa<LoadOp>(op) ? getDotOperand(op) : nullptr;
  if (!operand)
    return LinearLayout::blocked(access.shape(), getThreadBlock(options), axis,
                                 std::clamp<int64_t>(perThread, 1, length));
  if (std::optional<LinearLayout> transposing =
          getTransposingLayout(*operand, axis, length, options))
    return *transposing;
  // The tile only passes through on its way to shared memory, so wide copies matter more than
  // giving every thread a share.
  return LinearLayout::blocked(access.shape(), getThreadBlock(options), axis, length);
}

LinearLayout Coalescing::getWidestLayout() const {
  return LinearLayout::blocked(access.shape(), preferred().block(), axis, length);
}

VectorAttr Coalescing::getVector(const LinearLayout &layout) const {
  Bits held = layout::extractBits(layout.registerBits(), layout::getAxisBits(access.shape(), axis));
  int64_t vector = std::min<int64_t>(length, 1 << std::countr_one(held));
  return VectorAttr::get(op->getContext(), axis, vector, std::min(vector, runs.uniformlyMasked));
}

int64_t Coalescing::getWarpRun(const LinearLayout &layout) const {
  Bits bits = layout::getAxisBits(access.shape(), axis);
  Bits held = layout::extractBits(layout.registerBits(), bits);
  Bits threadRun = (1U << std::countr_one(held)) - 1;
  Bits warpRun = threadRun | layout::extractBits(layout.lanes().support(), bits);
  // The memory system moves whole sectors, so a longer run gains little.
  return std::min({int64_t{1} << std::countr_one(warpRun), runs.contiguous,
                   int64_t{architecture->sectorBytes} / getElementBytes(access.type)});
}

bool Coalescing::accepts(const LinearLayout &layout) const {
  // For a small tile, such as a bias, it is cheaper to let several threads load each element from
  // the cache than to convert the layout.
  bool isSmall = layout.size() < layout.threads().size();
  if (isSmall || (isa<LoadOp>(op) && layout.replicatedBits() != 0))
    return true;
  return getVector(layout).getLength() >= getVector(preferred()).getLength() &&
         getWarpRun(layout) >= getWarpRun(preferred());
}

LinearLayout Coalescing::adapt(const LinearLayout &other) const {
  int64_t bytes = getElementBytes(access.type);
  if (accepts(other))
    return other;
  if ((other.size() >> std::popcount(other.registerBits() & best->registerBits())) * bytes <=
      kMaxWholeConversionBytes)
    return *best;

  // The lanes still cover a cache line. The other thread bits avoid the register bits of `other`,
  // so that the conversion can go in pieces.
  Bits fast = layout::getAxisBits(access.shape(), axis);
  Bits vector = gpu::getVectorBits(getVector(*best), access.shape());
  Bits line = layout::depositBits(architecture->cacheLineBytes / bytes - 1, fast);
  auto bits = layout::splitBits(line & ~vector);
  bits.append(layout::splitBits(other.threads().support() & ~line));
  bits.append(layout::splitBits(other.registerBits() & ~line));
  return LinearLayout::deal(other.size(), other.block(), bits);
}

void Coalescing::remarkIfNarrow(const AxisAnalysis &analysis) const {
  bool isMove = isa<LoadOp, StoreOp>(op);
  int64_t bytes = getElementBytes(access.type);
  int64_t widest = isMove ? layout::kMaxVectorBytes : getAtomicBytes(op, getOptions(op));
  bool isBroken = runs.contiguous == 1 && hasBrokenRange(access, axis, analysis);
  int64_t possible = std::min<int64_t>({isBroken ? access.shape()[axis] : runs.contiguous,
                                        widest / bytes, preferred().numRegisters()});
  bool isMisaligned = runs.aligned < possible;
  if (!isMisaligned && (length >= possible || runs.uniformlyMasked >= possible))
    return;

  InFlightDiagnostic remark = emitRemark(op->getLoc());
  remark << "this " << (isMove ? op->getName().stripDialect() : "atomic")
         << describeOrigin(access.base) << " moves " << length * bytes << " bytes at a time, not "
         << possible * bytes << ": ";
  if (isBroken) {
    remark << "its index may wrap or stop within a vector; use a mask instead";
  } else if (isMisaligned) {
    std::string names = listMisalignedParameters(access, axis, possible * bytes, analysis);
    remark << "its rows are not known to be aligned; make "
           << (names.empty() ? "its offsets" : names)
           << " divisible by 16 (a pointer in bytes, an integer as it is)";
  } else {
    remark << "its mask may differ between neighbours; write the mask as a bound on the index"
           << (isMove ? "" : ", and make that a multiple of 16");
  }
}

} // namespace ridge::gpu
