#include "lib/cpu/lowering/SeparableLoad.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/transforms/ParallelAxis.h"

using namespace mlir;

namespace ridge::cpu {

/// A block's rows must repay cutting each vector, and their cache lines stay in L1 for the next.
static constexpr int64_t kBlockRows = 64, kMinRows = 8;
/// With shorter runs on average, a gather is as fast.
static constexpr int64_t kMinLanesPerRun = 3;
/// A sum of three integers below this magnitude does not wrap in 32 bits.
static constexpr int64_t kSmallOffset = 1 << 29;
/// No element of a row lies within reach of this address.
static constexpr int64_t kRowIsOff = INT64_MIN;
/// How many columns ahead each row is prefetched.
static constexpr int64_t kLeadColumns = 48;

static bool isUniform(Value tile) { return isUniformAlong(tile, 0) && isUniformAlong(tile, 1); }

/// If an integer tile is separable as long as nothing wraps: the 32-bit tiles that are extended on
/// the way to an address, which is where a wrap would show.
static std::optional<Values> findExtendedTerms(ProgramEmitter &program, Value sum) {
  llvm::SmallSetVector<Value, 16> tiles, extended;
  tiles.insert(sum);
  auto hasBits = [](Value tile, int bits) { return getElementTypeOrSelf(tile).isInteger(bits); };
  if (!hasBits(sum, 64))
    extended.insert(sum);
  for (size_t next = 0; next < tiles.size(); ++next) {
    Value tile = tiles[next];
    if (isUniformAlong(tile, 0) || isUniformAlong(tile, 1)) {
      extended.remove(tile);
      continue;
    }
    // The terms behind a stored tile can no longer be evaluated.
    if (!hasBits(tile, 32) && (!hasBits(tile, 64) || program.findBuffer(tile)))
      return std::nullopt;
    Operation *op = tile.getDefiningOp();
    if (isa_and_present<arith::ExtSIOp>(op))
      extended.insert(op->getOperand(0));
    else if (!isa_and_present<arith::AddIOp, arith::SubIOp>(op) &&
             !(isa_and_present<arith::MulIOp>(op) && llvm::any_of(op->getOperands(), isUniform)))
      return std::nullopt;
    tiles.insert_range(op->getOperands());
  }
  return Values(extended.getArrayRef());
}

static int64_t countLanes(ProgramEmitter &program, LoadOp load) {
  return program.machine.lanes(std::max(getElementBytes(load.getType()), 4U));
}

bool hasSeparableLoad(ProgramEmitter &program, Value tile) {
  ArrayRef<int64_t> shape = getShape(tile.getType());
  FusedExpression expression = program.plan.fusion.collect({tile});
  if (!program.isEnabled("separable-loads") || shape.size() != 2 || shape[0] < kMinRows ||
      expression.loads.size() != 1 || !llvm::equal(expression.loads[0].loops, ArrayRef{0, 1}) ||
      program.findBuffer(expression.loads[0].value) || program.plan.schedule.isLong())
    return false;
  auto load = expression.loads[0].value.getDefiningOp<LoadOp>();
  Access access = *Access::of(load);
  int64_t lanes = countLanes(program, load);
  if (!access.offsets || shape[1] < lanes || access.constantStride(1) != 0 ||
      program.plan.facts.getRuns(access, 1).contiguous >= shape[1])
    return false;
  // Other steps make lane patterns.
  std::optional<int64_t> step = findUsualStep(access.offsets, 1);
  bool mayHaveRuns =
      step ? step == 1 || step == 2 : guessSpread(TileRef::of(access.offsets), 1) == Spread::Far;
  return mayHaveRuns && findExtendedTerms(program, access.offsets);
}

namespace {

/// Conditions `least <= tile <= most` on a separable tile, which take one comparison together.
struct Interval {
  Value tile;
  /// These are i64 values.
  Value least, most;
  /// The tile's first column in the current block.
  TileBuffer table;
};

class SeparableFill {
public:
  SeparableFill(ProgramEmitter &program, const TileBuffer &buffer, Value tile,
                const IterationSpace &space, ValueRange origin)
      : program(program), code(program.code), borrowing(program.arena), buffer(buffer), tile(tile),
        space(space), origin(origin), expression(program.plan.fusion.collect({tile})),
        load(expression.loads[0].value.getDefiningOp<LoadOp>()),
        terms(*findExtendedTerms(program, Access::of(load)->offsets)),
        lanes(std::min(countLanes(program, load), buffer.format.axes[1].block)),
        pairLanes(std::min({2 * lanes, buffer.format.axes[1].block, space.shape[1]})),
        bytes(getElementBytes(load.getType())), addresses(borrowTable(code.getI64Type())),
        left(code.roundDown(space.begin[1], pairLanes)) {
    if (load.getMask())
      sortConditions(load.getMask());
  }

  void emit() {
    // No block lies across a bound, so its first row stands for all.
    code.loopUnevenly(space.begin[0], space.end[0], {}, [&](Value first, const Values &) {
      top = first;
      tableTop = code.roundDown(top, kMinRows);
      bottom = findNextBound(program, expression.loads[0], 0, top,
                             code.min(code.add(tableTop, kBlockRows), space.end[0]));
      Value holds = fillTables();
      code.forEach(left, space.end[1], pairLanes, [&](Value column) { emitPair(column, holds); });
      return std::pair{bottom, Values()};
    });
  }

private:
  TileBuffer borrowTable(Type element) {
    return program.arena.borrow(TileFormat::rowMajor(element, kBlockRows));
  }

  void sortConditions(Value mask) {
    llvm::SmallSetVector<Value, 16> conditions;
    conditions.insert(mask);
    for (size_t next = 0; next < conditions.size(); ++next) {
      Value condition = conditions[next];
      Operation *op = program.findBuffer(condition) ? nullptr : condition.getDefiningOp();
      if (isUniformAlong(condition, 0))
        ofColumns.push_back(condition);
      else if (isUniformAlong(condition, 1))
        ofRows.push_back(condition);
      else if (isa_and_present<arith::AndIOp>(op))
        conditions.insert_range(op->getOperands());
      else if (!isa_and_present<arith::CmpIOp>(op) || !narrowInterval(cast<arith::CmpIOp>(op)))
        ofBoth.push_back(condition);
    }
  }

  /// False if the comparison is not with a bound of an interval.
  bool narrowInterval(arith::CmpIOp comparison) {
    using enum arith::CmpIPredicate;
    arith::CmpIPredicate predicate = comparison.getPredicate();
    Value compared = comparison.getLhs();
    if (!llvm::is_contained({slt, sle, sgt, sge}, predicate) || !isUniform(comparison.getRhs()) ||
        !getElementTypeOrSelf(compared).isInteger(32) || !findExtendedTerms(program, compared))
      return false;
    auto *own = llvm::find_if(intervals, [&](const Interval &one) { return one.tile == compared; });
    if (own == intervals.end())
      own = &intervals.emplace_back(compared, code.index(INT32_MIN), code.index(INT32_MAX),
                                    borrowTable(code.getI32Type()));
    IterationPoint corner(program, Values(2, code.index(0)), 1);
    Value bound = code.resize(corner.evaluate(comparison.getRhs()), 64);
    if (predicate == slt || predicate == sle)
      own->most = code.min(own->most, code.sub(bound, int{predicate == slt}));
    else
      own->least = code.max(own->least, code.add(bound, int{predicate == sgt}));
    return true;
  }

  Value allHold(IterationPoint &point, const Values &conditions, Value all) {
    for (Value condition : conditions)
      all = code.bitAnd(all, point.evaluate(condition));
    return all;
  }

  /// An i1: whether the terms are small at `point`. If they are all along a row and a column, they
  /// wrap nowhere.
  Value areTermsSmall(IterationPoint &point) {
    Value areSmall = code.boolean(true);
    for (Value term : terms) {
      Value high = code.roundDown(code.add(point.evaluate(term), kSmallOffset), 2 * kSmallOffset);
      areSmall = code.bitAnd(areSmall, code.equal(high, 0));
    }
    return code.allLanes(areSmall);
  }

  Value locate(Value column, int64_t count) {
    IterationPoint point(program, {top, column}, 1, count);
    return GlobalAccess(point, load).getAddresses();
  }

  /// A row that is wholly off gets `kRowIsOff` for its address. Returns an i1: whether the tables
  /// may be used.
  Value fillTables() {
    Values roots = ofRows;
    roots.push_back(Access::of(load)->offsets);
    for (const Interval &interval : intervals)
      roots.push_back(interval.tile);
    int64_t count = program.plan.fusion.collect(roots).readsOnlyLines(0, 1) ? kMinRows : 1;
    IterationPoint corner(program, {top, left}, 1);
    Value holds = GlobalAccess(corner, load).isRowOn();
    // The limit of an interval of all integers would wrap.
    for (const Interval &interval : intervals)
      holds = code.bitAnd(holds, code.less(code.sub(interval.most, interval.least), UINT32_MAX));
    auto fill = [&](Value row, const Values &before) {
      IterationPoint point(program, {row, left}, 0, count);
      auto write = [&](const TileBuffer &table, Value value) {
        program.arena.write(table, code.sub(row, tableTop), code.splat(value, count));
      };
      Value own = GlobalAccess(point, load).getAddresses();
      write(addresses, code.select(allHold(point, ofRows, code.boolean(true)), own, kRowIsOff));
      for (const Interval &interval : intervals)
        write(interval.table, point.evaluate(interval.tile));
      return Values{code.bitAnd(before[0], areTermsSmall(point))};
    };
    return code.loop(count > 1 ? tableTop : top, bottom, count, holds, fill)[0];
  }

  /// A bit for each lane that begins a run with this stride, and one after the last lane.
  Value findStarts(Value column, int64_t count, int64_t stride) {
    Value places = locate(column, count);
    Value before = code.shuffle(places, places, count,
                                [](int64_t lane) { return std::max<int64_t>(lane - 1, 0); });
    Value bits = code.maskBits(code.bitNot(code.equal(code.sub(places, before), stride * bytes)));
    return code.bitOr(code.resize(bits, 64, /*isSigned=*/false), int64_t{1} << count);
  }

  /// Emits two vectors side by side if they are one run, and else one after the other.
  void emitPair(Value column, Value holds) {
    IterationPoint point(program, {top, column}, 1, pairLanes);
    holds = code.bitAnd(holds, areTermsSmall(point));
    auto hasRuns = [&](Value starts, int64_t most) {
      Value count = LLVM::CtPopOp::create(code, starts);
      return code.bitAnd(holds, code.atMost(count, most + 1));
    };
    auto emitVector = [&](Value own) {
      auto emitRunsOr = [&](int64_t stride, function_ref<void()> otherwise) {
        Value starts = findStarts(own, lanes, stride);
        code.when(
            hasRuns(starts, lanes / kMinLanesPerRun), [&] { emitRuns(own, starts, stride); },
            otherwise);
      };
      emitRunsOr(1, [&] { emitRunsOr(2, [&] { forEachRow(own, lanes, [](auto &) {}); }); });
    };
    code.when(
        hasRuns(findStarts(column, pairLanes, 1), 1),
        [&] { emitRun(column, pairLanes, code.index(0), 1, {}); },
        [&] {
          code.forEach(column, code.min(code.add(column, pairLanes), space.end[1]), lanes,
                       emitVector);
        });
  }

  void emitRuns(Value column, Value starts, int64_t stride) {
    auto emitOne = [&](Value first, const Values &rest) {
      Value later = code.bitAnd(rest[0], code.sub(rest[0], 1));
      Value end = LLVM::CountTrailingZerosOp::create(code, later, /*is_zero_poison=*/true);
      Value numbers = code.laneNumbers(lanes);
      emitRun(column, lanes, first, stride,
              code.bitAnd(code.atMost(code.resize(first, 32), numbers),
                          code.less(numbers, code.resize(end, 32))));
      return std::pair{end, Values{later}};
    };
    code.loopUnevenly(code.index(0), code.index(lanes), starts, emitOne);
  }

  /// The lanes at `point` that its bounds, its run and the conditions on columns leave on.
  Value findLanesOn(IterationPoint point) {
    Value on = allHold(point, ofColumns, code.boolean(true));
    for (const Interval &interval : intervals)
      on = code.bitAnd(on, code.atMost(interval.least, interval.most));
    IterationPoint inBounds(program, point.index, 1, point.lanes);
    inBounds.areRowsOn = true;
    inBounds.isInRun = point.isInRun;
    if (load.getMask())
      inBounds.remember(TileRef::of(load.getMask()), on);
    return GlobalAccess(inBounds, load).getMask();
  }

  /// The run begins at the lane `first` of `count`, and has them all if `isInRun` is null.
  void emitRun(Value column, int64_t count, Value first, int64_t stride, Value isInRun) {
    // Each lane is followed by those of the gap that its load spans.
    auto spread = [&](Value vector, Value gap) {
      return stride == 1 ? vector
                         : code.interleave(code.splat(vector, count), code.splat(gap, count));
    };
    IterationPoint inTopRow(program, {top, column}, 1, count);
    inTopRow.isInRun = isInRun;
    Value on = findLanesOn(inTopRow);
    // Shifted to begin at the least integer, an interval needs no comparison with its lower bound.
    Values shifts, limits;
    for (const Interval &interval : intervals) {
      Value shift = code.sub(INT32_MIN, interval.least);
      Value own = code.sub(inTopRow.evaluate(interval.tile),
                           program.arena.read(interval.table, code.sub(top, tableTop), 1));
      own = code.add(own, code.resize(shift, 32));
      shifts.push_back(spread(own, own));
      // LLVM must not see that no sum is below this: it would keep a mask, at a cost with AVX2.
      Value address = code.resize(code.toAddress(program.getDummyPointer()), 32);
      Value never = code.add(code.bitAnd(address, 1), INT32_MIN);
      Value limit = code.resize(code.add(code.add(interval.most, shift), 1), 32);
      limits.push_back(
          spread(code.select(std::exchange(on, code.boolean(true)), limit, never), never));
    }

    Value begin = code.add(column, first), start = locate(left, 1);
    // From a row's address to where the vector would begin if the run had all its lanes.
    Value distance = code.sub(code.sub(locate(begin, 1), start), code.mul(first, stride * bytes));
    Value later = code.min(code.add(begin, kLeadColumns), space.shape[1] - 1);
    Value ahead = code.sub(locate(later, 1), start);
    forEachRow(column, count, [&](IterationPoint &point) {
      Value entry = code.sub(point.index[0], tableTop);
      Value row = program.arena.read(addresses, entry, 1), mask = allHold(point, ofBoth, on);
      Value other = load.getOther() ? point.evaluate(load.getOther())
                                    : code.constant(getLoweredElement(load.getType()), 0);
      auto read = [&] {
        if (program.isEnabled("prefetch"))
          for (int64_t at = 0; at < stride * count * bytes; at += kCacheLineBytes)
            code.prefetch(code.toPointer(code.add(row, code.add(ahead, at))), 1);
        if (intervals.empty() || !ofBoth.empty())
          mask = spread(mask, code.boolean(false));
        // With AVX2, LLVM would squeeze the masks of several registers into one, and back.
        int64_t next = 0;
        auto readRegister = [&](const Values &others) {
          int64_t size = getLanes(others[0]), lane = std::exchange(next, next + size);
          Value own = code.slice(mask, lane, size);
          for (auto [interval, shift, limit] : llvm::zip_equal(intervals, shifts, limits)) {
            Value sum = code.add(program.arena.read(interval.table, entry, 1),
                                 code.slice(shift, lane, size));
            own = code.bitAnd(own, code.less(sum, code.slice(limit, lane, size)));
          }
          Value pointer = code.toPointer(code.add(row, code.add(distance, lane * bytes)));
          return LaneAccess{program, pointer, size, own}.read(others[0]);
        };
        Value all = code.inPieces(code.splat(spread(other, other), stride * count),
                                  program.machine.lanes(bytes), readRegister);
        return code.shuffle(all, all, count, [&](int64_t lane) { return stride * lane; });
      };
      Value isOn = ofRows.empty()
                       ? code.boolean(true)
                       : LLVM::ExpectOp::create(code, code.less(kRowIsOff, row), code.boolean(true))
                             .getRes();
      point.remember(expression.loads[0],
                     code.choose(isOn, read, [&] { return code.splat(other, count); }));
      point.isInRun = isInRun;
    });
  }

  /// Writes `count` lanes in each row of the block, after `prepare` has seen their point.
  void forEachRow(Value column, int64_t count, function_ref<void(IterationPoint &)> prepare) {
    IterationPoint shared(program, {top, column}, 1, count);
    // LLVM cannot tell that the loop's writes to the arena leave these alone.
    for (const TileRef &stored : expression.stored)
      if (!stored.dependsOn(0) && !stored.dependsOn(TileRef::kComputed))
        shared.evaluate(stored);
    code.forEach(top, bottom, 1, [&](Value row) {
      IterationPoint point = shared;
      point.index[0] = row;
      prepare(point);
      point.write(buffer, tile, origin);
    });
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  Arena::Borrowing borrowing;
  const TileBuffer &buffer;
  Value tile;
  const IterationSpace &space;
  ValueRange origin;
  FusedExpression expression;
  LoadOp load;
  Values terms;
  int64_t lanes, pairLanes, bytes;
  /// The mask is the conjunction of these, sorted by the axes along which they vary.
  Values ofRows, ofColumns, ofBoth;
  SmallVector<Interval, 2> intervals;
  /// The address of each row of the current block, in the column `left`.
  TileBuffer addresses;
  Value left;
  /// The rows of that block, and the one that the tables begin with.
  Value top, bottom, tableTop;
};

} // namespace

void emitSeparableFill(ProgramEmitter &program, const TileBuffer &buffer, Value tile,
                       const IterationSpace &space, ValueRange origin) {
  SeparableFill(program, buffer, tile, space, origin).emit();
}

} // namespace ridge::cpu
