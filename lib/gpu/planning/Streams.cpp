#include "lib/gpu/planning/Streams.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/planning/DotPlan.h"
#include "lib/gpu/planning/Staging.h"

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

/// Condition 1. Only the operands of dots are staged.
static bool isWanted(scf::ForOp loop, LoadOp load) {
  auto isStaged = [](OpOperand &use) { return isa<WriteOp>(use.getOwner()); };
  return hasLayout(load.getType()) && (getOwnStages(loop) || reaches(load, isStaged));
}

/// Condition 2. Without a barrier nothing is promised about stores through other parameters.
static bool mayReadEarly(scf::ForOp loop, LoadOp load) {
  llvm::SmallBitVector origins = getOrigins(load.getAddress());
  auto interferes = [&](Operation *op) {
    if (auto other = dyn_cast<LoadOp>(op))
      return other.getIsVolatile();
    if (std::optional<Access> access = Access::of(op)) {
      bool isLock = !isa<StoreOp>(op) && access->shape().empty();
      return isLock || getOrigins(access->base).anyCommon(origins);
    }
    return isa<BarrierOp, InlineAsmOp>(op) && !isMemoryEffectFree(op);
  };
  return !loop.walk([&](Operation *op) {
                return interferes(op) ? WalkResult::interrupt() : WalkResult::advance();
              })
              .wasInterrupted();
}

/// Condition 3.
static bool fillsWithZeros(LoadOp load) {
  Value other = load.getOther();
  return !other || !Access::of(load)->isMasked() || matchPattern(other, m_Zero()) ||
         matchPattern(other, m_PosZeroFloat());
}

/// Condition 4, for vectors of at most `limit` elements. A copy can stop short within a vector, but
/// cannot start late.
static VectorAttr getCopyVector(LoadOp load, unsigned limit = UINT_MAX) {
  VectorAttr vector = getVector(load);
  bool startsLate = Access::of(load)->hasLowerBound(vector.getAxis());
  unsigned length = std::min(limit, startsLate ? vector.getUniform() : vector.getLength());
  if (length * getElementBytes(load.getType()) < layout::kWordBytes)
    return nullptr;
  return VectorAttr::get(load.getContext(), vector.getAxis(), length,
                         std::min(length, vector.getUniform()));
}

/// The vectors in which a copy could stand in for `write`; null if there are none.
static VectorAttr getCopyVector(LoadOp load, WriteOp write) {
  auto bits = layout::splitBits(getVectorBits(getVector(load), getShape(load.getType())));
  BitMatrix placement = getWindow(write.getWindow()).getPlacement().getMatrix();
  return getCopyVector(load, 1U << layout::countAdjacentBits(placement, bits));
}

/// Tries conditions 2 to 6, and returns what is wrong, or nothing once `addresses` has the load's.
static StringRef admit(scf::ForOp loop, LoadOp load, RunAhead &addresses) {
  if (load->getParentOp() != loop)
    return "it is under an `if`; put the condition in its mask instead";
  if (!mayReadEarly(loop, load))
    return "the loop may write what it reads, or synchronises";
  if (!fillsWithZeros(load))
    return "a copy can only fill with zeros; leave out `other`, and use tl.where afterwards";
  if (!getCopyVector(load))
    return "a copy needs 4 adjacent, aligned bytes; make the pointer and strides multiples of 16";

  SmallVector<Value> operands = {load.getAddress()};
  if (load.getMask())
    operands.push_back(load.getMask());
  bool isKnownEarly = addresses.add(loop, operands, [&](Operation *op) {
    auto index = dyn_cast<LoadOp>(op);
    return index ? mayReadEarly(loop, index) : isMemoryEffectFree(op);
  });
  return isKnownEarly ? "" : "its address depends on what the loop computes";
}

/// Takes over the buffer to which the load is written, if a copy can fill it, and lets other uses
/// read from there.
static Stream detach(LoadOp load, const CompileOptions &options) {
  WriteOp write;
  for (Operation *user : load->getUsers())
    if (isa<WriteOp>(user) && getCopyVector(load, cast<WriteOp>(user)))
      write = cast<WriteOp>(user);
  if (!write)
    write = stage(load, choosePlacement(load, getLayout(load), options), layout::kBankRowBytes);
  VectorAttr vector = getCopyVector(load, write);
  WindowOp window = getWindow(write.getWindow());
  write.erase();

  OpBuilder builder(load);
  window.getAlloc()->moveBefore(load);
  window->moveBefore(load);
  if (!load->use_empty())
    load.replaceAllUsesWith(
        ReadOp::create(builder, load.getLoc(), load.getType(), window).getResult());
  return {load, window, vector};
}

LoopStreams extractStreams(scf::ForOp loop, const CompileOptions &options) {
  LoopStreams result;
  SmallVector<LoadOp> admitted;
  SmallVector<LoadOp> loads;
  loop.walk([&](LoadOp load) { loads.push_back(load); });
  // Backwards, so that a load of indices is known for one by the time its turn comes.
  for (LoadOp load : llvm::reverse(loads)) {
    if (result.addresses.contains(load) || !isWanted(loop, load))
      continue;
    StringRef obstacle = admit(loop, load, result.addresses);
    if (obstacle.empty())
      admitted.push_back(load);
    else
      emitRemark(load.getLoc()) << "this load is not pipelined: " << obstacle;
  }
  for (LoadOp load : llvm::reverse(admitted))
    if (!result.addresses.contains(load))
      result.streams.push_back(detach(load, options));
  return result;
}

} // namespace ridge::gpu
