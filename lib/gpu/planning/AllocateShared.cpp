#include "lib/gpu/planning/AllocateShared.h"

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/Exchange.h"
#include "lib/gpu/planning/Liveness.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_ALLOCATESHARED
#include "lib/gpu/Passes.h.inc"

/// An exchange may always have this much for each thread, which is too little to limit occupancy
/// before the registers do. The total stays within what a kernel gets without opting in to more.
static constexpr int64_t kScratchBytesPerThread = 64;
static constexpr int64_t kMaxOwnScratchBytes = 32 * 1024;
/// Two exchanges in a row that are this small get separate memory, so that the second needs no
/// barrier before it writes.
static constexpr int64_t kSmallScratchBytes = 1024;

static int64_t getLimit(func::FuncOp kernel) {
  return getArchitecture(getOptions(kernel)).sm.maxSharedBytesPerProgram;
}

namespace {

class Allocator {
public:
  explicit Allocator(func::FuncOp kernel)
      : kernel(kernel), timeline(kernel), limit(getLimit(kernel)) {}

  /// Returns the bytes used.
  int64_t run() {
    placeBuffers();
    placeScratch();
    return peak;
  }

private:
  struct Area {
    Timeline::Interval life;
    int64_t begin, end;
  };

  int64_t findRoom(Timeline::Interval life, int64_t bytes, int64_t alignment) const {
    int64_t offset = 0;
    for (const Area &area : areas)
      if (area.life.overlaps(life) && area.begin < offset + bytes && offset < area.end)
        offset = llvm::alignTo(area.end, alignment);
    return offset;
  }

  int64_t place(Timeline::Interval life, int64_t bytes, int64_t alignment) {
    int64_t offset = findRoom(life, bytes, alignment);
    areas.insert(
        llvm::partition_point(areas, [&](const Area &area) { return area.begin < offset; }),
        {life, offset, offset + bytes});
    peak = std::max(peak, offset + bytes);
    return offset;
  }

  void placeBuffers() {
    std::multimap<int64_t, LocalAllocOp, std::greater<>> bySize;
    kernel.walk([&](LocalAllocOp buffer) { bySize.emplace(buffer.getBytes(), buffer); });
    for (LocalAllocOp buffer : llvm::make_second_range(bySize))
      buffer.setOffset(place(getLife(buffer), buffer.getBytes(), buffer.getAlignment()));
  }

  /// The mbarriers of a ring or a mailbox are never invalidated. A ring's tiles are free after
  /// their last read, since the consumers come last in the text and have then waited for every
  /// copy. A map is drafted by one warp, which waits for no other.
  Timeline::Interval getLife(LocalAllocOp buffer) const {
    auto keeps = [&](Operation *user) {
      auto wait = dyn_cast<RingWaitOp>(user);
      return (wait && wait.getMbarriers() == buffer) ||
             isa<ClusterJoinOp, PairJoinOp, MakeTensorMapOp>(user);
    };
    return llvm::any_of(buffer->getUsers(), keeps)
               ? timeline.of(kernel)
               : timeline.of(buffer.getResult(), llvm::IsaPred<MemDescOp>);
  }

  /// An op of a helper may run at any time in the life of the consumers.
  Timeline::Interval getLifeOfScratch(Operation *op) const {
    return timeline.of(isInHelperRole(op) ? kernel : op);
  }

  /// The most that an exchange during `life` should take.
  int64_t getBudget(Timeline::Interval life, int64_t threads) const {
    int64_t budget = std::min(threads * kScratchBytesPerThread, kMaxOwnScratchBytes);
    while (findRoom(life, 2 * budget, layout::kMaxVectorBytes) + 2 * budget <= peak)
      budget *= 2;
    while (budget > kSmallScratchBytes && peak <= limit &&
           findRoom(life, budget, layout::kBankRowBytes) + budget > limit)
      budget /= 2;
    return budget;
  }

  void placeScratch() {
    SmallVector<std::pair<Operation *, Exchange>, 0> exchanges;
    kernel.walk([&](Operation *op) {
      if (std::optional<Exchange> exchange = Exchange::of(op))
        exchanges.emplace_back(op, *exchange);
    });
    for (size_t i = 0; i < exchanges.size(); ++i) {
      auto &[op, exchange] = exchanges[i];
      Timeline::Interval life = getLifeOfScratch(op);
      int64_t budget = getBudget(life, exchange.from.threads().size());
      int64_t bytes = exchange.getBytes(exchange.getPieceBits(budget));
      if (i + 1 < exchanges.size() && isSmall(exchange) && isSmall(exchanges[i + 1].second))
        life.last = std::max(life.last, timeline.of(exchanges[i + 1].first).last);
      int64_t offset = place(
          life, bytes, std::min<int64_t>(std::bit_floor<uint64_t>(bytes), layout::kBankRowBytes));
      op->setDiscardableAttr(kScratchAttrName, ScratchAttr::get(op->getContext(), offset, bytes));
    }
  }

  static bool isSmall(const Exchange &exchange) {
    return exchange.getBytes(0) <= kSmallScratchBytes;
  }

  func::FuncOp kernel;
  Timeline timeline;
  int64_t limit;
  /// By their offsets.
  SmallVector<Area> areas;
  int64_t peak = 0;
};

/// `tcgen05.alloc` blocks until the SM has the columns, and the blocks of a cluster wait for each
/// other while they hold theirs. Two clusters on the same SMs could thus each hold what the other
/// waits for. So such a block takes as large a share of the SM's shared memory as of its tensor
/// memory, and is not started until its columns fit beside those of other clusters.
int64_t getLeastBytes(func::FuncOp kernel) {
  int columns = getTensorMemoryColumns(kernel->getParentOfType<ModuleOp>());
  if (columns == 0 || llvm::none_of(kernel.front(), llvm::IsaPred<ClusterJoinOp, PairJoinOp>))
    return 0;
  const SmLimits &sm = getArchitecture(getOptions(kernel)).sm;
  return sm.sharedBytes / (sm.tensorMemoryColumns / columns) - sm.reservedSharedBytes;
}

struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    if (failed(checkLayouts(getOperation())))
      return signalPassFailure();
    int64_t bytes = 0;
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      bytes = std::max({bytes, Allocator(kernel).run(), getLeastBytes(kernel)});
    getOperation()->setDiscardableAttr(GpuDialect::SharedBytesAttrHelper::getNameStr(),
                                       Builder(&getContext()).getI64IntegerAttr(bytes));
  }
};

} // namespace

bool changeIfItFits(func::FuncOp kernel, function_ref<void()> change) {
  OwningOpRef<func::FuncOp> before = kernel.clone();
  change();
  if (Allocator(kernel).run() > getLimit(kernel)) {
    kernel.getBody().takeBody(before->getBody());
    return false;
  }
  kernel.walk([](Operation *op) {
    op->removeDiscardableAttr(kScratchAttrName);
    if (auto buffer = dyn_cast<LocalAllocOp>(op))
      buffer.setOffset(std::nullopt);
  });
  return true;
}

int countProgramsAfter(func::FuncOp kernel, function_ref<void()> change) {
  OwningOpRef<func::FuncOp> before = kernel.clone();
  change();
  CompileOptions options = getOptions(kernel);
  const SmLimits &sm = getArchitecture(options).sm;
  int registers = std::min(estimateRegisters(kernel), getRegisterLimit(sm, options.numWarps));
  Occupancy occupancy = computeOccupancy(sm, options.numWarps, registers, Allocator(kernel).run());
  kernel.getBody().takeBody(before->getBody());
  return occupancy.programs;
}

bool hasTooManyStages(Operation *pipelined) {
  DenseSet<Value> inWholeWords;
  pipelined->walk([&](Operation *op) {
    TypeSwitch<Operation *>(op).Case<AsyncCopyOp, FallbackLoadOp>([&](auto copy) {
      MemDescOp memDesc = getMemDesc(copy.getMemDesc());
      if (copy.getVector().getUniform() * getElementBytes(memDesc.getType().getTile()) >=
          layout::kWordBytes)
        inWholeWords.insert(memDesc.getBuffer());
    });
  });
  int64_t most = 0;
  pipelined->walk([&](scf::ForOp loop) {
    DenseSet<Value> left = inWholeWords;
    int64_t bytes = 0;
    for (MemDescOp memDesc : loop.getOps<MemDescOp>())
      bytes += left.erase(memDesc.getBuffer()) ? memDesc.getAlloc().getBytes() : 0;
    most = std::max(most, bytes);
  });
  return most > getArchitecture(getOptions(pipelined)).sm.maxSharedBytesPerProgram;
}

} // namespace ridge::gpu
