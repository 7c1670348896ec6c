// Ops in which threads pass values to each other. Each reads off the layout what it has to do: over
// register bits it works alone, over lane bits it shuffles, and over warp bits it uses shared
// memory.

#include "lib/gpu/lowering/SharedMemory.h"

using namespace mlir;
using ridge::layout::splitBits;

namespace ridge::gpu {

void lower(KernelLowering &b, ConvertOp op) {
  Registers source(b.get(op.getSource()));
  if (std::optional<Exchange> plan = Exchange::of(op))
    return b.set(op, exchange(b, op, *plan, source).front());

  Layout from = getLayout(op.getSource());
  Value lane = b.applyToThread(getLayout(op).threads().transform(
      [&](Bits column) { return from.threadBitOf(column) % layout::kWarpSize; }));
  b.set(op, llvm::map_to_vector(
                source, [&](Value value) { return b.shuffle(value, lane, NVVM::ShflKind::idx); }));
}

void lower(KernelLowering &b, GatherOp op) {
  RankedTensorType source = op.getSource().getType();
  unsigned bytes = getElementBytes(source);
  int64_t offset = op->getAttrOfType<ScratchAttr>(kScratchAttrName).getOffset();
  SharedTile(b, offset, BitMatrix::identity(source.getNumElements()), bytes)
      .write(getLayout(op.getSource()), b.get(op.getSource()));
  b.barrier();

  Bits sourceAxis = layout::getAxisBits(source.getShape(), op.getAxis());
  Bits resultAxis = layout::getAxisBits(op.getType().getShape(), op.getAxis());
  auto lineStarts = BitMatrix::of(op.getType().getNumElements(), [&](Bits bit) {
    return layout::depositBits(layout::extractBits(bit, ~resultAxis), ~sourceAxis);
  });
  SharedTile lines(b, offset, lineStarts, bytes);
  Layout layout = getLayout(op);
  Registers results;
  for (auto [reg, index] : llvm::enumerate(b.get(op.getIndices()))) {
    Value along = b.multiply(b.mask(index, source.getDimSize(op.getAxis()) - 1),
                             layout::lowestBit(sourceAxis) * bytes);
    Value address = b.advance(lines.getAddress(layout.threads(), layout.indexOf(reg)), along);
    Value word = b.make<LLVM::LoadOp>(b.getIntegerType(bytes * CHAR_BIT), address, bytes);
    results.push_back(b.bitcast(word, getRegisterType(source)));
  }
  b.set(op, results);
}

namespace {

/// One element of each operand of a reduction or a scan.
using Tuple = SmallVector<Value, 2>;

/// A tuple for each register of a layout.
struct Tuples {
  Layout layout;
  SmallVector<Tuple, 0> values;

  Tuples(const Layout &layout, SmallVector<Tuple, 0> values)
      : layout(layout), values(std::move(values)) {}
  Tuples(const Layout &layout, ArrayRef<Registers> tiles)
      : layout(layout), values(layout.numRegisters()) {
    for (ArrayRef<Value> tile : tiles)
      for (auto [tuple, value] : llvm::zip_equal(values, tile))
        tuple.push_back(value);
  }

  SmallVector<Registers> toTiles() const {
    SmallVector<Registers> tiles(values.front().size());
    for (const Tuple &tuple : values)
      for (auto [tile, value] : llvm::zip_equal(tiles, tuple))
        tile.push_back(value);
    return tiles;
  }

  const Tuple &at(Bits index) const { return values[layout.registerOf(index)]; }
};

/// What reductions and scans have in common.
class Combiner {
public:
  Combiner(KernelLowering &b, Operation *op) : b(b), op(op), body(op->getRegion(0).front()) {}

  Tuples getSources() const {
    auto tiles =
        llvm::map_to_vector(op->getOperands(), [&](Value tile) { return Registers(b.get(tile)); });
    return {getLayout(op->getOperand(0)), tiles};
  }

  void setResults(const Tuples &results) const {
    for (auto [result, tile] : llvm::zip_equal(op->getResults(), results.toTiles()))
      b.set(result, tile);
  }

  Tuple combine(const Tuple &first, const Tuple &second) const {
    for (auto [argument, value] :
         llvm::zip_equal(body.getArguments(), llvm::concat<const Value>(first, second)))
      b.set(argument, value);
    b.lowerBlock(body);
    return llvm::map_to_vector<2>(body.getTerminator()->getOperands(),
                                  [&](Value value) { return b.getScalar(value); });
  }

  Tuple select(Value condition, const Tuple &first, const Tuple &second) const {
    Tuple chosen;
    for (auto [x, y] : llvm::zip_equal(first, second))
      chosen.push_back(b.select(condition, x, y));
    return chosen;
  }

  /// What the threads hold that differ from this one in the index bit `bit`.
  Tuples fetchPartners(const Tuples &own, Bits bit) const {
    Bits threadBit = own.layout.threadBitOf(bit);
    if (threadBit >= layout::kWarpSize) {
      Exchange plan(own.layout, own.layout, op->getResultTypes());
      return {own.layout, exchange(b, op, plan, own.toTiles(), bit)};
    }
    Tuples partners = own;
    for (Tuple &tuple : partners.values)
      for (Value &value : tuple)
        value = b.shuffle(value, b.i32(threadBit), NVVM::ShflKind::bfly);
    return partners;
  }

  /// Combines the elements that differ in the register bit `bit`; the one in which it equals
  /// `firstBit` comes first.
  Tuples foldRegisters(const Tuples &tuples, Bits bit, Bits firstBit = 0) const {
    SmallVector<Tuple, 0> folded;
    forEachGroup(tuples.layout, {bit}, [&](Bits index, ArrayRef<unsigned>) {
      folded.push_back(combine(tuples.at(index | firstBit), tuples.at(index | (bit ^ firstBit))));
    });
    return {tuples.layout.without(bit), folded};
  }

  /// Combines each element with its partner's, which comes first where `isSecond` holds. Both
  /// threads thus get the same bits, even if the combiner only commutes up to rounding.
  Tuples foldThreads(const Tuples &own, const Tuples &partners, Bits bit, Value isSecond) const {
    SmallVector<Tuple, 0> folded;
    for (auto [mine, theirs] : llvm::zip_equal(own.values, partners.values))
      folded.push_back(commutesExactly() ? combine(mine, theirs)
                                         : combine(select(isSecond, theirs, mine),
                                                   select(isSecond, mine, theirs)));
    return {own.layout.without(bit), folded};
  }

  /// Removes `bits`, none of which may be a warp's.
  Tuples reduceInWarp(Tuples tuples, Bits bits) const {
    while (bits != 0) {
      Bits inRegisters = bits & tuples.layout.registerBits();
      Bits bit = layout::lowestBit(inRegisters != 0 ? inRegisters : bits);
      tuples = inRegisters != 0 ? foldRegisters(tuples, bit)
                                : foldThreads(tuples, fetchPartners(tuples, bit), bit,
                                              b.areClear(tuples.layout.threadBitOf(bit)));
      bits = layout::extractBits(bits, ~bit);
    }
    return tuples;
  }

private:
  bool commutesExactly() const {
    Operation &only = body.front();
    return body.getOperations().size() == 2 && only.hasTrait<OpTrait::IsCommutative>() &&
           std::ranges::is_permutation(llvm::to_vector(only.getOperands()),
                                       llvm::to_vector_of<Value>(body.getArguments())) &&
           body.back().getOperand(0) == only.getResult(0);
  }

  KernelLowering &b;
  Operation *op;
  Block &body;
};

/// A scan that doubles the length of its runs with each bit of the axis, from the lowest on. The
/// later half of each new run takes in the total of the earlier half.
class Scanner {
public:
  Scanner(KernelLowering &b, ScanOp op)
      : b(b), combiner(b, op), isReversed(op.getReverse()), prefixes(combiner.getSources()),
        totals(prefixes) {}

  void run(Bits axis) {
    for (Bits bit : splitBits(axis)) {
      if (bit & prefixes.layout.registerBits())
        stepInRegisters(bit);
      else
        stepAcrossThreads(bit);
      done |= bit;
    }
    applyCarries();
    combiner.setResults(prefixes);
  }

private:
  /// The index of the run that an element is in.
  Bits getRun(Bits index) const { return layout::extractBits(index, ~done); }

  void stepInRegisters(Bits bit) {
    applyCarries();
    for (auto [reg, prefix] : llvm::enumerate(prefixes.values)) {
      Bits index = prefixes.layout.indexOf(reg);
      if (((index & bit) != 0) != isReversed)
        prefix = combiner.combine(totals.at(getRun(index ^ bit)), prefix);
    }
    totals = combiner.foldRegisters(totals, getRun(bit), isReversed ? getRun(bit) : 0);
  }

  void stepAcrossThreads(Bits bit) {
    Bits threadBit = prefixes.layout.threadBitOf(bit);
    if (threadBit >= layout::kWarpSize && std::exchange(hasUsedScratch, true))
      b.barrier();
    Tuples partners = combiner.fetchPartners(totals, getRun(bit));
    Value isSecond = b.flip(b.areClear(threadBit), !isReversed);

    if (carries.empty()) {
      carries = partners.values;
      hasCarry = isSecond;
    } else {
      for (auto [carry, earlier] : llvm::zip_equal(carries, partners.values)) {
        Tuple longer = combiner.select(hasCarry, combiner.combine(earlier, carry), earlier);
        carry = combiner.select(isSecond, longer, carry);
      }
      hasCarry = b.make<LLVM::OrOp>(hasCarry, isSecond);
    }
    totals = combiner.foldThreads(totals, partners, getRun(bit), isSecond);
  }

  void applyCarries() {
    if (carries.empty())
      return;
    for (auto [reg, prefix] : llvm::enumerate(prefixes.values)) {
      const Tuple &carry = carries[totals.layout.registerOf(getRun(prefixes.layout.indexOf(reg)))];
      prefix = combiner.select(hasCarry, combiner.combine(carry, prefix), prefix);
    }
    carries.clear();
  }

  KernelLowering &b;
  Combiner combiner;
  bool isReversed;
  /// The bits within a run; each element's result within its run; and each run's total.
  Bits done = 0;
  Tuples prefixes, totals;
  /// For each run, what other threads have before it and `prefixes` lacks as yet, if `hasCarry`.
  SmallVector<Tuple, 0> carries;
  Value hasCarry;
  bool hasUsedScratch = false;
};

} // namespace

void lower(KernelLowering &b, ReduceOp op) {
  Combiner combiner(b, op);
  ReductionSteps steps(op);
  Tuples tuples = combiner.reduceInWarp(combiner.getSources(), steps.withinWarp);
  if (std::optional<Exchange> plan = Exchange::of(op))
    tuples = combiner.reduceInWarp({steps.gathered, exchange(b, op, *plan, tuples.toTiles())},
                                   steps.acrossWarps);
  combiner.setResults(tuples);
}

void lower(KernelLowering &b, ScanOp op) {
  Scanner(b, op).run(layout::getAxisBits(getShape(op.getSources()[0].getType()), op.getAxis()));
}

} // namespace ridge::gpu
