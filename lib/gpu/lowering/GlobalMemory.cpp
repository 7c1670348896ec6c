// LLVM has no predicated accesses but for branches, so these are inline PTX.

#include "lib/gpu/lowering/GlobalTile.h"
#include "lib/gpu/lowering/SharedMemory.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::gpu {

namespace {

/// One instruction, put together operand by operand.
class Instruction {
public:
  explicit Instruction(ThreadBuilder &b) : b(b) {}

  /// Each returns the operand's text. Outputs come first.
  std::string outputs(WordShape shape) {
    Type type = b.getIntegerType(std::max(shape.bits, kMinRegisterBits));
    resultBits = shape.bits;
    results.assign(shape.count, type);
    constraints.assign(shape.count, std::string("=") + getConstraint(type));
    return formatWords(0, shape.count);
  }

  std::string inputs(ArrayRef<Value> words) {
    unsigned first = constraints.size();
    for (Value word : words) {
      operands.push_back(widen(word));
      constraints.emplace_back(1, getConstraint(word.getType()));
    }
    return formatWords(first, words.size());
  }

  /// Keeps a constant offset out of the register, which LLVM cannot do for inline PTX.
  std::string address(Value pointer) {
    int64_t offset = 0;
    while (auto step = pointer.getDefiningOp<LLVM::GEPOp>()) {
      std::optional<int64_t> count = getConstantIntValue(step.getDynamicIndices()[0]);
      if (!count || !llvm::isInt<kOffsetBits>(*count) || !llvm::isInt<kOffsetBits>(offset))
        break;
      offset += *count * getElementBytes(step.getElemType());
      pointer = step.getBase();
    }
    return "[" + inputs(pointer) + (offset == 0 ? "" : "+" + std::to_string(offset)) + "]";
  }

  /// Where `predicate` is false, it does nothing and gives `otherwise`.
  Registers emit(std::string text, Value predicate, ArrayRef<Value> otherwise = {}) {
    if (predicate) {
      text = "@" + inputs(predicate) + " " + text;
      for (auto [number, word] : llvm::enumerate(otherwise)) {
        operands.push_back(widen(word));
        constraints.push_back(std::to_string(number));
      }
    }
    Registers words = b.ptx(text, llvm::join(constraints, ","), results, operands);
    if (resultBits < kMinRegisterBits)
      for (Value &word : words)
        word = b.make<LLVM::TruncOp>(b.getIntegerType(resultBits), word);
    return words;
  }

private:
  /// PTX moves a byte through a wider register.
  static constexpr unsigned kMinRegisterBits = 16;

  /// Counted in elements, so that the offset in bytes fits in the 32 bits that PTX has for it.
  static constexpr unsigned kOffsetBits = 27;

  static std::string formatWords(unsigned first, unsigned count) {
    return count == 1 ? "$" + std::to_string(first) : formatOperandList(first, count);
  }

  Value widen(Value word) {
    return word.getType().isInteger(CHAR_BIT) ? b.make<LLVM::ZExtOp>(b.getI16Type(), word) : word;
  }

  ThreadBuilder &b;
  SmallVector<std::string> constraints;
  SmallVector<Type> results;
  unsigned resultBits = 0;
  Registers operands;
};

} // namespace

static std::string getSuffix(WordShape shape) {
  std::string vector = shape.count > 1 ? ".v" + std::to_string(shape.count) : "";
  return vector + ".b" + std::to_string(shape.bits);
}

/// Loads as many elements as `otherwise` has.
static Registers load(KernelLowering &b, LoadOp op, Value address, Value predicate,
                      ArrayRef<Value> otherwise) {
  WordShape shape(otherwise.size(), getElementBytes(op.getType()));
  Instruction instruction(b);
  std::string text = op.getIsVolatile() ? "ld.volatile.global" : "ld.global";
  text += getSuffix(shape) + " " + instruction.outputs(shape);
  text += ", " + instruction.address(address) + ";";
  return b.unpack(instruction.emit(text, predicate, b.pack(otherwise)), otherwise[0].getType());
}

static void store(KernelLowering &b, Value address, Value predicate, ArrayRef<Value> elements) {
  WordShape shape(elements.size(), getElementBytes(elements[0].getType()));
  Instruction instruction(b);
  std::string text = "st.global" + getSuffix(shape) + " " + instruction.address(address);
  text += ", " + instruction.inputs(b.pack(elements)) + ";";
  instruction.emit(text, predicate);
}

/// Calls `visit` with the registers of each part of a vector, its address, and whether it is on in
/// a vector that is not.
static void forEachEdgePart(KernelLowering &b, GlobalTile &tile,
                            function_ref<void(ArrayRef<unsigned>, Value, Value)> visit) {
  const Layout &layout = tile.getLayout();
  unsigned length = tile.getUniformBits().size();
  forEachGroup(layout, tile.getVectorBits(), [&](Bits first, ArrayRef<unsigned> numbers) {
    Value isWhole = tile.isOn(first, numbers.size());
    if (!isWhole)
      return;
    Value isCut = b.flip(isWhole, 1);
    for (unsigned position = 0; position < numbers.size(); position += length) {
      Bits index = layout.indexOf(numbers[position]);
      Value isOn = tile.isOn(index, 1);
      visit(numbers.slice(position, length),
            b.advance(tile.getAddress(first), b.i32(position * tile.getElementBytes())),
            b.both(isCut, isOn));
    }
  });
}

void lower(KernelLowering &b, LoadOp op) {
  GlobalTile tile(b, op.getAddress(), op.getMask(), getVector(op));
  Type element = getRegisterType(op.getType());
  Registers registers(tile.getLayout().numRegisters(), b.zero(element));
  if (op.getOther())
    llvm::copy(b.get(op.getOther()), registers.begin());

  // The vectors' registers, in the order in which they are packed.
  SmallVector<unsigned> order;
  forEachGroup(tile.getLayout(), tile.getVectorBits(), [&](Bits first, ArrayRef<unsigned> numbers) {
    put(registers, numbers,
        load(b, op, tile.getAddress(first), tile.isOn(first, numbers.size()),
             pick(registers, numbers)));
    llvm::append_range(order, numbers);
  });

  if (Value holdsEdge = tile.holdsEdge()) {
    Registers words = b.when(holdsEdge, b.pack(pick(registers, order)), [&] {
      forEachEdgePart(b, tile, [&](ArrayRef<unsigned> numbers, Value address, Value predicate) {
        put(registers, numbers, load(b, op, address, predicate, pick(registers, numbers)));
      });
      return b.pack(pick(registers, order));
    });
    put(registers, order, b.unpack(words, element));
  }
  b.set(op, registers);
}

static Value isOwner(KernelLowering &b, Value address) {
  return b.areClear(getLayoutOrUniform(address).replicatedBits());
}

void lower(KernelLowering &b, StoreOp op) {
  GlobalTile tile(b, op.getAddress(), op.getMask(), getVector(op), isOwner(b, op.getAddress()));
  ArrayRef<Value> registers = b.get(op.getValue());
  forEachGroup(tile.getLayout(), tile.getVectorBits(), [&](Bits first, ArrayRef<unsigned> numbers) {
    store(b, tile.getAddress(first), tile.isOn(first, numbers.size()), pick(registers, numbers));
  });
  if (Value holdsEdge = tile.holdsEdge())
    b.when(holdsEdge, [&] {
      forEachEdgePart(b, tile, [&](ArrayRef<unsigned> numbers, Value address, Value predicate) {
        store(b, address, predicate, pick(registers, numbers));
      });
    });
}

void lower(KernelLowering &b, CopyOp op) {
  VectorAttr vector = op.getVector();
  GlobalTile source(b, op.getAddress(), op.getMask(), vector, b.getScalar(op.getEnabled()));
  SharedTile target(b, op.getWindow());
  const Layout &layout = source.getLayout();
  unsigned bytes = vector.getLength() * source.getElementBytes();

  auto copy = [&](Bits first, ArrayRef<unsigned>) {
    // The last operand is a predicate that asks for zeros, or else the bytes to read before them.
    Value isOn = source.isOn(first, 1), last = b.flip(isOn, 1);
    if (vector.getUniform() < vector.getLength()) {
      Value count = source.countBelowBounds(first);
      last = b.select(isOn, b.multiply(count, source.getElementBytes()), b.i32(0));
    }
    Instruction instruction(b);
    // Only whole vectors may bypass the L1 cache.
    std::string text = bytes == layout::kMaxVectorBytes ? "cp.async.cg" : "cp.async.ca";
    text += ".shared.global " + instruction.address(target.getAddress(layout.threads(), first));
    text += ", " + instruction.address(source.getAddress(first));
    text += ", " + std::to_string(bytes) + ", " + instruction.inputs(last) + ";";
    instruction.emit(text, /*predicate=*/nullptr);
  };
  b.when(isOwner(b, op.getAddress()), [&] { forEachGroup(layout, source.getVectorBits(), copy); });
}

//===----------------------------------------------------------------------===//
// Atomics
//===----------------------------------------------------------------------===//

template <typename Atomic>
static std::string getOpcode(Atomic op, StringRef operation, bool needsResult = true) {
  // `red` cannot acquire.
  bool isRed = !needsResult &&
               (op.getOrder() == MemoryOrder::Relaxed || op.getOrder() == MemoryOrder::Release);
  return llvm::formatv("{0}.{1}.{2}.global.{3}", isRed ? "red" : "atom",
                       stringifyMemoryOrder(op.getOrder()), stringifyMemoryScope(op.getScope()),
                       operation);
}

/// `operands` has the words of each. Returns the old words, or zeros unless it `needsResult`.
static Registers updateAtomically(KernelLowering &b, const std::string &opcode, Value address,
                                  ArrayRef<Registers> operands, Value predicate,
                                  bool needsResult = true) {
  Type word = operands[0][0].getType();
  Registers zeros(operands[0].size(), b.zero(word));
  Instruction instruction(b);
  std::string text = opcode + " ";
  if (StringRef(opcode).starts_with("atom"))
    text += instruction.outputs(WordShape(zeros.size(), getElementBytes(word))) + ", ";
  text += instruction.address(address);
  for (ArrayRef<Value> words : operands)
    text += ", " + instruction.inputs(words);
  Registers old = instruction.emit(text + ";", predicate, needsResult ? zeros : Registers());
  return needsResult ? old : zeros;
}

/// Applies `update` once to the registers of each vector, and tells the replicas the old values.
static void lowerAtomic(KernelLowering &b, Operation *op, Value address, Value mask,
                        function_ref<Registers(ArrayRef<unsigned>, Value, Value)> update) {
  GlobalTile tile(b, address, mask, getVector(op), isOwner(b, address));
  Value result = op->getResult(0);
  Registers old(tile.getLayout().numRegisters());
  forEachGroup(tile.getLayout(), tile.getVectorBits(), [&](Bits first, ArrayRef<unsigned> numbers) {
    put(old, numbers,
        b.unpack(update(numbers, tile.getAddress(first), tile.isOn(first, 1)),
                 getRegisterType(result.getType())));
  });
  std::optional<Exchange> plan = Exchange::of(op);
  b.set(result, plan ? exchange(b, op, *plan, old).front() : old);
}

/// The operation and the type, for `length` elements; only floats are added several at a time.
static std::string getOperation(AtomicKind kind, Type element, unsigned length) {
  std::string bits = std::to_string(element.getIntOrFloatBitWidth());
  unsigned words = WordShape(length, getElementBytes(element)).count;
  std::string vector = words > 1 ? ".v" + std::to_string(words) : "";
  switch (kind) {
  case AtomicKind::Add:
    if (element.isF16() || element.isBF16())
      return "add.noftz" + vector + (element.isF16() ? ".f16" : ".bf16") + (length > 1 ? "x2" : "");
    return "add" + vector + (element.isInteger() ? ".u" : ".f") + bits;
  case AtomicKind::And:
  case AtomicKind::Or:
  case AtomicKind::Xor:
    return stringifyAtomicKind(kind).str() + ".b" + bits;
  case AtomicKind::MaxSigned:
    return "max.s" + bits;
  case AtomicKind::MinSigned:
    return "min.s" + bits;
  case AtomicKind::MaxUnsigned:
    return "max.u" + bits;
  case AtomicKind::MinUnsigned:
    return "min.u" + bits;
  case AtomicKind::Exchange:
    return "exch.b" + bits;
  }
  llvm_unreachable("unknown atomic");
}

/// Adds by compare-and-swap, starting from a guess of zero.
static Value addInLoop(KernelLowering &b, AtomicRMWOp op, Value address, Value value) {
  Type word = b.getI16Type();
  Block *exit = b.appendBlock(), *attempt = b.appendBlock(word);
  b.make<LLVM::BrOp>(b.zero(word), attempt);
  b.setInsertionPointToEnd(attempt);
  Value guess = attempt->getArgument(0);
  Value sum = b.make<LLVM::FAddOp>(b.bitcast(guess, value.getType()), value);
  Value old = updateAtomically(b, getOpcode(op, "cas.b16"), address,
                               {Registers{guess}, Registers{b.bitcast(sum, word)}}, {})
                  .front();
  b.make<LLVM::CondBrOp>(b.compare(LLVM::ICmpPredicate::eq, old, guess), exit, attempt, old);
  b.setInsertionPointToEnd(exit);
  return old;
}

void lower(KernelLowering &b, AtomicRMWOp op) {
  constexpr int kFirstWithBF16Atomics = 90;
  Type element = getRegisterType(op.getType());
  bool isNative = !element.isBF16() || b.options.target.computeCapability >= kFirstWithBF16Atomics;
  std::string opcode = getOpcode(op, getOperation(op.getKind(), element, getVector(op).getLength()),
                                 !op->use_empty() || op.getKind() == AtomicKind::Exchange);
  auto update = [&](ArrayRef<unsigned> numbers, Value address, Value isOn) {
    Registers values = pick(b.get(op.getValue()), numbers);
    if (isNative)
      return updateAtomically(b, opcode, address, {b.pack(values)}, isOn, !op->use_empty());
    return b.when(isOn, b.zero(b.getI16Type()),
                  [&] { return Registers{addInLoop(b, op, address, values.front())}; });
  };
  lowerAtomic(b, op, op.getAddress(), op.getMask(), update);
}

void lower(KernelLowering &b, AtomicCASOp op) {
  std::string opcode =
      getOpcode(op, "cas.b" + std::to_string(getElementBytes(op.getType()) * CHAR_BIT));
  auto update = [&](ArrayRef<unsigned> numbers, Value address, Value isOn) {
    return updateAtomically(
        b, opcode, address,
        {pick(b.get(op.getExpected()), numbers), pick(b.get(op.getValue()), numbers)}, isOn);
  };
  lowerAtomic(b, op, op.getAddress(), {}, update);
}

} // namespace ridge::gpu
