#include "lib/reference/Interpreter.h"

#include "dialect/ridge/InlineAssembly.h"
#include "lib/core/Error.h"
#include "lib/reference/Arithmetic.h"
#include "lib/reference/Dot.h"
#include "lib/reference/Memory.h"
#include "lib/reference/Numbers.h"
#include "lib/reference/Shapes.h"
#include "lib/runtime/Interrupt.h"
#include "lib/runtime/LaunchChecks.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <chrono>

using namespace mlir;

namespace ridge::reference {

namespace {

using Tiles = SmallVector<SharedTile, 4>;

class Interpreter {
public:
  explicit Interpreter(const Program &program) : program(program) {}

  /// Runs a region of one block, and returns the operands of its terminator.
  Tiles run(Region &region, ArrayRef<SharedTile> arguments = {});

private:
  const Tile &get(Value value) const { return *values.at(value); }
  const Lanes &getLanes(Value value) const { return get(value).lanes; }
  Tiles getAll(ValueRange range) const {
    return llvm::map_to_vector<4>(range, [&](Value value) { return values.at(value); });
  }

  void define(Value result, Tile tile);
  void define(Value result, Lanes lanes) { define(result, Tile{std::move(lanes)}); }
  void bind(ValueRange names, ArrayRef<SharedTile> tiles);

  void execute(Operation *op);
  bool executeControlFlow(Operation *op);
  bool executeEffect(Operation *op);
  Lanes evaluate(Operation *op);

  Tiles runFor(scf::ForOp loop);
  Tiles runWhile(scf::WhileOp loop);
  void check(AssertOp op);
  void reduce(ReduceOp op);
  void scan(ScanOp op);
  SmallVector<Tile> combine(Region &combiner, ArrayRef<Tile> earlier, ArrayRef<Tile> later);

  const Program &program;
  DenseMap<Value, SharedTile> values;
  std::function<const Tile *(Value)> getOperand = [this](Value value) {
    return value ? &get(value) : nullptr;
  };
};

} // namespace

static SharedTile share(Tile tile) { return std::make_shared<const Tile>(std::move(tile)); }

static int64_t countLanes(Type type) { return ShapedType::getNumElements(getShape(type)); }

static bool holdsAddresses(Value value) {
  return isa<PointerType, ViewType>(getElementTypeOrSelf(value.getType()));
}

void Interpreter::define(Value result, Tile tile) {
  if (holdsAddresses(result)) {
    Operation *op = result.getDefiningOp();
    for (Value operand : op->getOperands())
      tile.origins |= get(operand).origins;
    if (isa<PtrCastOp>(op) && !holdsAddresses(op->getOperand(0)))
      tile.origins = kUnknownOrigin;
  }
  values[result] = share(std::move(tile));
}

void Interpreter::bind(ValueRange names, ArrayRef<SharedTile> tiles) {
  for (auto [name, tile] : llvm::zip_equal(names, tiles))
    values[name] = tile;
}

Tiles Interpreter::run(Region &region, ArrayRef<SharedTile> arguments) {
  throwIfStopped();
  if (region.empty())
    return {};
  if (!region.hasOneBlock())
    throw Error(describeAt(region.getLoc(), "the reference interpreter has no branches"));
  Block &block = region.front();
  bind(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    execute(&op);
  return getAll(block.getTerminator()->getOperands());
}

void Interpreter::execute(Operation *op) {
  if (op->getNumRegions() ? executeControlFlow(op) : executeEffect(op))
    return;
  Lanes lanes = evaluate(op);
  if (lanes.empty())
    throw Error(describeAt(op->getLoc(), isa<InlineAsmOp>(op)
                                             ? describeHostObstacle(op)
                                             : "the reference interpreter cannot run " +
                                                   op->getName().getStringRef().str()));
  define(op->getResult(0), std::move(lanes));
}

//===----------------------------------------------------------------------===//
// Ops with regions
//===----------------------------------------------------------------------===//

bool Interpreter::executeControlFlow(Operation *op) {
  auto finish = [&](const Tiles &results) { bind(op->getResults(), results); };
  if (auto loop = dyn_cast<scf::ForOp>(op))
    finish(runFor(loop));
  else if (auto loop = dyn_cast<scf::WhileOp>(op))
    finish(runWhile(loop));
  else if (auto branch = dyn_cast<scf::IfOp>(op))
    finish(
        run(getLanes(branch.getCondition())[0] ? branch.getThenRegion() : branch.getElseRegion()));
  else if (auto reduction = dyn_cast<ReduceOp>(op))
    reduce(reduction);
  else if (auto running = dyn_cast<ScanOp>(op))
    scan(running);
  else
    return false;
  return true;
}

Tiles Interpreter::runFor(scf::ForOp loop) {
  unsigned width = getLaneWidth(loop.getStep().getType());
  // 128 bits hold either sign, and the counter cannot wrap on its last step.
  auto read = [&](Value value) -> __int128_t {
    Integer integer(getLanes(value)[0], width);
    return loop.getUnsignedCmp() ? __int128_t{integer.u} : __int128_t{integer.s};
  };
  __int128_t upper = read(loop.getUpperBound()), step = read(loop.getStep());
  Tiles carried = getAll(loop.getInitArgs());
  for (__int128_t counter = read(loop.getLowerBound()); counter < upper; counter += step) {
    if (step <= 0)
      program.fault(loop, "the loop never ends, as its step is not positive");
    uint64_t bits = static_cast<uint64_t>(counter) & llvm::maskTrailingOnes<uint64_t>(width);
    carried.insert(carried.begin(), share({{bits}}));
    carried = run(loop.getRegion(), carried);
  }
  return carried;
}

/// Whether `loop` reads memory in a way that shows what other programs write meanwhile.
static bool polls(scf::WhileOp loop) {
  return loop
      .walk([](Operation *op) {
        auto load = dyn_cast<LoadOp>(op);
        return isa<AtomicRMWOp, AtomicCASOp>(op) || (load && load.getIsVolatile())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

Tiles Interpreter::runWhile(scf::WhileOp loop) {
  // A loop that counts its tries, or backs off, waits without ever being idle.
  static constexpr uint64_t kIterationsPerTurn = 64;
  Tiles carried = getAll(loop.getInits());
  bool wasIdle = false;
  for (uint64_t iteration = 1;; ++iteration) {
    uint64_t numChanges = program.numChanges;
    Tiles passed = run(loop.getBefore(), carried);
    bool goesOn = passed.front()->lanes[0];
    passed.erase(passed.begin());
    if (!goesOn)
      return passed;
    Tiles next = run(loop.getAfter(), passed);
    bool isIdle = program.numChanges == numChanges &&
                  llvm::equal(next, carried, [](auto &a, auto &b) { return a->lanes == b->lanes; });
    if (program.wait && (isIdle || (iteration % kIterationsPerTurn == 0 && polls(loop))))
      program.wait(isIdle && wasIdle);
    wasIdle = isIdle;
    carried = std::move(next);
  }
}

/// The elements at `offsets` of each tile.
static SmallVector<Tile> takeFromEach(ArrayRef<Tile> tiles, const Lanes &offsets) {
  return llvm::map_to_vector(
      tiles, [&](const Tile &tile) { return Tile{take(tile.lanes, offsets), tile.origins}; });
}

/// Overwrites the elements at `offsets` of each tile. A source of one lane is repeated.
static void putInEach(MutableArrayRef<Tile> tiles, const Lanes &offsets, ArrayRef<Tile> sources) {
  for (auto [tile, source] : llvm::zip_equal(tiles, sources)) {
    tile.origins |= source.origins;
    for (auto [i, offset] : llvm::enumerate(offsets))
      tile.lanes[offset] = source.lanes[source.lanes.size() == 1 ? 0 : i];
  }
}

static SmallVector<Tile> copyAll(ArrayRef<SharedTile> tiles) {
  return llvm::map_to_vector(tiles, [](const SharedTile &tile) { return *tile; });
}

/// Applies the combiner to each pair of lanes: to all at once if it is only arithmetic.
SmallVector<Tile> Interpreter::combine(Region &combiner, ArrayRef<Tile> earlier,
                                       ArrayRef<Tile> later) {
  bool isArithmetic = llvm::all_of(combiner.front().without_terminator(), [](Operation &op) {
    return isa<arith::ConstantOp>(op) ||
           (op.hasTrait<OpTrait::Elementwise>() && !isa<TensorType>(op.getResult(0).getType()));
  });
  int64_t count = earlier.front().lanes.size();
  int64_t batch = isArithmetic ? count : 1;
  SmallVector<Tile> results(earlier);
  for (int64_t first = 0; first < count; first += batch) {
    Lanes offsets = getStridedOffsets({batch}, {1}, first);
    Tiles arguments;
    for (ArrayRef<Tile> side : {earlier, later})
      for (Tile &tile : takeFromEach(side, offsets))
        arguments.push_back(share(std::move(tile)));
    putInEach(results, offsets, copyAll(run(combiner, arguments)));
  }
  return results;
}

/// Combines neighbours until one is left, which also keeps rounding errors small.
void Interpreter::reduce(ReduceOp op) {
  SmallVector<Tile> partial = copyAll(getAll(op.getSources()));
  AxisSplit axis(getShape(op.getSources()[0].getType()), op.getAxis());
  for (; axis.length > 1; axis.length /= 2)
    partial = combine(op.getCombiner(), takeFromEach(partial, axis.slice(0, axis.length / 2, 2)),
                      takeFromEach(partial, axis.slice(1, axis.length / 2, 2)));
  for (auto [result, tile] : llvm::zip_equal(op.getResults(), partial))
    define(result, std::move(tile));
}

void Interpreter::scan(ScanOp op) {
  SmallVector<Tile> tiles = copyAll(getAll(op.getSources()));
  AxisSplit axis(getShape(op.getSources()[0].getType()), op.getAxis());
  auto getSlice = [&](int64_t i) { return axis.slice(op.getReverse() ? axis.length - 1 - i : i); };
  for (int64_t i = 1; i < axis.length; ++i)
    putInEach(tiles, getSlice(i),
              combine(op.getCombiner(), takeFromEach(tiles, getSlice(i - 1)),
                      takeFromEach(tiles, getSlice(i))));
  for (auto [result, tile] : llvm::zip_equal(op.getResults(), tiles))
    define(result, std::move(tile));
}

//===----------------------------------------------------------------------===//
// Other ops
//===----------------------------------------------------------------------===//

void Interpreter::check(AssertOp op) {
  const Lanes &condition = getLanes(op.getCondition());
  const uint64_t *failure = llvm::find(condition, 0);
  if (failure == condition.end())
    return;
  std::string message = "assertion failed: " + op.getMessage().str();
  if (Type type = op.getCondition().getType(); isa<TensorType>(type))
    message += ", at index " + describeIndex(type, failure - condition.begin());
  program.fault(op, message);
}

/// The ops that do something other than give the lanes of one result.
bool Interpreter::executeEffect(Operation *op) {
  if (auto write = dyn_cast<StoreOp>(op)) {
    store(program, write, getOperand);
  } else if (auto view = dyn_cast<ViewOp>(op)) {
    define(view, makeView(view, getOperand));
  } else if (auto split = dyn_cast<SplitOp>(op)) {
    Sizes shape = split.getSource().getType().getShape();
    AxisSplit pairs(shape, shape.size() - 1);
    for (OpResult half : op->getResults())
      define(half, take(getLanes(split.getSource()), pairs.slice(half.getResultNumber())));
  } else if (auto assertion = dyn_cast<AssertOp>(op)) {
    check(assertion);
  } else if (auto output = dyn_cast<PrintOp>(op)) {
    program.print(output, getAll(output.getValues()));
  } else if (auto call = dyn_cast<func::CallOp>(op); call && call->hasAttr("watchpoint")) {
    program.watch(call, getAll(call.getOperands()));
  } else if (auto clock = dyn_cast<ClockOp>(op)) {
    std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    define(clock, Lanes{static_cast<uint64_t>(now.count())});
  } else {
    // A program is one thread here, so a barrier has nothing to order.
    return isa<BarrierOp>(op);
  }
  return true;
}

static Lanes evaluateConstant(arith::ConstantOp op) {
  if (auto number = dyn_cast<FloatAttr>(op.getValue()))
    return {number.getValue().bitcastToAPInt().getZExtValue()};
  if (auto integer = dyn_cast<IntegerAttr>(op.getValue()))
    return {integer.getValue().getZExtValue()};
  // Making attributes would write to the context, which other threads may be reading.
  auto elements = cast<DenseElementsAttr>(op.getValue());
  auto getElement = [&](uint64_t i) {
    return isa<FloatType>(elements.getElementType())
               ? elements.getValues<APFloat>()[i].bitcastToAPInt().getZExtValue()
               : elements.getValues<APInt>()[i].getZExtValue();
  };
  if (elements.isSplat())
    return Lanes(elements.size(), getElement(0));
  return mapLanes(getElement, getCoordinates({elements.size()}, 0));
}

/// The only result of an op; no lanes if the op is unknown.
Lanes Interpreter::evaluate(Operation *op) {
  auto lanes = [&](unsigned operand) -> const Lanes & { return getLanes(op->getOperand(operand)); };
  return llvm::TypeSwitch<Operation *, Lanes>(op)
      .Case(evaluateConstant)
      .Case([&](ProgramIdOp id) { return Lanes(1, program.id[id.getAxis()]); })
      .Case([&](NumProgramsOp size) { return Lanes(1, program.launch.grid.size[size.getAxis()]); })
      .Case([&](ArangeOp range) { return getCoordinates(range.getType().getShape(), 0); })
      .Case([&](SplatOp splat) { return Lanes(countLanes(splat.getType()), lanes(0)[0]); })
      .Case([&](BroadcastOp shape) { return broadcast(shape, lanes(0)); })
      .Case([&](ReshapeOp) { return lanes(0); })
      .Case([&](PermuteOp shape) { return permute(shape, lanes(0)); })
      .Case([&](JoinOp) { return join(lanes(0), lanes(1)); })
      .Case([&](GatherOp pick) { return gather(pick, lanes(0), lanes(1)); })
      .Case([&](MicroscaledOp operand) { return Lanes(lanes(2)); })
      .Case([&](DotOp dot) { return multiplyMatrices(dot, lanes(0), lanes(1), lanes(2)); })
      .Case([&](LoadOp read) { return load(program, read, getOperand); })
      .Case([&](AtomicRMWOp update) { return updateAtomically(program, update, getOperand); })
      .Case([&](AtomicCASOp swap) { return compareAndSwap(program, swap, getOperand); })
      .Case([&](ub::PoisonOp poison) { return Lanes(countLanes(poison.getType())); })
      .Default([&](Operation *) { return evaluateElementwise(op, getAll(op->getOperands())); });
}

void runProgram(func::FuncOp kernel, const Launch &launch, int64_t index, AccessObserver observer,
                WaitHandler wait, Monitor *monitor) {
  checkArgumentCount(kernel.getName(), kernel.getNumArguments(), launch.arguments.size());
  Tiles arguments;
  for (auto [i, parameter, argument] : llvm::enumerate(kernel.getArguments(), launch.arguments)) {
    auto mask = llvm::maskTrailingOnes<uint64_t>(getLaneWidth(parameter.getType()));
    arguments.push_back(
        share({{argument.bits & mask}, holdsAddresses(parameter) ? Origins{1} << i % 64 : 0}));
  }
  Program program{kernel, launch, launch.grid.programId(index), observer, wait, monitor};
  if (monitor)
    program.monitored.emplace(monitor->launch, index);
  Interpreter(program).run(kernel.getBody(), arguments);
}

} // namespace ridge::reference
