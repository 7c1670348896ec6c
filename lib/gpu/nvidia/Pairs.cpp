// How the two blocks of a pair meet for each dot.
//
// The first block, the *leader*, issues the dot for both, once the other has said that its operands
// and its accumulator are ready. Each then signals the other, round a ring of mbarriers that both
// have. The second block waits for the answer to the signal of one round before, which keeps it
// from getting a whole phase ahead, and else never holds it up. Everything else stays within a
// block, so a pair works however its stages are filled and whichever role starts its dots.

#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

static constexpr int kRingLength = PairJoinOp::kRingLength;

static void signalOther(NvidiaLowering &b, Value number, Value predicate) {
  b.ptx("{\n\t.reg .b32 other;\n\tmapa.shared::cluster.u32 other, $0, $1;\n"
        "\t@$2 mbarrier.arrive.shared::cluster.b64 _, [other];\n\t}",
        "r,r,b,~{memory}", {},
        {getMbarrier(b, b.pair.mbarriers, number), b.flip(getRank(b), 1), predicate});
}

void lower(NvidiaLowering &b, PairJoinOp op) {
  b.pair = {op.getMbarriers(), b.allocateLocal(b.getI32Type())};
  b.make<LLVM::StoreOp>(b.i32(0), b.pair.numDots);
  SmallVector<Value> mbarriers;
  for (int number = 0; number < PairJoinOp::kNumMbarriers; ++number)
    mbarriers.push_back(getMbarrier(b, op.getMbarriers(), b.i32(number)));
  initialiseForCluster(b, mbarriers);
}

void inLeader(NvidiaLowering &b, function_ref<void()> issue) {
  if (!b.pair.mbarriers)
    return inOneThread(b, /*condition=*/nullptr, issue);
  Value count = b.make<LLVM::LoadOp>(b.getI32Type(), b.pair.numDots), rank = getRank(b);
  b.make<LLVM::StoreOp>(b.add(count, b.i32(1)), b.pair.numDots);
  inOneThread(b, /*condition=*/nullptr, [&] {
    bool isIssuer = b.role && b.role.getFirstWarp() != 0;
    Value number = b.add(b.mask(count, kRingLength - 1), b.i32(isIssuer * kRingLength));
    Value round = b.make<LLVM::LShrOp>(count, b.i32(llvm::Log2_32(kRingLength)));
    b.ptx("tcgen05.fence::after_thread_sync;\n\ttcgen05.fence::before_thread_sync;", "~{memory}",
          {}, {});
    waitForPhase(b, b.pair.mbarriers, number, b.mask(b.subtract(round, rank), 1));
    signalOther(b, number, b.integer(b.getI1Type(), 1));
    b.when(b.compare(ICmpPredicate::eq, rank, b.i32(0)), issue);
  });
}

void meetOtherBlock(NvidiaLowering &b) {
  if (!b.pair.mbarriers)
    return;
  Value last = b.i32(PairJoinOp::kNumMbarriers - 1);
  signalOther(b, last, b.areClear(b.block.warpSize - 1));
  waitForPhase(b, b.pair.mbarriers, last, b.i32(0));
}

} // namespace ridge::gpu
