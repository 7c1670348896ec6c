#include "lib/cpu/lowering/RunLoops.h"

#include "lib/cpu/lowering/RunTable.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

using Entry = Lines::Entry;

/// Runs whose places follow from a quotient may lie anywhere in memory, so those about this far
/// ahead are prefetched.
static constexpr int64_t kPrefetchElements = 1024;

/// Where each element of a run lies in another cache line, as in a transposition, the next runs
/// most likely need the same lines. So a round's runs take turns, in *strips* whose lines fit in
/// L1.
static constexpr int64_t kMinLeap = 16, kStripLength = 128;

/// Fewer lanes are hardly quicker than single elements.
static constexpr int64_t kMinLanes = 4;

static bool leaps(const Entry &entry) {
  return entry.isOffsets && (entry.slopes.isScaled || entry.slopes.getSteepest() >= kMinLeap);
}

/// What is less than a vector goes under a mask if that costs little, and else in narrower ones.
static SmallVector<RunPass> choosePasses(const Lines &lines, const IterationPoint &row) {
  SmallVector<RunPass> passes{{row.lanes}};
  auto isKinked = [](const Entry &entry) {
    return entry.cut == Lines::Cut::Kink || entry.slopes.isKinked();
  };
  if (!lines.allowsFewerLanes() || (row.program.machine.hasAvx512() && lines.areAccessesPlain())) {
    passes.push_back({row.lanes, /*isMasked=*/true});
    if (!lines.allowsFewerLanes() || llvm::none_of(lines.getEntries(), isKinked))
      return passes;
  } else {
    passes.push_back({row.lanes / 2});
    if (lines.areAccessesPlain() && row.lanes / 4 >= kMinLanes)
      passes.push_back({row.lanes / 4});
  }
  if (passes.back().lanes > 1)
    passes.push_back({1});
  return passes;
}

namespace {

class RunLoops {
public:
  RunLoops(const Lines &lines, const IterationPoint &row, RowRange range, const Nest &nest,
           PointEmitter emitPoint)
      : program(row.program), code(row.code), lines(lines), entries(lines.getEntries()), row(row),
        nest(nest), emitPoint(emitPoint), cutter(lines, this->row, range.begin),
        passes(choosePasses(lines, row)),
        table(program, lines, cutter, range, passes, nest.isRepeatable),
        runsAhead(code.add(code.div(kPrefetchElements, cutter.findPeriod()), 1)) {}

  Values emit(std::optional<Band> band, const Values &initial) {
    return table.forEachRound(initial, [&](ArrayRef<Value> places, const Values &before) {
      if (!band)
        return emitPasses(places, before);
      Value &index = row.index[band->axis];
      return code.loop(index, band->end, 1, before, [&](Value own, const Values &state) {
        llvm::SaveAndRestore inRow(index, own);
        return emitPasses(places, state);
      });
    });
  }

private:
  /// Those of the `places` of a pass that the nest needs. A branch for each run could not be
  /// predicted.
  Value findNeeded(size_t pass, Value places) {
    return forEachPlace(places, {code.index(0)}, [&](Value place, const Values &needed) {
      Run run = readRun(pass, place);
      IterationPoint point = row;
      point.run = &run;
      Value bit = code.resize(nest.needsRun(point), 64, /*isSigned=*/false);
      return Values{code.bitOr(needed[0], LLVM::ShlOp::create(code, bit, place).getResult())};
    })[0];
  }

  Values emitPasses(ArrayRef<Value> all, Values state) {
    Values places(all);
    for (size_t pass : llvm::seq(nest.skipsRuns ? all.size() : 0))
      places[pass] = code.choose(
          nest.skipsRuns, [&] { return findNeeded(pass, all[pass]); }, [&] { return all[pass]; });
    for (auto [pass, own] : llvm::enumerate(places))
      state = pass == 0 && llvm::any_of(entries, leaps) ? emitStrips(own, state)
                                                        : emitPass(pass, own, {}, state);
    return state;
  }

  /// `number` is an i64 from 1 to the number of lanes.
  Value maskFirstLanes(Value number) {
    if (!program.machine.hasAvx512())
      return code.less(code.laneNumbers(row.lanes), code.resize(number, 32));
    Value bits = LLVM::LShrOp::create(code, code.index(-1), code.sub(64, number));
    return LLVM::BitcastOp::create(code, withLanes(code.getI1Type(), row.lanes),
                                   code.resize(bits, row.lanes));
  }

  /// The bands of a reduction prefetch for themselves.
  bool isPrefetched(const Entry &entry) const {
    auto isSource = [&](const Entry &source) {
      Operation *op = source.tile.value.getDefiningOp();
      return (isa_and_present<LoadOp>(op) && !source.isFixed) ||
             (source.divides() && isa<arith::DivSIOp>(op) && nest.reductions.empty());
    };
    return entry.isOffsets && entry.slopes.is(1) && program.isEnabled("prefetch") &&
           lines.follows(entry, isSource);
  }

  /// The run at `place`, up to where `pass` stops. Only single elements may have other slopes than
  /// the usual ones.
  Run readRun(size_t pass, Value place) {
    Run run{table.readBegin(place)};
    run.end = code.add(run.begin, table.readStop(pass, place));
    IterationPoint point = cutter.enter(run);
    for (auto [number, entry] : llvm::enumerate(entries)) {
      if (entry.slopes.isKinked() && !entry.isOffsets)
        continue;
      Value first = entry.isFixed              ? cutter.getFixed().firsts[number]
                    : cutter.isInRound(number) ? table.readFirst(number, place)
                                               : RunCutter::evaluate(point, entry);
      Value slope = !entry.slopes.isKinked()  ? cutter.getFixed().slopes[number]
                    : passes[pass].lanes == 1 ? table.readSlope(number, place)
                                              : code.index(entry.slopes.getUsual());
      run.lines.push_back({entry.tile, first, code.resize(slope, 64)});
      if (passes[pass].lanes > 1 && isPrefetched(entry) && cutter.isInRound(number))
        run.lines.back().lookahead = code.resize(
            code.sub(table.readFirst(number, table.findLater(place, runsAhead)), first), 64);
    }
    return run;
  }

  /// Each vector prefetches the cache lines in which its registers begin. That may leave one more.
  void prefetchEnd(const Run &run) {
    IterationPoint point = cutter.enter(run);
    point.index[row.vectorAxis] = code.sub(run.end, 1);
    for (const auto &[op, tile] : lines.getAccesses())
      if (isa<LoadOp>(op))
        GlobalAccess(point, op, tile.loops).prefetchLaterRun();
  }

  /// Emits what `pass` does of the run at `place`. If `skipped` is not null, that is only the strip
  /// after so many elements, and the last of the carried values tells whether some run has another.
  Values emitRun(size_t pass, Value place, Value skipped, Values carried) {
    Run run = readRun(pass, place);
    IterationPoint point = row;
    point.run = &run;
    Value isOn = nest.needsRun ? nest.needsRun(point) : code.boolean(true), hasMore;
    for (const Entry &entry : entries)
      if (entry.isStoreMask)
        isOn = code.bitAnd(isOn, run.find(entry.tile)->first);

    prefetchEnd(run);

    int64_t lanes = point.lanes = passes[pass].lanes;
    Value from = pass == 0 ? code.index(0) : table.readStop(pass - 1, place);
    Value to = table.readStop(pass, place), last = code.sub(to, lanes);
    if (skipped) {
      from = skipped;
      Value limit = code.add(from, kStripLength);
      hasMore = code.bitOr(carried.pop_back_val(), code.less(limit, to));
      isOn = code.bitAnd(isOn, code.less(from, to));
      to = code.min(to, limit);
    }
    auto emitVectors = [&] {
      if (passes[pass].isMasked) {
        point.isInRun = maskFirstLanes(code.sub(to, from));
        return emitPoint(point, code.add(run.begin, from), carried);
      }
      LLVM::AssumeOp::create(code, code.less(from, to));
      bool overlaps = nest.isRepeatable && lanes > 1;
      return code.loop(from, to, lanes, carried, [&](Value done, const Values &before) {
        return emitPoint(point, code.add(run.begin, overlaps ? code.min(done, last) : done),
                         before);
      });
    };
    Values after = code.branch(isOn, emitVectors, [&] { return carried; });
    if (hasMore)
      after.push_back(hasMore);
    return after;
  }

  Values emitPass(size_t pass, Value places, Value skipped, const Values &state) {
    return forEachPlace(places, state, [&](Value place, const Values &before) {
      return emitRun(pass, place, skipped, before);
    });
  }

  Values forEachPlace(Value places, Values state,
                      function_ref<Values(Value, const Values &)> body) {
    auto areNone = [&](Value bits) { return code.resize(code.equal(bits, 0), 64, false); };
    auto emitNext = [&](Value, Values before) {
      Value left = before.pop_back_val();
      Value place = LLVM::CountTrailingZerosOp::create(code, left, /*is_zero_poison=*/true);
      Values after = body(place, before);
      after.push_back(code.bitAnd(left, code.sub(left, 1)));
      return std::pair{areNone(after.back()), after};
    };
    state.push_back(places);
    state = code.loopUnevenly(areNone(places), code.index(1), state, emitNext);
    state.pop_back();
    return state;
  }

  Values emitStrips(Value places, const Values &initial) {
    Value none = code.index(INT64_MAX);
    return code.loopUnevenly(code.index(0), none, initial, [&](Value skipped, Values state) {
      state.push_back(code.boolean(false));
      state = emitPass(0, places, skipped, state);
      Value hasMore = state.pop_back_val();
      return std::pair{code.select(hasMore, code.add(skipped, kStripLength), none), state};
    });
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  const Lines &lines;
  ArrayRef<Entry> entries;
  IterationPoint row;
  const Nest &nest;
  PointEmitter emitPoint;
  RunCutter cutter;
  SmallVector<RunPass> passes;
  RunTable table;
  /// How many runs ahead loads are prefetched.
  Value runsAhead;
};

} // namespace

Values emitRuns(const Lines &lines, const IterationPoint &row, RowRange range,
                std::optional<Band> band, const Nest &nest, const Values &initial,
                PointEmitter emitPoint) {
  auto emitAll = [&] { return RunLoops(lines, row, range, nest, emitPoint).emit(band, initial); };
  return row.code.branch(row.code.less(range.begin, range.end), emitAll, [&] { return initial; });
}

} // namespace ridge::cpu
