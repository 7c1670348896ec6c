#include "lib/analysis/Access.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge {

std::optional<Access> Access::of(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Access>>(op)
      .Case<LoadOp, StoreOp, AtomicRMWOp>(
          [](auto access) { return of(access.getAddress(), access.getMask()); })
      .Case([](AtomicCASOp access) { return of(access.getAddress(), {}); })
      .Default([](Operation *) { return std::nullopt; });
}

Access Access::of(Value address, Value mask) {
  Type type = getAccessedType(address.getType());
  if (auto view = address.getDefiningOp<ViewOp>())
    return {type,
            view.getBase(),
            view.getStrides(),
            view.getLower(),
            view.getUpper(),
            view.getOffsets(),
            mask};
  return {.type = type, .base = address, .mask = mask};
}

std::optional<int64_t> Access::constantStride(unsigned axis) const {
  return isView() ? getConstantIntValue(strides[axis]) : 0;
}

bool Access::hasLowerBound(unsigned axis) const {
  return isView() && getConstantIntValue(lower[axis]) != 0;
}

bool Access::hasUpperBound(unsigned axis) const {
  return isView() && getConstantIntValue(upper[axis]) != shape()[axis];
}

bool Access::isMasked() const {
  return mask || llvm::any_of(llvm::seq<unsigned>(shape().size()), [&](unsigned axis) {
           return hasLowerBound(axis) || hasUpperBound(axis);
         });
}

} // namespace ridge
