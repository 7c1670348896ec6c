#include "dialect/gpu/Fragments.h"
#include "lib/gpu/lowering/Float8.h"

using namespace mlir;

namespace ridge::gpu {

void lower(KernelLowering &b, DotOp op) {
  DotShape shape(op.getType().getShape(), op.getK());
  Layout sum = getLayout(op), lhs = getLayout(op.getLhs()), rhs = getLayout(op.getRhs());
  if (lhs != getLhsRows(shape, sum) || rhs != getRhsColumns(shape, sum))
    return b.refuse(op, "the operands of this dot are not staged; run --rgpu-stage-dots first");

  Type type = op.getType().getElementType();
  auto widen = [&](Value tile) {
    Registers values = isFloat8(tile.getType()) ? widenFloat8(b, tile) : Registers(b.get(tile));
    return llvm::map_to_vector(values, [&](Value value) {
      return type.isInteger() ? b.signExtend(value, type) : convertFloat(b, value, type);
    });
  };
  Registers rows = widen(op.getLhs()), columns = widen(op.getRhs());
  Registers sums(b.get(op.getAccumulator()));
  for (Bits k = 0; k < shape.depth; ++k) {
    for (auto [reg, total] : llvm::enumerate(sums)) {
      Value x = rows[lhs.registerOf(shape.lhsIndex(sum.indexOf(reg), k))];
      Value y = columns[rhs.registerOf(shape.rhsIndex(sum.indexOf(reg), k))];
      total = type.isInteger() ? b.add(total, b.make<LLVM::MulOp>(x, y))
                               : b.make<LLVM::FMAOp>(x, y, total);
    }
  }
  b.set(op, sums);
}

static NVVM::MMATypes getMmaType(Type element) {
  if (element.isInteger())
    return NVVM::MMATypes::s8;
  return element.isF16()    ? NVVM::MMATypes::f16
         : element.isBF16() ? NVVM::MMATypes::bf16
                            : NVVM::MMATypes::tf32;
}

/// One instruction. NVVM's op has every type but the 8-bit floats.
static Registers multiply(ThreadBuilder &b, MmaOp op, ArrayRef<Value> lhs, ArrayRef<Value> rhs,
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
    return b.ptx(text, "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f", sumTypes,
                 llvm::to_vector(llvm::concat<const Value>(lhs, rhs, sums)));
  }
  NVVM::MMATypes type = getMmaType(element);
  return b.getFields(b.make<NVVM::MmaOp>(
      LLVM::LLVMStructType::getLiteral(b.getContext(), sumTypes), lhs, rhs, sums,
      ArrayRef<int64_t>{kFragmentRows, kFragmentColumns, depth}, std::nullopt,
      element.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped) : std::nullopt,
      std::array{type, type}, std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

namespace {

/// Cuts an operand into the words that each instruction takes, and packs each just once.
class Fragments {
public:
  /// `bits` has the index bits within a fragment, in the order of the instruction's operands.
  Fragments(KernelLowering &b, Value tile, BitMatrix bits)
      : b(b), registers(b.get(tile)), layout(getLayout(tile)), bits(std::move(bits)) {}

  ArrayRef<Value> at(Bits first) {
    Registers &words = known[first];
    if (!words.empty())
      return words;
    words = b.pack(pick(registers, getGroup(layout, bits, first)));
    // NVVM has halves as pairs, and all else as integers.
    if (registers.front().getType().isF16())
      for (Value &word : words)
        word = b.bitcast(word, VectorType::get(2, b.getF16Type()));
    return words;
  }

private:
  KernelLowering &b;
  ArrayRef<Value> registers;
  Layout layout;
  BitMatrix bits;
  DenseMap<Bits, Registers> known;
};

} // namespace

void lower(KernelLowering &b, MmaOp op) {
  DotShape shape(op.getType().getShape(), op.getLhs().getType().getShape().back());
  Layout sum = getLayout(op);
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
