#include "lib/cpu/Lookahead.h"

#include "lib/analysis/Access.h"
#include "lib/cpu/Elementwise.h"
#include "lib/cpu/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

/// About what memory delivers to one core while two misses, one after the other, are under way.
static constexpr int64_t kNearPrefetchBytes = 8192;
/// Where tiles form one long run, a Zen 3 follows it best itself, and prefetches from afar disturb
/// it.
static constexpr int64_t kLeadInOneRunBytes = 512;
/// A run that no cache holds is fetched a window at a time, in parts that take turns.
static constexpr int64_t kMinPartedRunBytes = 16 << 20, kPartBytes = 16 << 10, kParts = 4;

namespace {

/// Computes scalars ahead of their time, by repeating the arithmetic that leads to them.
class Forecast {
public:
  /// `getLeaf` gives the values that are known without that, and null for the others.
  Forecast(Code &code, function_ref<Value(Value)> getLeaf) : code(code), getLeaf(getLeaf) {}

  /// Null if the scalar depends on anything else, such as a load.
  Value get(Value scalar) {
    if (auto found = known.find(scalar); found != known.end())
      return found->second;
    Value value = getLeaf(scalar);
    if (Operation *op = scalar.getDefiningOp(); !value && op && isElementwise(op)) {
      Values operands = llvm::map_to_vector<4>(op->getOperands(), [&](Value v) { return get(v); });
      if (!llvm::is_contained(operands, Value()))
        value = emitElementwise(code, op, operands)[cast<OpResult>(scalar).getResultNumber()];
    }
    return known[scalar] = value;
  }

private:
  Code &code;
  function_ref<Value(Value)> getLeaf;
  DenseMap<Value, Value> known;
};

} // namespace

static Value forecastNextTrip(Program &program, Value scalar, scf::ForOp loop) {
  auto getInThisTrip = [&](Value value) { return program.findScalar(value); };
  auto getInNextTrip = [&](Value value) -> Value {
    if (loop.isDefinedOutsideOfLoop(value))
      return program.getScalar(value);
    if (value == loop.getInductionVar())
      return program.code.add(program.getScalar(value), program.getScalar(loop.getStep()));
    if (auto carried = dyn_cast<BlockArgument>(value);
        carried && carried.getOwner() == loop.getBody())
      return Forecast(program.code, getInThisTrip)
          .get(loop.getTiedLoopYieldedValue(carried)->get());
    return {};
  };
  return Forecast(program.code, getInNextTrip).get(scalar);
}

/// In the same trip of the loop around the scalar, or in the first one.
static Value forecastNextProgram(Program &program, Value scalar, bool isInFirstTrip) {
  bool moves = false;
  std::function<Value(Value)> getInNextProgram = [&](Value value) -> Value {
    if (auto id = value.getDefiningOp<ProgramIdOp>()) {
      moves = true;
      return program.readPlace(offsetof(ProgramPlace, nextId), id.getAxis());
    }
    auto argument = dyn_cast<BlockArgument>(value);
    auto loop = argument ? dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()) : nullptr;
    if (loop && isInFirstTrip) {
      moves = true;
      return Forecast(program.code, getInNextProgram)
          .get(value == loop.getInductionVar() ? loop.getLowerBound()
                                               : loop.getTiedLoopInit(argument)->get());
    }
    return argument || value.getDefiningOp<NumProgramsOp>() ? program.findScalar(value) : Value();
  };
  Value next = Forecast(program.code, getInNextProgram).get(scalar);
  return moves ? next : Value();
}

Value isLastTrip(Program &program, scf::ForOp loop) {
  Code &code = program.code;
  Value left =
      code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getInductionVar()));
  return code.equal(code.apply<arith::MinUIOp>(left, program.getIndex(loop.getStep())), left);
}

static Value getDistance(Program &program, Value base, Value next) {
  return next ? program.code.sub(next, program.getScalar(base)) : Value();
}

/// As if the loop around the access, if there is one, never ended.
static Value getUsualDistance(Program &program, Operation *access) {
  Value base = Access::of(access)->base;
  Operation *around = access->getParentOfType<LoopLikeOpInterface>();
  if (!around)
    return getDistance(program, base, forecastNextProgram(program, base, /*isInFirstTrip=*/false));
  auto loop = dyn_cast<scf::ForOp>(around);
  return loop && !loop.isDefinedOutsideOfLoop(base)
             ? getDistance(program, base, forecastNextTrip(program, base, loop))
             : Value();
}

Value getDistanceToNextTile(Program &program, Operation *access) {
  Value usual = getUsualDistance(program, access), base = Access::of(access)->base;
  auto loop = access->getParentOfType<scf::ForOp>();
  if (!usual || !loop || loop->getParentOfType<LoopLikeOpInterface>())
    return usual;
  Value last =
      getDistance(program, base, forecastNextProgram(program, base, /*isInFirstTrip=*/true));
  return last ? program.code.select(isLastTrip(program, loop), last, usual) : usual;
}

/// Whether all the trips and programs of an access to one row walk one long run, as an i1.
static Value isOneLongRun(Program &program, Operation *op, int64_t rowBytes) {
  Code &code = program.code;
  Value base = Access::of(op)->base;
  Value toNext =
      getDistance(program, base, forecastNextProgram(program, base, /*isInFirstTrip=*/false));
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
  Value programs = code.resize(program.readPlace(offsetof(ProgramPlace, gridSize), 0), 64);
  return code.bitAnd(hasNoGap, code.atMost(kMinPartedRunBytes, code.mul(toNext, programs)));
}

Lead::Lead(Program &program, Operation *op, Reach reach) {
  Code &code = program.code;
  Access access = *Access::of(op);
  if (reach == Reach::NextProgram) {
    distance = getDistance(program, access.base,
                           forecastNextProgram(program, access.base, /*isInFirstTrip=*/false));
    return;
  }

  ArrayRef<int64_t> shape = access.shape();
  int columnAxis = getVectorAxis(shape);
  rowAxis = getVectorAxis(shape.take_front(columnAxis));
  int64_t bytes = getElementBytes(access.type), rowBytes = shape[columnAxis] * bytes;
  int64_t rows = rowAxis < 0 ? 1 : shape[rowAxis];
  int64_t rowsAhead = std::max(kNearPrefetchBytes / rowBytes, reach == Reach::NextTile ? rows : 1);
  // Tiles of several rows tend to wrap at the edge of a matrix, so only the next one is a safe bet.
  if (rows > 1)
    rowsAhead = std::min(rowsAhead, rows);
  distance = rowsAhead > rows ? getUsualDistance(program, op) : getDistanceToNextTile(program, op);
  if (!distance)
    return;
  if (reach == Reach::Alone && rows == 1)
    isInParts = isOneLongRun(program, op, rowBytes);
  bool isNear = reach == Reach::Near || reach == Reach::Alone;
  Value isOneRun = isNear && rows == 1 && !program.machine.hasAvx512()
                       ? code.equal(distance, rowBytes)
                       : code.boolean(false);
  if (isNear && rowBytes > kNearPrefetchBytes) {
    distance = code.index(kNearPrefetchBytes);
  } else if (rowsAhead >= rows) {
    distance = code.mul(distance, rowsAhead / rows);
  } else {
    Value toNextRow = code.mul(program.getScalar(access.strides[rowAxis]), bytes);
    firstRowInNextTile = rows - rowsAhead;
    distanceIntoNextTile = code.mulAdd(toNextRow, -firstRowInNextTile, distance);
    distance = code.mul(toNextRow, rowsAhead);
  }
  distance = code.select(isOneRun, kLeadInOneRunBytes, distance);
}

Value Lead::get(Code &code, const Values &index) const {
  if (!distanceIntoNextTile)
    return distance;
  return code.select(code.less(index[rowAxis], firstRowInNextTile), distance, distanceIntoNextTile);
}

Value Lead::get(Code &code, const Values &index, Value pointer, int64_t bytes) const {
  if (!isInParts)
    return get(code, index);
  // The n-th piece of this window stands for piece n / kParts of part n % kParts of the next.
  constexpr int64_t kWindowBytes = kParts * kPartBytes;
  int64_t piece = std::max(bytes, kCacheLineBytes);
  Value offset = code.bitAnd(code.toAddress(pointer), kWindowBytes - 1);
  Value part = code.mul(code.bitAnd(offset, (kParts - 1) * piece), kPartBytes / piece);
  Value inPart = code.roundDown(code.shiftRight(offset, llvm::Log2_64(kParts)), piece);
  Value ahead = code.sub(code.add(code.add(part, inPart), kWindowBytes), offset);
  return code.select(isInParts, ahead, get(code, index));
}

} // namespace ridge::cpu
