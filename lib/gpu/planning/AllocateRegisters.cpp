// Shares a program's registers between its producer and its consumers. All warps start with the
// same number, so the roles' numbers must average to a multiple of the grain.

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Liveness.h"
#include "lib/gpu/planning/Rings.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_ALLOCATEREGISTERS
#include "lib/gpu/Passes.h.inc"

/// Enough for the scalars of a producer, and the most that one gets for the addresses of its
/// copies.
static constexpr int kProducerRegisters = 40, kMaxProducerRegisters = 88;
static constexpr int kRegistersPerAddress = 2;
/// What the estimate must leave to spare before consumers make room for another program.
static constexpr int kSpareRegisters = 24;
static constexpr int kRegistersBesideWgmma = 32;

static int estimateProducer(RoleOp producer) {
  int most = 0;
  producer.walk([&](scf::ForOp loop) {
    int addresses = 0;
    for (AsyncCopyOp copy : loop.getOps<AsyncCopyOp>())
      addresses += getLayout(copy.getAddress()).numRegisters() / copy.getVector().getLength();
    most = std::max(most, addresses);
  });
  return std::min(kProducerRegisters + most * kRegistersPerAddress, kMaxProducerRegisters);
}

/// ptxas refuses a `wgmma` that does not fit in the registers with which the kernel starts.
static int getLeastAtStart(RoleOp consumers, const CompileOptions &options) {
  int least = 0;
  consumers.walk([&](AsyncDotOp dot) {
    DotShape shape(dot.getType().getShape(), dot.getRhs().getType().getTile().getDimSize(0));
    least = std::max<int>(least, getAsyncDotColumns(shape, getLayout(dot), options) / 2 +
                                     kRegistersBesideWgmma);
  });
  return least;
}

/// The registers with which each thread starts if `programs` share an SM.
static int getStart(RoleOp consumers, int programs, const CompileOptions &options) {
  const SmLimits &sm = getArchitecture(options).sm;
  int limit = getRegisterLimit(sm, programs * (consumers.getNumWarps() + kWarpsPerGroup));
  return llvm::alignDown(options.maxRegisters ? std::min(limit, options.maxRegisters) : limit,
                         sm.registerGrain);
}

/// What a thread of the consumers has once the producer has given up all that it can.
static int getShare(RoleOp consumers, int programs, const CompileOptions &options) {
  const SmLimits &sm = getArchitecture(options).sm;
  int start = getStart(consumers, programs, options);
  int groups = consumers.getNumWarps() / kWarpsPerGroup;
  int forProducer =
      llvm::alignTo(estimateProducer(cast<RoleOp>(consumers->getPrevNode())), sm.registerGrain);
  return llvm::alignDown(
      std::min(sm.maxRegistersPerThread, start + std::max(start - forProducer, 0) / groups),
      sm.registerGrain);
}

int getConsumerRegisterLimit(RoleOp consumers) {
  return getShare(consumers, /*programs=*/1, getOptions(consumers));
}

static void allocate(RoleOp producer, RoleOp consumers, const CompileOptions &options,
                     int64_t sharedBytes) {
  const SmLimits &sm = getArchitecture(options).sm;
  int groups = consumers.getNumWarps() / kWarpsPerGroup, warps = (groups + 1) * kWarpsPerGroup;
  int programs =
      std::max(computeOccupancy(sm, warps, 0, sharedBytes,
                                getTensorMemoryColumns(consumers->getParentOfType<ModuleOp>()))
                   .programs,
               1);
  int needed = estimateRegisters(consumers) + kSpareRegisters;
  int least = getLeastAtStart(consumers, options);
  while (programs > 1 && (getShare(consumers, programs, options) < needed ||
                          getStart(consumers, programs, options) < least))
    --programs;
  int start = getStart(consumers, programs, options),
      share = getShare(consumers, programs, options);
  auto ifShared = [&](unsigned count) {
    return share > start ? std::optional(count) : std::nullopt;
  };
  consumers.setRegisters(ifShared(share));
  producer.setRegisters(ifShared(start - (share - start) * groups));
}

namespace {
struct AllocateRegisters : impl::AllocateRegistersBase<AllocateRegisters> {
  void runOnOperation() override {
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      if (auto roles = llvm::to_vector(kernel.getOps<RoleOp>()); roles.size() == 2)
        allocate(roles.front(), roles.back(), getOptions(kernel), getSharedBytes(getOperation()));
  }
};
} // namespace

} // namespace ridge::gpu
