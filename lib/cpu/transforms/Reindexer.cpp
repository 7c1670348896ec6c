#include "lib/cpu/transforms/Reindexer.h"

#include "lib/analysis/Effects.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/planning/WholeNumbers.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;

namespace ridge::cpu {

/// Bounds the searches through the ops that compute a tile.
static constexpr int kMaxSearchDepth = 32;
/// A load with no larger offsets than this decodes fields by a table.
static constexpr uint64_t kMaxTableOffset = UINT8_MAX;

static bool readsTable(LoadOp load) {
  auto sum = load.getAddress().getDefiningOp<AddPtrOp>();
  return sum && isSplat(sum.getPointer()) && !load.getMask() && !load.getIsVolatile() &&
         getLargestUnsigned(sum.getOffset()) <= kMaxTableOffset;
}

/// Whether `op` repeats words for their fields. Scales and zero points are repeated along an axis
/// of the matrix, or more often.
static bool repeatsWords(Operation *op) {
  auto broadcast = dyn_cast<BroadcastOp>(op);
  return broadcast && broadcast.getType().getRank() > 2 &&
         broadcast.getType().getNumElements() <=
             kMaxFields * broadcast.getSource().getType().getNumElements();
}

LoadOp findWords(Value tile) {
  SetVector<Value> tiles;
  tiles.insert(tile);
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = isTile(tiles[next]) ? tiles[next].getDefiningOp() : nullptr;
    auto load = dyn_cast_if_present<LoadOp>(op);
    if (load && !readsTable(load) && isa<IntegerType>(getElementTypeOrSelf(load.getType())))
      return load;
    if (load ? readsTable(load)
             : op &&
                   (isElementwise(op) || isa<ReshapeOp, PermuteOp, JoinOp>(op) || repeatsWords(op)))
      tiles.insert_range(op->getOperands());
  }
  return {};
}

namespace {

/// Sides are powers of two, so rearranging a tile only moves the bits of an element's number. For
/// each bit of that number, from the lowest, this is the bit of the number in the new matrix.
using Bits = SmallVector<int, 20>;

class Reindexer {
public:
  explicit Reindexer(ArrayRef<int64_t> shape)
      : shape(shape), axes(splitByAxes(getAllBits(), shape)) {}

  Bits getAllBits() const {
    return llvm::to_vector(llvm::seq<int>(llvm::Log2_64(ShapedType::getNumElements(shape))));
  }

  static SmallVector<Bits> splitByAxes(ArrayRef<int> bits, ArrayRef<int64_t> sides) {
    return llvm::map_to_vector(sides, [&](int64_t side) {
      Bits own(bits.take_back(llvm::Log2_64(side)));
      bits = bits.drop_back(own.size());
      return own;
    });
  }

  static Bits joinAxes(ArrayRef<Bits> byAxes) {
    Bits bits;
    for (const Bits &own : llvm::reverse(byAxes))
      bits.append(own);
    return bits;
  }

  /// `tile` in the matrix's shape, but with a side of 1 where it has none of the bits; or null.
  Value build(Value tile, const Bits &bits, int depth = kMaxSearchDepth) {
    if (!isTile(tile))
      return tile;
    auto [place, isNew] = built.try_emplace({tile.getAsOpaquePointer(), bits});
    if (isNew && depth > 0)
      place->second = rebuild(tile, bits, depth - 1);
    return place->second;
  }

  /// `second` where an element's number has the `bit`, and else `first`. What the two do alike is
  /// done once, after the choice, so two fields of a word become one with a varying shift.
  Value choose(ImplicitLocOpBuilder &builder, int bit, Value first, Value second) {
    if (first == second)
      return first;
    if (Value known = chosen.lookup({bit, first, second}))
      return known;
    Value result = chooseOperands(builder, bit, first, second);
    if (!result) {
      Value digit = buildIndex(builder, {bit});
      Value isSecond = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, digit,
                                             makeInteger(builder, digit.getType(), 0));
      auto type = cast<RankedTensorType>(first.getType());
      std::array<Value, 2> sides{first, second};
      if (isSplat(first) && isSplat(second))
        for (Value &side : sides)
          side = SplatOp::create(builder, getType(side, {bit}), getSplatScalar(builder, side));
      else
        isSecond = builder.createOrFold<BroadcastOp>(getMaskType(type), isSecond);
      result = builder.createOrFold<BroadcastOp>(
          type, arith::SelectOp::create(builder, isSecond, sides[1], sides[0]));
    }
    return chosen[{bit, first, second}] = result;
  }

  RankedTensorType getType(Value tile, ArrayRef<int> bits) const {
    return getType(getElementTypeOrSelf(tile), bits);
  }

private:
  int findAxis(int bit) const {
    return llvm::find_if(axes, [&](const Bits &own) { return llvm::is_contained(own, bit); }) -
           axes.begin();
  }

  RankedTensorType getType(Type element, ArrayRef<int> bits) const {
    SmallVector<int64_t> sides(shape.size(), 1);
    for (int bit : bits)
      sides[findAxis(bit)] = shape[findAxis(bit)];
    return RankedTensorType::get(sides, element);
  }

  /// The number that has these `bits` of an element's number.
  Value buildIndex(ImplicitLocOpBuilder &builder, ArrayRef<int> bits) const {
    RankedTensorType type = getType(builder.getI32Type(), bits);
    Value index = makeInteger(builder, type, 0);
    for (size_t begin = 0, end = 1; begin < bits.size(); begin = end++) {
      const Bits &own = axes[findAxis(bits[begin])];
      while (end < bits.size() && bits[end] == bits[end - 1] + 1 && bits[end] <= own.back())
        ++end;
      RankedTensorType line = getType(builder.getI32Type(), bits[begin]);
      Value digit = builder.createOrFold<ReshapeOp>(
          line, ArangeOp::create(builder, line.clone(line.getNumElements())));
      auto make = [&](int64_t value) { return makeInteger(builder, line, value); };
      if (bits[end - 1] < own.back())
        digit = arith::AndIOp::create(builder, digit, make((2 << (bits[end - 1] - own[0])) - 1));
      digit = builder.createOrFold<arith::ShRSIOp>(digit, make(bits[begin] - own[0]));
      digit = builder.createOrFold<arith::ShLIOp>(digit, make(begin));
      index = builder.createOrFold<arith::AddIOp>(builder.createOrFold<BroadcastOp>(type, digit),
                                                  index);
    }
    return index;
  }

  /// Whether each of a tile's axes is one of the matrix's, at most with its elements repeated.
  bool onlyRepeats(ArrayRef<Bits> byAxes) const {
    return llvm::all_of(byAxes, [&](const Bits &own) {
      return own.empty() || ArrayRef(axes[findAxis(own[0])]).take_back(own.size()) == ArrayRef(own);
    });
  }

  Value rebuild(Value tile, const Bits &bits, int depth) {
    ImplicitLocOpBuilder builder(tile.getLoc(), tile.getContext());
    builder.setInsertionPointAfterValue(tile);
    RankedTensorType type = getType(tile, bits);
    SmallVector<Bits> byAxes = splitByAxes(bits, getShape(tile.getType()));
    Operation *op = tile.getDefiningOp();
    if (isSplat(tile))
      return builder.createOrFold<SplatOp>(type, getSplatScalar(builder, tile));
    if (isa_and_present<ReshapeOp, AssumeOp>(op))
      return build(op->getOperand(0), bits, depth);
    if (int64_t{1} << bits.size() == type.getNumElements() && llvm::is_sorted(bits) &&
        onlyRepeats(byAxes))
      return builder.createOrFold<ReshapeOp>(type, tile);
    if (isa_and_present<ArangeOp>(op))
      return buildIndex(builder, bits);
    if (auto permute = dyn_cast_if_present<PermuteOp>(op)) {
      SmallVector<Bits> before(byAxes.size());
      for (auto [own, source] : llvm::zip_equal(byAxes, permute.getOrder()))
        before[source] = own;
      return build(permute.getSource(), joinAxes(before), depth);
    }
    if (auto broadcast = dyn_cast_if_present<BroadcastOp>(op)) {
      for (auto [own, side] : llvm::zip_equal(byAxes, broadcast.getSource().getType().getShape()))
        own.truncate(llvm::Log2_64(side));
      Value source = build(broadcast.getSource(), joinAxes(byAxes), depth);
      return source ? builder.createOrFold<BroadcastOp>(type, source) : Value();
    }
    if (auto join = dyn_cast_if_present<JoinOp>(op)) {
      LoadOp words = findWords(join.getFirst());
      if (!isTile(join.getFirst()) ||
          (join.getFirst() != join.getSecond() && (!words || words != findWords(join.getSecond()))))
        return {};
      Bits rest(llvm::drop_begin(bits));
      Value first = build(join.getFirst(), rest, depth);
      Value second = build(join.getSecond(), rest, depth);
      // What another join has chosen may lie further down.
      chosen.clear();
      return first && second
                 ? choose(builder, bits[0], builder.createOrFold<BroadcastOp>(type, first),
                          builder.createOrFold<BroadcastOp>(type, second))
                 : Value();
    }
    auto load = dyn_cast_if_present<LoadOp>(op);
    bool isLine = llvm::is_contained(type.getShape(), 1) && shape.size() > 1;
    if (load ? load.getIsVolatile() || !(onlyRepeats(byAxes) || isLine || readsTable(load))
             : !op || !isElementwise(op) || op->getNumResults() != 1)
      return {};
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value operand) { return build(operand, bits, depth); });
    return llvm::is_contained(operands, Value()) ? Value()
                                                 : clone(builder, op, type, operands)->getResult(0);
  }

  /// Whether a load would give the same where `builder` is.
  static bool mayMove(LoadOp load, const OpBuilder &builder) {
    return load->getBlock() == builder.getInsertionBlock() &&
           std::all_of(load->getIterator(), builder.getInsertionPoint(),
                       [](Operation &op) { return onlyReads(&op); });
  }

  /// The operands with which `op` would give `tile`, or none.
  static SmallVector<Value> matchOperands(ImplicitLocOpBuilder &builder, Operation *op,
                                          Value tile) {
    Operation *own = tile.getDefiningOp();
    if (own && own->getName() == op->getName() && own->getOperandTypes() == op->getOperandTypes() &&
        own->getAttrDictionary() == op->getAttrDictionary()) {
      auto load = dyn_cast<LoadOp>(own);
      bool isAlike = load ? readsTable(load) && mayMove(load, builder)
                          : isElementwise(own) && !isa<AssumeOp>(own) && !isSplat(tile) &&
                                own->getNumResults() == 1;
      return isAlike ? own->getOperands() : ValueRange();
    }
    // The highest field of a word needs no mask, and the lowest no shift.
    if (APInt mask; isa<arith::AndIOp>(op) &&
                    matchPattern(op->getOperand(1), m_ConstantInt(&mask)) && mask.isMask() &&
                    mask.uge(getLargestUnsigned(tile)))
      return {tile, op->getOperand(1)};
    if (isa<arith::ShRSIOp, arith::ShRUIOp, arith::ShLIOp>(op) && op->getOperand(0) == tile)
      return {tile, makeInteger(builder, tile.getType(), 0)};
    return {};
  }

  Value chooseOperands(ImplicitLocOpBuilder &builder, int bit, Value first, Value second) {
    if (auto a = first.getDefiningOp<BroadcastOp>(), b = second.getDefiningOp<BroadcastOp>();
        a && b && a.getSource().getType() == b.getSource().getType() &&
        a.getSource().getType().getDimSize(findAxis(bit)) > 1)
      return BroadcastOp::create(builder, a.getType(),
                                 choose(builder, bit, a.getSource(), b.getSource()));
    for (Operation *op : {first.getDefiningOp(), second.getDefiningOp()}) {
      if (!op || nesting == kMaxSearchDepth)
        continue;
      SmallVector<Value> operands = matchOperands(builder, op, first);
      SmallVector<Value> others = matchOperands(builder, op, second);
      if (operands.empty() || others.empty() || !llvm::all_of(operands, isTile))
        continue;
      ++nesting;
      for (auto [operand, other] : llvm::zip_equal(operands, others))
        operand = choose(builder, bit, operand, other);
      --nesting;
      return clone(builder, op, first.getType(), operands)->getResult(0);
    }
    return {};
  }

  SmallVector<int64_t, 2> shape;
  /// The bits of each of the matrix's axes.
  SmallVector<Bits> axes;
  std::map<std::pair<const void *, Bits>, Value> built;
  DenseMap<std::tuple<int, Value, Value>, Value> chosen;
  int nesting = 0;
};

} // namespace

Value reindex(Value tile, ArrayRef<int64_t> shape) {
  Reindexer reindexer(shape);
  return reindexer.build(tile, reindexer.getAllBits());
}

Value interleaveMatrices(ArrayRef<Value> matrices, int axis, Operation *user) {
  SmallVector<int64_t> shape(getShape(matrices.front().getType()));
  shape[axis] *= std::ssize(matrices);
  if (!llvm::isPowerOf2_64(matrices.size()) || std::ssize(matrices) > kMaxFields ||
      ShapedType::getNumElements(shape) > kMaxTileElements)
    return {};
  ImplicitLocOpBuilder builder(user->getLoc(), user);
  if (auto split = matrices.front().getDefiningOp<SplitOp>();
      split && axis == 1 && llvm::equal(split->getResults(), matrices))
    return builder.createOrFold<ReshapeOp>(split.getSource().getType().clone(shape),
                                           split.getSource());
  Reindexer reindexer(shape);
  SmallVector<Bits> byAxes = Reindexer::splitByAxes(reindexer.getAllBits(), shape);
  Bits choices(ArrayRef(byAxes[axis]).take_front(llvm::Log2_64(matrices.size())));
  byAxes[axis].erase(byAxes[axis].begin(), byAxes[axis].begin() + choices.size());

  SmallVector<Value> tiles;
  for (Value matrix : matrices) {
    Value tile = reindexer.build(matrix, Reindexer::joinAxes(byAxes));
    if (!tile)
      return {};
    tiles.push_back(
        builder.createOrFold<BroadcastOp>(reindexer.getType(matrix, reindexer.getAllBits()), tile));
  }
  for (int bit : choices) {
    for (size_t pair : llvm::seq(tiles.size() / 2))
      tiles[pair] = reindexer.choose(builder, bit, tiles[2 * pair], tiles[2 * pair + 1]);
    tiles.truncate(tiles.size() / 2);
  }
  return tiles.front();
}

} // namespace ridge::cpu
