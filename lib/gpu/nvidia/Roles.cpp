// The branch to each role, `setmaxnreg`, and the named barriers within a role.

#include "lib/analysis/Nesting.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

/// Barrier 0 is the whole block's, each of its 8 warp groups may start a role with one of its own,
/// and then come the two at which warp groups wait for their turn.
static constexpr int kFirstRoleBarrier = 1, kFirstTurnBarrier = 9;

static void meet(NvidiaLowering &b, StringRef instruction, Value barrier) {
  b.ptx(instruction + " $0, " + Twine(b.block.size()) + ";", "r,~{memory}", {}, barrier);
}

void NvidiaLowering::barrier() {
  if (!role)
    make<NVVM::Barrier0Op>();
  else
    ptx(llvm::formatv("bar.sync {0}, {1};",
                      kFirstRoleBarrier + role.getFirstWarp() / kWarpsPerGroup, block.size()),
        "~{memory}", {}, {});
}

/// The number of this thread's warp or warp group within the block or the role.
static Value getNumber(NvidiaLowering &b, int warps) {
  return b.applyToWarp(
      BitMatrix::of(b.block.size(), [&](Bits bit) { return bit / (warps * b.block.warpSize); }));
}

void lower(NvidiaLowering &b, TakeTurnOp) {
  meet(b, "bar.sync", b.add(getNumber(b, kWarpsPerGroup), b.i32(kFirstTurnBarrier)));
}

void lower(NvidiaLowering &b, PassTurnOp) {
  meet(b, "bar.arrive", b.subtract(b.i32(kFirstTurnBarrier + 1), getNumber(b, kWarpsPerGroup)));
}

/// The first warp group has the first turn, and takes back the one that the second passes last.
static void lowerBody(NvidiaLowering &b, RoleOp op) {
  bool takesTurns = containsOp<TakeTurnOp>(op);
  auto inGroup = [&](int group, StringRef instruction) {
    if (takesTurns)
      b.when(b.compare(ICmpPredicate::eq, getNumber(b, kWarpsPerGroup), b.i32(group)),
             [&] { meet(b, instruction, b.i32(kFirstTurnBarrier)); });
  };
  startRings(b, op);
  inGroup(1, "bar.arrive");
  b.lowerBlock(*op.getBody());
  inGroup(0, "bar.sync");
  // The PTX manual does not say that a thread's copies, and their arrivals, outlive it.
  if (containsOp<AsyncArriveOp>(op)) {
    b.make<NVVM::CpAsyncCommitGroupOp>();
    b.make<NVVM::CpAsyncWaitGroupOp>(0);
  }
}

static void setRegisters(NvidiaLowering &b, RoleOp op) {
  std::optional<int> start = getLaunchRegisters(op->getParentOfType<func::FuncOp>());
  if (!start || std::cmp_equal(*start, *op.getRegisters()))
    return;
  b.requirePtx(80, /*isArchSpecific=*/true);
  b.make<NVVM::SetMaxRegisterOp>(*op.getRegisters(), std::cmp_less(*start, *op.getRegisters())
                                                         ? NVVM::SetMaxRegisterAction::increase
                                                         : NVVM::SetMaxRegisterAction::decrease);
}

/// Each role but the last returns. The last is left for the kernel's end to close, because ptxas
/// can only give the roles their own registers if their code never joins.
void lower(NvidiaLowering &b, RoleOp op) {
  Value warp = b.subtract(getNumber(b, 1), b.i32(op.getFirstWarp()));
  auto goOnIfBelow = [&](int count, Block *otherwise) {
    Block *next = b.appendBlock();
    b.make<LLVM::CondBrOp>(b.compare(ICmpPredicate::ult, warp, b.i32(count)), next, otherwise);
    b.setInsertionPointToEnd(next);
  };
  int reserved = op.getReservedWarps();
  bool isLast = !isa<RoleOp>(op->getNextNode());
  Block *others = isLast ? nullptr : b.appendBlock(), *exit = b.appendBlock();
  OpBuilder ending = OpBuilder::atBlockEnd(exit);
  LLVM::ReturnOp::create(ending, b.getLoc(), ValueRange());
  if (!isLast)
    goOnIfBelow(reserved, others);
  setRegisters(b, op);
  if (std::cmp_less(op.getNumWarps(), reserved))
    goOnIfBelow(op.getNumWarps(), exit);

  ThreadBuilder::Threads all = b.narrowThreads(op.getNumWarps());
  b.role = op;
  if (op.getFirstWarp() != 0)
    acquireTensorMaps(b);
  lowerBody(b, op);
  if (isLast) {
    if (exit->hasNoPredecessors())
      exit->erase();
    return;
  }
  releaseTensorMaps(b);
  b.make<LLVM::BrOp>(exit);
  b.role = nullptr;
  b.restoreThreads(all);
  b.setInsertionPointToEnd(others);
}

} // namespace ridge::gpu
