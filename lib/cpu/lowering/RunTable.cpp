#include "lib/cpu/lowering/RunTable.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/RunSeries.h"

using namespace mlir;

namespace ridge::cpu {

/// Up to this many elements are quicker one by one than under a mask.
static constexpr int64_t kMaxSingleElements = 2;
/// The search for a series takes longer than cutting a round, so a shorter one does not repay it.
/// After a few vain searches in a row, there are no more.
static constexpr int64_t kMinRoundsInSeries = 4, kMaxAttempts = 3;
static constexpr int64_t kMaxVectorsToMerge = 4;

RunTable::Progress RunTable::Progress::take(Values &values) {
  Values own(ArrayRef(values).take_back(4));
  values.pop_back_n(own.size());
  return {own[0], own[1], own[2], own[3]};
}

RunTable::RunTable(ProgramEmitter &program, const Lines &lines, const RunCutter &cutter,
                   RowRange range, ArrayRef<RunPass> passes, Value mayOverlap)
    : code(program.code), arena(program.arena), lines(lines), entries(lines.getEntries()),
      cutter(cutter), begin(range.begin), end(range.end), passes(passes), mayOverlap(mayOverlap),
      count(program.machine.lanes(4)), hasSeries(Series::isPossible(lines, cutter)),
      borrowing(arena), pattern(borrow(code.getI32Type(), 2 * count)),
      lastContinuing(borrow(code.getI64Type(), 1)), attemptsLeft(borrow(code.getI64Type(), 1)),
      begins(borrowColumn(code.getI32Type())) {
  while (stops.size() < passes.size())
    stops.push_back(borrowColumn(code.getI32Type()));
  for (auto [number, entry] : llvm::enumerate(entries)) {
    Type element = getLoweredElement(entry.tile.value.getType());
    firsts.push_back(cutter.isInRound(number) ? borrowColumn(element) : Column());
    slopes.push_back(entry.slopes.isKinked() ? borrowColumn(element) : Column());
  }
}

TileBuffer RunTable::borrow(Type element, int64_t size) {
  return arena.borrow(TileFormat::rowMajor(element, size));
}

RunTable::Column RunTable::borrowColumn(Type element) {
  return {.buffer = borrow(element, 2 * count), .drifts = borrow(element, count)};
}

Value RunTable::read(Column &column, Value place) {
  return column.reads.emplace_back(arena.read(column.buffer, place, 1));
}

Value RunTable::findLater(Value place, Value distance) {
  return code.bitAnd(code.add(place, code.min(distance, count)), 2 * count - 1);
}

Value RunTable::toBits(Value mask) {
  return code.resize(code.maskBits(mask), 64, /*isSigned=*/false);
}

Value RunTable::moveBits(Value bits, Value distance) {
  return LLVM::ShlOp::create(code, bits, distance);
}

Values RunTable::forEachRound(Values state, RoundEmitter emitRound) {
  auto emitNext = [&](Value, Values before) {
    Progress last = Progress::take(before);
    Value place = before.pop_back_val(), isDone = code.atMost(end, last.position);
    Value other = code.sub(count, place), status = code.resize(isDone, 64, /*isSigned=*/false);
    Values places;
    for (int64_t pass : llvm::seq<int64_t>(passes.size()))
      places.push_back(moveBits(
          code.bitAnd(code.shiftRight(last.lanes, pass * count), (1 << count) - 1), other));
    Values after = emitRound(places, before);
    after.push_back(other);

    // Only now is it known which columns are used.
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointAfterValue(other);
    after.append(
        code.branch(isDone, [&] { return last.getValues(); }, [&] { return fill(place, last); }));
    return std::pair{status, after};
  };
  arena.write(attemptsLeft, {}, code.index(kMaxAttempts));
  size_t numCarried = state.size();
  Value zero = code.index(0);
  state.push_back(zero);
  state.append(Progress{begin, zero, zero, zero}.getValues());
  state = code.loopUnevenly(zero, code.index(1), state, emitNext);
  state.truncate(numCarried);
  return state;
}

Value RunTable::write(const Round &round, Value isWanted, Value place) {
  auto writeColumn = [&](const Column &column, Value value) {
    if (column.isUsed())
      arena.write(column.buffer, place, code.splat(value, getLanes(round.begins)));
  };
  writeColumn(begins, round.begins);
  // Only the usual slopes suit a vector.
  Value length = code.sub(round.ends, round.begins), inVectors = length;
  for (auto [number, entry] : llvm::enumerate(entries)) {
    writeColumn(firsts[number], round.firsts[number]);
    writeColumn(slopes[number], round.slopes[number]);
    if (entry.isOffsets && entry.slopes.isKinked())
      inVectors =
          code.select(code.equal(round.slopes[number], entry.slopes.getUsual()), inVectors, 0);
  }

  Value done = code.constant(code.getI32Type(), 0);
  auto findWanted = [&](Value stop) {
    return toBits(code.bitAnd(isWanted, code.less(done, stop)));
  };
  auto writePass = [&](size_t number) {
    Value left = code.sub(inVectors, done);
    Value stop = code.add(done, code.roundDown(left, passes[number].lanes));
    if (number + 1 == passes.size())
      stop = length;
    else if (passes[number].isMasked)
      stop = code.select(code.less(kMaxSingleElements, left), inVectors, done);
    else if (mayOverlap)
      stop = code.select(code.bitAnd(mayOverlap, code.less(done, stop)), inVectors, stop);
    writeColumn(stops[number], stop);
    Value lanes = code.shiftLeft(findWanted(stop), number * count);
    done = stop;
    return lanes;
  };
  Value first = writePass(0);
  auto writeLaterPasses = [&] {
    Value lanes = first;
    for (size_t number : llvm::seq<size_t>(1, passes.size()))
      lanes = code.bitOr(lanes, writePass(number));
    return lanes;
  };
  // Whole vectors most often leave nothing.
  return code.choose(code.equal(findWanted(length), 0), [&] { return first; }, writeLaterPasses);
}

/// The bits of the runs that merely continue the one in the lane before, in all the lines that
/// the nest uses. So it is with an index that is taken apart and put together again.
Value RunTable::findContinuing(const Round &round) {
  SmallVector<std::pair<Value, int64_t>> used;
  for (auto [entry, first, column] : llvm::zip_equal(entries, round.firsts, firsts)) {
    // A stored load that is left to the runs does not show which lines it depends on.
    if (entry.slopes.isKinked() || (entry.isStoredLoad && !first) ||
        (column.isUsed() &&
         (entry.slopes.isScaled || !isa<IntegerType>(getElementTypeOrSelf(first)))))
      return code.index(0);
    if (column.isUsed())
      used.emplace_back(first, entry.slopes.least);
  }
  Value continues = code.bitAnd(round.isActive, code.less(0, code.laneNumbers(count)));
  for (auto [first, slope] : used) {
    Value origin =
        slope ? code.mulAdd(code.resize(round.begins, getBits(first)), -slope, first) : first;
    Value previous = code.shuffle(origin, origin, count,
                                  [&](int64_t lane) { return (lane + count - 1) % count; });
    continues = code.bitAnd(continues, code.equal(origin, previous));
  }
  auto excludeWrapped = [&] {
    Value left = continues;
    for (auto [first, slope] : used) {
      if (slope > 0)
        left = code.bitAnd(left, code.atMost(llvm::minIntN(getBits(first)) + slope, first));
      if (slope < 0)
        left = code.bitAnd(left, code.atMost(first, llvm::maxIntN(getBits(first)) + slope));
    }
    return toBits(left);
  };
  return code.choose(
      code.equal(toBits(continues), 0), [&] { return code.index(0); }, excludeWrapped);
}

/// Lets each run reach to the end of those that are `continuing` it. Returns the new ends, and the
/// mask of the runs that are left.
Values RunTable::mergeRuns(const Round &round, Value continuing) {
  auto isClear = [&](int64_t distance) {
    Value bits = code.shiftLeft(1 << distance, code.laneNumbers(count));
    return code.equal(code.bitAnd(bits, code.resize(continuing, 32)), 0);
  };
  Value ends = code.select(isClear(1), round.ends, INT32_MAX);
  Value none = code.splat(code.constant(code.getI32Type(), INT32_MAX), count);
  for (int64_t distance = 1; distance < count; distance *= 2)
    ends = code.min(ends,
                    code.shuffle(ends, none, count, [&](int64_t lane) { return lane + distance; }));
  return {ends, code.bitAnd(round.isActive, isClear(0))};
}

/// Repeats the `number` runs from `place` on, which make up one `period`, as often as a round has
/// room for. Returns the length of that pattern.
Value RunTable::writePattern(Value place, Value number, Value period) {
  period = code.resize(period, 32);
  Value stride = code.mul(period, code.apply<arith::DivUIOp>(count, code.resize(number, 32)));
  Value origin = arena.read(begins.buffer, place, 1);
  // Longer runs gain too little from being merged.
  arena.write(lastContinuing, {},
              toBits(code.less(period, kMaxVectorsToMerge * passes.front().lanes)));
  code.forEach(0, number, 1, [&](Value lane) {
    arena.write(pattern, lane,
                code.sub(arena.read(begins.buffer, code.add(place, lane), 1), origin));
  });
  code.forEach(number, count + 1, 1, [&](Value lane) {
    Value repeated = code.add(arena.read(pattern, code.sub(lane, number), 1), period);
    arena.write(pattern, lane, code.min(repeated, stride));
  });
  return code.resize(stride, 64);
}

/// Notes the drifts of the series that begins with `round`, and returns how many rounds follow.
Value RunTable::beginSeries(const Round &round, const Progress &now) {
  Value stride = code.resize(now.stride, 32);
  Series series = Series::find(code, lines, round, stride,
                               llvm::map_to_vector(firsts, std::mem_fn(&Column::isUsed)));
  auto noteDrift = [&](Column &column, Value drift) {
    column.grows = drift && column.isUsed();
    if (column.grows)
      arena.write(column.drifts, {}, code.splat(drift, count));
  };
  noteDrift(begins, stride);
  for (auto [column, drift] : llvm::zip_equal(firsts, series.drifts))
    noteDrift(column, drift);
  arena.write(attemptsLeft, {},
              code.select(code.less(series.length, kMinRoundsInSeries),
                          code.sub(arena.read(attemptsLeft, {}, 1), 1), kMaxAttempts));
  Value room = code.apply<arith::DivUIOp>(code.resize(code.sub(end, now.position), 32), stride);
  return code.min(series.length, code.resize(room, 64));
}

/// Cuts runs one after another. If it `learns`, it stops a period after the first run, which may
/// have begun anywhere.
Values RunTable::fillInOrder(Value place, Value position, Value learns) {
  Value period = code.select(learns, code.min(cutter.findPeriod(), end), end), zero = code.index(0);
  auto cutNext = [&](Value, const Values &state) {
    Value number = state[1], limit = state[2];
    Round run = cutter.cut(code.resize(state[0], 32), code.resize(limit, 32));
    Value lanes = write(run, code.boolean(true), code.add(place, number));
    lanes = code.bitOr(state[3], moveBits(lanes, number));
    Value next = code.resize(run.ends, 64);
    limit = code.select(code.equal(number, 0), code.min(code.add(next, period), end), limit);
    number = code.add(number, 1);
    return std::pair{code.select(code.less(next, limit), number, count),
                     Values{next, number, limit, lanes}};
  };
  Values last = code.loopUnevenly(zero, code.index(count), {position, zero, end, zero}, cutNext);
  Value next = last[0], number = last[1];
  Value repeats = code.bitAnd(code.equal(next, last[2]), code.less(code.add(next, period), end));
  Value stride = code.choose(
      repeats, [&] { return writePattern(code.add(place, 1), code.sub(number, 1), period); },
      [&] { return zero; });
  return Progress{next, stride, last[3], zero}.getValues();
}

/// Cuts all runs of the pattern at once. If they turn out otherwise, the result has none.
Values RunTable::fillByPattern(Value place, const Progress &last) {
  auto locate = [&](int64_t lane) {
    Value distances = arena.read(pattern, code.index(lane), count);
    return code.min(code.add(distances, code.resize(last.position, 32)), code.resize(end, 32));
  };
  Value limits = locate(1), zero = code.index(0);
  Round round = cutter.cut(locate(0), limits);
  auto accept = [&] {
    // Once few of a round's runs continue each other, the later ones are not searched.
    Value continuing = code.choose(
        code.equal(arena.read(lastContinuing, {}, 1), 0), [&] { return zero; },
        [&] { return findContinuing(round); });
    continuing = code.select(
        code.less(LLVM::CtPopOp::create(code, continuing).getResult(), count / 2), 0, continuing);
    arena.write(lastContinuing, {}, continuing);
    Value areSeparate = code.equal(continuing, 0);
    Values left = code.branch(
        areSeparate, [&] { return Values{round.ends, round.isActive}; },
        [&] { return mergeRuns(round, continuing); });
    Round merged = round;
    merged.ends = left[0];
    Progress now{code.add(last.position, last.stride), last.stride, write(merged, left[1], place),
                 zero};
    if (!hasSeries)
      return now.getValues();
    Value hasRoom = code.atMost(code.mulAdd(now.stride, kMinRoundsInSeries, now.position), end);
    Value mayTry = code.bitAnd(hasRoom, code.less(0, arena.read(attemptsLeft, {}, 1)));
    now.following = code.choose(
        code.bitAnd(areSeparate, mayTry), [&] { return beginSeries(round, now); },
        [&] { return zero; });
    return now.getValues();
  };
  Value isRight = code.bitAnd(round.holds, code.allLanes(code.equal(round.ends, limits)));
  round.ends = limits;
  return code.branch(isRight, accept,
                     [&] { return Progress{last.position, zero, zero, zero}.getValues(); });
}

Values RunTable::fillBySeries(Value place, const Progress &last) {
  for (const Column &column :
       llvm::concat<Column>(MutableArrayRef(begins), stops, firsts, slopes)) {
    if (!column.isUsed())
      continue;
    Value values = arena.read(column.buffer, code.sub(count, place), count);
    if (column.grows)
      values = code.add(values, arena.read(column.drifts, {}, count));
    arena.write(column.buffer, place, values);
  }
  return Progress{code.add(last.position, last.stride), last.stride, last.lanes,
                  code.sub(last.following, 1)}
      .getValues();
}

/// After a wrong guess, it makes none for a while.
Values RunTable::fill(Value place, const Progress &last) {
  auto cut = [&] {
    Value hasNoPattern = code.equal(last.stride, 0);
    Values guessed = code.branch(
        hasNoPattern, [&] { return last.getValues(); }, [&] { return fillByPattern(place, last); });
    Values copy = guessed;
    return code.branch(
        code.equal(Progress::take(copy).stride, 0),
        [&] { return fillInOrder(place, last.position, hasNoPattern); }, [&] { return guessed; });
  };
  // The first branch finds out which columns grow.
  return code.branch(hasSeries ? code.equal(last.following, 0) : code.boolean(true), cut,
                     [&] { return fillBySeries(place, last); });
}

} // namespace ridge::cpu
