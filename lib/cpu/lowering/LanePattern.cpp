#include "lib/cpu/lowering/LanePattern.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/UniformDivision.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

using Result = std::optional<LanePattern>;

/// Keeps products of deltas from overflowing.
static constexpr int64_t kMaxSpan = 1 << 20;
/// Up to this mean distance between lanes, loading the gaps too is cheaper than a gather.
static constexpr int64_t kMaxSpread = 4;
/// Bounds the work for one tile.
static constexpr int kMaxVisits = 96;

static int64_t getLowestBit(int64_t value) { return value == 0 ? kMaxSpan : value & -value; }

static int64_t getLargest(Value integer) {
  return llvm::maxIntN(integer.getType().getIntOrFloatBitWidth());
}

/// Moves the least delta into `first`.
static LanePattern normalise(VectorBuilder &code, LanePattern pattern) {
  int64_t least = *llvm::min_element(pattern.deltas);
  for (int64_t &delta : pattern.deltas)
    delta -= least;
  pattern.first = code.add(pattern.first, least);
  pattern.alignment = std::min({pattern.alignment, getLowestBit(least), kMaxSpan});
  return pattern;
}

/// Applies a bitwise op to `first` and to the deltas apart, which is right if they share no bit.
/// `high` gets the mask of the bits that `first` may have.
static LanePattern applyToBits(VectorBuilder &code, LanePattern pattern,
                               function_ref<Value(Value, int64_t)> high,
                               function_ref<int64_t(int64_t, int64_t)> low) {
  int64_t block = llvm::bit_ceil<uint64_t>(pattern.getSpan() + 1);
  if (pattern.alignment < block)
    pattern.holds =
        code.bitAnd(code.equal(code.bitAnd(pattern.first, block - 1), 0), pattern.holds);
  pattern.first = high(pattern.first, -block);
  pattern.alignment = block;
  for (int64_t &delta : pattern.deltas)
    delta = low(delta, block - 1);
  return normalise(code, pattern);
}

static LanePattern applyAnd(VectorBuilder &code, const LanePattern &pattern, int64_t mask) {
  return applyToBits(
      code, pattern, [&](Value first, int64_t high) { return code.bitAnd(first, mask & high); },
      [&](int64_t delta, int64_t) { return delta & mask; });
}

static LanePattern applyShift(VectorBuilder &code, const LanePattern &pattern, int64_t amount) {
  LanePattern shifted = applyToBits(
      code, pattern,
      [&](Value first, int64_t) { return code.apply<arith::ShRSIOp>(first, amount); },
      [&](int64_t delta, int64_t) { return delta >> amount; });
  shifted.alignment = std::max<int64_t>(shifted.alignment >> amount, 1);
  return shifted;
}

LanePattern LanePattern::uniform(VectorBuilder &code, Value scalar, int64_t lanes) {
  std::optional<int64_t> constant = getConstantIntValue(scalar);
  return {scalar, SmallVector<int64_t, 16>(lanes), code.boolean(true),
          constant ? getLowestBit(*constant % kMaxSpan) : 1};
}

LanePattern LanePattern::widen(VectorBuilder &code, int64_t stride) const {
  LanePattern wide = *this;
  if (alignment <= getSpan() && !first.getType().isInteger(64))
    wide.holds = code.bitAnd(code.atMost(first, getLargest(first) - getSpan()), holds);
  wide.first = code.resize(first, 64);
  for (auto [lane, delta] : llvm::enumerate(wide.deltas))
    delta += stride * static_cast<int64_t>(lane);
  return normalise(code, wide);
}

LanePattern LanePattern::wrap(VectorBuilder &code, int64_t modulus) const {
  if (getSpan() >= modulus || alignment > getSpan())
    return applyAnd(code, *this, modulus - 1);
  LanePattern wrapped = *this;
  wrapped.first = code.bitAnd(first, modulus - 1);
  wrapped.holds = code.bitAnd(code.less(wrapped.first, modulus - getSpan()), holds);
  return wrapped;
}

Value LanePattern::materialise(VectorBuilder &code) const {
  if (getSpan() == 0)
    return first;
  Value steps = code.constant(code.getI32VectorAttr(llvm::to_vector_of<int32_t>(deltas)));
  return code.add(first, code.resize(steps, first.getType().getIntOrFloatBitWidth()));
}

namespace {

class PatternFinder {
public:
  explicit PatternFinder(IterationPoint &point) : point(point), code(point.code) {}

  /// A stored tile is computed again, if it varies from lane to lane. Then `mayRead` is false: the
  /// buffers of its own operands may have been reused by now.
  Result find(const TileRef &tile, bool mayRead) {
    Type element = getElementTypeOrSelf(tile.value);
    Operation *op = tile.value.getDefiningOp();
    if (--visitsLeft < 0 || !(element.isInteger(32) || element.isInteger(64)))
      return std::nullopt;
    if (const Line *line = point.findLine(tile))
      return follow(*line);
    if (auto splat = dyn_cast_if_present<SplatOp>(op)) {
      LanePattern pattern = uniform(point.program.getScalar(splat.getSource()));
      pattern.alignment =
          std::min(point.program.plan.facts.get(splat.getSource(), 0).divisibility, kMaxSpan);
      return pattern;
    }
    if (auto constant = dyn_cast_if_present<arith::ConstantOp>(op))
      return uniform(emitConstant(code, constant.getValue()));
    bool isStored = point.program.findBuffer(tile.value) != nullptr;
    if (mayRead && !tile.dependsOn(point.vectorAxis))
      return uniform(point.evaluate(tile));
    if (!isPointwise(op) || picksFromMemory(op) || isa<LoadOp>(op))
      return std::nullopt;
    if (isa<ArangeOp>(op))
      return findArange(tile);

    SmallVector<LanePattern, 2> operands;
    for (const TileRef &input : getInputs(tile)) {
      Result operand = find(input, mayRead && !isStored);
      if (!operand || operand->getSpan() >= kMaxSpan)
        return std::nullopt;
      operands.push_back(std::move(*operand));
    }
    if (isRearrangement(op) || isa<AssumeOp>(op))
      return operands.front();
    if (isa<arith::ExtSIOp>(op))
      return operands.front().widen(code);
    if (operands.size() != 2 || op->getNumOperands() != 2 || op->getNumResults() != 1)
      return std::nullopt;
    operands[0].holds = operands[1].holds = code.bitAnd(operands[0].holds, operands[1].holds);
    if (op->hasTrait<OpTrait::IsCommutative>() && operands[0].getSpan() == 0)
      std::swap(operands[0], operands[1]);
    return combine(op, operands[0], operands[1]);
  }

private:
  LanePattern uniform(Value scalar) { return LanePattern::uniform(code, scalar, point.lanes); }

  Result follow(const Line &line) {
    std::optional<int64_t> slope = getConstantIntValue(line.slope);
    if (!slope || *slope <= -kMaxSpan || *slope >= kMaxSpan)
      return std::nullopt;
    LanePattern pattern = uniform(point.getFirstLane(line));
    for (auto [lane, delta] : llvm::enumerate(pattern.deltas))
      delta = *slope * static_cast<int64_t>(lane);
    return normalise(code, pattern);
  }

  LanePattern findArange(const TileRef &tile) {
    LanePattern pattern = uniform(code.resize(point.getIndex(tile)[0], 32));
    if (tile.dependsOn(point.vectorAxis)) {
      std::iota(pattern.deltas.begin(), pattern.deltas.end(), 0);
      pattern.alignment = point.isAligned() ? point.lanes : 1;
    }
    return pattern;
  }

  Result combine(Operation *op, LanePattern a, const LanePattern &b) {
    if (isa<arith::AddIOp, arith::SubIOp>(op)) {
      bool adds = isa<arith::AddIOp>(op);
      a.first = adds ? code.add(a.first, b.first) : code.sub(a.first, b.first);
      for (auto [delta, other] : llvm::zip_equal(a.deltas, b.deltas))
        delta += adds ? other : -other;
      a.alignment = std::min(a.alignment, b.alignment);
      return normalise(code, a);
    }
    if (b.getSpan() != 0)
      return std::nullopt;
    if (isa<arith::DivSIOp, arith::RemSIOp>(op))
      return divide(a, b.first, isa<arith::RemSIOp>(op));
    if (a.getSpan() == 0) {
      a.first = emitElementwise(code, op, {a.first, b.first})[0];
      a.alignment = isa<arith::MulIOp>(op) ? std::max(a.alignment, b.alignment) : 1;
      return a;
    }
    std::optional<int64_t> constant = getConstantIntValue(b.first);
    if (!constant || *constant <= -kMaxSpan || *constant >= kMaxSpan)
      return std::nullopt;
    return combineWithConstant(op, a, *constant);
  }

  Result combineWithConstant(Operation *op, LanePattern a, int64_t constant) {
    bool isShift = constant >= 0 && constant < llvm::Log2_64(kMaxSpan);
    if (isa<arith::MulIOp>(op) || (isa<arith::ShLIOp>(op) && isShift)) {
      int64_t factor = isa<arith::MulIOp>(op) ? constant : int64_t{1} << constant;
      a.first = code.mul(a.first, factor);
      for (int64_t &delta : a.deltas)
        delta *= factor;
      a.alignment *= getLowestBit(factor);
      return normalise(code, a);
    }
    if (isa<arith::ShRSIOp>(op) && isShift)
      return applyShift(code, a, constant);
    if (isa<arith::AndIOp>(op))
      return llvm::isMask_64(constant) ? a.wrap(code, constant + 1) : applyAnd(code, a, constant);
    if (!isa<arith::XOrIOp>(op))
      return std::nullopt;
    return applyToBits(
        code, a, [&](Value first, int64_t high) { return code.bitXor(first, constant & high); },
        [&](int64_t delta, int64_t low) { return delta ^ (constant & low); });
  }

  Result divide(LanePattern a, Value divisor, bool isRemainder) {
    auto require = [&](Value condition) { a.holds = code.bitAnd(condition, a.holds); };
    require(code.atMost(0, a.first));
    std::optional<int64_t> constant = getConstantIntValue(divisor);
    if (constant && *constant <= a.getSpan()) {
      if (*constant <= 0 || !llvm::isPowerOf2_64(*constant))
        return std::nullopt;
      return isRemainder ? applyAnd(code, a, *constant - 1)
                         : applyShift(code, a, llvm::Log2_64(*constant));
    }

    Value quotient;
    if (constant) {
      require(code.atMost(a.first, getLargest(a.first) - a.getSpan()));
      quotient = code.apply<arith::DivUIOp>(a.first, divisor);
    } else {
      require(code.atMost(a.first, INT32_MAX - a.getSpan()));
      require(code.bitAnd(code.less(0, divisor), code.atMost(divisor, INT32_MAX)));
      quotient = divideByMultiplying(code, a.first, divisor);
    }
    Value remainder = code.sub(a.first, code.mul(quotient, divisor));
    if (a.getSpan() > 0)
      require(code.less(remainder, code.sub(divisor, a.getSpan())));
    a.first = isRemainder ? remainder : quotient;
    a.alignment = isRemainder && constant ? std::min(a.alignment, getLowestBit(*constant)) : 1;
    if (!isRemainder)
      llvm::fill(a.deltas, 0);
    return a;
  }

  IterationPoint &point;
  VectorBuilder &code;
  int visitsLeft = kMaxVisits;
};

} // namespace

Result LanePattern::of(IterationPoint &point, const TileRef &tile) {
  if (point.lanes == 1 || !point.program.isEnabled("lane-patterns"))
    return std::nullopt;
  Result found = PatternFinder(point).find(tile, /*mayRead=*/true);
  return found && found->getSpan() < kMaxSpan ? found : std::nullopt;
}

/// The lanes that one register holds once they are widened to 32 bits, as most soon are.
static int64_t getLanesPerPiece(const LanePattern &pattern, const Machine &machine) {
  return std::min<int64_t>(pattern.deltas.size(), machine.lanes(4));
}

bool LanePattern::isCompact(const Machine &machine) const {
  int64_t lanes = getLanesPerPiece(*this, machine);
  for (ArrayRef<int64_t> left = deltas; !left.empty(); left = left.drop_front(lanes)) {
    auto [least, most] = std::minmax_element(left.begin(), left.begin() + lanes);
    if (*most - *least >= kMaxSpread * lanes)
      return false;
  }
  return true;
}

/// Two loads of a power of two of elements cover the range: one from its start, one up to its end.
static Value readPiece(VectorBuilder &code, Value pointer, Type element, ArrayRef<int64_t> deltas,
                       std::optional<bool> isOdd) {
  int64_t least = *llvm::min_element(deltas), end = *llvm::max_element(deltas) + 1;
  if (isOdd) {
    least -= (least + *isOdd) % 2;
    end += (end + *isOdd) % 2;
  }
  int64_t width = llvm::bit_floor<uint64_t>(end - least), lanes = deltas.size();
  auto readFrom = [&](int64_t first) {
    return code.load(code.advance(pointer, element, first), element, width);
  };
  if (width == 1)
    return code.splat(readFrom(least), lanes);
  Value low = readFrom(least), high = end - least == width ? low : readFrom(end - width);
  return code.shuffle(low, high, lanes, [&](int64_t lane) {
    return deltas[lane] < least + width ? deltas[lane] - least : deltas[lane] - end + 2 * width;
  });
}

Value LanePattern::read(ProgramEmitter &program, Value pointer, Type element,
                        std::optional<bool> isOdd) const {
  VectorBuilder &code = program.code;
  if (getSpan() == 0)
    return code.splat(code.load(pointer, element), deltas.size());
  int64_t lanes = std::min(getLanesPerPiece(*this, program.machine),
                           program.machine.lanes(getElementBytes(element)));
  auto readRange = [&](auto &self, ArrayRef<int64_t> range) -> Value {
    if (std::cmp_equal(range.size(), lanes))
      return readPiece(code, pointer, element, range, isOdd);
    Value low = self(self, range.take_front(range.size() / 2));
    return code.shuffle(low, self(self, range.take_back(range.size() / 2)), range.size(),
                        std::identity());
  };
  return readRange(readRange, deltas);
}

} // namespace ridge::cpu
