#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_NESTDOTLOOPS
#include "lib/cpu/Passes.h.inc"

/// The `d` of a loop from 0 by 1 that uses its counter `i` only as `i % d` and `i // d`; or null.
static Value findPeriod(scf::ForOp loop) {
  Value counter = loop.getInductionVar(), period;
  if (!counter.getType().isInteger(32) || loop.getUnsignedCmp() ||
      !isZeroInteger(loop.getLowerBound()) || !isOneInteger(loop.getStep()))
    return {};
  for (Operation *user : counter.getUsers())
    if (isa<arith::RemSIOp>(user))
      period = user->getOperand(1);
  auto dividesByIt = [&](Operation *user) {
    return isa<arith::RemSIOp, arith::DivSIOp>(user) && user->getOperand(1) == period;
  };
  return period && loop.isDefinedOutsideOfLoop(period) &&
                 llvm::all_of(counter.getUsers(), dividesByIt)
             ? period
             : Value();
}

/// `inner` is left with one period.
static void nest(scf::ForOp inner, Value period) {
  ImplicitLocOpBuilder builder(inner.getLoc(), inner);
  auto constant = [&](int64_t value) { return makeInteger(builder, period.getType(), value); };
  // A negative divisor has the same remainders, and one of zero makes them all zero.
  Value negated = builder.createOrFold<arith::SubIOp>(
      constant(0), builder.createOrFold<arith::MaxSIOp>(period, constant(-INT32_MAX)));
  Value length = builder.createOrFold<arith::MaxSIOp>(
      builder.createOrFold<arith::MaxSIOp>(period, negated), constant(1));
  Value end = inner.getUpperBound();
  auto outer = scf::ForOp::create(builder, inner.getLowerBound(), end, length, inner.getInitArgs());
  inner->replaceAllUsesWith(outer.getResults());
  inner.getInitArgsMutable().assign(outer.getRegionIterArgs());

  builder.setInsertionPointToStart(outer.getBody());
  Value first = outer.getInductionVar(), quotient = arith::DivSIOp::create(builder, first, period);
  inner.setUpperBound(
      arith::MinSIOp::create(builder, arith::SubIOp::create(builder, end, first), length));
  inner->moveBefore(scf::YieldOp::create(builder, inner.getResults()));
  for (Operation *user : llvm::to_vector(inner.getInductionVar().getUsers())) {
    user->getResult(0).replaceAllUsesWith(isa<arith::RemSIOp>(user) ? inner.getInductionVar()
                                                                    : quotient);
    user->erase();
  }
}

namespace {

struct NestDotLoops : impl::NestDotLoopsBase<NestDotLoops> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      auto dots = loop.getOps<DotOp>();
      if (!dots.empty() && llvm::all_of(dots, accumulatesInLoop))
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      if (Value period = findPeriod(loop))
        nest(loop, period);
  }
};

} // namespace
} // namespace ridge::cpu
