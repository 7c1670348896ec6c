// Shares a program's registers between its consumers and the roles that help them. All warps start
// with the same number, so the roles' numbers must average to a multiple of the grain.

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
/// No loop with a dot does with fewer, beside its accumulators.
static constexpr int kRegistersBesideSums = 16;

static int estimateHelper(RoleOp helper) {
  int most = 0;
  helper.walk([&](scf::ForOp loop) {
    int addresses = 0;
    for (AsyncCopyOp copy : loop.getOps<AsyncCopyOp>())
      addresses += getLayout(copy.getAddress()).numRegisters() / copy.getVector().getLength();
    // Each instruction of a gather needs its own copy of its rows' numbers, for each panel.
    for (TmaGatherOp gather : loop.getOps<TmaGatherOp>())
      addresses += getLayout(gather.getRows()).numRegisters() *
                   gather.getMemDesc().getType().getTile().getDimSize(1) /
                   gather.getMap().getBoxColumns();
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

static int countWarps(RoleOp consumers) {
  return countRoleWarps(consumers->getParentOfType<func::FuncOp>());
}

/// The registers with which each thread starts if `programs` share an SM.
static int getStart(RoleOp consumers, int programs, const CompileOptions &options) {
  const SmLimits &sm = getArchitecture(options).sm;
  int limit = getRegisterLimit(sm, programs * countWarps(consumers));
  return llvm::alignDown(options.maxRegisters ? std::min(limit, options.maxRegisters) : limit,
                         sm.registerGrain);
}

/// What a thread of a helper keeps of the `start` that it has.
static int getKept(RoleOp helper, int start, const SmLimits &sm) {
  return std::min<int>(start, llvm::alignTo(estimateHelper(helper), sm.registerGrain));
}

/// What a thread of the consumers has once the helpers have given up all that they can.
static int getShare(RoleOp consumers, int programs, const CompileOptions &options) {
  const SmLimits &sm = getArchitecture(options).sm;
  int start = getStart(consumers, programs, options), spare = 0;
  for (RoleOp role : consumers->getBlock()->getOps<RoleOp>())
    if (role != consumers)
      spare += start - getKept(role, start, sm);
  int groups = consumers.getNumWarps() / kWarpsPerGroup;
  return llvm::alignDown(std::min(sm.maxRegistersPerThread, start + spare / groups),
                         sm.registerGrain);
}

int getConsumerRegisterLimit(RoleOp consumers) {
  return getShare(consumers, /*programs=*/1, getOptions(consumers));
}

static void allocate(MutableArrayRef<RoleOp> roles, const CompileOptions &options,
                     int64_t sharedBytes) {
  const SmLimits &sm = getArchitecture(options).sm;
  RoleOp consumers = roles.back();
  int groups = consumers.getNumWarps() / kWarpsPerGroup, warps = countWarps(consumers);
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
  // The producer comes first, and so keeps what the consumers cannot take.
  int owed = (share - start) * groups;
  for (RoleOp helper : llvm::reverse(roles.drop_back())) {
    int given = std::min(owed, start - getKept(helper, start, sm));
    helper.setRegisters(ifShared(start - given));
    owed -= given;
  }
}

/// The words that each thread holds of the sum of `dot`, or of all the sums that its loop carries.
static int countAccumulators(Operation *dot) {
  auto countWords = [](Value tile) -> int {
    return getLayout(tile).numRegisters() * getElementBytes(tile.getType()) / layout::kWordBytes;
  };
  int carried = 0;
  if (auto loop = dyn_cast<scf::ForOp>(dot->getParentOp()))
    for (Value variable : loop.getRegionIterArgs())
      if (getShape(variable.getType()).size() > 1 && getElementTypeOrSelf(variable).isF32())
        carried += countWords(variable);
  return std::max(carried, countWords(dot->getResult(0)));
}

static void remarkOnSpills(func::FuncOp kernel, const CompileOptions &options) {
  int limit = getRegisterLimit(getArchitecture(options).sm,
                               std::max(options.numWarps, countRoleWarps(kernel)));
  limit = options.maxRegisters ? std::min(limit, options.maxRegisters) : limit;
  kernel.walk([&](Operation *op) {
    if (!isa<DotOp, MmaOp, AsyncDotOp>(op))
      return WalkResult::advance();
    auto role = op->getParentOfType<RoleOp>();
    int registers = role ? role.getRegisters().value_or(limit) : limit;
    if (countAccumulators(op) + kRegistersBesideSums <= registers)
      return WalkResult::advance();
    emitRemark(op->getLoc()) << "this dot's sums will spill: they take " << countAccumulators(op)
                             << " registers of each thread, which has " << registers
                             << "; make the blocks smaller, or raise num_warps"
                             << (options.maxRegisters ? " or maxnreg" : "");
    return WalkResult::interrupt();
  });
}

namespace {
struct AllocateRegisters : impl::AllocateRegistersBase<AllocateRegisters> {
  void runOnOperation() override {
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>()) {
      CompileOptions options = getOptions(kernel);
      if (auto roles = llvm::to_vector(kernel.getOps<RoleOp>()); roles.size() > 1)
        allocate(roles, options, getSharedBytes(getOperation()));
      remarkOnSpills(kernel, options);
    }
  }
};
} // namespace

} // namespace ridge::gpu
