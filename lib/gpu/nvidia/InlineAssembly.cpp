#include "lib/gpu/nvidia/NvidiaLowering.h"

#include "llvm/IR/InlineAsm.h"

using namespace mlir;

namespace ridge::gpu {

/// The types of the registers that `pack` elements of this type take in inline assembly.
static SmallVector<Type> getAssemblyTypes(Type element, unsigned pack) {
  unsigned bits = isa<LLVM::LLVMPointerType>(element) ? 64 : element.getIntOrFloatBitWidth();
  if (bits == 1 || bits >= 32)
    return SmallVector<Type>(pack, element);
  unsigned wordBits = std::min(bits * pack, 32U);
  return SmallVector<Type>(bits * pack / wordBits,
                           IntegerType::get(element.getContext(), wordBits));
}

/// LLVM would abort on constraints that do not fit.
static std::string findConstraintError(InlineAsmOp op, ArrayRef<Type> results,
                                       ArrayRef<Type> inputs) {
  SmallVector<Type> types(results);
  types.append(inputs.begin(), inputs.end());
  std::string miscounted = llvm::formatv(
      "the constraints must name {0} outputs and then {1} inputs", results.size(), inputs.size());
  size_t next = 0;
  for (const auto &constraint : llvm::InlineAsm::ParseConstraints(op.getConstraints())) {
    if (constraint.Type == llvm::InlineAsm::isClobber)
      continue;
    bool isOutput = constraint.Type == llvm::InlineAsm::isOutput;
    if (next == types.size() || isOutput != (next < results.size()) || constraint.isIndirect)
      return miscounted;
    StringRef code = constraint.Codes.front();
    char fitting = getConstraint(types[next++]);
    bool fits = code.front() == fitting || llvm::isDigit(code.front()) ||
                (StringRef("rf").contains(fitting) && StringRef("rf").contains(code)) ||
                (fitting == 'l' && code == "d") ||
                (fitting == 'h' && StringRef("cr").contains(code));
    if (!fits)
      return llvm::formatv("constraint {0} is '{1}', but its operand needs '{2}'", next - 1, code,
                           fitting);
  }
  return next == types.size() ? "" : miscounted;
}

/// LLVM would abort on these too.
static std::string findOperandError(StringRef text, size_t count) {
  while (text.contains('$')) {
    text = text.split('$').second;
    if (text.consume_front("$") || text.consume_front("{:uid}"))
      continue;
    bool isBraced = text.consume_front("{");
    size_t number = 0;
    if (text.consumeInteger(10, number) || (isBraced && !text.consume_front("}")))
      return "'$' must be followed by an operand's number; write '$$' for the sign itself";
    if (number >= count)
      return llvm::formatv("there is no operand ${0}; there are {1}", number, count);
  }
  return "";
}

void lower(NvidiaLowering &b, InlineAsmOp op) {
  unsigned pack = op.getPack();
  if (!llvm::isPowerOf2_32(pack))
    return b.refuse(op, "inline assembly: pack must be a power of two");
  auto getTypes = [&](TypeRange tiles) {
    SmallVector<Type> types;
    for (Type tile : tiles)
      types.append(getAssemblyTypes(getRegisterType(tile), pack));
    return types;
  };
  SmallVector<Type> resultTypes = getTypes(op.getResultTypes());
  SmallVector<Type> inputTypes = getTypes(op.getOperandTypes());
  std::string error = findConstraintError(op, resultTypes, inputTypes);
  if (error.empty())
    error = findOperandError(op.getAssembly(), resultTypes.size() + inputTypes.size());
  if (!error.empty())
    return b.refuse(op, "inline assembly: " + error);

  // Nothing is known of the author's instructions, so all of the target's are allowed, Hopper's own
  // included. Version 8.4 runs on drivers from 2024 on.
  b.requirePtx(84, getArchitecture(b.options).has(GpuArchitecture::AsyncDots));

  auto isPacked = [&](Type element) { return getAssemblyTypes(element, pack).front() != element; };
  unsigned count =
      hasLayout(op->getResultTypes()[0]) ? getLayout(op->getResult(0)).numRegisters() : 1;
  SmallVector<Registers> results(op.getNumResults());
  for (unsigned first = 0; first < count; first += pack) {
    Registers inputs;
    for (Value input : op.getInputs()) {
      // A thread with fewer elements than a pack repeats them.
      Registers group;
      for (unsigned reg = first; reg < first + pack; ++reg)
        group.push_back(b.get(input)[reg % count]);
      inputs.append(isPacked(group.front().getType()) ? b.pack(group) : group);
    }
    Registers outputs =
        b.ptx(op.getAssembly().str() + kPerThreadComment, op.getConstraints(), resultTypes, inputs,
              op.getIsPure() ? InstructionKind::Pure : InstructionKind::Other);
    ArrayRef<Value> rest = outputs;
    for (auto [result, type] : llvm::zip_equal(results, op.getResultTypes())) {
      Type element = getRegisterType(type);
      ArrayRef<Value> own = rest.take_front(getAssemblyTypes(element, pack).size());
      result.append(isPacked(element) ? b.unpack(own, element) : Registers(own));
      rest = rest.drop_front(own.size());
    }
  }
  for (auto [result, registers] : llvm::zip_equal(op.getResults(), results))
    b.set(result, ArrayRef(registers).take_front(count));
}

} // namespace ridge::gpu
