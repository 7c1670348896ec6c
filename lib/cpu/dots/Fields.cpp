#include "lib/cpu/dots/Fields.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/dots/BitField.h"
#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/cpu/planning/WholeNumbers.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// Two such zero points leave the sum of a field and a power of two exact.
static constexpr double kMaxZeroPoint = 1 << 16;
/// Bounds the searches through the ops that compute a tile.
static constexpr int kMaxSearchDepth = 12;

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

/// The op that defines `tile`, if it can be computed here from its operands. Else null.
static Operation *getOpenOp(ProgramEmitter &program, const TileRef &tile) {
  Operation *op = tile.value.getDefiningOp();
  // The buffers of a stored tile's operands may have been reused by now.
  bool isOpen = isTile(tile.value) && isPointwise(op) && !picksFromMemory(op) &&
                (!program.findBuffer(tile.value) || isIndex(tile.value));
  return isOpen ? op : nullptr;
}

static int findAxis(const TileRef &tile, int loop) {
  return llvm::find(tile.loops, loop) - tile.loops.begin();
}

static int64_t getInsideConstancy(ProgramEmitter &program, const TileRef &tile, int loop,
                                  int depth) {
  if (!isTile(tile.value) || !tile.dependsOn(loop))
    return kMaxTileElements;
  Operation *op = getOpenOp(program, tile);
  if (auto load = dyn_cast_if_present<LoadOp>(op);
      load && (!load.getOther() || isSplat(load.getOther())))
    return countFields(*Access::of(load), findAxis(tile, loop), program.plan.facts);
  int64_t inherited = 1;
  if (depth > 0 && op && (isElementwise(op) || isRearrangement(op))) {
    inherited = kMaxTileElements;
    for (const TileRef &input : getInputs(tile))
      inherited = std::min(inherited, getInsideConstancy(program, input, loop, depth - 1));
  }
  return std::max(inherited, program.plan.facts.get(tile.value, findAxis(tile, loop)).constancy);
}

int64_t getInsideConstancy(ProgramEmitter &program, const TileRef &tile, int loop) {
  return getInsideConstancy(program, tile, loop, kMaxSearchDepth);
}

int64_t chooseFieldsPerLane(ProgramEmitter &program, Value operand, int64_t fields, int64_t lanes) {
  int64_t span = getShape(operand.getType()).back(), most = fields;
  for (const TileRef &load : getLoads(program, operand)) {
    Access access = *Access::of(load.value.getDefiningOp());
    if (fields == 1 || !load.dependsOn(1))
      continue;
    int axis = findAxis(load, 1);
    int64_t run = countFields(access, axis, program.plan.facts);
    // A table can hold a scale only if all lanes share that.
    if (run >= 2 * lanes)
      span = std::min(span, run);
    else if (run == fields && !access.mask && areWordsAdjacent(access, axis, program.plan.facts))
      most = std::clamp<int64_t>(fields * 4 / getElementBytes(access.type), fields, kMaxFields);
  }
  return std::min(most, std::max<int64_t>(span / lanes, 2));
}

Value sortByFields(VectorBuilder &code, Value lanes, int64_t fields) {
  int64_t count = getLanes(lanes);
  // Each round takes the even elements before the odd ones, which shuffles pairs of registers.
  for (int64_t sorted = 1; sorted < fields; sorted *= 2)
    lanes = code.shuffle(lanes, lanes, count,
                         [&](int64_t lane) { return 2 * lane % count + 2 * lane / count; });
  return lanes;
}

Value mergeFields(VectorBuilder &code, ArrayRef<Value> byFields) {
  Values merged(byFields);
  for (size_t half = merged.size() / 2; half > 0; half /= 2)
    for (size_t low : llvm::seq(half))
      merged[low] = code.interleave(merged[low], merged[low + half]);
  return merged.front();
}

Value FieldReader::evaluateByPoint(const TileRef &tile) {
  auto evaluateAt = [&](int64_t offset, int64_t lanes) {
    IterationPoint own(program, point.index, point.vectorAxis, lanes, point.zone);
    own.index[wordAxis] = code.add(own.index[wordAxis], offset);
    return own.evaluate(tile);
  };
  if (!isAlongVector)
    return evaluateAt(field, point.lanes);
  int64_t count = point.lanes * fields, run = getConstancy(tile);
  if (run <= fields) {
    Value all = code.splat(evaluateAt(0, count), count);
    return code.shuffle(all, all, point.lanes, [&](int64_t lane) { return lane * fields + field; });
  }
  // Several words share each value, as they do the scale of a small group.
  Value lanes = code.splat(evaluateAt(0, 1), point.lanes);
  for (int64_t offset = run; offset < count; offset += run)
    lanes = code.select(code.less(code.laneNumbers(point.lanes), offset / fields), lanes,
                        evaluateAt(offset, 1));
  return lanes;
}

/// Folds integers, since the amount of a shift is computed from the number of the field.
static Value emitFolded(VectorBuilder &code, Operation *op, const Values &operands) {
  Value value = emitElementwise(code, op, operands)[0];
  bool isConstant =
      isa<IntegerType>(getElementTypeOrSelf(op->getResult(0))) && value.getDefiningOp() &&
      llvm::all_of(operands, [](Value own) { return matchPattern(own, m_Constant()); });
  Values folded;
  return isConstant && succeeded(code.tryFold(value.getDefiningOp(), folded)) && !folded.empty()
             ? folded.front()
             : value;
}

/// `tile` for each value of the low bits of the tile that it finds. Null unless all else that
/// `tile` depends on is the same in all lanes.
Value FieldReader::tabulate(const TileRef &tile, TableIndex &index) {
  Operation *op = getOpenOp(program, tile);
  if (isAlongVector ? isShared(tile) : !tile.dependsOn(point.vectorAxis) || isSplat(tile.value)) {
    Value uniform = evaluate(tile);
    return getLanes(uniform) == 1 ? uniform : Value();
  }
  if (isRearrangement(op))
    return tabulate(getInputs(tile).front(), index);
  if (auto load = dyn_cast_if_present<LoadOp>(op)) {
    Access access = *Access::of(load);
    int64_t count = countTableEntries(access);
    Value offsets = count > 1 ? tabulate({access.offsets, tile.loops}, index) : Value();
    DenseIntElementsAttr places;
    if (!offsets || !matchPattern(offsets, m_Constant(&places)))
      return {};
    index.readsMemory = true;
    Value entries = code.load(code.toPointer(program.getScalar(access.base)),
                              getLoweredElement(access.type), count);
    return code.shuffle(entries, entries, BitField::kTableEntries, [&](int64_t lane) {
      return places.getValues<APInt>()[lane].getZExtValue();
    });
  }
  if (!op || !isElementwise(op) || op->getNumResults() != 1)
    return {};
  if (std::optional<int64_t> mask = getKeptBits(op);
      isa<arith::AndIOp>(op) && mask && *mask < BitField::kTableEntries) {
    TileRef source{op->getOperand(0), tile.loops};
    if (index.width > 0 && index.tile != source)
      return {};
    index.tile = source;
    index.width = std::max<int64_t>(index.width, llvm::Log2_64(*mask + 1));
    return code.resize(code.bitAnd(code.laneNumbers(BitField::kTableEntries), *mask),
                       getElementTypeOrSelf(tile.value).getIntOrFloatBitWidth());
  }
  Values operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(tabulate({operand, tile.loops}, index)))
      return {};
  return emitFolded(code, op, operands);
}

/// The lanes of a float tile in f32, if a table gives them. Else null.
Value FieldReader::lookUp(const TileRef &tile) {
  if (auto widening = dyn_cast_if_present<arith::ExtFOp>(getOpenOp(program, tile)))
    return lookUp({widening.getIn(), tile.loops});
  Type element = getElementTypeOrSelf(tile.value);
  if (!isa<FloatType>(element) || element.isF64() || point.lanes == 1 ||
      !program.machine.has("avx2"))
    return {};
  TableIndex index;
  Value table = tabulate(tile, index);
  // AVX2 needs both halves of a table of 16 floats, which is slower than converting the field.
  if (!table || index.width == 0 ||
      !(program.machine.hasAvx512() || !element.isF32() || index.width <= 2 || index.readsMemory))
    return {};
  return BitField::locate(code, code.splat(evaluate(index.tile), point.lanes), index.width)
      .lookUp(code, program.machine, table, element);
}

/// The lanes of an f32 tile, if it is a field less a small whole number, its zero point. Else null.
Value FieldReader::convertInPlace(TileRef tile) {
  SmallVector<std::pair<TileRef, bool>, 2> terms;
  bool isUnsigned = false;
  Operation *op = getOpenOp(program, tile);
  for (; op && !isa<arith::AndIOp>(op); op = getOpenOp(program, tile)) {
    Type element = getElementTypeOrSelf(tile.value);
    bool subtracts = isa<arith::SubFOp, arith::SubIOp>(op);
    if (subtracts || isa<arith::AddFOp, arith::AddIOp>(op)) {
      if (isUnsigned || element.getIntOrFloatBitWidth() != 32 || terms.size() == 2 ||
          getLargestWhole(op->getOperand(1)) > kMaxZeroPoint)
        return {};
      terms.push_back({{op->getOperand(1), tile.loops}, subtracts});
    } else if (!isa<arith::SIToFPOp, arith::UIToFPOp, arith::ExtSIOp, arith::ExtUIOp>(op)) {
      return {};
    }
    isUnsigned |= isa<arith::UIToFPOp, arith::ExtUIOp>(op);
    tile.value = op->getOperand(0);
  }
  std::optional<int64_t> mask = op ? getKeptBits(op) : std::nullopt;
  if (!mask || *mask > UINT8_MAX)
    return {};

  Value zero;
  for (const auto &[term, subtracts] : terms) {
    Value lanes = code.cast<arith::SIToFPOp>(evaluate(term), code.getF32Type());
    lanes = subtracts ? lanes : code.apply<arith::NegFOp>(lanes);
    zero = zero ? code.add(zero, lanes) : lanes;
  }
  return BitField::locate(code, evaluate({op->getOperand(0), tile.loops}), llvm::Log2_64(*mask + 1))
      .convert(code, program.machine, zero);
}

/// The lanes of a load whose words follow each other along the vector, or null.
Value FieldReader::readAdjacentWords(LoadOp load, const TileRef &tile) {
  Access access = *Access::of(load);
  int axis = findAxis(tile, point.vectorAxis);
  if (!tile.dependsOn(point.vectorAxis) || access.mask ||
      !areWordsAdjacent(access, axis, program.plan.facts))
    return {};
  Type element = getLoweredElement(access.type);
  int64_t own = countFields(access, axis, program.plan.facts), perLane = isAlongVector ? fields : 1;
  int64_t bits = element.getIntOrFloatBitWidth(), together = perLane / own;
  if (bits < 8 || (together > 1 && (!isa<IntegerType>(element) || bits * together > 32)))
    return {};
  IterationPoint first(program, point.index, point.vectorAxis, 1, point.zone);
  first.index[wordAxis] = code.add(first.index[wordAxis], isAlongVector ? 0 : field);
  Value start = GlobalAccess(first, load, tile.loops).getPointer();
  // A word that fills a register is broadcast as it is loaded.
  if (int64_t sharers = std::min(own / perLane, point.lanes), next = 0;
      sharers >= std::min(program.machine.lanes(sizeof(float)), point.lanes))
    return code.inPieces(code.laneNumbers(point.lanes), sharers, [&](const Values &) {
      return code.splat(code.load(code.advance(start, element, next++), element), sharers);
    });
  Value words = code.load(start, element, point.lanes * perLane / own);
  if (together <= 1)
    return code.shuffle(words, words, point.lanes,
                        [&](int64_t lane) { return lane * perLane / own; });
  words = LLVM::BitcastOp::create(
      code, withLanes(code.getIntegerType(bits * together), point.lanes), words);
  return code.resize(code.shiftRight(words, field / own * bits), bits);
}

Value FieldReader::compute(const TileRef &tile) {
  if (isShared(tile)) {
    if (!isAlongVector)
      return point.evaluate(tile);
    return IterationPoint(program, point.index, wordAxis, 1, point.zone).evaluate(tile);
  }
  Operation *op = getOpenOp(program, tile);
  if (isRearrangement(op))
    return evaluate(getInputs(tile).front());
  if (isa_and_present<ArangeOp>(op)) {
    Value steps = code.mul(code.laneNumbers(isAlongVector ? point.lanes : 1), fields);
    return code.add(code.resize(code.add(point.index[wordAxis], field), 32), steps);
  }
  Type element = getElementTypeOrSelf(tile.value);
  if (auto load = dyn_cast_if_present<LoadOp>(op))
    if (Value words = readAdjacentWords(load, tile))
      return words;
  if (Value entries = op && element.isF32() ? lookUp(tile) : Value())
    return entries;
  if (!op || !isElementwise(op) || op->getNumResults() != 1)
    return evaluateByPoint(tile);

  if (std::optional<int64_t> mask = getKeptBits(op); mask && *mask < getSpan()) {
    ValueFacts count = program.plan.facts.get(op->getOperand(0));
    AxisFacts along = count.axes[findAxis(tile, wordAxis)];
    if (along.contiguity > *mask && along.divisibility > *mask && count.isNonNegative) {
      Value firsts = code.mul(code.laneNumbers(*mask < fields ? 1 : point.lanes), fields);
      return code.resize(code.bitAnd(code.add(firsts, field), *mask),
                         element.getIntOrFloatBitWidth());
    }
  }
  if (Value converted = element.isF32() ? convertInPlace(tile) : Value())
    return converted;
  Values operands;
  for (Value operand : op->getOperands())
    operands.push_back(evaluate({operand, tile.loops}));
  return emitFolded(code, op, operands);
}

Value FieldReader::evaluate(const TileRef &tile) {
  for (const auto &[other, values] : hoisted)
    if (other == tile && !values.empty())
      return values[field % values.size()];
  for (const auto &[other, value] : known)
    if (other == tile)
      return value;
  Value value = compute(tile);
  return known.emplace_back(tile, value).second;
}

void FieldReader::selectField(int64_t number) {
  field = number;
  // Words, and what they share, serve all fields.
  llvm::erase_if(known, [&](const std::pair<TileRef, Value> &each) {
    return getConstancy(each.first) < fields;
  });
}

void FieldReader::hoist(const TileRef &tile, int64_t rows) {
  if (llvm::is_contained(llvm::make_first_range(hoisted), tile))
    return;
  Values values;
  if (getInsideConstancy(program, tile, point.vectorAxis - 1) >= rows) {
    for (int64_t number : llvm::seq(isAlongVector ? fields : 1)) {
      selectField(number);
      values.push_back(evaluate(tile));
    }
  } else if (Operation *op = getOpenOp(program, tile);
             op && (isElementwise(op) || isRearrangement(op))) {
    for (const TileRef &input : getInputs(tile))
      hoist(input, rows);
  }
  hoisted.emplace_back(tile, values);
}

FieldReader FieldReader::moveTo(Value row) const {
  FieldReader moved(IterationPoint(program, point.index, point.vectorAxis, point.lanes, point.zone),
                    wordAxis, fields);
  moved.point.index[point.vectorAxis - 1] = row;
  moved.hoisted = hoisted;
  return moved;
}

Value FieldReader::read(Value operand, int64_t number, Type element) {
  selectField(number);
  TileRef tile = TileRef::of(operand);
  if (Value entries = element.isF32() ? lookUp(tile) : Value())
    return entries;
  return widen(code, code.splat(evaluate(tile), point.lanes), getElementTypeOrSelf(operand),
               element);
}

} // namespace ridge::cpu
