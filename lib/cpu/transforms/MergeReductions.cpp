#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/Accumulation.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_MERGEREDUCTIONS
#include "lib/cpu/Passes.h.inc"

/// A row of this many elements hides the end of its reductions, and the longer one also the work of
/// cutting it into runs. Those of over a quarter as many are left alone.
static constexpr int64_t kLongRow = 1024, kLongFlatRow = 8192, kMaxShortRow = kLongFlatRow / 4;
/// So many runs that lie one after another in memory make a long stream.
static constexpr int64_t kManyRuns = 256;
/// So many rows hold most lists whole, which spares them a loop of unknown length.
static constexpr int64_t kManyGatheredRows = 128;
static constexpr int64_t kMaxElements = 64 << 10, kGrowthAcrossRuns = 4;

namespace {

/// A loop that only reduces, and whose iterations continue each other along one axis.
class ReducingLoop {
public:
  explicit ReducingLoop(scf::ForOp loop) : loop(loop) {}

  void merge() {
    if (!match())
      return;
    ImplicitLocOpBuilder builder(loop.getLoc(), loop);
    Type counter = loop.getStep().getType(), i32 = builder.getI32Type();
    Value oldStep = loop.getStep(), one = makeInteger(builder, counter, 1);
    loop.setStep(makeInteger(builder, counter, step * factor));

    builder.setInsertionPointToStart(loop.getBody());
    Value left = arith::SubIOp::create(builder, loop.getUpperBound(), loop.getInductionVar());
    Value later =
        arith::DivUIOp::create(builder, arith::SubIOp::create(builder, left, one), oldStep);
    later = arith::MinUIOp::create(builder, later, makeInteger(builder, counter, factor - 1));
    Value count = arith::AddIOp::create(builder, later, one);
    if (counter != i32)
      count = arith::TruncIOp::create(builder, i32, count);
    Value used = arith::MulIOp::create(builder, count, makeInteger(builder, i32, width));

    axis->resize(width * factor, used);
    for (Accumulation &each : accumulations)
      if (each.last)
        fillFrom(*each.term, each.last.getAxis(), used,
                 findNeutralElement(each.last.getCombiner()));
  }

private:
  bool match() {
    step = getConstantIntValue(loop.getStep()).value_or(0);
    if (step <= 0 || step > kMaxShortRow || loop.getNumResults() == 0 ||
        !(loop.getStep().getType().isInteger(32) || loop.getStep().getType().isInteger(64)) ||
        !llvm::all_of(loop.getBody()->without_terminator(), isPlain))
      return false;

    llvm::SetVector<ReduceOp> reductions;
    for (BlockArgument carried : loop.getRegionIterArgs()) {
      std::optional<Accumulation> each = Accumulation::match(carried);
      if (!each)
        return false;
      ReduceOp reduce = each->last ? each->last : each->term->get().getDefiningOp<ReduceOp>();
      if (!reduce || (!each->last && (each->guard || reduce->getParentOp() != loop ||
                                      !reduce->hasOneUse() || !each->combinesAs(reduce))))
        return false;
      reductions.insert(reduce);
      accumulations.push_back(*each);
    }
    Value source = ReduceOp(reductions.front()).getSources()[0];
    int along = ReduceOp(reductions.front()).getAxis();
    width = getShape(source.getType())[along];
    if (width == 1 || width > kMaxShortRow)
      return false;
    axis = ParallelAxis::upToReductions(source, along);
    auto isAccumulated = [&](ReduceOp reduce) { return reductions.contains(reduce); };
    if (!axis || axis->reductions.size() != reductions.size() ||
        !llvm::all_of(axis->reductions, isAccumulated) || axis->accesses.empty() ||
        !continuesAlongAxis())
      return false;

    auto areAll = [&](bool (ReducingLoop::*holds)(Operation *)) {
      return llvm::all_of(axis->accesses, [&](Operation *load) {
        return load->getParentOp() == loop && (this->*holds)(load);
      });
    };
    int64_t wanted = 0, most = kMaxElements;
    if (areAll(&ReducingLoop::readsAlongRows)) {
      wanted = axis->isDivided() ? kLongFlatRow : kLongRow;
    } else if (areAll(&ReducingLoop::readsAcrossRuns)) {
      wanted = kManyRuns;
      most *= kGrowthAcrossRuns;
    } else if (llvm::any_of(axis->accesses, [&](Operation *load) { return gathersRows(load); }) &&
               areAll(&ReducingLoop::readsListOrRows)) {
      wanted = kManyGatheredRows;
    }
    factor = width > wanted / 4 ? 1 : wanted / width;
    for (Value tile : llvm::make_first_range(axis->tiles))
      factor = std::min(factor, most / ShapedType::getNumElements(getShape(tile.getType())));
    if (std::optional<APInt> count = loop.getStaticTripCount())
      factor = std::min<int64_t>(factor, llvm::bit_ceil(count->getLimitedValue(wanted)));
    return factor > 1;
  }

  bool readsAlongRows(Operation *load) {
    return axis->isContiguousIn(load) ||
           findUsualStep(load->getOperand(0), axis->getAxisOf(load)) == 1;
  }

  /// Whether a matrix lies along memory in its other axis, and only in runs.
  bool readsAcrossRuns(Operation *load) {
    Value pointers = load->getOperand(0);
    int other = 1 - axis->getAxisOf(load);
    if (getShape(pointers.getType()).size() != 2 || findUsualStep(pointers, other) != 1)
      return false;
    std::optional<ParallelAxis> runs = ParallelAxis::of(pointers, other);
    return runs && runs->isDivided();
  }

  /// Whether a load takes the rows of a matrix, across which the axis lies, from a loaded list.
  bool gathersRows(Operation *load) {
    Value pointers = load->getOperand(0);
    return getShape(pointers.getType()).size() == 2 && axis->getAxisOf(load) == 0 &&
           findUsualStep(pointers, 1) == 1 && axis->accesses.size() > 1;
  }

  bool readsListOrRows(Operation *load) { return readsAlongRows(load) || gathersRows(load); }

  static bool isPlain(Operation &op) {
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return findNeutralElement(reduce.getCombiner()) != nullptr;
    if (auto load = dyn_cast<LoadOp>(op))
      return !load.getIsVolatile();
    return isElementwise(&op) ||
           isa<SplatOp, ArangeOp, BroadcastOp, ReshapeOp, PermuteOp, ProgramIdOp, NumProgramsOp>(
               op);
  }

  /// A value's *drift* is by how much it is larger in the next iteration than it would be `width`
  /// positions further along the axis. Terms may drift, but nothing else may see them before their
  /// drifts have cancelled.
  bool continuesAlongAxis() {
    DenseMap<Value, int64_t> drifts{{loop.getBody()->getArgument(0), step}};
    auto getDrift = [&](OpOperand &use) {
      const auto *leaf = axis->leaves.find(&use);
      bool counts = leaf != axis->leaves.end() && !isUniformAlong(use.get(), leaf->second);
      return counts ? -width : drifts.lookup(use.get());
    };
    auto visit = [&](Operation *op) {
      auto own = llvm::map_to_vector(op->getOpOperands(), getDrift);
      if (llvm::all_of(own, std::logical_not()))
        return WalkResult::advance();
      APInt constant;
      // An extension is exact unless an offset wraps, and so only pointers may take its drift.
      auto isOffset = [&] {
        return axis->leaves.contains(&op->getOpOperand(0)) ||
               op->getOperand(0) == loop.getBody()->getArgument(0) ||
               llvm::all_of(op->getUsers(), llvm::IsaPred<AddPtrOp>);
      };
      if (isa<arith::AddIOp, AddPtrOp, arith::SubIOp>(op))
        drifts[op->getResult(0)] = isa<arith::SubIOp>(op) ? own[0] - own[1] : own[0] + own[1];
      else if (isa<arith::MulIOp>(op) &&
               matchPattern(op->getOperand(1), m_ConstantInt(&constant)) &&
               constant.ule(kMaxShortRow) && std::abs(own[0]) <= kMaxShortRow)
        drifts[op->getResult(0)] = own[0] * constant.getSExtValue();
      else if (isa<SplatOp, BroadcastOp, ReshapeOp, PermuteOp>(op) ||
               (isa<arith::ExtSIOp>(op) && isOffset()))
        drifts[op->getResult(0)] = own[0];
      else
        return WalkResult::interrupt();
      return WalkResult::advance();
    };
    return !loop->getParentOfType<func::FuncOp>().walk<WalkOrder::PreOrder>(visit).wasInterrupted();
  }

  scf::ForOp loop;
  SmallVector<Accumulation, 2> accumulations;
  std::optional<ParallelAxis> axis;
  int64_t step = 0, width = 0, factor = 1;
};

struct MergeReductions : impl::MergeReductionsBase<MergeReductions> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) { ReducingLoop(loop).merge(); });
  }
};

} // namespace

} // namespace ridge::cpu
