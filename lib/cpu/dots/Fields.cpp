#include "lib/cpu/dots/Fields.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// One instruction of AVX-512 looks up a float among so many, by the low bits of an index.
static constexpr int64_t kTableEntries = 16;
/// Bounds the searches through the ops that compute a tile.
static constexpr int kMaxSearchDepth = 8;

/// Whether `tile` is computed from ranges and scalars alone.
static bool isIndex(Value tile, int depth = kMaxSearchDepth) {
  Operation *op = tile.getDefiningOp();
  return !isTile(tile) ||
         (depth > 0 && isPointwise(op) && !picksFromMemory(op) && !isa<LoadOp>(op) &&
          llvm::all_of(op->getOperands(), [&](Value own) { return isIndex(own, depth - 1); }));
}

/// The mask of the low bits that `op` keeps of its first operand, if that is all that it does.
static std::optional<int64_t> getKeptBits(Operation *op) {
  APInt constant;
  if (!isa<arith::AndIOp, arith::RemSIOp, arith::RemUIOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&constant)))
    return std::nullopt;
  int64_t mask = constant.getSExtValue() - !isa<arith::AndIOp>(op);
  return mask > 0 && llvm::isMask_64(mask) ? std::optional(mask) : std::nullopt;
}

Operation *FieldReader::getOpenOp(const TileRef &tile) const {
  Operation *op = tile.value.getDefiningOp();
  // The buffers of a stored tile's operands may have been reused by now.
  bool isOpen = isTile(tile.value) && isPointwise(op) && !picksFromMemory(op) &&
                (!program.findBuffer(tile.value) || isIndex(tile.value));
  return isOpen ? op : nullptr;
}

AxisFacts FieldReader::getFactsAlongDepth(const TileRef &tile) const {
  int axis = llvm::find(tile.loops, depthAxis) - tile.loops.begin();
  if (auto load = dyn_cast_if_present<LoadOp>(getOpenOp(tile));
      load && (!load.getOther() || isSplat(load.getOther())))
    return {.constancy = countFields(*Access::of(load), axis, program.plan.facts)};
  return program.plan.facts.get(tile.value, axis);
}

bool FieldReader::isShared(const TileRef &tile) const {
  return !isTile(tile.value) || !tile.dependsOn(depthAxis) ||
         getFactsAlongDepth(tile).constancy >= fields * (isAlongDepth ? point.lanes : 1);
}

Value FieldReader::evaluateByPoint(const TileRef &tile) {
  IterationPoint own(program, point.index, point.vectorAxis, point.lanes, point.zone);
  if (!isAlongDepth) {
    own.index[depthAxis] = code.add(own.index[depthAxis], field);
    return own.evaluate(tile);
  }
  own.lanes *= fields;
  Value all = code.splat(own.evaluate(tile), own.lanes);
  return code.shuffle(all, all, point.lanes, [&](int64_t lane) { return lane * fields + field; });
}

/// `tile` for each value of the low bits of `bits`, which it finds. Null unless all else that
/// `tile` depends on is the same in all lanes.
Value FieldReader::tabulate(const TileRef &tile, std::optional<TileRef> &bits) {
  Operation *op = getOpenOp(tile);
  if (isAlongDepth ? isShared(tile) : !tile.dependsOn(point.vectorAxis) || isSplat(tile.value)) {
    Value uniform = evaluate(tile);
    return getLanes(uniform) == 1 ? uniform : Value();
  }
  if (isRearrangement(op))
    return tabulate(getInputs(tile).front(), bits);
  if (!op || !isElementwise(op) || op->getNumResults() != 1)
    return {};
  if (std::optional<int64_t> mask = getKeptBits(op);
      isa<arith::AndIOp>(op) && mask && *mask < kTableEntries) {
    TileRef source{op->getOperand(0), tile.loops};
    if (bits && *bits != source)
      return {};
    bits = source;
    return code.resize(code.bitAnd(code.laneNumbers(kTableEntries), *mask),
                       getElementTypeOrSelf(tile.value).getIntOrFloatBitWidth());
  }
  Values operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(tabulate({operand, tile.loops}, bits)))
      return {};
  return emitElementwise(code, op, operands)[0];
}

/// The lanes of a float tile in f32, if a table gives them. Else null.
Value FieldReader::lookUp(const TileRef &tile) {
  Type own = getElementTypeOrSelf(tile.value), single = code.getF32Type();
  if (!isa<FloatType>(own) || own.isF64() || !program.machine.hasAvx512() ||
      point.lanes < kTableEntries)
    return {};
  std::optional<TileRef> bits;
  Value table = tabulate(tile, bits);
  if (!table || !bits)
    return {};
  table = widen(code, table, own, single);
  Value indices = code.splat(code.resize(evaluate(*bits), 32, /*isSigned=*/false), point.lanes);
  return code.inPieces(indices, kTableEntries, [&](const Values &piece) {
    return code.callIntrinsic("llvm.x86.avx512.permvar.sf.512", table.getType(), {table, piece[0]});
  });
}

Value FieldReader::compute(const TileRef &tile) {
  if (isShared(tile)) {
    if (!isAlongDepth)
      return point.evaluate(tile);
    return IterationPoint(program, point.index, depthAxis, 1, point.zone).evaluate(tile);
  }
  Operation *op = getOpenOp(tile);
  if (isRearrangement(op))
    return evaluate(getInputs(tile).front());
  if (isa_and_present<ArangeOp>(op)) {
    Value steps = code.mul(code.laneNumbers(isAlongDepth ? point.lanes : 1), fields);
    return code.add(code.resize(code.add(point.index[depthAxis], field), 32), steps);
  }
  if (auto load = dyn_cast_if_present<LoadOp>(op)) {
    Access access = *Access::of(load);
    int axis = llvm::find(tile.loops, depthAxis) - tile.loops.begin();
    IterationPoint first(program, point.index, depthAxis, 1, point.zone);
    if (isAlongDepth && !access.mask && countFields(access, axis, program.plan.facts) == fields &&
        areWordsAdjacent(access, axis, program.plan.facts))
      return code.load(GlobalAccess(first, load, tile.loops).getPointer(),
                       getLoweredElement(access.type), point.lanes);
  }
  if (!op || !isElementwise(op) || op->getNumResults() != 1)
    return evaluateByPoint(tile);

  Type element = getElementTypeOrSelf(tile.value);
  if (std::optional<int64_t> mask = getKeptBits(op); mask && *mask < fields) {
    AxisFacts count = getFactsAlongDepth({op->getOperand(0), tile.loops});
    if (count.contiguity > *mask && count.divisibility > *mask &&
        program.plan.facts.get(op->getOperand(0)).isNonNegative)
      return code.constant(element, field & *mask);
  }
  if (Value entries = element.isF32() ? lookUp(tile) : Value())
    return entries;
  Values operands;
  for (Value operand : op->getOperands())
    operands.push_back(evaluate({operand, tile.loops}));
  return emitElementwise(code, op, operands)[0];
}

Value FieldReader::evaluate(const TileRef &tile) {
  for (const auto &[other, value] : known)
    if (other == tile)
      return value;
  Value value = compute(tile);
  return known.emplace_back(tile, value).second;
}

Value FieldReader::read(Value operand, int64_t number, Type element) {
  field = number;
  // Words, and what they share, serve all fields.
  llvm::erase_if(known, [&](const std::pair<TileRef, Value> &each) {
    return !isShared(each.first) && getFactsAlongDepth(each.first).constancy < fields;
  });
  TileRef tile = TileRef::of(operand);
  if (Value entries = element.isF32() ? lookUp(tile) : Value())
    return entries;
  return widen(code, code.splat(evaluate(tile), point.lanes), getElementTypeOrSelf(operand),
               element);
}

} // namespace ridge::cpu
