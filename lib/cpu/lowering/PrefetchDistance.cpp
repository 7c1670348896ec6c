#include "lib/cpu/lowering/PrefetchDistance.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Induction.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/Neighbours.h"
#include "lib/cpu/runtime/EntryPoint.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

/// The usual distance: about what memory delivers to one core in twice its latency.
static constexpr int64_t kNearPrefetchBytes = 8192;
/// The distance where each tile begins at the end of the last and the machine
/// `followsStreamsUnaided`.
static constexpr int64_t kContiguousPrefetchBytes = 512;
/// The distance among gathered rows.
static constexpr int64_t kGatheredPrefetchBytes = 4096;
static constexpr int64_t kMaxIndicesAhead = 32;
/// For `NearSoleStream`, a stream is divided into windows of `kParts` parts. While one window is
/// read in order, the parts of the next are prefetched round-robin, which makes several streams of
/// one.
static constexpr int64_t kPartBytes = 16 << 10, kParts = 4;

static Value getInNextIteration(ProgramEmitter &program, Value scalar, scf::ForOp loop) {
  auto getCurrent = [&](Value value) { return program.findScalar(value); };
  auto getLeaf = [&](Value value) -> Value {
    if (loop.isDefinedOutsideOfLoop(value))
      return program.getScalar(value);
    if (value == loop.getInductionVar())
      return program.code.add(program.getScalar(value), program.getScalar(loop.getStep()));
    if (auto carried = dyn_cast<BlockArgument>(value);
        carried && carried.getOwner() == loop.getBody())
      return recompute(program.code, loop.getTiedLoopYieldedValue(carried)->get(), getCurrent);
    return {};
  };
  return recompute(program.code, scalar, getLeaf);
}

/// Whether every program performs this load of a scalar, whatever happens before it.
static bool isAlwaysReached(LoadOp load) {
  auto mayStop = [](Operation &op) { return op.getNumRegions() > 0 || isa<AssertOp>(op); };
  return isa<func::FuncOp>(load->getParentOp()) && !load.getMask() && !load.getIsVolatile() &&
         std::none_of(load->getBlock()->begin(), load->getIterator(), mayStop);
}

/// The value of `scalar` in the next program, in the same iteration of the loops around it or in
/// their first. Null if it is unknown, or the same as now.
static Value getInNextProgram(ProgramEmitter &program, Value scalar, bool isInFirstIteration) {
  VectorBuilder &code = program.code;
  bool moves = false, mayLoad = true;
  std::function<Value(Value)> getLeaf = [&](Value value) -> Value {
    if (auto id = value.getDefiningOp<ProgramIdOp>()) {
      moves = true;
      return program.readProgramInfo(offsetof(ProgramInfo, next_id), id.getAxis());
    }
    // An index may be read early if the next program is real, and no data says where it lies.
    if (auto load = value.getDefiningOp<LoadOp>(); load && mayLoad && isAlwaysReached(load)) {
      llvm::SaveAndRestore noLoads(mayLoad, false);
      Value next = recompute(code, load.getAddress(), getLeaf);
      if (!next)
        return {};
      Value hasNext = code.less(program.readProgramInfo(offsetof(ProgramInfo, num_run), 0),
                                program.readProgramInfo(offsetof(ProgramInfo, num_left), 0));
      return code.load(
          code.toPointer(code.select(hasNext, next, program.getScalar(load.getAddress()))),
          getLoweredElement(load.getType()));
    }
    auto argument = dyn_cast<BlockArgument>(value);
    auto loop = argument ? dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()) : nullptr;
    if (loop && isInFirstIteration) {
      moves = true;
      return recompute(program.code,
                       value == loop.getInductionVar() ? loop.getLowerBound()
                                                       : loop.getTiedLoopInit(argument)->get(),
                       getLeaf);
    }
    return argument || value.getDefiningOp<NumProgramsOp>() ? program.findScalar(value) : Value();
  };
  Value next = recompute(program.code, scalar, getLeaf);
  return moves ? next : Value();
}

Value isLastIteration(ProgramEmitter &program, scf::ForOp loop) {
  VectorBuilder &code = program.code;
  Value left =
      code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getInductionVar()));
  return code.equal(code.apply<arith::MinUIOp>(left, program.getIndex(loop.getStep())), left);
}

static Value getDistance(ProgramEmitter &program, Value base, Value next) {
  return next ? program.code.sub(next, program.getScalar(base)) : Value();
}

Value getUsualDistance(ProgramEmitter &program, Operation *access) {
  Value base = Access::of(access)->base;
  Operation *around = access->getParentOfType<LoopLikeOpInterface>();
  if (!around)
    return getDistance(program, base,
                       getInNextProgram(program, base, /*isInFirstIteration=*/false));
  auto loop = dyn_cast<scf::ForOp>(around);
  return loop && !loop.isDefinedOutsideOfLoop(base)
             ? getDistance(program, base, getInNextIteration(program, base, loop))
             : Value();
}

Value getDistanceToNextTile(ProgramEmitter &program, Operation *access) {
  Value usual = getUsualDistance(program, access), base = Access::of(access)->base;
  auto loop = access->getParentOfType<scf::ForOp>();
  if (!usual || !loop || loop->getParentOfType<LoopLikeOpInterface>())
    return usual;
  Value last =
      getDistance(program, base, getInNextProgram(program, base, /*isInFirstIteration=*/true));
  return last ? program.code.select(isLastIteration(program, loop), last, usual) : usual;
}

/// An i1: whether all iterations and programs of a one-row access together read one contiguous
/// range that is larger than the caches.
static Value isOneLongRun(ProgramEmitter &program, Operation *op, int64_t rowBytes) {
  VectorBuilder &code = program.code;
  Value base = Access::of(op)->base;
  Value toNext =
      getDistance(program, base, getInNextProgram(program, base, /*isInFirstIteration=*/false));
  auto loop = op->getParentOfType<scf::ForOp>();
  if (!toNext || (loop && loop->getParentOfType<LoopLikeOpInterface>()))
    return code.boolean(false);

  Value hasNoGap = code.atMost(toNext, rowBytes);
  if (loop) {
    Value step = program.getIndex(loop.getStep());
    Value length =
        code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getLowerBound()));
    hasNoGap =
        code.bitAnd(code.equal(getUsualDistance(program, op), rowBytes),
                    code.less(code.mul(toNext, step), code.mul(code.add(length, step), rowBytes)));
  }
  Value programs = code.resize(program.readProgramInfo(offsetof(ProgramInfo, grid), 0), 64);
  return code.bitAnd(hasNoGap,
                     code.atMost(program.machine.uncachedBytes, code.mul(toNext, programs)));
}

/// An i1: whether all the kernel's arrays together are known to fit in the last level of cache.
static Value fitsInCache(ProgramEmitter &program) {
  VectorBuilder &code = program.code;
  Value total = code.index(0), limit = code.index(2 * program.machine.uncachedBytes);
  for (BlockArgument argument : program.plan.kernel->getRegion(0).getArguments()) {
    if (!isa<PointerType>(argument.getType()) || argument.use_empty())
      continue;
    Value bytes =
        code.sub(program.readArgument(argument.getArgNumber(), offsetof(Argument, end)),
                 program.readArgument(argument.getArgNumber(), offsetof(Argument, begin)));
    total = code.add(total, code.select(code.less(0, bytes), code.min(bytes, limit), limit));
  }
  return code.less(total, limit);
}

static bool dependsOnLoad(Value scalar) {
  llvm::SmallSetVector<Value, 16> sources;
  sources.insert(scalar);
  for (size_t next = 0; next < sources.size(); ++next)
    if (Operation *op = sources[next].getDefiningOp(); op && isElementwise(op))
      sources.insert_range(op->getOperands());
  return llvm::any_of(sources, [](Value value) { return value.getDefiningOp<LoadOp>(); });
}

/// For a view whose base depends on a loaded index: the distance to where it will be after so many
/// iterations or programs, if the indices lie evenly spaced. They are read early only within their
/// array, which may also lead from one program's list of indices into the next one's.
static Value getDistanceByIndex(ProgramEmitter &program, Value base, Operation *around,
                                Value steps) {
  VectorBuilder &code = program.code;
  auto loop = dyn_cast_if_present<scf::ForOp>(around);
  bool moves = false;
  auto getLeaf = [&](Value value) -> Value {
    auto load = value.getDefiningOp<LoadOp>();
    if (!load || load.getIsVolatile() || (loop && loop.isDefinedOutsideOfLoop(value)))
      return load || !dependsOnLoad(value) ? program.findScalar(value) : Value();
    Value address = load.getAddress(), own = program.getScalar(address);
    std::optional<ArrayRange> array = ArrayRange::of(program, address);
    Value next = loop ? getInNextIteration(program, address, loop)
                      : getInNextProgram(program, address, /*isInFirstIteration=*/false);
    if (!next || !array)
      return program.findScalar(value);
    moves = true;
    return array->peek(code, code.mulAdd(code.sub(next, own), steps, own), load.getType());
  };
  Value later = around && !loop ? Value() : recompute(code, base, getLeaf);
  return moves ? getDistance(program, base, later) : Value();
}

/// About how many gathered pieces of this size to prefetch ahead; at least one.
static Value countFitting(VectorBuilder &code, int64_t room, Value bytes) {
  Value zeros = LLVM::CountLeadingZerosOp::create(code, bytes, /*is_zero_poison=*/true);
  return code.max(code.shiftRight(room, code.sub(63, zeros)), 1);
}

PrefetchDistance::PrefetchDistance(ProgramEmitter &program, Operation *op, PrefetchTarget target,
                                   int64_t rowsAtOnce, bool onlyMoves) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(op);
  if (target == PrefetchTarget::NextProgram) {
    distance = getDistance(program, access.base,
                           getInNextProgram(program, access.base, /*isInFirstIteration=*/false));
    return;
  }

  ArrayRef<int64_t> shape = access.shape();
  int columnAxis = getVectorAxis(shape);
  rowAxis = getVectorAxis(shape.take_front(columnAxis));
  int64_t bytes = getElementBytes(access.type), rowBytes = shape[columnAxis] * bytes;
  int64_t rows = rowAxis < 0 ? 1 : shape[rowAxis];
  Value used = code.max(code.mul(program.getIndex(access.upper[columnAxis]), bytes), 1);
  if (target == PrefetchTarget::LaterRow) {
    if (rows == 1)
      return;
    Value ahead = code.min(code.max(countFitting(code, kGatheredPrefetchBytes, used), rowsAtOnce),
                           kMaxIndicesAhead);
    Value isLong = code.atMost(PrefetchPlan::kMinStreamBytes, used);
    Value isLeftAlone = onlyMoves ? code.bitAnd(fitsInCache(program), isLong) : code.boolean(false);
    gathered.emplace(program, op, rowAxis, ahead, isLeftAlone, /*catchesUp=*/rowsAtOnce == 1);
    return;
  }
  // Rows with a bound may be half padding.
  int64_t usedBytes = rows > 1 && access.hasUpperBound(columnAxis) ? rowBytes / 2 : rowBytes;
  int64_t rowsAhead =
      std::max(kNearPrefetchBytes / std::max<int64_t>(usedBytes, 1),
               target == PrefetchTarget::NextTile ? rows : std::min(rows, rowsAtOnce));
  Operation *around = op->getParentOfType<LoopLikeOpInterface>();
  bool isNear = target == PrefetchTarget::Near || target == PrefetchTarget::NearSoleStream;
  if (dependsOnLoad(access.base) && (around || rows == 1)) {
    // An unrolled loop takes several rows in each step.
    int64_t alike = llvm::count_if(op->getBlock()->getOps<LoadOp>(), [&](LoadOp other) {
      return other.getType() == access.type &&
             getOrigins(other.getAddress()) == getOrigins(access.base);
    });
    alike = std::clamp<int64_t>(alike, 1, kMaxIndicesAhead);
    Value steps = code.min(countFitting(code, kNearPrefetchBytes, code.mul(used, rows * alike)),
                           kMaxIndicesAhead / alike);
    if ((distance = getDistanceByIndex(program, access.base, around, steps))) {
      isByIndex = true;
      if (isNear)
        distance = code.select(code.less(kNearPrefetchBytes, used), kNearPrefetchBytes, distance);
      return;
    }
  }
  // Tiles of several rows tend to wrap at the edge of a matrix, so only the next one is a safe bet.
  // So is it where data says which row comes next.
  if (rows > 1 || (!around && dependsOnLoad(access.base)))
    rowsAhead = std::min(rowsAhead, rows);
  distance = rowsAhead > rows ? getUsualDistance(program, op) : getDistanceToNextTile(program, op);
  if (!distance)
    return;
  if (target == PrefetchTarget::NearSoleStream && rows == 1)
    isInParts = isOneLongRun(program, op, rowBytes);
  Value toNextRow =
      rows > 1 ? code.mul(program.getScalar(access.strides[rowAxis]), bytes) : distance;
  Value isLeftAlone = code.boolean(false);
  if (onlyMoves) {
    Value stream = code.mul(used, access.constantStride(columnAxis).value_or(1));
    isLeftAlone = code.bitAnd(fitsInCache(program),
                              code.bitOr(code.equal(toNextRow, stream),
                                         code.atMost(PrefetchPlan::kMinStreamBytes, stream)));
  }
  Value isOneRun = isNear && rows == 1 && program.machine.followsStreamsUnaided
                       ? code.equal(distance, rowBytes)
                       : code.boolean(false);
  if (isNear && rowBytes > kNearPrefetchBytes) {
    // Where most of the row is padding, what follows it in memory may never be read.
    distance = toNextRow;
    Value isLong = code.bitOr(code.less(kNearPrefetchBytes, used), code.equal(distance, used));
    distance = code.select(isLong, kNearPrefetchBytes, distance);
  } else if (rowsAhead >= rows) {
    distance = code.mul(distance, rowsAhead / rows);
  } else {
    // The padding of a row takes no time, so shorter rows need more of them ahead.
    Value end = program.getIndex(access.upper[rowAxis]);
    Value ahead = code.min(code.max(code.div(kNearPrefetchBytes, used), rowsAhead), end);
    firstRowInNextTile = code.sub(end, ahead);
    distanceIntoNextTile =
        code.select(isLeftAlone, 0, code.sub(distance, code.mul(toNextRow, firstRowInNextTile)));
    distance = code.mul(toNextRow, ahead);
    // A band goes down each run in turn, and one that has close rows is followed by the next run.
    if (rowsAtOnce > 1 && access.offsets) {
      Value isClose = code.less(toNextRow, kCloseRowBytes);
      distance = code.select(isClose, kNearPrefetchBytes, distance);
      distanceIntoNextTile = code.select(isClose, distance, distanceIntoNextTile);
    }
  }
  distance = code.select(isLeftAlone, 0, code.select(isOneRun, kContiguousPrefetchBytes, distance));
}

void PrefetchDistance::beginRow(const IterationPoint &row) {
  if (gathered)
    distance = gathered->beginRow(row);
}

Value PrefetchDistance::get(VectorBuilder &code, const Values &index) const {
  if (!distanceIntoNextTile)
    return distance;
  return code.select(code.less(index[rowAxis], firstRowInNextTile), distance, distanceIntoNextTile);
}

Value PrefetchDistance::get(VectorBuilder &code, const Values &index, Value pointer,
                            int64_t bytes) const {
  if (!isInParts)
    return get(code, index);
  // While piece n of this window is read, prefetch piece n / kParts of part n % kParts of the next
  // window.
  constexpr int64_t kWindowBytes = kParts * kPartBytes;
  int64_t piece = std::max(bytes, kCacheLineBytes);
  Value offset = code.bitAnd(code.toAddress(pointer), kWindowBytes - 1);
  Value part = code.mul(code.bitAnd(offset, (kParts - 1) * piece), kPartBytes / piece);
  Value inPart = code.roundDown(code.shiftRight(offset, llvm::Log2_64(kParts)), piece);
  Value ahead = code.sub(code.add(code.add(part, inPart), kWindowBytes), offset);
  return code.select(isInParts, ahead, get(code, index));
}

} // namespace ridge::cpu
