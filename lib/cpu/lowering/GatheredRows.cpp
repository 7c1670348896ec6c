#include "lib/cpu/lowering/GatheredRows.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/runtime/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

static constexpr size_t kMaxSteps = 32;

std::optional<ArrayRange> ArrayRange::of(ProgramEmitter &program, Value pointer) {
  llvm::SmallBitVector origins = getOrigins(pointer);
  if (origins.count() != 1 || mayComeFromInteger(pointer))
    return std::nullopt;
  Value begin = program.readArgument(origins.find_first(), offsetof(Argument, begin));
  Value end = program.readArgument(origins.find_first(), offsetof(Argument, end));
  return ArrayRange{begin, program.code.sub(end, begin)};
}

Value ArrayRange::peek(VectorBuilder &code, Value address, Type type) const {
  Value room = code.max(code.sub(bytes, getElementBytes(type) - 1), 0);
  Value isInside =
      code.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, code.sub(address, begin), room);
  Type element = getLoweredElement(type);
  return code.choose(
      isInside, [&] { return code.load(code.toPointer(address), element); },
      [&] { return code.constant(element, 0); });
}

GatheredRows::GatheredRows(ProgramEmitter &program, Operation *load, int rowAxis, Value rowsAhead,
                           Value isLeftAlone, bool catchesUp)
    : isNeeded(program.code.bitNot(isLeftAlone)), load(load), rowAxis(rowAxis),
      rowsAhead(rowsAhead), catchesUp(catchesUp), goesOn(program.code.boolean(true)) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(load);
  if (std::optional<ArrayRange> array = ArrayRange::of(program, access.base))
    isNeeded = code.bitAnd(isNeeded, code.bitOr(code.atMost(array->bytes, 0),
                                                code.less(program.machine.l2Bytes, array->bytes)));
  // A loop that keeps its rows goes on to their next columns instead.
  auto loop = load->getParentOfType<LoopLikeOpInterface>();
  Value rows = access.offsets.getDefiningOp<BroadcastOp>().getSource();
  if ((loop && loop.isDefinedOutsideOfLoop(rows)) ||
      !findSteps(program, TileRef::of(access.offsets)))
    goesOn = code.boolean(false);
}

bool GatheredRows::findSteps(ProgramEmitter &program, const TileRef &tile) {
  if (llvm::is_contained(llvm::make_first_range(steps), tile))
    return true;
  Operation *op = tile.value.getDefiningOp();
  if (!isPointwise(op) || picksFromMemory(op))
    return false;
  SmallVector<TileRef> inputs = getInputs(tile);
  std::optional<ArrayRange> array;
  if (auto index = dyn_cast<LoadOp>(op)) {
    array = ArrayRange::of(program, index.getAddress());
    if (!array || index.getIsVolatile())
      return false;
    goesOn = program.code.bitAnd(goesOn, program.code.less(0, array->bytes));
    // Its mask and what that gives are left aside.
    Access access = *Access::of(index);
    inputs.truncate(access.offsets || !access.isView());
  }
  if (!llvm::all_of(inputs, [&](const TileRef &input) { return findSteps(program, input); }))
    return false;
  steps.emplace_back(tile, array);
  return steps.size() <= kMaxSteps;
}

IterationPoint GatheredRows::getRowStart(const IterationPoint &row, Value position) const {
  IterationPoint point(row.program, row.index, row.vectorAxis);
  point.index[rowAxis] = position;
  point.index[row.vectorAxis] = row.code.index(0);
  return point;
}

Value GatheredRows::locate(IterationPoint point) const {
  return point.code.toAddress(GlobalAccess(point, load).getPointer());
}

Value GatheredRows::locatePastTile(const IterationPoint &row) const {
  VectorBuilder &code = row.code;
  IterationPoint point = getRowStart(row, code.add(row.index[rowAxis], rowsAhead));
  for (const auto &[tile, array] : steps) {
    if (!array) {
      point.compute(tile);
      continue;
    }
    Value pointer = GlobalAccess(point, tile.value.getDefiningOp(), tile.loops).getPointer();
    point.remember(tile, array->peek(code, code.toAddress(pointer), tile.value.getType()));
  }
  return locate(point);
}

Value GatheredRows::locateInTile(const IterationPoint &row) const {
  VectorBuilder &code = row.code;
  Access access = *Access::of(load);
  Value own = row.index[rowAxis];
  Value last = code.max(code.sub(row.program.getIndex(access.upper[rowAxis]), 1), own);
  Value ahead = code.min(code.add(own, rowsAhead), last);
  if (catchesUp) {
    Value bytes = code.mul(row.program.getIndex(access.upper[row.vectorAxis]),
                           getElementBytes(access.type) * *access.constantStride(row.vectorAxis));
    code.forEach(1, code.select(code.equal(own, 0), ahead, 0), 1, [&](Value position) {
      Value start = locate(getRowStart(row, position));
      code.forEach(0, bytes, kCacheLineBytes, [&](Value offset) {
        code.prefetch(code.toPointer(code.add(start, offset)), 1);
      });
    });
  }
  return locate(getRowStart(row, ahead));
}

Value GatheredRows::beginRow(const IterationPoint &row) const {
  VectorBuilder &code = row.code;
  auto measure = [&] {
    Value later =
        code.choose(goesOn, [&] { return locatePastTile(row); }, [&] { return locateInTile(row); });
    return code.sub(later, locate(getRowStart(row, row.index[rowAxis])));
  };
  return code.choose(isNeeded, measure, [&] { return code.index(0); });
}

} // namespace ridge::cpu
