#pragma once

#include "lib/core/CompiledKernel.h"
#include "lib/gpu/BlockSummary.h"

#include "mlir/IR/BuiltinOps.h"

namespace ridge::gpu {

/// What one program of a configuration needs, as the back end plans it.
struct ResourcePlan {
  /// Exactly the dynamic shared memory of the compiled kernel.
  int64_t sharedBytes = 0;
  int tensorMemoryColumns = 0;
  /// An estimate of what one thread needs, which may exceed the most that it may have.
  int registers = 0, maxRegisters = 0;
  /// The warps that share the tiles, which a loop's `warp_specialize` may double, and all warps.
  int computeWarps = 0, launchWarps = 0;
  /// What each thread has at the launch if a producer passes registers on to consumers; else 0.
  int launchRegisters = 0;
  ClusterShape cluster;
  /// Whether the cluster's producers compare their tiles, which those of a pair need not.
  bool multicasts = false;
  /// By the blocks of the module that the planner was given.
  BlockSummaries blocks;
};

/// Plans layouts, pipelines and shared memory for copies of one kernel, and generates no code.
///
/// From two stages on, a further one only lengthens each multi-buffer. So options that differ in
/// nothing else share one planned module, a *draft*, and only its shared memory is allocated again.
class ResourcePlanner {
public:
  /// `optimised` must outlive the planner, unchanged.
  explicit ResourcePlanner(mlir::ModuleOp optimised);
  ResourcePlanner(const ResourcePlanner &) = delete;
  ResourcePlanner &operator=(const ResourcePlanner &) = delete;
  ~ResourcePlanner();

  /// Throws `Error`.
  ResourcePlan plan(const CompileOptions &options);

private:
  struct Draft;

  Draft &getDraft(const CompileOptions &wanted);
  static ResourcePlan changeStages(Draft &draft, const CompileOptions &options);

  mlir::ModuleOp optimised;
  /// Whether a loop states its own stages, so that not every multi-buffer follows the options.
  bool hasOwnStages = false;
  /// Whether a store may need a buffer beside the rings of a producer, if their stages leave room.
  bool storesBesideLoops = false, asksForProducer = false;
  std::vector<std::unique_ptr<Draft>> drafts;
};

} // namespace ridge::gpu
