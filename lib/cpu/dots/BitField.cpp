#include "lib/cpu/dots/BitField.h"

#include "lib/cpu/lowering/Elementwise.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::cpu {

/// The words in a register of AVX2, and the bytes in each of its halves, which most of its shuffles
/// keep apart.
static constexpr int64_t kAvx2Words = 8, kHalfBytes = 16;

static int64_t getWidth(Value lanes) { return getElementTypeOrSelf(lanes).getIntOrFloatBitWidth(); }

/// The least and the largest lane of a constant; beyond any word's width for anything else.
static std::pair<int64_t, int64_t> findExtremes(Value amounts) {
  if (APInt amount; matchPattern(amounts, m_ConstantInt(&amount)))
    return {amount.getLimitedValue(INT32_MAX), amount.getLimitedValue(INT32_MAX)};
  DenseIntElementsAttr lanes;
  if (!matchPattern(amounts, m_Constant(&lanes)))
    return {0, INT32_MAX};
  auto [least, most] = std::ranges::minmax(llvm::map_to_vector(
      lanes, [](const APInt &lane) { return lane.getLimitedValue(INT32_MAX); }));
  return {least, most};
}

BitField BitField::locate(VectorBuilder &code, Value lanes, int64_t width) {
  int64_t position = 0;
  for (Operation *op = lanes.getDefiningOp();; op = lanes.getDefiningOp()) {
    bool shifts = isa_and_present<arith::ShRSIOp, arith::ShRUIOp>(op);
    if (!shifts && !isa_and_present<arith::TruncIOp, arith::ExtSIOp, arith::ExtUIOp>(op))
      break;
    auto [least, most] = shifts ? findExtremes(op->getOperand(1)) : std::pair(0L, 0L);
    if (position + most + width > std::min<int64_t>(getWidth(op->getOperand(0)), 32))
      break;
    lanes = op->getOperand(0);
    position += least;
    // Where lanes share a word, one shift of each lane's own serves all their fields.
    if (least < most) {
      lanes = code.shiftRight(lanes, code.sub(op->getOperand(1), least));
      break;
    }
  }
  return {code.resize(lanes, 32, /*isSigned=*/false), position, width};
}

/// A field that is left where it lies, and given the right exponent, is a float that exceeds it by
/// a power of two. So one subtraction converts it and removes the zero point too.
Value BitField::convert(VectorBuilder &code, const Machine &machine, Value zero) const {
  constexpr int kFractionBits = std::numeric_limits<float>::digits - 1;
  // Each place takes registers for its constants, and each shift is an instruction.
  int64_t place = position % (machine.hasAvx512() ? 8 : 16);
  float power = std::ldexp(1.0F, kFractionBits - place);
  int64_t exponent = std::bit_cast<int32_t>(power), mask = ((1 << width) - 1) << place;
  Value bits = code.shiftRight(words, position - place);
  // AVX-512 masks and merges in one instruction. Otherwise the mask cuts the exponent from ones,
  // which the fields share.
  bits = machine.hasAvx512()
             ? code.bitOr(code.bitAnd(bits, mask), exponent)
             : code.bitAnd(code.bitOr(bits, -(1 << kFractionBits)), mask | exponent);
  Value excess = code.constant(code.getF32Type(), static_cast<double>(power));
  return code.sub(code.bitcast(bits, code.getF32Type()), zero ? code.add(excess, zero) : excess);
}

static Value reinterpret(VectorBuilder &code, Value lanes, int64_t bits) {
  return code.createOrFold<LLVM::BitcastOp>(
      withLanes(code.getIntegerType(bits), getLanes(lanes) * getWidth(lanes) / bits), lanes);
}

/// AVX2 looks up the low and the high bytes of 16-bit floats for all four bytes of each word at
/// once. The bytes are first put in the order from which the results are cheapest to widen.
static Value lookUpHalves(VectorBuilder &code, Value words, int64_t position, Value table,
                          Type element) {
  constexpr int64_t kBytes = 2 * kHalfBytes;
  // The number of the byte that goes to a place: bf16 needs two in each word, and fp16 a run.
  auto getSource = [&](int64_t place) {
    int64_t inRun = place % 8, run = place / 8;
    return element.isBF16() ? run / 2 * kHalfBytes + inRun / 2 * 4 + run % 2 * 2 + inRun % 2
                            : inRun * 4 + run;
  };
  Value bytes = reinterpret(code, words, 8);
  bytes = reinterpret(code, code.shuffle(bytes, bytes, kBytes, getSource), 32);
  Value indices = code.bitAnd(reinterpret(code, code.shiftRight(bytes, position % 8), 8),
                              BitField::kTableEntries - 1);
  table = reinterpret(code, table, 8);
  auto pick = [&](int64_t half) {
    Value entries = code.shuffle(table, table, kBytes,
                                 [&](int64_t lane) { return lane % kHalfBytes * 2 + half; });
    return code.callIntrinsic("llvm.x86.avx2.pshuf.b", entries.getType(), {entries, indices});
  };
  Value low = pick(0), high = pick(1);
  int64_t byte = position / 8, run = element.isBF16() ? byte / 2 : byte % 2;
  Value halves = code.shuffle(low, high, kBytes, [&](int64_t lane) {
    return lane % 2 * kBytes + lane / kHalfBytes * kHalfBytes + run * 8 + lane % kHalfBytes / 2;
  });
  if (!element.isBF16())
    return widen(code, code.slice(reinterpret(code, halves, 16), byte / 2 * kAvx2Words, kAvx2Words),
                 element, code.getF32Type());
  Value pairs = reinterpret(code, halves, 32);
  return code.bitcast(byte % 2 ? code.bitAnd(pairs, -(1 << 16)) : code.shiftLeft(pairs, 16),
                      code.getF32Type());
}

Value BitField::lookUp(VectorBuilder &code, const Machine &machine, Value table,
                       Type element) const {
  Type single = code.getF32Type();
  int64_t native = machine.hasAvx512() ? kTableEntries : kAvx2Words;
  return code.inPieces(words, native, [&](const Values &piece) {
    int64_t lanes = getLanes(piece[0]);
    Value whole = code.shuffle(piece[0], piece[0], native,
                               [&](int64_t lane) { return lane < lanes ? lane : -1; });
    bool fits = 1 << width <= native;
    if (!fits && element != single && position % 4 == 0)
      return code.slice(lookUpHalves(code, whole, position, table, element), 0, lanes);

    Value entries = widen(code, table, element, single), indices = code.shiftRight(whole, position);
    auto pick = [&](int64_t first) {
      StringRef name = machine.hasAvx512() ? "llvm.x86.avx512.permvar.sf.512"
                       : width <= 2        ? "llvm.x86.avx.vpermilvar.ps.256"
                                           : "llvm.x86.avx2.permps";
      return code.callIntrinsic(name, withLanes(single, native),
                                {code.slice(entries, first, native), indices});
    };
    Value found = pick(0);
    if (!fits)
      found = code.select(code.less(code.shiftLeft(whole, 32 - width - position), 0), pick(native),
                          found);
    return code.slice(found, 0, lanes);
  });
}

} // namespace ridge::cpu
