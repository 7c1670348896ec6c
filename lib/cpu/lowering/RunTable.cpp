#include "lib/cpu/lowering/RunTable.h"

#include "lib/cpu/lowering/RunCutter.h"

using namespace mlir;

namespace ridge::cpu {

/// Runs whose places follow from a quotient may lie anywhere in memory, so those about this far
/// ahead are prefetched.
static constexpr int64_t kPrefetchElements = 1024;

/// Where each element of a run lies in another cache line, as in a transposition, the next runs
/// most likely need the same lines. So a round's runs take turns, in *strips* whose lines fit in
/// L1.
static constexpr int64_t kMinLeap = 16, kStripLength = 128;

static bool leaps(const Lines::Entry &entry) {
  return entry.isOffsets && (entry.slopes.isScaled || entry.slopes.getSteepest() >= kMinLeap);
}

namespace {

/// One value of each run. It has room for two rounds, one after the other.
struct Column {
  TileBuffer buffer;
  /// What the loop over the runs has read from it.
  Value read;

  bool isUsed() const { return read && !read.use_empty(); }
};

/// The outcome of a round, as i64 values.
struct Progress {
  static Progress take(Values &values) {
    Values own(ArrayRef(values).take_back(4));
    values.pop_back_n(own.size());
    return {own[0], own[1], own[2], own[3]};
  }
  Values getValues() const { return {position, stride, heads, tails}; }

  /// Where its runs end.
  Value position;
  /// The length of the pattern that is expected from there on, or 0.
  Value stride;
  /// A bit for each place in the table at which a run begins, and at which one ends.
  Value heads, tails;
};

/// A round is cut before the last one's runs are done, so that those hide its latency.
class RunTable {
public:
  RunTable(const Lines &lines, const IterationPoint &row, RowRange range, const Nest &nest,
           PointEmitter emitPoint)
      : program(row.program), code(row.code), lines(lines), entries(lines.getEntries()), row(row),
        begin(range.begin), end(range.end), isRepeatable(nest.isRepeatable),
        needsRun(nest.needsRun), count(program.machine.lanes(4)), cutter(lines, row, begin),
        emitPoint(emitPoint), borrowing(program.arena), pattern(borrowColumn(code.getI32Type())),
        lastContinuing(program.arena.borrow(TileFormat::rowMajor(code.getI64Type(), 1))),
        firsts(entries.size()), slopes(entries.size()) {}

  Values emit(Values state) {
    runsAhead = code.min(code.add(code.div(kPrefetchElements, cutter.findPeriod()), 1), count);
    auto emitRound = [&](Value, Values before) {
      Progress last = Progress::take(before);
      Value place = before.pop_back_val(), isDone = code.atMost(end, last.position);
      Value other = code.sub(count, place), status = code.resize(isDone, 64, /*isSigned=*/false);
      Values after = emitStrips(last.heads, last.tails, before);
      after.push_back(other);

      // Only now is it known which columns are used.
      OpBuilder::InsertionGuard guard(code);
      code.setInsertionPoint(other.getDefiningOp());
      after.append(
          code.branch(isDone, [&] { return last.getValues(); }, [&] { return fill(place, last); }));
      return std::pair{status, after};
    };
    size_t numCarried = state.size();
    Value zero = code.index(0);
    state.push_back(zero);
    state.append(Progress{begin, zero, zero, zero}.getValues());
    state = code.loopUnevenly(zero, code.index(1), state, emitRound);
    state.truncate(numCarried);
    return state;
  }

private:
  TileBuffer borrowColumn(Type element) {
    return program.arena.borrow(TileFormat::rowMajor(element, 2 * count));
  }

  Value read(Column &column, Type element, Value place) {
    column.buffer = borrowColumn(element);
    return column.read = program.arena.read(column.buffer, place, 1);
  }

  /// `number` is an i64 from 1 to the number of lanes.
  Value maskFirstLanes(Value number) {
    if (!program.machine.hasAvx512())
      return code.less(code.laneNumbers(row.lanes), code.resize(number, 32));
    Value bits = LLVM::LShrOp::create(code, code.index(-1), code.sub(64, number));
    return LLVM::BitcastOp::create(code, withLanes(code.getI1Type(), row.lanes),
                                   code.resize(bits, row.lanes));
  }

  /// Emits whole vectors of `lanes` for `length` positions from `from` on. If that is no multiple
  /// of `lanes`, the last one `overlaps` the one before.
  Values emitWhole(const Run &run, Value from, Value length, int64_t lanes, bool overlaps,
                   const Values &initial) {
    IterationPoint point = row;
    point.run = &run;
    point.lanes = lanes;
    Value last = code.sub(length, lanes);
    return code.loop(0, length, lanes, initial, [&](Value done, const Values &before) {
      return emitPoint(point, code.add(from, overlaps ? code.min(done, last) : done), before);
    });
  }

  Values emitMasked(const Run &run, Value from, const Values &carried) {
    IterationPoint point = row;
    point.run = &run;
    point.isInRun = maskFirstLanes(code.sub(run.end, from));
    return emitPoint(point, from, carried);
  }

  /// Where masks cost little, a run always ends in a masked vector, which saves it branches.
  Values emitVectors(const Run &run, Value from, const Values &carried) {
    if (!program.machine.hasAvx512() || !lines.areAccessesPlain())
      return emitUnmasked(run, from, row.lanes, carried);
    Value whole = code.roundDown(code.sub(code.sub(run.end, from), 1), row.lanes);
    return emitMasked(run, code.add(from, whole),
                      emitWhole(run, from, whole, row.lanes, /*overlaps=*/false, carried));
  }

  /// Emits a run from `from` on. What is less than a vector goes in one that overlaps, or else in
  /// narrower ones, and only as a last resort under a mask.
  Values emitUnmasked(const Run &run, Value from, int64_t lanes, const Values &initial) {
    Value length = code.sub(run.end, from), whole = code.roundDown(length, lanes);
    bool overlaps = isRepeatable && lanes > 1;
    if (overlaps)
      whole = code.select(code.atMost(code.select(isRepeatable, lanes, INT32_MAX), length), length,
                          whole);
    Values carried = emitWhole(run, from, whole, lanes, overlaps, initial);
    if (lanes == 1)
      return carried;
    auto emitRest = [&] {
      Value rest = code.add(from, whole);
      return lines.allowsFewerLanes()
                 ? emitUnmasked(run, rest, lanes == row.lanes ? lanes / 2 : 1, carried)
                 : emitMasked(run, rest, carried);
    };
    return code.branch(code.less(whole, length), emitRest, [&] { return carried; });
  }

  /// Runs of narrow elements are too brief to repay a prefetch, unless their places are loaded.
  bool isPrefetched(const Lines::Entry &entry) const {
    auto isSource = [&](const Lines::Entry &source) {
      Operation *op = source.tile.value.getDefiningOp();
      return (isa_and_present<LoadOp>(op) && !source.isFixed) ||
             (source.divides() && isa<arith::DivSIOp>(op) && row.lanes * 4 <= kCacheLineBytes);
    };
    return entry.isOffsets && entry.slopes.is(1) && program.isEnabled("prefetch") &&
           lines.follows(entry, isSource);
  }

  /// Emits the run from the place `head` to the place `tail`: in vectors if its offsets have their
  /// usual slopes, and else by elements. If `skipped` is not null, only the strip after so many
  /// elements is done, and the last of the carried values tells whether some run has another.
  Values emitOne(Value head, Value tail, Value skipped, Values carried) {
    Run usual{code.resize(read(begins, code.getI32Type(), head), 64),
              code.resize(read(ends, code.getI32Type(), tail), 64)};
    Value from = usual.begin, isOn = code.boolean(true), hasMore;
    if (skipped) {
      from = code.add(from, skipped);
      Value limit = code.add(from, kStripLength);
      hasMore = code.bitOr(carried.pop_back_val(), code.less(limit, usual.end));
      usual.end = code.min(usual.end, limit);
      isOn = code.less(from, usual.end);
    }
    Run exact = usual;
    IterationPoint point = cutter.enter(usual);
    Value isUsual = code.boolean(true);
    for (auto [number, entry] : llvm::enumerate(entries)) {
      if (entry.slopes.isKinked() && !entry.isOffsets)
        continue;
      Type element = getElementTypeOrSelf(entry.tile.value);
      Value first = entry.isFixed              ? cutter.getFixed().firsts[number]
                    : cutter.isInRound(number) ? read(firsts[number], element, head)
                                               : RunCutter::evaluate(point, entry);
      Value slope = code.resize(entry.slopes.isKinked() ? read(slopes[number], element, head)
                                                        : cutter.getFixed().slopes[number],
                                64);
      if (entry.isStoreMask)
        isOn = code.bitAnd(isOn, first);
      exact.lines.push_back({entry.tile, first, slope});
      usual.lines.push_back(exact.lines.back());
      if (isPrefetched(entry)) {
        Value later = code.bitAnd(code.add(head, runsAhead), 2 * count - 1);
        usual.lines.back().lookahead =
            code.resize(code.sub(program.arena.read(firsts[number].buffer, later, 1), first), 64);
      }
      if (entry.slopes.isKinked()) {
        usual.lines.back().slope = code.index(entry.slopes.getUsual());
        isUsual = code.bitAnd(code.equal(slope, entry.slopes.getUsual()), isUsual);
      }
    }
    auto emitBySlope = [&] {
      return code.branch(
          isUsual, [&] { return emitVectors(usual, from, carried); },
          [&] { return emitUnmasked(exact, from, 1, carried); });
    };
    IterationPoint inRun = row;
    inRun.run = &exact;
    Values after = code.branch(needsRun ? code.bitAnd(isOn, needsRun(inRun)) : isOn, emitBySlope,
                               [&] { return carried; });
    if (hasMore)
      after.push_back(hasMore);
    return after;
  }

  Values emitStrips(Value heads, Value tails, const Values &initial) {
    // Only a plain store's nest is free to take its elements in any order.
    if (!isRepeatable || llvm::none_of(entries, leaps))
      return emitLoop(heads, tails, Value(), initial);
    Value none = code.index(INT64_MAX);
    return code.loopUnevenly(code.index(0), none, initial, [&](Value skipped, Values state) {
      state.push_back(code.boolean(false));
      state = emitLoop(heads, tails, skipped, state);
      Value hasMore = state.pop_back_val();
      return std::pair{code.select(hasMore, code.add(skipped, kStripLength), none), state};
    });
  }

  Values emitLoop(Value heads, Value tails, Value skipped, Values state) {
    auto findFirst = [&](Value bits) -> Value {
      return LLVM::CountTrailingZerosOp::create(code, bits, /*is_zero_poison=*/true);
    };
    auto dropFirst = [&](Value bits) { return code.bitAnd(bits, code.sub(bits, 1)); };
    auto areNone = [&](Value bits) { return code.resize(code.equal(bits, 0), 64, false); };
    auto emitNext = [&](Value, Values before) {
      Value tailsLeft = before.pop_back_val(), headsLeft = before.pop_back_val();
      Values after = emitOne(findFirst(headsLeft), findFirst(tailsLeft), skipped, before);
      headsLeft = dropFirst(headsLeft);
      after.append({headsLeft, dropFirst(tailsLeft)});
      return std::pair{areNone(headsLeft), after};
    };
    state.append({heads, tails});
    state = code.loopUnevenly(areNone(heads), code.index(1), state, emitNext);
    state.pop_back_n(2);
    return state;
  }

  void write(const Round &round, Value place) {
    auto writeColumn = [&](const Column &column, Value value) {
      if (column.isUsed())
        program.arena.write(column.buffer, place, code.splat(value, getLanes(round.begins)));
    };
    writeColumn(begins, round.begins);
    writeColumn(ends, round.ends);
    for (size_t number : llvm::seq(entries.size())) {
      writeColumn(firsts[number], round.firsts[number]);
      writeColumn(slopes[number], round.slopes[number]);
    }
  }

  /// The bits of the runs that merely continue the one in the lane before, in all the lines that
  /// the nest uses. So it is with an index that is taken apart and put together again.
  Value findContinuing(const Round &round) {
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

  Value toBits(Value mask) { return code.resize(code.maskBits(mask), 64, /*isSigned=*/false); }
  Value moveBits(Value bits, Value place) { return LLVM::ShlOp::create(code, bits, place); }

  /// Repeats the `number` runs from `place` on, which make up one `period`, as often as a round has
  /// room for. Returns the length of that pattern.
  Value writePattern(Value place, Value number, Value period) {
    Arena &arena = program.arena;
    period = code.resize(period, 32);
    Value stride = code.mul(period, code.apply<arith::DivUIOp>(count, code.resize(number, 32)));
    Value origin = arena.read(begins.buffer, place, 1);
    arena.write(lastContinuing, {}, code.index(1));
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

  /// Cuts runs one after another. If it `learns`, it stops a period after the first run, which may
  /// have begun anywhere.
  Values fillInOrder(Value place, Value position, Value learns) {
    Value period = code.select(learns, code.min(cutter.findPeriod(), end), end);
    auto cutNext = [&](Value, const Values &state) {
      Value number = state[1], limit = state[2];
      Round run = cutter.cut(code.resize(state[0], 32), code.resize(limit, 32));
      write(run, code.add(place, number));
      Value next = code.resize(run.ends, 64);
      limit = code.select(code.equal(number, 0), code.min(code.add(next, period), end), limit);
      number = code.add(number, 1);
      return std::pair{code.select(code.less(next, limit), number, count),
                       Values{next, number, limit}};
    };
    Values last = code.loopUnevenly(code.index(0), code.index(count),
                                    {position, code.index(0), end}, cutNext);
    Value next = last[0], number = last[1];
    Value repeats = code.bitAnd(code.equal(next, last[2]), code.less(code.add(next, period), end));
    Value stride = code.choose(
        repeats, [&] { return writePattern(code.add(place, 1), code.sub(number, 1), period); },
        [&] { return code.index(0); });
    Value bits = moveBits(code.sub(moveBits(code.index(1), number), 1), place);
    return Progress{next, stride, bits, bits}.getValues();
  }

  /// Cuts all runs of the pattern at once. If they turn out otherwise, the result has none.
  Values fillByPattern(Value place, const Progress &last) {
    auto locate = [&](int64_t lane) {
      Value distances = program.arena.read(pattern, code.index(lane), count);
      return code.min(code.add(distances, code.resize(last.position, 32)), code.resize(end, 32));
    };
    Value limits = locate(1), zero = code.index(0);
    Round round = cutter.cut(locate(0), limits);
    auto accept = [&] {
      write(round, place);
      // Once a round has no runs that continue each other, the later ones are not searched.
      Value searches = program.arena.read(lastContinuing, {}, 1);
      Value continuing = code.choose(
          code.equal(searches, 0), [&] { return zero; }, [&] { return findContinuing(round); });
      program.arena.write(lastContinuing, {}, continuing);
      Value active = toBits(round.isActive);
      return Progress{code.add(last.position, last.stride), last.stride,
                      moveBits(code.bitXor(active, continuing), place),
                      moveBits(code.bitXor(active, code.shiftRight(continuing, 1)), place)}
          .getValues();
    };
    Value isRight = code.bitAnd(round.holds, code.allLanes(code.equal(round.ends, limits)));
    round.ends = limits;
    return code.branch(isRight, accept,
                       [&] { return Progress{last.position, zero, zero, zero}.getValues(); });
  }

  /// Cuts a round into the table at `place`. After a wrong guess, it makes none for a while.
  Values fill(Value place, Progress last) {
    last.heads = last.tails = code.index(0);
    Value hasNoPattern = code.equal(last.stride, 0);
    Values guessed = code.branch(
        hasNoPattern, [&] { return last.getValues(); }, [&] { return fillByPattern(place, last); });
    Values copy = guessed;
    return code.branch(
        code.equal(Progress::take(copy).stride, 0),
        [&] { return fillInOrder(place, last.position, hasNoPattern); }, [&] { return guessed; });
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  const Lines &lines;
  ArrayRef<Lines::Entry> entries;
  const IterationPoint &row;
  Value begin, end, isRepeatable;
  function_ref<Value(const IterationPoint &)> needsRun;
  /// How many runs ahead loads are prefetched.
  Value runsAhead;
  /// The runs of a round.
  int64_t count;
  RunCutter cutter;
  PointEmitter emitPoint;
  Arena::Borrowing borrowing;
  /// Where the expected runs begin, counted from the first. Then follows the end of the last one.
  TileBuffer pattern;
  /// What `findContinuing` gave for the last round of this pattern.
  TileBuffer lastContinuing;
  Column begins, ends;
  /// For each of the lines.
  SmallVector<Column, 0> firsts, slopes;
};

} // namespace

Values emitRuns(const Lines &lines, const IterationPoint &row, RowRange range, const Nest &nest,
                const Values &initial, PointEmitter emitPoint) {
  auto emitAll = [&] { return RunTable(lines, row, range, nest, emitPoint).emit(initial); };
  return row.code.branch(row.code.less(range.begin, range.end), emitAll, [&] { return initial; });
}

} // namespace ridge::cpu
