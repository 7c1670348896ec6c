// Builders, syntax, effects and verifiers. Folds.cpp has the simplifications.

#include "dialect/ridge/Ops.h"

#include "dialect/ridge/DotAttributes.h"

#include "mlir/IR/OpImplementation.h"

using namespace mlir;

/// A view's type also tells the type of its base pointer.
static ParseResult parseViewType(OpAsmParser &parser, Type &result, Type &base) {
  ridge::ViewType view;
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseType(view))
    return failure();
  result = view;
  base = parser.getChecked<ridge::PointerType>(loc, parser.getContext(),
                                               view.getTile().getElementType());
  return success(base != nullptr);
}

static void printViewType(OpAsmPrinter &printer, Operation *, Type result, Type) {
  printer << result;
}

#define GET_OP_CLASSES
#include "dialect/ridge/Ops.cpp.inc"

namespace ridge {

static SmallVector<int64_t> withoutAxis(ArrayRef<int64_t> shape, unsigned axis) {
  SmallVector<int64_t> rest(shape);
  rest.erase(rest.begin() + axis);
  return rest;
}

static LogicalResult verifyAxis(Operation *op, unsigned axis, Type tile) {
  if (axis >= getShape(tile).size())
    return op->emitOpError() << "axis " << axis << " is out of range for " << tile;
  return success();
}

//===----------------------------------------------------------------------===//
// Making and reshaping tiles
//===----------------------------------------------------------------------===//

LogicalResult ArangeOp::verify() {
  if (getType().getRank() != 1 || !getType().getElementType().isInteger(32))
    return emitOpError() << "makes a tile of i32 with one axis, not " << getType();
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getSource().getType().getShape(), to = getType().getShape();
  if (from.size() != to.size())
    return emitOpError() << "cannot change the rank from " << from.size() << " to " << to.size();
  for (auto [axis, size] : llvm::enumerate(from))
    if (size != 1 && size != to[axis])
      return emitOpError() << "cannot stretch axis " << axis << " from " << size << " to "
                           << to[axis] << "; only a size of 1 stretches";
  return success();
}

LogicalResult ReshapeOp::verify() {
  int64_t from = getSource().getType().getNumElements(), to = getType().getNumElements();
  if (from != to)
    return emitOpError() << "cannot turn " << from << " elements into " << to;
  return success();
}

std::optional<SmallVector<int>> ReshapeOp::getSourceAxes() {
  ArrayRef<int64_t> from = getSource().getType().getShape();
  SmallVector<int> axes;
  int next = 0;
  for (int64_t size : getType().getShape()) {
    while (size != 1 && from[next] == 1)
      ++next;
    if (size != 1 && from[next] != size)
      return std::nullopt;
    axes.push_back(size == 1 ? -1 : next++);
  }
  return axes;
}

static SmallVector<int64_t> permuteShape(Type tile, ArrayRef<int32_t> order) {
  return llvm::map_to_vector(order, [&](int32_t axis) { return getShape(tile)[axis]; });
}

void PermuteOp::build(OpBuilder &builder, OperationState &state, Value source,
                      ArrayRef<int32_t> order) {
  auto type =
      RankedTensorType::get(permuteShape(source.getType(), order), getElementTypeOrSelf(source));
  build(builder, state, type, source, order);
}

LogicalResult PermuteOp::verify() {
  auto axes = llvm::to_vector(llvm::seq<int32_t>(getSource().getType().getRank()));
  if (!std::ranges::is_permutation(getOrder(), axes))
    return emitOpError() << "order must name each of the " << axes.size() << " axes once";
  SmallVector<int64_t> shape = permuteShape(getSource().getType(), getOrder());
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError() << "gives the shape [" << shape << "], not " << getType();
  return success();
}

static LogicalResult verifyPairs(Operation *op, RankedTensorType half, RankedTensorType pairs) {
  if (pairs.getShape().back() != 2 || pairs.getShape().drop_back() != half.getShape())
    return op->emitOpError() << pairs << " is not " << half << " with a last axis of size 2";
  return success();
}

LogicalResult JoinOp::verify() { return verifyPairs(*this, getFirst().getType(), getType()); }

LogicalResult SplitOp::verify() {
  return verifyPairs(*this, getFirst().getType(), getSource().getType());
}

LogicalResult GatherOp::verify() {
  RankedTensorType source = getSource().getType(), indices = getIndices().getType();
  if (failed(verifyAxis(*this, getAxis(), source)))
    return failure();
  if (source.getRank() != indices.getRank() ||
      withoutAxis(source.getShape(), getAxis()) != withoutAxis(indices.getShape(), getAxis()))
    return emitOpError() << source << " and " << indices << " may differ only along the axis";
  if (getType().getShape() != indices.getShape())
    return emitOpError() << "gives the shape of its indices, not " << getType();
  return success();
}

//===----------------------------------------------------------------------===//
// Addresses and memory
//===----------------------------------------------------------------------===//

LogicalResult AddPtrOp::verify() {
  Type offset = getOffset().getType();
  if (withElementType(getType(), getElementTypeOrSelf(offset)) != offset)
    return emitOpError() << "the offset " << offset << " does not have the shape of " << getType();
  return success();
}

LogicalResult ViewOp::verify() {
  RankedTensorType tile = getType().getTile();
  if (!hasTileShape(tile) || tile.getElementType() != getBase().getType().getPointee())
    return emitOpError() << tile << " is not a tile of what the base points to";
  size_t rank = tile.getRank();
  if (getStrides().size() != rank || getLower().size() != rank || getUpper().size() != rank)
    return emitOpError() << "needs a stride and two bounds for each of its " << rank << " axes";
  if (Value offsets = getOffsets();
      offsets && withElementType(tile, getElementTypeOrSelf(offsets)) != offsets.getType())
    return emitOpError() << "the offsets do not have the shape of " << tile;
  for (Operation *user : getResult().getUsers())
    if (user->hasTrait<OpTrait::IsTerminator>() || user->getNumRegions() > 0)
      return emitOpError() << "cannot pass through control flow";
  return success();
}

LogicalResult AssumeOp::verify() {
  size_t axes = std::max<size_t>(getShape(getType()).size(), 1);
  auto isPowerOfTwo = [](int64_t value) { return value > 0 && llvm::isPowerOf2_64(value); };
  for (auto promise : {getContiguity(), getConstancy(), getDivisibility()})
    if (promise && (promise->size() != axes || !llvm::all_of(*promise, isPowerOfTwo)))
      return emitOpError() << "each promise needs " << axes << " powers of two, one for each axis";
  return success();
}

void LoadOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Read::get());
  if (getIsVolatile())
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult AtomicRMWOp::verify() {
  Type element = getElementTypeOrSelf(getType());
  unsigned bits = element.getIntOrFloatBitWidth();
  bool isLoad = getKind() == AtomicKind::Load, isStore = getKind() == AtomicKind::Store;
  if ((isLoad || isStore) && getOrder() != MemoryOrder::Relaxed &&
      getOrder() != (isLoad ? MemoryOrder::Acquire : MemoryOrder::Release))
    return emitOpError() << "has no '" << stringifyAtomicKind(getKind()) << "' that is '"
                         << stringifyMemoryOrder(getOrder()) << "'";
  bool isSupported = bits >= (isLoad || isStore ? 8 : 32);
  if (isa<FloatType>(element))
    isSupported =
        getKind() == AtomicKind::Add ? bits >= 16 : getKind() == AtomicKind::Exchange && bits >= 32;
  if (!isSupported)
    return emitOpError() << "has no '" << stringifyAtomicKind(getKind()) << "' for " << element;
  return success();
}

LogicalResult AtomicCASOp::verify() {
  if (getElementBytes(getType()) < 2)
    return emitOpError() << "needs integers of 16 bits or more";
  return success();
}

//===----------------------------------------------------------------------===//
// Computation
//===----------------------------------------------------------------------===//

static bool canAccumulate(Type operand, Type sum) {
  if (isa<IntegerType>(operand))
    return operand.isInteger(8) && sum.isInteger(32);
  if (!isa<FloatType>(operand))
    return false;
  if (operand.isF64())
    return sum.isF64();
  return sum.isF32() || (sum.isF16() && !operand.isBF16() && !operand.isF32());
}

LogicalResult DotOp::verify() {
  ArrayRef<int64_t> lhs = getLhs().getType().getShape(), rhs = getRhs().getType().getShape();
  if ((lhs.size() != 2 && lhs.size() != 3) || rhs.size() != lhs.size())
    return emitOpError() << "needs two operands of rank 2 or two of rank 3";
  if (lhs.back() != rhs.drop_back().back() || lhs.drop_back(2) != rhs.drop_back(2))
    return emitOpError() << "cannot multiply [" << lhs << "] by [" << rhs << "]";
  SmallVector<int64_t> product(lhs);
  product.back() = rhs.back() << (*this)->hasAttr(kPairedAttrName);
  if (getType().getShape() != ArrayRef(product))
    return emitOpError() << "gives the shape [" << product << "], not " << getType();
  Type operand = getLhs().getType().getElementType(), sum = getType().getElementType();
  Type other = getRhs().getType().getElementType();
  if (operand != other && !(isFloat8(operand) && isFloat8(other)))
    return emitOpError() << "cannot multiply " << operand << " by " << other;
  if (!canAccumulate(operand, sum))
    return emitOpError() << "cannot accumulate products of " << operand << " in " << sum;
  return success();
}

LogicalResult MicroscaledOp::verify() {
  RankedTensorType codes = getCodes().getType(), scales = getScales().getType();
  SmallVector<int64_t> shape(codes.getShape());
  if (getAxis() >= shape.size() || scales.getRank() != codes.getRank() ||
      getElementBytes(codes) != 1 || getElementBytes(scales) != 1)
    return emitOpError() << "needs codes and scales of one byte, which both have its axis";
  shape[getAxis()] *= CHAR_BIT / getFormat().getIntOrFloatBitWidth();
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError() << "gives the shape [" << shape << "], not " << getType();
  if (scales.getNumElements() * getBlockSize() < getType().getNumElements())
    return emitOpError() << "needs a scale for each block";
  return success();
}

static Type getReducedType(Type tile, unsigned axis) {
  SmallVector<int64_t> shape = withoutAxis(getShape(tile), axis);
  Type element = getElementTypeOrSelf(tile);
  return shape.empty() ? element : RankedTensorType::get(shape, element);
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, ValueRange sources, int axis) {
  auto types = llvm::map_to_vector(sources.getTypes(),
                                   [&](Type tile) { return getReducedType(tile, axis); });
  build(builder, state, types, sources, axis);
}

void ScanOp::build(OpBuilder &builder, OperationState &state, ValueRange sources, int axis,
                   bool reverse) {
  build(builder, state, sources.getTypes(), sources, axis, reverse);
}

static LogicalResult verifyCombiner(Operation *op, unsigned axis) {
  if (op->getNumResults() != op->getNumOperands())
    return op->emitOpError() << "needs one result for each source";
  if (failed(verifyAxis(op, axis, op->getOperand(0).getType())))
    return failure();
  auto elements = llvm::map_to_vector(op->getOperandTypes(),
                                      [](Type tile) { return getElementTypeOrSelf(tile); });
  SmallVector<Type> twice(elements);
  twice.append(elements);
  Block &body = op->getRegion(0).front();
  if (!llvm::equal(body.getArgumentTypes(), twice))
    return op->emitOpError() << "the combiner must take (" << twice << ")";
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), elements))
    return op->emitOpError() << "the combiner must yield (" << elements << ")";
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  if (failed(verifyCombiner(*this, getAxis())))
    return failure();
  for (auto [source, result] : llvm::zip_equal(getSources().getTypes(), getResultTypes())) {
    Type expected = getReducedType(source, getAxis());
    if (getShape(result) != getShape(expected) ||
        getElementTypeOrSelf(result) != getElementTypeOrSelf(expected))
      return emitOpError() << "gives " << expected << ", not " << result;
  }
  return success();
}

LogicalResult ScanOp::verifyRegions() {
  if (failed(verifyCombiner(*this, getAxis())))
    return failure();
  if (!llvm::equal(getSources().getTypes(), getResultTypes()))
    return emitOpError() << "the results must have the types of the sources";
  return success();
}

LogicalResult InlineAsmOp::verify() {
  if (getNumResults() == 0)
    return emitOpError() << "needs a result";
  SmallVector<Type> types(getResultTypes());
  llvm::append_range(types, getOperandTypes());
  if (!llvm::all_equal(llvm::map_range(types, getShape)))
    return emitOpError() << "all operands and results must have one shape";
  return success();
}

void InlineAsmOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getIsPure())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

//===----------------------------------------------------------------------===//
// Debugging
//===----------------------------------------------------------------------===//

SmallVector<StringRef> PrintOp::splitFormat() {
  SmallVector<StringRef> pieces;
  StringRef rest = getFormat();
  for (size_t at = 0; (at = rest.find('%', at)) != StringRef::npos;) {
    if (rest.substr(at).starts_with("%%")) {
      at += 2;
      continue;
    }
    size_t letter = std::min(rest.find_first_not_of("-+ #.0123456789l", at + 1), rest.size());
    pieces.push_back(rest.take_front(letter + 1));
    rest = rest.substr(letter + 1);
    at = 0;
  }
  pieces.push_back(rest);
  return pieces;
}

ArrayRef<int64_t> PrintOp::getValueShape() {
  return getValues().empty() ? ArrayRef<int64_t>() : getShape(getValues().front().getType());
}

std::string PrintOp::getLineFormat() {
  std::string index = llvm::join(SmallVector<StringRef>(getValueShape().size(), "%d"), ", ");
  return "pid (%d, %d, %d) " + (getValues().empty() ? "" : "idx (" + index + ") ") +
         getFormat().str() + "\n";
}

LogicalResult PrintOp::verify() {
  if (!llvm::all_equal(llvm::map_range(getOperandTypes(), getShape)))
    return emitOpError() << "all values must have one shape";
  SmallVector<StringRef> pieces = splitFormat();
  if (pieces.size() != getValues().size() + 1 || getFormat().contains('\0'))
    return emitOpError() << "needs one conversion for each value, and no null character";
  for (auto [piece, value] : llvm::zip(pieces, getValues())) {
    bool isInteger = getElementTypeOrSelf(value).isInteger();
    StringRef conversion = piece.rsplit('%').second.ltrim("-+ #.0123456789");
    if ((isInteger && !conversion.consume_front("ll")) || conversion.size() != 1 ||
        !StringRef(isInteger ? "duoxX" : "efgEFG").contains(conversion))
      return emitOpError() << "cannot print " << value.getType() << " by '" << piece << "'";
  }
  return success();
}

} // namespace ridge
