#include "lib/cpu/lowering/IterationPoint.h"

#include "lib/analysis/Ranges.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/LaneAccess.h"
#include "lib/cpu/lowering/LanePattern.h"
#include "lib/cpu/lowering/Lines.h"
#include "lib/cpu/lowering/UniformDivision.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

Values IterationPoint::getIndex(const TileRef &tile) const {
  return llvm::map_to_vector<4>(tile.loops,
                                [&](int loop) { return loop < 0 ? code.index(0) : index[loop]; });
}

std::optional<int> IterationPoint::getLaneAxis(const TileRef &tile) const {
  if (!tile.dependsOn(vectorAxis))
    return std::nullopt;
  return llvm::find(tile.loops, vectorAxis) - tile.loops.begin();
}

Value IterationPoint::remember(const TileRef &tile, Value value) {
  known[tile.value].emplace_back(tile, value);
  return value;
}

Value IterationPoint::evaluate(const TileRef &tile) {
  if (!isTile(tile.value))
    return program.getScalar(tile.value);
  for (const auto &[other, value] : known[tile.value])
    if (other == tile)
      return value;
  if (const TileBuffer *buffer = program.findBuffer(tile.value); buffer && !findLine(tile))
    return remember(tile, program.arena.read(*buffer, getIndex(tile), getLanes(tile)));
  return compute(tile);
}

void IterationPoint::write(const TileBuffer &buffer, Value tile, ValueRange origin) {
  Values place = index;
  for (auto [position, first] : llvm::zip(place, origin))
    position = code.sub(position, first);
  Value value = widen(code, evaluate(tile), getElementTypeOrSelf(tile), buffer.format.element);
  program.arena.write(buffer, place, code.splat(value, lanes), isInRun);
}

Value IterationPoint::getFirstLane(const Line &line) {
  if (matchPattern(line.slope, m_Zero()))
    return line.first;
  Value distance = code.mul(code.sub(index[vectorAxis], run->begin), line.slope);
  return code.add(line.first, code.resize(distance, line.first.getType().getIntOrFloatBitWidth()));
}

Value IterationPoint::compute(const TileRef &tile) {
  if (const Line *line = findLine(tile)) {
    Value first = getFirstLane(*line);
    if (lanes == 1 || matchPattern(line->slope, m_Zero()))
      return remember(tile, first);
    unsigned bits = first.getType().getIntOrFloatBitWidth();
    return remember(tile, code.mulAdd(code.resize(code.laneNumbers(lanes), bits),
                                      code.resize(line->slope, bits), first));
  }
  Value value =
      TypeSwitch<Operation *, Value>(tile.value.getDefiningOp())
          .Case([&](ArangeOp) {
            return code.add(code.resize(getIndex(tile)[0], 32), code.laneNumbers(getLanes(tile)));
          })
          .Case([&](SplatOp splat) { return program.getScalar(splat.getSource()); })
          .Case([&](LoadOp load) { return GlobalAccess(*this, load, tile.loops).read(load); })
          .Case([&](SplitOp split) { return computeSplit(tile, split); })
          .Case([&](GatherOp gather) { return computeGather(tile, gather); })
          .Case<BroadcastOp, PermuteOp, ReshapeOp>([&](auto op) {
            if (!picksFromMemory(op))
              return evaluate(getInputs(tile).front());
            TileBuffer reshaped{TileFormat::rowMajor(op.getType()),
                                program.getBuffer(op.getSource()).offset};
            return program.arena.read(reshaped, getIndex(tile), getLanes(tile));
          })
          .Default([&](Operation *op) { return computeElementwise(tile, op); });
  return remember(tile, value);
}

/// Null unless `tile` compares a line that counts up with a scalar, in as many lanes as a register
/// has bytes. Comparing the lanes' numbers as bytes then takes one register in place of four.
Value IterationPoint::compareWithLine(const TileRef &tile, const Values &operands) {
  auto comparison = tile.value.getDefiningOp<arith::CmpIOp>();
  if (!comparison || !isOrdering(comparison) || lanes < program.machine.lanes(1))
    return {};
  const Line *line = findLine({comparison.getLhs(), tile.loops});
  if (!line || !matchPattern(line->slope, m_One()) || cpu::getLanes(operands[1]) > 1 ||
      !line->first.getType().isInteger(32))
    return {};
  Value first = getFirstLane(*line);
  auto compareNarrowly = [&] {
    arith::CmpIPredicate predicate = comparison.getPredicate();
    Value distance = code.sub(code.resize(operands[1], 64), code.resize(first, 64));
    distance = code.resize(code.min(code.max(distance, -1), lanes), 8);
    return code.createOrFold<arith::CmpIOp>(predicate, code.resize(code.laneNumbers(lanes), 8),
                                            code.splat(distance, lanes));
  };
  return code.choose(code.atMost(first, INT32_MAX - lanes), compareNarrowly,
                     [&] { return emitElementwise(code, comparison, operands)[0]; });
}

Value IterationPoint::computeElementwise(const TileRef &tile, Operation *op) {
  // A bit of an index is most often a constant vector, or the same in all lanes.
  std::optional<LanePattern> bits =
      isa<arith::AndIOp>(op) && getLanes(tile) > 1 ? LanePattern::of(*this, tile) : std::nullopt;
  if (bits && matchPattern(bits->holds, m_One()))
    return bits->materialise(code);

  Values operands;
  for (Value operand : op->getOperands())
    operands.push_back(evaluate(TileRef{operand, tile.loops}));
  if (Value result = compareWithLine(tile, operands))
    return result;
  // LLVM cannot see that a position is not negative, and would correct for its sign.
  if (APInt divisor; isa<arith::DivSIOp, arith::RemSIOp>(op) &&
                     matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
                     divisor.isStrictlyPositive() && getRange(op->getOperand(0)).isAllNonNegative())
    return isa<arith::DivSIOp>(op) ? code.apply<arith::DivUIOp>(operands[0], operands[1])
                                   : code.apply<arith::RemUIOp>(operands[0], operands[1]);
  if (program.isEnabled("lane-patterns"))
    if (Value result = emitUniformDivision(code, op, operands))
      return result;
  return emitElementwise(code, op, operands)[cast<OpResult>(tile.value).getResultNumber()];
}

Value IterationPoint::computeSplit(const TileRef &tile, SplitOp split) {
  int64_t half = tile.value == split.getSecond(), count = getLanes(tile);
  Values first = getIndex(tile);
  first.push_back(code.index(count == 1 ? half : 0));
  const TileBuffer &source = program.getBuffer(split.getSource());
  if (count == 1)
    return program.arena.read(source, first, 1);
  Value pairs = program.arena.read(source, first, 2 * count);
  return code.shuffle(pairs, pairs, count, [&](int64_t lane) { return 2 * lane + half; });
}

Value IterationPoint::computeGather(const TileRef &tile, GatherOp gather) {
  const TileBuffer &source = program.getBuffer(gather.getSource());
  Type element = program.arena.getStoredType(source);
  int axis = gather.getAxis();
  int64_t size = gather.getSource().getType().getDimSize(axis);
  TileRef indices{gather.getIndices(), tile.loops};
  std::optional<int> laneAxis = getLaneAxis(tile);

  auto readByLane = [&](IterationPoint &point) {
    Values position = getIndex(tile);
    position[axis] = code.resize(code.bitAnd(point.evaluate(indices), size - 1), 64);
    if (laneAxis && laneAxis != axis) {
      if (cpu::getLanes(position[axis]) == 1 &&
          laneAxis == getVectorAxis(gather.getSource().getType().getShape()))
        return code.load(program.arena.getPointer(source, position), element, lanes);
      // A vector may overhang the tile.
      position[*laneAxis] =
          code.bitAnd(code.add(position[*laneAxis], code.resize(code.laneNumbers(lanes), 64)),
                      gather.getType().getDimSize(*laneAxis) - 1);
    }
    Value pointers = program.arena.getPointer(source, position);
    return LaneAccess{program, pointers, cpu::getLanes(pointers), code.boolean(true)}.read(
        code.constant(element, 0));
  };
  std::optional<LanePattern> pattern =
      laneAxis == axis ? LanePattern::of(*this, indices) : std::nullopt;
  if (pattern)
    pattern = pattern->wrap(code, size);
  auto readByPattern = [&] {
    Values position = getIndex(tile);
    position[axis] = code.resize(pattern->first, 64);
    return pattern->read(program, program.arena.getPointer(source, position), element);
  };
  Value value = !pattern || !pattern->isCompact(program.machine)
                    ? readByLane(*this)
                    : code.choose(pattern->holds, readByPattern, [&] {
                        IterationPoint inBranch = *this;
                        return code.splat(readByLane(inBranch), lanes);
                      });
  return source.format.element.isInteger(1) ? code.resize(value, 1) : value;
}

} // namespace ridge::cpu
