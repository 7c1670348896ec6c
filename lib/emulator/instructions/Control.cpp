#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/Lanewise.h"
#include "lib/emulator/instructions/SystemCalls.h"
#include "lib/emulator/machine/Block.h"

namespace ridge::emulator {

/// `.uni` only promises that the lanes agree.
static void takeControlModifiers(Decoder &decoder) {
  decoder.take("uni");
  decoder.instruction.pipe = Pipe::Control;
}

static Action decodeBranch(Decoder &decoder) {
  takeControlModifiers(decoder);
  Pc target = decoder.builder.lookUpLabel(decoder.takeOperand().name);
  return [=](Warp &warp, LaneMask lanes) { warp.jump(lanes, target); };
}

static Action decodeIndexedBranch(Decoder &decoder) {
  takeControlModifiers(decoder);
  decoder.expect("idx");
  Row indices = decoder.source(32);
  std::vector<Pc> targets = decoder.builder.lookUpBranchTargets(decoder.takeOperand().name);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      uint32_t index = warp[indices][lane];
      if (index >= targets.size())
        warp.fault(lane, "branch index " + llvm::Twine(index) + " is out of range");
      warp.jump(laneBit(lane), targets[index]);
    }
  };
}

static std::vector<Slot> takeSlots(Decoder &decoder) {
  std::vector<Slot> slots;
  if (!decoder.hasOperand() || decoder.peekOperand().kind != ptx::Operand::Kind::List)
    return slots;
  for (const ptx::Operand &element : decoder.takeOperand().elements)
    slots.push_back(decoder.builder.slotOf(element.name));
  return slots;
}

static Action decodeCall(Decoder &decoder) {
  takeControlModifiers(decoder);
  std::vector<Slot> results = takeSlots(decoder);
  llvm::StringRef name = decoder.peekOperand().name;
  Row addresses = decoder.source(64);
  std::vector<Slot> arguments = takeSlots(decoder);

  const ptx::File &file = decoder.builder.getFile();
  std::optional<unsigned> callee = file.findFunction(name);
  if (callee && (!file.functions[*callee].isDefined || file.functions[*callee].isEntry)) {
    if (Action action = bindSystemCall(name, arguments, results))
      return action;
    decoder.reject("'" + name + "' is not a function that this file defines");
  }
  // An indirect call ends with its prototype or its possible targets.
  if (!callee)
    decoder.takeOperand();
  decoder.builder.require(callee);

  return [=](Warp &warp, LaneMask lanes) {
    const Kernel &kernel = warp.block.plan.kernel;
    for (unsigned lane : EachLane{lanes}) {
      uint64_t index = warp[addresses][lane] - kFunctionBase;
      auto function = kernel.functions.find(index);
      if (function == kernel.functions.end() || function->first != index ||
          index == kernel.entryIndex)
        warp.fault(lane, "call through a pointer that is not a function's");
      warp.call(lane, function->second, arguments, results);
    }
  };
}

static Action decodeReturn(Decoder &decoder) {
  takeControlModifiers(decoder);
  if (decoder.opcode == "exit")
    return [](Warp &warp, LaneMask lanes) { warp.exit(lanes); };
  return [](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes})
      warp.returnFromCall(lane);
  };
}

/// A comment after it may say why.
static Action decodeTrap(Decoder &decoder) {
  takeControlModifiers(decoder);
  llvm::StringRef text = decoder.builder.getFile().text;
  llvm::StringRef rest = text.substr(decoder.statement.spelling.end() - text.begin());
  llvm::StringRef reason =
      rest.consume_front("; // ") ? rest.split('\n').first : "the kernel trapped";
  return [=](Warp &warp, LaneMask lanes) { warp.fault(firstLane(lanes), reason); };
}

/// A warp starts with the entry's `.maxnreg` registers for each thread, and can take only what
/// others have given up. Without that directive ptxas drops the instruction.
static Action decodeRegisterChange(Decoder &decoder) {
  constexpr int64_t kGrain = 8, kLeast = 24, kMost = 256;
  decoder.instruction.pipe = Pipe::Control;
  bool takes = decoder.expectAny({"inc", "dec"}) == "inc";
  decoder.expectSyncAligned();
  decoder.takeType({"u32"});
  int64_t count = decoder.immediate();
  if (count % kGrain || count < kLeast || count > kMost)
    decoder.reject("the number of registers must be a multiple of 8 from 24 to 256");
  return [=](Warp &warp, LaneMask lanes) {
    std::optional<unsigned> start = warp.block.plan.kernel.syntax->maxRegisters;
    if (!start || !warp.gatherWholeWarp(lanes))
      return;
    int64_t owned = *start + warp.state.extraRegisters, change = count - owned;
    if (takes ? change < 0 : change > 0)
      warp.fault(0, "setmaxnreg cannot " + llvm::Twine(takes ? "raise " : "lower ") +
                        llvm::Twine(owned) + " registers to " + llvm::Twine(count));
    if (change > warp.block.spareRegisters)
      return warp.stall(lanes, "registers that no other warp has given up");
    warp.block.spareRegisters -= change;
    warp.state.extraRegisters += change;
  };
}

/// These affect only timing and the overlap of launches.
static Action decodeHint(Decoder &decoder) {
  decoder.instruction.pipe = Pipe::Control;
  if (decoder.opcode == "griddepcontrol") {
    decoder.expectAny({"wait", "launch_dependents"});
    return doNothing();
  }
  if (decoder.opcode != "pmevent")
    decoder.takeType({"u32"});
  decoder.source(32);
  return doNothing();
}

void addControl(InstructionSet &set) {
  set.add({"bra"}, decodeBranch);
  set.add({"brx"}, decodeIndexedBranch);
  set.add({"call"}, decodeCall);
  set.add({"ret", "exit"}, decodeReturn);
  set.add({"trap", "brkpt"}, decodeTrap);
  set.add({"setmaxnreg"}, decodeRegisterChange);
  set.add({"nanosleep", "pmevent", "griddepcontrol"}, decodeHint);
}

} // namespace ridge::emulator
