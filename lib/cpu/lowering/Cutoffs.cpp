#include "lib/cpu/lowering/Cutoffs.h"

#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::cpu {

Cutoffs::Cutoffs(ProgramEmitter &program, const FusedExpression &expression, int axis,
                 int64_t width)
    : width(width) {
  for (const TileRef &comparison : expression.comparisons) {
    SmallVector<TileRef> sides = getInputs(comparison);
    if (comparison.value.getDefiningOp<arith::CmpIOp>().getPredicate() !=
            arith::CmpIPredicate::slt ||
        !countsUp(sides[0], axis) || !isSplat(sides[1].value))
      continue;
    // The sides are evaluated before the nest has loaded or defined anything.
    FusedExpression operands = program.plan.fusion.collect({sides[0].value, sides[1].value});
    if (operands.loads.empty() && operands.stored.empty())
      comparisons.push_back(comparison);
  }
}

std::pair<Value, Value> Cutoffs::measure(const IterationPoint &row,
                                         const TileRef &comparison) const {
  VectorBuilder &code = row.code;
  IterationPoint first(row.program, row.index, row.vectorAxis);
  first.index[row.vectorAxis] = code.index(0);
  SmallVector<TileRef> sides = getInputs(comparison);
  Value start = first.evaluate(sides[0]), limit = first.evaluate(sides[1]);
  Value count = code.apply<arith::MinUIOp>(code.sub(code.max(limit, start), start), width);
  return {code.resize(count, 64), code.less(code.add(start, width - 1), start)};
}

Value Cutoffs::findFirst(const IterationPoint &row) const {
  Value first = row.code.index(width);
  for (const TileRef &comparison : comparisons)
    first = row.code.min(first, measure(row, comparison).first);
  return first;
}

Value Cutoffs::findLast(const IterationPoint &row) const {
  Value last = row.code.index(0);
  for (const TileRef &comparison : comparisons) {
    auto [count, wraps] = measure(row, comparison);
    last = row.code.max(last, row.code.select(wraps, width, count));
  }
  return last;
}

void Cutoffs::decide(IterationPoint &point, bool holds) const {
  for (const TileRef &comparison : comparisons)
    point.remember(comparison, point.code.boolean(holds));
}

} // namespace ridge::cpu
