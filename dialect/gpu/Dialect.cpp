#include "dialect/gpu/Ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialect/gpu/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/gpu/Attributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/gpu/Types.cpp.inc"

namespace ridge::gpu {

namespace {
struct AliasInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &name) const override {
    return TypeSwitch<Attribute, AliasResult>(attribute)
        .Case<LinearLayoutAttr, SharedLayoutAttr, TensorMapAttr>([&](auto known) {
          name << known.getMnemonic();
          return AliasResult::FinalAlias;
        })
        .Default(AliasResult::NoAlias);
  }
};
} // namespace

void GpuDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialect/gpu/Attributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialect/gpu/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialect/gpu/Ops.cpp.inc"
      >();
  addInterfaces<AliasInterface>();
}

static BitMatrix getThreads(LinearLayoutAttr attribute) {
  BitMatrix threads(attribute.getLanes());
  for (Bits column : attribute.getWarps())
    threads.append(column);
  return threads;
}

LogicalResult LinearLayoutAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                               function_ref<InFlightDiagnostic()> emitError) const {
  if (!llvm::is_contained({5U, 6U}, getLanes().size()) || getWarps().size() > 5)
    return emitError()
           << "a layout has 5 columns for lanes (6 for warps of 64) and at most 5 for warps";
  if (!LinearLayout::isValid(llvm::product_of(shape), getThreads(*this)))
    return emitError() << "each column of a layout is zero or its own bit of the tile's index";
  return success();
}

LogicalResult TensorMapAttr::verify(function_ref<InFlightDiagnostic()> emitError, int /*pointer*/,
                                    int elementBytes, ProductAttr columns, ProductAttr rows,
                                    ProductAttr stride, int boxColumns, int boxRows,
                                    DistinctAttr late) {
  if (!late && !(columns && rows && stride))
    return emitError() << "a map that is not late has columns, rows and a stride";
  if (!llvm::is_contained({1, 2, 4, 8}, elementBytes) ||
      !llvm::is_contained({16, 32, 64, 128}, int64_t{boxColumns} * elementBytes) ||
      !llvm::is_contained({1, 8, 16, 32, 64, 128, 256}, boxRows))
    return emitError() << "a box has 1 or 8 to 256 rows of 16 to 128 bytes, all powers of two";
  return success();
}

LogicalResult BlockScalingAttr::verify(function_ref<InFlightDiagnostic()> emitError, FloatType lhs,
                                       FloatType rhs, int blockSize) {
  auto isKnown = llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type, Float4E2M1FNType>;
  if (!isKnown(lhs) || !isKnown(rhs) ||
      (blockSize != 32 && (blockSize != 16 || lhs.getWidth() != 4 || rhs.getWidth() != 4)))
    return emitError() << "blocks have 32 floats of 8 or 4 bits, or 16 if both formats have 4";
  return success();
}

static RankedTensorType getTile(Type type) {
  auto view = dyn_cast<ViewType>(type);
  return view ? view.getTile() : dyn_cast<RankedTensorType>(type);
}

bool hasLayout(Type type) {
  RankedTensorType tile = getTile(type);
  return tile && isa_and_present<LinearLayoutAttr>(tile.getEncoding());
}

LinearLayout getLayout(Type type) {
  RankedTensorType tile = getTile(type);
  auto encoding = cast<LinearLayoutAttr>(tile.getEncoding());
  return {tile.getNumElements(), getThreads(encoding), 1U << encoding.getLanes().size()};
}

LinearLayoutAttr getLayoutAttr(MLIRContext *context, const LinearLayout &layout) {
  return LinearLayoutAttr::get(context, layout.lanes().columns(), layout.warps().columns());
}

Type withLayout(Type type, const LinearLayout &layout) {
  RankedTensorType tile = getTile(type).cloneWithEncoding(getLayoutAttr(type.getContext(), layout));
  return isa<ViewType>(type) ? Type(ViewType::get(tile)) : tile;
}

Type getMemDescType(Type type) {
  auto tile = dyn_cast<RankedTensorType>(getAccessedType(type));
  return tile ? MemDescType::get(type.getContext(), tile.dropEncoding()) : type;
}

Bits getBitsOutside(ArrayRef<int64_t> whole, ArrayRef<int64_t> part) {
  Bits outside = 0;
  for (auto [axis, size] : llvm::enumerate(part))
    outside |= layout::depositBits(~Bits(size - 1), layout::getAxisBits(whole, axis));
  return outside;
}

} // namespace ridge::gpu
