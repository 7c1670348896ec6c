#include "lib/cpu/lowering/Runs.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/UniformDivision.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// In shorter runs, dividing and gathering whole vectors is quicker.
static constexpr int64_t kMinRunLength = 6;
/// With a larger slope, the elements would be gathered in any case.
static constexpr int64_t kMaxSlope = 1 << 20;
/// Longer runs repay their own divisions, and so do a few short ones.
static constexpr int64_t kMaxLengthInSeries = 512, kMinRunsInSeries = 4;
/// A series ends where a quotient jumps, so that must be rare.
static constexpr int64_t kMinQuotientSteps = 16;
/// Bounds the work for one nest.
static constexpr int kMaxVisits = 512;

static std::optional<int64_t> getConstant(Value tile) {
  APInt value;
  return matchPattern(tile, m_ConstantInt(&value)) ? value.trySExtValue() : std::nullopt;
}

static bool dividesByScalar(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp>(op) &&
         getElementBytes(op->getResult(0).getType()) >= 4 &&
         op->getOperand(1).getDefiningOp<SplatOp>();
}

static bool isShiftedRemainder(Value tile, bool isShifted = false) {
  Operation *op = tile.getDefiningOp();
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    return isShiftedRemainder(op->getOperand(0), /*isShifted=*/true);
  return isShifted && isa_and_present<arith::RemSIOp>(op);
}

const Line *Run::find(const TileRef &tile) const {
  const Line *found = llvm::find_if(lines, [&](const Line &line) { return line.tile == tile; });
  if (found == lines.end())
    return nullptr;
  found->isUsed = true;
  return found;
}

void RunCutter::addAccess(Operation *op, const TileRef &tile) {
  Access access = *Access::of(op);
  if (isa<LoadOp>(op))
    findSlope(tile, /*mayRead=*/true);
  if (access.offsets)
    findSlope(offsets.emplace_back(TileRef{access.offsets, tile.loops}), /*mayRead=*/true);
}

/// A stored tile is computed again. Then `mayRead` is false: the buffers of its own operands may
/// have been reused by now.
std::optional<int64_t> RunCutter::findSlope(const TileRef &tile, bool mayRead) {
  for (const Visit &visit : visits)
    if (visit.tile == tile && (visit.slope || visit.mayRead == mayRead))
      return visit.slope;
  if (++numVisits > kMaxVisits)
    return std::nullopt;

  Visit visit{tile, mayRead};
  bool isStored = program.findBuffer(tile.value) && !llvm::is_contained(defines, tile.value);
  visit.isStoredLoad = isStored && mayRead && tile.value.getDefiningOp<LoadOp>() &&
                       !tile.value.getDefiningOp<LoadOp>().getIsVolatile() && !isRead(visit);
  size_t known = visits.size();
  visit.slope = isRead(visit) ? 0 : combineSlopes(visit, mayRead && !isStored);
  if (visit.slope && std::abs(*visit.slope) >= kMaxSlope)
    visit.slope.reset();
  auto isFixed = [&](const TileRef &input) { return findLine(input).isFixed; };
  visit.isFixed = visit.slope == 0 && (isRead(visit) || llvm::all_of(getInputs(tile), isFixed));
  // The nest will read this tile, so it gains nothing from cuts on the way to it.
  if (isStored && !visit.slope)
    visits.resize(known);
  return visits.emplace_back(visit).slope;
}

std::optional<int64_t> RunCutter::combineSlopes(Visit &visit, bool mayRead) {
  Operation *op = visit.tile.value.getDefiningOp();
  auto load = dyn_cast_if_present<LoadOp>(op);
  if (!isPointwise(op) || picksFromMemory(op) || (load && !mayRead && !visit.isStoredLoad))
    return std::nullopt;
  if (isa<ArangeOp>(op))
    return visit.tile.dependsOn(axis);

  auto found = llvm::map_to_vector(getInputs(visit.tile),
                                   [&](const TileRef &input) { return findSlope(input, mayRead); });
  if (llvm::is_contained(found, std::nullopt))
    return std::nullopt;
  if (llvm::count(found, 0) == std::ssize(found)) {
    int own = llvm::find(visit.tile.loops, axis) - visit.tile.loops.begin();
    bool moves =
        load && (!Access::of(load)->isView() || Access::of(load)->constantStride(own) != 0);
    return moves ? std::nullopt : std::optional(0);
  }
  if (isRearrangement(op) || isa<AssumeOp, arith::ExtSIOp>(op))
    return found[0];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return *found[0] + (isa<arith::AddIOp>(op) ? *found[1] : -*found[1]);
  if (!isa<arith::MulIOp, arith::DivSIOp, arith::RemSIOp>(op))
    return std::nullopt;

  Value other = op->getOperand(1);
  std::optional<int64_t> constant = getConstant(other);
  if (isa<arith::MulIOp>(op))
    return constant && *constant > -kMaxSlope && *constant < kMaxSlope
               ? std::optional(*found[0] * *constant)
               : std::nullopt;
  // A small power of two gives each vector the same pattern.
  bool isShort = constant && (*constant < kMinRunLength ||
                              (llvm::isPowerOf2_64(*constant) && *constant < kCacheLineBytes));
  if (found[0] != 1 || isShort || !(constant || other.getDefiningOp<SplatOp>()))
    return std::nullopt;
  visit.divisor = other;
  return isa<arith::RemSIOp>(op);
}

const RunCutter::Visit &RunCutter::findLine(const TileRef &tile) const {
  return *llvm::find_if(getLines(), [&](const Visit &visit) { return visit.tile == tile; });
}

bool RunCutter::isWorthwhile() const {
  return llvm::any_of(visits, [](const Visit &visit) {
    return visit.divisor && !llvm::isPowerOf2_64(getConstant(visit.divisor).value_or(0));
  });
}

bool RunCutter::dependsOn(int otherAxis) const {
  return llvm::any_of(getLines(), [&](const Visit &visit) {
    return visit.tile.dependsOn(otherAxis) &&
           (isRead(visit) || isa<ArangeOp, LoadOp>(visit.tile.value.getDefiningOp()));
  });
}

Value RunCutter::areLong() const {
  VectorBuilder &code = program.code;
  Value result = code.boolean(true);
  for (const Visit &visit : visits)
    if (auto splat = visit.divisor ? visit.divisor.getDefiningOp<SplatOp>() : nullptr)
      result = code.bitAnd(code.atMost(kMinRunLength, program.getIndex(splat.getSource())), result);
  return result;
}

Value RunCutter::evaluate(IterationPoint &start, const Visit &visit) const {
  return isRead(visit) || visit.isStoredLoad ? start.evaluate(visit.tile)
                                             : start.compute(visit.tile);
}

Value RunCutter::limitToBounds(Value begin, Value limit) const {
  for (const Visit &visit : getLines())
    if (visit.isStoredLoad)
      limit = findNextBound(program, visit.tile, axis, begin, limit);
  return limit;
}

SmallVector<TileRef> RunCutter::listUnwrapped() const {
  SmallVector<TileRef> unwrapped = offsets;
  for (const Visit &visit : getLines())
    if (!isRead(visit) && (visit.divisor || visit.tile.value.getDefiningOp<arith::ExtSIOp>()))
      unwrapped.push_back(getInputs(visit.tile).front());
  return unwrapped;
}

/// An i1: whether a line of 32 bits does not wrap within `length` positions.
static Value staysInRange(VectorBuilder &code, const Line &line, Value length) {
  Value end = code.mulAdd(length, line.slope, code.resize(line.first, 64));
  return line.slope > 0 ? code.atMost(end, INT32_MAX) : code.atMost(INT32_MIN, end);
}

std::pair<Run, Value> RunCutter::cutIfRegular(IterationPoint start, Value limit) const {
  VectorBuilder &code = program.code;
  Run run{start.index[axis]};
  start.run = &run;
  Value length = code.sub(limit, run.begin), isRegular = code.boolean(true);

  auto divide = [&](Value dividend, Value divisor) {
    Value bits = code.bitOr(dividend, code.bitOr(divisor, code.sub(divisor, 1)));
    bool isConstant = getConstantIntValue(divisor).has_value();
    int usable = isConstant && dividend.getType().isInteger(64) ? 62 : 31;
    isRegular = code.bitAnd(code.equal(code.shiftRight(bits, usable), 0), isRegular);
    return isConstant ? code.apply<arith::DivUIOp>(dividend, divisor)
                      : divideByMultiplying(code, dividend, divisor);
  };
  for (const Visit &visit : getLines()) {
    Operation *op = visit.tile.value.getDefiningOp();
    Value first;
    if (isRead(visit)) {
      first = evaluate(start, visit);
    } else if (visit.divisor || dividesByScalar(op)) {
      Value dividend = run.find({op->getOperand(0), visit.tile.loops})->first;
      Value divisor = run.find({op->getOperand(1), visit.tile.loops})->first;
      Value quotient = divide(dividend, divisor);
      Value remainder = code.sub(dividend, code.mul(quotient, divisor));
      first = isa<arith::RemSIOp>(op) ? remainder : quotient;
      if (visit.divisor)
        length = code.min(length, code.resize(code.sub(divisor, remainder), 64));
    } else if (isa<LoadOp>(op)) {
      // Its address is wrong unless the divisions so far are right.
      Value unused = code.constant(getLoweredElement(visit.tile.value.getType()), 0);
      IterationPoint inBranch = start;
      first =
          code.choose(isRegular, [&] { return evaluate(inBranch, visit); }, [&] { return unused; });
    } else {
      first = evaluate(start, visit);
    }
    run.lines.push_back({visit.tile, *visit.slope, first});
  }

  for (const TileRef &tile : listUnwrapped())
    if (const Line *line = run.find(tile); line && line->slope != 0 &&
                                           line->first.getType().isInteger(32) &&
                                           !tile.value.getDefiningOp<ArangeOp>())
      isRegular = code.bitAnd(staysInRange(code, *line, length), isRegular);
  run.end = code.add(run.begin, length);
  return {run, isRegular};
}

SmallVector<bool> RunCutter::findStepping() const {
  SmallVector<TileRef> stepping;
  SmallVector<bool> result;
  for (const Visit &visit : getLines()) {
    Operation *op = visit.tile.value.getDefiningOp();
    bool steps = visit.isFixed || isa<ArangeOp>(op);
    if (!steps) {
      SmallVector<TileRef> inputs = getInputs(visit.tile);
      auto isFixed = [&](const TileRef &input) { return findLine(input).isFixed; };
      Type element = getElementTypeOrSelf(visit.tile.value);
      steps = (element.isInteger(32) || element.isInteger(64)) &&
              llvm::all_of(inputs, [&](auto &in) { return llvm::is_contained(stepping, in); }) &&
              (isa<BroadcastOp, ReshapeOp, PermuteOp, AssumeOp, arith::ExtSIOp, arith::AddIOp,
                   arith::SubIOp>(op) ||
               (isa<arith::MulIOp>(op) && llvm::any_of(inputs, isFixed)) ||
               (isa<arith::DivSIOp, arith::RemSIOp>(op) && isFixed(inputs[1])));
    }
    // A series would end after every few runs, as for `row // 2`.
    if (!visit.isFixed && !visit.divisor && isa<arith::DivSIOp, arith::RemSIOp>(op) &&
        getConstant(op->getOperand(1)).value_or(kMinQuotientSteps) < kMinQuotientSteps)
      steps = false;
    // Any other line is computed anew in each run, which cannot cut it. And where a remainder is
    // shifted and divided again, as in a rotation, long and short runs take turns.
    if (visit.divisor && (!steps || isShiftedRemainder(op->getOperand(0))))
      return {};
    if (steps)
      stepping.push_back(visit.tile);
    result.push_back(steps);
  }
  return result;
}

Value RunCutter::findSteps(Run &run, Value limit, ArrayRef<bool> isStepping) const {
  VectorBuilder &code = program.code;
  auto widen = [&](Value value) { return code.resize(value, 64); };
  auto divideSmall = [&](Value a, Value b) {
    Value divisor = code.apply<arith::MaxUIOp>(code.resize(b, 32), 1);
    return widen(LLVM::UDivOp::create(code, code.resize(a, 32), divisor));
  };
  Value length = code.sub(run.end, run.begin);
  Value count = divideSmall(code.sub(limit, run.begin), length), bits = code.index(0);
  SmallVector<const Line *> dividends;

  for (auto [visit, line, steps] : llvm::zip(getLines(), run.lines, isStepping)) {
    if (!steps || visit.isFixed)
      continue;
    Operation *op = visit.tile.value.getDefiningOp();
    unsigned width = line.first.getType().getIntOrFloatBitWidth();
    auto inputs = llvm::map_to_vector(getInputs(visit.tile),
                                      [&](const TileRef &input) { return run.find(input); });
    auto getStep = [&](const Line *input) {
      return input->step ? input->step : code.constant(input->first.getType(), 0);
    };
    if (isa<ArangeOp>(op)) {
      line.step = length;
    } else if (isa<arith::AddIOp>(op)) {
      line.step = code.add(getStep(inputs[0]), getStep(inputs[1]));
    } else if (isa<arith::SubIOp>(op)) {
      line.step = code.sub(getStep(inputs[0]), getStep(inputs[1]));
    } else if (isa<arith::MulIOp>(op)) {
      bool isFirstFixed = !inputs[0]->step;
      line.step = code.mul(getStep(inputs[isFirstFixed]), inputs[!isFirstFixed]->first);
    } else if (isa<arith::DivSIOp, arith::RemSIOp>(op)) {
      // The remainder grows by that of the step, until it would reach the divisor.
      Value first = widen(inputs[0]->first), step = widen(getStep(inputs[0]));
      Value divisor = widen(inputs[1]->first), quotient = divideSmall(step, divisor);
      Value growth = code.sub(step, code.mul(quotient, divisor));
      Value remainder = widen(line.first);
      if (isa<arith::DivSIOp>(op))
        remainder = code.sub(first, code.mul(remainder, divisor));
      Value last = code.mulAdd(code.sub(length, 1), inputs[0]->slope, remainder);
      Value more = divideSmall(code.sub(code.sub(divisor, 1), last), growth);
      count = code.select(code.equal(growth, 0), count, code.min(count, code.add(more, 1)));
      for (Value small : {first, step, divisor, code.sub(divisor, 1)})
        bits = code.bitOr(bits, small);
      dividends.push_back(inputs[0]);
      line.step = isa<arith::DivSIOp>(op) ? quotient : growth;
    } else {
      line.step = getStep(inputs[0]);
    }
    line.step = code.resize(line.step, width);
  }

  // The dividends stay below 2^31, and no line that must not wrap leaves the range of 32 bits.
  auto getLast = [&](const Line *line, Value position) {
    Value first = code.mulAdd(code.sub(count, 1), widen(line->step), widen(line->first));
    return code.mulAdd(position, line->slope, first);
  };
  for (const Line *line : dividends)
    if (line->step)
      bits = code.bitOr(bits, getLast(line, length));
  for (const TileRef &tile : listUnwrapped())
    if (const Line *line = run.find(tile);
        line && line->step && line->first.getType().isInteger(32))
      for (Value position : {code.index(0), length})
        bits = code.bitOr(bits, code.shiftRight(code.sub(getLast(line, position), INT32_MIN), 1));
  return code.select(code.equal(code.shiftRight(bits, 31), 0), count, 1);
}

Series RunCutter::cut(const IterationPoint &start, Value limit) const {
  VectorBuilder &code = program.code;
  auto flatten = [](const Run &run) {
    Values values = llvm::map_to_vector<4>(run.lines, [](const Line &line) { return line.first; });
    values.push_back(run.end);
    return values;
  };
  auto cutOne = [&] {
    Run one{start.index[axis], code.add(start.index[axis], 1)};
    IterationPoint point = start;
    point.run = &one;
    for (const Visit &visit : getLines())
      one.lines.push_back({visit.tile, *visit.slope, evaluate(point, visit)});
    // Otherwise LLVM may select between the two, and each run would wait for the last one's tests.
    LLVM::FenceOp::create(code, LLVM::AtomicOrdering::acquire, "singlethread");
    return flatten(one);
  };
  limit = limitToBounds(start.index[axis], limit);
  auto [run, isRegular] = cutIfRegular(start, limit);
  Values regular = flatten(run), chosen = code.branch(isRegular, [&] { return regular; }, cutOne);
  run.end = chosen.pop_back_val();
  // Constants stay in sight.
  for (auto [line, first] : llvm::zip_equal(run.lines, chosen))
    if (!isSplat(line.tile.value))
      line.first = first;

  SmallVector<bool> isStepping = findStepping();
  if (isStepping.empty())
    return {run, code.index(1)};
  auto getStepping = [&] {
    return llvm::make_filter_range(run.lines, [](const Line &line) { return !!line.step; });
  };
  auto extend = [&] {
    Values found{findSteps(run, limit, isStepping)};
    for (const Line &line : getStepping())
      found.push_back(line.step);
    return found;
  };
  auto leave = [&] {
    Values none{code.index(1)};
    for (auto [visit, line, steps] : llvm::zip(getLines(), run.lines, isStepping))
      if (steps && !visit.isFixed)
        none.push_back(code.constant(line.first.getType(), 0));
    return none;
  };
  Value length = code.sub(run.end, run.begin);
  Value room = code.min(code.sub(limit, run.begin), kMinRunsInSeries * kMaxLengthInSeries);
  Values found = code.branch(
      code.bitAnd(isRegular, code.atMost(code.mul(length, kMinRunsInSeries), room)), extend, leave);
  for (auto [line, step] : llvm::zip(getStepping(), ArrayRef(found).drop_front()))
    line.step = step;
  return {run, found.front()};
}

Run RunCutter::getRun(const IterationPoint &start, const Series &series, Value number,
                      Value length) const {
  VectorBuilder &code = program.code;
  Value begin = code.mulAdd(number, length, series.first.begin);
  Run run{begin, code.add(begin, length)};
  IterationPoint point = start;
  point.index[axis] = begin;
  point.run = &run;
  for (auto [visit, line] : llvm::zip(getLines(), series.first.lines)) {
    Value first = line.first;
    if (line.step)
      first = code.mulAdd(code.resize(number, first.getType().getIntOrFloatBitWidth()), line.step,
                          first);
    else if (!visit.isFixed && !isOneInteger(series.count))
      first = evaluate(point, visit);
    run.lines.push_back({line.tile, line.slope, first});
  }
  return run;
}

Value RunCutter::wrapsNowhere(const Series &series, const Run &run) const {
  VectorBuilder &code = program.code;
  SmallVector<TileRef> unwrapped = listUnwrapped();
  Value result = code.boolean(true);
  for (auto [line, own] : llvm::zip_equal(series.first.lines, run.lines))
    if (!line.step && line.slope != 0 && line.first.getType().isInteger(32) &&
        llvm::is_contained(unwrapped, line.tile) && !isOneInteger(series.count))
      result = code.bitAnd(staysInRange(code, own, code.sub(run.end, run.begin)), result);
  return result;
}

Value RunCutter::isOneRun(const Series &series, const Run &run) const {
  VectorBuilder &code = program.code;
  Value length = code.sub(series.first.end, series.first.begin), result = code.boolean(true);
  for (auto [visit, line, own] : llvm::zip(getLines(), series.first.lines, run.lines)) {
    // A stored load does not show which lines it depends on, and a slope that is computed anew has
    // only been tested for the length of one run.
    if (!line.step && (visit.isStoredLoad || line.slope != 0))
      return code.boolean(false);
    if (own.isUsed && line.step)
      result =
          code.bitAnd(code.equal(code.resize(line.step, 64), code.mul(length, line.slope)), result);
  }
  return result;
}

} // namespace ridge::cpu
