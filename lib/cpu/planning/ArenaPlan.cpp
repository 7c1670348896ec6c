#include "lib/cpu/planning/ArenaPlan.h"

#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/FastPathPlan.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

/// Sixteen shorter rows spread over enough sets of a cache.
static constexpr int64_t kMinSpacedRowBytes = 2048;

namespace {

/// A piece of the arena that one tile after another occupies, from step `begin` to step `end`.
struct ArenaSlot {
  TileFormat format;
  int begin, end;
  int64_t offset = 0;
};

class SlotAssigner {
public:
  SlotAssigner(const Machine &machine, const FusionPlan &fusion, const NestSchedule &schedule)
      : machine(machine), fusion(fusion), schedule(schedule) {}

  void run(Block &body) {
    forEachStep(body, [&](const ScheduleStep &step) { noteReads(step); });
    forEachStep(body, [&](const ScheduleStep &step) { assign(step); });
  }

  std::vector<ArenaSlot> slots;
  llvm::MapVector<Value, size_t> slotOf;

private:
  void forEachStep(Block &block, function_ref<void(const ScheduleStep &)> visit) {
    for (const ScheduleStep &step : schedule.getSteps(block)) {
      visit(step);
      if (!step.isNest())
        for (Region &region : step.op->getRegions())
          for (Block &inner : region)
            forEachStep(inner, visit);
    }
  }

  void noteReads(const ScheduleStep &step) {
    endTimes[step.op] = step.endTime;
    for (const TileRef &tile : step.reads) {
      // A tile that is read inside a region lives until the whole op ends.
      Value value = tile.value;
      Operation *reader = value.getParentBlock()->findAncestorOpInBlock(*step.op);
      int time = reader == step.op ? step.time : endTimes[reader];
      lastReads[value] = std::max(lastReads[value], time);
    }
  }

  void assign(const ScheduleStep &step) {
    if (step.isNest()) {
      for (Value tile : step.fills)
        define(step, tile, findReplaced(step, tile, step.reads));
      for (ReduceOp reduce : step.reductions)
        defineAll(step, reduce.getResults());
      return;
    }
    TypeSwitch<Operation *>(step.op)
        .Case([&](DotOp dot) { define(step, dot, findReplacedByDot(step, dot)); })
        .Case([&](scf::ForOp loop) {
          for (auto [initial, carried, result] :
               llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults())) {
            if (!isTile(result))
              continue;
            define(step, result, canReplace(step, result, initial) ? initial : Value());
            share(carried, result);
          }
        })
        .Case([&](scf::WhileOp loop) {
          defineAll(step, loop.getBeforeArguments());
          defineAll(step, loop.getResults());
          for (auto [argument, result] : llvm::zip(loop.getAfterArguments(), loop.getResults()))
            if (isTile(result))
              share(argument, result);
        })
        .Default([&](Operation *op) { defineAll(step, op->getResults()); });
  }

  /// Whether `tile` holds the sums of a dot that, if it is thin, goes through many long rows of
  /// them side by side.
  static bool needsSpacedRows(Value tile) {
    auto loop = tile.getDefiningOp<scf::ForOp>();
    Value sums = loop ? loop.getYieldedValues()[cast<OpResult>(tile).getResultNumber()] : tile;
    auto dot = sums.getDefiningOp<DotOp>();
    if (!dot || !accumulatesInLoop(dot) || (loop && loop != dot->getParentOp()) ||
        dot.getType().getRank() != 2 || dot.getM() != ThinDot::kMaxRows ||
        getRowBytes(dot.getType()) < kMinSpacedRowBytes)
      return false;
    // Some other ops count on their operands being row-major.
    return llvm::all_of(
        dot->getParentOp()->getResult(dot->use_begin()->getOperandNumber()).getUsers(),
        [](Operation *user) { return isElementwise(user) || isa<StoreOp>(user); });
  }

  TileFormat chooseFormat(Value tile) {
    Operation *op = tile.getDefiningOp();
    if (ArrayRef<int64_t> shape = getShape(tile.getType()); needsSpacedRows(tile))
      return TileFormat::spacedRows(getElementTypeOrSelf(tile), shape[0], shape[1]);
    if (tile.hasOneUse() && (isPointwise(op) || isTransposition(op))) {
      Operation *user = *tile.user_begin();
      if (isa<PermuteOp>(user) && user->hasOneUse())
        user = *user->user_begin();
      if (auto dot = dyn_cast<DotOp>(user)) {
        DotBlocking plan(dot, machine);
        for (const DotBlocking::PackedOperand &operand : {plan.lhs, plan.rhs})
          if (operand.tile == tile)
            return operand.format;
      }
    }
    return TileFormat::rowMajor(tile.getType());
  }

  bool canReplace(const ScheduleStep &step, Value tile, Value old) {
    return slotOf.contains(old) && !replaced.contains(old) && lastReads[old] == step.time &&
           old.getParentBlock() == step.op->getBlock() &&
           slots[slotOf[old]].format == chooseFormat(tile);
  }

  /// One of `reads` that `tile` may overwrite, position by position.
  Value findReplaced(const ScheduleStep &step, Value tile, ArrayRef<TileRef> reads) {
    Value found;
    for (const TileRef &read : reads) {
      auto isElsewhere = [&](const TileRef &other) {
        return other.value == read.value && other.loops != TileRef::of(tile).loops;
      };
      if (!canReplace(step, tile, read.value) || llvm::any_of(reads, isElsewhere))
        continue;
      if (isNextValueOf(tile, read.value))
        return read.value;
      auto isWanted = [&](Value other) { return isNextValueOf(other, read.value); };
      if (!found && llvm::none_of(step.fills, isWanted))
        found = read.value;
    }
    return found;
  }

  static bool isNextValueOf(Value tile, Value old) {
    auto carried = dyn_cast<BlockArgument>(old);
    auto loop = carried ? dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp()) : nullptr;
    return loop && loop.getTiedLoopYieldedValue(carried)->get() == tile;
  }

  Value findReplacedByDot(const ScheduleStep &step, DotOp dot) {
    Value old = findReplaced(step, dot, fusion.collect({dot.getAccumulator()}).stored);
    for (const TileRef &factor : fusion.collect({dot.getLhs(), dot.getRhs()}).stored)
      if (factor.value == old)
        return {};
    return old;
  }

  void define(const ScheduleStep &step, Value tile, Value old = {}) {
    size_t slot = old ? slotOf[old] : slots.size();
    if (old)
      replaced.insert(old);
    else
      slots.push_back({chooseFormat(tile), step.time, step.time});
    slots[slot].end = std::max({slots[slot].end, step.endTime, lastReads[tile]});
    slotOf[tile] = slot;
  }

  void defineAll(const ScheduleStep &step, ValueRange values) {
    for (Value tile : llvm::make_filter_range(values, isTile))
      define(step, tile);
  }

  void share(Value tile, Value with) { slotOf.insert({tile, slotOf.lookup(with)}); }

  const Machine &machine;
  const FusionPlan &fusion;
  const NestSchedule &schedule;
  DenseMap<Operation *, int> endTimes;
  DenseMap<Value, int> lastReads;
  DenseSet<Value> replaced;
};

} // namespace

/// Places each slot at the lowest offset that is free while it lives. Slots come in the order in
/// which they begin. Returns the bytes that all take.
static int64_t placeFirstFit(MutableArrayRef<ArenaSlot> slots) {
  int64_t total = 0;
  SmallVector<const ArenaSlot *> alive;
  for (ArenaSlot &slot : slots) {
    llvm::erase_if(alive, [&](const ArenaSlot *other) { return other->end < slot.begin; });
    auto *above = alive.begin();
    for (; above != alive.end() && (*above)->offset < slot.offset + slot.format.bytes; ++above)
      slot.offset = (*above)->offset + (*above)->format.bytes;
    alive.insert(above, &slot);
    total = std::max(total, slot.offset + slot.format.bytes);
  }
  return total;
}

ArenaPlan::ArenaPlan(func::FuncOp kernel, const Machine &machine, const FusionPlan &fusion,
                     const NestSchedule &schedule) {
  SlotAssigner assigner(machine, fusion, schedule);
  assigner.run(kernel.front());
  bytes = placeFirstFit(assigner.slots);
  for (auto [tile, slot] : assigner.slotOf)
    buffers[tile] = {assigner.slots[slot].format, assigner.slots[slot].offset};
}

} // namespace ridge::cpu
