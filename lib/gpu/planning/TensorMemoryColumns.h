// Where the dots that the consumers start have their tiles in tensor memory.

#pragma once

#include "dialect/gpu/Ops.h"
#include "dialect/gpu/TensorMemory.h"

#include "mlir/IR/Matchers.h"

namespace ridge::gpu {

/// On an `rgpu.async_dot`: the column of its accumulator, and that of its lhs or its scales.
inline constexpr llvm::StringLiteral kColumnsAttrName = "rgpu.columns";

/// Empty on a target without tensor memory.
inline llvm::ArrayRef<int32_t> getColumns(AsyncDotOp dot) {
  auto columns = dot->getAttrOfType<mlir::DenseI32ArrayAttr>(kColumnsAttrName);
  return columns ? columns.asArrayRef() : llvm::ArrayRef<int32_t>();
}

inline bool isZeroTile(mlir::Value sum) {
  return matchPattern(sum, mlir::m_PosZeroFloat()) || matchPattern(sum, mlir::m_Zero());
}

/// The columns of a lhs that is in registers, or of the scales.
int64_t countOperandColumns(AsyncDotOp dot);

/// Builds the instruction for `dot`, whose lhs must be in tensor memory already if it has no
/// memdesc.
Tcgen05MmaOp createTcgen05Mma(mlir::OpBuilder &builder, AsyncDotOp dot, mlir::Value memory,
                              int column, int operandColumn, mlir::Value accumulates);

} // namespace ridge::gpu
