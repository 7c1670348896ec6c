#include "lib/cpu/lowering/ProgramEmitter.h"

#include "lib/cpu/dots/Dot.h"
#include "lib/cpu/dots/KeptOperand.h"
#include "lib/cpu/dots/Team.h"
#include "lib/cpu/dots/ThinDot.h"
#include "lib/cpu/lowering/Atomics.h"
#include "lib/cpu/lowering/Debugging.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/Histogram.h"
#include "lib/cpu/lowering/Neighbours.h"
#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/lowering/PrivateCopies.h"
#include "lib/cpu/lowering/Rearrange.h"
#include "lib/cpu/lowering/Scan.h"
#include "lib/cpu/lowering/Writes.h"
#include "lib/cpu/runtime/EntryPoint.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

ProgramEmitter::ProgramEmitter(const KernelPlan &plan, LLVM::LLVMFuncOp function)
    : plan(plan), machine(plan.machine), code(function),
      arena(code, function.getArgument(kArena), plan.fastPaths.getKeptEnd()), function(function) {}

void ProgramEmitter::emit() {
  func::FuncOp kernel = plan.kernel;
  for (BlockArgument parameter : kernel.getArguments()) {
    Type type = getLoweredElement(parameter.getType());
    Value bits = readArgument(parameter.getArgNumber(), offsetof(Argument, bits));
    setScalar(parameter, code.bitcast(code.resize(bits, type.getIntOrFloatBitWidth()), type));
  }
  auto findFlag = [&](size_t offset) -> Value {
    Value given = readLaunchInfo(offset, code.getPointerType());
    Value isMissing = LLVM::ICmpOp::create(code, LLVM::ICmpPredicate::eq, given,
                                           LLVM::ZeroOp::create(code, code.getPointerType()));
    return LLVM::SelectOp::create(code, isMissing, code.text(""), given);
  };
  stopFlag = findFlag(offsetof(ProgramInfo, stop_flag));
  failureFlag = findFlag(offsetof(ProgramInfo, failure_flag));
  Value task = plan.copies.mayContend ? readProgramInfo(offsetof(ProgramInfo, task), 0)
                                      : code.index(int{RIDGE_RUN_PROGRAM});
  code.when(
      code.equal(task, int{RIDGE_RUN_PROGRAM}),
      [&] {
        forgetKeptOperands(*this);
        emitPrograms(*this, [&] { emitBody(kernel.front()); });
      },
      [&] { emitCopyTask(*this, task); });
  LLVM::ReturnOp::create(code, LLVM::ZeroOp::create(code, code.getPointerType()));
}

const TileBuffer *ProgramEmitter::findBuffer(Value tile) const {
  if (tile.getParentBlock() == wholeFusedBlock && isa<OpResult>(tile))
    return nullptr;
  if (auto found = staged.find(tile); found != staged.end())
    return &found->second;
  auto found = plan.arena.buffers.find(tile);
  return found == plan.arena.buffers.end() ? nullptr : &found->second;
}

/// Within the loop over programs, it is read before that, so that all that follows from it can move
/// out too.
Value ProgramEmitter::readConstant(unsigned parameter, size_t offset, Type type) {
  OpBuilder::InsertionGuard guard(code);
  if (!heldInfo.empty())
    code.setInsertionPointAfterValue(failureFlag);
  Value field = code.advance(function.getArgument(parameter), code.getI8Type(), offset);
  return LLVM::LoadOp::create(code, type, field);
}

Value ProgramEmitter::readArgument(unsigned parameter, size_t offset) {
  return readConstant(kArguments, parameter * sizeof(Argument) + offset, code.getI64Type());
}

Value ProgramEmitter::readLaunchInfo(size_t offset, Type type) {
  return readConstant(kProgramInfo, offset, type);
}

Value ProgramEmitter::locateProgramInfo(size_t offset, unsigned axis) {
  return code.advance(function.getArgument(kProgramInfo), code.getI8Type(),
                      offset + axis * sizeof(int32_t));
}

Value ProgramEmitter::readProgramInfo(size_t offset, unsigned axis) {
  Value held = heldInfo.lookup(offset + axis * sizeof(int32_t));
  return held ? held : code.load(locateProgramInfo(offset, axis), code.getI32Type());
}

Values ProgramEmitter::getScalars(ValueRange values) const {
  return llvm::map_to_vector<4>(values, [&](Value value) { return getScalar(value); });
}

Values ProgramEmitter::combine(Region &combiner, ValueRange earlier, ValueRange later) {
  Block &block = combiner.front();
  receive(block.getArguments().take_front(earlier.size()), earlier);
  receive(block.getArguments().take_back(later.size()), later);
  emitBody(block);
  Values results = getScalars(block.getTerminator()->getOperands());
  for (Value &result : results)
    result = code.splat(result, getLanes(later[0]));
  return results;
}

/// Emits all but the terminator.
void ProgramEmitter::emitBody(Block &block) {
  emitSteps(plan.schedule.getSteps(block).drop_back());
}

void ProgramEmitter::emitSteps(ArrayRef<ScheduleStep> steps) {
  while (!steps.empty()) {
    const ScheduleStep &step = steps.consume_front();
    code.setLoc(step.op->getLoc());
    if (scf::ForOp loop = plan.fastPaths.getTeamLoop(); step.op == loop)
      return emitTeamLoop(*this, loop, [&] { emitFor(loop); }, [&] { emitSteps(steps); });
    if (step.isNest())
      emitNest(*this, step);
    else
      emitOp(step.op);
  }
}

void ProgramEmitter::emitOp(Operation *op) {
  if (isElementwise(op))
    return receive(op->getResults(), emitElementwise(code, op, getScalars(op->getOperands())));
  TypeSwitch<Operation *>(op)
      .Case([&](ProgramIdOp id) {
        setScalar(id, readProgramInfo(offsetof(ProgramInfo, id), id.getAxis()));
      })
      .Case([&](NumProgramsOp size) {
        setScalar(size, readProgramInfo(offsetof(ProgramInfo, grid), size.getAxis()));
      })
      .Case([&](LoadOp load) { setScalar(load, IterationPoint(*this).compute(load)); })
      .Case([&](StoreOp store) { emitStore(*this, store); })
      .Case<AtomicRMWOp, AtomicCASOp>([&](auto) { emitAtomic(*this, op); })
      .Case([&](DotOp dot) { emitDot(*this, dot); })
      .Case([&](PermuteOp permute) {
        emitTransposition(*this, permute, getBuffer(permute), IterationSpace::of(*this, permute));
      })
      .Case([&](JoinOp join) { emitJoin(*this, join); })
      .Case([&](ScanOp scan) { emitScan(*this, scan); })
      .Case([&](HistogramOp histogram) { emitHistogram(*this, histogram); })
      .Case([&](JoinProgramsOp join) { emitJoinPrograms(*this, join); })
      .Case([&](AssertOp check) { emitAssert(*this, check); })
      .Case([&](ClockOp clock) { setScalar(clock, emitClock(code)); })
      .Case([&](PrintOp print) { emitPrint(*this, print); })
      .Case([&](scf::ForOp loop) { emitLoopOfThinDots(*this, loop, [&] { emitFor(loop); }); })
      .Case([&](scf::IfOp branch) { emitIf(branch); })
      .Case([&](scf::WhileOp loop) { emitWhile(loop); })
      // One thread runs the whole program, but LLVM would hoist a poll out of its loop.
      .Case([&](BarrierOp) {
        LLVM::FenceOp::create(code, LLVM::AtomicOrdering::acq_rel, StringRef());
      })
      .DefaultUnreachable("an op that the lowering should have refused");
}

//===----------------------------------------------------------------------===//
// Control flow carries the scalars; tiles stay in their buffers.
//===----------------------------------------------------------------------===//

/// Moves the tiles among `sources` to the buffers of `destinations`, and returns the scalars.
Values ProgramEmitter::pass(ValueRange sources, ValueRange destinations) {
  Values lowered;
  SmallVector<TileMove> moves;
  for (auto [source, destination] : llvm::zip_equal(sources, destinations)) {
    if (isTile(source))
      moves.push_back({source, destination});
    else
      lowered.push_back(getScalar(source));
  }
  emitMoves(*this, moves);
  return lowered;
}

/// Binds the scalars among `values`.
void ProgramEmitter::receive(ValueRange values, ValueRange lowered) {
  auto next = lowered.begin();
  for (Value value : values)
    if (!isTile(value))
      setScalar(value, *next++);
}

void ProgramEmitter::emitStopCheck(Value flag) {
  Value byte =
      LLVM::LoadOp::create(code, code.getI8Type(), flag, /*alignment=*/1, /*isVolatile=*/true);
  cf::AssertOp::create(code, code.equal(byte, 0), encodeFailure(KernelFault("interrupted")));
}

void ProgramEmitter::emitFor(scf::ForOp loop) {
  // Counting in 64 bits keeps the last step from overflowing.
  auto widen = [&](Value bound) {
    return code.resize(getScalar(bound), 64, !loop.getUnsignedCmp());
  };
  Value begin = widen(loop.getLowerBound()), end = widen(loop.getUpperBound());
  Value step = widen(loop.getStep()), first = begin, stride = step;
  // A counter that has 64 bits already could still overflow, so that loop counts its iterations.
  bool countsIterations = !loop.getStep().getType().isIndex() &&
                          loop.getStep().getType().getIntOrFloatBitWidth() == 64 &&
                          (loop.getUnsignedCmp() || getConstantIntValue(loop.getStep()) != 1);
  if (countsIterations) {
    auto less = loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt;
    Value later = code.apply<arith::DivUIOp>(code.sub(code.sub(end, begin), 1), code.max(step, 1));
    end = code.select(code.createOrFold<arith::CmpIOp>(less, begin, end), code.add(later, 1), 0);
    begin = code.index(0);
    step = code.index(1);
  }
  Values sources, destinations;
  SmallVector<TileMove> lateZeros;
  for (auto [source, carried] : llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs())) {
    if (isOverwrittenInFirstIteration(carried)) {
      lateZeros.push_back({source, carried});
    } else {
      sources.push_back(source);
      destinations.push_back(carried);
    }
  }
  Values initial = pass(sources, destinations);
  if (!lateZeros.empty())
    code.when(code.atMost(end, begin), [&] { emitMoves(*this, lateZeros); });
  std::optional<std::pair<Value, Value>> share;
  if (loop == plan.fastPaths.getTeamLoop())
    share = takeShare(*this, loop);
  auto lowered = scf::ForOp::create(
      code, begin, share ? code.min(end, share->second) : end, step, initial,
      [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());

  code.setInsertionPointToEnd(lowered.getBody());
  Value counter = loop.getInductionVar();
  unsigned bits = getLoweredElement(counter.getType()).getIntOrFloatBitWidth();
  Value position = lowered.getInductionVar();
  setScalar(counter, countsIterations ? code.add(first, code.mul(position, stride))
                                      : code.resize(position, bits));
  receive(loop.getRegionIterArgs(), lowered.getRegionIterArgs());
  emitStopCheck(stopFlag);
  auto emitIteration = [&] {
    emitBody(*loop.getBody());
    return pass(loop.getYieldedValues(), loop.getRegionIterArgs());
  };
  auto skip = [&] { return emitScalars(loop, position, lowered.getRegionIterArgs()); };
  Value isOwn = share ? code.atMost(share->first, position) : code.boolean(true);
  scf::YieldOp::create(code, code.branch(isOwn, emitIteration, skip));

  code.setInsertionPointAfter(lowered);
  receive(loop.getResults(), lowered.getResults());
}

Values ProgramEmitter::emitScalars(scf::ForOp loop, Value counter, ValueRange carried) {
  Value variable = loop.getInductionVar();
  setScalar(variable, code.resize(counter, variable.getType().getIntOrFloatBitWidth()));
  receive(loop.getRegionIterArgs(), carried);
  for (const ScheduleStep &step : plan.schedule.getSteps(*loop.getBody()).drop_back())
    if (!step.isNest() && llvm::none_of(step.op->getResults(), isTile))
      emitOp(step.op);
  return getScalars(llvm::filter_to_vector(loop.getYieldedValues(), std::not_fn(isTile)));
}

void ProgramEmitter::emitIf(scf::IfOp branch) {
  auto emitRegion = [&](Region &region) {
    if (region.empty())
      return Values();
    emitBody(region.front());
    return pass(region.front().getTerminator()->getOperands(), branch.getResults());
  };
  receive(branch.getResults(),
          code.branch(
              getScalar(branch.getCondition()), [&] { return emitRegion(branch.getThenRegion()); },
              [&] { return emitRegion(branch.getElseRegion()); }));
}

void ProgramEmitter::emitWhile(scf::WhileOp loop) {
  SmallVector<Type> resultTypes;
  for (Value result : loop.getResults())
    if (!isTile(result))
      resultTypes.push_back(getLoweredElement(result.getType()));
  auto lowered = scf::WhileOp::create(
      code, resultTypes, pass(loop.getInits(), loop.getBeforeArguments()), nullptr, nullptr);

  code.setInsertionPointToEnd(lowered.getBeforeBody());
  receive(loop.getBeforeArguments(), lowered.getBeforeArguments());
  emitBody(*loop.getBeforeBody());
  scf::ConditionOp condition = loop.getConditionOp();
  scf::ConditionOp::create(code, getScalar(condition.getCondition()),
                           pass(condition.getArgs(), loop.getResults()));

  code.setInsertionPointToEnd(lowered.getAfterBody());
  receive(loop.getAfterArguments(), lowered.getAfterArguments());
  emitStopCheck(stopFlag);
  emitStopCheck(failureFlag);
  emitBody(*loop.getAfterBody());
  scf::YieldOp::create(code, pass(loop.getYieldOp().getOperands(), loop.getBeforeArguments()));

  code.setInsertionPointAfter(lowered);
  receive(loop.getResults(), lowered.getResults());
}

} // namespace ridge::cpu
