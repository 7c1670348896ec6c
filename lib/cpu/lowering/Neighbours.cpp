#include "lib/cpu/lowering/Neighbours.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Induction.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/planning/JoinLimit.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/cpu/transforms/GridOrder.h"

using namespace mlir;

namespace ridge::cpu {

/// The runtime looks for an interrupt only between two calls.
static constexpr int64_t kMaxProgramsInLoop = 256;

Value recompute(VectorBuilder &code, Value scalar, function_ref<Value(Value)> getLeaf) {
  DenseMap<Value, Value> known;
  return rematerialise(scalar, known, getLeaf, [&](OpResult result, ValueRange operands) {
    Operation *op = result.getOwner();
    return isElementwise(op) ? emitElementwise(code, op, operands)[result.getResultNumber()]
                             : Value();
  });
}

static Values readAxes(ProgramEmitter &program, size_t offset) {
  return llvm::map_to_vector<4>(
      llvm::seq(3U), [&](unsigned axis) { return program.readProgramInfo(offset, axis); });
}

static void writeInfo(ProgramEmitter &program, size_t offset, ValueRange values) {
  for (auto [axis, value] : llvm::enumerate(values))
    program.code.store(program.locateProgramInfo(offset, axis), value);
}

/// Within the loop over programs, these values stand in for the runtime's.
static void holdInfo(ProgramEmitter &program, size_t offset, ValueRange values) {
  for (auto [axis, value] : llvm::enumerate(values))
    program.heldInfo[offset + axis * sizeof(int32_t)] = value;
}

/// The id of the program that comes `distance` after this one.
static Values getLaterId(ProgramEmitter &program, Value distance) {
  VectorBuilder &code = program.code;
  Values id(3);
  for (unsigned axis : getGridOrder(program.plan.kernel)) {
    Value sum = code.add(program.readProgramInfo(offsetof(ProgramInfo, id), axis), distance);
    Value size = program.readProgramInfo(offsetof(ProgramInfo, grid), axis);
    distance = code.choose(
        code.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, sum, size),
        [&] { return code.constant(sum.getType(), 0); },
        [&] { return code.apply<arith::DivUIOp>(sum, size); });
    id[axis] = code.sub(sum, code.mul(distance, size));
  }
  return id;
}

/// The id that follows `id`, by the axes in `order`.
static Values countUp(VectorBuilder &code, Values id, const Values &grid,
                      ArrayRef<unsigned> order) {
  if (order.empty())
    return id;
  unsigned axis = order.front();
  id[axis] = code.add(id[axis], 1);
  auto carry = [&] {
    id[axis] = code.constant(code.getI32Type(), 0);
    return countUp(code, id, grid, order.drop_front());
  };
  return code.branch(code.less(id[axis], grid[axis]), [&] { return id; }, carry);
}

/// How far the kernel's accesses move from one program to the next along `axis`: the sum of the
/// lengths in bits of those distances. Whatever is loaded or carried counts as zero.
static Value measureJumps(ProgramEmitter &program, unsigned axis) {
  VectorBuilder &code = program.code;
  auto locate = [&](Value base, bool isNext) {
    return recompute(code, base, [&](Value value) -> Value {
      Operation *op = value.getDefiningOp();
      if (auto id = dyn_cast_if_present<ProgramIdOp>(op))
        return code.constant(value.getType(), int{isNext && id.getAxis() == axis});
      if (auto size = dyn_cast_if_present<NumProgramsOp>(op))
        return program.readProgramInfo(offsetof(ProgramInfo, grid), size.getAxis());
      if (op && isElementwise(op))
        return {};
      Value known = program.findScalar(value);
      return known ? known : code.constant(getLoweredElement(value.getType()), 0);
    });
  };
  Value sum = code.index(0);
  program.plan.kernel->walk([&](Operation *op) {
    std::optional<Access> access = Access::of(op);
    Value first = access && access->isView() ? locate(access->base, /*isNext=*/false) : Value();
    if (!first)
      return;
    Value jump = code.sub(locate(access->base, /*isNext=*/true), first);
    Value zeros = LLVM::CountLeadingZerosOp::create(code, code.max(jump, code.sub(0, jump)),
                                                    /*is_zero_poison=*/false);
    sum = code.add(sum, code.sub(64, zeros));
  });
  return sum;
}

namespace {

/// An order of the grid in which the axes with the shortest jumps count up first. The runtime knows
/// nothing of it: the program that it takes for its n-th is the n-th in this order.
class ChosenOrder {
public:
  ChosenOrder(ProgramEmitter &program, const Values &grid) : code(program.code), grid(grid) {
    Values jumps;
    number = code.index(0);
    for (unsigned axis : llvm::seq(3U))
      jumps.push_back(measureJumps(program, axis));
    for (unsigned axis : llvm::reverse(llvm::seq(3U)))
      number =
          code.mulAdd(number, code.resize(grid[axis], 64),
                      code.resize(program.readProgramInfo(offsetof(ProgramInfo, id), axis), 64));
    for (unsigned axis : llvm::seq(3U)) {
      Value weight = code.index(1);
      for (unsigned other : llvm::seq(3U)) {
        Value isFaster = other < axis ? code.atMost(jumps[other], jumps[axis])
                                      : code.less(jumps[other], jumps[axis]);
        weight = code.mul(weight, code.select(isFaster, code.resize(grid[other], 64), 1));
      }
      weights.push_back(weight);
      steps.push_back(code.resize(code.bitAnd(code.equal(weight, 1), code.less(1, grid[axis])), 32,
                                  /*isSigned=*/false));
    }
  }

  /// The id of the program that comes `distance` after the one that the runtime has asked for.
  Values getId(Value distance) const {
    Values id;
    for (auto [weight, size] : llvm::zip_equal(weights, grid)) {
      Value turns = LLVM::UDivOp::create(code, code.add(number, distance), weight);
      id.push_back(code.resize(LLVM::URemOp::create(code, turns, code.resize(size, 64)), 32));
    }
    return id;
  }

  /// The same, given the `id` before it.
  Values getNextId(Values id, Value distance) const {
    Value isInside = code.boolean(true);
    for (auto [own, step, size] : llvm::zip_equal(id, steps, grid)) {
      own = code.add(own, step);
      isInside = code.bitAnd(isInside, code.less(own, size));
    }
    return code.branch(isInside, [&] { return id; }, [&] { return getId(distance); });
  }

private:
  VectorBuilder &code;
  Values grid;
  Value number;
  /// For each axis: after how many programs it counts up, and whether it is the first to.
  Values weights, steps;
};

} // namespace

void emitPrograms(ProgramEmitter &program, function_ref<void()> emitOne) {
  bool isLarge = program.plan.schedule.isLong(), mayFail = false;
  func::FuncOp kernel = program.plan.kernel;
  kernel.walk([&](Operation *op) {
    isLarge |= isa<DotOp>(op);
    mayFail |= isa<AssertOp>(op);
  });
  if (isLarge || !program.isEnabled("program-loop"))
    return emitOne();

  VectorBuilder &code = program.code;
  Values grid = readAxes(program, offsetof(ProgramInfo, grid));
  Value numLeft = program.readProgramInfo(offsetof(ProgramInfo, num_left), 0);
  std::optional<ChosenOrder> chosen;
  if (allowsAnyOrder(kernel))
    chosen.emplace(program, grid);
  auto emitNext = [&](Value done, Values id) {
    id.pop_back();
    Values next = chosen ? chosen->getNextId(id, code.add(done, 1))
                         : countUp(code, id, grid, getGridOrder(kernel));
    holdInfo(program, offsetof(ProgramInfo, id), id);
    holdInfo(program, offsetof(ProgramInfo, next_id), next);
    holdInfo(program, offsetof(ProgramInfo, grid), grid);
    holdInfo(program, offsetof(ProgramInfo, num_left), code.sub(numLeft, code.resize(done, 32)));
    holdInfo(program, offsetof(ProgramInfo, num_run), code.constant(code.getI32Type(), 1));
    if (mayFail)
      writeInfo(program, offsetof(ProgramInfo, id), id);
    emitOne();
    // A program may have taken on its neighbours.
    next = readAxes(program, offsetof(ProgramInfo, next_id));
    next.push_back(code.add(
        done, code.resize(program.readProgramInfo(offsetof(ProgramInfo, num_run), 0), 64)));
    program.heldInfo.clear();
    return std::pair{next.back(), next};
  };
  Value zero = code.index(0);
  Values state = chosen ? chosen->getId(zero) : readAxes(program, offsetof(ProgramInfo, id));
  state.push_back(zero);
  state = code.loopUnevenly(zero, code.resize(code.min(numLeft, kMaxProgramsInLoop), 64), state,
                            emitNext);
  Value count = code.resize(state.pop_back_val(), 32);
  writeInfo(program, offsetof(ProgramInfo, next_id), chosen ? getLaterId(program, count) : state);
  writeInfo(program, offsetof(ProgramInfo, num_run), count);
}

/// The scalars of `join` in the program with this id.
static Values getScalarsOf(ProgramEmitter &program, JoinProgramsOp join, const Values &id) {
  auto getLeaf = [&](Value value) -> Value {
    if (auto own = value.getDefiningOp<ProgramIdOp>())
      return id[own.getAxis()];
    return isa<BlockArgument>(value) || value.getDefiningOp<NumProgramsOp>()
               ? program.getScalar(value)
               : Value();
  };
  return llvm::map_to_vector<4>(
      join.getScalars(), [&](Value scalar) { return recompute(program.code, scalar, getLeaf); });
}

/// An i1: whether a program with these scalars is the block at (i, j) from this one.
static Value liesAt(ProgramEmitter &program, JoinProgramsOp join, const Values &scalars, Value i,
                    Value j) {
  VectorBuilder &code = program.code;
  auto toInteger = [&](Value value) {
    return code.resize(
        code.bitcast(value, code.getIntegerType(value.getType().getIntOrFloatBitWidth())), 64);
  };
  Value holds = code.bitAnd(code.less(i, join.getLimits()[0]), code.less(j, join.getLimits()[1]));
  for (auto [scalar, other, firstStep, secondStep] :
       llvm::zip_equal(join.getScalars(), scalars, join.getFirstSteps(), join.getSecondSteps())) {
    Value own = toInteger(program.getScalar(scalar));
    Value moved = code.mulAdd(code.resize(i, 64), firstStep,
                              code.mulAdd(code.resize(j, 64), secondStep, own));
    holds = code.bitAnd(code.bitAnd(code.equal(toInteger(other), moved), code.atMost(own, moved)),
                        holds);
  }
  return holds;
}

/// Whether `scalar` is the id that counts up from one program to the next.
static bool isFastestId(JoinProgramsOp join, Value scalar) {
  auto id = scalar.getDefiningOp<ProgramIdOp>();
  return id && id.getAxis() == getFastestAxis(join->getParentOfType<func::FuncOp>());
}

/// The degree of `scalar` as a polynomial in that id; more than 1 for any other function of it.
static int getDegree(JoinProgramsOp join, Value scalar, DenseMap<Value, int> &known) {
  Operation *op = scalar.getDefiningOp();
  if (!op || isFastestId(join, scalar))
    return op != nullptr;
  if (known.contains(scalar))
    return known[scalar];
  int most = 0, sum = 0;
  for (Value operand : op->getOperands()) {
    int degree = getDegree(join, operand, known);
    most = std::max(most, degree);
    sum += degree;
  }
  // Only an id is sure not to wrap before it is extended.
  bool keepsDegree = isa<arith::AddIOp, AssumeOp>(op) ||
                     (isa<arith::ExtSIOp>(op) && isFastestId(join, op->getOperand(0)));
  int degree = isa<arith::MulIOp>(op) ? sum : keepsDegree ? most : 2 * most;
  return known[scalar] = std::min(degree, 2);
}

/// For scalars that are linear in the id: how many programs, from this one on, form a line.
static Value measureLine(ProgramEmitter &program, JoinProgramsOp join, Value numLeft) {
  VectorBuilder &code = program.code;
  Value one = code.constant(code.getI32Type(), 1);
  unsigned axis = getFastestAxis(program.plan.kernel);
  Values id = readAxes(program, offsetof(ProgramInfo, id));
  Value toEdge = code.sub(program.readProgramInfo(offsetof(ProgramInfo, grid), axis), id[axis]);
  Value count = code.min(code.min(numLeft, toEdge), join.getLimits()[0]);
  auto isInLine = [&](Value distance) {
    Values later = id;
    later[axis] = code.add(id[axis], distance);
    return liesAt(program, join, getScalarsOf(program, join, later), distance, code.sub(one, one));
  };
  // The second program shows the step to be right, and the last one that nothing wraps.
  auto confirm = [&] {
    Value isStepRight = isInLine(one);
    return code.select(code.bitAnd(isStepRight, isInLine(code.sub(count, 1))), count, one);
  };
  return code.choose(code.less(1, count), confirm, [&] { return one; });
}

/// The sides of the rectangle that the next programs form, found by a look at each.
static std::array<Value, 2> measureRectangle(ProgramEmitter &program, JoinProgramsOp join,
                                             Value numLeft) {
  VectorBuilder &code = program.code;
  Value zero = code.constant(code.getI32Type(), 0), one = code.constant(code.getI32Type(), 1);

  // The programs come in lines of `length`, and `lines` of those are complete. The first line grows
  // while it can, in whichever direction its second program lies.
  Values initial{one, one, one, code.boolean(false)};
  auto loop = scf::WhileOp::create(code, ValueRange(initial).getTypes(), initial, nullptr, nullptr);
  code.setInsertionPointToEnd(loop.getBeforeBody());
  Values state(loop.getBeforeArguments());
  Value number = state[0], length = state[1], lines = state[2];
  Values scalars = getScalarsOf(program, join, getLaterId(program, number));
  Value isTurned = code.select(code.equal(number, 1),
                               code.bitNot(liesAt(program, join, scalars, one, zero)), state[3]);
  auto isAt = [&](Value place, Value line) {
    return code.bitAnd(code.less(number, numLeft),
                       liesAt(program, join, scalars, code.select(isTurned, line, place),
                              code.select(isTurned, place, line)));
  };
  Value place = code.sub(number, code.mul(lines, length));
  Value lengthens = code.bitAnd(code.equal(number, length), isAt(number, zero));
  Value continues = code.bitAnd(code.bitNot(lengthens), isAt(place, lines));
  Value completes = code.bitAnd(continues, code.equal(code.add(place, 1), length));
  scf::ConditionOp::create(code, code.bitOr(lengthens, continues),
                           {code.add(number, 1),
                            code.select(lengthens, code.add(length, 1), length),
                            code.select(completes, code.add(lines, 1), lines), isTurned});
  code.setInsertionPointToEnd(loop.getAfterBody());
  scf::YieldOp::create(code, loop.getAfterArguments());
  code.setInsertionPointAfter(loop);

  Values end(loop.getResults());
  return {code.select(end[3], end[2], end[1]), code.select(end[3], end[1], end[2])};
}

/// An i32: how many programs are best joined.
static Value chooseMostPrograms(ProgramEmitter &program) {
  VectorBuilder &code = program.code;
  Value most = program.readProgramInfo(offsetof(ProgramInfo, num_left), 0);
  for (const JoinLimit &limit : JoinLimit::findAll(program.plan)) {
    Value isThin = code.boolean(false);
    if (limit.rows) {
      Value rows = recompute(code, limit.rows, [&](Value own) { return program.findScalar(own); });
      isThin = rows ? code.atMost(rows, limit.maxThinRows) : code.boolean(true);
    }
    most = code.select(isThin, most, code.min(most, limit.programs));
  }
  return most;
}

void emitJoinPrograms(ProgramEmitter &program, JoinProgramsOp join) {
  VectorBuilder &code = program.code;
  Value numLeft = chooseMostPrograms(program);
  DenseMap<Value, int> degrees;
  auto isLinear = [&](Value scalar) { return getDegree(join, scalar, degrees) <= 1; };
  auto [first, second] =
      join.getLimits()[1] == 1 && llvm::all_of(join.getScalars(), isLinear)
          ? std::array{measureLine(program, join, numLeft), code.constant(code.getI32Type(), 1)}
          : measureRectangle(program, join, numLeft);
  program.setScalar(join.getFirst(), first);
  program.setScalar(join.getSecond(), second);
  Value count = code.mul(first, second);
  auto setInfo = program.heldInfo.empty() ? writeInfo : holdInfo;
  setInfo(program, offsetof(ProgramInfo, num_run), count);
  Values next = code.branch(
      code.less(1, count), [&] { return getLaterId(program, count); },
      [&] { return readAxes(program, offsetof(ProgramInfo, next_id)); });
  setInfo(program, offsetof(ProgramInfo, next_id), next);
}

} // namespace ridge::cpu
