#include "autotune/device/GpuCosts.h"

namespace ridge::autotune {

llvm::ArrayRef<GpuCosts::Constant> GpuCosts::getConstants() {
  static constexpr bool kRequired = true;
  static constexpr Constant kConstants[] = {
      {"dot_efficiency", &GpuCosts::dotEfficiency, 0.7, 1, kRequired},
      {"dram_efficiency", &GpuCosts::dramEfficiency, 0.7, 1, kRequired},
      {"l2_share", &GpuCosts::l2Share, 0.1, 1, kRequired},
      {"short_run_loss", &GpuCosts::shortRunLoss, 0.1, 1},
      {"open_run_loss", &GpuCosts::openRunLoss, 0.002, 0.2},
      {"refetch_share", &GpuCosts::refetchShare, 0.1, 1.5},
      {"drift_share", &GpuCosts::driftShare, 0.02, 1},
      {"load_clocks", &GpuCosts::loadClocks, 150, 1500, kRequired},
      {"miss_clocks", &GpuCosts::missClocks, 30, 1000},
      {"warp_load_clocks", &GpuCosts::warpLoadClocks, 2, 200},
      {"queue_factor", &GpuCosts::queueFactor, 0.3, 8},
      {"burst_share", &GpuCosts::burstShare, 0.02, 1},
      {"barrier_clocks", &GpuCosts::barrierClocks, 2, 200, kRequired},
      {"idle_bank_clocks", &GpuCosts::idleBankClocks, 2, 200},
      {"program_clocks", &GpuCosts::programClocks, 100, 4000, kRequired},
      {"warp_start_clocks", &GpuCosts::warpStartClocks, 2, 200},
      {"stagger", &GpuCosts::stagger, 0.02, 1},
      {"issue_clocks", &GpuCosts::issueClocks, 1, 6, kRequired},
      {"dot_step_clocks", &GpuCosts::dotStepClocks, 8, 64, kRequired},
      {"dot_start_clocks", &GpuCosts::dotStartClocks, 2, 400},
      {"lone_warp_loss", &GpuCosts::loneWarpLoss, 0.01, 1},
      {"operand_clocks", &GpuCosts::operandClocks, 2, 200},
      {"staging_clocks", &GpuCosts::stagingClocks, 100, 3000},
      {"short_copy_clocks", &GpuCosts::shortCopyClocks, 1, 300},
      {"narrow_load_clocks", &GpuCosts::narrowLoadClocks, 0.3, 100},
      {"spill_clocks", &GpuCosts::spillClocks, 30, 1000},
      {"line_clocks", &GpuCosts::lineClocks, 1, 4, kRequired},
      {"byte_clocks", &GpuCosts::byteClocks, 0.0078, 0.0625, kRequired},
      {"access_instructions", &GpuCosts::accessInstructions, 0.5, 20, kRequired},
      {"spill_instructions", &GpuCosts::spillInstructions, 0.5, 10, kRequired},
      {"widen_instructions", &GpuCosts::widenInstructions, 0.3, 10},
      {"loop_instructions", &GpuCosts::loopInstructions, 8, 200},
      {"fill_instructions", &GpuCosts::fillInstructions, 1, 80},
      {"carveout_loss", &GpuCosts::carveoutLoss, 0.002, 0.3},
      {"crowding", &GpuCosts::crowding, 0.02, 1},
      {"overlap_norm", &GpuCosts::overlapNorm, 1.5, 64, kRequired},
      {"dependent_norm", &GpuCosts::dependentNorm, 1, 8},
      {"memory_norm", &GpuCosts::memoryNorm, 1.2, 8}};
  return kConstants;
}

} // namespace ridge::autotune
