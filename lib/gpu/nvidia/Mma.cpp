// Dots by `mma.sync`.

#include "dialect/gpu/Fragments.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;

namespace ridge::gpu {

static NVVM::MMATypes getMmaType(Type element) {
  if (element.isInteger())
    return NVVM::MMATypes::s8;
  return element.isF16()    ? NVVM::MMATypes::f16
         : element.isBF16() ? NVVM::MMATypes::bf16
                            : NVVM::MMATypes::tf32;
}

/// One instruction. NVVM's op has every type but the 8-bit floats.
static Registers multiply(NvidiaLowering &b, MmaOp op, ArrayRef<Value> lhs, ArrayRef<Value> rhs,
                          ArrayRef<Value> sums) {
  Type element = op.getLhs().getType().getElementType();
  int64_t depth = op.getLhs().getType().getShape().back();
  SmallVector<Type> sumTypes(sums.size(), op.getType().getElementType());
  if (isFloat8(element)) {
    std::string text =
        llvm::formatv("mma.sync.aligned.m{0}n{1}k{2}.row.col.f32.{3}.{4}.f32 {5}, {6}, {7}, {8};",
                      kFragmentRows, kFragmentColumns, depth, getFloat8Name(element),
                      getFloat8Name(op.getRhs().getType()), formatOperandList(0, 4),
                      formatOperandList(4, 4), formatOperandList(8, 2), formatOperandList(10, 4));
    b.requirePtx(84);
    return b.ptx(text, "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f", sumTypes,
                 llvm::to_vector(llvm::concat<const Value>(lhs, rhs, sums)), InstructionKind::Mma);
  }
  NVVM::MMATypes type = getMmaType(element);
  auto product = b.make<NVVM::MmaOp>(
      LLVM::LLVMStructType::getLiteral(b.getContext(), sumTypes), lhs, rhs, sums,
      ArrayRef<int64_t>{kFragmentRows, kFragmentColumns, depth}, std::nullopt,
      element.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped) : std::nullopt,
      std::array{type, type}, std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  b.label(product, InstructionKind::Mma);
  return b.getFields(product);
}

namespace {

/// Cuts an operand into the words that each instruction takes, and packs each just once.
class Fragments {
public:
  /// `bits` has the index bits within a fragment, in the order of the instruction's operands.
  Fragments(NvidiaLowering &b, Value tile, BitMatrix bits)
      : b(b), registers(b.get(tile)), layout(getLayout(tile)), bits(std::move(bits)) {}

  ArrayRef<Value> at(Bits first) {
    Registers &words = known[first];
    if (!words.empty())
      return words;
    words = b.pack(pick(registers, getGroup(layout, bits, first)));
    // NVVM's op takes f16 operands as vectors of two, and all others as integers.
    if (registers.front().getType().isF16())
      for (Value &word : words)
        word = b.bitcast(word, VectorType::get(2, b.getF16Type()));
    return words;
  }

private:
  NvidiaLowering &b;
  ArrayRef<Value> registers;
  LinearLayout layout;
  BitMatrix bits;
  DenseMap<Bits, Registers> known;
};

/// An operand of a block-scaled instruction: bytes, and a word of scales for each line.
class ScaledFragments {
public:
  ScaledFragments(NvidiaLowering &b, MmaOp op, bool isLhs)
      : b(b), isLhs(isLhs), tile(isLhs ? op.getLhs() : op.getRhs()),
        shape(op.getType().getShape(), getShape(tile.getType())[isLhs]),
        codes(b, tile, getCodeBits(getLayout(op))), scales(op.getScales()[!isLhs]),
        perLine(getShape(scales.getType())[1]), firstScale(op.getFirstScale()),
        words(b, scales, BitMatrix::identity(std::min<int64_t>(perLine, layout::kWordBytes))) {}

  /// The words for the instruction whose first sum has this index.
  Registers getCodes(Bits sum) {
    ArrayRef<Value> held = codes.at(isLhs ? shape.lhsIndex(sum, 0) : shape.rhsIndex(sum, 0));
    if (shape.depth == kFragmentDepthBytes)
      return Registers(held);
    // Beside an 8-bit operand, each element goes to the middle of a byte of its own.
    constexpr int64_t kMiddles = 0x3c3c3c3c;
    Registers padded;
    for (Value word : held) {
      Value even = b.mask(b.make<LLVM::ShlOp>(word, b.i32(2)), kMiddles);
      Value odd = b.mask(b.make<LLVM::LShrOp>(word, b.i32(2)), kMiddles);
      padded.append({b.permuteBytes(even, odd, 0x5140), b.permuteBytes(even, odd, 0x7362)});
    }
    return padded;
  }

  /// The word, and the selector that names its first byte and the lanes that hold it. Lane bit 0 of
  /// a lhs tells the two halves of its rows apart, so the selector has only the other.
  std::pair<Value, std::string> getScales(Bits sum) {
    LinearLayout layout = getLayout(scales);
    Bits line = (isLhs ? sum / shape.columns : sum % shape.columns) * perLine;
    Bits lanes = layout.lane(0) | layout.lane(1), byte = firstScale % layout::kWordBytes;
    Value word = words.at((line & ~lanes) + firstScale - byte).front();
    if (!word.getType().isInteger(32))
      word = b.make<LLVM::ZExtOp>(b.getI32Type(), word);
    unsigned high = (line & layout.lane(1)) != 0, low = (line & layout.lane(0)) != 0;
    return {word, llvm::formatv("{{{0}, {1}}", byte, isLhs ? high : 2 * high + low)};
  }

private:
  BitMatrix getCodeBits(const LinearLayout &sum) const {
    LinearLayout layout = getLayout(tile);
    Bits scale = isLhs ? 1 : shape.columns;
    FragmentBits bits(shape, sum, {layout.lane(0) / scale, layout.lane(1) / scale}, shape.depth);
    return isLhs ? bits.lhs : bits.rhs;
  }

  NvidiaLowering &b;
  bool isLhs;
  Value tile;
  DotShape shape;
  Fragments codes;
  Value scales;
  int64_t perLine, firstScale;
  Fragments words;
};

} // namespace

static void lowerScaled(NvidiaLowering &b, MmaOp op, BlockScalingAttr scaling) {
  auto getName = [](FloatType format) {
    return format.getWidth() == 4 ? "e2m1" : getFloat8Name(format);
  };
  int perStep = scaling.getScalesPerStep();
  std::string text =
      llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.kind::{1}.block_scale.scale_vec::{2}X"
                    ".f32.{3}.{4}.f32.{5} {6}, {7}, {8}, {9}",
                    perStep * scaling.getBlockSize(), scaling.isPacked() ? "mxf4nvf4" : "mxf8f6f4",
                    perStep, getName(scaling.getLhs()), getName(scaling.getRhs()),
                    scaling.getBlockSize() == 32 ? "ue8m0" : "ue4m3", formatOperandList(0, 4),
                    formatOperandList(4, 4), formatOperandList(8, 2), formatOperandList(10, 4));
  b.requirePtx(87, /*isArchSpecific=*/true);

  ScaledFragments lhs(b, op, /*isLhs=*/true), rhs(b, op, /*isLhs=*/false);
  LinearLayout sum = getLayout(op);
  FragmentBits bits(DotShape(op.getType().getShape(), kFragmentDepthBytes), sum,
                    getNaturalDepthLanes(1), kFragmentDepthBytes);
  Registers sums(b.get(op.getAccumulator()));
  forEachGroup(sum, bits.sum, [&](Bits first, ArrayRef<unsigned> numbers) {
    Registers operands = lhs.getCodes(first);
    operands.append(rhs.getCodes(first));
    operands.append(pick(sums, numbers));
    auto [lhsScales, lhsSelector] = lhs.getScales(first);
    auto [rhsScales, rhsSelector] = rhs.getScales(first);
    operands.append({lhsScales, rhsScales});
    put(sums, numbers,
        b.ptx(text + ", $14, " + lhsSelector + ", $15, " + rhsSelector + ";",
              "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f,r,r",
              SmallVector<Type>(numbers.size(), b.getF32Type()), operands, InstructionKind::Mma));
  });
  b.set(op, sums);
}

void lower(NvidiaLowering &b, MmaOp op) {
  if (op.getScaling())
    return lowerScaled(b, op, op.getScalingAttr());
  DotShape shape(op.getType().getShape(), op.getLhs().getType().getShape().back());
  LinearLayout sum = getLayout(op);
  FragmentBits bits(shape, sum, getDepthLanes(shape, getLayout(op.getLhs())), shape.depth);
  Fragments lhs(b, op.getLhs(), bits.lhs), rhs(b, op.getRhs(), bits.rhs);

  Registers sums(b.get(op.getAccumulator()));
  forEachGroup(sum, bits.sum, [&](Bits first, ArrayRef<unsigned> numbers) {
    ArrayRef<Value> rows = lhs.at(shape.lhsIndex(first, 0));
    ArrayRef<Value> columns = rhs.at(shape.rhsIndex(first, 0));
    put(sums, numbers, multiply(b, op, rows, columns, pick(sums, numbers)));
  });
  b.set(op, sums);
}

} // namespace ridge::gpu
