#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/KernelPlan.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_PRINTPLAN
#include "lib/cpu/Passes.h.inc"

namespace {

class PlanPrinter {
public:
  explicit PlanPrinter(const KernelPlan &plan) : plan(plan), names(plan.kernel) {}

  void print(Block &block, int depth) {
    for (const ScheduleStep &step : plan.schedule.getSteps(block)) {
      Operation *op = step.op;
      bool isControlFlow = isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op);
      if (!step.isNest() && !isControlFlow && llvm::none_of(op->getOperands(), isTile))
        continue;
      llvm::outs().indent(2 * depth)
          << (step.isNest() ? "nest" : op->getName().getStringRef()) << "\n";
      describe(step, [&]() -> raw_ostream & { return llvm::outs().indent(2 * depth + 2) << "- "; });
      if (isControlFlow)
        for (Region &region : op->getRegions())
          for (Block &inner : region)
            print(inner, depth + 1);
    }
  }

private:
  std::string name(Value value) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    value.printAsOperand(stream, names);
    return text;
  }

  void describe(const ScheduleStep &step, function_ref<raw_ostream &()> line) {
    static constexpr const char *kTargets[] = {
        "near",      "near, in several parts", "near, same column",
        "next tile", "next program",           "later row"};
    for (Value load : step.loads)
      line() << "loads " << name(load) << "\n";
    for (const TileRef &tile : step.reads)
      line() << "reads " << name(tile.value) << "\n";
    for (ReduceOp reduce : step.reductions)
      line() << "reduces " << name(reduce.getSources()[0]) << "\n";
    for (Value tile : step.getWrites()) {
      const TileBuffer &buffer = plan.arena.buffers.at(tile);
      raw_ostream &out =
          line() << llvm::formatv("writes {0} to bytes {1} to {2}", name(tile), buffer.offset,
                                  buffer.offset + buffer.format.bytes);
      for (auto [axis, limit] : llvm::enumerate(plan.padding.get(tile)))
        if (limit)
          out << ", axis " << axis << " only up to " << name(limit);
      out << "\n";
    }
    for (PrefetchPlan::Prefetch prefetch : plan.prefetches.get(step.op))
      line() << llvm::formatv("prefetches {0}/{1} of {2}: {3}\n", prefetch.numShares,
                              PrefetchPlan::kShares, name(prefetch.load),
                              kTargets[llvm::to_underlying(prefetch.target)]);
    if (auto dot = dyn_cast<DotOp>(step.op)) {
      DotBlocking blocking(dot, plan.machine);
      std::optional<ThinDot> thin = plan.fastPaths.getThinDot(dot);
      if (thin)
        line() << llvm::formatv("thin {0} {1} rows, in bands of {2:$[ or ]}\n",
                                thin->isAlways ? "with its at most" : "up to", thin->maxRows,
                                llvm::iterator_range(thin->bands));
      if (int64_t fields = plan.fastPaths.getFields(dot); fields > 1)
        line() << llvm::formatv("{0} fields of each word at once\n", fields);
      if (thin && thin->loop)
        line() << "streamed through its loop\n";
      if (!thin || !thin->isAlways)
        line() << llvm::formatv("register block {0} x {1}, K unrolled by {2}, lhs {3}, rhs {4}\n",
                                blocking.rows, blocking.columns(), blocking.unrollFactor,
                                plan.fastPaths.getLhsInPlace(dot) ? "in place" : "packed",
                                plan.fastPaths.getRhsInPlace(dot) ? "in place" : "packed");
      if (const KeptOperand *kept = plan.fastPaths.getKeptOperand(dot))
        line() << llvm::formatv("keeps {0} packed tiles for later programs\n", kept->slots);
    }
    if (std::optional<DirectOutput> direct = plan.fastPaths.getDirectOutput(step.op))
      line() << (direct->strips ? "output by strips\n" : "direct output\n");
    if (auto store = dyn_cast<StoreOp>(step.op); store && plan.fastPaths.mayBeNonTemporal(store))
      line() << "non-temporal if large\n";
  }

  const KernelPlan &plan;
  AsmState names;
};

struct PrintPlan : impl::PrintPlanBase<PrintPlan> {
  using PrintPlanBase::PrintPlanBase;

  void runOnOperation() override {
    std::unique_ptr<KernelPlan> plan = KernelPlan::create(getOperation(), vectorBits, disabled);
    if (!plan)
      return signalPassFailure();
    llvm::outs() << llvm::formatv("plan of @{0}: {1} bytes of stored tiles\n",
                                  plan->kernel.getName(), plan->arena.bytes);
    PlanPrinter(*plan).print(plan->kernel.front(), 1);
    for (const auto &[op, message] : plan->fastPaths.getRemarks())
      llvm::outs() << "  declined: " << message << "\n";
    llvm::outs().flush();
    markAllAnalysesPreserved();
  }
};

} // namespace

} // namespace ridge::cpu
