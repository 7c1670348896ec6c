// Random index arithmetic, built as IR and worked out by plain loops at the same time.

#pragma once

#include "dialect/ridge/Ops.h"

#include "mlir/IR/BuiltinOps.h"

#include <random>

namespace ridge::test {

/// A tile with two axes in the IR, and its values in row-major order.
struct KnownTile {
  mlir::Value value;
  std::vector<int32_t> elements;
};

/// Writes into a function whose parameters are an `i32` pointer and `kScalars.size()` integers.
class RandomIndices {
public:
  static constexpr int kRows = 8, kColumns = 16;
  /// The first three are marked as multiples of 16.
  static constexpr std::array<int32_t, 6> kScalars = {32, 48, -16, 5, -3, 12};

  RandomIndices(mlir::MLIRContext &context, unsigned seed);

  mlir::ModuleOp module() const { return *ir; }
  mlir::func::FuncOp function() const { return kernel; }
  mlir::ImplicitLocOpBuilder &getBuilder() { return builder; }
  /// Every tile made so far.
  llvm::ArrayRef<KnownTile> tiles() const { return made; }

  KnownTile index(int depth);
  KnownTile mask(int depth);

private:
  int pick(int count) { return static_cast<int>(random() % count); }
  KnownTile remember(mlir::Value value, llvm::function_ref<int32_t(int)> element);
  KnownTile constant(int32_t value);
  KnownTile uniform();
  KnownTile range();
  KnownTile rearrange(const KnownTile &tile);
  template <typename Op, typename Function>
  KnownTile combine(const KnownTile &a, const KnownTile &b, Function function);

  std::mt19937 random;
  mlir::ImplicitLocOpBuilder builder;
  mlir::OwningOpRef<mlir::ModuleOp> ir;
  mlir::func::FuncOp kernel;
  std::vector<KnownTile> made;
};

} // namespace ridge::test
