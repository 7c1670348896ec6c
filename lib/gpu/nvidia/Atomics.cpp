#include "lib/analysis/MemoryOrder.h"
#include "lib/gpu/lowering/GlobalTile.h"
#include "lib/gpu/lowering/SharedMemory.h"
#include "lib/gpu/nvidia/MemoryInstruction.h"

using namespace mlir;

namespace ridge::gpu {

/// An instruction that orders memory has a costly fence of its own. If a thread takes several for
/// one op, they go relaxed between two fences.
template <typename Atomic>
static bool sharesFences(Atomic op) {
  return getLayoutOrUniform(op.getResult()).numRegisters() > getVector(op).getLength();
}

static StringRef getMnemonic(AtomicRMWOp op) {
  if (op.getKind() == AtomicKind::Load || op.getKind() == AtomicKind::Store)
    return op.getKind() == AtomicKind::Load ? "ld" : "st";
  // `red` can neither exchange nor acquire.
  bool isRed = op->use_empty() && op.getKind() != AtomicKind::Exchange && !acquires(op.getOrder());
  return isRed ? "red" : "atom";
}

template <typename Atomic>
static std::string getOpcode(Atomic op, StringRef operation, StringRef mnemonic = "atom") {
  MemoryOrder order = sharesFences(op) ? MemoryOrder::Relaxed : op.getOrder();
  return llvm::formatv("{0}.{1}.{2}.global.{3}", mnemonic, stringifyMemoryOrder(order),
                       stringifyMemoryScope(op.getScope()), operation);
}

/// `operands` has the words of each. Returns the old words, or zeros unless it `needsResult`.
static Registers updateAtomically(NvidiaLowering &b, const std::string &opcode, Value address,
                                  ArrayRef<Registers> operands, Value predicate,
                                  bool needsResult = true) {
  Type word = operands[0][0].getType();
  Registers zeros(operands[0].size(), b.zero(word));
  MemoryInstruction instruction(b);
  std::string text = opcode + " ";
  bool isLoad = opcode.starts_with("ld");
  if (isLoad || opcode.starts_with("atom"))
    text += instruction.outputs(WordShape(zeros.size(), getElementBytes(word))) + ", ";
  text += instruction.address(address);
  for (ArrayRef<Value> words : operands.drop_front(isLoad))
    text += ", " + instruction.inputs(words);
  Registers old = instruction.emit(text + ";", predicate, needsResult ? zeros : Registers());
  return needsResult ? old : zeros;
}

/// Applies `update` once to the registers of each vector, and tells the replicas the old values.
template <typename Atomic>
static void lowerAtomic(NvidiaLowering &b, Atomic op, Value mask,
                        function_ref<Registers(ArrayRef<unsigned>, Value, Value)> update) {
  auto fenceIf = [&](bool orders) {
    if (orders && sharesFences(op))
      b.ptx("fence.acq_rel." + stringifyMemoryScope(op.getScope()) + ";", "~{memory}", {}, {});
  };
  GlobalTile tile(b, op.getAddress(), mask, getVector(op), isOwner(b, op.getAddress()));
  Value result = op->getResult(0);
  Registers old(tile.getLayout().numRegisters());
  fenceIf(releases(op.getOrder()));
  forEachGroup(tile.getLayout(), tile.getVectorBits(), [&](Bits first, ArrayRef<unsigned> numbers) {
    put(old, numbers,
        b.unpack(update(numbers, tile.getAddress(first), tile.isOn(first, 1)),
                 getRegisterType(result.getType())));
  });
  fenceIf(acquires(op.getOrder()));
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
    return "and.b" + bits;
  case AtomicKind::Or:
    return "or.b" + bits;
  case AtomicKind::Xor:
    return "xor.b" + bits;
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
  case AtomicKind::Load:
  case AtomicKind::Store:
    return "b" + bits;
  }
  llvm_unreachable("unknown atomic");
}

/// Adds by compare-and-swap, starting from a guess of zero.
static Value addInLoop(NvidiaLowering &b, AtomicRMWOp op, Value address, Value value) {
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

void lower(NvidiaLowering &b, AtomicRMWOp op) {
  Type element = getRegisterType(op.getType());
  bool isNative = !element.isBF16() || getArchitecture(b.options).has(GpuArchitecture::WideAtomics);
  std::string opcode = getOpcode(op, getOperation(op.getKind(), element, getVector(op).getLength()),
                                 getMnemonic(op));
  bool needsResult = !op->use_empty() && op.getKind() != AtomicKind::Store;
  if (WordShape(getVector(op).getLength(), getElementBytes(element)).count > 1)
    b.requirePtx(81);
  auto update = [&](ArrayRef<unsigned> numbers, Value address, Value isOn) {
    Registers values = pick(b.get(op.getValue()), numbers);
    if (isNative)
      return updateAtomically(b, opcode, address, {b.pack(values)}, isOn, needsResult);
    return b.when(isOn, b.zero(b.getI16Type()),
                  [&] { return Registers{addInLoop(b, op, address, values.front())}; });
  };
  lowerAtomic(b, op, op.getMask(), update);
}

void lower(NvidiaLowering &b, AtomicCASOp op) {
  std::string opcode =
      getOpcode(op, "cas.b" + std::to_string(getElementBytes(op.getType()) * CHAR_BIT));
  auto update = [&](ArrayRef<unsigned> numbers, Value address, Value isOn) {
    return updateAtomically(
        b, opcode, address,
        {pick(b.get(op.getExpected()), numbers), pick(b.get(op.getValue()), numbers)}, isOn);
  };
  lowerAtomic(b, op, {}, update);
}

} // namespace ridge::gpu
