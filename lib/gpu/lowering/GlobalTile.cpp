#include "lib/gpu/lowering/GlobalTile.h"

#include "lib/gpu/planning/Exchange.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

GlobalTile::GlobalTile(KernelLowering &b, Value address, Value mask, VectorAttr vector,
                       Value condition)
    : b(b), access(Access::of(address, mask)), layout(getLayoutOrUniform(address)), vector(vector),
      vectorBits(layout::splitBits(gpu::getVectorBits(vector, access.shape()))),
      condition(condition), threadOffset(b.zero(b.getI64Type())) {
  for (auto [number, stride] : llvm::enumerate(access.strides)) {
    Axis &axis = axes.emplace_back(Axis{layout::getAxisBits(access.shape(), number)});
    Value coordinate = b.getThreadCoordinate(layout, access.shape(), number);
    if (access.hasLowerBound(number))
      axis.lower = b.subtract(b.getScalar(access.lower[number]), coordinate);
    if (access.hasUpperBound(number))
      axis.upper = b.subtract(b.getScalar(access.upper[number]), coordinate);

    Value wide = b.signExtend(coordinate, b.getI64Type());
    std::optional<int64_t> known = access.constantStride(number);
    threadOffset = b.add(threadOffset, known ? b.multiply(wide, *known)
                                             : b.make<LLVM::MulOp>(wide, b.getScalar(stride)));
  }
  foldSharedConditions();
}

/// What holds for all of the thread's vectors or for none is tested once, and then folded into the
/// bound of an axis on which they differ. That also keeps those comparisons in the loop, where they
/// cost less than the registers that their results would take.
void GlobalTile::foldSharedConditions() {
  Axis *varying = nullptr;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    bool isCut = number == vector.getAxis() && vector.getUniform() < vector.getLength();
    if (!isCut && !(axis.bits & layout.registerBits() & ~vectorBits.support())) {
      condition = b.both(condition, isWithin(axis, 0, 1));
      axis.lower = axis.upper = nullptr;
    } else if (axis.upper && !isCut) {
      varying = &axis;
    }
  }
  if (varying)
    varying->upper = b.select(std::exchange(condition, nullptr), varying->upper, b.i32(0));
}

Value GlobalTile::advanceBy(Value address, Value elements, int64_t factor) {
  if (auto widening = elements.getDefiningOp<LLVM::SExtOp>())
    elements = widening.getArg();
  int64_t scale = factor * getElementBytes();
  if (scale == 0 || !elements.getType().isInteger(32))
    return b.advance(address, b.multiply(b.signExtend(elements, b.getI64Type()), scale));
  // LLVM would hoist the product, which then takes two registers and two instructions to add.
  return b
      .ptx("mad.wide.s32 $0, $1, " + Twine(scale) + ", $2;", "=l,r,l", address.getType(),
           {elements, address}, /*hasEffects=*/false)
      .front();
}

Value GlobalTile::getAddress(Bits index) {
  if (!access.isView())
    return b.get(access.base)[layout.registerOf(index)];

  Type element = getElementTypeOrSelf(access.type);
  Value address = b.advance(b.getScalar(access.base), threadOffset, element);
  if (access.offsets)
    address = advanceBy(address, b.get(access.offsets)[layout.registerOf(index)], 1);

  // Constant strides come last, so that they end up in the instruction.
  int64_t constant = 0;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    int64_t steps = layout::extractBits(index, axis.bits);
    if (std::optional<int64_t> known = access.constantStride(number))
      constant += steps * *known;
    else
      address = advanceBy(address, b.getScalar(access.strides[number]), steps);
  }
  return b.advance(address, b.integer(b.getI64Type(), constant), element);
}

Value GlobalTile::isWithin(const Axis &axis, Bits index, unsigned length) {
  int64_t first = layout::extractBits(index, axis.bits);
  Value above = axis.lower ? b.compare(ICmpPredicate::sle, axis.lower, b.i32(first)) : Value();
  Value below =
      axis.upper ? b.compare(ICmpPredicate::sgt, axis.upper, b.i32(first + length - 1)) : Value();
  return b.both(above, below);
}

Value GlobalTile::isOn(Bits index, unsigned length) {
  Value result = condition;
  for (auto [number, axis] : llvm::enumerate(axes))
    result = b.both(result, isWithin(axis, index, number == vector.getAxis() ? length : 1));
  return access.mask ? b.both(result, b.get(access.mask)[layout.registerOf(index)]) : result;
}

Value GlobalTile::holdsEdge() {
  if (vector.getUniform() == vector.getLength())
    return nullptr;
  const Axis &axis = axes[vector.getAxis()];
  // A bound falls within one of the thread's vectors if only register bits are left of it.
  Bits foreign = ~layout::extractBits(layout.registerBits(), axis.bits);
  Value holds;
  for (Value bound : {axis.lower, axis.upper}) {
    if (!bound)
      continue;
    Value cuts =
        b.both(b.compare(ICmpPredicate::ne, b.mask(bound, vector.getLength() - 1), b.i32(0)),
               b.compare(ICmpPredicate::eq, b.mask(bound, foreign), b.i32(0)));
    holds = holds ? b.make<LLVM::OrOp>(holds, cuts) : cuts;
  }
  return holds;
}

Value GlobalTile::countBelowBound(Bits index) {
  const Axis &axis = axes[vector.getAxis()];
  return b.subtract(axis.upper, b.i32(layout::extractBits(index, axis.bits)));
}

} // namespace ridge::gpu
