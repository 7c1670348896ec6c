// Narrow integers that are computed several at a time, side by side in a word, as quantised
// weights are decoded.

#include "lib/analysis/Ranges.h"
#include "lib/gpu/lowering/KernelLowering.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::gpu {

static constexpr unsigned kWordBits = 32, kHalfBits = 16;
/// In a selector of `permuteBytes`, asks for a byte's sign in all eight bits.
static constexpr unsigned kSignOfByte = 8;

namespace {
/// Where the bits of an integer start in a word.
struct Place {
  Value word;
  unsigned byte;
};
} // namespace

/// Nothing unless `element` was taken out of a word.
static std::optional<Place> findInWord(Value element) {
  auto part = element.getDefiningOp<LLVM::ExtractElementOp>();
  if (!part || getBits(part.getVector().getType()) != kWordBits)
    return std::nullopt;
  return Place{part.getVector(), unsigned(*getConstantIntValue(part.getPosition()) *
                                          getElementBytes(element.getType()))};
}

/// A word that has `value` in each part of `bits`.
static Value repeat(ThreadBuilder &b, uint64_t value, unsigned bits) {
  return b.i32(APInt::getSplat(kWordBits, APInt(64, value).trunc(bits)).getZExtValue());
}

/// Applies `op` to all parts of a word. `other` has those of its second operand, and `constant` is
/// set if that is one. Null if the op has no such form.
static Value applyToWord(ThreadBuilder &b, Operation *op, Value word, Value other,
                         std::optional<uint64_t> constant) {
  if (isa<arith::AndIOp>(op))
    return b.make<LLVM::AndOp>(word, other);
  if (isa<arith::OrIOp>(op))
    return b.make<LLVM::OrOp>(word, other);
  if (isa<arith::XOrIOp>(op))
    return b.make<LLVM::XOrOp>(word, other);
  unsigned bits = getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth();
  if (!constant || (!isa<arith::MulIOp>(op) && *constant >= bits))
    return nullptr;
  uint64_t ones = llvm::maxUIntN(bits);
  if (isa<arith::ShRUIOp>(op))
    return b.both(b.make<LLVM::LShrOp>(word, b.i32(*constant)), repeat(b, ones >> *constant, bits));
  if (!isa<arith::MulIOp, arith::ShLIOp>(op))
    return nullptr;
  // Nothing may carry into the next part.
  uint64_t factor = isa<arith::MulIOp>(op) ? *constant : 1 << *constant;
  if (getRange(op->getOperand(0)).getUnsignedMax().getZExtValue() * factor <= ones)
    return b.multiply(word, factor);
  return isa<arith::ShLIOp>(op)
             ? b.both(b.multiply(word, factor), repeat(b, ones << *constant, bits))
             : nullptr;
}

/// Needs operands whose elements fill their words, in the same places.
static Registers computeInWords(KernelLowering &b, Operation *op) {
  ArrayRef<Value> elements = b.get(op->getOperand(0));
  Type type = elements.front().getType();
  unsigned bytes = getElementBytes(type);
  std::optional<uint64_t> constant;
  if (APInt value; matchPattern(op->getOperand(1), m_ConstantInt(&value)))
    constant = value.getZExtValue();

  struct Word {
    unsigned bytesUsed = 0;
    Registers results;
  };
  llvm::MapVector<std::pair<Value, Value>, Word> words;
  SmallVector<std::pair<std::pair<Value, Value>, unsigned>> places;
  for (auto [element, other] : llvm::zip_equal(elements, b.get(op->getOperand(1)))) {
    std::optional<Place> first = findInWord(element), second = findInWord(other);
    if (!first || (!constant && (!second || second->byte != first->byte)))
      return {};
    places.push_back(
        {{first->word, constant ? repeat(b, *constant, bytes * CHAR_BIT) : second->word},
         first->byte / bytes});
    words[places.back().first].bytesUsed |= llvm::maxUIntN(bytes) << first->byte;
  }
  for (auto &[operands, word] : words) {
    if (word.bytesUsed != llvm::maxUIntN(layout::kWordBytes))
      return {};
    Value result = applyToWord(b, op, b.bitcast(operands.first, b.getI32Type()),
                               b.bitcast(operands.second, b.getI32Type()), constant);
    if (!result)
      return {};
    word.results = b.unpack(result, type);
  }
  return llvm::map_to_vector(places,
                             [&](auto place) { return words[place.first].results[place.second]; });
}

/// Where the lowest `bits` of an integer are, looking through what leaves them as they are.
static Place findLowBits(ThreadBuilder &b, Value element, unsigned bits) {
  while (Operation *op = element.getDefiningOp()) {
    APInt mask;
    bool isCast = isa<LLVM::SExtOp, LLVM::ZExtOp, LLVM::TruncOp>(op);
    bool keepsBits = isCast ? op->getOperand(0).getType().getIntOrFloatBitWidth() >= bits
                            : isa<LLVM::AndOp>(op) &&
                                  matchPattern(op->getOperand(1), m_ConstantInt(&mask)) &&
                                  mask.countr_one() >= bits;
    if (!keepsBits)
      break;
    element = op->getOperand(0);
  }
  if (std::optional<Place> place = findInWord(element))
    return *place;
  if (element.getType().getIntOrFloatBitWidth() > kWordBits)
    return {b.make<LLVM::TruncOp>(b.getI32Type(), element), 0};
  return {element.getType().isInteger(kWordBits) ? element
                                                 : b.make<LLVM::ZExtOp>(b.getI32Type(), element),
          0};
}

/// A word for each two elements, whose halves start with their lowest `bits`. Above a single byte
/// comes its sign.
static Registers gatherHalves(ThreadBuilder &b, ArrayRef<Value> elements, unsigned bits) {
  Registers words;
  for (; !elements.empty(); elements = elements.drop_front(2)) {
    Place low = findLowBits(b, elements[0], bits), high = findLowBits(b, elements[1], bits);
    auto select = [&](unsigned byte) {
      return byte | (bits > CHAR_BIT ? byte + 1 : byte | kSignOfByte) << 4;
    };
    words.push_back(
        b.permuteBytes(low.word, high.word,
                       select(low.byte) | select(layout::kWordBytes + high.byte) << CHAR_BIT));
  }
  return words;
}

static Registers widenBytes(KernelLowering &b, Operation *op) {
  Value source = op->getOperand(0);
  if (!llvm::all_of(b.get(source), [&](Value byte) { return findInWord(byte).has_value(); }))
    return {};
  Registers words = gatherHalves(b, b.get(source), CHAR_BIT);
  if (isa<arith::ExtUIOp>(op) && !getRange(source).isAllNonNegative())
    for (Value &word : words)
      word = b.both(word, repeat(b, UINT8_MAX, kHalfBits));
  return b.unpack(words, b.getI16Type());
}

/// Bytes that are widened and shifted into the high byte of a half, as E5M2 becomes fp16.
static Registers raiseBytes(KernelLowering &b, Operation *op) {
  Operation *widening = op->getOperand(0).getDefiningOp();
  APInt shift;
  if (!isa_and_present<arith::ExtUIOp, arith::ExtSIOp>(widening) ||
      !getElementTypeOrSelf(widening->getOperand(0)).isInteger(CHAR_BIT) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&shift)) || shift != CHAR_BIT)
    return {};
  Registers words;
  for (ArrayRef<Value> bytes = b.get(widening->getOperand(0)); !bytes.empty();
       bytes = bytes.drop_front(2)) {
    std::optional<Place> low = findInWord(bytes[0]), high = findInWord(bytes[1]);
    if (!low || !high)
      return {};
    // The low bytes come from the second word, which can be zero if the first has both elements.
    bool isOneWord = low->word == high->word;
    unsigned second = isOneWord ? high->byte : layout::kWordBytes + high->byte;
    auto select = [](unsigned byte) { return layout::kWordBytes | byte << 4; };
    Value word = b.permuteBytes(low->word, isOneWord ? b.i32(0) : high->word,
                                select(low->byte) | select(second) << CHAR_BIT);
    words.push_back(isOneWord ? word : b.both(word, repeat(b, UINT8_MAX << CHAR_BIT, kHalfBits)));
  }
  return b.unpack(words, b.getI16Type());
}

/// The conversion instruction has an eighth of the rate of these. An integer that fills the low
/// bits of the mantissa of a power of two gives that power plus the integer, which is subtracted.
static Registers convertToHalves(KernelLowering &b, Operation *op) {
  auto type = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  llvm::ConstantRange range = getRange(op->getOperand(0));
  bool isSigned = isa<arith::SIToFPOp>(op) && !range.isAllNonNegative();
  unsigned bits = isSigned ? range.getMinSignedBits() : range.getActiveBits();
  unsigned room = type.getFPMantissaWidth() - 1;
  if (bits == 0 || bits > room + isSigned || range.getBitWidth() < CHAR_BIT)
    return {};

  uint64_t power = b.getFloatAttr(type, 1 << room).getValue().bitcastToAPInt().getZExtValue();
  uint64_t sign = isSigned ? 1 << (bits - 1) : 0;
  auto embed = [&](Value word, uint64_t mask, uint64_t flipped) {
    word = b.both(word, repeat(b, mask, kHalfBits));
    return b.make<LLVM::XOrOp>(word, repeat(b, power | flipped, kHalfBits));
  };
  Type pair = VectorType::get(2, type);
  Registers words = gatherHalves(b, b.get(op->getOperand(0)), bits);
  for (Value &word : words) {
    // A sign that the mantissa has no room for doubles the power that is subtracted.
    Value sum = bits > room ? embed(word, sign - 1, 0) : embed(word, llvm::maxUIntN(bits), sign);
    Value bias = bits > room ? embed(word, sign, 0) : repeat(b, power | sign, kHalfBits);
    word = b.make<LLVM::FSubOp>(b.bitcast(sum, pair), b.bitcast(bias, pair));
  }
  return b.unpack(words, type);
}

Registers computePacked(KernelLowering &b, Operation *op) {
  Type from = getElementTypeOrSelf(op->getOperand(0)), to = getElementTypeOrSelf(op->getResult(0));
  if (!from.isInteger() || b.get(op->getOperand(0)).size() < 2)
    return {};
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return to.isF16() || to.isBF16() ? convertToHalves(b, op) : Registers();
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op))
    return from.isInteger(CHAR_BIT) && to.isInteger(kHalfBits) ? widenBytes(b, op) : Registers();
  if (!from.isInteger(CHAR_BIT) && !from.isInteger(kHalfBits))
    return {};
  if (isa<arith::ShLIOp>(op))
    if (Registers raised = raiseBytes(b, op); !raised.empty())
      return raised;
  // Taking the new elements out of the old words keeps them packed.
  if (isa<arith::BitcastOp>(op) && (to.isF16() || to.isBF16()) &&
      llvm::all_of(b.get(op->getOperand(0)), [&](Value x) { return findInWord(x).has_value(); }))
    return b.unpack(b.pack(b.get(op->getOperand(0))), to);
  return op->getNumOperands() == 2 ? computeInWords(b, op) : Registers();
}

} // namespace ridge::gpu
