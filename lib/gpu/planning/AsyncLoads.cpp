#include "lib/gpu/planning/AsyncLoads.h"

#include "dialect/ridge/CacheHints.h"
#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/Induction.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AlignmentRemarks.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Exchange.h"
#include "lib/gpu/planning/LayoutSolver.h"
#include "lib/gpu/planning/SharedBuffers.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::gpu {

static IntegerAttr getOwnStages(scf::ForOp loop) {
  return loop->getAttrOfType<IntegerAttr>(RidgeDialect::NumStagesAttrHelper::getNameStr());
}

int getNumStages(scf::ForOp loop, const CompileOptions &options) {
  IntegerAttr own = getOwnStages(loop);
  return own ? own.getInt() : options.numStages;
}

bool mayTakeFewerStages(Operation *kernel) {
  auto isComputedOn = [](LoadOp load) {
    return reaches(load, [](OpOperand &use) {
      Operation *user = use.getOwner();
      return !isa<PermuteOp, ReshapeOp, DotOp, LocalStoreOp>(user) &&
             isa_and_present<LoadOp>(Unpermuted(use.get()).source.getDefiningOp());
    });
  };
  auto isScaled = [](auto dot) { return dot.getScaling().has_value(); };
  auto check = [&](scf::ForOp loop) {
    bool does = llvm::any_of(*loop.getBody(), llvm::IsaPred<DotOp, MmaOp, AsyncDotOp>) &&
                llvm::any_of(loop.getOps<LoadOp>(), isComputedOn);
    // Triton passes block scales through registers, and then takes a stage less.
    does |= llvm::any_of(loop.getOps<AsyncDotOp>(), isScaled) ||
            llvm::any_of(loop.getOps<MmaOp>(), isScaled);
    return does ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel->walk(check).wasInterrupted();
}

/// At this point only the operands of dots are stored to shared memory.
static bool feedsDot(LoadOp load) {
  return hasLayout(load.getType()) &&
         reaches(load, [](OpOperand &use) { return isa<LocalStoreOp>(use.getOwner()); });
}

/// Whether `load` gives a row or a column to apply to a tile, such as scales for a dot's result. A
/// dot in tensor memory is over too soon to hide the wait for it.
static bool isBesideTcgen05(scf::ForOp loop, LoadOp load, const CompileOptions &options) {
  return hasTcgen05(options) && !loop.getOps<AsyncDotOp>().empty() && hasLayout(load.getType()) &&
         getElementBytes(load.getType()) >= layout::kWordBytes && fillsWithZeros(load) &&
         load->getParentOp() == loop &&
         reaches(load, [](OpOperand &use) { return isa<BroadcastOp>(use.getOwner()); });
}

/// Condition 1.
static bool isWanted(scf::ForOp loop, LoadOp load) {
  return (hasLayout(load.getType()) && getOwnStages(loop)) || feedsDot(load);
}

/// Whether `load` is a small tile in the layout of its users, such as a row of scales, and so takes
/// each thread many instructions in a loop with dots. A loop with a producer is spared the barrier
/// that sharing the work needs.
static bool isLoadedManyTimes(scf::ForOp loop, LoadOp load) {
  return hasLayout(load.getType()) && takesManyLoads(getLayout(load), getVector(load)) &&
         llvm::any_of(*loop.getBody(), llvm::IsaPred<MmaOp, AsyncDotOp>) &&
         loop.getOps<RingWaitOp>().empty();
}

/// Without a barrier nothing is promised about stores through other parameters.
bool mayReadEarly(Operation *scope, LoadOp load, PointerTracer trace) {
  llvm::SmallBitVector origins = trace(load.getAddress());
  auto interferes = [&](Operation *op) {
    if (auto other = dyn_cast<LoadOp>(op))
      return other.getIsVolatile();
    if (std::optional<Access> access = Access::of(op)) {
      // A tile of atomics can only synchronise if the program looks at what it returns.
      bool isLock = !isa<StoreOp>(op) && (access->shape().empty() || !op->use_empty());
      return isLock || trace(access->base).anyCommon(origins);
    }
    return isa<BarrierOp, InlineAsmOp>(op) && !isMemoryEffectFree(op);
  };
  return !scope
              ->walk([&](Operation *op) {
                return interferes(op) ? WalkResult::interrupt() : WalkResult::advance();
              })
              .wasInterrupted();
}

bool fillsWithZeros(LoadOp load) {
  Value other = load.getOther();
  return !other || !Access::of(load)->isMasked() || matchPattern(other, m_Zero()) ||
         matchPattern(other, m_PosZeroFloat());
}

/// Condition 4, for vectors of at most `limit` elements. `cp.async` can fill the end of a vector
/// with zeros but not its start, so no lower bound may fall inside one.
static VectorAttr getCopyVector(LoadOp load, unsigned limit = UINT_MAX) {
  VectorAttr vector = getVector(load);
  bool startsLate = Access::of(load)->hasLowerBound(vector.getAxis());
  unsigned length = std::min(limit, startsLate ? vector.getUniform() : vector.getLength());
  // Only a copy of 16 bytes can bypass the L1 cache.
  unsigned least = CacheHints::of(load).bypassesL1() ? layout::kMaxVectorBytes : layout::kWordBytes;
  if (length * getElementBytes(load.getType()) < least)
    return nullptr;
  return VectorAttr::get(load.getContext(), vector.getAxis(), length,
                         std::min(length, vector.getUniform()));
}

/// The vectors in which a copy could stand in for `write`; null if there are none.
static VectorAttr getCopyVector(LoadOp load, LocalStoreOp write) {
  auto bits = layout::splitBits(getVectorBits(getVector(load), getShape(load.getType())));
  BitMatrix sharedLayout = getMemDesc(write.getMemDesc()).getSharedLayout().getMatrix();
  return getCopyVector(load, 1U << layout::countAdjacentBits(sharedLayout, bits));
}

static bool canFill(const TmaBox &box, LocalStoreOp write) {
  return box.getMap(getMemDesc(write.getMemDesc()).getSharedLayout().getMatrix()) != nullptr;
}

/// Whether `user` stores to panels that an asynchronous dot reads.
static bool feedsAsyncDot(Operation *user) {
  auto write = dyn_cast<LocalStoreOp>(user);
  LocalAllocOp buffer = write ? getMemDesc(write.getMemDesc()).getAlloc() : nullptr;
  return buffer && buffer.getAlignment() == kPanelAlignment &&
         llvm::any_of(buffer->getUsers(), llvm::IsaPred<DotWaitOp>);
}

static bool hasHostMaps(const CompileOptions &options) {
  return hasTma(options) && options.isEnabled("host-maps");
}

/// Whether TMA is sure to pay for a load whose author did not ask for it. It is not if each program
/// must first build the maps.
static bool suitsTma(LoadOp load, const TmaBox &box, const CompileOptions &options) {
  VectorAttr vector = getVector(load);
  auto takesBox = [&](Operation *user) {
    return feedsAsyncDot(user) && canFill(box, cast<LocalStoreOp>(user));
  };
  // Where no tensor map can be made, narrow copies would stand in, and go through the L1 cache.
  if (CacheHints::of(load).bypassesL1() &&
      box.getWholeVectors(load).getLength() * getElementBytes(load.getType()) <
          layout::kMaxVectorBytes)
    return false;
  return hasHostMaps(options) && vector.getAxis() == box.columns.number &&
         vector.getLength() * getElementBytes(load.getType()) == layout::kMaxVectorBytes &&
         llvm::any_of(load->getUsers(), takesBox);
}

bool hasAffineCoordinates(scf::ForOp loop, const TmaBox &box) {
  InductionAnalysis induction(loop);
  Type type = loop.getInductionVar().getType();
  return (type.isInteger(32) || type.isInteger(64)) &&
         induction.classifyAll(box.conditions) == Evolution::Invariant &&
         induction.classifyAll(box.raggedRows) == Evolution::Invariant &&
         std::max({induction.classify(box.base), induction.classifyAll(box.columns.terms),
                   induction.classifyAll(box.rows.terms)}) <= Evolution::Affine;
}

/// A branch may load scalars, as that of a flattened loop does for the next tile.
static bool mayRunEarly(scf::ForOp loop, Operation *op) {
  if (auto index = dyn_cast<LoadOp>(op))
    return (op->getParentOp() == loop || !hasTileShape(index.getType())) &&
           mayReadEarly(loop, index);
  if (!isa<scf::IfOp>(op))
    return isMemoryEffectFree(op);
  return llvm::all_of(op->getRegions(), [&](Region &side) {
    return llvm::all_of(side.getOps(), [&](Operation &inner) { return mayRunEarly(loop, &inner); });
  });
}

/// Tries conditions 2 to 6, and returns what is wrong, or nothing once `addresses` has the load's.
static StringRef admit(scf::ForOp loop, LoadOp load, bool usesTma, AddressSlice &addresses) {
  if (load->getParentOp() != loop)
    return "it is under an `if`; put the condition in its mask instead";
  if (!mayReadEarly(loop, load))
    return "the loop may write what it reads, or synchronises";
  if (!fillsWithZeros(load))
    return "a copy can only fill with zeros; leave out `other`, and use tl.where afterwards";
  if (!usesTma && !getCopyVector(load))
    return CacheHints::of(load).bypassesL1() ? "a copy with '.cg' needs 16 adjacent, aligned bytes"
                                             : "a copy needs 4 adjacent, aligned bytes; make the "
                                               "pointer and strides multiples of 16";

  SmallVector<Value> operands = {load.getAddress()};
  if (load.getMask())
    operands.push_back(load.getMask());
  bool isKnownEarly =
      addresses.add(loop, operands, [&](Operation *op) { return mayRunEarly(loop, op); });
  return isKnownEarly ? "" : "its address depends on what the loop computes";
}

/// A tile of addresses or masks in another layout; null unless it is made of ranges and scalars.
static Value rematerialise(Value value, const LinearLayout &layout,
                           DenseMap<std::pair<Value, Type>, Value> &known) {
  if (!needsLayout(value.getType()))
    return value;
  Type type = withLayout(value.getType(), layout);
  if (auto found = known.find({value, type}); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumResults() != 1 ||
      !(isLocalToEachElement(op) || isa<BroadcastOp, ViewOp>(op)) || !isMemoryEffectFree(op))
    return nullptr;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return rematerialise(operand, getOperandLayout(op, layout), known);
  });
  Operation *copy = llvm::is_contained(operands, nullptr) ? nullptr : cloneInLayout(op, type);
  if (copy)
    copy->setOperands(operands);
  return known[{value, type}] = copy ? copy->getResult(0) : nullptr;
}

/// A small load has the layout of its users, in which many threads hold each element and few would
/// copy. If it can be pipelined, or saves many instructions, returns a load that takes its place
/// with a layout for copying.
static LoadOp spreadOverThreads(scf::ForOp loop, LoadOp load, std::optional<AxisAnalysis> &facts,
                                const CompileOptions &options) {
  if (AddressSlice addresses; (getLayout(load).replicatedBits() == 0 && getCopyVector(load)) ||
                              !admit(loop, load, /*usesTma=*/true, addresses).empty())
    return load;
  if (!facts)
    facts.emplace(loop->getParentOfType<func::FuncOp>());
  Coalescing access(load, *facts, options);
  LinearLayout layout = access.getWidestLayout();
  if (layout == getLayout(load))
    return load;
  DenseMap<std::pair<Value, Type>, Value> known;
  auto operands = llvm::map_to_vector(
      load->getOperands(), [&](Value operand) { return rematerialise(operand, layout, known); });
  if (llvm::is_contained(operands, nullptr))
    return load;
  auto wide = cast<LoadOp>(cloneInLayout(load, withLayout(load.getType(), layout)));
  wide->setOperands(operands);
  wide->setDiscardableAttr(kVectorAttrName, access.getVector(layout));
  if (!getCopyVector(wide) && (!isLoadedManyTimes(loop, load) || isLoadedManyTimes(loop, wide))) {
    wide.erase();
    return load;
  }
  OpBuilder builder(load);
  load.getResult().replaceUsesWithIf(
      wide, [](OpOperand &use) { return isa<ConvertLayoutOp>(use.getOwner()); });
  if (!load->use_empty())
    load.replaceAllUsesWith(
        ConvertLayoutOp::create(builder, load.getLoc(), load.getType(), wide).getResult());
  load.erase();
  return wide;
}

/// `cp.async` copies only tiles, so this puts a tile of one element in the place of a scalar.
static LoadOp loadAsTile(LoadOp load) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  LinearLayout everywhere = getLayoutOrUniform(load);
  auto getTile = [&](Type type) { return withLayout(RankedTensorType::get(1, type), everywhere); };
  auto operands = llvm::map_to_vector(load->getOperands(), [&](Value scalar) -> Value {
    return SplatOp::create(b, getTile(scalar.getType()), scalar);
  });
  Type type = load.getType();
  auto tile = cast<LoadOp>(cloneInLayout(load, getTile(type)));
  tile->setOperands(operands);
  tile.getOtherMutable().clear();
  tile->setDiscardableAttr(kVectorAttrName, VectorAttr::get(b.getContext(), 0, 1, 1));
  auto only = ReduceOp::create(b, ValueRange(tile.getResult()), 0);
  Block *combiner = b.createBlock(&only.getCombiner(), {}, {type, type}, {b.getLoc(), b.getLoc()});
  YieldOp::create(b, combiner->getArgument(0));
  load->replaceAllUsesWith(only);
  load.erase();
  return tile;
}

void startCopy(OpBuilder &builder, AsyncLoad asyncLoad, const AddressSlice::Iteration &iteration,
               Value stage) {
  auto &[load, memDesc, vector, box] = asyncLoad;
  Value target = cloneMemDesc(builder, memDesc, stage);
  auto copy = AsyncCopyOp::create(
      builder, load.getLoc(), iteration.values.lookupOrDefault(load.getAddress()), target,
      iteration.exists, iteration.values.lookupOrDefault(load.getMask()), vector);
  CacheHints::of(load).attachTo(copy);
}

AsyncLoad redirectToShared(AsyncLoad asyncLoad, const CompileOptions &options) {
  auto &[load, memDesc, vector, box] = asyncLoad;
  LocalStoreOp write;
  for (Operation *user : load->getUsers())
    if (auto other = dyn_cast<LocalStoreOp>(user);
        other && (box ? canFill(*box, other) : getCopyVector(load, other) != nullptr))
      write = other;
  auto conversions = llvm::filter_to_vector<2>(load->getUsers(), llvm::IsaPred<ConvertLayoutOp>);
  Value read = conversions.empty() ? load.getResult() : conversions.front()->getResult(0);
  if (!write)
    write = storeToShared(load, chooseSharedLayout(load, getLayout(read), options),
                          layout::kBankRowBytes);
  memDesc = getMemDesc(write.getMemDesc());
  if (box) {
    vector = box->getWholeVectors(load);
    memDesc.getAlloc().setAlignment(kPanelAlignment);
  } else {
    vector = getCopyVector(load, write);
  }
  write.erase();

  memDesc.getAlloc()->moveBefore(load);
  memDesc->moveBefore(load);
  auto readAs = [&](Type type) -> Value {
    OpBuilder builder(load->getNextNode());
    return LocalLoadOp::create(builder, load.getLoc(), type, asyncLoad.memDesc);
  };
  for (Operation *conversion : conversions) {
    conversion->getResult(0).replaceAllUsesWith(readAs(conversion->getResult(0).getType()));
    conversion->erase();
  }
  if (!load->use_empty())
    load.replaceAllUsesWith(readAs(load.getType()));
  return asyncLoad;
}

static void remarkOnLoad(LoadOp load, StringRef loss, StringRef obstacle) {
  emitRemark(load.getLoc()) << "this load" << describeOrigin(load.getAddress()) << " " << loss
                            << ": " << obstacle;
}

void remarkOnOtherLoop(LoopLikeOpInterface loop, const CompileOptions &options) {
  auto counted = dyn_cast<scf::ForOp>(*loop);
  if ((counted ? getNumStages(counted, options) : options.numStages) < 2)
    return;
  // A tile that is loaded once for a whole inner loop gains little from pipelining, so it gets no
  // remark.
  auto isStoredHere = [&](OpOperand &use) {
    return isa<LocalStoreOp>(use.getOwner()) && use.getOwner()->getParentOp() == loop;
  };
  loop->walk([&](LoadOp load) {
    if (load->getParentOp() == loop && reaches(load, isStoredHere))
      remarkOnLoad(load, "is not pipelined",
                   counted ? "its loop holds another; unroll that with tl.static_range"
                           : "it is in a `while` loop; write a `for` instead");
  });
}

/// Returns what keeps TMA from copying `load` on each iteration, or nothing.
static StringRef matchMovingBox(scf::ForOp loop, LoadOp load, bool hasProducer, bool hasStages,
                                TmaBox &box) {
  StringRef obstacle = box.match(load);
  if (!obstacle.empty())
    return obstacle;
  if (!llvm::all_of(box.getLateOperands(),
                    [&](Value value) { return loop.isDefinedOutsideOfLoop(value); }))
    return "its matrix changes from one iteration to the next; make the descriptor before the loop";
  if (hasProducer)
    return "";
  // One block alone might fall back from TMA, and would then use other stages than the other.
  if (hasStages && loop->getParentOfType<ModuleOp>()->hasAttr(kPairAttrName))
    return "in a pair of blocks only a producer can copy ahead by TMA";
  if (!isDescriptorAccess(load) && !hasAffineCoordinates(loop, box))
    return "its offsets do not advance by the same step on each iteration; give the loop "
           "warp_specialize=True";
  return "";
}

/// Chooses between TMA and `cp.async` for `load`, adds what it needs to `addresses`, and remarks on
/// what it goes without. It may `replace` a load that is not for TMA by one that suits a copy.
static std::optional<AsyncLoad> select(scf::ForOp loop, LoadOp load, bool hasProducer,
                                       AddressSlice &addresses, const CompileOptions &options,
                                       function_ref<LoadOp(LoadOp)> replace = nullptr) {
  bool hasStages = getNumStages(loop, options) >= 2, isRequired = isWanted(loop, load);
  TmaBox box;
  bool asksForTma = hasTma(options) && isDescriptorAccess(load);
  StringRef tmaObstacle = matchMovingBox(loop, load, hasProducer, hasStages, box);
  bool usesTma = tmaObstacle.empty() && (asksForTma || suitsTma(load, box, options));
  if (!hasStages && !(usesTma && asksForTma))
    return std::nullopt;
  if (replace && !usesTma && !asksForTma &&
      llvm::none_of(load->getUsers(), llvm::IsaPred<LocalStoreOp>))
    load = replace(load);
  if (StringRef obstacle = admit(loop, load, usesTma, addresses); !obstacle.empty()) {
    // What a producer leaves comes to the pipeliner next.
    if (hasStages && isRequired && !hasProducer)
      remarkOnLoad(load, "is not pipelined",
                   asksForTma && !usesTma && !getCopyVector(load) ? tmaObstacle : obstacle);
    return std::nullopt;
  }
  if (CacheHints hints = CacheHints::of(load);
      hints.modifier == "cs" || (usesTma && (hints.modifier == "ca" || !hints.eviction.empty())))
    remarkOnLoad(load, "drops its cache hint", usesTma ? "TMA copies it" : "cp.async has no '.cs'");
  if (asksForTma && !usesTma)
    remarkOnDescriptor(load, tmaObstacle);
  else if (!tmaObstacle.empty() && hasHostMaps(options) &&
           llvm::any_of(load->getUsers(), feedsAsyncDot))
    remarkOnLoad(load, "does not use TMA", tmaObstacle);
  return AsyncLoad{.load = load, .box = usesTma ? std::optional(box) : std::nullopt};
}

PipelinedLoads selectAsyncLoads(scf::ForOp loop, const CompileOptions &options) {
  PipelinedLoads result;
  SmallVector<AsyncLoad, 2> admitted;
  SmallVector<LoadOp> loads;
  loop.walk([&](LoadOp load) { loads.push_back(load); });
  std::optional<AxisAnalysis> facts;
  auto spread = [&](LoadOp load) { return spreadOverThreads(loop, load, facts, options); };
  // Backwards, so that a load of indices is already in the address slice when its turn comes, and
  // is skipped.
  for (LoadOp load : llvm::reverse(loads)) {
    if (result.addresses.contains(load) ||
        !(isWanted(loop, load) || isLoadedManyTimes(loop, load) ||
          isBesideTcgen05(loop, load, options)))
      continue;
    if (auto chosen = select(loop, load, /*hasProducer=*/false, result.addresses, options, spread))
      admitted.push_back(*chosen);
  }
  for (const AsyncLoad &asyncLoad : llvm::reverse(admitted))
    if (!result.addresses.contains(asyncLoad.load))
      result.asyncLoads.push_back(redirectToShared(asyncLoad, options));
  return result;
}

PipelinedLoads selectIndexLoads(scf::ForOp loop, ArrayRef<LoadOp> indices,
                                const CompileOptions &options) {
  PipelinedLoads result;
  std::optional<AxisAnalysis> facts;
  for (LoadOp load : indices) {
    // An index that is found through another stays a plain load.
    if (AddressSlice direct; !direct.add(loop, load->getOperands(), isMemoryEffectFree))
      continue;
    if (hasLayout(load.getType()))
      load = spreadOverThreads(loop, load, facts, options);
    else if (getElementBytes(load.getType()) >= layout::kWordBytes && fillsWithZeros(load))
      load = loadAsTile(load);
    else
      continue;
    if (admit(loop, load, /*usesTma=*/false, result.addresses).empty())
      result.asyncLoads.push_back(redirectToShared({.load = load}, options));
  }
  return result;
}

SmallVector<AsyncLoad, 2> selectProducedLoads(scf::ForOp loop, const CompileOptions &options) {
  SmallVector<AsyncLoad, 2> admitted;
  AddressSlice addresses;
  for (LoadOp load : loop.getOps<LoadOp>())
    if (feedsDot(load))
      if (auto chosen = select(loop, load, /*hasProducer=*/true, addresses, options))
        admitted.push_back(*chosen);
  llvm::erase_if(admitted, [&](AsyncLoad asyncLoad) { return addresses.contains(asyncLoad.load); });
  return admitted;
}

} // namespace ridge::gpu
