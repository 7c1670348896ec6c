#include "lib/cpu/lowering/Reduction.h"

#include "lib/cpu/lowering/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

static constexpr int64_t kNarrowestVector = 4;

Reduction::Reduction(ProgramEmitter &program, ReduceOp op, int64_t lanes)
    : program(program), code(program.code), op(op), lanes(lanes),
      numSources(op.getSources().size()),
      isAlongRow(getVectorAxis(getShape(op.getSources()[0].getType())) == int(op.getAxis())),
      neutral(findNeutralElement(op.getCombiner())) {}

Values Reduction::getResultIndex(Values index) {
  index.erase(index.begin() + op.getAxis());
  return index;
}

Values Reduction::begin() {
  Values initial;
  for (Value source : op.getSources().take_front(getNumCarried())) {
    Value scalar = neutral ? getNeutral() : code.constant(getLoweredElement(source.getType()), 0);
    initial.push_back(code.splat(scalar, lanes));
  }
  return initial;
}

Value Reduction::ignoresRepeats(IterationPoint &point) {
  Value element = point.evaluate(op.getSources()[0]);
  return code.allLanes(code.equal(program.combine(op.getCombiner(), element, element)[0], element));
}

Values Reduction::update(IterationPoint &point, ValueRange carried) {
  Values elements;
  for (Value source : op.getSources())
    elements.push_back(point.evaluateLanes(source));
  if (isPlainAlongRow()) {
    Value next = program.combine(op.getCombiner(), carried, elements)[0];
    return {point.isInRun ? code.select(point.isInRun, next, carried[0]) : next};
  }
  return accumulate(point, elements, carried);
}

Value Reduction::getNeutral() { return emitConstant(code, neutral); }

Value Reduction::updateBand(IterationPoint &point, Value partial) {
  return program.combine(op.getCombiner(), partial, point.evaluateLanes(op.getSources()[0]))[0];
}

Values Reduction::accumulate(IterationPoint &point, const Values &elements, ValueRange carried) {
  Values index = getResultIndex(point.index);
  auto combineWithPartial = [&] {
    Values partial = carried;
    if (!isAlongRow)
      for (Value result : op.getResults())
        partial.push_back(program.arena.read(program.getBuffer(result), index, lanes));
    return program.combine(op.getCombiner(), partial, elements);
  };
  Value isFirst = code.equal(point.index[op.getAxis()], 0);
  Values combined = code.branch(isFirst, [&] { return elements; }, combineWithPartial);
  if (isAlongRow)
    return combined;
  for (auto [result, value] : llvm::zip_equal(op.getResults(), combined))
    program.arena.write(program.getBuffer(result), index, value, point.isInRun);
  return {};
}

void Reduction::finish(const Values &row, ValueRange carried) {
  if (!isAlongRow)
    return;
  Values partial = carried;
  for (int64_t half = lanes / 2; half >= 1; half /= 2) {
    // No register is narrower than four lanes, so the last rounds keep that width and swap lanes
    // within it.
    int64_t width = std::min(lanes, std::max(half, kNarrowestVector));
    Values low, high;
    for (Value vector : partial) {
      low.push_back(code.slice(vector, 0, width));
      high.push_back(
          code.shuffle(vector, vector, width, [&](int64_t lane) { return lane ^ half; }));
    }
    partial = program.combine(op.getCombiner(), low, high);
  }
  for (Value &value : partial)
    value = code.getLane(value, 0);
  for (auto [result, value] : llvm::zip_equal(op.getResults(), partial)) {
    if (isTile(result))
      program.arena.write(program.getBuffer(result), getResultIndex(row), value);
    else
      program.setScalar(result, value);
  }
}

} // namespace ridge::cpu
