#include "lib/frontend/evaluator/TileBuilder.h"

#include "lib/frontend/Limits.h"

#include "mlir/Dialect/Traits.h"

#include <cfloat>

using namespace mlir;

namespace ridge::frontend {

using enum ElementType;

//===----------------------------------------------------------------------===//
// Types and constants
//===----------------------------------------------------------------------===//

static Type lowerElement(Builder &builder, ElementType type) {
  switch (type) {
  case F8E4M3:
    return builder.getType<Float8E4M3FNType>();
  case F8E5M2:
    return builder.getType<Float8E5M2Type>();
  case F16:
    return builder.getF16Type();
  case BF16:
    return builder.getBF16Type();
  case F32:
    return builder.getF32Type();
  case F64:
    return builder.getF64Type();
  default:
    return builder.getIntegerType(bitWidth(type));
  }
}

/// `float8e4b15` has the bits of a `float8e4nv` that is this many times as large.
static constexpr double kBias15Scale = 256;

Type TileBuilder::lower(DType type, ArrayRef<int64_t> shape) {
  if (type.bias && type.bias != 15)
    reject("{0} is a type of AMD's GPUs, which Ridge does not compile for; use tl.float{1}",
           type.pointee().str(), DType(type.element).str().substr(2));
  Type element = type.isPointer
                     ? PointerType::get(lowerElement(*this, type.element == I1 ? I8 : type.element))
                     : lowerElement(*this, type.element);
  return shape.empty() ? element : RankedTensorType::get(shape, element);
}

bool canHold(DType type, Integer value) {
  Integer limit = Integer(1) << (type.bits() - type.isSigned());
  return value < limit && value >= (type.isSigned() ? -limit : 0);
}

DType getLiteralType(const Object &number) {
  if (number.is<bool>())
    return I1;
  if (const double *real = number.getIf<double>()) {
    double size = std::abs(*real);
    return std::isfinite(size) && size != 0 && (size < FLT_MIN || size > FLT_MAX) ? F64 : F32;
  }
  if (!number.is<Integer>())
    reject("expected a tensor or a number, not {0}", number.describe());
  for (DType type : {I32, U32, I64, U64})
    if (canHold(type, *number.getInteger()))
      return type;
  reject("{0} does not fit in 64 bits", number.str());
}

/// Conversions to 8-bit floats saturate at this value.
static double getLargestFloat8(DType type) { return type.element == F8E4M3 ? 448 : 57344; }

Tensor TileBuilder::constant(const Object &value, DType type, ArrayRef<int64_t> shape) {
  if (type.isPointer)
    return broadcast(cast(constant(value, I64), type), shape);
  double real = *value.getReal() * (type.bias ? kBias15Scale : 1);
  TypedAttr element;
  if (type.isFloat()) {
    if (type.isFloat8())
      real = std::clamp(real, -getLargestFloat8(type), getLargestFloat8(type));
    element = getFloatAttr(lower(type), real);
  } else {
    uint64_t bits = value.is<double>() || type == I1 ? encode(real, type.element)
                                                     : static_cast<uint64_t>(*value.getInteger());
    element = getIntegerAttr(lower(type), APInt(64, bits).trunc(type.bits()));
  }
  if (!shape.empty())
    element =
        DenseElementsAttr::get(mlir::cast<ShapedType>(lower(type, shape)), Attribute(element));
  return {arith::ConstantOp::create(*this, element), type};
}

Tensor TileBuilder::materialise(const Object &value) {
  const auto *tensor = value.getIf<Tensor>();
  return tensor ? *tensor : constant(value, getLiteralType(value));
}

//===----------------------------------------------------------------------===//
// Casts
//===----------------------------------------------------------------------===//

Tensor TileBuilder::castPointer(Tensor value, DType type) {
  if (value.type.isFloat() || type.isFloat())
    reject("cannot convert {0} to {1}", value.type.str(), type.str());
  if (!value.type.isPointer)
    value = cast(value, I64);
  DType direct = type.isPointer ? type : I64;
  return cast(Tensor{createOrFold<PtrCastOp>(lower(direct, value.shape()), value.ir), direct},
              type);
}

/// From fp32 or to it. The type has no NaN: those bits are its largest number, 1.875.
Tensor TileBuilder::castBias15(Tensor value, DType type) {
  auto real = [&](double number) { return constant(number, F32, value.shape()).ir; };
  if (type.bias) {
    Value scaled = arith::MulFOp::create(*this, value.ir, real(kBias15Scale));
    return {cast(Tensor{scaled, F32}, F8E4M3).ir, type};
  }
  Value wide = cast(Tensor{value.ir, F8E4M3}, F32).ir;
  Value size = arith::MinNumFOp::create(*this, math::AbsFOp::create(*this, wide), real(480));
  Value sign = cast(bitcast(value, I8), F32).ir;
  return {math::CopySignOp::create(
              *this, arith::MulFOp::create(*this, size, real(1 / kBias15Scale)), sign),
          F32};
}

Tensor TileBuilder::castFloat(Tensor value, DType type) {
  Type result = lower(type, value.shape());
  if (value.type.bias || type.bias)
    return castBias15(value, type);
  if (value.type.bits() < 32 && type != F32)
    return cast(cast(value, F32), type);
  if (type.isSigned())
    return {arith::FPToSIOp::create(*this, result, value.ir), type};
  if (type.isUnsigned())
    return {arith::FPToUIOp::create(*this, result, value.ir), type};
  if (type.bits() > value.type.bits())
    return {arith::ExtFOp::create(*this, result, value.ir), type};
  if (type.isFloat8()) {
    double largest = getLargestFloat8(type);
    value.ir = arith::MinimumFOp::create(*this, value.ir, constant(largest, F32, value.shape()).ir);
    value.ir =
        arith::MaximumFOp::create(*this, value.ir, constant(-largest, F32, value.shape()).ir);
  }
  return {arith::TruncFOp::create(*this, result, value.ir), type};
}

Tensor TileBuilder::cast(const Object &object, DType type) {
  if (!object.is<Tensor>()) {
    bool isSingle = getLiteralType(object) == F32;
    return constant(isSingle ? Object(double(float(*object.getReal()))) : object, type);
  }
  Tensor value = *object.getIf<Tensor>();
  DType from = value.type;
  if (from == type)
    return value;
  if (from.isPointer || type.isPointer)
    return castPointer(value, type);
  if ((from.isFloat8() && type != F32) || (type.isFloat8() && from != F32))
    return cast(cast(value, F32), type);

  Type result = lower(type, value.shape());
  Value ir = value.ir;
  if (type == I1) {
    Value zero = constant(0, from, value.shape()).ir;
    if (from.isFloat())
      return {arith::CmpFOp::create(*this, arith::CmpFPredicate::UNE, ir, zero), type};
    return {arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, ir, zero), type};
  }
  if (from.isFloat())
    return castFloat(value, type);
  if (type.isFloat())
    ir = from.isSigned() ? createOrFold<arith::SIToFPOp>(result, ir)
                         : createOrFold<arith::UIToFPOp>(result, ir);
  else if (type.bits() > from.bits())
    ir = from.isSigned() ? createOrFold<arith::ExtSIOp>(result, ir)
                         : createOrFold<arith::ExtUIOp>(result, ir);
  else if (type.bits() < from.bits())
    ir = createOrFold<arith::TruncIOp>(result, ir);
  return {ir, type};
}

Tensor TileBuilder::bitcast(Tensor value, DType type) {
  if (value.type.isPointer || type.isPointer)
    return cast(value, type);
  if (value.type.bits() != type.bits())
    reject("cannot bitcast {0} ({1} bits) to {2} ({3} bits)", value.type.str(), value.type.bits(),
           type.str(), type.bits());
  Type result = lower(type, value.shape());
  if (result == value.ir.getType())
    return {value.ir, type};
  return {arith::BitcastOp::create(*this, result, value.ir), type};
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

void checkShape(ArrayRef<int64_t> shape) {
  if (shape.size() > kMaxTileRank)
    reject("a tile can have at most {0} axes, not {1}", kMaxTileRank, shape.size());
  int64_t elements = 1;
  for (int64_t side : shape) {
    if (side < 1)
      reject("the sides of a tile must be positive, but the shape is {0}", toString(shape));
    if (side > kMaxTileElements / elements)
      reject("a tile of shape {0} has more than {1} elements; use smaller blocks in a loop",
             toString(shape), kMaxTileElements);
    if (!llvm::isPowerOf2_64(side))
      reject("the sides of a tile must be powers of two, but the shape {0} has {1}; use {2} and "
             "a mask",
             toString(shape), side, llvm::PowerOf2Ceil(side));
    elements *= side;
  }
}

std::optional<Shape> getBroadcastShape(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  Shape shape;
  return OpTrait::util::getBroadcastedShape(a, b, shape) ? std::optional(shape) : std::nullopt;
}

Tensor TileBuilder::broadcast(Tensor value, ArrayRef<int64_t> shape) {
  if (value.shape() == shape)
    return value;
  checkShape(shape);
  Type result = lower(value.type, shape);
  if (value.rank() == 0)
    return {createOrFold<SplatOp>(result, value.ir), value.type};
  Shape padded(shape.size() - value.rank(), 1);
  llvm::append_range(padded, value.shape());
  value = reshape(value, padded);
  return {createOrFold<BroadcastOp>(result, value.ir), value.type};
}

void TileBuilder::broadcastTogether(ArrayRef<Tensor *> values) {
  Shape shape;
  for (const Tensor *value : values) {
    std::optional<Shape> wider = getBroadcastShape(shape, value->shape());
    if (!wider)
      reject("the shapes {0} and {1} do not broadcast together; sides must be equal or 1, "
             "and x[:, None] or x[None, :] adds a side of 1",
             toString(shape), toString(value->shape()));
    shape = std::move(*wider);
  }
  for (Tensor *value : values)
    *value = broadcast(*value, shape);
}

Tensor TileBuilder::reshape(Tensor value, ArrayRef<int64_t> shape) {
  if (value.shape() == shape)
    return value;
  checkShape(shape);
  int64_t from = ShapedType::getNumElements(value.shape()), to = ShapedType::getNumElements(shape);
  if (from != to)
    reject("cannot reshape {0} ({1} elements) to {2} ({3} elements)", toString(value.shape()), from,
           toString(shape), to);
  if (value.rank() == 0)
    return broadcast(value, shape);
  if (!shape.empty())
    return {createOrFold<ReshapeOp>(lower(value.type, shape), value.ir), value.type};

  // Only a reduction turns a tile into a scalar. With one element, its combiner never runs.
  Tensor bits = reshape(value.type.isPointer ? cast(value, I64) : value, {1});
  auto reduce = ReduceOp::create(*this, ValueRange(bits.ir), 0);
  {
    InsertionGuard guard(*this);
    Type element = lower(bits.type);
    Block *body = createBlock(&reduce.getCombiner(), {}, {element, element}, {getLoc(), getLoc()});
    YieldOp::create(*this, body->getArgument(0));
  }
  return cast(Tensor{reduce.getResult(0), bits.type}, value.type);
}

Tensor TileBuilder::arange(int64_t size) {
  return {ArangeOp::create(*this, lower(I32, size)), I32};
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

Block *TileBuilder::openBlock() {
  unsigned depth = depths.lookup(getBlock()) + 1;
  if (depth > kMaxRegionDepth)
    reject("run-time branches, loops and early returns are nested more than {0} deep",
           kMaxRegionDepth);
  Region *body = getBlock()->getParent();
  Block *block = createBlock(body, body->end());
  depths[block] = depth;
  return block;
}

void TileBuilder::closeBlock(Block *block, Region &region) {
  region.getBlocks().clear();
  block->moveBefore(&region, region.end());
}

} // namespace ridge::frontend
