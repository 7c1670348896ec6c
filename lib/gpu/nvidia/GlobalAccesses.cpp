// `ld.global`, `st.global` and `cp.async`, with their cache hints.

#include "dialect/ridge/CacheHints.h"
#include "lib/analysis/MemoryOrder.h"
#include "lib/gpu/lowering/GlobalTile.h"
#include "lib/gpu/lowering/SharedMemory.h"
#include "lib/gpu/nvidia/MemoryInstruction.h"

using namespace mlir;

namespace ridge::gpu {

static std::string getSuffix(WordShape shape) {
  std::string vector = shape.count > 1 ? ".v" + std::to_string(shape.count) : "";
  return vector + ".b" + std::to_string(shape.bits);
}

/// The operand that tells the L2 cache what to evict first, with its comma; empty if there is none.
static std::string addPolicy(NvidiaLowering &b, MemoryInstruction &instruction, CacheHints hints) {
  if (hints.eviction.empty())
    return "";
  b.requirePtx(74);
  return ", " +
         instruction.inputs(b.ptx("createpolicy.fractional.L2::" + hints.eviction + ".b64 $0, 1.0;",
                                  "=l", b.getI64Type(), {}, InstructionKind::Pure));
}

/// PTX does not let a cache operator and a priority in the L1 cache go together.
static std::string getQualifiers(CacheHints hints) {
  std::string text = hints.modifier.empty() ? "" : "." + hints.modifier.str();
  if (hints.eviction.empty())
    return text;
  return (text.empty() ? ".L1::" + hints.eviction.str() : text) + ".L2::cache_hint";
}

Registers NvidiaLowering::loadGlobal(LoadOp op, Value address, Value predicate,
                                     ArrayRef<Value> otherwise) {
  WordShape shape(otherwise.size(), getElementBytes(op.getType()));
  CacheHints hints = CacheHints::of(op);
  // Of the cache operators, only `.cv` says as much as `.volatile`, which cannot go with any.
  bool isVolatile = op.getIsVolatile() && hints.modifier != "cv";
  MemoryInstruction instruction(*this, isVolatile ? InstructionKind::GlobalAccess
                                                  : InstructionKind::GlobalLoad);
  std::string text = isVolatile ? "ld.volatile.global" : "ld.global" + getQualifiers(hints);
  text += getSuffix(shape) + " " + instruction.outputs(shape);
  text += ", " + instruction.address(address);
  text += addPolicy(*this, instruction, hints) + ";";
  // The emulator then still reports its races.
  if (op->hasAttr(kPlainInSourceAttrName))
    text += " // plain in the source";
  // Different elements of a tile need not agree, even if they have one address.
  if (op.getIsVolatile() && hasLayout(op.getType()) &&
      getLayout(op).replicatedBits() < getLayout(op).warpSize())
    text += kPerThreadComment;
  return unpack(instruction.emit(text, predicate, pack(otherwise)), otherwise[0].getType());
}

void NvidiaLowering::storeGlobal(StoreOp op, Value address, Value predicate,
                                 ArrayRef<Value> elements) {
  WordShape shape(elements.size(), getElementBytes(elements[0].getType()));
  MemoryInstruction instruction(*this);
  CacheHints hints = CacheHints::of(op);
  std::string text =
      "st.global" + getQualifiers(hints) + getSuffix(shape) + " " + instruction.address(address);
  text += ", " + instruction.inputs(pack(elements));
  text += addPolicy(*this, instruction, hints) + ";";
  instruction.emit(text, predicate);
}

void lower(NvidiaLowering &b, AsyncCopyOp op) {
  VectorAttr vector = op.getVector();
  GlobalTile source(b, op.getAddress(), op.getMask(), vector, b.getScalar(op.getEnabled()));
  SharedTile target(b, op.getMemDesc());
  const LinearLayout &layout = source.getLayout();
  unsigned bytes = vector.getLength() * source.getElementBytes();

  CacheHints hints = CacheHints::of(op);
  // Only whole vectors may bypass the L1 cache.
  bool bypassesL1 = bytes == layout::kMaxVectorBytes && hints.modifier != "ca";
  if (hints.bypassesL1() && !bypassesL1)
    return b.reportBug(op, "a copy of less than 16 bytes cannot bypass the L1 cache");

  b.requirePtx(75); // For the predicate that asks for zeros.
  auto copy = [&](Bits first, ArrayRef<unsigned>) {
    // The last operand is a predicate that asks for zeros, or else the bytes to read before them.
    Value isOn = source.isOn(first, 1), last = b.flip(isOn, 1);
    if (vector.getUniform() < vector.getLength()) {
      Value count = source.countBelowBounds(first);
      last = b.select(isOn, b.multiply(count, source.getElementBytes()), b.i32(0));
    }
    MemoryInstruction instruction(b);
    std::string text = bypassesL1 ? "cp.async.cg.shared.global" : "cp.async.ca.shared.global";
    text += hints.eviction.empty() ? " " : ".L2::cache_hint ";
    text += instruction.address(target.getAddress(layout.threads(), first));
    text += ", " + instruction.address(source.getAddress(first));
    text += ", " + std::to_string(bytes) + ", " + instruction.inputs(last);
    text += addPolicy(b, instruction, hints) + ";";
    instruction.emit(text, /*predicate=*/nullptr);
  };
  b.when(isOwner(b, op.getAddress()), [&] { forEachGroup(layout, source.getVectorBits(), copy); });
}

void lower(NvidiaLowering &b, AsyncWaitOp op) {
  b.make<NVVM::CpAsyncWaitGroupOp>(op.getPending());
  b.fenceSharedWrite(op, op.getBuffers());
}

} // namespace ridge::gpu
