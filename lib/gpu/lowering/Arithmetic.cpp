// Ops that treat each element alone.

#include "lib/gpu/lowering/KernelLowering.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::gpu {

/// Smaller tiles are mostly the rows' own values, which do not come in pairs.
static constexpr size_t kLeastPairedRegisters = 16;

static Type getResultType(Operation *op) { return getRegisterType(op->getResult(0).getType()); }

/// Widens a bf16 that is half of a word in one instruction. LLVM would first extract it, in
/// another.
static Value widenHalfOfWord(ThreadBuilder &b, LLVM::ExtractElementOp half) {
  constexpr int kHalfBits = 16;
  Value word = b.bitcast(half.getVector(), b.getI32Type());
  word = isZeroInteger(half.getPosition()) ? b.multiply(word, 1 << kHalfBits)
                                           : b.mask(word, -(1 << kHalfBits));
  return b.bitcast(word, b.getF32Type());
}

Value convertFloat(ThreadBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  auto half = value.getDefiningOp<LLVM::ExtractElementOp>();
  if (half && value.getType().isBF16() && type.isF32())
    return widenHalfOfWord(b, half);
  unsigned from = value.getType().getIntOrFloatBitWidth(), to = type.getIntOrFloatBitWidth();
  if (from == to)
    return convertFloat(b, convertFloat(b, value, b.getF32Type()), type);
  return from < to ? Value(b.make<LLVM::FPExtOp>(type, value))
                   : b.make<LLVM::FPTruncOp>(type, value);
}

template <typename Extend>
static Value resizeInteger(ThreadBuilder &b, Value value, Type type) {
  unsigned from = value.getType().getIntOrFloatBitWidth(), to = type.getIntOrFloatBitWidth();
  if (from == to)
    return value;
  return from < to ? Value(b.make<Extend>(type, value)) : b.make<LLVM::TruncOp>(type, value);
}

/// Computes one register of the op's only result, or gives null. Casts and masks are made at once,
/// since the lowering of their users looks through them. Other plain arithmetic is repeated on
/// scalars, for upstream's patterns to convert.
static Value computeRegister(ThreadBuilder &b, Operation *op, ValueRange operands) {
  Type type = getResultType(op);
  if (isa<arith::ExtSIOp, arith::TruncIOp, arith::IndexCastOp>(op))
    return resizeInteger<LLVM::SExtOp>(b, operands[0], type);
  if (isa<arith::ExtUIOp, arith::IndexCastUIOp>(op))
    return resizeInteger<LLVM::ZExtOp>(b, operands[0], type);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return convertFloat(b, operands[0], type);
  if (isa<arith::BitcastOp, PtrCastOp, AssumeOp>(op))
    return b.bitcast(operands[0], type);
  if (isa<arith::AndIOp>(op))
    return b.make<LLVM::AndOp>(operands[0], operands[1]);
  if (isa<AddPtrOp>(op))
    return b.advance(operands[0], b.signExtend(operands[1], b.getI64Type()),
                     cast<PointerType>(getElementTypeOrSelf(op->getResult(0))).getPointee());
  if (Value result = b.computeMath(op, operands))
    return result;
  // Powers with an integer exponent would call a library that a GPU lacks.
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<math::FPowIOp, math::IPowIOp>(op))
    return nullptr;
  OperationState state(b.getLoc(), op->getName(), operands,
                       isa<VectorType>(operands[0].getType()) ? operands[0].getType() : type);
  state.propertiesAttr = op->getPropertiesAsAttribute();
  Operation *scalar = b.create(state);
  // A product and a sum may be fused, as in Triton.
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    scalar->setAttr("fastmath",
                    b.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::contract));
  return scalar->getResult(0);
}

/// Whether one instruction can compute two elements, side by side in a word.
static bool worksOnPairs(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaximumFOp, arith::MinimumFOp, math::AbsFOp, math::FmaOp>(
             op) &&
         getElementBytes(op->getResult(0).getType()) == 2;
}

/// Whether to compute two fp32 elements in one instruction. That saves only slots for issuing, and
/// ties registers together. So it is kept for sums from tensor memory, which arrive in such pairs
/// and have few warps to work on them.
static bool worksOnWidePairs(KernelLowering &b, Operation *op, ArrayRef<Registers> tiles) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op) &&
         getResultType(op).isF32() && b.options.isEnabled("packed-floats") &&
         b.options.fusesMultiplyAdd && !op->hasAttr(kConstantBitsAttrName) &&
         tiles[0].size() >= kLeastPairedRegisters &&
         llvm::any_of(tiles, [](ArrayRef<Value> tile) { return tile[0] != tile[1]; }) &&
         !op->getBlock()->getOps<TmemLoadOp>().empty();
}

static Registers makeWidePairs(ThreadBuilder &b, ArrayRef<Value> tile) {
  Registers pairs;
  for (auto [reg, element] : llvm::enumerate(tile)) {
    if (reg % 2 == 0)
      pairs.push_back(b.make<LLVM::PoisonOp>(VectorType::get(2, element.getType())));
    pairs.back() = b.make<LLVM::InsertElementOp>(pairs.back(), element, b.i32(reg % 2));
  }
  return pairs;
}

/// Applies the op's rule to each register; empty if it has none. `repeating` has the bits of a
/// register's number on which the result does not depend.
static Registers applyRule(ThreadBuilder &b, Operation *op, ArrayRef<Registers> tiles,
                           size_t repeating) {
  // After a broadcast many registers have the same operands, and are computed once.
  DenseMap<std::tuple<Value, Value, Value>, Value> computed;
  Registers results;
  for (size_t reg = 0; reg < tiles.back().size(); ++reg) {
    // The condition of a select may be a scalar.
    auto operands = llvm::map_to_vector<3>(
        tiles, [&](ArrayRef<Value> tile) { return tile[(reg & ~repeating) % tile.size()]; });
    Value &result = computed[{operands.front(), operands[operands.size() / 2], operands.back()}];
    if (!result)
      result = computeRegister(b, op, operands);
    if (!result)
      return {};
    results.push_back(result);
  }
  return results;
}

/// Whether an elementwise op takes or gives 8-bit floats as numbers, and not as mere bits.
static bool computesWithFloat8(Operation *op) {
  return !isa<arith::BitcastOp, arith::SelectOp>(op) &&
         (isFloat8(op->getOperand(0).getType()) || isFloat8(op->getResult(0).getType()));
}

static Registers computeElementwise(KernelLowering &b, Operation *op) {
  if (computesWithFloat8(op))
    return b.convertFloat8(op);
  if (b.options.isEnabled("packed-integers"))
    if (Registers packed = computePacked(b, op); !packed.empty())
      return packed;
  auto tiles =
      llvm::map_to_vector(op->getOperands(), [&](Value tile) { return Registers(b.get(tile)); });
  if (worksOnPairs(op) && tiles.front().size() > 1) {
    Type element = getResultType(op), pair = VectorType::get(2, element);
    for (Registers &tile : tiles)
      tile = llvm::map_to_vector(b.pack(tile), [&](Value word) { return b.bitcast(word, pair); });
    return b.unpack(applyRule(b, op, tiles, 0), element);
  }
  if (worksOnWidePairs(b, op, tiles)) {
    for (Registers &tile : tiles)
      tile = makeWidePairs(b, tile);
    Registers results;
    for (Value pair : applyRule(b, op, tiles, 0))
      for (int half : {0, 1})
        results.push_back(b.make<LLVM::ExtractElementOp>(pair, b.i32(half)));
    return results;
  }
  auto bits = op->getAttrOfType<IntegerAttr>(kConstantBitsAttrName);
  return applyRule(b, op, tiles, bits ? getLayout(op->getResult(0)).registerOf(bits.getInt()) : 0);
}

/// The bit of a register's number that tells apart the halves of the words in which the result will
/// be used. That is the lowest, except in the rhs of an `mma`, whose words run down the columns.
static unsigned findPairBit(Operation *op) {
  Value tile = op->getResult(0);
  while (tile.hasOneUse() && tile.user_begin()->hasTrait<OpTrait::Elementwise>() &&
         tile.user_begin()->getNumResults() == 1)
    tile = tile.user_begin()->getResult(0);
  auto mma = tile.hasOneUse() ? dyn_cast<MmaOp>(*tile.user_begin()) : nullptr;
  if (!mma || mma.getRhs() != tile || getElementBytes(tile.getType()) != 2 ||
      getElementBytes(op->getResult(0).getType()) != 2 || op->hasAttr(kConstantBitsAttrName))
    return 1;
  return getLayout(tile).registerOf(getShape(tile.getType()).back());
}

/// Exchanges the lowest bit of each register's number with `bit`.
static Registers swapBits(ArrayRef<Value> registers, unsigned bit) {
  Registers swapped(registers);
  for (unsigned reg = 1; reg < swapped.size(); reg += 2)
    if (!(reg & bit))
      std::swap(swapped[reg], swapped[reg ^ bit ^ 1]);
  return swapped;
}

/// The rules pair neighbouring registers, so they get their inputs in another order for a while.
static Registers computeInPairs(KernelLowering &b, Operation *op, unsigned pairBit) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  if (Operation *first = inputs[0].getDefiningOp();
      isa_and_present<arith::ExtUIOp, arith::ExtSIOp>(first))
    inputs.insert(first->getOperand(0));
  auto swapInputs = [&] {
    for (Value input : inputs)
      b.set(input, swapBits(b.get(input), pairBit));
  };
  swapInputs();
  Registers results = swapBits(computeElementwise(b, op), pairBit);
  swapInputs();
  return results;
}

void lowerElementwise(KernelLowering &b, Operation *op) {
  Registers results;
  if (op->getNumResults() == 1 && op->getNumOperands() > 0) {
    unsigned pairBit = findPairBit(op);
    results = pairBit > 1 ? computeInPairs(b, op, pairBit) : computeElementwise(b, op);
  }
  if (results.empty())
    return b.reportBug(op,
                       "the GPU back end cannot compile '" + op->getName().getStringRef() + "'");
  b.set(op->getResult(0), results);
}

} // namespace ridge::gpu
