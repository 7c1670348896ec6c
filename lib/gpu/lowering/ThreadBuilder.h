// Builds the code of one thread in the LLVM dialect.

#pragma once

#include "lib/gpu/lowering/TargetInstructions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ridge::gpu {

inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;

/// The LLVM type of an element of `type`, a scalar or a tile. An 8-bit float is a byte.
mlir::Type getRegisterType(mlir::Type type);

/// The width in memory of a value of the LLVM dialect.
unsigned getBits(mlir::Type type);

/// The words that ThreadBuilder::pack makes of some elements.
struct WordShape {
  WordShape(unsigned elements, unsigned elementBytes);

  unsigned bits, count;
};

/// The helpers fold what is plainly constant, which most of an address is.
class ThreadBuilder : public mlir::ImplicitLocOpBuilder, public TargetInstructions {
public:
  using Type = mlir::Type;

  /// `function` must have an entry block.
  ThreadBuilder(mlir::LLVM::LLVMFuncOp function, ThreadBlock block);

  template <typename Op, typename... Arguments>
  Op make(Arguments &&...arguments) {
    return Op::create(*this, getLoc(), std::forward<Arguments>(arguments)...);
  }

  Value constant(mlir::TypedAttr value);
  Value integer(Type type, int64_t value);
  Value i32(int64_t value) { return integer(getI32Type(), value); }
  Value zero(Type type);

  Value add(Value a, Value b);
  Value subtract(Value a, Value b);
  Value multiply(Value a, int64_t factor);
  Value mask(Value a, int64_t bits);
  Value flip(Value a, int64_t bits);
  Value signExtend(Value a, Type type);
  Value compare(mlir::LLVM::ICmpPredicate predicate, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  /// A null condition is true, here and wherever one is taken.
  Value both(Value a, Value b);
  /// `pointer` moved by a number of elements of type `element`, or of bytes.
  Value advance(Value pointer, Value offset, Type element = {});

  /// The image of `number`, which has no more bits than the matrix has columns.
  Value apply(const BitMatrix &matrix, Value number);
  /// The image of this thread's number.
  Value applyToThread(const BitMatrix &matrix);
  /// The same for a matrix that ignores the lane, in a form that tells ptxas so.
  Value applyToWarp(const BitMatrix &matrix);
  /// Whether all of `bits` are clear in this thread's number.
  Value areClear(Bits bits);
  /// This thread's share of the coordinate along `axis`; a register adds its own.
  Value getThreadCoordinate(const LinearLayout &layout, llvm::ArrayRef<int64_t> shape,
                            unsigned axis);

  /// Packs elements as they would lie in memory. Each *word* is an integer of 32 bits, or of 64 for
  /// such elements, or as wide as all the elements together if that is less.
  Registers pack(llvm::ArrayRef<Value> elements);
  Registers unpack(llvm::ArrayRef<Value> words, Type element);
  Value bitcast(Value value, Type type);
  /// The fields of a struct, or else the value itself.
  Registers getFields(Value value);

  /// The value that another lane has. `lane` is its number, or for a butterfly the bits that
  /// differ.
  Value shuffle(Value value, Value lane, ShuffleKind kind);

  /// Calls an external function, which it declares.
  Value call(llvm::StringRef name, Type result, ValueRange arguments);
  /// A generic pointer to a constant, terminated string.
  Value string(llvm::StringRef text);
  /// The start of dynamic shared memory.
  Value sharedMemory();
  /// Memory for one value of `type`, made once however often the code runs.
  Value allocateLocal(Type type);

  mlir::Block *appendBlock(mlir::TypeRange arguments = {});
  /// Gives the values of `body`, run only if `condition` holds, and else `otherwise`.
  Registers when(Value condition, ValueRange otherwise, llvm::function_ref<Registers()> body);
  void when(Value condition, llvm::function_ref<void()> body);

  /// Who runs the code that is being built.
  struct Threads {
    ThreadBlock block;
    Value thread, warpLeader;
  };
  /// From here on, numbers the threads within their aligned run of `numWarps` warps. Returns the
  /// numbering so far.
  Threads narrowThreads(int numWarps);
  void restoreThreads(const Threads &threads);

  ThreadBlock block;

protected:
  mlir::ModuleOp module;
  /// This thread's number, which the constructor of the target's subclass reads.
  Value thread;

private:
  /// Builds at the start of the function, where a value is available everywhere.
  mlir::OpBuilder atEntry();
  Value packWord(llvm::ArrayRef<Value> elements);

  mlir::LLVM::LLVMFuncOp function;
  /// The number of the first thread in this one's warp.
  Value warpLeader;
  llvm::DenseMap<mlir::Attribute, Value> constants;
};

} // namespace ridge::gpu
