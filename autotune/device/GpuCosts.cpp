#include "autotune/device/GpuCosts.h"

namespace ridge::autotune {

llvm::ArrayRef<GpuCosts::Constant> GpuCosts::getConstants() {
  static constexpr Constant kConstants[] = {
      {"dot_efficiency", &GpuCosts::dotEfficiency, 0.5, 1},
      {"dram_efficiency", &GpuCosts::dramEfficiency, 0.9, 1},
      {"l2_share", &GpuCosts::l2Share, 0.25, 1},
      {"load_clocks", &GpuCosts::loadClocks, 200, 1500},
      {"barrier_clocks", &GpuCosts::barrierClocks, 10, 200},
      {"program_clocks", &GpuCosts::programClocks, 100, 3000},
      {"issue_clocks", &GpuCosts::issueClocks, 1, 6},
      {"dot_step_clocks", &GpuCosts::dotStepClocks, 8, 64},
      {"operand_clocks", &GpuCosts::operandClocks, 1, 64, true},
      {"line_clocks", &GpuCosts::lineClocks, 1, 4},
      {"byte_clocks", &GpuCosts::byteClocks, 1.0 / 128, 1.0 / 64},
      {"access_instructions", &GpuCosts::accessInstructions, 1, 16},
      {"spill_instructions", &GpuCosts::spillInstructions, 0.25, 10},
      {"carveout_loss", &GpuCosts::carveoutLoss, 0.001, 0.2, true},
      {"overlap_norm", &GpuCosts::overlapNorm, 1, 8},
      {"memory_norm", &GpuCosts::memoryNorm, 1.5, 8, true}};
  return kConstants;
}

} // namespace ridge::autotune
