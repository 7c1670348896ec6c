#include "lib/emulator/EmulatorDevice.h"

#include "lib/core/BlocksPerProgram.h"
#include "lib/emulator/Launch.h"
#include "lib/runtime/LaunchChecks.h"
#include "lib/runtime/ThreadPool.h"

#include <mutex>

namespace ridge::emulator {
namespace {

class EmulatedExecutable final : public Executable {
public:
  EmulatedExecutable(const CompiledKernel &compiled, Target target)
      : compiled(compiled), module(compiled.code, compiled.entry + ".ptx"),
        kernel(module.kernel(compiled.entry)) {
    module.checkRunsOn(target.computeCapability);
    uint64_t sharedBytes = kernel.staticSharedBytes + compiled.scratchBytes;
    if (sharedBytes > maxSharedBytes(target.computeCapability))
      throw OutOfResources("shared memory", sharedBytes, maxSharedBytes(target.computeCapability));
  }

  void launch(const Launch &launch) override {
    checkArgumentCount(compiled.entry, compiled.parameters.size(), launch.arguments.size());
    LaunchConfig config{.block = {kWarpSize * compiled.numWarps, 1, 1},
                        .dynamicSharedBytes = static_cast<uint64_t>(compiled.scratchBytes),
                        .checksProgramOrder = true,
                        .arrays = CheckedArray::listFor(compiled.parameters, launch),
                        .inspection = launch.inspection};
    // Only 64-bit integers can bring in the addresses of arrays that are not arguments.
    config.reachesHostMemory = llvm::any_of(compiled.parameters, [](const KernelParameter &p) {
      return p.type == ElementType::I64 || p.type == ElementType::U64;
    });
    for (auto [size, requested] : llvm::zip_equal(config.grid, launch.grid.size))
      size = std::max(requested, 0);
    config.grid[0] *= countBlocksPerProgram(compiled);
    int axis = compiled.cluster.axis;
    config.cluster.emplace(Dim3{1, 1, 1})[axis] = compiled.cluster.fitTo(config.grid[axis]);
    for (auto [index, argument] : llvm::enumerate(launch.arguments))
      config.arguments.push_back(convert(index, argument));
    checkCooperativeGrid(compiled.isCooperative, launch.grid, numThreads());
    Profile result = emulator::launch(module, compiled.entry, config);
    std::lock_guard lock(mutex);
    profile = std::move(result);
  }

  std::optional<Profile> profile;

private:
  LaunchArgument convert(size_t index, const Argument &argument) const {
    const KernelParameter &parameter = compiled.parameters[index];
    if (parameter.isPointer)
      return LaunchArgument::ofPointer(
          {"argument '" + parameter.name + "'", argument.begin, argument.end, argument.bits});
    // PTX may declare a narrow scalar wider than it is.
    size_t declared = index < kernel.parameters.size() ? kernel.parameters[index].bytes : 0;
    return LaunchArgument::ofBytes(&argument.bits, std::min(declared, sizeof argument.bits));
  }

  CompiledKernel compiled;
  Module module;
  const Kernel &kernel;
  std::mutex mutex;
};

class EmulatorDevice final : public Device {
public:
  explicit EmulatorDevice(Target target) : emulated(target) {}

  std::string name() const override { return "emu:" + emulated.str(); }
  Target target() const override { return emulated; }
  bool hasMeaningfulTimes() const override { return false; }
  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    return std::make_unique<EmulatedExecutable>(kernel, emulated);
  }

private:
  Target emulated;
};

} // namespace

std::unique_ptr<Device> openDevice(Target target) {
  return std::make_unique<EmulatorDevice>(target);
}

const Profile *lastProfile(const Executable &executable) {
  const auto *emulated = dynamic_cast<const EmulatedExecutable *>(&executable);
  return emulated && emulated->profile ? &*emulated->profile : nullptr;
}

} // namespace ridge::emulator
