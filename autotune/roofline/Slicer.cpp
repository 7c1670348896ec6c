#include "autotune/roofline/Slicer.h"

#include "autotune/roofline/IndexArrays.h"
#include "lib/analysis/Induction.h"
#include "lib/analysis/PointerOrigins.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::autotune {

/// If loaded values could make a loop run more iterations than this, it is treated as unbounded.
static constexpr int64_t kMaxUsefulIterations = 1 << 16;

static unsigned getBits(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
}

static int64_t getPointeeBytes(Value pointer) {
  return getElementBytes(cast<PointerType>(getElementTypeOrSelf(pointer)).getPointee());
}

static int64_t toInteger(uint64_t pattern, unsigned bits) {
  return bits == 1 ? pattern & 1 : llvm::SignExtend64(pattern, bits);
}

Slicer::Slicer(ExpressionBuilder &builder, const Launch &launch, func::FuncOp kernel,
               IndexArrays &arrays)
    : builder(builder), launch(&launch), arrays(&arrays) {
  // What a table of pointers leads to is taken to be no index array.
  kernel.walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    if (!access || isa<LoadOp>(op) || mayComeFromInteger(access->base))
      return;
    llvm::SmallBitVector origins = getOrigins(access->base);
    for (unsigned origin : origins.set_bits())
      written.push_back({launch.arguments[origin].begin, launch.arguments[origin].end});
  });
}

Expression Slicer::get(Value value, Index index) {
  if (outer && !unrolled->isAncestor(value.getParentRegion()->getParentOp()))
    return outer->get(value, index);
  if (Expression known = expressions.lookup({value, index}))
    return known;
  std::pair key(value, index.copy(indices));
  Expression expression = nullptr;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    // Enter the value as unknown first, which ends the recursion if a loop-carried value's step
    // depends on the value itself.
    if (!isa<func::FuncOp>(argument.getOwner()->getParentOp()))
      expressions[key] = getUnknown(value, index);
    expression = translate(argument, index);
  } else {
    expression = translate(cast<OpResult>(value), index);
  }
  return expressions[key] = expression ? expression : getUnknown(value, index);
}

Expression Slicer::getSigned(Value value, Index index) {
  if (!launch && getBits(value) >= 32)
    return get(value, index);
  return builder.asSigned(get(value, index), getBits(value));
}

Expression Slicer::getUnsigned(Value value, Index index) {
  if (!launch && getBits(value) == 64)
    return get(value, index);
  return builder.asUnsigned(get(value, index), getBits(value));
}

Expression Slicer::getComparable(Value value, Value rival, Index index) {
  // No expression holds 2^63 or more, but beside a smaller rival the greatest that fits will do.
  if (!launch || getBits(value) < 64 ||
      !Interval{0, INT64_MAX - 1}.contains(get(rival, index)->range))
    return getUnsigned(value, index);
  Expression bits = get(value, index), zero = builder.constant(0);
  return builder.select(builder.less(bits, zero), builder.constant(INT64_MAX),
                        builder.max(bits, zero));
}

Expression Slicer::getUnknown(Value value, Index index) {
  Expression guess = index.empty() ? builder.constant(0) : index.back();
  if (!launch) {
    guess = builder.symbol({Coordinate::Kind::Unknown, numUnknowns++}, {});
    for (Expression position : index)
      guess = builder.add(guess, position);
  }
  return builder.data(guess, Interval::ofType(getBits(value)));
}

Expression Slicer::getProgramId(unsigned axis) {
  return builder.coordinate({Coordinate::Kind::Program, axis}, getGridSize(axis)->range.max);
}

Expression Slicer::getGridSize(unsigned axis) {
  return launch ? builder.constant(launch->grid.size[axis])
                : builder.symbol({Coordinate::Kind::GridSize, axis}, {1, INT32_MAX});
}

TileIndex Slicer::getIndex(ArrayRef<int64_t> shape) {
  TileIndex index;
  for (unsigned axis = 0; axis < shape.size(); ++axis)
    index.push_back(builder.coordinate({Coordinate::Kind::Index, axis}, shape[axis]));
  return index;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Expression Slicer::getAddress(const Access &access, Index index) {
  if (!access.isView())
    return get(access.base, index);
  Expression offset = access.offsets ? get(access.offsets, index) : builder.constant(0);
  for (auto [stride, position] : llvm::zip(access.strides, index))
    offset = builder.add(offset, builder.mul(position, get(stride)));
  return builder.add(get(access.base), builder.scale(offset, getPointeeBytes(access.base)));
}

Expression Slicer::getMask(const Access &access, Index index) {
  Expression isOn = builder.constant(1);
  for (auto [lower, upper, position] : llvm::zip(access.lower, access.upper, index)) {
    isOn = builder.both(isOn, builder.negate(builder.less(position, get(lower))));
    isOn = builder.both(isOn, builder.less(position, get(upper)));
  }
  return access.mask ? builder.both(isOn, get(access.mask, index)) : isOn;
}

Expression Slicer::getElement(LoadOp load, const Access &access, Index index) {
  if (!arrays || load.getIsVolatile() || isa<FloatType>(getElementTypeOrSelf(load)) ||
      mayComeFromInteger(access.base))
    return nullptr;
  llvm::SmallBitVector origins = getOrigins(access.base);
  Expression address = getAddress(access, index), mask = getMask(access, index);
  if (origins.count() != 1 || address->usesData || mask->usesData)
    return nullptr;
  const Argument &argument = launch->arguments[origins.find_first()];
  ByteRange span = {argument.begin, argument.end};
  if (llvm::any_of(written, [&](ByteRange other) { return other.overlaps(span); }))
    return nullptr;
  const IndexArray *array = arrays->find(span, getBits(load));
  if (!array)
    return nullptr;
  Expression position = builder.floorDiv(builder.sub(address, builder.constant(span.begin)),
                                         builder.constant(getPointeeBytes(access.base)));
  return builder.select(mask, builder.element(*array, position),
                        load.getOther() ? get(load.getOther(), index) : builder.constant(0));
}

Expression Slicer::translateLoad(LoadOp load, Index index) {
  Access access = *Access::of(load);
  if (!launch)
    return builder.data(getAddress(access, index), Interval::ofType(getBits(load)));
  if (Expression element = getElement(load, access, index))
    return element;
  int origin = getOrigins(access.base).find_first();
  if (origin < 0)
    return nullptr;
  Expression offset =
      builder.sub(getAddress(access, index), builder.constant(launch->arguments[origin].bits));
  return builder.data(builder.floorDiv(offset, builder.constant(getPointeeBytes(access.base))),
                      Interval::ofType(getBits(load)));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

TileIndex Slicer::getReshapedIndex(ReshapeOp reshape, Index index) {
  ArrayRef<int64_t> sourceShape = reshape.getSource().getType().getShape();
  TileIndex source(sourceShape.size(), builder.constant(0));
  if (std::optional<SmallVector<int>> axes = reshape.getSourceAxes()) {
    for (auto [axis, position] : llvm::zip(*axes, index))
      if (axis >= 0)
        source[axis] = position;
    return source;
  }
  Expression linear = builder.constant(0);
  for (auto [size, position] : llvm::zip(reshape.getType().getShape(), index))
    linear = builder.add(builder.scale(linear, size), position);
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(sourceShape.size()))) {
    source[axis] = builder.floorMod(linear, builder.constant(sourceShape[axis]));
    linear = builder.floorDiv(linear, builder.constant(sourceShape[axis]));
  }
  return source;
}

std::optional<std::pair<Value, TileIndex>> Slicer::getSource(OpResult result, Index index) {
  Operation *op = result.getOwner();
  TileIndex source(index);
  if (isa<SplatOp>(op)) {
    source.clear();
  } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    for (auto [position, from, to] : llvm::zip(source, broadcast.getSource().getType().getShape(),
                                               broadcast.getType().getShape()))
      if (from != to)
        position = builder.constant(0);
  } else if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    source = getReshapedIndex(reshape, index);
  } else if (auto permute = dyn_cast<PermuteOp>(op)) {
    for (auto [axis, position] : llvm::zip(permute.getOrder(), index))
      source[axis] = position;
  } else if (isa<SplitOp>(op)) {
    source.push_back(builder.constant(result.getResultNumber()));
  } else if (!isa<AssumeOp, PtrCastOp>(op)) {
    return std::nullopt;
  }
  return std::pair(op->getOperand(0), source);
}

Expression Slicer::compare(arith::CmpIOp op, Index index) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = op.getPredicate();
  bool isUnsigned = llvm::is_contained({ult, ule, ugt, uge}, predicate);
  Expression a =
      isUnsigned ? getComparable(op.getLhs(), op.getRhs(), index) : getSigned(op.getLhs(), index);
  Expression b =
      isUnsigned ? getComparable(op.getRhs(), op.getLhs(), index) : getSigned(op.getRhs(), index);
  if (llvm::is_contained({sgt, ugt, sle, ule}, predicate))
    std::swap(a, b);
  Expression result = predicate == eq || predicate == ne ? builder.equal(a, b) : builder.less(a, b);
  // Keep the comparison even if it always holds: its bound tells the coverage analysis how long the
  // axis is.
  if (!launch && result->isConstant() && (a->indexAxes | b->indexAxes) && predicate != eq &&
      predicate != ne)
    result = builder.lessUnfolded(a, b);
  return llvm::is_contained({ne, sle, ule, sge, uge}, predicate) ? builder.negate(result) : result;
}

Expression Slicer::translateArithmetic(Operation *op, Index index) {
  auto plain = [&](unsigned i) { return get(op->getOperand(i), index); };
  auto withSign = [&](unsigned i) { return getSigned(op->getOperand(i), index); };
  auto withoutSign = [&](unsigned i) { return getUnsigned(op->getOperand(i), index); };
  auto widened = [&](unsigned i) {
    return getBits(op->getOperand(i)) < 32 ? withSign(i) : plain(i);
  };
  auto shift = [&] { return builder.powerOfTwo(plain(1)); };
  unsigned bits = getBits(op->getResult(0));
  ExpressionBuilder &b = builder;

  if (bits == 1 && isa<arith::AndIOp>(op))
    return b.both(plain(0), plain(1));
  if (bits == 1 && isa<arith::OrIOp>(op))
    return b.either(plain(0), plain(1));
  if (bits == 1 && isa<arith::XOrIOp>(op))
    return b.differ(plain(0), plain(1));

  Expression result =
      TypeSwitch<Operation *, Expression>(op)
          .Case([&](arith::AddIOp) { return b.add(plain(0), plain(1)); })
          .Case([&](arith::SubIOp) { return b.sub(plain(0), plain(1)); })
          .Case([&](arith::MulIOp) { return b.mul(plain(0), plain(1)); })
          .Case([&](arith::DivSIOp) { return b.truncDiv(withSign(0), withSign(1)); })
          .Case([&](arith::DivUIOp) { return b.floorDiv(withoutSign(0), withoutSign(1)); })
          .Case([&](arith::CeilDivSIOp) { return b.ceilDiv(withSign(0), withSign(1)); })
          .Case([&](arith::FloorDivSIOp) { return b.floorDiv(withSign(0), withSign(1)); })
          .Case([&](arith::RemSIOp) { return b.truncRem(withSign(0), withSign(1)); })
          .Case([&](arith::RemUIOp) { return b.floorMod(withoutSign(0), withoutSign(1)); })
          .Case([&](arith::MinSIOp) { return b.min(withSign(0), withSign(1)); })
          .Case([&](arith::MaxSIOp) { return b.max(withSign(0), withSign(1)); })
          .Case([&](arith::MinUIOp min) {
            return b.min(getComparable(min.getLhs(), min.getRhs(), index),
                         getComparable(min.getRhs(), min.getLhs(), index));
          })
          .Case([&](arith::MaxUIOp) { return b.max(withoutSign(0), withoutSign(1)); })
          .Case([&](math::AbsIOp) { return b.max(withSign(0), b.scale(withSign(0), -1)); })
          .Case([&](arith::AndIOp) { return b.bitAnd(plain(0), plain(1)); })
          .Case([&](arith::OrIOp) { return b.bitOr(plain(0), plain(1)); })
          .Case([&](arith::XOrIOp) { return b.bitXor(plain(0), plain(1)); })
          .Case([&](arith::ShLIOp) { return b.mul(plain(0), shift()); })
          .Case([&](arith::ShRSIOp) { return b.floorDiv(withSign(0), shift()); })
          .Case([&](arith::ShRUIOp) { return b.floorDiv(withoutSign(0), shift()); })
          .Case([&](arith::ExtSIOp) { return widened(0); })
          .Case([&](arith::ExtUIOp) { return withoutSign(0); })
          .Case([&](arith::TruncIOp) {
            return bits == 1 || (!launch && bits >= 32) ? plain(0) : b.asSigned(plain(0), bits);
          })
          .Case([&](arith::CmpIOp comparison) { return compare(comparison, index); })
          .Case([&](AddPtrOp add) {
            return b.add(plain(0), b.scale(widened(1), getPointeeBytes(add.getPointer())));
          })
          .Default([](Operation *) { return nullptr; });
  return result && bits == 1 ? b.asUnsigned(result, 1) : result;
}

Expression Slicer::translate(OpResult result, Index index) {
  if (auto source = getSource(result, index))
    return get(source->first, source->second);
  if (APInt value; matchPattern(result, m_ConstantInt(&value)))
    return builder.constant(toInteger(value.getZExtValue(), value.getBitWidth()));

  unsigned number = result.getResultNumber();
  return TypeSwitch<Operation *, Expression>(result.getOwner())
      .Case([&](ProgramIdOp op) { return getProgramId(op.getAxis()); })
      .Case([&](NumProgramsOp op) { return getGridSize(op.getAxis()); })
      .Case([&](ArangeOp) { return index.front(); })
      .Case([&](LoadOp op) { return translateLoad(op, index); })
      .Case([&](ReduceOp op) { return unrollReduction(op, index); })
      .Case([&](ScanOp op) { return unrollScan(op, index); })
      .Case([&](JoinOp op) {
        return builder.select(builder.less(index.back(), builder.constant(1)),
                              get(op.getFirst(), index.drop_back()),
                              get(op.getSecond(), index.drop_back()));
      })
      .Case([&](arith::SelectOp op) {
        Expression condition =
            get(op.getCondition(), isa<ShapedType>(op.getCondition().getType()) ? index : Index());
        Expression a = get(op.getTrueValue(), index), b = get(op.getFalseValue(), index);
        if (getBits(op) != 1)
          return builder.select(condition, a, b);
        return builder.either(builder.both(condition, a),
                              builder.both(builder.negate(condition), b));
      })
      .Case([&](scf::IfOp op) {
        return builder.select(get(op.getCondition()), get(op.thenYield().getOperand(number), index),
                              get(op.elseYield().getOperand(number), index));
      })
      .Case([&](scf::ForOp op) {
        return getCarried(op.getRegionIterArg(number), getLoop(op).tripCount, index);
      })
      .Case([&](scf::WhileOp op) {
        auto argument = dyn_cast<BlockArgument>(op.getConditionOp().getArgs()[number]);
        return argument && argument.getOwner() == op.getBeforeBody()
                   ? getCarried(argument, getLoop(op).tripCount, index)
                   : nullptr;
      })
      .Default([&](Operation *op) { return translateArithmetic(op, index); });
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

Expression Slicer::getCarried(BlockArgument argument, Expression iterations, Index index) {
  std::optional<Recurrence> recurrence = Recurrence::match(argument);
  if (!recurrence)
    return unrollCarried(argument, iterations, index);
  Expression step = builder.constant(0);
  int64_t unit = isa<PointerType>(getElementTypeOrSelf(argument)) ? getPointeeBytes(argument) : 1;
  for (auto [term, sign] : recurrence->terms)
    step = builder.add(step, builder.scale(get(term, index), sign * unit));
  bool varies = step->loopDepth > getLoop(argument.getOwner()->getParentOp()).coordinate.number;
  // A step that depends on the value itself looks like data.
  if (varies || step->usesData)
    if (Expression value = unrollCarried(argument, iterations, index); value || varies)
      return value;
  return builder.add(get(recurrence->initial, index), builder.mul(iterations, step));
}

Expression Slicer::translate(BlockArgument argument, Index index) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (isa<func::FuncOp>(owner) && !launch)
    return builder.symbol({Coordinate::Kind::Argument, argument.getArgNumber()},
                          Interval::ofType(getBits(argument)));
  if (isa<func::FuncOp>(owner))
    return builder.constant(
        toInteger(launch->arguments[argument.getArgNumber()].bits, getBits(argument)));
  if (owner == unrolled && argument.getOwner() == &owner->getRegion(0).front())
    return translateUnrolled(argument, index);
  if (auto loop = dyn_cast<scf::ForOp>(owner); loop && argument == loop.getInductionVar())
    return builder.add(get(loop.getLowerBound()),
                       builder.mul(getLoop(loop).iteration, get(loop.getStep())));
  if (auto loop = dyn_cast<scf::WhileOp>(owner); loop && argument.getOwner() == loop.getAfterBody())
    return get(loop.getConditionOp().getArgs()[argument.getArgNumber()], index);
  return isa<scf::ForOp, scf::WhileOp>(owner)
             ? getCarried(argument, getLoop(owner).iteration, index)
             : nullptr;
}

static bool isFixedIn(scf::WhileOp loop, Value value) {
  return loop.isDefinedOutsideOfLoop(value) || matchPattern(value, m_Constant());
}

/// Finds none unless the loop counts up or down to a fixed limit.
void Slicer::findCounter(scf::WhileOp loop, LoopModel &model) {
  using enum arith::CmpIPredicate;
  Value condition = loop.getConditionOp().getCondition();
  auto both = condition.getDefiningOp<arith::AndIOp>();
  if (matchCounter(loop, condition, model) || !arrays || !both)
    return;
  // In `while i >= first and i < end`, a rising `i` can fail the first test only at the start.
  for (unsigned side : {0, 1}) {
    auto start = both->getOperand(side).getDefiningOp<arith::CmpIOp>();
    auto end = both->getOperand(1 - side).getDefiningOp<arith::CmpIOp>();
    if (start && end && start.getLhs() == end.getLhs() && isFixedIn(loop, start.getRhs()) &&
        llvm::is_contained({sgt, sge}, start.getPredicate()) &&
        llvm::is_contained({slt, sle}, end.getPredicate()) && matchCounter(loop, end, model))
      model.upper = builder.select(getIteration(loop, 0).get(start), model.upper, model.lower);
  }
}

bool Slicer::matchCounter(scf::WhileOp loop, Value condition, LoopModel &model) {
  using enum arith::CmpIPredicate;
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test || !llvm::is_contained({slt, sle, sgt, sge}, test.getPredicate()))
    return false;
  auto counter = dyn_cast<BlockArgument>(test.getLhs());
  if (!counter || counter.getOwner() != loop.getBeforeBody() || !isFixedIn(loop, test.getRhs()))
    return false;
  std::optional<Recurrence> recurrence = Recurrence::match(counter);
  if (!recurrence || recurrence->terms.size() != 1 ||
      !isFixedIn(loop, recurrence->terms.front().first))
    return false;

  int64_t direction = test.getPredicate() == slt || test.getPredicate() == sle ? 1 : -1;
  auto [term, factor] = recurrence->terms.front();
  Expression step = builder.scale(getSigned(term), factor * direction);
  // Without a launch the arguments are symbols, and a step that could be positive is assumed to be.
  if ((launch || step->usesData ? step->range.min : step->range.max) <= 0)
    return false;
  bool isInclusive = test.getPredicate() == sle || test.getPredicate() == sge;
  model.step = step;
  model.lower = builder.scale(getSigned(recurrence->initial), direction);
  model.upper = builder.add(builder.scale(getSigned(test.getRhs()), direction),
                            builder.constant(isInclusive));
  return true;
}

/// How many elements one unit of `count` stands for: 64 in `cdiv(length, 64)`.
static int64_t getGranularity(Expression count, int depth = 0) {
  static constexpr int kMaxDepth = 12;
  int64_t granularity = 1;
  if (!count || !count->usesData || count->kind == ExpressionNode::Kind::Data || depth > kMaxDepth)
    return granularity;
  for (Expression operand : count->operands)
    granularity = std::max(granularity, getGranularity(operand, depth + 1));
  if (count->kind == ExpressionNode::Kind::FloorDiv && count->operands[1]->isConstant())
    granularity *= std::clamp<int64_t>(count->operands[1]->range.min, 1, kMaxUsefulIterations);
  return std::min(granularity, kMaxUsefulIterations);
}

LoopModel Slicer::getLoop(Operation *loop) {
  if (auto found = loops.find(loop); found != loops.end())
    return found->second;

  LoopModel model = {.coordinate = {Coordinate::Kind::Iteration, 0}};
  for (Operation *parent = loop->getParentOp(); parent; parent = parent->getParentOp())
    model.coordinate.number += isa<scf::ForOp, scf::WhileOp>(parent);

  auto forLoop = dyn_cast<scf::ForOp>(loop);
  if (forLoop) {
    model.lower = getSigned(forLoop.getLowerBound());
    model.upper = getSigned(forLoop.getUpperBound());
    model.step = getSigned(forLoop.getStep());
  } else {
    findCounter(cast<scf::WhileOp>(loop), model);
  }
  Expression iterations =
      model.step ? builder.ceilDiv(builder.sub(model.upper, model.lower), model.step) : nullptr;
  model.tripCount = iterations ? builder.max(iterations, builder.constant(0))
                               : unrollTests(cast<scf::WhileOp>(loop));
  if (!model.tripCount)
    model.tripCount = builder.data(builder.constant(1), {0, INT32_MAX});
  model.maxTripCount = std::min<int64_t>(model.tripCount->range.max, int64_t{1} << 48);
  model.isUnbounded =
      launch && model.tripCount->usesData && model.maxTripCount > kMaxUsefulIterations;
  if (model.isUnbounded)
    model.maxTripCount =
        iterations ? llvm::divideCeil(kAssumedLoopExtent, getGranularity(iterations)) : 1;

  // A loop of one iteration is still a loop over tiles.
  if (!launch)
    model.maxTripCount = std::max<int64_t>(model.maxTripCount, 2);

  // A while loop tests its condition once more than it runs its body.
  model.iteration = builder.coordinate(model.coordinate, model.maxTripCount + !forLoop);
  // Comparing with the bound, rather than with the number of iterations, needs no division.
  model.isRunning =
      forLoop ? builder.less(builder.add(model.lower, builder.mul(model.iteration, model.step)),
                             model.upper)
              : builder.less(model.iteration, model.tripCount);
  return loops[loop] = model;
}

} // namespace ridge::autotune
