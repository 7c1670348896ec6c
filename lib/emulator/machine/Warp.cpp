#include "lib/emulator/machine/Warp.h"

#include "lib/emulator/machine/Block.h"

#include <cstring>

namespace ridge::emulator {

/// Lanes give way after this many backward jumps, in case they spin on what another thread does.
static constexpr unsigned kLoopBudget = 1024;
static constexpr size_t kMaxCallDepth = 4096;
/// What a register holds before its first write: a NaN, and no valid address.
static constexpr uint64_t kPoison = 0x7FF7'DEAD'7FF7'FFADu;

Warp::Warp(Block &block, unsigned index)
    : block(block), index(index), id(block.rank * block.place.numWarps() + index),
      kernel(block.plan.kernel) {}

void Warp::reset() {
  LaneValues poisoned;
  poisoned.fill(kPoison);
  registers.assign(kernel.numRows, poisoned);
  for (auto [row, bits] : kernel.constants)
    registers[row].fill(bits);
  for (auto [row, address] : kernel.sharedAddresses)
    registers[row].fill(address + (block.rank << kRankShift));

  ThreadPlace place = block.place;
  live =
      llvm::maskTrailingOnes<LaneMask>(std::min(kWarpSize, block.numThreads() - index * kWarpSize));
  for (unsigned lane : EachLane{live}) {
    place.thread = index * kWarpSize + lane;
    for (auto [row, read] : kernel.specialRegisters)
      registers[row][lane] = read(place);
    stacks[lane].memory.clear();
    stacks[lane].frames.clear();
    pushFrame(lane, kernel.functions.at(kernel.entryIndex));
  }
  pcs.fill(0);
  inCall = 0;
  state = {};
  if (kernel.usesWgmma)
    wgmma.reset(kernel.numRows);
}

LaneMask Warp::select(Predicate predicate) const {
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    lanes |= (registers[predicate.row][lane] & 1) << lane;
  return predicate.isNegated ? ~lanes : lanes;
}

void Warp::fault(unsigned lane, const llvm::Twine &message) const {
  block.reporter.fault(site(lane), message);
}

bool Warp::takeTurn() {
  bool hasMoved = false;
  stalled = state.timedOut = 0;
  loopBudget = kLoopBudget;
  // Lanes in a call go first, so that those that skipped it wait for them.
  while (LaneMask ready = live & ~stalled)
    hasMoved |= runLowest(ready & inCall ? ready & inCall : ready);
  return hasMoved;
}

bool Warp::runLowest(LaneMask ready) {
  Pc meeting = kernel.code.size();
  currentPc = meeting;
  for (unsigned lane : EachLane{ready})
    currentPc = std::min(currentPc, pcs[lane]);
  LaneMask active = 0;
  for (unsigned lane : EachLane{live}) {
    active |= pcs[lane] == currentPc ? laneBit(lane) : 0;
    meeting = pcs[lane] > currentPc ? std::min(meeting, pcs[lane]) : meeting;
  }
  stalled &= ~active;
  redirected = refused = 0;

  bool watchesWgmma = kernel.usesWgmma && block.plan.checksOrdering;
  Pc start = currentPc;
  for (; currentPc < meeting && !redirected; ++currentPc) {
    const Instruction &instruction = kernel.code[currentPc];
    LaneMask lanes = instruction.guard ? active & select(*instruction.guard) : active;
    if (lanes && watchesWgmma)
      wgmma.observe(instruction, site(firstLane(lanes)), block.reporter);
    if (instruction.sync >= Sync::Atomic && block.programOrder)
      block.programOrder->reach(index, currentPc, lanes);
    if (lanes)
      instruction.run(*this, lanes);
    if (refused == active)
      return currentPc != start;
    Tally &tally = block.tallies[currentPc];
    ++tally.issues;
    tally.lanes += lanes == kAllLanes && !refused ? kWarpSize : std::popcount(lanes & ~refused);
    ++state.numInstructions;
  }
  for (unsigned lane : EachLane{active & ~redirected})
    pcs[lane] = currentPc;
  return true;
}

void Warp::redirect(LaneMask lanes, Pc target) {
  redirected |= lanes;
  for (unsigned lane : EachLane{lanes})
    pcs[lane] = target;
}

void Warp::jump(LaneMask lanes, Pc target) {
  redirect(lanes, target);
  if (target <= currentPc && --loopBudget == 0) {
    loopBudget = kLoopBudget;
    stalled |= lanes;
  }
}

void Warp::stall(LaneMask lanes, const char *reason) {
  redirect(lanes, currentPc);
  stalled |= lanes;
  refused |= lanes;
  for (unsigned lane : EachLane{lanes})
    reasons[lane] = reason;
}

void Warp::exit(LaneMask lanes) {
  redirected |= lanes;
  live &= ~lanes;
  state.bulkStores.waitForFirst(lanes, state.bulkStores.numIssued(),
                                [](const auto &complete) { complete(); });
}

bool Warp::gather(LaneMask lanes, LaneMask members, const char *reason) {
  if ((members & live & ~lanes) == 0)
    return true;
  stall(lanes, reason);
  return false;
}

bool Warp::gatherWholeWarp(LaneMask lanes) {
  if (live != kAllLanes)
    fault(firstLane(lanes), "this instruction needs all 32 threads of a warp, but only " +
                                llvm::Twine(std::popcount(live)) + " are running");
  return gather(lanes, kAllLanes, "the rest of its warp, which has diverged");
}

void Warp::pushFrame(unsigned lane, const Function &function) {
  std::vector<std::byte> &memory = stacks[lane].memory;
  uint64_t base = llvm::alignTo(memory.size(), function.frameAlignment);
  if (base + function.frameBytes > kMaxLocalBytes || stacks[lane].frames.size() > kMaxCallDepth)
    fault(lane, "stack overflow");
  memory.resize(base + function.frameBytes, std::byte{0xFF});
  for (auto [row, offset] : function.locals)
    registers[row][lane] = base + offset;
}

std::byte *Warp::storageOf(unsigned lane, Slot slot) {
  uint64_t &value = registers[slot.row][lane];
  if (!slot.isInMemory)
    return reinterpret_cast<std::byte *>(&value);
  if (value + slot.bytes > stacks[lane].memory.size())
    fault(lane, "a call's operands must be declared in the calling function");
  return &stacks[lane].memory[value];
}

llvm::SmallVector<std::byte, 64> Warp::readSlots(unsigned lane, llvm::ArrayRef<Slot> slots) {
  llvm::SmallVector<std::byte, 64> values;
  for (Slot slot : slots)
    llvm::append_range(values, llvm::ArrayRef(storageOf(lane, slot), slot.bytes));
  return values;
}

void Warp::writeSlots(unsigned lane, llvm::ArrayRef<Slot> slots, llvm::ArrayRef<std::byte> values) {
  size_t expected = 0;
  for (Slot slot : slots)
    expected += slot.bytes;
  if (expected != values.size())
    fault(lane, "the call's operands do not match the function's declaration");
  for (Slot slot : slots) {
    std::memcpy(storageOf(lane, slot), values.data(), slot.bytes);
    values = values.drop_front(slot.bytes);
  }
}

void Warp::call(unsigned lane, const Function &callee, llvm::ArrayRef<Slot> arguments,
                llvm::ArrayRef<Slot> results) {
  Stack &stack = stacks[lane];
  llvm::SmallVector<std::byte, 64> values = readSlots(lane, arguments);
  Stack::Frame frame{&callee, currentPc, results, stack.memory.size()};
  if (llvm::any_of(stack.frames, [&](const auto &outer) { return outer.function == &callee; }))
    for (Row row : callee.registers)
      frame.savedRegisters.push_back(registers[row][lane]);
  stack.frames.push_back(std::move(frame));

  pushFrame(lane, callee);
  writeSlots(lane, callee.parameters, values);
  inCall |= laneBit(lane);
  jump(laneBit(lane), callee.entry);
}

void Warp::returnFromCall(unsigned lane) {
  Stack &stack = stacks[lane];
  if (stack.frames.empty())
    return exit(laneBit(lane));
  Stack::Frame frame = std::move(stack.frames.back());
  stack.frames.pop_back();

  llvm::SmallVector<std::byte, 64> values = readSlots(lane, frame.function->results);
  stack.memory.resize(frame.outerBytes);
  for (auto [saved, row] : llvm::zip_first(frame.savedRegisters, frame.function->registers))
    registers[row][lane] = saved;
  writeSlots(lane, frame.results, values);
  if (stack.frames.empty())
    inCall &= ~laneBit(lane);
  redirect(laneBit(lane), frame.caller + 1);
}

} // namespace ridge::emulator
