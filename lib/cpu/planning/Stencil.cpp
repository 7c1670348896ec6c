#include "lib/cpu/planning/Stencil.h"

#include "lib/cpu/planning/TileFormat.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

static constexpr int64_t kMaxRowsApart = 6;
static constexpr int kMaxVisits = 256;

uint64_t Stencil::sample(Value value, std::optional<unsigned> nextAlong, int &visitsLeft) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  Operation *op = --visitsLeft < 0 ? nullptr : value.getDefiningOp();
  if (isa_and_present<ArangeOp>(op))
    return 0;
  if (isa_and_present<arith::ExtSIOp, AssumeOp, SplatOp, BroadcastOp, ReshapeOp>(op))
    return sample(op->getOperand(0), nextAlong, visitsLeft);
  if (isa_and_present<AddPtrOp, arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    uint64_t a = sample(op->getOperand(0), nextAlong, visitsLeft);
    uint64_t b = sample(op->getOperand(1), nextAlong, visitsLeft);
    return isa<arith::MulIOp>(op) ? a * b : isa<arith::SubIOp>(op) ? a - b : a + b;
  }
  auto id = dyn_cast_if_present<ProgramIdOp>(op);
  return unknowns.try_emplace(value, numbers()).first->second + (id && id.getAxis() == nextAlong);
}

bool Stencil::isNear(const Access &a, std::optional<unsigned> nextAlong, const Access &b) {
  if (!a.isView() || a.type != b.type || !a.offsets != !b.offsets ||
      !llvm::equal(a.strides, b.strides))
    return false;
  auto evaluate = [&](Value value, std::optional<unsigned> axis = std::nullopt) {
    int visitsLeft = kMaxVisits;
    return value ? sample(value, axis, visitsLeft) : 0;
  };
  uint64_t distance = evaluate(a.base, nextAlong) + evaluate(a.offsets, nextAlong);
  distance -= evaluate(b.base) + evaluate(b.offsets);
  for (auto [stride, size] : llvm::zip_equal(a.strides, a.shape())) {
    int64_t most = std::min(kMaxRowsApart, size / 2);
    for (int64_t rows : llvm::seq_inclusive(-most, most))
      if (distance + rows * evaluate(stride) + kCacheLineBytes < 2 * kCacheLineBytes)
        return true;
  }
  return false;
}

bool Stencil::trails(const Access &behind, const Access &ahead) {
  return !areNeighbours(behind, ahead) &&
         llvm::any_of(llvm::seq(3U), [&](unsigned axis) { return isNear(behind, axis, ahead); });
}

} // namespace ridge::cpu
