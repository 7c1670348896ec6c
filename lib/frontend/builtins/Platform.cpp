// What a kernel can learn about where it runs: `tl.target_info` and `tl.extra.cuda`.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace ridge::frontend {

static constexpr int kWarpSize = 32;

/// The same as the driver gives the host.
static Object getCurrentTarget(Call &call) {
  const Target &target = call.evaluator.platform().askTarget();
  std::vector<Object> parts = {std::string("cuda"), target.computeCapability, kWarpSize};
  if (!target.isCuda())
    parts = {std::string("cpu"), llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str(),
             1};
  return Aggregate{Aggregate::Kind::Tuple, std::move(parts), {"backend", "arch", "warp_size"}};
}

void addPlatformBuiltins(Registry &registry) {
  registry.addFunction("tl.target_info.current_target", "", getCurrentTarget);
  registry.addFunction("tl.extra.cuda.num_warps", "",
                       [](Call &call) { return call.evaluator.askNumWarps(); });
  registry.addFunction("tl.extra.cuda.num_threads", "",
                       [](Call &call) { return call.evaluator.askNumWarps() * kWarpSize; });
  registry.addFunction("tl.extra.cuda.globaltimer", "", [](Call &call) {
    return Tensor{ClockOp::create(call.tiles(), call.tiles().getI64Type()), ElementType::I64};
  });
  // These control programmatic dependent launch. Ridge's launches never overlap.
  for (llvm::StringRef name : {"gdc_wait", "gdc_launch_dependents"})
    registry.addFunction("tl.extra.cuda." + name, "", [](Call &) { return Object(); });
}

} // namespace ridge::frontend
