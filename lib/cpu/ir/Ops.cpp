#include "lib/cpu/ir/Ops.h"

using namespace mlir;

#include "lib/cpu/ir/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "lib/cpu/ir/Ops.cpp.inc"

namespace ridge::cpu {

void CpuDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "lib/cpu/ir/Ops.cpp.inc"
      >();
}

std::optional<AtomicKind> getUpdateKind(StoreOp store) {
  auto kind = store->getAttrOfType<AtomicKindAttr>(kUpdateAttr);
  return kind ? std::optional(kind.getValue()) : std::nullopt;
}

LogicalResult JoinProgramsOp::verify() {
  if (getFirstSteps().size() != getNumOperands() || getSecondSteps().size() != getNumOperands())
    return emitOpError("needs two steps for each scalar");
  if (getLimits().size() != 2 || *llvm::min_element(getLimits()) < 1)
    return emitOpError("needs two limits of 1 or more");
  return success();
}

} // namespace ridge::cpu
