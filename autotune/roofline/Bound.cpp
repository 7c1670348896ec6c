#include "autotune/roofline/Bound.h"

namespace ridge::autotune {

static double getUnavoidable(const ComputeWork &dot, const DeviceDescription &device) {
  if (device.isGpu())
    return dot.issued().low;
  // A CPU may multiply two pairs of these in each lane, at the rate of one fp32 multiply-add.
  bool isPaired = dot.pipe == Pipe::TensorBF16 || dot.pipe == Pipe::TensorI8;
  return dot.useful.low / (isPaired && device.resolve(dot.pipe) == Pipe::F32 ? 2 : 1);
}

namespace {

/// A lower bound on how much of something falls to the busiest SM or CPU thread.
class BusiestUnit {
public:
  /// `isUniform` says that every program has an equal part of `amount`.
  void add(double amount, bool isUniform) {
    all += amount;
    uniform += isUniform ? amount : 0;
  }

  double getTotal() const { return all; }

  /// Work that is equal in all programs is charged to the unit that gets the most programs. Work
  /// that varies can only be assumed to be spread evenly.
  double get(double programs, double units) const {
    if (all == 0)
      return 0;
    return std::max(all / std::min(programs, units),
                    uniform * std::ceil(programs / units) / programs);
  }

private:
  double all = 0, uniform = 0;
};

} // namespace

/// The bandwidth of a shared cache or of DRAM depends on which cores the threads run on, so a later
/// run may get more than the calibration measured. The bound allows for that.
static double getCeiling(const MemoryLevel &level, const DeviceDescription &device) {
  static constexpr double kPlacementGain = 1.5;
  if (device.isGpu() || !device.isCalibrated || level.isPrivate)
    return level.bandwidth;
  return std::clamp(device.units * level.unitBandwidth, level.bandwidth,
                    kPlacementGain * level.bandwidth);
}

Bound computeBound(WorkAnalysis &work, const DeviceDescription &device) {
  Bound bound = {0, "launch"};
  auto consider = [&](double seconds, llvm::StringRef limit) {
    if (seconds / device.headroom > bound.seconds)
      bound = {seconds / device.headroom, limit.str()};
  };

  PerPipe<BusiestUnit> dots;
  for (const ComputeWork &dot : work.getComputeWork()) {
    if (!mlir::isa<DotOp>(dot.op))
      continue;
    double operations = getUnavoidable(dot, device);
    dots[device.resolve(dot.pipe)].add(operations,
                                       dot.isUniform && operations == dot.issued().high);
  }
  for (Pipe pipe : kAllPipes)
    if (double busiest = dots[pipe].get(work.getCounts().programs, device.units); busiest > 0)
      consider(std::max(busiest / device.getUnitPeak(pipe, 1),
                        dots[pipe].getTotal() / device.peak[pipe]),
               toString(pipe));

  const Footprint &all = work.getFootprint(work.getCounts().programs);
  double nearer = 0;
  for (const MemoryLevel &level : device.memory) {
    // No datasheet gives the bandwidth of a GPU's L2, so bound it by the data path of L1 and shared
    // memory instead. Every byte crosses that path, since neither keeps data between launches.
    if (!device.isGpu() || level.name != "l2")
      consider((std::max(all.read.low - nearer, 0.0) + std::max(all.written.low - nearer, 0.0)) /
                   getCeiling(level, device),
               level.name);
    if (level.name != "shared")
      nearer += level.capacity;
  }
  return bound;
}

Bound addSharedCeiling(Bound bound, const WorkAnalysis &work, const gpu::ResourcePlan &plan,
                       const DeviceDescription &device) {
  BusiestUnit bytes;
  llvm::SmallPtrSet<mlir::Block *, 4> seen;
  for (const ComputeWork &dot : work.getComputeWork()) {
    mlir::Block *block = dot.op->getBlock();
    auto found = plan.blocks.find(block);
    if (!mlir::isa<DotOp>(dot.op) || found == plan.blocks.end() || !seen.insert(block).second)
      continue;
    const gpu::BlockSummary &summary = found->second;
    bool isUniform = dot.isUniform && dot.executions.isExact();
    bytes.add(dot.executions.low * summary.operandBytes, isUniform);

    // Published times on an H100 show that copies can land while `wgmma` reads at the full rate.
    if (llvm::any_of(llvm::make_second_range(summary.dots), [](const gpu::DotSummary &planned) {
          return planned.instruction == gpu::DotInstruction::Async;
        }))
      continue;
    for (const AccessWork &access : work.getAccessWork()) {
      if (summary.copies.lookup(access.op).kind == gpu::CopySummary::Kind::Registers)
        continue;
      double whole = dot.executions.low * access.elements * access.elementBytes;
      bytes.add(access.bytes.low, isUniform && access.bytes.low == whole);
    }
  }
  double seconds = bytes.get(work.getCounts().programs, device.units) /
                   device.memory.front().unitBandwidth / device.headroom;
  return seconds > bound.seconds ? Bound{seconds, device.memory.front().name} : bound;
}

} // namespace ridge::autotune
