#include "lib/gpu/BlockSummary.h"

#include "dialect/gpu/TensorMemory.h"
#include "lib/analysis/Access.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AsyncLoads.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Exchange.h"

#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;

namespace ridge::gpu {

ModuleOp cloneWithOrigins(ModuleOp original) {
  IRMapping mapping;
  auto clone = cast<ModuleOp>(original->clone(mapping));
  for (auto [op, copy] : mapping.getOperationMap())
    copy->setLoc(OpaqueLoc::get(op, op->getLoc()));
  return clone;
}

static Operation *getOrigin(Operation *op) {
  return OpaqueLoc::getUnderlyingLocationOrNull<Operation *>(op->getLoc());
}

/// Null for a block that planning made: TMA's outer loop, and the branches on its guard.
static Block *getOrigin(Block *block) {
  Operation *end = getOrigin(block->getTerminator());
  return end && end->getName() == block->getTerminator()->getName() ? end->getBlock() : nullptr;
}

static bool isIndirect(Operation *access) {
  BackwardSliceOptions options([&](Operation *op) { return op->getBlock() == access->getBlock(); });
  options.inclusive = options.omitBlockArguments = true;
  SetVector<Operation *> slice;
  return succeeded(getBackwardSlice(access->getOperand(0), &slice, options)) &&
         llvm::any_of(slice, llvm::IsaPred<LoadOp>);
}

static int64_t getBytes(RankedTensorType tile) {
  return tile.getNumElements() * getElementBytes(tile);
}

static int64_t countWords(Value tile) {
  return getLayout(tile).numRegisters() * getElementBytes(tile.getType()) / layout::kWordBytes;
}

static int64_t countReaders(const LinearLayout &layout) {
  return 1 << std::popcount(layout.replicatedBits());
}

namespace {

/// Adds the planned ops that stem from one original block to its summary.
class Summariser {
public:
  Summariser(Block *original, BlockSummary &summary, const CompileOptions &options)
      : original(original), summary(summary), options(options), threads(getThreadBlock(options)) {}

  void add(Operation *op) {
    using Kind = CopySummary::Kind;
    // What was peeled off a loop is counted with the loop's iterations.
    if (Operation *origin = getOrigin(op);
        origin && origin->getBlock() != original && original->findAncestorOpInBlock(*origin) &&
        isa<AsyncDotOp, Tcgen05MmaOp, LocalLoadOp, LocalStoreOp, ReduceOp>(op))
      return;
    TypeSwitch<Operation *>(op)
        .Case<LoadOp, StoreOp, AtomicRMWOp, AtomicCASOp>([&](auto access) {
          addThreadCopy(op, Kind::Registers, access.getAddress(), getVector(op));
        })
        .Case([&](AsyncCopyOp copy) {
          // A copy of less than 16 bytes is charged a further pass through the banks.
          RankedTensorType tile = copy.getMemDesc().getType().getTile();
          int64_t vectors = tile.getNumElements() / copy.getVector().getLength();
          int64_t whole = vectors * layout::kMaxVectorBytes;
          if (addThreadCopy(op, Kind::CpAsync, copy.getAddress(), copy.getVector()))
            summary.sharedBytes += getBytes(tile) + (getBytes(tile) < whole ? whole : 0);
        })
        .Case([&](TmaLoadOp load) {
          llvm::for_each(load.getMemDescs(),
                         [&](Value tile) { addTmaCopy(tile.getDefiningOp(), tile); });
        })
        .Case<TmaGatherOp, TmaStoreOp>([&](auto copy) { addTmaCopy(op, copy.getMemDesc()); })
        .Case(
            [&](LocalLoadOp read) { addSharedAccess(read, read.getMemDesc(), /*isStore=*/false); })
        .Case([&](LocalStoreOp write) {
          addSharedAccess(write.getValue(), write.getMemDesc(), /*isStore=*/true);
        })
        .Case<DotOp, MmaOp, AsyncDotOp>([&](auto dot) { addDot(dot); })
        .Case([&](Tcgen05MmaOp dot) { addTcgen05Dot(dot); })
        .Case([&](TmemLoadOp load) { summary.tensorMemoryLoads += countWords(load); })
        .Case([&](TmemStoreOp store) {
          // A branch that planning made only clears the sum of a loop that is not entered.
          if (getOrigin(op->getBlock()) || !isa<scf::IfOp>(op->getParentOp()))
            summary.tensorMemoryStores += countWords(store.getValue());
        })
        .Case<ReduceOp, ScanOp>([&](auto collective) { addShuffles(op, collective.getAxis()); })
        .Case([&](ConvertLayoutOp convert) {
          if (!op->hasAttr(kScratchAttrName))
            summary.shuffles += getLayout(convert).numRegisters();
        })
        .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto convert) {
          summary.widenings[getOrigin(op)] += getLayoutOrUniform(convert).numRegisters();
        })
        .Case([&](BarrierOp) { ++summary.barriers; });
    if (auto scratch = op->getAttrOfType<ScratchAttr>(kScratchAttrName))
      addExchange(*Exchange::of(op), scratch.getBytes());
  }

private:
  /// Returns false for a copy in a pipeline's prologue, which is counted in the loop's body.
  bool addCopy(Operation *op, CopySummary copy) {
    Operation *access = getOrigin(op);
    if (!access || access->getBlock() != original || !Access::of(access))
      return false;
    copy.isIndirect = isIndirect(access);
    summary.copies[access] = copy;
    // The planned loop knows if it has lost stages.
    auto loop = op->getParentOfType<scf::ForOp>();
    if (loop && isa<scf::ForOp>(original->getParentOp()) &&
        copy.kind != CopySummary::Kind::Registers && isa<LoadOp>(access))
      summary.stages = std::max(getNumStages(loop, options), 1);
    return true;
  }

  bool addThreadCopy(Operation *op, CopySummary::Kind kind, Value address, VectorAttr vector) {
    LinearLayout layout = getLayoutOrUniform(address);
    return addCopy(op, {.kind = kind,
                        .vectors = layout.numRegisters() / vector.getLength(),
                        .vectorBytes = vector.getLength() *
                                       getElementBytes(getAccessedType(address.getType())),
                        .readers = isa<LoadOp>(op) ? countReaders(layout) : 1});
  }

  void addTmaCopy(Operation *op, Value memDesc) {
    int64_t bytes = getBytes(getMemDesc(memDesc).getType().getTile());
    if (addCopy(op,
                {CopySummary::Kind::Tma,
                 llvm::divideCeilSigned(bytes, threads.size() * int64_t{layout::kMaxVectorBytes}),
                 layout::kMaxVectorBytes}))
      summary.sharedBytes += bytes;
  }

  /// Lanes that load the same element share one access to its bank, but warps do not.
  int64_t getLoadedBytes(const LinearLayout &layout, unsigned elementBytes) const {
    return (layout.size() >> std::popcount(layout.warps().support())) * elementBytes *
           threads.numWarps;
  }

  void addOperandBytes(int64_t bytes) {
    summary.sharedBytes += bytes;
    summary.operandBytes += bytes;
  }

  void addSharedAccess(Value tile, Value memDesc, bool isStore) {
    LinearLayout layout = getLayout(tile);
    unsigned bytes = getElementBytes(tile.getType());
    bool mayUseMatrix = (!isStore || hasStmatrix(options)) && options.isEnabled("matrix-moves");
    auto access = layout::SharedAccess::plan(
        layout, getMemDesc(memDesc).getSharedLayout().getMatrix(), bytes, mayUseMatrix);
    summary.sharedAccesses += layout.numRegisters() / access.elements.size();
    addOperandBytes(isStore ? layout.size() * bytes : getLoadedBytes(layout, bytes));
  }

  void addExchange(const Exchange &exchange, int64_t scratchBytes) {
    // Each piece has a barrier between its stores and loads, and one before the next piece.
    summary.barriers += (2 << std::popcount(exchange.getPieceBits(scratchBytes))) - 1;
    for (unsigned bytes : exchange.elementBytes) {
      summary.sharedBytes += exchange.from.size() * bytes + getLoadedBytes(exchange.to, bytes);
      for (const LinearLayout *side : {&exchange.from, &exchange.to})
        summary.sharedAccesses +=
            llvm::divideCeil(side->numRegisters() * bytes, layout::kMaxVectorBytes);
    }
  }

  /// Each line that a thread has a part of takes one shuffle for each lane bit along the axis.
  void addShuffles(Operation *op, unsigned axis) {
    LinearLayout layout = getLayout(op->getOperand(0));
    Bits along = layout::getAxisBits(getShape(op->getOperand(0).getType()), axis);
    int steps = std::popcount(along & layout.lanes().support());
    summary.dependentShuffles += steps;
    summary.shuffles += steps * layout.without(along).numRegisters() * op->getNumOperands();
  }

  /// A dot has been cut along its depth, and `op` is one of the parts.
  template <typename Dot>
  void addDot(Dot op) {
    LinearLayout sum = getLayout(op.getType());
    Value rhs = op.getRhs();
    auto rhsTile = getMemDesc(rhs) ? getMemDesc(rhs).getType().getTile()
                                   : cast<RankedTensorType>(rhs.getType());
    DotShape shape(op.getType().getShape(), rhsTile.getShape().drop_back().back());
    Bits warps = sum.warps().support();
    DotSummary &dot = summary.dots[getOrigin(op)];
    dot.warpRows = shape.batches * shape.rows >> std::popcount(warps & ~shape.columnBits());
    dot.warpColumns = shape.columns >> std::popcount(warps & shape.columnBits());
    if (isa<DotOp>(*op)) {
      dot.instructions += sum.numRegisters() * shape.depth;
      return;
    }

    dot.instruction = isa<MmaOp>(*op) ? DotInstruction::Mma : DotInstruction::Async;
    dot.warpRows = std::max(dot.warpRows, kFragmentRows);
    dot.warpColumns = std::max(dot.warpColumns, kFragmentColumns);
    if constexpr (std::is_same_v<Dot, MmaOp>)
      dot.isScaled = op.getScaling().has_value();
    int64_t depthBytes = std::max(shape.depth * getElementBytes(rhsTile), kFragmentDepthBytes);
    int64_t steps = depthBytes / kFragmentDepthBytes, down = dot.warpRows / kFragmentRows;
    int64_t columns = isa<MmaOp>(*op) ? kFragmentColumns : getAsyncDotColumns(shape, sum, options);
    dot.dependentSteps += steps;
    dot.instructions += steps * down * (dot.warpColumns / columns);
    // `wgmma` reads its operands from shared memory itself, the rhs once for the whole warp group.
    if (getMemDesc(op.getLhs()))
      addOperandBytes(dot.warpRows * depthBytes * threads.numWarps);
    if (getMemDesc(rhs))
      addOperandBytes(down * dot.warpColumns * depthBytes * threads.numWarps / kWarpsPerGroup);
  }

  /// One thread starts it for the whole program, so each warp is charged an equal share of the
  /// tile.
  void addTcgen05Dot(Tcgen05MmaOp op) {
    auto sum = cast<RankedTensorType>(op.getSum());
    RankedTensorType rhs = op.getRhs().getType().getTile();
    DotShape shape(sum.getShape(), rhs.getDimSize(0));
    int64_t depthBytes = shape.depth * getElementBytes(rhs),
            steps = depthBytes / kFragmentDepthBytes;
    int64_t down = llvm::divideCeil(shape.rows, kTensorMemoryLanes);
    int64_t across = shape.columns / getAsyncDotColumns(shape, getLayout(sum), options);
    // With 64 rows, half of each tensor core is idle.
    summary.dots[getOrigin(op)] = {.instruction = DotInstruction::Async,
                                   .warpRows = down * kTensorMemoryLanes / threads.numWarps,
                                   .warpColumns = shape.columns,
                                   .instructions = steps * down * across,
                                   .dependentSteps = steps,
                                   .isScaled = op.getScaling().has_value(),
                                   .hasIssuer = isInHelperRole(op)};
    if (auto turn = op.getStage() ? op.getStage().getDefiningOp<RingWaitOp>() : nullptr) {
      int length = turn.getMbarriers().getDefiningOp<LocalAllocOp>().getStages();
      summary.accumulators = summary.accumulators ? std::min(summary.accumulators, length) : length;
    }
    addOperandBytes((down * rhs.getDimSize(1) + (op.getLhs() ? across * shape.rows : 0)) *
                    depthBytes);
  }

  Block *original;
  BlockSummary &summary;
  const CompileOptions &options;
  ThreadBlock threads;
};

} // namespace

BlockSummaries summariseBlocks(ModuleOp planned) {
  CompileOptions options = getOptions(planned);
  BlockSummaries summaries;
  planned.walk([&](Block *block) {
    if (block == planned.getBody())
      return;
    Block *outer = block;
    while (!getOrigin(outer))
      outer = outer->getParentOp()->getBlock();
    Summariser summariser(getOrigin(outer), summaries[getOrigin(outer)], options);
    // The rest of a helper's work is off the consumers' path, and TMA's fallback does not run.
    bool isHelper = isInHelperRole(block->getTerminator());
    if (isHelper && !block->getOps<FallbackArriveOp>().empty())
      return;
    summaries[getOrigin(outer)].hasProducer |= !block->getOps<RingWaitOp>().empty();
    for (Operation &op : *block)
      if (!isHelper || isa<AsyncCopyOp, TmaLoadOp, TmaGatherOp, Tcgen05MmaOp>(op))
        summariser.add(&op);
  });
  planned.walk([&](LoadOp load) {
    Operation *access = getOrigin(load);
    if (!access)
      return;
    auto &copies = summaries[access->getBlock()].copies;
    if (auto copy = copies.find(access);
        copy != copies.end() && copy->second.kind == CopySummary::Kind::CpAsync)
      copy->second.prologueReaders = countReaders(getLayoutOrUniform(load.getAddress()));
  });
  return summaries;
}

} // namespace ridge::gpu
