#include "dialect/gpu/Ops.h"

#include "dialect/gpu/Fragments.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "dialect/gpu/Ops.cpp.inc"

namespace ridge::gpu {

VectorAttr getVector(Operation *access) {
  auto vector = access->getAttrOfType<VectorAttr>(kVectorAttrName);
  return vector ? vector : VectorAttr::get(access->getContext(), 0, 1, 1);
}

Bits getVectorBits(VectorAttr vector, ArrayRef<int64_t> shape) {
  if (vector.getLength() == 1)
    return 0;
  return layout::depositBits(vector.getLength() - 1, layout::getAxisBits(shape, vector.getAxis()));
}

LinearLayout getRowLayout(int64_t rows, ThreadBlock block) {
  auto bits = layout::splitBits((rows - 1) & ((block.warpSize - 1) * kGatheredRows));
  return LinearLayout::deal(rows, block, bits);
}

bool isInHelperRole(Operation *op) {
  auto role = op->getParentOfType<RoleOp>();
  return role && role.getFirstWarp() != 0;
}

int countRoleWarps(func::FuncOp kernel) {
  int count = 0;
  for (RoleOp role : kernel.getOps<RoleOp>())
    count += role.getReservedWarps();
  return count;
}

std::optional<int> getLaunchRegisters(func::FuncOp kernel) {
  int total = 0;
  for (RoleOp role : kernel.getOps<RoleOp>())
    total += role.getReservedWarps() * role.getRegisters().value_or(0);
  return total ? std::optional(total / countRoleWarps(kernel)) : std::nullopt;
}

LogicalResult RoleOp::verify() {
  constexpr unsigned kGrain = 8, kLeast = 24, kMost = 256;
  if (std::optional<unsigned> count = getRegisters();
      count && (*count % kGrain || *count < kLeast || *count > kMost))
    return emitOpError() << "needs a multiple of 8 registers from 24 to 256";
  Operation *next = (*this)->getNextNode();
  auto other = dyn_cast_if_present<RoleOp>(next);
  if (!other && !isa_and_present<func::ReturnOp>(next))
    return emitOpError() << "can only be followed by another role";
  if (getFirstWarp() != (other ? other.getFirstWarp() + other.getReservedWarps() : 0))
    return emitOpError() << "must start at the warp group after the next role's, or last at warp 0";
  if (other && other.getRegisters().has_value() != getRegisters().has_value())
    return emitOpError() << "needs registers if another role has them, and only then";
  return success();
}

LogicalResult SliceOp::verify() {
  ArrayRef<int64_t> whole = getSource().getType().getShape(), part = getType().getShape();
  if (!llvm::all_of_zip(whole, part, std::greater_equal()))
    return emitOpError() << "[" << part << "] is not a part of [" << whole << "]";
  Bits outside = getBitsOutside(whole, part);
  if (getOrigin() & ~outside)
    return emitOpError() << "no such part starts at index " << getOrigin();
  LinearLayout source = getLayout(getSource());
  if ((outside & ~source.registerBits()) || source.without(outside) != getLayout(getType()))
    return emitOpError() << "would move data between threads";
  return success();
}

LogicalResult MemDescOp::verify() {
  if (!getAlloc())
    return emitOpError() << "needs a buffer that comes straight from rgpu.local_alloc";
  RankedTensorType tile = getType().getTile();
  BitMatrix sharedLayout = getSharedLayout().getMatrix();
  if (!isa<IntegerType, FloatType, PointerType>(tile.getElementType()))
    return emitOpError() << "cannot hold elements of type " << tile.getElementType();
  if (!hasTileShape(tile) || sharedLayout.numColumns() != llvm::Log2_64(tile.getNumElements()) ||
      sharedLayout.rank() != sharedLayout.numColumns())
    return emitOpError() << "the shared layout must give each element of " << tile
                         << " its own offset";
  uint64_t reach = uint64_t{(sharedLayout.support() | getOrigin()) + 1} * getElementBytes(tile);
  if (reach > getAlloc().getStageBytes())
    return emitOpError() << "needs " << reach << " bytes of a stage that has "
                         << getAlloc().getStageBytes();
  return success();
}

LogicalResult AsyncCopyOp::verify() {
  Type tile = getAccessedType(getAddress().getType());
  if (!hasLayout(tile) || getVector().getAxis() >= getShape(tile).size())
    return emitOpError() << "needs a tile of addresses with a layout and the vector's axis";
  unsigned bytes = getVector().getLength() * getElementBytes(tile);
  if (!llvm::is_contained({4U, 8U, 16U}, bytes))
    return emitOpError() << "moves 4, 8 or 16 bytes at a time, not " << bytes;
  return success();
}

LogicalResult TmaLoadOp::verify() {
  if (getMaps().size() != getMemDescs().size() || getCoordinates().size() != 3 * getMaps().size())
    return emitOpError() << "needs a map and three coordinates for each memdesc";
  return success();
}

static LogicalResult verifyRows(Operation *op, TypedValue<RankedTensorType> rows, Value memDesc) {
  if (!rows)
    return success();
  RankedTensorType tile = cast<MemDescType>(memDesc.getType()).getTile();
  int64_t count = rows.getType().getNumElements();
  if (tile.getRank() != 2 || tile.getDimSize(0) != count || count < kGatheredRows ||
      !rows.getType().getElementType().isInteger(32) ||
      getLayout(rows) != getRowLayout(count, getLayout(rows).block()))
    return op->emitOpError("needs a 32-bit number for each row, in runs of four in the first warp");
  return success();
}

LogicalResult TmaGatherOp::verify() { return verifyRows(*this, getRows(), getMemDesc()); }

LogicalResult TmaStoreOp::verify() {
  return getCoordinates().size() == 3 ? verifyRows(*this, getRows(), getMemDesc())
                                      : emitOpError() << "needs three coordinates";
}

static LogicalResult verifyFallbackCopy(Operation *op, Value address, VectorAttr vector) {
  auto view = address.getDefiningOp<ViewOp>();
  if (!view || view.getOffsets() || vector.getAxis() >= view.getStrides().size() ||
      vector.getUniform() < vector.getLength())
    return op->emitOpError() << "needs a view without offsets, and whole vectors along an axis";
  return success();
}

LogicalResult FallbackLoadOp::verify() {
  return success(succeeded(verifyFallbackCopy(*this, getAddress(), getVector())) &&
                 succeeded(verifyRows(*this, getRows(), getMemDesc())));
}

LogicalResult FallbackStoreOp::verify() {
  return success(succeeded(verifyFallbackCopy(*this, getAddress(), getVector())) &&
                 succeeded(verifyRows(*this, getRows(), getMemDesc())));
}

static LogicalResult verifyScaled(MmaOp op, BlockScalingAttr scaling) {
  RankedTensorType sum = op.getType();
  if (sum.getRank() != 2 || !sum.getElementType().isF32() || op.getScales().size() != 2)
    return op.emitOpError("needs a matrix of f32, and scales for both operands");
  for (auto [axis, format] : llvm::enumerate(std::array{scaling.getLhs(), scaling.getRhs()})) {
    auto codes = cast<RankedTensorType>(op->getOperand(axis).getType());
    auto scales = cast<RankedTensorType>(op.getScales()[axis].getType());
    std::array shape = {sum.getDimSize(0), sum.getDimSize(1)};
    shape[1 - axis] =
        kFragmentDepthBytes * (scaling.isPacked() ? CHAR_BIT : format.getWidth()) / CHAR_BIT;
    if (codes.getShape() != ArrayRef(shape) || getElementBytes(codes) != 1 ||
        scales.getRank() != 2 || scales.getDimSize(0) != shape[axis] ||
        getElementBytes(scales) != 1 ||
        scales.getDimSize(1) < op.getFirstScale() + scaling.getScalesPerStep())
      return op.emitOpError("needs the bytes of one step of each operand, and their scales");
  }
  return success();
}

LogicalResult MmaOp::verify() {
  if (getScaling())
    return verifyScaled(*this, getScalingAttr());
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (!suitTensorCores(lhs.getElementType(), rhs.getElementType(), getType().getElementType()))
    return emitOpError() << "cannot add products of " << lhs.getElementType() << " and "
                         << rhs.getElementType() << " to " << getType().getElementType();
  if (lhs.getRank() < 2 || getType().getRank() < 2 ||
      lhs.getShape().back() * getElementBytes(lhs) != kFragmentDepthBytes)
    return emitOpError() << "needs operands that are " << kFragmentDepthBytes << " bytes deep";
  DotShape shape(getType().getShape(), lhs.getShape().back());
  if (lhs.getShape() != ArrayRef(shape.lhs) || rhs.getShape() != ArrayRef(shape.rhs))
    return emitOpError() << "cannot get " << getType() << " from these operands";
  LinearLayout sum = getLayout(getType()), lhsLayout = getLayout(lhs);
  DepthLanes depth = getDepthLanes(shape, lhsLayout);
  if (!isAccumulatorLayout(shape, sum) || depth[0] == 0 || depth[1] == 0 ||
      sum.numWarps() != lhsLayout.numWarps() || lhsLayout != getLhsFragments(shape, sum, depth) ||
      getLayout(rhs) != getRhsFragments(shape, sum, depth))
    return emitOpError() << "the operands' layouts are not the fragments for this accumulator";
  return success();
}

} // namespace ridge::gpu
