#pragma once

#include "dialect/ridge/Ops.h"
#include "lib/frontend/evaluator/Object.h"

#include "mlir/IR/Builders.h"

namespace ridge::frontend {

/// Builds the IR for the language's conversions: from literals to tensors, between types and
/// between shapes.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit TileBuilder(mlir::MLIRContext &context)
      : ImplicitLocOpBuilder(mlir::UnknownLoc::get(&context), &context) {}

  mlir::Type lower(DType type, llvm::ArrayRef<int64_t> shape = {});

  /// A tensor as it is, and a number as a scalar of the type that a literal has.
  Tensor materialise(const Object &value);
  /// The compile-time number `value` in `type`, without passing through the literal's own type.
  Tensor constant(const Object &value, DType type, llvm::ArrayRef<int64_t> shape = {});

  /// Converts a tensor or a number.
  Tensor cast(const Object &value, DType type);
  Tensor bitcast(Tensor value, DType type);

  /// `shape` must be one that `value` broadcasts to.
  Tensor broadcast(Tensor value, llvm::ArrayRef<int64_t> shape);
  /// Brings all to one shape, or rejects them.
  void broadcastTogether(llvm::ArrayRef<Tensor *> values);
  /// Either side may be a scalar.
  Tensor reshape(Tensor value, llvm::ArrayRef<int64_t> shape);
  /// 0, 1, 2, ... as int32.
  Tensor arange(int64_t size);

  /// Starts a block for an op that cannot be made until the block's results are known, and moves
  /// the insertion point there. Meanwhile the block sits in the function's body, so that a
  /// rejection frees it along with the values it uses.
  mlir::Block *openBlock();
  /// Makes a block from `openBlock` the only one of `region`.
  void closeBlock(mlir::Block *block, mlir::Region &region);

private:
  Tensor castPointer(Tensor value, DType type);
  Tensor castBias15(Tensor value, DType type);
  Tensor castFloat(Tensor value, DType type);

  llvm::DenseMap<mlir::Block *, unsigned> depths;
};

/// The type that a compile-time number has on its own.
DType getLiteralType(const Object &number);
/// Whether the integer type `type` can hold `value`.
bool canHold(DType type, Integer value);

/// NumPy's rule; nothing if the shapes conflict.
std::optional<Shape> getBroadcastShape(llvm::ArrayRef<int64_t> a, llvm::ArrayRef<int64_t> b);
/// Rejects a shape that no tile can have.
void checkShape(llvm::ArrayRef<int64_t> shape);

} // namespace ridge::frontend
