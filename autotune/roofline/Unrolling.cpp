// The part of the slicer that follows what has no closed form, by unrolling it: running sums of
// lengths, binary searches, and reductions of a tile of indices.

#include "autotune/roofline/Slicer.h"

#include <numeric>

using namespace mlir;

namespace ridge::autotune {

static constexpr int64_t kMaxUnrolledIterations = 256;
/// Enough for a binary search of any array.
static constexpr int64_t kMaxUnrolledTests = 40;

Slicer::Slicer(Slicer &outer, Operation *unrolled, int64_t pass)
    : builder(outer.builder), launch(outer.launch), arrays(outer.arrays), written(outer.written),
      outer(&outer), unrolled(unrolled), pass(pass) {}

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
    if (values.back()->usesData)
      return nullptr;
  }
  auto choose = [&](auto &self, int64_t begin, int64_t end) -> Expression {
    int64_t middle = std::midpoint(begin, end);
    return end - begin == 1 ? values[begin]
                            : builder.select(builder.less(count, builder.constant(middle)),
                                             self(self, begin, middle), self(self, middle, end));
  };
  return choose(choose, 0, std::ssize(values));
}

Expression Slicer::unrollTests(scf::WhileOp loop) {
  if (!arrays)
    return nullptr;
  SmallVector<Expression> tests;
  while (std::ssize(tests) < kMaxUnrolledTests && (tests.empty() || !tests.back()->is(0))) {
    tests.push_back(
        getIteration(loop, std::ssize(tests)).get(loop.getConditionOp().getCondition()));
    if (tests.back()->usesData)
      return nullptr;
  }
  Expression count = builder.undefined({0, kMaxUnrolledTests});
  for (int64_t number = std::ssize(tests) - 1; number >= 0; --number)
    count = builder.select(tests[number], count, builder.constant(number));
  return count;
}

Expression Slicer::unrollReduction(ReduceOp reduce, Index index) {
  Value source = reduce.getSources().front();
  int64_t length = getShape(source.getType())[reduce.getAxis()];
  if (!arrays || reduce.getSources().size() != 1 || length > kMaxUnrolledIterations)
    return nullptr;
  Block &combiner = reduce->getRegion(0).front();
  Expression total = nullptr;
  for (int64_t position = 0; position < length; ++position) {
    TileIndex at(index);
    at.insert(at.begin() + reduce.getAxis(), builder.constant(position));
    Expression element = get(source, at);
    if (element->usesData)
      return nullptr;
    if (!total) {
      total = element;
      continue;
    }
    Slicer body(*this, reduce, position);
    body.expressions[{combiner.getArgument(0), Index()}] = total;
    body.expressions[{combiner.getArgument(1), Index()}] = element;
    total = body.get(combiner.getTerminator()->getOperand(0));
  }
  return total;
}

} // namespace ridge::autotune
