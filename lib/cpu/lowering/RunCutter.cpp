#include "lib/cpu/lowering/RunCutter.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/UniformDivision.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

using Entry = Lines::Entry;
using Cut = Lines::Cut;

RunCutter::RunCutter(const Lines &lines, const IterationPoint &row, Value begin)
    : program(row.program), code(row.code), lines(lines), entries(lines.getEntries()), row(row),
      start{begin} {
  areInRound = lines.findNeeded(
      [](const Entry &entry) { return entry.cut != Cut::None || !entry.slopes.is(0); });
  IterationPoint point = enter(start);
  for (auto [entry, isInRound] : llvm::zip_equal(entries, areInRound)) {
    auto isKnown = [&](size_t operand) { return entries[operand].isFixed || areInRound[operand]; };
    isInRound |= !entry.tile.value.getDefiningOp<LoadOp>() && llvm::all_of(entry.operands, isKnown);
    isInRound &= !entry.isFixed;
    fixed.slopes.push_back(entry.slopes.isKinked() ? Value() : findSlope(entry, fixed));
    fixed.firsts.push_back(entry.isFixed ? evaluate(point, entry) : Value());
    if (entry.isFixed)
      start.lines.push_back({entry.tile, fixed.firsts.back(), code.index(0)});
  }
}

IterationPoint RunCutter::enter(const Run &run) const {
  IterationPoint point(program, row.index, row.vectorAxis, /*lanes=*/1, Zone::Inside);
  point.index[row.vectorAxis] = run.begin;
  point.run = &run;
  return point;
}

Value RunCutter::evaluate(IterationPoint &point, const Entry &entry) {
  return entry.isRead || entry.isStoredLoad ? point.evaluate(entry.tile)
                                            : point.compute(entry.tile);
}

/// That is the least divisor. One that divides a remainder again, as in a rotation, counts only if
/// it is much smaller.
Value RunCutter::findPeriod() const {
  constexpr int64_t kMinRunsInRemainder = 4;
  Value period;
  for (const Entry &entry : entries) {
    if (!entry.divides())
      continue;
    Value divisor = code.resize(fixed.firsts[entry.operands[1]], 64);
    bool isNested = lines.follows(entries[entry.operands[0]], std::mem_fn(&Entry::divides));
    Value most = period && isNested ? code.div(period, kMinRunsInRemainder) : period;
    period = period ? code.select(code.atMost(divisor, most), divisor, period) : divisor;
  }
  return period;
}

/// Only the active lanes may read, and only if their addresses are right.
Value RunCutter::loadByLane(const Entry &entry, const Round &round) const {
  auto loadLane = [&](ValueOrLiteral lane) {
    Run run{code.resize(code.getLane(round.begins, lane), 64)};
    for (size_t operand : entry.operands)
      run.lines.push_back(
          {entries[operand].tile, code.getLane(round.firsts[operand], lane), code.index(0)});
    IterationPoint point = enter(run);
    return evaluate(point, entry);
  };
  int64_t lanes = getLanes(round.begins);
  if (lanes == 1)
    return loadLane(0);
  Arena::Borrowing borrowing(program.arena);
  TileBuffer buffer =
      program.arena.borrow(TileFormat::rowMajor(getElementTypeOrSelf(entry.tile.value), lanes));
  code.forEachActiveLane(code.bitAnd(round.isActive, round.holds),
                         [&](Value lane) { program.arena.write(buffer, lane, loadLane(lane)); });
  return program.arena.read(buffer, {}, lanes);
}

bool RunCutter::isDividendNegative(const Entry &entry) const {
  return lines.follows(entries[entry.operands[0]], [](const Entry &source) {
    APInt constant;
    return source.tile.value.getDefiningOp<arith::SubIOp>() ||
           (matchPattern(source.tile.value, m_ConstantInt(&constant)) && constant.isNegative());
  });
}

/// Divides a vector in 32 bits, and if its dividend is unlikely to be negative, without a sign.
/// Notes whether that was right.
Value RunCutter::divideQuickly(const Entry &entry, Round &round) const {
  Operation *op = entry.tile.value.getDefiningOp();
  Value dividend = round.firsts[entry.operands[0]], divisor = round.firsts[entry.operands[1]];
  Value a = code.resize(dividend, 32), b = code.resize(divisor, 32);
  Value fits = code.bitAnd(code.less(0, divisor), code.atMost(divisor, INT32_MAX));
  Value holds = code.equal(code.resize(a, getBits(dividend)), dividend);
  Value quotient;
  if (isDividendNegative(entry)) {
    quotient = divideByMultiplying(code, code.max(a, code.sub(0, a)), b);
    quotient = code.select(code.less(a, 0), code.sub(0, quotient), quotient);
  } else {
    quotient = divideByMultiplying(code, a, b);
    holds = code.bitAnd(holds, code.atMost(0, a));
  }
  round.holds = code.bitAnd(code.bitAnd(round.holds, fits), code.allLanes(holds));
  return code.resize(isa<arith::DivSIOp>(op) ? quotient : code.sub(a, code.mul(quotient, b)),
                     getBits(dividend));
}

Value RunCutter::findSlope(const Entry &entry, const Round &round) const {
  Operation *op = entry.tile.value.getDefiningOp();
  Type type = getLoweredElement(entry.tile.value.getType());
  if (entry.slopes.isConstant())
    return code.constant(type.isInteger(32) ? type : code.getI64Type(), entry.slopes.least);
  Values first, slope;
  for (size_t operand : entry.operands) {
    first.push_back(round.firsts[operand]);
    slope.push_back(round.slopes[operand]);
  }
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? code.add(slope[0], slope[1]) : code.sub(slope[0], slope[1]);
  if (auto step = dyn_cast<AddPtrOp>(op))
    return code.mulAdd(code.resize(slope[1], 64), getPointeeBytes(step), slope[0]);
  if (isa<arith::MulIOp>(op)) {
    int factor = entries[entry.operands[1]].slopes.is(0);
    return code.mul(slope[1 - factor], first[factor]);
  }
  if (isa<math::AbsIOp>(op))
    return code.select(code.less(first[0], 0), code.sub(0, slope[0]), slope[0]);
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
    int lesser = isa<arith::MaxSIOp>(op);
    return code.select(code.less(first[0], first[1]), slope[lesser], slope[1 - lesser]);
  }
  if (isa<arith::SelectOp>(op))
    return code.select(first[0], slope[1], slope[2]);
  return code.resize(slope[0], type.getIntOrFloatBitWidth());
}

void RunCutter::evaluateLines(Round &round) const {
  int64_t lanes = getLanes(round.begins);
  // The point takes a line's vector for a scalar, and its ops work on either.
  Run run = start;
  IterationPoint point = enter(run);
  for (auto [number, entry, first] : llvm::enumerate(entries, round.firsts)) {
    if (!isInRound(number))
      continue;
    Operation *op = entry.tile.value.getDefiningOp();
    if (isa<ArangeOp>(op))
      first = round.begins;
    else if (isa<LoadOp>(op))
      first = loadByLane(entry, round);
    else if (isa<arith::DivSIOp, arith::RemSIOp>(op) && getBits(entry.tile.value) >= 32 &&
             lanes > 1 && entries[entry.operands[1]].isFixed)
      first = divideQuickly(entry, round);
    else
      first = code.splat(evaluate(point, entry), lanes);
    if (entry.slopes.isKinked())
      round.slopes[number] = findSlope(entry, round);
    run.lines.push_back({entry.tile, first, code.index(0)});
  }
}

/// At least this many steps of at most `steepest` fit into a `distance` without a sign.
static Value countSteps(VectorBuilder &code, Value distance, int64_t steepest) {
  return code.shiftRight(distance, llvm::Log2_64_Ceil(std::max<int64_t>(steepest, 1)));
}

Value RunCutter::countStepsToWrap(size_t number, const Round &round) const {
  Value first = round.firsts[number], slope = round.slopes[number];
  int64_t bits = getBits(first);
  Value distance = code.select(code.less(slope, 0), code.sub(first, llvm::minIntN(bits)),
                               code.sub(llvm::maxIntN(bits), first));
  if (!entries[number].slopes.isScaled)
    return countSteps(code, distance, entries[number].slopes.getSteepest());
  Value size = code.max(slope, code.sub(0, slope));
  Value zeros = LLVM::CountLeadingZerosOp::create(code, size, /*is_zero_poison=*/false);
  return code.shiftRight(distance, code.min(code.sub(bits, zeros), bits - 1));
}

/// A negative dividend's remainder counts up to zero, and goes on only if the quotient is zero.
Value RunCutter::countStepsToMultiple(size_t number, const Round &round) const {
  const Entry &entry = entries[number];
  auto get = [&](size_t line) {
    return getLanes(round.begins) > 1 ? code.resize(round.firsts[line], 32) : round.firsts[line];
  };
  Value dividend = get(entry.operands[0]), divisor = get(entry.operands[1]);
  Value remainder = get(number);
  if (entry.tile.value.getDefiningOp<arith::DivSIOp>())
    remainder = code.sub(dividend, code.mul(remainder, divisor));
  Value last = code.sub(divisor, 1);
  if (getLanes(round.begins) == 1 || isDividendNegative(entry))
    last = code.select(code.less(code.sub(0, divisor), dividend), last, 0);
  return code.sub(last, remainder);
}

SmallVector<size_t, 3> getSides(const Entry &entry) {
  using enum arith::CmpIPredicate;
  SmallVector<size_t, 3> operands = entry.operands;
  auto comparison = entry.tile.value.getDefiningOp<arith::CmpIOp>();
  if (comparison && llvm::is_contained({sle, sgt}, comparison.getPredicate()))
    std::swap(operands[0], operands[1]);
  return operands;
}

Value measureToKink(VectorBuilder &code, Value isLess, Value a, Value b) {
  return code.select(isLess, code.sub(code.sub(b, a), 1), code.sub(a, b));
}

Value RunCutter::countStepsToKink(size_t number, const Round &round) const {
  SmallVector<size_t, 3> operands = getSides(entries[number]);
  Value a = round.firsts[operands[0]], b = code.constant(getElementTypeOrSelf(a), 0);
  Value slope = round.slopes[operands[0]];
  int64_t steepest = entries[operands[0]].slopes.getSteepest();
  if (operands.size() > 1) {
    b = round.firsts[operands[1]];
    slope = code.sub(slope, round.slopes[operands[1]]);
    steepest += entries[operands[1]].slopes.getSteepest();
  }
  Value isLess = code.less(a, b);
  Value distance = measureToKink(code, isLess, a, b);
  Value nears = code.select(isLess, code.less(0, slope), code.less(slope, 0));
  return code.select(nears, countSteps(code, distance, steepest), -1);
}

/// Marks the lines that must not wrap in a run: those that are widened, divided, compared or an
/// access's offsets. Sums and products stay on their lines as they wrap, and so do addresses. A
/// dividend of 64 bits that `isNarrow` is far from wrapping.
static SmallVector<bool> findUnwrapped(ArrayRef<Entry> entries, bool isNarrow) {
  SmallVector<bool> result(entries.size());
  for (auto [number, entry] : llvm::enumerate(entries)) {
    bool isWide = !getElementTypeOrSelf(entry.tile.value).isInteger(32);
    result[number] = entry.isOffsets && !isWide;
    if (entry.cut == Cut::Kink || (entry.divides() && !(isWide && isNarrow)) ||
        entry.tile.value.getDefiningOp<arith::ExtSIOp>())
      for (size_t operand : entry.operands)
        result[operand] = true;
    if (auto step = entry.tile.value.getDefiningOp<AddPtrOp>(); step && !entry.isRead)
      result[entry.operands[1]] |= getBits(step.getOffset()) == 32;
  }
  return result;
}

Round RunCutter::cut(Value begins, Value limits) const {
  Round round = fixed;
  round.begins = begins;
  round.isActive = code.less(begins, limits);
  round.holds = code.boolean(true);
  evaluateLines(round);

  Value bounds = limits;
  for (const Entry &entry : entries)
    if (entry.isStoredLoad)
      bounds = findNextBound(program, entry.tile, row.vectorAxis, begins, bounds);
  Value narrow = code.sub(code.sub(bounds, begins), 1), wide;
  auto limit = [&](Value steps) {
    Value &least = getBits(steps) == 32 ? narrow : wide;
    least = least ? code.apply<arith::MinUIOp>(least, steps) : steps;
  };
  for (auto [number, entry, isUnwrapped] :
       llvm::enumerate(entries, findUnwrapped(entries, /*isNarrow=*/getLanes(begins) > 1))) {
    if (isUnwrapped && !entry.slopes.is(0) && round.firsts[number] != begins)
      limit(countStepsToWrap(number, round));
    if (entry.divides())
      limit(countStepsToMultiple(number, round));
    if (entry.cut == Cut::Kink)
      limit(countStepsToKink(number, round));
  }
  if (wide)
    limit(code.resize(code.apply<arith::MinUIOp>(wide, INT32_MAX), 32));
  round.ends = code.select(round.isActive, code.add(code.add(begins, narrow), 1), limits);
  return round;
}

} // namespace ridge::cpu
