#include "lib/cpu/planning/TileExpression.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

/// For what takes a polynomial, a divider or a gather.
static constexpr int kCostOfSlowOp = 12;
static constexpr int kMaxSearchDepth = 24;

int getVectorAxis(ArrayRef<int64_t> shape) {
  for (int axis : llvm::reverse(llvm::seq<int>(shape.size())))
    if (shape[axis] > 1)
      return axis;
  return static_cast<int>(shape.size()) - 1;
}

int64_t getRowBytes(Type tile) {
  return getShape(tile)[getVectorAxis(getShape(tile))] * getElementBytes(tile);
}

TileRef TileRef::of(Value value) {
  TileRef tile{value};
  for (auto [axis, size] : llvm::enumerate(getShape(value.getType())))
    tile.loops.push_back(size == 1 ? kNoLoop : axis);
  return tile;
}

bool isElementwise(Operation *op) {
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<AddPtrOp, PtrCastOp, AssumeOp>(op);
}

bool isElementwise(Region &combiner) {
  return llvm::all_of(combiner.front().without_terminator(),
                      [](Operation &op) { return isElementwise(&op); });
}

TypedAttr findNeutralElement(Region &combiner) {
  Block &block = combiner.front();
  Operation *op = block.getTerminator()->getOperand(0).getDefiningOp();
  if (block.getNumArguments() != 2 || op != &block.front() || op->getNumOperands() != 2 ||
      block.getOperations().size() != 2 ||
      !llvm::is_contained(op->getOperands(), block.getArgument(0)) ||
      !llvm::is_contained(op->getOperands(), block.getArgument(1)))
    return {};
  return findNeutralElement(op, op->getResult(0).getType());
}

TypedAttr findNeutralElement(Operation *op, Type element) {
  if (auto type = dyn_cast<FloatType>(element)) {
    auto get = [&](double value) { return FloatAttr::get(type, value); };
    return TypeSwitch<Operation *, TypedAttr>(op)
        .Case([&](arith::AddFOp) { return get(-0.0); })
        .Case([&](arith::MulFOp) { return get(1); })
        .Case([&](arith::MaximumFOp) { return get(-HUGE_VAL); })
        .Case([&](arith::MinimumFOp) { return get(HUGE_VAL); })
        .Case<arith::MaxNumFOp, arith::MinNumFOp>(
            [&](auto) { return FloatAttr::get(type, APFloat::getQNaN(type.getFloatSemantics())); })
        .Default(TypedAttr());
  }
  if (!isa<IntegerType>(element))
    return {};
  // MLIR's own function takes the type from the op, and fails if that is a tile's.
  unsigned bits = element.getIntOrFloatBitWidth();
  auto get = [&](const APInt &value) { return IntegerAttr::get(element, value); };
  return TypeSwitch<Operation *, TypedAttr>(op)
      .Case<arith::AddIOp, arith::OrIOp, arith::MaxUIOp>([&](auto) { return get(APInt(bits, 0)); })
      .Case<arith::AndIOp, arith::MinUIOp>([&](auto) { return get(APInt::getAllOnes(bits)); })
      .Case([&](arith::MulIOp) { return get(APInt(bits, 1)); })
      .Case([&](arith::MaxSIOp) { return get(APInt::getSignedMinValue(bits)); })
      .Case([&](arith::MinSIOp) { return get(APInt::getSignedMaxValue(bits)); })
      .Default(TypedAttr());
}

bool isTransposition(Operation *op) {
  auto permute = dyn_cast_if_present<PermuteOp>(op);
  return permute && permute.getType().getNumElements() > 1 &&
         permute.getOrder()[getVectorAxis(permute.getType().getShape())] !=
             getVectorAxis(permute.getSource().getType().getShape());
}

bool isPointwise(Operation *op) {
  if (!op || op->getNumResults() == 0 || !isTile(op->getResult(0)) || isTransposition(op))
    return false;
  return isElementwise(op) ||
         isa<ArangeOp, SplatOp, BroadcastOp, ReshapeOp, PermuteOp, SplitOp, GatherOp, LoadOp>(op);
}

bool picksFromMemory(Operation *op) {
  auto reshape = dyn_cast<ReshapeOp>(op);
  return isa<SplitOp, GatherOp>(op) || (reshape && !reshape.getSourceAxes());
}

/// The source of a broadcast, a permute, or a reshape of axes of size 1.
static TileRef getRearrangedSource(const TileRef &tile) {
  Operation *op = tile.value.getDefiningOp();
  ArrayRef<int64_t> shape = getShape(op->getOperand(0).getType());
  SmallVector<int> sourceAxes =
      TypeSwitch<Operation *, SmallVector<int>>(op)
          .Case([](PermuteOp permute) { return SmallVector<int>(permute.getOrder()); })
          .Case([](ReshapeOp reshape) { return *reshape.getSourceAxes(); })
          .Default([&](Operation *) { return llvm::to_vector(llvm::seq<int>(shape.size())); });
  TileRef source{op->getOperand(0)};
  source.loops.assign(shape.size(), TileRef::kNoLoop);
  for (auto [loop, axis] : llvm::zip_equal(tile.loops, sourceAxes))
    if (axis >= 0 && shape[axis] > 1)
      source.loops[axis] = loop;
  return source;
}

SmallVector<TileRef> getInputs(const TileRef &tile) {
  Operation *op = tile.value.getDefiningOp();
  if (isRearrangement(op) && !picksFromMemory(op))
    return {getRearrangedSource(tile)};

  SmallVector<TileRef> inputs;
  for (Value operand : op->getOperands()) {
    if (auto view = operand.getDefiningOp<ViewOp>())
      operand = view.getOffsets();
    if (operand && isTile(operand))
      inputs.push_back({operand, tile.loops});
  }
  if (picksFromMemory(op))
    inputs.front().loops.assign(getShape(op->getOperand(0).getType()).size(), TileRef::kComputed);
  return inputs;
}

static Spread guessSpread(const TileRef &tile, int axis, int &visitsLeft) {
  constexpr int64_t kSmallRange = 32, kSmallDivisor = 8, kSmallFactor = 2;
  Operation *op = tile.value.getDefiningOp();
  if (!tile.dependsOn(axis) || isSplat(tile.value))
    return Spread::Steady;
  if (isa_and_present<ArangeOp>(op))
    return Spread::Close;
  if (--visitsLeft < 0 || !isPointwise(op) || picksFromMemory(op))
    return Spread::Far;
  Spread spread = Spread::Steady;
  for (const TileRef &input : getInputs(tile))
    spread = std::max(spread, guessSpread(input, axis, visitsLeft));
  if (isa<LoadOp>(op)) {
    Access access = *Access::of(op);
    int own = llvm::find(tile.loops, axis) - tile.loops.begin();
    return access.constantStride(own) == 0 && spread == Spread::Steady ? spread : Spread::Far;
  }
  auto isAtMost = [&](int64_t limit) {
    APInt constant;
    return matchPattern(op->getOperand(1), m_ConstantInt(&constant)) && constant.abs().ule(limit);
  };
  if (isa<arith::AndIOp, arith::RemSIOp, arith::RemUIOp>(op) && isAtMost(kSmallRange))
    return std::min(spread, Spread::Close);
  if (isa<arith::DivSIOp>(op) && spread == Spread::Close && !isAtMost(kSmallDivisor))
    return Spread::Steady;
  if (isa<arith::MulIOp>(op) && spread == Spread::Close && !isAtMost(kSmallFactor))
    return Spread::Far;
  return spread;
}

Spread guessSpread(const TileRef &tile, int axis) {
  int visitsLeft = 128;
  return guessSpread(tile, axis, visitsLeft);
}

static std::optional<int64_t> findUsualStep(const TileRef &tile, int loop, int depth) {
  Operation *op = tile.value.getDefiningOp();
  if (!tile.dependsOn(loop) || isSplat(tile.value))
    return 0;
  if (depth == 0 || !isPointwise(op) || picksFromMemory(op))
    return std::nullopt;
  if (isa<ArangeOp>(op))
    return 1;
  auto getStep = [&](int operand) {
    return findUsualStep(getInputs(tile)[operand], loop, depth - 1);
  };
  if (isRearrangement(op) || isa<arith::ExtSIOp>(op))
    return getStep(0);
  if (!isa<arith::AddIOp, AddPtrOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp, arith::RemSIOp>(
          op))
    return guessSpread(tile, loop) == Spread::Steady ? std::optional(0) : std::nullopt;
  std::optional<int64_t> left = getStep(0), right = left ? getStep(1) : std::nullopt;
  if (!right || (left == 0 && right == 0))
    return right;
  if (isa<arith::AddIOp, AddPtrOp, arith::SubIOp>(op))
    return isa<arith::SubIOp>(op) ? *left - *right : *left + *right;
  APInt constant;
  bool isConstant = matchPattern(op->getOperand(1), m_ConstantInt(&constant));
  if (isa<arith::MulIOp>(op))
    return isConstant && constant == 2 ? std::optional(2 * *left) : std::nullopt;
  if (left != 1 || right != 0 || (isConstant && constant.slt(kMinRun)))
    return std::nullopt;
  return isa<arith::RemSIOp>(op) ? 1 : 0;
}

std::optional<int64_t> findUsualStep(Value tile, int axis) {
  return tile ? findUsualStep(TileRef::of(tile), axis, kMaxSearchDepth) : 0;
}

bool countsUp(const TileRef &tile, int loop) {
  Operation *op = tile.value.getDefiningOp();
  if (!tile.dependsOn(loop) || !isPointwise(op) || picksFromMemory(op))
    return false;
  SmallVector<TileRef> inputs = getInputs(tile);
  if (isa<arith::AddIOp>(op))
    return isSplat(inputs[0].value) ? countsUp(inputs[1], loop)
                                    : isSplat(inputs[1].value) && countsUp(inputs[0], loop);
  if (isa<arith::ExtSIOp>(op))
    return inputs[0].value.getDefiningOp<ArangeOp>() != nullptr;
  return isa<BroadcastOp, ReshapeOp, PermuteOp>(op) ? countsUp(inputs[0], loop) : isa<ArangeOp>(op);
}

TileRef stripRearrangements(TileRef tile) {
  while (isRearrangement(tile.value.getDefiningOp()) &&
         !picksFromMemory(tile.value.getDefiningOp()))
    tile = getRearrangedSource(tile);
  return tile;
}

SmallVector<TileRef> getConditions(Value mask) {
  if (!mask || !isTile(mask))
    return {};
  SmallVector<TileRef> conditions{stripRearrangements(TileRef::of(mask))};
  for (size_t next = 0; next < conditions.size(); ++next)
    if (conditions[next].value.getDefiningOp<arith::AndIOp>())
      for (const TileRef &input : getInputs(conditions[next]))
        if (TileRef own = stripRearrangements(input); !llvm::is_contained(conditions, own))
          conditions.push_back(own);
  return conditions;
}

std::optional<UpperBound> UpperBound::match(const TileRef &mask) {
  TileRef source = stripRearrangements(mask);
  auto compare = source.value.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::slt)
    return std::nullopt;
  TileRef index = stripRearrangements({compare.getLhs(), source.loops});
  auto limit = compare.getRhs().getDefiningOp<SplatOp>();
  if (!limit || !index.value.getDefiningOp<ArangeOp>() || index.loops[0] < 0)
    return std::nullopt;
  return UpperBound{index.loops[0], limit.getSource()};
}

bool isZeroTile(Value tile) {
  return matchPattern(tile, m_PosZeroFloat()) || matchPattern(tile, m_Zero());
}

Value getConvertedTile(Value tile, int &axis) {
  Operation *op = tile.getDefiningOp();
  if (auto permute = dyn_cast_if_present<PermuteOp>(op))
    axis = permute.getOrder()[axis];
  bool converts = isa_and_present<PermuteOp, arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(op);
  return converts ? op->getOperand(0) : Value();
}

LoadOp findSourceLoad(Value tile, int &axis) {
  while (Value source = getConvertedTile(tile, axis))
    tile = source;
  return tile.getDefiningOp<LoadOp>();
}

bool isPolynomial(Operation *op) {
  return isa<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::TanhOp, math::ErfOp>(op);
}

int getCost(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op)) {
    Access access = *Access::of(load);
    std::optional<int64_t> stride = access.constantStride(getVectorAxis(access.shape()));
    // Every other element takes two loads and a shuffle.
    return stride == 1 ? 1 : stride == 2 && !access.offsets ? 3 : kCostOfSlowOp;
  }
  if (isa<arith::ConstantOp, SplatOp, ArangeOp, BroadcastOp, ReshapeOp, PermuteOp, AssumeOp,
          PtrCastOp, arith::BitcastOp>(op))
    return 0;
  // Division by a scalar is a multiplication.
  if (isa<arith::DivSIOp, arith::RemSIOp>(op) && op->getOperand(1).getDefiningOp<SplatOp>())
    return 6;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return matchPattern(op->getOperand(1), m_Constant()) ? 4 : kCostOfSlowOp;
  if (isa<GatherOp, arith::DivFOp, arith::RemFOp>(op) ||
      (isa<math::MathDialect>(op->getDialect()) &&
       !isa<math::AbsFOp, math::AbsIOp, math::FmaOp, math::FloorOp, math::CeilOp>(op)))
    return kCostOfSlowOp;
  return 1;
}

} // namespace ridge::cpu
