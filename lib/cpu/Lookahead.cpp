#include "lib/cpu/Lookahead.h"

#include "lib/cpu/Elementwise.h"
#include "lib/cpu/EntryPoint.h"
#include "lib/cpu/GlobalAccess.h"

using namespace mlir;

namespace ridge::cpu {

/// About what memory delivers to one core while one miss is under way.
static constexpr int64_t kNearPrefetchBytes = 4096;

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

static Value forecastNextProgram(Program &program, Value scalar) {
  bool dependsOnId = false;
  auto getInNextProgram = [&](Value value) -> Value {
    if (auto id = value.getDefiningOp<ProgramIdOp>()) {
      dependsOnId = true;
      return program.readPlace(offsetof(ProgramPlace, nextId), id.getAxis());
    }
    bool isFixed = isa<BlockArgument>(value) || value.getDefiningOp<NumProgramsOp>();
    return isFixed ? program.getScalar(value) : Value();
  };
  Value next = Forecast(program.code, getInNextProgram).get(scalar);
  return dependsOnId ? next : Value();
}

/// The base address that a view will have the next time that this thread runs `load`: in the next
/// trip of the loop around it, or else in the next program.
static Value forecastBase(Program &program, LoadOp load) {
  Value base = Access::of(load)->base;
  Operation *around = load->getParentOfType<LoopLikeOpInterface>();
  if (!around)
    return forecastNextProgram(program, base);
  auto loop = dyn_cast<scf::ForOp>(around);
  return loop && !loop.isDefinedOutsideOfLoop(base) ? forecastNextTrip(program, base, loop)
                                                    : Value();
}

Value getPrefetchDistance(Program &program, PrefetchPlan::Prefetch prefetch) {
  Code &code = program.code;
  Access access = *Access::of(prefetch.load);
  ArrayRef<int64_t> shape = access.shape();
  int columnAxis = getVectorAxis(shape), rowAxis = getVectorAxis(shape.take_front(columnAxis));
  int64_t bytes = getElementBytes(access.type), rowBytes = shape[columnAxis] * bytes;
  Value next = forecastBase(program, prefetch.load);
  if (!next)
    return {};
  Value toNextTile = code.sub(next, program.getScalar(access.base));
  if (prefetch.isInLaterPass)
    return toNextTile;
  if (rowBytes > kNearPrefetchBytes)
    return code.index(kNearPrefetchBytes);
  bool hasRows = rowAxis >= 0 && shape[rowAxis] > 1;
  Value toNextRow =
      hasRows ? code.mul(program.getScalar(access.strides[rowAxis]), bytes) : toNextTile;
  return code.mul(toNextRow, kNearPrefetchBytes / rowBytes);
}

std::optional<Stream> Stream::ofNextTrip(Program &program, LoadOp load) {
  Code &code = program.code;
  Access access = *Access::of(load);
  ArrayRef<int64_t> shape = access.shape();
  int columnAxis = getVectorAxis(shape), rowAxis = getVectorAxis(shape.take_front(columnAxis));
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  if (!loop || !access.isView() || (access.offsets && !loop.isDefinedOutsideOfLoop(access.offsets)))
    return std::nullopt;
  // Columns that come from offsets are most often a range that wraps.
  std::optional<int64_t> stride = access.constantStride(columnAxis);
  Value next =
      stride == 1 || (stride == 0 && access.offsets) ? forecastBase(program, load) : Value();
  if (!next)
    return std::nullopt;

  int64_t rows = rowAxis < 0 ? 1 : shape[rowAxis];
  auto getRowAddress = [&](int64_t row) {
    Point point(program, Values(shape.size(), code.index(0)), columnAxis);
    if (rows > 1)
      point.index[rowAxis] = code.index(row);
    return code.toAddress(GlobalAccess(point, load).getPointer());
  };
  Value first = getRowAddress(0), advance = code.sub(next, program.getScalar(access.base));
  // A row that starts in mid-line shares that line with the tile before it.
  return Stream{.start = code.toPointer(code.add(code.add(first, advance), kCacheLineBytes - 1)),
                .rowStride = code.sub(getRowAddress(1), first),
                .rows = rows,
                .linesPerRow = llvm::divideCeilSigned(
                    shape[columnAxis] * getElementBytes(access.type), kCacheLineBytes)};
}

void Stream::prefetch(Code &code, Value line) const {
  Value row = code.bitAnd(code.shiftRight(line, llvm::Log2_64(linesPerRow)), rows - 1);
  Value column = code.mul(code.bitAnd(line, linesPerRow - 1), kCacheLineBytes);
  code.prefetch(code.advance(start, code.getI8Type(), code.mulAdd(row, rowStride, column)), 2);
}

} // namespace ridge::cpu
