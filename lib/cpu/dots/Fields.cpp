#include "lib/cpu/dots/Fields.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/cpu/planning/WholeNumbers.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// One instruction of AVX-512 looks up a float among so many, by the low bits of an index.
static constexpr int64_t kTableEntries = 16;
/// Two such zero points leave the sum of a field and a power of two exact.
static constexpr double kMaxZeroPoint = 1 << 16;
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

/// `tile` for each value of the low bits of `bits`, which it finds. Null unless all else that
/// `tile` depends on is the same in all lanes.
Value FieldReader::tabulate(const TileRef &tile, std::optional<TileRef> &bits) {
  Operation *op = getOpenOp(program, tile);
  if (isAlongVector ? isShared(tile) : !tile.dependsOn(point.vectorAxis) || isSplat(tile.value)) {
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
  // AVX2 looks in each half of a table, which is quicker only than rounding each lane.
  int64_t entries = program.machine.hasAvx512() ? kTableEntries : kTableEntries / 2;
  if (!isa<FloatType>(own) || own.isF64() || point.lanes == 1 ||
      !(program.machine.hasAvx512() || (program.machine.has("avx2") && !own.isF32())))
    return {};
  std::optional<TileRef> bits;
  Value table = tabulate(tile, bits);
  if (!table || !bits)
    return {};
  table = widen(code, table, own, single);
  Value indices = code.splat(code.resize(evaluate(*bits), 32, /*isSigned=*/false), point.lanes);
  return code.inPieces(indices, entries, [&](const Values &piece) {
    int64_t lanes = getLanes(piece[0]);
    Value whole = code.shuffle(piece[0], piece[0], entries,
                               [&](int64_t lane) { return lane < lanes ? lane : -1; });
    auto pick = [&](int64_t first) {
      StringRef name =
          entries == kTableEntries ? "llvm.x86.avx512.permvar.sf.512" : "llvm.x86.avx2.permps";
      return code.callIntrinsic(name, withLanes(single, entries),
                                {code.slice(table, first, entries), whole});
    };
    Value found = pick(0);
    if (entries < kTableEntries)
      found = code.select(code.less(code.shiftLeft(whole, 31 - llvm::Log2_64(entries)), 0),
                          pick(entries), found);
    return code.slice(found, 0, lanes);
  });
}

/// The lanes of an f32 tile, if it is a field less a small whole number, its zero point. Else null.
/// A field that is left where it lies in its byte, and given the right exponent, is a float that
/// exceeds it by a power of two. So one subtraction converts it and removes the zero point too.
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
  Operation *shift = mask ? getOpenOp(program, {op->getOperand(0), tile.loops}) : nullptr;
  APInt amount;
  if (!isa_and_present<arith::ShRSIOp, arith::ShRUIOp>(shift) || *mask > UINT8_MAX ||
      !matchPattern(evaluate({shift->getOperand(1), tile.loops}), m_ConstantInt(&amount)) ||
      amount.getBitWidth() > 32 || amount.ugt(amount.getBitWidth() - llvm::Log2_64(*mask + 1)))
    return {};

  Type single = code.getF32Type();
  int64_t position = amount.getZExtValue() % 8;
  float power = std::ldexp(1.0F, std::numeric_limits<float>::digits - 1 - position);
  Value excess = code.constant(single, static_cast<double>(power));
  for (const auto &[term, subtracts] : terms) {
    Value lanes = code.cast<arith::SIToFPOp>(evaluate(term), single);
    excess = subtracts ? code.add(excess, lanes) : code.sub(excess, lanes);
  }
  Value words = code.resize(evaluate({shift->getOperand(0), tile.loops}), 32, /*isSigned=*/false);
  Value bits =
      code.bitAnd(code.shiftRight(words, amount.getZExtValue() - position), *mask << position);
  return code.sub(code.bitcast(code.bitOr(bits, std::bit_cast<int32_t>(power)), single), excess);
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
  if (auto load = dyn_cast_if_present<LoadOp>(op)) {
    Access access = *Access::of(load);
    int axis = findAxis(tile, wordAxis);
    IterationPoint first(program, point.index, wordAxis, 1, point.zone);
    int64_t sharers = countFields(access, axis, program.plan.facts) / fields;
    if (isAlongVector && !access.mask && sharers > 0 && sharers < point.lanes &&
        areWordsAdjacent(access, axis, program.plan.facts)) {
      Value words = code.load(GlobalAccess(first, load, tile.loops).getPointer(),
                              getLoweredElement(access.type), point.lanes / sharers);
      return code.shuffle(words, words, point.lanes, [&](int64_t lane) { return lane / sharers; });
    }
  }
  if (!op || !isElementwise(op) || op->getNumResults() != 1)
    return evaluateByPoint(tile);

  Type element = getElementTypeOrSelf(tile.value);
  if (std::optional<int64_t> mask = getKeptBits(op); mask && *mask < getSpan()) {
    ValueFacts count = program.plan.facts.get(op->getOperand(0));
    AxisFacts along = count.axes[findAxis(tile, wordAxis)];
    if (along.contiguity > *mask && along.divisibility > *mask && count.isNonNegative) {
      Value firsts = code.mul(code.laneNumbers(*mask < fields ? 1 : point.lanes), fields);
      return code.resize(code.bitAnd(code.add(firsts, field), *mask),
                         element.getIntOrFloatBitWidth());
    }
  }
  if (Value entries = element.isF32() ? lookUp(tile) : Value())
    return entries;
  if (Value converted = element.isF32() ? convertInPlace(tile) : Value())
    return converted;
  Values operands, folded;
  for (Value operand : op->getOperands())
    operands.push_back(evaluate({operand, tile.loops}));
  Value value = emitElementwise(code, op, operands)[0];
  // The amount of a shift is computed from the number of the field.
  bool isConstant =
      isa<IntegerType>(element) && value.getDefiningOp() &&
      llvm::all_of(operands, [](Value own) { return matchPattern(own, m_Constant()); });
  return isConstant && succeeded(code.tryFold(value.getDefiningOp(), folded)) && !folded.empty()
             ? folded.front()
             : value;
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
