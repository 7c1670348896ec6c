#include "lib/cpu/Lookahead.h"

#include "lib/cpu/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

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
    if (auto carried = dyn_cast<BlockArgument>(value))
      return Forecast(program.code, getInThisTrip)
          .get(loop.getTiedLoopYieldedValue(carried)->get());
    return {};
  };
  return Forecast(program.code, getInNextTrip).get(scalar);
}

/// The rows of a view of at most two long axes, if they are contiguous, as seen from `base`.
static std::optional<Stream> getRows(Program &program, const Access &access, Value base) {
  Code &code = program.code;
  int columnAxis = getVectorAxis(access.shape());
  int rowAxis = std::max(0, getVectorAxis(access.shape().take_front(columnAxis)));
  if (!base || access.offsets || access.constantStride(columnAxis) != 1)
    return std::nullopt;

  int64_t bytes = getElementBytes(access.type);
  // A row that starts in mid-line shares that line with the tile before it.
  return Stream{.start = code.toPointer(code.add(base, kCacheLineBytes - 1)),
                .rowStride = code.mul(program.getScalar(access.strides[rowAxis]), bytes),
                .rows = rowAxis < columnAxis ? access.shape()[rowAxis] : 1,
                .linesPerRow =
                    llvm::divideCeilSigned(access.shape()[columnAxis] * bytes, kCacheLineBytes)};
}

std::optional<Stream> Stream::ofNextTrip(Program &program, LoadOp load) {
  Access access = *Access::of(load);
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  if (!loop || !access.isView() || loop.isDefinedOutsideOfLoop(access.base))
    return std::nullopt;
  return getRows(program, access, forecastNextTrip(program, access.base, loop));
}

void Stream::prefetch(Code &code, Value line) const {
  Value row = code.bitAnd(code.shiftRight(line, llvm::Log2_64(linesPerRow)), rows - 1);
  Value column = code.mul(code.bitAnd(line, linesPerRow - 1), kCacheLineBytes);
  code.prefetch(code.advance(start, code.getI8Type(), code.mulAdd(row, rowStride, column)), 2);
}

} // namespace ridge::cpu
