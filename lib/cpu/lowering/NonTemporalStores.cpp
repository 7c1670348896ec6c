#include "lib/cpu/lowering/NonTemporalStores.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/runtime/EntryPoint.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

Value shouldStoreNonTemporally(ProgramEmitter &program, StoreOp store) {
  VectorBuilder &code = program.code;
  if (!program.plan.fastPaths.mayBeNonTemporal(store))
    return code.boolean(false);

  Access access = *Access::of(store);
  int64_t elementBytes = getElementBytes(access.type);
  unsigned target = getOrigins(store.getAddress()).find_first();
  Value bytes = code.sub(program.readArgument(target, offsetof(Argument, end)),
                         program.readArgument(target, offsetof(Argument, begin)));
  // A launch may write a small part of a large buffer, or not know the buffer's length.
  Value written = code.index(ShapedType::getNumElements(access.shape()) * elementBytes);
  auto repeat = [&](Value times) {
    written =
        code.min(code.mul(written, code.min(times, INT32_MAX)), program.machine.uncachedBytes);
  };
  for (unsigned axis : {0, 1, 2})
    repeat(code.resize(program.readProgramInfo(offsetof(ProgramInfo, grid), axis), 64));
  auto loop = store->getParentOfType<scf::ForOp>();
  if (!store->getParentOfType<LoopLikeOpInterface>())
    bytes = code.min(bytes, written);
  Value isUnknown = code.equal(bytes, 0);
  if (std::optional<int64_t> step = loop ? getConstantIntValue(loop.getStep()) : std::nullopt)
    repeat(code.div(code.add(code.sub(program.getIndex(loop.getUpperBound()),
                                      program.getIndex(loop.getLowerBound())),
                             *step - 1),
                    *step));
  bytes = code.select(isUnknown, written, bytes);
  Value starts = program.getScalar(access.base);
  for (Value stride : access.strides.take_front(getVectorAxis(access.shape())))
    starts = code.bitOr(starts, code.mul(program.getScalar(stride), elementBytes));
  Value misalignment = code.bitAnd(starts, getNonTemporalAlignment(store) - 1);
  return code.bitAnd(code.atMost(program.machine.uncachedBytes, bytes),
                     code.equal(misalignment, 0));
}

} // namespace ridge::cpu
