#include "lib/gpu/planning/Coalescing.h"

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/Culprits.h"
#include "lib/gpu/planning/DotPlan.h"

using namespace mlir;

namespace ridge::gpu {

/// The memory system moves whole sectors, so a longer run gains little.
static constexpr int64_t kSectorBytes = 32;
static constexpr int64_t kCacheLineBytes = 128;
/// A larger conversion should go through shared memory in pieces, for which both layouts need
/// register bits in common.
static constexpr int64_t kMaxWholeConversionBytes = 32 * 1024;

Coalescing::Coalescing(Operation *op, const AxisAnalysis &analysis, const CompileOptions &options)
    : op(op), access(*Access::of(op)) {
  chooseAxis(analysis, options);
  best = choosePreferred(options);
}

/// The most that one instruction can update. Only floats can be added several at a time.
static int64_t getAtomicBytes(Operation *op, const CompileOptions &options) {
  constexpr int kFirstWithVectorAtomics = 90;
  auto update = dyn_cast<AtomicRMWOp>(op);
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (!update || update.getKind() != AtomicKind::Add || element.isInteger() || element.isF64())
    return getElementBytes(element);
  if (options.target.computeCapability >= kFirstWithVectorAtomics)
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

  // A bound cuts at most one vector of each row, which can be dealt with apart. A mask may cut any.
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
    if (isa<DotOp>(use.getOwner()) && use.getOperandNumber() < 2)
      return &use;
  return nullptr;
}

/// `wgmma` transposes only 16-bit operands. Others can be transposed on their way to shared memory:
/// a warp takes sectors from consecutive depths, and so spreads over the banks. Words are copied
/// one by one. Bytes pass through registers, where a thread has a word's depth of each of its
/// columns.
static std::optional<Layout> getTransposingLayout(OpOperand &operand, unsigned fastAxis,
                                                  int64_t length, const CompileOptions &options) {
  auto dot = cast<DotOp>(operand.getOwner());
  unsigned bytes = getElementBytes(operand.get().getType());
  if (chooseInstruction(dot, options) != DotInstruction::GroupMma || bytes == 2)
    return std::nullopt;
  Unpermuted loaded(operand.get());
  ArrayRef<int64_t> shape = getShape(operand.get().getType());
  Bits depth = loaded.toSource.apply(layout::getAxisBits(shape, 1 - operand.getOperandNumber()));
  Bits fast = layout::getAxisBits(getShape(loaded.source.getType()), fastAxis);
  if (fast & depth)
    return std::nullopt;

  Bits sector = layout::depositBits(kSectorBytes / bytes - 1, fast);
  Bits held = bytes == layout::kWordBytes ? 0
                                          : layout::depositBits(length - 1, fast) |
                                                layout::depositBits(layout::kWordBytes - 1, depth);
  auto bits = layout::splitBits(sector & ~held);
  bits.append(layout::splitBits(depth & ~held));
  bits.append(layout::splitBits(fast & ~sector));
  return Layout::deal(loaded.toSource.size(), options.numWarps, bits);
}

Layout Coalescing::choosePreferred(const CompileOptions &options) {
  int64_t perThread = llvm::product_of(access.shape()) / (options.numWarps * layout::kWarpSize);
  OpOperand *operand = isa<LoadOp>(op) ? getDotOperand(op) : nullptr;
  if (!operand)
    return Layout::blocked(access.shape(), options.numWarps, axis,
                           std::clamp<int64_t>(perThread, 1, length));
  if (std::optional<Layout> transposing = getTransposingLayout(*operand, axis, length, options))
    return *transposing;
  // It only passes through to shared memory, so wide copies matter more than busy threads.
  return Layout::blocked(access.shape(), options.numWarps, axis, length);
}

VectorAttr Coalescing::getVector(const Layout &layout) const {
  Bits held = layout::extractBits(layout.registerBits(), layout::getAxisBits(access.shape(), axis));
  int64_t vector = std::min<int64_t>(length, 1 << std::countr_one(held));
  return VectorAttr::get(op->getContext(), axis, vector, std::min(vector, runs.uniformlyMasked));
}

int64_t Coalescing::getWarpRun(const Layout &layout) const {
  Bits bits = layout::getAxisBits(access.shape(), axis);
  Bits held = layout::extractBits(layout.registerBits(), bits);
  Bits threadRun = (1U << std::countr_one(held)) - 1;
  Bits warpRun = threadRun | layout::extractBits(layout.lanes().support(), bits);
  return std::min({int64_t{1} << std::countr_one(warpRun), runs.contiguous,
                   kSectorBytes / getElementBytes(access.type)});
}

bool Coalescing::accepts(const Layout &layout) const {
  // Replicas load a small tile, such as a bias, from the cache for less than a conversion costs.
  bool isSmall = layout.size() < layout.threads().size();
  if (isSmall || (isa<LoadOp>(op) && layout.replicatedBits() != 0))
    return true;
  return getVector(layout).getLength() >= getVector(preferred()).getLength() &&
         getWarpRun(layout) >= getWarpRun(preferred());
}

Layout Coalescing::adapt(const Layout &other) const {
  int64_t bytes = getElementBytes(access.type);
  if (accepts(other))
    return other;
  if ((other.size() >> std::popcount(other.registerBits() & best->registerBits())) * bytes <=
      kMaxWholeConversionBytes)
    return *best;

  // Lanes still cover a line of the cache. The other threads leave the registers of `other` alone.
  Bits fast = layout::getAxisBits(access.shape(), axis);
  Bits vector = gpu::getVectorBits(getVector(*best), access.shape());
  Bits line = layout::depositBits(kCacheLineBytes / bytes - 1, fast);
  auto bits = layout::splitBits(line & ~vector);
  bits.append(layout::splitBits(other.threads().support() & ~line));
  bits.append(layout::splitBits(other.registerBits() & ~line));
  return Layout::deal(other.size(), other.numWarps(), bits);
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
