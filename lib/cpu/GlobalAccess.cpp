#include "lib/cpu/GlobalAccess.h"

#include "lib/cpu/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

GlobalAccess::GlobalAccess(Point &point, Operation *op, ArrayRef<int> loops)
    : point(point), program(point.program), code(point.code), access(*Access::of(op)),
      element(getLoweredElement(access.type)) {
  tile.loops.assign(loops);
}

GlobalAccess::GlobalAccess(Point &point, Operation *op)
    : GlobalAccess(point, op, TileRef::of(op->getOperand(0)).loops) {}

bool GlobalAccess::hasBounds() const {
  Access unmasked = access;
  unmasked.mask = nullptr;
  return unmasked.isMasked() || point.isStreaming;
}

Span GlobalAccess::getSpan() {
  std::optional<int> laneAxis = point.getLaneAxis(tile);
  Span span{code.index(0), code.index(1)};
  Value isRowOn = code.boolean(true);
  for (auto [axis, position] : llvm::enumerate(point.getIndex(tile))) {
    Value lower = program.getIndex(access.lower[axis]),
          upper = program.getIndex(access.upper[axis]);
    if (laneAxis == axis) {
      span = {lower, upper};
      continue;
    }
    if (access.hasLowerBound(axis))
      isRowOn = code.bitAnd(isRowOn, code.atMost(lower, position));
    if (access.hasUpperBound(axis))
      isRowOn = code.bitAnd(isRowOn, code.less(position, upper));
  }
  return {span.begin, code.select(isRowOn, span.end, 0)};
}

Value GlobalAccess::getMask() {
  Value mask = access.mask ? evaluate(access.mask) : code.boolean(true);
  if (point.zone == Zone::Inside || !hasBounds())
    return mask;

  Span span = getSpan();
  std::optional<int> laneAxis = point.getLaneAxis(tile);
  Value first = laneAxis ? point.index[point.vectorAxis] : code.index(0);
  Value lanes = code.laneNumbers(point.getLanes(tile));
  auto fromFirst = [&](Value bound) { return code.resize(code.sub(bound, first), 32); };
  if (laneAxis && (access.hasLowerBound(*laneAxis) || point.isStreaming))
    mask = code.bitAnd(mask, code.atMost(fromFirst(span.begin), lanes));
  return code.bitAnd(code.less(lanes, fromFirst(span.end)), mask);
}

/// Without `offsets`, the lanes are adjacent.
GlobalAccess::Lanes GlobalAccess::locate() {
  int64_t lanes = point.getLanes(tile);
  if (!access.isView()) {
    Value addresses = code.splat(evaluate(access.base), lanes), first = code.getLane(addresses, 0);
    return {code.toPointer(first), lanes > 1 ? code.sub(addresses, first) : Value(),
            code.getI8Type()};
  }

  Value shared = code.index(0), varying;
  for (auto [stride, position] : llvm::zip_equal(access.strides, point.getIndex(tile)))
    shared = code.add(shared, code.mul(position, program.getScalar(stride)));
  if (access.offsets) {
    Value offsets = evaluate(access.offsets);
    if (getLanes(offsets) == 1)
      shared = code.add(shared, code.resize(offsets, 64));
    else
      varying = offsets;
  }
  if (int axis = point.getLaneAxis(tile).value_or(0); lanes > 1) {
    std::optional<int64_t> stride = access.constantStride(axis);
    if (stride != (varying ? 0 : 1)) {
      Value steps = code.mul(code.resize(code.laneNumbers(lanes), 64),
                             program.getScalar(access.strides[axis]));
      varying = varying ? code.add(code.resize(varying, 64), steps) : steps;
    }
  }
  return {code.advance(code.toPointer(program.getScalar(access.base)), element, shared), varying,
          element};
}

Value GlobalAccess::getPointer() { return locate().base; }

void GlobalAccess::prefetch(Value distance, int level) {
  Value ahead = code.advance(getPointer(), code.getI8Type(), distance);
  for (int64_t at = 0; at < point.lanes * getElementBytes(element); at += kCacheLineBytes)
    code.prefetch(code.advance(ahead, code.getI8Type(), at), level);
}

/// A row that is off may lie on an unmapped page, where even a masked move takes hundreds of
/// cycles.
Value GlobalAccess::avoidWildRow(Value pointer) {
  if (point.zone == Zone::Inside || point.lanes == 1 || access.shape().size() == 1 || !hasBounds())
    return pointer;
  return code.select(code.less(0, getSpan().end), pointer, program.arena.getBase());
}

Values GlobalAccess::dispatch(function_ref<Values(LaneAccess)> perform) {
  auto [base, offsets, unit] = locate();
  LaneAccess lanes{program, base, point.getLanes(tile), getMask()};
  if (!offsets) {
    lanes.pointers = avoidWildRow(base);
    return perform(lanes);
  }

  auto performAt = [&](Value offset) {
    lanes.pointers = code.advance(base, unit, offset);
    return perform(lanes);
  };
  Value first = code.getLane(offsets, 0), areAdjacent = code.boolean(true);
  if (program.facts.getRuns(access, *point.getLaneAxis(tile)).contiguous < lanes.lanes) {
    Value steps =
        code.resize(code.laneNumbers(lanes.lanes), first.getType().getIntOrFloatBitWidth());
    steps = code.mul(steps, getElementBytes(element) / getElementBytes(unit));
    areAdjacent = code.allLanes(code.equal(offsets, code.add(first, steps)));
  }
  return code.branch(
      areAdjacent, [&] { return performAt(first); }, [&] { return performAt(offsets); });
}

Value GlobalAccess::read(LoadOp load) {
  Value other = load.getOther() ? evaluate(load.getOther()) : code.constant(element, 0);
  if (point.zone == Zone::Outside && hasBounds())
    return other;
  return dispatch([&](LaneAccess lanes) {
    lanes.isVolatile = load.getIsVolatile();
    return Values{lanes.read(other)};
  })[0];
}

void GlobalAccess::write(Value value) {
  dispatch([&](const LaneAccess &lanes) {
    if (point.isStreaming)
      lanes.stream(value);
    else
      lanes.write(value);
    return Values();
  });
}

} // namespace ridge::cpu
