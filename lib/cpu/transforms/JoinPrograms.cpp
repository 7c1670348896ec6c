#include "lib/analysis/AxisAnalysis.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/BatchPrograms.h"
#include "lib/cpu/transforms/GridOrder.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_JOINPROGRAMS
#include "lib/cpu/Passes.h.inc"

/// Memory delivers rows of this size nearly as fast as one long stream, and those up to
/// `kMaxNarrowRowBytes` far more slowly.
static constexpr int64_t kLongRowBytes = 4096, kMaxNarrowRowBytes = 512;
/// A program on a line of up to `kMaxShortLine` elements spends much of its time on starting, as
/// does one that must prepare to divide its indices. If stores share a load, it keeps tiles in the
/// arena, so those must still fit in L1.
static constexpr int64_t kLongLine = 8192, kLongLineInArena = 2048, kMaxShortLine = 512;
/// The tile that a product is brought up to. Kernels group their programs by about eight rows of
/// tiles, so no more than that follow each other.
static constexpr int64_t kProductRows = 512, kProductColumns = 256, kMaxRowFactor = 8;
/// A product with a larger tile has been tuned for a CPU, and one with so few rows is decoding.
static constexpr int64_t kMaxSmallProduct = 128 * 128, kMaxDecodingRows = 16;
static constexpr int64_t kMaxNarrowColumns = 32;
/// The most elements that a joined tile may have, in a kernel with one dot and in any other.
static constexpr int64_t kMaxProductElements = 128 << 10, kMaxElements = 16 << 10;
/// The same in a product with few rows.
static constexpr int64_t kMaxDecodingElements = 512 << 10;
/// The columns of such a product, if its weights lie along N, and if they lie along K.
static constexpr int64_t kDecodedColumns = 4096, kTransposedColumns = 1024;
/// A kernel that is one loop nest keeps no tile, so its rows and lines may be this much longer.
static constexpr int64_t kGrowthOfOneNest = 4;
/// Its tile may have this many bytes, however many elements that makes.
static constexpr int64_t kMaxBytesOfOneNest = 256 << 10;

namespace {

/// A parallel axis whose every range starts at the program's own block.
struct Direction {
  BlockRange range;
  ParallelAxis axis;
  /// By how much each start grows from one block to the next.
  llvm::MapVector<Value, int64_t> steps;
  int64_t factor = 1;
};

class ProgramJoiner {
public:
  explicit ProgramJoiner(func::FuncOp kernel) : kernel(kernel) {}

  void run() {
    if (kernel.walk([&](Operation *op) { return survey(op); }).wasInterrupted())
      return;
    for (const BlockRange &range : ranges)
      consider(range);
    chooseFactors();
    if (std::optional<unsigned> axis = findAxisToGroup()) {
      groupPrograms(kernel, *axis, directions[0].factor);
      return ProgramJoiner(kernel).run();
    }
    if (!directions.empty())
      join();
    else if (dots.empty() && !stores.empty())
      orderAlongMemory();
  }

private:
  WalkResult survey(Operation *op) {
    if (tellsProgramsApart(op))
      return WalkResult::interrupt();
    for (Value operand : op->getOperands()) {
      if (auto found = storesBeforeLoad.find(operand); found != storesBeforeLoad.end()) {
        size_t count = found->second;
        sharesLoads |= count < stores.size();
        for (Value result : op->getResults())
          storesBeforeLoad[result] = count;
      }
    }
    if (auto load = dyn_cast<LoadOp>(op); load && isTile(load))
      storesBeforeLoad[load] = stores.size();
    if (isa<StoreOp>(op))
      stores.push_back(op);
    if (auto dot = dyn_cast<DotOp>(op))
      dots.push_back(dot);
    keepsTiles |= stores.size() > 1 || (op != kernel && op->getNumRegions() > 0) ||
                  isa<DotOp, GatherOp, SplitOp, JoinOp, HistogramOp>(op) || isTransposition(op);
    if (op->getNumResults() != 1)
      return WalkResult::advance();

    Value result = op->getResult(0);
    if (std::optional<BlockRange> range = BlockRange::match(result))
      ranges.push_back(*range);
    auto isKnown = [&](Value operand) {
      return gridAxes.contains(operand) || llvm::is_contained(kernel.getArguments(), operand);
    };
    if (auto id = dyn_cast<ProgramIdOp>(op)) {
      gridAxes[result] = 1U << id.getAxis();
    } else if (!isTile(result) && (isElementwise(op) || isa<NumProgramsOp>(op)) &&
               llvm::all_of(op->getOperands(), isKnown)) {
      unsigned axes = 0;
      for (Value operand : op->getOperands())
        axes |= gridAxes.lookup(operand);
      gridAxes[result] = axes;
    }
    return WalkResult::advance();
  }

  /// The scalars that differ between programs, and that the rest of the kernel uses.
  SmallVector<Value> getFrontier() const {
    SmallVector<Value> frontier;
    for (auto [scalar, axes] : gridAxes)
      if (axes != 0 && llvm::any_of(scalar.getUsers(), [&](Operation *user) {
            return user->getNumResults() != 1 || !gridAxes.contains(user->getResult(0));
          }))
        frontier.push_back(scalar);
    return frontier;
  }

  /// Whether `scalar` differs between blocks in other ways than as the start of the axis's ranges.
  bool isUsedOtherwise(Value scalar, const Direction &direction) const {
    llvm::SmallSetVector<Value, 16> derived;
    derived.insert(scalar);
    auto isRange = [&](Operation *sum) {
      return sum->getNumResults() == 1 && direction.axis.tiles.contains(sum->getResult(0)) &&
             WordRange::match(sum->getResult(0));
    };
    for (size_t next = 0; next < derived.size(); ++next) {
      for (Operation *user : derived[next].getUsers()) {
        if (user->getNumResults() == 1 && gridAxes.contains(user->getResult(0)))
          derived.insert(user->getResult(0));
        else if (!isa<SplatOp>(user) || !llvm::all_of(user->getUsers(), isRange))
          return true;
      }
    }
    return false;
  }

  /// The number of the block that begins at `start`, as far as it can be told.
  Value findBlock(Value start) const {
    Operation *op = start.getDefiningOp();
    auto varying = llvm::filter_to_vector(op->getOperands(),
                                          [&](Value operand) { return gridAxes.lookup(operand); });
    bool isLinear = isa<arith::MulIOp, arith::AddIOp, arith::ExtSIOp, AddPtrOp, AssumeOp>(op);
    return isLinear && varying.size() == 1 ? findBlock(varying.front()) : start;
  }

  /// Whether an update by the same op is all that uses a reduction, so that the results of several
  /// programs may be combined first.
  static bool isOnlyAccumulated(ReduceOp reduce) {
    auto update = reduce->hasOneUse() ? dyn_cast<StoreOp>(*reduce->user_begin()) : nullptr;
    if (!update || update.getValue() != reduce.getResult(0) || update->hasAttr(kFloatBitsAttr))
      return false;
    Operation *op = &reduce.getCombiner().front().front();
    std::optional<AtomicKind> kind = getUpdateKind(update);
    return (kind == AtomicKind::Add && isa<arith::AddIOp, arith::AddFOp>(op)) ||
           (kind == AtomicKind::MaxSigned && isa<arith::MaxSIOp>(op)) ||
           (kind == AtomicKind::MinSigned && isa<arith::MinSIOp>(op));
  }

  void consider(const BlockRange &range) {
    auto covers = [&](const Direction &known) { return known.axis.tiles.contains(range.tile); };
    if (!gridAxes.lookup(range.start) || llvm::any_of(directions, covers))
      return;
    std::optional<ParallelAxis> axis = ParallelAxis::upToReductions(range.tile, range.axis);
    auto hasAxis = [&](Operation *store) {
      return axis->accesses.contains(store) ||
             axis->reductions.contains(cast<StoreOp>(store).getValue().getDefiningOp<ReduceOp>());
    };
    if (!axis || stores.empty() || !llvm::all_of(stores, hasAxis) ||
        !llvm::all_of(axis->reductions, isOnlyAccumulated) ||
        (!axis->reductions.empty() && !dots.empty()))
      return;

    Direction direction{range, std::move(*axis)};
    for (auto [use, leafAxis] : direction.axis.leaves) {
      std::optional<std::vector<WordRange>> sums = WordRange::findAll(*use, leafAxis);
      if (!sums)
        return;
      for (const WordRange &own : *sums) {
        auto pointer = dyn_cast<PointerType>(own.start.getType());
        int64_t step =
            own.size / own.fields * (pointer ? getElementBytes(pointer.getPointee()) : 1);
        if (!gridAxes.lookup(own.start) || isUsedOtherwise(findBlock(own.start), direction) ||
            direction.steps.insert({own.start, step}).first->second != step)
          return;
      }
    }
    // A mask that ends within the first block leaves nothing to join.
    Value limit = direction.axis.findLimit(stores.front(), range);
    if (!limit || getConstantIntValue(limit).value_or(INT64_MAX) > range.size)
      directions.push_back(std::move(direction));
  }

  static bool isMatrix(Operation *access) {
    return llvm::count_if(getShape(access->getOperand(0).getType()),
                          [](int64_t side) { return side > 1; }) > 1;
  }

  int64_t getGrowth() const { return keepsTiles ? 1 : kGrowthOfOneNest; }

  /// The elements that a tile may have in any case.
  int64_t getLeastRoom() const {
    return keepsTiles || stores.empty()
               ? 0
               : kMaxBytesOfOneNest /
                     getElementBytes(cast<StoreOp>(stores.front()).getValue().getType());
  }

  /// For a kernel without dots: how many blocks make a long row of the tile's narrow ones.
  int64_t getFactorForRows(const Direction &direction) const {
    int64_t bytes = 0;
    for (Operation *access : direction.axis.accesses) {
      if (!isMatrix(access) && !access->getParentOfType<scf::ForOp>())
        continue;
      if (!direction.axis.isContiguousIn(access) &&
          findUsualStep(access->getOperand(0), direction.axis.getAxisOf(access)) != 1)
        return 1;
      Type tile = getAccessedType(access->getOperand(0).getType());
      bytes = std::max<int64_t>(bytes, direction.range.size * getElementBytes(tile));
    }
    if (int64_t size = direction.range.size; bytes == 0) {
      bool isShort = size <= kMaxShortLine || direction.axis.isDivided();
      int64_t line =
          sharesLoads ? kLongLineInArena : std::max(kLongLine * getGrowth(), getLeastRoom());
      return isShort ? line / size : 1;
    }
    return bytes <= kMaxNarrowRowBytes * getGrowth() ? kLongRowBytes * getGrowth() / bytes : 1;
  }

  static bool isDecoding(DotOp dot) {
    return dot.getM() <= kMaxDecodingRows && dot.getN() > dot.getM();
  }

  /// Weights that lie along N need long rows. Others only need to repay copying the left operand.
  int64_t countDecodedColumns(const Direction &direction, bool readsAlongRows) {
    AxisAnalysis facts(kernel);
    auto hasWordsAlongRows = [&](Operation *access) {
      return isa<LoadOp>(access) && isMatrix(access) &&
             facts.get(access->getOperand(0), direction.axis.getAxisOf(access)).constancy > 1;
    };
    if (readsAlongRows || llvm::any_of(direction.axis.accesses, hasWordsAlongRows))
      return kDecodedColumns;
    // Unless its loop is streamed, a program goes over all its columns in each iteration.
    return llvm::all_of(dots, accumulatesInLoop) ? kTransposedColumns : 0;
  }

  int64_t getFactorForDots(const Direction &direction) {
    DotOp dot = dots.back();
    const auto *found = direction.axis.tiles.find(dot);
    if (found == direction.axis.tiles.end() || dot.getType().getRank() != 2 ||
        dot.getM() * dot.getN() > kMaxSmallProduct)
      return 1;
    if (found->second == 0)
      return isDecoding(dot) ? 1 : std::min(kProductRows / dot.getM(), kMaxRowFactor);
    bool readsAlongRows = llvm::any_of(direction.axis.accesses, [&](Operation *access) {
      return isa<LoadOp>(access) && isMatrix(access) && direction.axis.isContiguousIn(access);
    });
    if (isDecoding(dot))
      return countDecodedColumns(direction, readsAlongRows) / dot.getN();
    // Such a tile is for a result with few columns, which gains more from a large K.
    if (dot.getM() >= kProductColumns && dot.getN() <= kMaxNarrowColumns)
      return 1;
    readsAlongRows |= llvm::any_of(direction.axis.accesses, [&](Operation *access) {
      std::optional<int64_t> step =
          findUsualStep(access->getOperand(0), direction.axis.getAxisOf(access));
      return isa<LoadOp>(access) && isMatrix(access) && (step == 1 || step == 2);
    });
    // A transposed right operand gains more from the larger K that fewer columns allow.
    return kProductColumns / (readsAlongRows ? 1 : 2) / dot.getN();
  }

  int64_t getLargestTile() const {
    int64_t largest = 0;
    for (const Direction &direction : directions) {
      for (Value tile : llvm::make_first_range(direction.axis.tiles)) {
        int64_t elements = ShapedType::getNumElements(getShape(tile.getType()));
        for (const Direction &each : directions)
          elements *= each.axis.tiles.contains(tile) ? each.factor : 1;
        largest = std::max(largest, elements);
      }
    }
    return largest;
  }

  /// Leaves at most two directions, with the rows of a product first.
  void chooseFactors() {
    for (Direction &direction : directions)
      direction.factor = dots.empty() ? getFactorForRows(direction) : getFactorForDots(direction);
    auto dropUnjoined = [&] {
      llvm::erase_if(directions, [](const Direction &each) { return each.factor <= 1; });
    };
    dropUnjoined();
    if (directions.size() > (dots.empty() ? 1 : 2))
      return directions.clear();
    if (directions.size() == 2 && directions[0].axis.tiles.lookup(dots.back()) != 0)
      std::swap(directions[0], directions[1]);
    int64_t most = dots.size() == 1 ? kMaxProductElements : kMaxElements * getGrowth();
    most = std::max(most, getLeastRoom());
    // The largest tile is then the right operand, which takes room only if it is packed.
    if (!dots.empty() && isDecoding(dots.back()) && llvm::all_of(dots, accumulatesInLoop))
      most = kMaxDecodingElements;
    while (getLargestTile() > most) {
      directions.back().factor /= 2;
      dropUnjoined();
    }
  }

  /// Programs on a plain grid follow each other along one axis only, which would leave a narrow
  /// product narrow. If so, this is the axis of its rows.
  std::optional<unsigned> findAxisToGroup() {
    if (directions.size() != 2 || dots.back().getN() > kMaxNarrowColumns)
      return std::nullopt;
    unsigned rows = gridAxes.lookup(directions[0].range.start);
    unsigned columns = gridAxes.lookup(directions[1].range.start);
    // One depends only on the grid's first axis, and the other only on its second.
    return rows * columns == 2 ? std::optional(llvm::Log2_32(rows)) : std::nullopt;
  }

  /// Lets the axis of the grid that is alone in `axes`, if there is one, count up first.
  void reorderGrid(unsigned axes) {
    if (axes > 1 && llvm::isPowerOf2_32(axes))
      setFastestAxis(kernel, llvm::Log2_32(axes));
  }

  /// Where programs cannot be joined, it still helps if they follow each other in memory: along the
  /// rows of narrow tiles, or else along the stores.
  void orderAlongMemory() {
    llvm::SmallSetVector<Value, 16> terms;
    kernel.walk([&](Operation *op) {
      if (isa<LoadOp, StoreOp>(op) && isMatrix(op) &&
          getRowBytes(getAccessedType(op->getOperand(0).getType())) <= kMaxNarrowRowBytes)
        terms.insert(op->getOperand(0));
    });
    unsigned axes = 0;
    for (size_t next = 0; next < terms.size(); ++next) {
      Operation *op = terms[next].getDefiningOp();
      if (std::optional<BlockRange> range = BlockRange::match(terms[next]))
        axes |= gridAxes.lookup(range->start);
      else if (isa_and_present<arith::AddIOp, arith::ExtSIOp, AddPtrOp, BroadcastOp, ReshapeOp>(op))
        terms.insert_range(op->getOperands());
    }
    reorderGrid(terms.empty() ? 1U << findInnermostAxis(stores.front()->getOperand(0)) : axes);
    unsigned used = 0;
    for (unsigned own : llvm::make_second_range(gridAxes))
      used |= own;
    if (axes == 0 && getFastestAxis(kernel) == 0 && llvm::popcount(used) > 1)
      allowAnyOrder(kernel);
  }

  static void widen(const ParallelAxis &axis, int64_t size, Value used, const AxisAnalysis &facts) {
    for (auto [tile, along] : axis.tiles) {
      // A block that is aligned does not wrap, and none is joined that wraps on the way to it.
      std::optional<BlockRange> range = BlockRange::match(tile);
      auto sum = tile.getDefiningOp<arith::AddIOp>();
      if (range && sum && facts.get(range->start, 0).divisibility >= range->size)
        sum.setOverflowFlags(arith::IntegerOverflowFlags::nsw);
    }
    axis.resize(size, used);
  }

  void join() {
    AxisAnalysis facts(kernel);
    SmallVector<Value> frontier = getFrontier();
    std::array<SmallVector<int64_t>, 2> steps;
    std::array<int64_t, 2> limits{1, 1};
    steps.fill(SmallVector<int64_t>(frontier.size()));
    for (auto [direction, own, limit] : llvm::zip(directions, steps, limits)) {
      limit = direction.factor;
      for (auto [scalar, step] : llvm::zip_equal(frontier, own))
        step = direction.steps.lookup(scalar);
    }

    // Even a division may move out of a branch, since this back end lets none trap.
    Block &body = kernel.front();
    auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &body);
    auto op = JoinProgramsOp::create(builder, builder.getI32Type(), builder.getI32Type(), frontier,
                                     steps[0], steps[1], limits);
    for (Value scalar : llvm::make_first_range(gridAxes))
      scalar.getDefiningOp()->moveBefore(op);
    for (auto [direction, count] : llvm::zip(directions, op->getResults())) {
      builder.setInsertionPointAfter(op);
      int64_t size = direction.range.size;
      Value used =
          arith::MulIOp::create(builder, count, makeInteger(builder, count.getType(), size));
      // The first direction's widening has changed the second one's operands.
      Operation *store = stores.front();
      if (&direction != &directions.front())
        direction.axis = *ParallelAxis::of(store->getOperand(0), direction.axis.getAxisOf(store));
      widen(direction.axis, size * direction.factor, used, facts);
    }

    reorderGrid(gridAxes.lookup(directions.front().range.start));
  }

  func::FuncOp kernel;
  /// The scalars that depend only on the arguments and the program's id, in the order of their
  /// definitions. Each has a bit for each axis of the grid that it depends on.
  llvm::MapVector<Value, unsigned> gridAxes;
  SmallVector<BlockRange> ranges;
  SmallVector<Operation *> stores;
  SmallVector<DotOp> dots;
  std::vector<Direction> directions;
  /// For what is computed from a loaded tile: the number of stores that come before that load.
  DenseMap<Value, size_t> storesBeforeLoad;
  /// Whether such a value is used after a later store, so that it waits in the arena.
  bool sharesLoads = false;
  bool keepsTiles = false;
};

struct JoinPrograms : impl::JoinProgramsBase<JoinPrograms> {
  void runOnOperation() override {
    if (!batchPrograms(getOperation()))
      ProgramJoiner(getOperation()).run();
  }
};

} // namespace

} // namespace ridge::cpu
