#include "autotune/roofline/CpuWork.h"

#include "lib/cpu/Backend.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/JoinLimit.h"
#include "lib/cpu/planning/RunLength.h"
#include "lib/cpu/transforms/GridOrder.h"
#include "lib/transforms/ModuleOptions.h"
#include "lib/transforms/Passes.h"
#include "lib/transforms/RunPasses.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::autotune {

using Sides = std::array<int64_t, 2>;

/// The value of `expression` in the program of this number, if it depends on nothing else.
static std::optional<int64_t> evaluateIn(ExpressionBuilder &builder, Expression expression,
                                         const Grid &grid, int64_t number) {
  DenseMap<Expression, Expression> known;
  auto substitute = [&](auto &self, Expression node) -> Expression {
    if (!node || !node->usesProgram)
      return node;
    if (node->kind == ExpressionNode::Kind::Coordinate) {
      int64_t id = number;
      for (unsigned axis : llvm::seq(node->coordinate.number))
        id /= grid.size[axis];
      return builder.constant(id % grid.size[node->coordinate.number]);
    }
    if (Expression value = known.lookup(node))
      return value;
    auto [a, b, c] = node->operands;
    Expression value = builder.rebuild(node, self(self, a), self(self, b), self(self, c));
    return known[node] = value;
  };
  Expression value = substitute(substitute, expression);
  return value->isConstant() ? std::optional(value->range.min) : std::nullopt;
}

/// What `join` gives in the first program of a run of `length`.
static Sides findSides(cpu::JoinProgramsOp join, const Launch &launch, int64_t length) {
  ExpressionBuilder builder;
  Slicer slicer(builder, launch);
  auto liesAt = [&](int64_t number, Sides place) {
    if (number >= length || place[0] >= join.getLimits()[0] || place[1] >= join.getLimits()[1])
      return false;
    for (auto [scalar, first, second] :
         llvm::zip_equal(join.getScalars(), join.getFirstSteps(), join.getSecondSteps())) {
      if (!scalar.getType().isIntOrIndex() && !isa<PointerType>(scalar.getType()))
        return false;
      std::optional<int64_t> own = evaluateIn(builder, slicer.get(scalar), launch.grid, 0);
      if (!own || evaluateIn(builder, slicer.get(scalar), launch.grid, number) !=
                      *own + place[0] * first + place[1] * second)
        return false;
    }
    return true;
  };
  bool isTurned = !liesAt(1, {1, 0});
  auto orient = [&](int64_t along, int64_t across) {
    return isTurned ? Sides{across, along} : Sides{along, across};
  };
  int64_t line = 1, lines = 1;
  while (liesAt(line, orient(line, 0)))
    ++line;
  while (liesAt((lines + 1) * line - 1, orient(line - 1, lines)))
    ++lines;
  return orient(line, lines);
}

/// How many programs the first is offered, and cares to take on.
static int64_t findRunLength(cpu::JoinProgramsOp join, const Launch &launch,
                             const CompileOptions &options, int threads) {
  auto kernel = join->getParentOfType<func::FuncOp>();
  int64_t length = getTypicalRun(launch.grid.numPrograms(), cpu::chooseRunLength(kernel), threads);
  // Only a dot with few rows has a limit, and finding that takes a whole plan.
  bool hasFewRows = false;
  kernel.walk([&](DotOp dot) { hasFewRows |= dot.getM() <= cpu::ThinDot::kMaxRows; });
  if (!hasFewRows)
    return length;
  ExpressionBuilder builder;
  Slicer slicer(builder, launch);
  for (const cpu::JoinLimit &limit : cpu::JoinLimit::findAll(cpu::KernelPlan(kernel, options)))
    if (!limit.rows ||
        evaluateIn(builder, slicer.get(limit.rows), launch.grid, 0).value_or(0) > limit.maxThinRows)
      length = std::min(length, limit.programs);
  return length;
}

/// Makes program `i` of the grid that it returns the `i`th of those that take on others.
static Grid keepLeaders(cpu::JoinProgramsOp join, const Launch &launch, int64_t runLength) {
  int64_t programs = launch.grid.numPrograms();
  auto kernel = join->getParentOfType<func::FuncOp>();
  Sides sides = findSides(join, launch, runLength);
  int64_t count = sides[0] * sides[1];
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  auto makeI32 = [&](int64_t value) { return makeInteger(builder, builder.getI32Type(), value); };
  join->replaceAllUsesWith(ValueRange{makeI32(sides[0]), makeI32(sides[1])});
  join.erase();
  if (count == 1 || programs > INT32_MAX)
    return launch.grid;

  SmallVector<ProgramIdOp> ids;
  SmallVector<NumProgramsOp> sizes;
  kernel.walk([&](ProgramIdOp id) { ids.push_back(id); });
  kernel.walk([&](NumProgramsOp size) { sizes.push_back(size); });
  builder.setInsertionPointToStart(&kernel.front());
  Value number = arith::MulIOp::create(builder, ProgramIdOp::create(builder, 0), makeI32(count));
  for (auto [axis, size] : llvm::enumerate(launch.grid.size)) {
    Value limit = makeI32(size), id = builder.createOrFold<arith::RemSIOp>(number, limit);
    number = builder.createOrFold<arith::DivSIOp>(number, limit);
    for (ProgramIdOp old : ids)
      if (old.getAxis() == axis)
        old.replaceAllUsesWith(id);
    for (NumProgramsOp old : sizes)
      if (old.getAxis() == axis)
        old.replaceAllUsesWith(limit);
  }
  Grid grid = launch.grid;
  grid.size = {static_cast<int32_t>(llvm::divideCeilSigned(programs, count)), 1, 1};
  return grid;
}

CpuWork::CpuWork(ModuleOp unoptimised, WorkAnalysis &written, const CompileOptions &options,
                 int threads)
    : module(unoptimised.clone()) {
  recordCodeOptions(*module, options);
  runPasses(*module, [&](OpPassManager &passes) {
    cpu::getBackend().buildEarlyPipeline(passes, options);
    buildOptimisationPipeline(passes, options);
    cpu::buildTilePipeline(passes, options, /*assumeNoWrap=*/true);
  });
  func::FuncOp function = *module->getOps<func::FuncOp>().begin();
  cpu::spellOutGridOrder(function);
  Launch launch = written.getLaunch();
  auto joins = function.getOps<cpu::JoinProgramsOp>();
  bool joinsPrograms = !joins.empty();
  if (joinsPrograms)
    launch.grid = keepLeaders(*joins.begin(), launch,
                              findRunLength(*joins.begin(), launch, options, threads));
  work.emplace(function, launch, written.getIndexArrays());
  if (double stored = work->getCounts().storedBytes.expected; joinsPrograms && stored > 0)
    scale = written.getCounts().storedBytes.expected / stored;
}

} // namespace ridge::autotune
