#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

#include <variant>

namespace ridge::cpu {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// A value, or a literal that takes the type of the values beside it.
struct ValueOrLiteral {
  ValueOrLiteral(mlir::Value value) : held(value) {}
  ValueOrLiteral(std::integral auto value) : held(static_cast<int64_t>(value)) {}
  ValueOrLiteral(double value) : held(value) {}

  std::variant<mlir::Value, int64_t, double> held;
};

/// The number of lanes of a vector; 1 for a scalar.
int64_t getLanes(mlir::Value value);

/// `element` for one lane, else a vector of it.
mlir::Type withLanes(mlir::Type element, int64_t lanes);

/// Builds the body of one function from `arith`, `scf` and LLVM's memory and vector ops.
///
/// A scalar stands for a vector whose lanes are all equal, and is widened only when it meets one,
/// so whatever is the same in all lanes is computed once. Constants are folded, in control flow
/// too. Integers are signed, and indices are i64.
class VectorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Appends to the function's entry block.
  explicit VectorBuilder(mlir::LLVM::LLVMFuncOp function);

  mlir::ModuleOp getModule() { return function->getParentOfType<mlir::ModuleOp>(); }
  mlir::Type getPointerType() { return mlir::LLVM::LLVMPointerType::get(getContext()); }

  mlir::Value constant(mlir::TypedAttr value);
  /// A literal as a scalar of `type`; a value as it is.
  mlir::Value constant(mlir::Type type, ValueOrLiteral value);
  mlir::Value index(ValueOrLiteral value) { return constant(getI64Type(), value); }
  mlir::Value boolean(bool value) { return constant(getI1Type(), value); }
  /// The address of a text that ends in a zero.
  mlir::Value text(llvm::StringRef contents);

  /// Builds or folds an op whose operands all have one type. Literals alone are indices.
  template <typename Op, typename... Operands>
  mlir::Value apply(Operands... operands) {
    Values values = unify({ValueOrLiteral(operands)...});
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return createOrFold<Op>(values[I]...);
    }(std::index_sequence_for<Operands...>());
  }

  // For integers and floats alike. Floats are rounded after each op.
  mlir::Value add(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value sub(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value mul(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value div(ValueOrLiteral a, ValueOrLiteral b);
  /// `a * b + c`, fused where the processor can.
  mlir::Value mulAdd(ValueOrLiteral a, ValueOrLiteral b, ValueOrLiteral c);
  /// If either is NaN, these give `a`.
  mlir::Value min(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value max(ValueOrLiteral a, ValueOrLiteral b);
  /// False for NaN.
  mlir::Value less(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value atMost(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value equal(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value isNaN(mlir::Value x);
  mlir::Value select(mlir::Value condition, ValueOrLiteral a, ValueOrLiteral b);

  // For integers and masks.
  mlir::Value bitAnd(ValueOrLiteral a, ValueOrLiteral b) {
    return apply<mlir::arith::AndIOp>(a, b);
  }
  mlir::Value bitOr(ValueOrLiteral a, ValueOrLiteral b) { return apply<mlir::arith::OrIOp>(a, b); }
  mlir::Value bitXor(ValueOrLiteral a, ValueOrLiteral b) {
    return apply<mlir::arith::XOrIOp>(a, b);
  }
  mlir::Value bitNot(mlir::Value a) { return bitXor(a, -1); }
  mlir::Value shiftLeft(ValueOrLiteral a, ValueOrLiteral b) {
    return apply<mlir::arith::ShLIOp>(a, b);
  }
  /// Shifts zeros in.
  mlir::Value shiftRight(ValueOrLiteral a, ValueOrLiteral b) {
    return apply<mlir::arith::ShRUIOp>(a, b);
  }
  /// `step` is a power of two.
  mlir::Value roundDown(ValueOrLiteral a, int64_t step) { return bitAnd(a, -step); }
  mlir::Value roundUp(ValueOrLiteral a, int64_t step) { return roundDown(add(a, step - 1), step); }

  /// Applies the cast `Op` to each lane, unless it has the type already.
  template <typename Op>
  mlir::Value cast(mlir::Value value, mlir::Type element) {
    mlir::Type type = withLanes(element, getLanes(value));
    return type == value.getType() ? value : createOrFold<Op>(type, value);
  }
  mlir::Value bitcast(mlir::Value value, mlir::Type element) {
    return cast<mlir::arith::BitcastOp>(value, element);
  }
  /// Truncates or extends an integer.
  mlir::Value resize(mlir::Value value, unsigned bits, bool isSigned = true);

  /// Widens a scalar; a vector stays as it is.
  mlir::Value splat(mlir::Value value, int64_t lanes);
  /// The i32 lanes 0, 1, 2, ...
  mlir::Value laneNumbers(int64_t lanes);
  mlir::Value getLane(mlir::Value vector, ValueOrLiteral lane);
  /// Lane `i` of the result is lane `source(i)` of `a` followed by `b`.
  mlir::Value shuffle(mlir::Value a, mlir::Value b, int64_t lanes,
                      llvm::function_ref<int64_t(int64_t)> source);
  mlir::Value slice(mlir::Value vector, int64_t first, int64_t lanes);
  /// `a[0], b[0], a[1], b[1], ...`
  mlir::Value interleave(mlir::Value a, mlir::Value b);
  /// A mask as an integer with one bit for each lane.
  mlir::Value maskBits(mlir::Value mask);
  mlir::Value allLanes(mlir::Value mask) { return equal(maskBits(mask), -1); }
  /// Applies `function` to each group of `lanes` lanes of the operands, and joins the results.
  mlir::Value inPieces(mlir::ValueRange operands, int64_t lanes,
                       llvm::function_ref<mlir::Value(const Values &)> function);

  /// The pointers for i64 addresses, and back.
  mlir::Value toPointer(mlir::Value address);
  mlir::Value toAddress(mlir::Value pointer);
  mlir::Value advance(mlir::Value pointer, mlir::Type element, ValueOrLiteral count);
  /// These assume only the alignment of one element.
  mlir::Value load(mlir::Value pointer, mlir::Type element, int64_t lanes = 1);
  void store(mlir::Value pointer, mlir::Value value);
  /// Asks for a line to be brought to the given level of cache, counted from 1.
  void prefetch(mlir::Value pointer, int level);

  mlir::Value callIntrinsic(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  /// Calls a function of the C library, and declares it on first use.
  mlir::Value callLibrary(llvm::StringRef name, mlir::LLVM::LLVMFunctionType type,
                          mlir::ValueRange arguments);

  /// Loops while the index is below `end`, and returns the last carried values.
  Values loop(ValueOrLiteral begin, ValueOrLiteral end, int64_t step, mlir::ValueRange initial,
              llvm::function_ref<Values(mlir::Value, const Values &)> body);
  /// The same, where the body also gives the next index.
  Values loopUnevenly(
      mlir::Value begin, mlir::Value end, mlir::ValueRange initial,
      llvm::function_ref<std::pair<mlir::Value, Values>(mlir::Value, const Values &)> body);
  void forEach(ValueOrLiteral begin, ValueOrLiteral end, int64_t step,
               llvm::function_ref<void(mlir::Value)> body);
  /// Runs `body` with the number of each lane that is on, in ascending order.
  void forEachActiveLane(mlir::Value mask, llvm::function_ref<void(mlir::Value)> body);
  /// These run one of two branches.
  Values branch(mlir::Value condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);
  mlir::Value choose(mlir::Value condition, llvm::function_ref<mlir::Value()> ifTrue,
                     llvm::function_ref<mlir::Value()> ifFalse);
  void when(
      mlir::Value condition, llvm::function_ref<void()> ifTrue,
      llvm::function_ref<void()> ifFalse = [] {});

private:
  Values unify(llvm::ArrayRef<ValueOrLiteral> operands);
  template <typename IntegerOp, typename FloatOp>
  mlir::Value applyEither(ValueOrLiteral a, ValueOrLiteral b);
  mlir::Value compare(mlir::arith::CmpIPredicate forIntegers, mlir::arith::CmpFPredicate forFloats,
                      ValueOrLiteral a, ValueOrLiteral b);

  mlir::LLVM::LLVMFuncOp function;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

} // namespace ridge::cpu
