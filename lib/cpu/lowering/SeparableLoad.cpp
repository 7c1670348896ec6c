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
  /// For the current vector: what its lanes add to that, and what the sum must be below.
  Value lanes, limit;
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
        bytes(getElementBytes(load.getType())), addresses(borrowTable(code.getI64Type())),
        left(code.roundDown(space.begin[1], lanes)) {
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
      code.forEach(left, space.end[1], lanes, [&](Value column) { emitColumn(column, holds); });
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

  /// A row that is wholly off gets `kRowIsOff` for its address. Returns `areTermsSmall`.
  Value fillTables() {
    Values roots = ofRows;
    roots.push_back(Access::of(load)->offsets);
    for (const Interval &interval : intervals)
      roots.push_back(interval.tile);
    int64_t count = program.plan.fusion.collect(roots).readsOnlyLines(0, 1) ? kMinRows : 1;
    IterationPoint corner(program, {top, left}, 1);
    Value areInBounds = GlobalAccess(corner, load).isRowOn();
    auto fill = [&](Value row, const Values &holds) {
      IterationPoint point(program, {row, left}, 0, count);
      auto write = [&](const TileBuffer &table, Value value) {
        program.arena.write(table, code.sub(row, tableTop), code.splat(value, count));
      };
      Value own = GlobalAccess(point, load).getAddresses();
      write(addresses, code.select(allHold(point, ofRows, areInBounds), own, kRowIsOff));
      for (const Interval &interval : intervals)
        write(interval.table, point.evaluate(interval.tile));
      return Values{code.bitAnd(holds[0], areTermsSmall(point))};
    };
    return code.loop(count > 1 ? tableTop : top, bottom, count, code.boolean(true), fill)[0];
  }

  /// Prepares the intervals for the vector at `point`, and returns the lanes that may be on.
  Value findLanesOn(IterationPoint &point) {
    Value on = allHold(point, ofColumns, code.boolean(true));
    for (Interval &interval : intervals) {
      // From the least integer on, a signed comparison needs no lower bound.
      Value shift = code.sub(INT32_MIN, interval.least);
      Value first = program.arena.read(interval.table, code.sub(top, tableTop), 1);
      interval.lanes =
          code.add(point.evaluate(interval.tile), code.sub(code.resize(shift, 32), first));
      interval.limit = code.resize(code.add(code.add(interval.most, shift), 1), 32);
      on = code.bitAnd(on, code.atMost(interval.least, interval.most));
    }
    IterationPoint inBounds(program, point.index, 1, lanes);
    inBounds.areRowsOn = true;
    if (load.getMask())
      inBounds.remember(TileRef::of(load.getMask()), on);
    return GlobalAccess(inBounds, load).getMask();
  }

  void emitColumn(Value column, Value holds) {
    IterationPoint inTopRow(program, {top, column}, 1, lanes), point = inTopRow;
    holds = code.bitAnd(holds, areTermsSmall(inTopRow));
    lanesOn = findLanesOn(inTopRow);
    // The limit of an interval of all integers would wrap.
    for (const Interval &interval : intervals)
      holds = code.bitAnd(holds, code.less(code.sub(interval.most, interval.least), UINT32_MAX));
    // LLVM cannot tell that the writes to the arena in a loop over rows leave these alone.
    for (const TileRef &stored : expression.stored)
      if (!stored.dependsOn(0) && !stored.dependsOn(TileRef::kComputed))
        point.evaluate(stored);
    Value places = locate(column, lanes);
    Value steps = code.sub(places, code.shuffle(places, places, lanes, [](int64_t lane) {
      return std::max<int64_t>(lane - 1, 0);
    }));
    // A bit for each lane that begins a run, and one after the last lane.
    auto findStarts = [&](int64_t stride) {
      Value bits = code.maskBits(code.bitNot(code.equal(steps, stride * bytes)));
      return code.bitOr(code.resize(bits, 64, /*isSigned=*/false), 1 << lanes);
    };
    auto hasRuns = [&](Value starts, int64_t most) {
      return code.bitAnd(holds,
                         code.atMost(LLVM::CtPopOp::create(code, starts).getRes(), most + 1));
    };
    auto emitRunsOr = [&](int64_t stride, function_ref<void()> otherwise) {
      Value starts = findStarts(stride);
      code.when(
          hasRuns(starts, lanes / kMinLanesPerRun), [&] { emitRuns(point, starts, stride); },
          otherwise);
    };
    auto emitAnyLanes = [&] { forEachRow(point, [](IterationPoint &) {}); };
    code.when(
        hasRuns(findStarts(1), 1), [&] { emitRun(point, code.index(0), 1); },
        [&] { emitRunsOr(1, [&] { emitRunsOr(2, emitAnyLanes); }); });
  }

  void emitRuns(IterationPoint point, Value starts, int64_t stride) {
    auto emitOne = [&](Value first, const Values &rest) {
      Value later = code.bitAnd(rest[0], code.sub(rest[0], 1));
      Value end = LLVM::CountTrailingZerosOp::create(code, later, /*is_zero_poison=*/true);
      Value numbers = code.laneNumbers(lanes);
      point.isInRun = code.bitAnd(code.atMost(code.resize(first, 32), numbers),
                                  code.less(numbers, code.resize(end, 32)));
      emitRun(point, first, stride);
      return std::pair{end, Values{later}};
    };
    code.loopUnevenly(code.index(0), code.index(lanes), starts, emitOne);
  }

  /// The run begins at the lane `first`.
  void emitRun(const IterationPoint &shared, Value first, int64_t stride) {
    Value column = code.add(shared.index[1], first), start = locate(left, 1);
    // From a row's address to where the vector would begin if the run had all its lanes.
    Value distance = code.sub(code.sub(locate(column, 1), start), code.mul(first, stride * bytes));
    Value ahead =
        code.sub(locate(code.min(code.add(column, kLeadColumns), space.shape[1] - 1), 1), start);
    Value on = shared.isInRun ? code.bitAnd(lanesOn, shared.isInRun) : lanesOn;
    // AVX2 has no registers for masks, and would widen this one in each row.
    Values limits;
    for (const Interval &interval : intervals)
      limits.push_back(
          code.select(std::exchange(on, code.boolean(true)), interval.limit, INT32_MIN));
    forEachRow(shared, [&](IterationPoint &point) {
      Value entry = code.sub(point.index[0], tableTop);
      Value row = program.arena.read(addresses, entry, 1), mask = allHold(point, ofBoth, on);
      Value other = load.getOther() ? point.evaluate(load.getOther())
                                    : code.constant(getLoweredElement(load.getType()), 0);
      auto read = [&] {
        for (auto [interval, limit] : llvm::zip_equal(intervals, limits)) {
          Value sum = code.add(program.arena.read(interval.table, entry, 1), interval.lanes);
          mask = code.bitAnd(mask, code.less(sum, limit));
        }
        for (int64_t at = 0; program.isEnabled("prefetch") && at < stride * lanes * bytes;
             at += kCacheLineBytes)
          code.prefetch(code.toPointer(code.add(row, code.add(ahead, at))), 1);
        LaneAccess access{program, code.toPointer(code.add(row, distance)), lanes, mask};
        return stride == 1 ? access.read(other) : readEveryOther(access, other);
      };
      point.remember(
          expression.loads[0],
          code.choose(code.equal(row, kRowIsOff), [&] { return code.splat(other, lanes); }, read));
    });
  }

  Value readEveryOther(LaneAccess access, Value other) {
    Value wide =
        code.resize(code.resize(code.splat(access.mask, lanes), 32), 64, /*isSigned=*/false);
    access.mask = code.less(
        LLVM::BitcastOp::create(code, withLanes(code.getI32Type(), 2 * lanes), wide).getRes(), 0);
    access.lanes *= 2;
    Value all = access.read(getLanes(other) > 1 ? code.interleave(other, other) : other);
    return code.shuffle(all, all, lanes, [](int64_t lane) { return 2 * lane; });
  }

  /// Writes the vector of `shared` in each row of the block, after `prepare` has seen its point.
  void forEachRow(const IterationPoint &shared, function_ref<void(IterationPoint &)> prepare) {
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
  int64_t lanes, bytes;
  /// The mask is the conjunction of these, sorted by the axes along which they vary.
  Values ofRows, ofColumns, ofBoth;
  SmallVector<Interval, 2> intervals;
  /// The address of each row of the current block, in the column `left`.
  TileBuffer addresses;
  Value left;
  /// The rows of that block, and the one that the tables begin with.
  Value top, bottom, tableTop;
  /// See `findLanesOn`.
  Value lanesOn;
};

} // namespace

void emitSeparableFill(ProgramEmitter &program, const TileBuffer &buffer, Value tile,
                       const IterationSpace &space, ValueRange origin) {
  SeparableFill(program, buffer, tile, space, origin).emit();
}

} // namespace ridge::cpu
