// Decides for each dot whether the tensor cores apply its scales, or the threads decode its
// operands.

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/SharedBuffers.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_CHOOSEBLOCKSCALES
#include "lib/gpu/Passes.h.inc"

/// A copy to tensor memory reads whole words for 128 lines, so fewer scales repeat to fill those.
static Value fillCopy(ImplicitLocOpBuilder &b, TypedValue<RankedTensorType> scales) {
  RankedTensorType type = scales.getType();
  std::array filled = getCopiedScaleShape(type);
  if (type.getShape() == ArrayRef(filled))
    return scales;
  int64_t lines = type.getDimSize(0), bytes = type.getDimSize(1);
  Value once = ReshapeOp::create(b, type.clone({1, lines, 1, bytes}), scales);
  Value repeated = BroadcastOp::create(
      b, type.clone({filled[0] / lines, lines, filled[1] / bytes, bytes}), once);
  return ReshapeOp::create(b, type.clone(filled), repeated);
}

namespace {

struct ChooseBlockScales : impl::ChooseBlockScalesBase<ChooseBlockScales> {
  void runOnOperation() override {
    // Each op, and its copy for the dots that need no decoded tile.
    llvm::MapVector<MicroscaledOp, MicroscaledOp> operands;
    getOperation().walk([&](MicroscaledOp operand) {
      if (operand.getDecoded())
        operands[operand] = nullptr;
    });
    if (operands.empty())
      return;
    CompileOptions options = getOptions(getOperation());
    getOperation().walk([&](DotOp dot) {
      auto uses = llvm::filter_to_vector(
          std::array{&dot.getLhsMutable(), &dot.getRhsMutable()}, [&](OpOperand *use) {
            return operands.count(use->get().getDefiningOp<MicroscaledOp>());
          });
      if (uses.empty() || !hasBlockScales(options))
        return;
      if (std::string obstacle = findScalingObstacle(dot, options); !obstacle.empty()) {
        emitRemark(dot.getLoc()) << "the tensor cores do not apply this dot's scales: " << obstacle;
        return;
      }
      for (OpOperand *use : uses) {
        auto operand = use->get().getDefiningOp<MicroscaledOp>();
        MicroscaledOp &native = operands[operand];
        if (!native) {
          ImplicitLocOpBuilder b(operand.getLoc(), operand);
          Value scales =
              hasTcgen05(options) ? fillCopy(b, operand.getScales()) : operand.getScales();
          native = cast<MicroscaledOp>(b.clone(*operand));
          native.getScalesMutable().assign(scales);
          native.getDecodedMutable().clear();
        }
        use->set(native);
      }
    });
    for (MicroscaledOp operand : llvm::make_first_range(operands))
      operand.replaceAllUsesWith(operand.getDecoded());
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace ridge::gpu
