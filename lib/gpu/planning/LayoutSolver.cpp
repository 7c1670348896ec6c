#include "lib/gpu/planning/LayoutSolver.h"

#include "lib/analysis/Nesting.h"
#include "lib/gpu/planning/DotInstructions.h"

using namespace mlir;

namespace ridge::gpu {

/// The index bit that tells apart the two halves of a join or a split.
static constexpr Bits kPairBit = 1;
/// Four words go to shared memory in one instruction, should the tile have to move.
static constexpr int64_t kDefaultRunLength = 4;
/// A *line* is the elements that one reduction or scan combines. A warp gets whole lines only up to
/// this many registers for each, since a tile that is broadcast across the lines, such as a weight,
/// then takes as many.
static constexpr int kMaxLineRegisters = 16;
/// A word packs this many weights of two bits.
static constexpr int kMaxUnpackedElements = 16;

LinearLayout getDefaultLayout(Type tile, ThreadBlock block) {
  int64_t size = llvm::product_of(getShape(tile));
  int64_t perThread = size / block.size();
  return LinearLayout::blocked(size, block, 0,
                               std::clamp<int64_t>(perThread, 1, kDefaultRunLength));
}

static BitMatrix getSourceIndex(PermuteOp permute) {
  return layout::getIndexBeforePermuting(permute.getSource().getType().getShape(),
                                         permute.getOrder());
}

LinearLayout getResultLayout(Operation *op, const LinearLayout &operands) {
  if (auto permute = dyn_cast<PermuteOp>(op))
    return operands.renamed(getSourceIndex(permute).inverse());
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return operands.without(
        layout::getAxisBits(getShape(op->getOperand(0).getType()), reduce.getAxis()));
  if (isa<JoinOp>(op))
    return operands.with(kPairBit);
  return isa<SplitOp>(op) ? operands.without(kPairBit) : operands;
}

LinearLayout getOperandLayout(Operation *op, const LinearLayout &results) {
  if (auto permute = dyn_cast<PermuteOp>(op))
    return results.renamed(getSourceIndex(permute));
  if (auto broadcast = dyn_cast<BroadcastOp>(op))
    return results.without(
        getBitsOutside(broadcast.getType().getShape(), broadcast.getSource().getType().getShape()));
  if (isa<JoinOp>(op))
    return results.without(kPairBit);
  return isa<SplitOp>(op) ? results.with(kPairBit) : results;
}

bool isLocalToEachElement(Operation *op) {
  return isa<ArangeOp, SplatOp, ReshapeOp, PermuteOp, arith::ConstantOp>(op) ||
         op->hasTrait<OpTrait::Elementwise>();
}

Operation *cloneInLayout(Operation *op, Type type) {
  Operation *copy = OpBuilder(op).clone(*op);
  copy->getResult(0).setType(type);
  if (auto constant = dyn_cast<arith::ConstantOp>(copy))
    constant.setValueAttr(
        cast<DenseElementsAttr>(constant.getValue()).reshape(cast<ShapedType>(type)));
  return copy;
}

bool takesAnyLayout(OpOperand &operand) {
  unsigned number = operand.getOperandNumber();
  return (isa<DotOp, MicroscaledOp>(operand.getOwner()) && number < 2) ||
         (isa<GatherOp>(operand.getOwner()) && number == 0);
}

// RegionBranchOpInterface leaves out edges that are never taken, whose types must agree as well.
SmallVector<TileEdge> getTileEdges(Operation *op) {
  SmallVector<TileEdge> edges;
  auto add = [&](MutableArrayRef<OpOperand> operands, ValueRange first, ValueRange second) {
    for (auto [index, operand] : llvm::enumerate(operands))
      if (needsLayout(operand.get().getType()))
        edges.push_back({&operand, {first[index], second[index]}});
  };
  auto yielded = [](Region &region) { return region.front().getTerminator()->getOpOperands(); };

  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    add(loop.getInitArgsMutable(), loop.getRegionIterArgs(), loop.getResults());
    add(yielded(loop.getRegion()), loop.getRegionIterArgs(), loop.getResults());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    add(loop.getInitsMutable(), loop.getBeforeArguments(), loop.getBeforeArguments());
    add(yielded(loop.getAfter()), loop.getBeforeArguments(), loop.getBeforeArguments());
    add(loop.getConditionOp().getArgsMutable(), loop.getAfterArguments(), loop.getResults());
  } else if (isa<scf::IfOp>(op) && op->getNumResults() > 0) {
    for (Region &region : op->getRegions())
      add(yielded(region), op->getResults(), op->getResults());
  }
  return edges;
}

static bool changesLayout(Operation *op) {
  return isa<PermuteOp, ReduceOp, JoinOp, SplitOp>(op) && needsLayout(op->getResult(0).getType());
}

/// The type of the tiles that have the layout of `op`, or null.
static Type getOwnType(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    if (needsLayout(operand.get().getType()) && !takesAnyLayout(operand))
      return operand.get().getType();
  return op->getNumResults() > 0 && needsLayout(op->getResult(0).getType())
             ? op->getResult(0).getType()
             : Type();
}

LayoutSolver::LayoutSolver(func::FuncOp kernel, const CompileOptions &options)
    : options(options), analysis(kernel) {
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) { addOp(op); });
  kernel.walk([&](Operation *op) { addControlFlow(op); });

  for (Operation *op : ops) {
    if (Access::of(op))
      accesses.try_emplace(op, op, analysis, options);
    neighbours[classes.getLeaderValue(op)].push_back(op);
    if (changesLayout(op))
      neighbours[classes.getLeaderValue(op->getResult(0).getAsOpaquePointer())].push_back(op);
  }
  seedDots();
  seedRest();
}

void LayoutSolver::addOp(Operation *op) {
  if (!getOwnType(op) || isa<RegionBranchOpInterface>(op) || op->hasTrait<OpTrait::IsTerminator>())
    return;
  auto isReady = [&](Value value) {
    return !needsLayout(value.getType()) || isRematerialisable(value);
  };
  if (isa<BroadcastOp, ViewOp>(op) ||
      (isLocalToEachElement(op) && llvm::all_of(op->getOperands(), isReady))) {
    rematerialisable.insert(op);
    return;
  }

  ops.insert(op);
  classes.insert(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!takesAnyLayout(operand))
      join(op, operand.get());
  for (Value result : op->getResults())
    join(changesLayout(op) ? op->getResult(0).getAsOpaquePointer() : op, result);
}

void LayoutSolver::addControlFlow(Operation *op) {
  for (auto [operand, inputs] : getTileEdges(op)) {
    for (Value input : inputs) {
      carried.push_back(input);
      join(inputs.front().getAsOpaquePointer(), input);
    }
    join(inputs.front().getAsOpaquePointer(), operand->get());
  }
}

void LayoutSolver::join(Node node, Value value) {
  if (auto view = value.getDefiningOp<ViewOp>())
    value = view.getOffsets();
  if (value && needsLayout(value.getType()) && !isRematerialisable(value))
    classes.unionSets(node, value.getAsOpaquePointer());
}

bool LayoutSolver::keepsRowsWhole(DotOp dot) const {
  auto isLhs = [](OpOperand &use) {
    return isa<DotOp>(use.getOwner()) && use.getOperandNumber() == 0;
  };
  auto needsRows = [&](OpOperand &use) {
    // One in a branch, such as a flattened loop's epilogue, runs too seldom to decide.
    auto reduce = dyn_cast<ReduceOp>(use.getOwner());
    return isLhs(use) || (reduce && reduce->getBlock() == dot->getBlock() &&
                          reduce.getAxis() + 1 == getShape(use.get().getType()).size());
  };
  auto feedsThisDot = [&](Operation *other) {
    return isa<DotOp>(other) && !isRematerialisable(dot.getLhs()) &&
           classes.isEquivalent(other, dot.getLhs().getAsOpaquePointer());
  };
  return reaches(dot, needsRows) || llvm::any_of(ops, feedsThisDot);
}

void LayoutSolver::seedDots() {
  // All dots choose before any choice spreads.
  for (Operation *op : ops)
    if (auto dot = dyn_cast<DotOp>(op))
      assign(op, getAccumulatorLayout(dot, options, keepsRowsWhole(dot)));
  spread();
  for (Operation *op : ops)
    if (isa<DotOp, MicroscaledOp>(op))
      for (Value operand : op->getOperands().take_front(2))
        if (isRematerialisable(operand))
          demand(operand, getFreeLayout(operand));
  spread();
}

/// Where several warps share a line, gives them its highest index bits. Each warp then has one
/// contiguous part of the line, and only one total to pass to the others in a scan.
static LinearLayout giveWarpsParts(const LinearLayout &layout, Bits along) {
  Bits free = along & ~layout.lanes().support();
  SmallVector<Bits> threads(layout.threads().columns());
  for (Bits &column : llvm::reverse(llvm::drop_begin(threads, layout.laneBits()))) {
    if (column & along) {
      column = std::bit_floor(free);
      free ^= column;
    }
  }
  return layout.withThreads(BitMatrix(threads));
}

/// The layout that an access prefers, changed so that each short line that is later reduced or
/// scanned lies within one warp. That takes no barrier and fewer shuffles.
LinearLayout LayoutSolver::keepLinesInWarps(Operation *op, const Coalescing &access) const {
  Bits along = 0, scanned = 0;
  for (Operation *other : neighbours.at(classes.getLeaderValue(op)))
    if (classes.isEquivalent(op, other))
      TypeSwitch<Operation *>(other).Case<ReduceOp, ScanOp>([&](auto collective) {
        Bits axis = layout::getAxisBits(getShape(getOwnType(other)), collective.getAxis());
        along |= axis;
        scanned = isa<ScanOp>(other) ? axis : scanned;
      });
  const LinearLayout &preferred = access.preferred();
  if (1 << std::popcount(along & ~preferred.lanes().support()) > kMaxLineRegisters)
    return giveWarpsParts(preferred, scanned);

  Bits spare = preferred.registerBits() & ~along &
               ~getVectorBits(access.getVector(preferred), getShape(getOwnType(op)));
  SmallVector<Bits> threads(preferred.threads().columns());
  for (Bits &column : llvm::drop_begin(threads, preferred.laneBits())) {
    if ((column & along) && spare) {
      column = layout::lowestBit(spare);
      spare ^= column;
    }
  }
  return giveWarpsParts(preferred.withThreads(BitMatrix(threads)), scanned);
}

static Value skipReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getSource();
  return value;
}

/// If `value` unpacks a loaded tile into a few elements for each, the layout in which those stay
/// with the thread that loads it.
std::optional<LinearLayout> LayoutSolver::followBroadcast(Value value) const {
  SetVector<Value> tiles;
  tiles.insert(value);
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (!isRematerialisable(op) || isa<PermuteOp>(op))
      continue;
    auto broadcast = dyn_cast<BroadcastOp>(op);
    if (!broadcast) {
      tiles.insert_range(op->getOperands());
      continue;
    }
    const Coalescing *access = getCoalescing(skipReshapes(broadcast.getSource()).getDefiningOp());
    Bits added =
        getBitsOutside(broadcast.getType().getShape(), broadcast.getSource().getType().getShape());
    if (access && access->preferred().replicatedBits() == 0 &&
        1 << std::popcount(added) <= kMaxUnpackedElements)
      return access->preferred().with(added);
  }
  return std::nullopt;
}

LinearLayout LayoutSolver::getFreeLayout(Value value) const {
  return followBroadcast(value).value_or(
      getDefaultLayout(value.getType(), getThreadBlock(options)));
}

/// A load whose elements are unpacked by joins into a dot's operand ranks as that operand, so that
/// each thread decodes whole vectors.
static int64_t getSeedSize(Operation *op) {
  int64_t size = llvm::product_of(getShape(getOwnType(op)));
  if (!isa<LoadOp>(op))
    return size;
  bool isJoined = false;
  reaches(op->getResult(0), [&](OpOperand &use) {
    isJoined |= isa<JoinOp>(use.getOwner());
    if (isJoined && isa<DotOp>(use.getOwner()) && takesAnyLayout(use))
      size = std::max(size, llvm::product_of(getShape(use.get().getType())));
    return isa<DotOp>(use.getOwner());
  });
  return size;
}

void LayoutSolver::seedRest() {
  // By the size of the tile, then by the length of the vector.
  std::multimap<std::pair<int64_t, unsigned>, Operation *, std::greater<>> seeds;
  for (Operation *op : ops) {
    const Coalescing *access = getCoalescing(op);
    unsigned length = access ? access->getVector(access->preferred()).getLength() : 0;
    if (!find(op))
      seeds.emplace(std::pair(getSeedSize(op), length), op);
  }

  for (Operation *op : llvm::make_second_range(seeds)) {
    const Coalescing *access = getCoalescing(op);
    if (!find(op))
      assign(op, access ? keepLinesInWarps(op, *access)
                        : getDefaultLayout(getOwnType(op), getThreadBlock(options)));
    spread();
  }
  for (Value value : carried)
    assign(value.getAsOpaquePointer(), getDefaultLayout(value.getType(), getThreadBlock(options)));
}

void LayoutSolver::assign(Node node, const LinearLayout &layout) {
  Node leader = classes.getLeaderValue(node);
  if (layouts.try_emplace(leader, layout).second)
    llvm::append_range(worklist, neighbours.lookup(leader));
}

void LayoutSolver::spread() {
  while (!worklist.empty()) {
    SmallVector<Operation *> settled;
    while (!worklist.empty()) {
      Operation *op = worklist.pop_back_val();
      Node result = changesLayout(op) ? op->getResult(0).getAsOpaquePointer() : nullptr;
      if (!find(op)) {
        if (!isa<ReduceOp>(op))
          assign(op, getOperandLayout(op, *find(result)));
        continue;
      }
      if (result)
        assign(result, getResultLayout(op, *get(op)));
      settled.push_back(op);
    }
    // The sources of broadcasts get their layouts last, so that the result of a reduction keeps the
    // layout in which it was computed.
    for (Operation *op : settled)
      for (OpOperand &operand : op->getOpOperands())
        if (isRematerialisable(operand.get()) && !takesAnyLayout(operand))
          demand(operand.get(), *get(op));
  }
}

bool takesManyLoads(const LinearLayout &layout, VectorAttr vector) {
  constexpr unsigned kManyLoads = 8;
  return layout.replicatedBits() != 0 && layout.numRegisters() >= kManyLoads * vector.getLength();
}

/// Whether `op` loads a small tile, such as a bias, between the dots of a loop over tiles, and
/// would take each thread many instructions in `layout`. The threads then load it once, and share
/// it.
static bool isWorthSharing(Operation *op, const Coalescing &access, const LinearLayout &layout) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return isa<LoadOp>(op) && loop && takesManyLoads(layout, access.getVector(layout)) &&
         op->getBlock()->getOps<DotOp>().empty() && containsOp<DotOp>(loop);
}

void LayoutSolver::demand(Value value, const LinearLayout &layout) {
  if (!needsLayout(value.getType()))
    return;
  if (!isRematerialisable(value)) {
    Node node = value.getAsOpaquePointer();
    auto keepsOwnLayout = [&](Operation *op) {
      return getCoalescing(op) && isWorthSharing(op, *getCoalescing(op), layout);
    };
    if (llvm::none_of(neighbours.lookup(classes.getLeaderValue(node)), keepsOwnLayout))
      assign(node, layout);
    return;
  }
  if (demanded.insert(value).second)
    for (Value operand : value.getDefiningOp()->getOperands())
      demand(operand, getOperandLayout(value.getDefiningOp(), layout));
}

const LinearLayout *LayoutSolver::find(Node node) const {
  auto found = layouts.find(classes.getLeaderValue(node));
  return found == layouts.end() ? nullptr : &found->second;
}

LinearLayout LayoutSolver::get(Value value) const { return *find(value.getAsOpaquePointer()); }

std::optional<LinearLayout> LayoutSolver::get(Operation *op) const {
  if (!ops.contains(op))
    return std::nullopt;
  const LinearLayout &shared = *find(op);
  if (const Coalescing *access = getCoalescing(op))
    return access->adapt(shared);
  if (auto dot = dyn_cast<DotOp>(op)) {
    LinearLayout wholeRows = getAccumulatorLayout(dot, options, /*keepsRowsWhole=*/true);
    bool fits = shared == wholeRows || shared == getAccumulatorLayout(dot, options);
    return fits ? shared : wholeRows;
  }
  return isa<SplitOp>(op) ? shared.keepingInRegisters(kPairBit) : shared;
}

const Coalescing *LayoutSolver::getCoalescing(Operation *op) const {
  auto found = accesses.find(op);
  return found == accesses.end() ? nullptr : &found->second;
}

} // namespace ridge::gpu
