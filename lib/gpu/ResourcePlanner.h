#pragma once

#include "lib/core/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace ridge::gpu {

/// What one program of a configuration needs, as the back end plans it.
struct ResourcePlan {
  /// Exactly the dynamic shared memory of the compiled kernel.
  int64_t sharedBytes = 0;
  /// An estimate for one thread, which may exceed the 255 that it can have.
  int registers = 0;
  /// How many threads load each element, by the load's location, where that is more than one.
  llvm::DenseMap<mlir::Location, int> readersPerElement;
};

/// Plans layouts, pipelines and shared memory for copies of one kernel, and generates no code.
///
/// From two stages on, a further one only adds a slot to each ring. So options that differ in
/// nothing else share one draft, and only its shared memory is laid out again.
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

  Draft &getDraft(const CompileOptions &options);

  mlir::ModuleOp optimised;
  /// Whether a loop states its own stages, so that not every ring follows the options.
  bool hasOwnStages;
  std::vector<std::unique_ptr<Draft>> drafts;
};

} // namespace ridge::gpu
