#include "lib/cpu/lowering/Runs.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/IterationPoint.h"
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

const Line *Run::find(const TileRef &tile) const {
  const Line *found = llvm::find_if(lines, [&](const Line &line) { return line.tile == tile; });
  return found == lines.end() ? nullptr : found;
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
  size_t known = visits.size();
  visit.slope = isRead(visit) ? 0 : combineSlopes(visit, mayRead && !isStored);
  if (visit.slope && std::abs(*visit.slope) >= kMaxSlope)
    visit.slope.reset();
  // The nest will read this tile, so it gains nothing from cuts on the way to it.
  if (isStored && !visit.slope)
    visits.resize(known);
  return visits.emplace_back(visit).slope;
}

std::optional<int64_t> RunCutter::combineSlopes(Visit &visit, bool mayRead) {
  Operation *op = visit.tile.value.getDefiningOp();
  auto load = dyn_cast_if_present<LoadOp>(op);
  if (!isPointwise(op) || picksFromMemory(op) || (load && !mayRead))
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
  if (isa<BroadcastOp, ReshapeOp, PermuteOp, AssumeOp, arith::ExtSIOp>(op))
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

bool RunCutter::isWorthwhile() const {
  return llvm::any_of(visits, [](const Visit &visit) {
    return visit.divisor && !llvm::isPowerOf2_64(getConstant(visit.divisor).value_or(0));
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
  return isRead(visit) ? start.evaluate(visit.tile) : start.compute(visit.tile);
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
  // Sums and products stay on their lines as they wrap, but not what is widened or divided.
  SmallVector<TileRef> unwrapped = offsets;

  auto divide = [&](Value dividend, Value divisor) {
    Value bits = code.bitOr(dividend, code.bitOr(divisor, code.sub(divisor, 1)));
    bool isConstant = getConstantIntValue(divisor).has_value();
    int usable = isConstant && dividend.getType().isInteger(64) ? 62 : 31;
    isRegular = code.bitAnd(code.equal(code.shiftRight(bits, usable), 0), isRegular);
    return isConstant ? code.apply<arith::DivUIOp>(dividend, divisor)
                      : divideByMultiplying(code, dividend, divisor);
  };
  for (const Visit &visit : visits) {
    if (!visit.slope)
      continue;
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
    if (!isRead(visit) && (visit.divisor || isa<arith::ExtSIOp>(op)))
      unwrapped.push_back(getInputs(visit.tile).front());
  }

  for (const TileRef &tile : unwrapped)
    if (const Line *line = run.find(tile); line && line->slope != 0 &&
                                           line->first.getType().isInteger(32) &&
                                           !tile.value.getDefiningOp<ArangeOp>())
      isRegular = code.bitAnd(staysInRange(code, *line, length), isRegular);
  run.end = code.add(run.begin, length);
  return {run, isRegular};
}

Run RunCutter::cut(const IterationPoint &start, Value limit) const {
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
    for (const Visit &visit : visits)
      if (visit.slope)
        one.lines.push_back({visit.tile, *visit.slope, evaluate(point, visit)});
    // Otherwise LLVM may select between the two, and each run would wait for the last one's tests.
    LLVM::FenceOp::create(code, LLVM::AtomicOrdering::acquire, "singlethread");
    return flatten(one);
  };
  auto [run, isRegular] = cutIfRegular(start, limit);
  Values regular = flatten(run), chosen = code.branch(isRegular, [&] { return regular; }, cutOne);
  run.end = chosen.pop_back_val();
  // Constants stay in sight.
  for (auto [line, first] : llvm::zip_equal(run.lines, chosen))
    if (!isSplat(line.tile.value))
      line.first = first;
  return run;
}

} // namespace ridge::cpu
