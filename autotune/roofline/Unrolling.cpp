// The part of the slicer that follows what has no closed form, by unrolling it: running sums of
// lengths, binary searches, and reductions and scans of a tile of indices.

#include "autotune/roofline/Slicer.h"

using namespace mlir;

namespace ridge::autotune {

static constexpr int64_t kMaxUnrolledIterations = 256;
/// Enough for a binary search of any array.
static constexpr int64_t kMaxUnrolledTests = 40;
/// Nested loops multiply their passes, and expressions are evaluated by recursion.
static constexpr int64_t kMaxPasses = 1 << 14;
static constexpr unsigned kMaxHeight = 4096;

/// `values[position - first]`, by bisection.
static Expression choose(ExpressionBuilder &builder, Expression position,
                         ArrayRef<Expression> values, int64_t first = 0) {
  if (values.size() == 1)
    return values.front();
  int64_t half = std::ssize(values) / 2;
  return builder.select(builder.less(position, builder.constant(first + half)),
                        choose(builder, position, values.take_front(half), first),
                        choose(builder, position, values.drop_front(half), first + half));
}

Slicer::Slicer(Slicer &outer, Operation *unrolled, int64_t pass)
    : builder(outer.builder), launch(outer.launch), arrays(outer.arrays), written(outer.written),
      outer(&outer), root(outer.root), unrolled(unrolled), pass(pass) {
  ++root->numPasses;
}

bool Slicer::canContinue(Expression value) const {
  return !value->usesData && value->height < kMaxHeight && root->numPasses < kMaxPasses;
}

Slicer &Slicer::getIteration(Operation *loop, int64_t number) {
  std::unique_ptr<Slicer> &iteration = passes[{loop, number}];
  if (!iteration)
    iteration.reset(new Slicer(*this, loop, number));
  return *iteration;
}

Expression Slicer::translateUnrolled(BlockArgument argument, Index index) {
  auto loop = cast<LoopLikeOpInterface>(unrolled);
  if (auto forLoop = dyn_cast<scf::ForOp>(unrolled);
      forLoop && argument == forLoop.getInductionVar())
    return builder.add(get(forLoop.getLowerBound()), builder.scale(get(forLoop.getStep()), pass));
  if (pass == 0)
    return outer->get(loop.getTiedLoopInit(argument)->get(), index);
  return outer->getIteration(unrolled, pass - 1)
      .get(loop.getTiedLoopYieldedValue(argument)->get(), index);
}

Expression Slicer::unrollCarried(BlockArgument argument, Expression count, Index index) {
  if (!arrays || count->usesData || count->range.max > kMaxUnrolledIterations)
    return nullptr;
  // In rising order, so that each iteration finds the one before it translated.
  SmallVector<Expression> values;
  for (int64_t number = 0; number <= count->range.max; ++number) {
    values.push_back(getIteration(argument.getOwner()->getParentOp(), number).get(argument, index));
    if (!canContinue(values.back()))
      return nullptr;
  }
  return choose(builder, count, values);
}

Expression Slicer::unrollTests(scf::WhileOp loop) {
  if (!arrays)
    return nullptr;
  SmallVector<Expression> tests;
  while (std::ssize(tests) < kMaxUnrolledTests && (tests.empty() || !tests.back()->is(0))) {
    tests.push_back(
        getIteration(loop, std::ssize(tests)).get(loop.getConditionOp().getCondition()));
    if (!canContinue(tests.back()))
      return nullptr;
  }
  Expression count = builder.undefined({0, kMaxUnrolledTests});
  for (int64_t number = std::ssize(tests) - 1; number >= 0; --number)
    count = builder.select(tests[number], count, builder.constant(number));
  return count;
}

Expression Slicer::combine(Operation *op, Expression earlier, Expression later) {
  if (!canContinue(earlier) || !canContinue(later))
    return nullptr;
  Block &combiner = op->getRegion(0).front();
  Slicer body(*this, op, 0);
  body.expressions[{combiner.getArgument(0), Index()}] = earlier;
  body.expressions[{combiner.getArgument(1), Index()}] = later;
  return body.get(combiner.getTerminator()->getOperand(0));
}

Expression Slicer::unrollReduction(ReduceOp reduce, Index index) {
  Value source = reduce.getSources().front();
  int64_t length = getShape(source.getType())[reduce.getAxis()];
  if (!arrays || reduce.getSources().size() != 1 || length > kMaxUnrolledIterations)
    return nullptr;
  auto getElement = [&](int64_t position) {
    TileIndex at(index);
    at.insert(at.begin() + reduce.getAxis(), builder.constant(position));
    return get(source, at);
  };
  Expression total = getElement(0);
  for (int64_t position = 1; total && position < length; ++position)
    total = combine(reduce, total, getElement(position));
  return total;
}

Expression Slicer::unrollScan(ScanOp scan, Index index) {
  Value source = scan.getSources().front(), result = scan->getResult(0);
  int64_t length = getShape(source.getType())[scan.getAxis()];
  if (!arrays || scan.getSources().size() != 1 || length > kMaxUnrolledIterations)
    return nullptr;
  // All running totals are made at once, and kept for the other positions along the axis.
  SmallVector<Expression> totals(length);
  Expression total = nullptr;
  TileIndex at(index);
  for (int64_t step = 0; step < length; ++step) {
    int64_t position = scan.getReverse() ? length - 1 - step : step;
    at[scan.getAxis()] = builder.constant(position);
    if (Expression known = expressions.lookup({result, at}))
      total = known;
    else
      total = total ? combine(scan, total, get(source, at)) : get(source, at);
    if (!total || total->usesData)
      return nullptr;
    totals[position] = expressions[{result, Index(at).copy(indices)}] = total;
  }
  return choose(builder, index[scan.getAxis()], totals);
}

} // namespace ridge::autotune
