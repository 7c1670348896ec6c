#include "autotune/coverage/Probe.h"

#include "lib/transforms/RunPasses.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::autotune {

//===----------------------------------------------------------------------===//
// Padding
//===----------------------------------------------------------------------===//

/// Stands for any finite number, such as a row's mean.
static constexpr double kAnyNumber = NAN;
static constexpr int kMaxPaddingDepth = 10;

static std::optional<double> getConstant(Value value) {
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real)))
    return FloatAttr::getValueAsDouble(real);
  if (APInt integer; matchPattern(value, m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  return std::nullopt;
}

static std::optional<double> comparePadding(Operation *op, std::optional<double> a,
                                            std::optional<double> b) {
  if (!a || !b || std::isnan(*a) || std::isnan(*b))
    return std::nullopt;
  if (auto real = dyn_cast<arith::CmpFOp>(op))
    return arith::applyCmpPredicate(real.getPredicate(), APFloat(*a), APFloat(*b));
  return arith::applyCmpPredicate(cast<arith::CmpIOp>(op).getPredicate(),
                                  llvm::APIntOps::RoundDoubleToAPInt(*a, 64),
                                  llvm::APIntOps::RoundDoubleToAPInt(*b, 64));
}

/// What the elements of `tile` hold where its loads were masked off, if that is known.
static std::optional<double> getPadding(Value tile, int depth = 0) {
  Operation *op = tile.getDefiningOp();
  if (std::optional<double> constant = getConstant(tile))
    return constant;
  if (!isa<ShapedType>(tile.getType()) || isa_and_present<ReduceOp>(op))
    return kAnyNumber;
  if (depth > kMaxPaddingDepth)
    return std::nullopt;
  // One iteration shows whether padding gathers in an accumulator.
  if (!op) {
    auto carried = cast<BlockArgument>(tile);
    auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
    return loop ? getPadding(loop.getTiedLoopInit(carried)->get(), depth + 1) : std::nullopt;
  }
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return getPadding(loop.getYieldedValues()[cast<OpResult>(tile).getResultNumber()], depth + 1);
  auto get = [&](unsigned operand) { return getPadding(op->getOperand(operand), depth + 1); };
  if (auto load = dyn_cast<LoadOp>(op))
    return load.getOther() ? getConstant(load.getOther()) : 0;
  if (isa<SplatOp, BroadcastOp, ReshapeOp, arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp,
          arith::ExtSIOp, arith::ExtUIOp, arith::UIToFPOp>(op))
    return get(0);
  if (isa<math::AbsFOp, math::AbsIOp, math::SqrtOp>(op))
    return get(0) ? std::optional(std::abs(*get(0))) : std::nullopt;
  if (isa<arith::NegFOp>(op))
    return get(0) ? std::optional(-*get(0)) : std::nullopt;
  if (isa<arith::SelectOp>(op) && isa<ShapedType>(op->getOperand(0).getType()))
    return get(0) && !std::isnan(*get(0)) ? get(*get(0) != 0 ? 1 : 2) : std::nullopt;
  if (isa<arith::CmpFOp, arith::CmpIOp>(op))
    return comparePadding(op, get(0), get(1));
  if (isa<math::ExpOp, math::Exp2Op>(op))
    return get(0) ? std::optional(std::exp(*get(0))) : std::nullopt;
  if (!isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp, arith::MulFOp,
           arith::MulIOp>(op))
    return std::nullopt;

  std::optional<double> a = get(0), b = get(1);
  if (!a || !b)
    return std::nullopt;
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return *a == 0 || *b == 0 ? 0 : std::isinf(*a) && std::isnan(*b) ? *a : *a * *b;
  if (isa<arith::SubFOp, arith::SubIOp>(op))
    b = -*b;
  return std::isinf(*a) ? *a : std::isinf(*b) ? *b : *a + *b;
}

static bool isSum(Operation *op) {
  return isa<ReduceOp>(op) && op->getNumOperands() == 1 &&
         isa<arith::AddFOp, arith::AddIOp>(op->getRegion(0).front().front());
}

//===----------------------------------------------------------------------===//
// Reading the IR
//===----------------------------------------------------------------------===//

static unsigned countCommonLoops(Operation *a, Operation *b) {
  unsigned count = 0;
  while ((a = a->getParentOp()))
    count += isa<scf::ForOp, scf::WhileOp>(a) && a->isAncestor(b);
  return count;
}

static std::optional<int64_t> getCombinedLength(Operation *op) {
  return TypeSwitch<Operation *, std::optional<int64_t>>(op)
      .Case<ReduceOp, ScanOp, GatherOp>(
          [&](auto one) { return getShape(op->getOperand(0).getType())[one.getAxis()]; })
      .Case([](DotOp dot) { return dot.getK(); })
      .Default([](Operation *) { return std::nullopt; });
}

/// Whether `op` is a part of the formulas for positions, or of the control flow that they cover.
static bool isIndexing(Operation *op, Slicer &slicer) {
  if (isa<ViewOp, LoadOp, AssumeOp, AssertOp, PrintOp>(op))
    return true;
  if (op->getNumResults() == 0 || isa<FloatType>(getElementTypeOrSelf(op->getResult(0))))
    return false;
  Expression result =
      slicer.get(op->getResult(0), slicer.getIndex(getShape(op->getResult(0).getType())));
  return result->kind != ExpressionNode::Kind::Data || !result->usesUnknown;
}

/// All that `first` and their results reach.
static SetVector<Operation *> findUsers(ArrayRef<Operation *> first) {
  SetVector<Operation *> users(first.begin(), first.end());
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *user = users[next];
    if (isa<scf::YieldOp, scf::ConditionOp>(user))
      users.insert(user->getParentOp());
    users.insert_range(user->getUsers());
  }
  return users;
}

/// Whether `op` ends an argmax or an argmin: it picks among indices, and is then kept in range.
static bool findsIndex(Operation *op, Slicer &slicer) {
  auto reduce = dyn_cast<ReduceOp>(op);
  auto select = reduce ? op->getOperand(0).getDefiningOp<arith::SelectOp>() : nullptr;
  if (!select || !getElementTypeOrSelf(select.getType()).isInteger() || isSum(op) ||
      !getConstant(select.getFalseValue()))
    return false;
  TileIndex index = slicer.getIndex(getShape(select.getType()));
  return slicer.get(select.getTrueValue(), index) == index[reduce.getAxis()] &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<arith::AndIOp>);
}

void Probe::readOp(Operation *op, Slicer &slicer) {
  usesDot |= isa<DotOp>(op);
  drawsTickets |= isa<AtomicRMWOp, AtomicCASOp>(op) &&
                  llvm::any_of(findUsers(llvm::to_vector(op->getUsers())), [](Operation *user) {
                    return !isMemoryEffectFree(user) || user->getNumRegions() > 0;
                  });
  if (std::optional<int64_t> length = getCombinedLength(op)) {
    Combination &combination = combinations.emplace_back(*length);
    combination.isSum = isSum(op) || isa<DotOp>(op);
    combination.addsPadding = isSum(op) && getPadding(op->getOperand(0)).value_or(0) != 0;
    SetVector<Operation *> users = findUsers(op);
    for (Operation *user : users)
      if (isa<StoreOp>(user))
        combination.storeDepth =
            std::max(combination.storeDepth.value_or(0), countCommonLoops(op, user));
    auto loop = dyn_cast<LoopLikeOpInterface>(op->getParentOp());
    combination.isRunning =
        isa<ScanOp>(op) && loop && llvm::any_of(loop.getRegionIterArgs(), [&](Value carried) {
          return llvm::any_of(carried.getUsers(), [&](Operation *user) {
            return users.contains(user) || llvm::any_of(user->getUsers(), [&](Operation *next) {
                     return users.contains(next);
                   });
          });
        });
  }

  auto digest = [&](Value value) -> uint64_t {
    if (std::optional<double> constant = getConstant(value))
      return llvm::bit_cast<uint64_t>(*constant);
    if (!getElementTypeOrSelf(value).isInteger())
      return 0;
    TileIndex index = slicer.getIndex(getShape(value.getType()));
    return pattern.digest(slicer.get(value, index), index);
  };
  if (isa<scf::ForOp, scf::WhileOp>(op)) {
    values.insert(pattern.digest(slicer.getLoop(op)));
    // Counters and offsets are in the formulas that use them. Other carried values are not.
    auto loop = cast<LoopLikeOpInterface>(op);
    for (auto [carried, first, next] :
         llvm::zip(loop.getRegionIterArgs(), loop.getInits(), loop.getYieldedValues())) {
      if (!slicer.get(carried, slicer.getIndex(getShape(carried.getType())))->usesUnknown)
        continue;
      values.insert(llvm::hash_combine(digest(first), digest(next)));
      if (llvm::any_of(findUsers(llvm::to_vector(carried.getUsers())), llvm::IsaPred<StoreOp>))
        statefulLoops.insert(slicer.getLoop(op).iteration);
    }
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    if (llvm::any_of(op->getResults(),
                     [](Value v) { return !getElementTypeOrSelf(v).isInteger(); }))
      for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
        for (Value value : yield.getOperands())
          values.insert(getConstant(value) ? digest(value) : 0);
  } else if (auto load = dyn_cast<LoadOp>(op); load && load.getOther()) {
    values.insert(digest(load.getOther()));
  }
  if (isa<arith::ConstantOp, func::FuncOp, scf::ForOp, scf::WhileOp, scf::IfOp, scf::YieldOp,
          scf::ConditionOp>(op) ||
      isIndexing(op, slicer) || findsIndex(op, slicer))
    return;

  llvm::hash_code name = llvm::hash_value(op->getName().getStringRef()), whole = name;
  // An access's first operand is its address and its last may be its mask.
  OperandRange operands =
      isa<StoreOp, AtomicRMWOp>(op) ? op->getOperands().slice(1, 1) : op->getOperands();
  for (Value operand : operands) {
    whole = llvm::hash_combine(whole, digest(operand));
    if (getConstant(operand) && isa<FloatType>(getElementTypeOrSelf(operand)) && !isa<DotOp>(op))
      name = llvm::hash_combine(name, digest(operand));
  }
  values.insert(whole);
  if (op->hasTrait<OpTrait::Elementwise>() && !isa<arith::SelectOp, arith::AddFOp>(op))
    arithmetic.insert(name);
}

static std::set<std::pair<unsigned, unsigned>> countInflows(func::FuncOp kernel) {
  DenseMap<Operation *, unsigned> counts;
  kernel.walk([&](LoadOp load) {
    DenseSet<Operation *> reached;
    for (Operation *user : findUsers(load.getOperation()))
      user->walk([&](Operation *op) {
        if (isa<StoreOp, AtomicRMWOp, AtomicCASOp>(op) && reached.insert(op).second)
          ++counts[op];
      });
  });
  std::set<std::pair<unsigned, unsigned>> inflows;
  for (auto [write, count] : counts)
    inflows.emplace(getSourceLocation(write->getLoc()).line, count);
  return inflows;
}

Probe::Probe(const KernelModule &kernel, Reading reading)
    : inflows(countInflows(kernel.function())) {
  Slicer slicer(model.builder);
  model.read(kernel, slicer);
  auto [areTilesRows, gridAxis, count] = reading;
  tiling = Tiling::of(model, areTilesRows);
  kernel.function().walk([&](ReduceOp op) {
    if (findsIndex(op, slicer))
      pattern.noteFoundIndex(*getCombinedLength(op));
  });
  for (int64_t neighbour = 0; neighbour < count; ++neighbour) {
    if (Expression program = slicer.getProgramId(gridAxis); count > 1)
      pattern.setProgram(program, Polynomial::of({program}, count) + neighbour);
    accesses.merge(pattern.digestAccesses(/*withSummaries=*/true));
    kernel.function().walk([&](Operation *op) { readOp(op, slicer); });
  }
  Tiling none;
  for (const TiledAxis &axis : tiling.axes)
    orders.push_back(Pattern(model, none).digest(model.algebra.toExpression(axis.origin), {}));
}

//===----------------------------------------------------------------------===//
// Comparing
//===----------------------------------------------------------------------===//

std::vector<const TiledAxis *> Probe::findResizedAxes(const Probe &other) const {
  std::vector<const TiledAxis *> resized;
  for (auto [mine, theirs] : llvm::zip(tiling.axes, other.tiling.axes))
    if (mine.length != theirs.length)
      resized.push_back(&mine);
  return resized;
}

/// Whether a sum or the like over one tile of `axis` is stored before the other tiles add to it.
bool Probe::combinesPartOfAxis(const Combination &combination, const TiledAxis &axis) {
  bool isAcrossPrograms = false;
  unsigned loopDepth = 0;
  for (Expression atom : axis.origin.getAtoms()) {
    isAcrossPrograms |= atom->usesProgram && !atom->usesData;
    loopDepth = std::max(loopDepth, atom->usesData ? 0 : atom->loopDepth);
  }
  return combination.storeDepth &&
         (isAcrossPrograms ||
          (loopDepth > 0 && *combination.storeDepth >= loopDepth && !combination.isRunning));
}

std::string Probe::findDependence(const Probe &other) const {
  if (accesses != other.accesses || tiling.axes.size() != other.tiling.axes.size())
    return "it changes which elements the kernel reads or writes";
  if (values != other.values || combinations.size() != other.combinations.size())
    return "it changes what the kernel computes";

  std::vector<const TiledAxis *> resized = findResizedAxes(other);
  if (resized.empty()) {
    // Tiles may be taken in another order, or be dealt out among programs that add up their work.
    bool movesLoads = false, movesStores = false, movesOnlyAtomics = true;
    for (auto [axis, mine, theirs] : llvm::zip(tiling.axes, orders, other.orders)) {
      (axis.access->isLoad ? movesLoads : movesStores) |= mine != theirs;
      movesOnlyAtomics &= axis.access->isLoad || axis.access->isAtomic;
    }
    return movesStores || (movesLoads && movesOnlyAtomics)
               ? ""
               : "it sets neither the size nor the order of tiles";
  }
  if (drawsTickets)
    return "the result depends on the order in which tiles reach an atomic";
  std::vector<Combination> changed;
  for (auto [mine, theirs] : llvm::zip(combinations, other.combinations))
    if (mine.length != theirs.length)
      changed.push_back(mine);
  for (const TiledAxis *axis : resized)
    if (pattern.exposes(*axis) ||
        llvm::any_of(changed, [&](auto &one) { return combinesPartOfAxis(one, *axis); }) ||
        statefulLoops.contains(axis->iteration))
      return "the kernel writes a result for each tile";
  if (llvm::any_of(resized, [](auto *a) { return a->isReversed && a->access->guards.empty(); }))
    return "a loop takes tiles from the end, with no mask";
  bool repeatsAll =
      llvm::all_of(resized, [](auto *a) { return a->repeats || !a->access->isLoad; }) &&
      llvm::any_of(resized, [](auto *a) { return a->repeats; });
  if (llvm::any_of(resized, [](auto *axis) { return axis->repeats && axis->access->isAtomic; }) ||
      (repeatsAll && llvm::any_of(changed, std::mem_fn(&Combination::isSum))))
    return "a sum counts again the elements that a clamp or a wrap repeats";
  if (llvm::any_of(changed, std::mem_fn(&Combination::addsPadding)) &&
      llvm::any_of(resized, [](const TiledAxis *axis) { return !axis->access->guards.empty(); }))
    return "a sum includes the tile's padding";
  return "";
}

} // namespace ridge::autotune
