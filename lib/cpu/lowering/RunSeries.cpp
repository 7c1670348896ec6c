#include "lib/cpu/lowering/RunSeries.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/lowering/UniformDivision.h"

using namespace mlir;

namespace ridge::cpu {

using Entry = Lines::Entry;

/// Lines that drift further than this end a series. The difference of two drifts then has 32 bits.
static constexpr int64_t kMaxDrift = 1 << 29;
/// No row has more rounds.
static constexpr double kMaxLength = 1 << 20;

namespace {

/// A line in 32 bits: its values at both ends of each run, and its drift.
struct Span {
  Value first, last, drift;
};

/// Sums and products with a fixed factor drift evenly, even as they wrap. Any other op does so
/// while its operands stay within an interval, and it is enough to ask that of a run's ends.
class SeriesFinder {
public:
  SeriesFinder(VectorBuilder &code, const Lines &lines, const Round &round, Value stride)
      : code(code), lines(lines), entries(lines.getEntries()), round(round), stride(stride),
        steps(code.sub(code.sub(round.ends, round.begins), 1)), isEven(code.boolean(true)),
        rounds(code.constant(code.getF32Type(), kMaxLength)), drifts(entries.size()),
        spans(entries.size()) {}

  Series find(ArrayRef<bool> wanted) {
    SmallVector<bool> isNeeded = lines.findNeeded([&](const Entry &entry) {
      return entry.cut != Lines::Cut::None || wanted[&entry - entries.data()];
    });
    for (auto [number, entry] : llvm::enumerate(entries)) {
      if (!isNeeded[number] || entry.isFixed)
        continue;
      drifts[number] = findDrift(number);
      if (entry.isOffsets && getBits(round.firsts[number]) == 32)
        narrow(number);
    }
    // The factor makes up for all rounding.
    Value counts = code.mul(code.select(isEven, rounds, 0), 1 - 0x1p-20);
    counts = code.select(round.isActive, counts, kMaxLength);
    for (int64_t lanes = getLanes(counts) / 2; lanes >= 1; lanes /= 2)
      counts = code.min(code.slice(counts, 0, lanes), code.slice(counts, lanes, lanes));
    return {LLVM::FPToSIOp::create(code, code.getI64Type(), counts), drifts};
  }

private:
  void require(Value condition) { isEven = code.bitAnd(isEven, condition); }

  Value getDrift(size_t number) {
    return drifts[number] ? drifts[number]
                          : code.constant(getElementTypeOrSelf(round.firsts[number]), 0);
  }

  /// Each round uses up the size of `drift` of a `room` without a sign.
  void fit(Value room, Value drift) {
    auto toFloat = [&](Value value) {
      return code.cast<arith::SIToFPOp>(value, code.getF32Type());
    };
    room = code.add(toFloat(code.apply<arith::MinUIOp>(room, INT32_MAX)), 0.5);
    rounds = code.min(rounds, code.div(room, toFloat(code.max(drift, code.sub(0, drift)))));
  }

  /// Keeps a line from leaving 32 bits.
  Span narrow(size_t number) {
    Span &span = spans[number];
    if (span.first)
      return span;
    Value first = round.firsts[number], drift = getDrift(number);
    unsigned bits = getBits(first);
    Value last =
        entries[number].slopes.is(0)
            ? first
            : code.mulAdd(code.resize(steps, bits), code.resize(round.slopes[number], bits), first);
    span = {code.resize(first, 32), code.resize(last, 32), code.resize(drift, 32)};
    require(code.equal(code.resize(span.first, bits), first));
    require(code.equal(code.resize(span.last, bits), last));
    if (drifts[number]) {
      require(code.bitAnd(code.less(-kMaxDrift, drift), code.less(drift, kMaxDrift)));
      fit(code.select(code.less(span.drift, 0),
                      code.sub(code.min(span.first, span.last), INT32_MIN),
                      code.sub(INT32_MAX, code.max(span.first, span.last))),
          span.drift);
    }
    return span;
  }

  Value divide(size_t number) {
    const Entry &entry = entries[number];
    Span dividend = narrow(entry.operands[0]);
    // The round holds, so the divisor is positive and has 32 bits.
    Value divisor = code.resize(round.firsts[entry.operands[1]], 32);
    require(code.bitOr(code.equal(dividend.drift, 0),
                       code.bitAnd(code.less(0, dividend.drift), code.atMost(0, dividend.first))));
    Value quotient = divideByMultiplying(code, dividend.drift, divisor);
    Value remainder = code.sub(dividend.drift, code.mul(quotient, divisor));

    bool isQuotient = entry.tile.value.getDefiningOp<arith::DivSIOp>() != nullptr;
    Value own = code.resize(round.firsts[number], 32);
    Value last = isQuotient ? code.sub(dividend.last, code.mul(own, divisor))
                            : code.add(own, code.sub(dividend.last, dividend.first));
    fit(code.sub(code.sub(divisor, 1), last), remainder);
    return code.resize(isQuotient ? quotient : remainder, getBits(round.firsts[number]));
  }

  /// Keeps an op that compares on its side, and returns whether that is where `a` is the lesser.
  Value keepSide(const Entry &entry) {
    SmallVector<size_t, 3> sides = getSides(entry);
    Value zero = code.constant(code.getI32Type(), 0);
    Span a = narrow(sides[0]), b = sides.size() > 1 ? narrow(sides[1]) : Span{zero, zero, zero};
    Value isLess = code.less(a.first, b.first), drift = code.sub(a.drift, b.drift);
    Value room = code.apply<arith::MinUIOp>(measureToKink(code, isLess, a.first, b.first),
                                            measureToKink(code, isLess, a.last, b.last));
    fit(room, code.select(isLess, code.max(drift, 0), code.min(drift, 0)));
    return isLess;
  }

  Value findDrift(size_t number) {
    const Entry &entry = entries[number];
    Operation *op = entry.tile.value.getDefiningOp();
    if (isa<ArangeOp>(op))
      return stride;
    auto drifting = llvm::filter_to_vector(entry.operands, [&](size_t at) { return drifts[at]; });
    if (drifting.empty())
      return {};
    auto drift = [&](int operand) { return getDrift(entry.operands[operand]); };
    auto first = [&](int operand) { return round.firsts[entry.operands[operand]]; };
    auto isFixed = [&](int operand) { return entries[entry.operands[operand]].isFixed; };

    if (isRearrangement(op) || isa<AssumeOp>(op))
      return drift(0);
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return isa<arith::AddIOp>(op) ? code.add(drift(0), drift(1)) : code.sub(drift(0), drift(1));
    if (isa<arith::MulIOp>(op) && (isFixed(0) || isFixed(1)))
      return code.mul(drift(isFixed(0)), first(!isFixed(0)));
    if (isa<arith::SelectOp>(op))
      return code.select(first(0), drift(1), drift(2));
    if (isa<arith::TruncIOp>(op) && getBits(entry.tile.value) == 32)
      return code.resize(drift(0), 32);
    if (isa<arith::ExtSIOp>(op))
      return code.resize(narrow(entry.operands[0]).drift, 64);
    if (auto step = dyn_cast<AddPtrOp>(op)) {
      Value offset = getBits(first(1)) == 64 ? drift(1) : narrow(entry.operands[1]).drift;
      return code.mulAdd(code.resize(offset, 64), getPointeeBytes(step), drift(0));
    }
    if (isa<arith::DivSIOp, arith::RemSIOp>(op) && isFixed(1))
      return divide(number);
    if (isa<math::AbsIOp>(op))
      return code.select(keepSide(entry), code.sub(0, drift(0)), drift(0));
    if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
      int lesser = isa<arith::MaxSIOp>(op);
      return code.select(keepSide(entry), drift(lesser), drift(1 - lesser));
    }
    if (isOrdering(op))
      keepSide(entry);
    else
      for (size_t operand : drifting)
        require(code.equal(drifts[operand], 0));
    return {};
  }

  VectorBuilder &code;
  const Lines &lines;
  ArrayRef<Entry> entries;
  const Round &round;
  /// The steps are those from a run's first element to its last.
  Value stride, steps;
  /// For each run: whether its lines drift evenly at all, and as an f32 for how many rounds.
  Value isEven, rounds;
  Values drifts;
  SmallVector<Span> spans;
};

} // namespace

bool Series::isPossible(const Lines &lines, const RunCutter &cutter) {
  return llvm::none_of(llvm::enumerate(lines.getEntries()), [&](const auto &each) {
    return each.value().isStoredLoad ||
           (cutter.isInRound(each.index()) && isa<LoadOp>(each.value().tile.value.getDefiningOp()));
  });
}

Series Series::find(VectorBuilder &code, const Lines &lines, const Round &round, Value stride,
                    ArrayRef<bool> wanted) {
  return SeriesFinder(code, lines, round, stride).find(wanted);
}

} // namespace ridge::cpu
