#include "lib/cpu/lowering/GlobalAccess.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/Window.h"
#include "lib/cpu/transforms/ParallelAxis.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

Value findNextBound(ProgramEmitter &program, const TileRef &tile, int axis, Value position,
                    Value limit) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(tile.value.getDefiningOp());
  for (auto [loop, lower, upper] : llvm::zip(tile.loops, access.lower, access.upper)) {
    if (loop != axis)
      continue;
    for (Value given : {lower, upper}) {
      Value bound = code.resize(program.getScalar(given),
                                getElementTypeOrSelf(position).getIntOrFloatBitWidth());
      limit = code.select(code.less(position, bound), code.min(bound, limit), limit);
    }
  }
  return limit;
}

GlobalAccess::GlobalAccess(IterationPoint &point, Operation *op, ArrayRef<int> loops)
    : point(point), program(point.program), code(point.code), op(op), access(*Access::of(op)),
      element(getLoweredElement(access.type)) {
  tile.loops.assign(loops);
  if (access.offsets && (line = point.findLine({access.offsets, tile.loops})))
    access.offsets = nullptr;
  const Line *addresses = access.isView() ? nullptr : point.findLine({access.base, tile.loops});
  if (addresses && getConstantIntValue(addresses->slope) == getElementBytes(element))
    pointerLine = addresses;
}

GlobalAccess::GlobalAccess(IterationPoint &point, Operation *op)
    : GlobalAccess(point, op, TileRef::of(op->getOperand(0)).loops) {}

bool GlobalAccess::hasBounds() const {
  Access unmasked = access;
  unmasked.mask = nullptr;
  return unmasked.isMasked() || point.isNonTemporal;
}

RowRange GlobalAccess::getRowRange() {
  if (std::optional<int> axis = point.getLaneAxis(tile))
    return {program.getIndex(access.lower[*axis]), program.getIndex(access.upper[*axis])};
  return {code.index(0), code.index(1)};
}

Value GlobalAccess::isRowOn() {
  Value isOn = code.boolean(true);
  if (point.areRowsOn)
    return isOn;
  for (auto [axis, position] : llvm::enumerate(point.getIndex(tile))) {
    if (point.getLaneAxis(tile) == axis)
      continue;
    if (access.hasLowerBound(axis))
      isOn = code.bitAnd(isOn, code.atMost(program.getIndex(access.lower[axis]), position));
    if (access.hasUpperBound(axis))
      isOn = code.bitAnd(isOn, code.less(position, program.getIndex(access.upper[axis])));
  }
  return isOn;
}

Value GlobalAccess::getMask() {
  Value mask = access.mask ? evaluate(access.mask) : code.boolean(true);
  if (point.isInRun && point.getLanes(tile) > 1)
    mask = code.bitAnd(mask, point.isInRun);
  if (point.zone == Zone::Inside || !hasBounds())
    return mask;

  RowRange span = getRowRange();
  std::optional<int> laneAxis = point.getLaneAxis(tile);
  Value first = laneAxis ? point.index[point.vectorAxis] : code.index(0);
  // Lanes are compared at their own width, which spares packing the masks of several registers.
  int64_t count = point.getLanes(tile);
  unsigned bits =
      count > program.machine.lanes(4) ? std::min(8 * getElementBytes(element), 32U) : 32;
  Value lanes = code.resize(code.laneNumbers(count), bits);
  auto fromFirst = [&](Value bound) {
    Value distance = code.sub(bound, first);
    return code.resize(bits < 32 ? code.min(code.max(distance, 0), count) : distance, bits);
  };
  if (laneAxis && (access.hasLowerBound(*laneAxis) || point.isNonTemporal))
    mask = code.bitAnd(mask, code.atMost(fromFirst(span.begin), lanes));
  return code.bitAnd(code.less(lanes, fromFirst(code.select(isRowOn(), span.end, 0))), mask);
}

std::optional<int64_t> GlobalAccess::getLaneStride() const {
  std::optional<int64_t> stride = access.constantStride(*point.getLaneAxis(tile));
  std::optional<int64_t> slope = line ? getConstantIntValue(line->slope) : 0;
  return stride && slope ? std::optional(*stride + *slope) : std::nullopt;
}

bool GlobalAccess::areLanesKnownAdjacent() const {
  if (access.isView() && !access.offsets)
    return getLaneStride() == 1;
  int axis = *point.getLaneAxis(tile);
  return program.plan.facts.getRuns(access, axis).contiguous >=
         (point.isAligned() ? point.lanes : access.shape()[axis]);
}

std::pair<Value, Value> GlobalAccess::locateByStrides() {
  Value toRow = code.index(0), inRow = code.index(0);
  if (line)
    inRow = code.mulAdd(code.sub(point.index[point.vectorAxis], point.run->begin), line->slope,
                        code.resize(line->first, 64));
  for (auto [axis, stride, position] : llvm::enumerate(access.strides, point.getIndex(tile))) {
    Value &offset = point.getLaneAxis(tile) == axis ? inRow : toRow;
    offset = code.add(offset, code.mul(position, program.getScalar(stride)));
  }
  return {code.advance(toShiftedPointer(program.getScalar(access.base)), element, toRow), inRow};
}

/// Without `offsets`, the lanes are adjacent.
GlobalAccess::LaneAddresses GlobalAccess::locate() {
  int64_t lanes = point.getLanes(tile);
  if (pointerLine)
    return {toShiftedPointer(point.getFirstLane(*pointerLine)), Value(), element};
  if (!access.isView()) {
    Value addresses = code.splat(evaluate(access.base), lanes), first = code.getLane(addresses, 0);
    return {toShiftedPointer(first), lanes > 1 ? code.sub(addresses, first) : Value(),
            code.getI8Type()};
  }

  auto [row, shared] = locateByStrides();
  Value varying;
  if (access.offsets) {
    Value offsets = evaluate(access.offsets);
    if (getLanes(offsets) == 1)
      shared = code.add(shared, code.resize(offsets, 64));
    else
      varying = offsets;
  }
  if (lanes > 1 && getLaneStride() != (varying ? 0 : 1)) {
    Value stride = program.getScalar(access.strides[*point.getLaneAxis(tile)]);
    Value steps = code.mul(code.resize(code.laneNumbers(lanes), 64),
                           code.add(stride, line ? line->slope : code.index(0)));
    varying = varying ? code.add(code.resize(varying, 64), steps) : steps;
  }
  return {code.advance(row, element, shared), varying, element};
}

Value GlobalAccess::getPointer() { return locate().base; }

Value GlobalAccess::getAddresses() {
  auto [base, offsets, unit] = locate();
  offsets = code.resize(offsets ? offsets : code.laneNumbers(point.getLanes(tile)), 64);
  return code.mulAdd(offsets, getElementBytes(unit), code.toAddress(base));
}

void GlobalAccess::prefetch(const PrefetchPlan::Prefetch &plan, const PrefetchDistance &lookahead) {
  constexpr int64_t kShares = PrefetchPlan::kShares;
  int64_t stride = getLaneStride().value_or(1);
  int64_t bytes = point.lanes * stride * getElementBytes(element);
  Value distance = lookahead.get(code, point.index, getPointer(), bytes);
  auto prefetchBytes = [&](Value start, int64_t count) {
    code.when(lookahead.isNeeded(code), [&] {
      Value ahead = code.advance(start, code.getI8Type(), distance);
      for (int64_t at = 0; at < count; at += kCacheLineBytes)
        code.prefetch(code.advance(ahead, code.getI8Type(), at), 1);
    });
  };
  // Vectors that do not start on a cache line reach into one more.
  if (lookahead.hasScatteredRows() &&
      (point.zone == Zone::Edge || point.lanes == access.shape().back()))
    prefetchBytes(code.advance(getPointer(), code.getI8Type(), bytes - 1), 1);
  if (plan.numShares == kShares)
    return prefetchBytes(getPointer(), bytes);

  IterationPoint inShare(program, point.index, point.vectorAxis);
  Value &column = inShare.index[point.vectorAxis];
  column = code.mulAdd(column, plan.numShares, code.mul(getRowRange().end, plan.firstShare));
  column = code.apply<arith::ShRSIOp>(column, llvm::Log2_64(kShares));
  prefetchBytes(GlobalAccess(inShare, plan.load).getPointer(),
                llvm::divideCeilSigned(bytes * plan.numShares, kShares));
  // A masked load at the row's edge also waits for the cache lines that are masked off, which no
  // share covers.
  if (plan.firstShare == 0 && point.zone == Zone::Edge)
    prefetchBytes(getPointer(), bytes + kCacheLineBytes);
}

/// A row that is wholly masked off may lie on an unmapped page, where even a masked access takes
/// hundreds of cycles. Such an access is aimed elsewhere.
Value GlobalAccess::redirectMaskedRow(Value pointer) {
  if (point.zone == Zone::Inside || point.lanes == 1)
    return pointer;
  return code.select(isRowOn(), pointer, program.getDummyPointer());
}

std::optional<int64_t> GlobalAccess::findSmallStride() {
  if (!access.isView() || access.offsets || point.getLanes(tile) == 1 ||
      !LaneAccess::hasMaskedMoves(program.machine, element))
    return std::nullopt;
  int64_t stride = getLaneStride().value_or(0);
  return stride > 1 && stride <= kMaxSmallStride ? std::optional(stride) : std::nullopt;
}

/// The access to all elements from the first lane to the last, with those between them off.
LaneAccess GlobalAccess::includeGaps(int64_t stride) {
  int64_t lanes = point.getLanes(tile);
  Value off = code.splat(code.boolean(false), lanes);
  Value mask = code.shuffle(code.splat(getMask(), lanes), off, lanes * stride, [&](int64_t lane) {
    return lane % stride == 0 ? lane / stride : lanes;
  });
  return {program, redirectMaskedRow(getPointer()), lanes * stride, mask};
}

/// Whether the offsets are loaded for each lane, and at most something common is added to them.
/// Such lanes are so rarely adjacent that a test does not pay.
bool GlobalAccess::hasLoadedOffsets() {
  Value offsets = access.offsets ? stripExtension(access.offsets) : Value();
  if (auto sum = offsets ? offsets.getDefiningOp<arith::AddIOp>() : nullptr;
      sum && !program.findBuffer(sum)) {
    auto varying = llvm::filter_to_vector(sum->getOperands(),
                                          [&](Value term) { return getLanes(evaluate(term)) > 1; });
    offsets = varying.size() == 1 ? stripExtension(varying[0]) : Value();
  }
  return offsets && offsets.getDefiningOp<LoadOp>() && getLaneStride() == 0 &&
         guessSpread({offsets, tile.loops}, point.vectorAxis) == Spread::Far;
}

Values GlobalAccess::dispatch(function_ref<Values(LaneAccess)> perform) {
  auto [base, offsets, unit] = locate();
  LaneAccess lanes{program, base, point.getLanes(tile), getMask()};
  if (!offsets) {
    lanes.pointers = redirectMaskedRow(base);
    return perform(lanes);
  }

  auto performAt = [&](Value offset) {
    lanes.pointers = code.advance(base, unit, offset);
    return perform(lanes);
  };
  Value first = code.getLane(offsets, 0), areAdjacent = code.boolean(true);
  if (!areLanesKnownAdjacent() && hasLoadedOffsets()) {
    areAdjacent = code.boolean(false);
  } else if (!areLanesKnownAdjacent()) {
    Value steps =
        code.resize(code.laneNumbers(lanes.lanes), first.getType().getIntOrFloatBitWidth());
    steps = code.mul(steps, getElementBytes(element) / getElementBytes(unit));
    areAdjacent = code.allLanes(
        code.bitOr(code.equal(offsets, code.add(first, steps)), code.bitNot(lanes.mask)));
    if (first.getType().isInteger(32))
      areAdjacent = code.bitAnd(areAdjacent, code.atMost(first, INT32_MAX - (lanes.lanes - 1)));
  }
  return code.branch(
      areAdjacent, [&] { return performAt(first); }, [&] { return performAt(offsets); });
}

std::optional<LanePattern> GlobalAccess::findPattern() {
  if (!access.isView() || point.getLanes(tile) == 1 || !program.isEnabled("lane-patterns"))
    return std::nullopt;
  std::optional<int64_t> stride = getLaneStride();
  if (!stride || std::abs(*stride) > kMaxSmallStride || (stride == 1 && areLanesKnownAdjacent()))
    return std::nullopt;
  std::optional<LanePattern> offsets =
      access.offsets ? LanePattern::of(point, TileRef{access.offsets, tile.loops})
                     : LanePattern::uniform(code, code.index(0), point.lanes);
  return offsets ? std::optional(offsets->widen(code, *stride)) : std::nullopt;
}

Value GlobalAccess::locateFirst(const LanePattern &pattern) {
  auto [row, inRow] = locateByStrides();
  return code.advance(row, element, code.add(inRow, pattern.first));
}

/// Where the divisions lie that a tile is computed with: in its own nest, or behind stored tiles.
enum Divisions : uint8_t { kFused = 1, kStored = 2 };

static unsigned findDivisions(ProgramEmitter &program, Value tile) {
  llvm::SmallSetVector<std::pair<Value, unsigned>, 16> sources;
  sources.insert({tile, kFused});
  unsigned found = 0;
  for (size_t next = 0; next < sources.size(); ++next) {
    auto [value, place] = sources[next];
    Operation *op = value.getDefiningOp();
    if (!isPointwise(op) || isa<LoadOp>(op))
      continue;
    place = program.findBuffer(value) ? unsigned{kStored} : place;
    found |= isa<arith::DivSIOp, arith::RemSIOp>(op) ? place : 0;
    for (Value operand : op->getOperands())
      sources.insert({operand, place});
  }
  return found;
}

/// Whether a scalar is an odd multiple of `unit`, or an even one.
static std::optional<bool> isOdd(Value scalar, int64_t unit, const AxisAnalysis &facts,
                                 int depth = 8) {
  if (std::optional<int64_t> constant = getConstantIntValue(scalar))
    return *constant % 2 != 0;
  if (facts.get(scalar, 0).divisibility >= 2 * unit)
    return false;
  Operation *op = scalar.getDefiningOp();
  if (depth == 0 || !isa_and_present<AddPtrOp, arith::AddIOp, arith::ExtSIOp>(op))
    return std::nullopt;
  std::optional<bool> first = isOdd(op->getOperand(0), unit, facts, depth - 1);
  if (!first || op->getNumOperands() == 1)
    return first;
  std::optional<bool> second = isOdd(op->getOperand(1), 1, facts, depth - 1);
  return second ? std::optional(*first != *second) : std::nullopt;
}

std::optional<bool> GlobalAccess::findParity() const {
  const AxisAnalysis &facts = program.plan.facts;
  auto isEven = [&](Value stride) { return isOdd(stride, 1, facts) == false; };
  if (access.offsets || line || getLaneStride() != 2 || !llvm::all_of(access.strides, isEven))
    return std::nullopt;
  return isOdd(access.base, getElementBytes(element), facts);
}

void GlobalAccess::prefetchLaterRun() {
  // A mask most often joins or pads rows that follow each other, which the processor prefetches.
  if (!line || !line->lookahead || access.mask || getLaneStride() != 1)
    return;
  Value later = code.advance(getPointer(), element, line->lookahead);
  for (int64_t at = 0; at < point.lanes * getElementBytes(element); at += kCacheLineBytes)
    code.prefetch(code.advance(later, code.getI8Type(), at), 1);
}

Value GlobalAccess::read(LoadOp load) {
  Value other = load.getOther() ? evaluate(load.getOther()) : code.constant(element, 0);
  if ((point.zone == Zone::Outside && hasBounds()) ||
      (access.mask && matchPattern(evaluate(access.mask), m_Zero())))
    return other;
  prefetchLaterRun();
  std::optional<LanePattern> pattern = findPattern();
  if (!pattern || !pattern->isCompact(program.machine))
    return readWithoutPattern(load, other);

  bool areAdjacent = pattern->areAdjacent();
  // Comparing the offsets costs less than dividing again to find the first.
  if (areAdjacent && access.offsets && !point.run &&
      findDivisions(program, access.offsets) == kStored)
    return readWithoutPattern(load, other);

  Value mask = getMask();
  bool isOneElement = pattern->getSpan() == 0;
  auto readByPattern = [&] {
    Value pointer = locateFirst(*pattern);
    if (areAdjacent)
      return LaneAccess{program, redirectMaskedRow(pointer), point.lanes, mask}.read(other);
    if (!isOneElement)
      return pattern->read(program, pointer, element, findParity());
    Value isAnyOn = code.bitNot(code.equal(code.maskBits(mask), 0));
    Value one = LaneAccess{program, pointer, 1, isAnyOn}.read(code.constant(element, 0));
    return code.splat(code.select(mask, one, other), point.lanes);
  };
  // Any other pattern reads between its lanes too, so they must all be on.
  Value applies = isOneElement || areAdjacent ? pattern->holds
                                              : code.bitAnd(code.allLanes(mask), pattern->holds);
  return code.choose(applies, readByPattern, [&] {
    // What one branch evaluates, the code after both cannot use.
    IterationPoint inBranch = point;
    return GlobalAccess(inBranch, load, tile.loops).readWithoutPattern(load, other);
  });
}

static bool isSameForAllPrograms(Value scalar) {
  SetVector<Operation *> sources;
  BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  return !scalar.getDefiningOp() || (succeeded(getBackwardSlice(scalar, &sources, options)) &&
                                     llvm::none_of(sources, llvm::IsaPred<ProgramIdOp, LoadOp>));
}

/// A register that is wholly masked off takes hundreds of cycles if it lies beyond the last page of
/// an array. In a row that every program reads, as a norm's weights, it aims at the first instead.
Value GlobalAccess::readInRegisters(const LaneAccess &lanes, Value other) {
  int64_t count = program.machine.lanes(getElementBytes(element)), next = 0;
  if (point.zone != Zone::Edge || lanes.lanes <= count || getLanes(lanes.pointers) > 1 ||
      !access.isView() || access.offsets || !access.hasUpperBound(*point.getLaneAxis(tile)) ||
      !LaneAccess::hasMaskedMoves(program.machine, element) || !isSameForAllPrograms(access.base))
    return lanes.read(other);
  Value left = code.sub(getRowRange().end, point.index[point.vectorAxis]);
  Values operands{code.splat(lanes.mask, lanes.lanes), code.splat(other, lanes.lanes)};
  return code.inPieces(operands, count, [&](const Values &piece) {
    int64_t first = std::exchange(next, next + count);
    Value pointer =
        code.advance(lanes.pointers, element, code.select(code.less(first, left), first, 0));
    return LaneAccess{program, pointer, count, piece[0]}.read(piece[1]);
  });
}

/// Null if a gather is as good as anything.
Value GlobalAccess::readScattered(const LaneAccess &lanes, Value other) {
  auto spread = lanes.pointers.getDefiningOp<LLVM::GEPOp>();
  Value base = spread.getBase(), offsets = spread.getDynamicIndices().front();
  if (access.offsets && getLanes(evaluate(access.offsets)) > 1) {
    if (guessSpread({access.offsets, tile.loops}, point.vectorAxis) == Spread::Far)
      return point.zone == Zone::Inside && matchPattern(lanes.mask, m_One())
                 ? lanes.readByLane(other)
                 : Value();
    return getLaneStride() == 0
               ? readThroughWindows({program, base, lanes.lanes, lanes.mask}, offsets, other)
               : Value();
  }
  if (!matchPattern(lanes.mask, m_One()))
    return {};
  // Evenly spaced lanes need no vector of addresses, and a load for each is quicker than a gather.
  Value stride = code.add(program.getScalar(access.strides[*point.getLaneAxis(tile)]),
                          line ? line->slope : code.index(0));
  // An addition for each lane would make a chain that takes longer than the loads.
  constexpr int64_t kLanesPerBase = 4;
  auto readApart = [&] {
    Value first = base;
    return readEach(code, element, point.lanes, [&](int64_t lane) {
      if (lane > 0 && lane % kLanesPerBase == 0)
        first = code.advance(first, element, code.mul(stride, kLanesPerBase));
      return code.advance(first, element, code.mul(stride, lane % kLanesPerBase));
    });
  };
  // A tensor that is broadcast has a stride of zero.
  return code.choose(
      code.equal(stride, 0), [&] { return code.splat(code.load(base, element), point.lanes); },
      readApart);
}

Value GlobalAccess::readWithoutPattern(LoadOp load, Value other) {
  if (std::optional<int64_t> stride = findSmallStride()) {
    int64_t lanes = point.getLanes(tile);
    Value all = includeGaps(*stride).read(code.constant(element, 0));
    Value picked = code.shuffle(all, all, lanes, [&](int64_t lane) { return lane * *stride; });
    return code.select(getMask(), picked, other);
  }
  return dispatch([&](LaneAccess lanes) {
    if (getLanes(lanes.pointers) > 1 && access.isView() && program.isEnabled("lane-patterns"))
      if (Value value = readScattered(lanes, other))
        return Values{value};
    lanes.isVolatile = load.getIsVolatile();
    lanes.isInHalves = point.readsHalfLines;
    return Values{readInRegisters(lanes, other)};
  })[0];
}

void GlobalAccess::write(Value value) {
  std::optional<LanePattern> pattern =
      access.offsets && !point.isNonTemporal ? findPattern() : std::nullopt;
  if (pattern && pattern->areAdjacent()) {
    Value mask = getMask();
    auto writeByPattern = [&] {
      LaneAccess{program, redirectMaskedRow(locateFirst(*pattern)), point.lanes, mask}.write(value);
    };
    return code.when(pattern->holds, writeByPattern, [&] {
      IterationPoint inBranch = point;
      GlobalAccess(inBranch, op, tile.loops).writeLanes(value);
    });
  }
  std::optional<int64_t> stride = findSmallStride();
  if (!stride)
    return writeLanes(value);
  value = code.splat(value, point.lanes);
  if (program.machine.hasAvx512())
    return includeGaps(*stride).write(code.shuffle(value, value, point.lanes * *stride,
                                                   [&](int64_t lane) { return lane / *stride; }));
  // A masked store of AVX2 can cost more than one store for each lane.
  auto writeEach = [&] {
    Value first = getPointer();
    for (int64_t lane : llvm::seq(point.lanes))
      code.store(code.advance(first, element, lane * *stride), code.getLane(value, lane));
  };
  code.when(code.allLanes(getMask()), writeEach, [&] { writeLanes(value); });
}

void GlobalAccess::writeLanes(Value value) {
  dispatch([&](const LaneAccess &lanes) {
    if (point.isNonTemporal)
      lanes.writeNonTemporally(value);
    else
      lanes.write(value);
    return Values();
  });
}

} // namespace ridge::cpu
