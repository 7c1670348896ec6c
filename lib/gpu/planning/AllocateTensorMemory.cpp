// Shares out the columns of tensor memory. No dot stays in flight across a loop or a branch that
// has dots of its own. So the dots of one block lie side by side, after those of the blocks within
// it, and blocks of which neither holds the other use the same columns.

#include "lib/analysis/Nesting.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Issuer.h"
#include "lib/gpu/planning/TensorMemoryColumns.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_BUDGETTENSORMEMORY
#define GEN_PASS_DEF_ALLOCATETENSORMEMORY
#include "lib/gpu/Passes.h.inc"

static constexpr int64_t kMinColumns = 32;

/// Each tile starts at a multiple of 16 columns, which suits every instruction.
static int64_t align(int64_t columns) { return llvm::alignTo(columns, 16); }

int64_t countOperandColumns(AsyncDotOp dot) {
  auto lhs = dyn_cast<RankedTensorType>(dot.getLhs().getType());
  int64_t columns = lhs ? countTensorMemoryColumns(lhs) : 0;
  for (Value scales : dot.getScales())
    columns += countScaleColumns(getMemDesc(scales).getType().getTile());
  return align(columns);
}

Tcgen05MmaOp createTcgen05Mma(OpBuilder &builder, AsyncDotOp dot, Value memory, int column,
                              int operandColumn, Value accumulates) {
  MemDescOp lhs = getMemDesc(dot.getLhs());
  return Tcgen05MmaOp::create(
      builder, dot.getLoc(), memory, column, /*stage=*/Value(), accumulates,
      lhs ? dot.getLhs() : Value(), dot.getRhs(),
      countOperandColumns(dot) ? builder.getI32IntegerAttr(operandColumn) : nullptr,
      getElementTypeOrSelf(lhs ? lhs.getType().getTile() : dot.getLhs().getType()), dot.getType(),
      dot.getScales(), dot.getScalingAttr(), ValueRange(), ValueRange());
}

/// Calls `place` on each dot under `block` with the first free column, which it moves on. Returns
/// the end of them all.
template <typename Dot>
static int64_t layOut(Block &block, int64_t start, function_ref<void(Dot, int64_t &)> place) {
  int64_t end = start;
  for (Operation &op : block)
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        end = std::max(end, layOut(inner, start, place));
  for (Dot dot : block.getOps<Dot>())
    place(dot, end);
  return end;
}

/// Gives the dots other than those `without` their columns. One that only goes on with the sum of
/// an earlier dot takes over its columns.
static int64_t assignColumns(Block &body, int64_t start, ArrayRef<AsyncDotOp> without = {}) {
  return layOut<AsyncDotOp>(body, start, [&](AsyncDotOp dot, int64_t &end) {
    dot->removeDiscardableAttr(kColumnsAttrName);
    if (llvm::is_contained(without, dot))
      return;
    auto reserve = [&](int64_t count) -> int32_t { return std::exchange(end, end + count); };
    auto wait = dot.getAccumulator().getDefiningOp<DotWaitOp>();
    auto earlier = wait && wait->hasOneUse() && wait->getBlock() == dot->getBlock()
                       ? wait.getValue().getDefiningOp<AsyncDotOp>()
                       : nullptr;
    int32_t sum = earlier && !getColumns(earlier).empty()
                      ? getColumns(earlier).front()
                      : reserve(countTensorMemoryColumns(dot.getType()));
    dot->setDiscardableAttr(kColumnsAttrName, Builder(dot).getDenseI32ArrayAttr(
                                                  {sum, reserve(countOperandColumns(dot))}));
  });
}

int64_t countNeededColumns(DotOp dot, const CompileOptions &options) {
  int64_t operands = 0;
  if (hasBlockScales(options) && findScalingObstacle(dot, options).empty()) {
    for (Value operand : {dot.getLhs(), dot.getRhs()}) {
      RankedTensorType scales = operand.getDefiningOp<MicroscaledOp>().getScales().getType();
      operands += countScaleColumns(scales.clone(getCopiedScaleShape(scales)));
    }
  } else if (!isLoaded(dot.getLhs())) {
    operands = countTensorMemoryColumns(dot.getLhs().getType());
  }
  return countTensorMemoryColumns(dot.getType().clone(Builder(dot).getF32Type())) + align(operands);
}

/// The columns that `assignColumns` will let `dot` take over from an earlier one.
static int64_t countSharedColumns(DotOp dot, const CompileOptions &options) {
  DotOp earlier = getContinuedDot(dot);
  // A narrower sum is rounded between the two.
  return earlier && chooseInstruction(earlier, options) == DotInstruction::Async &&
                 getElementBytes(dot.getType()) == layout::kWordBytes
             ? countTensorMemoryColumns(dot.getType())
             : 0;
}

/// Returns the columns that it allocates.
static int allocate(func::FuncOp kernel, const CompileOptions &options) {
  Block *body = &kernel.front();
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), body);
  auto mbarriers = LocalAllocOp::create(b, /*stages=*/1, kMbarrierBytes, kMbarrierBytes, nullptr);
  mbarriers->setDiscardableAttr(kFixedStagesAttrName, b.getUnitAttr());
  Value slot = LocalAllocOp::create(b, 1, layout::kWordBytes, layout::kWordBytes, nullptr);
  MbarrierInitOp::create(b, mbarriers, /*global=*/false, /*arrivals=*/1);
  auto memory = TmemAllocOp::create(b, kMinColumns, slot, mbarriers);

  int64_t start = 0;
  if (auto roles = llvm::to_vector(kernel.getOps<RoleOp>()); !roles.empty()) {
    body = roles.back().getBody();
    auto getRoom = [&](ArrayRef<AsyncDotOp> moved) {
      return getArchitecture(options).sm.tensorMemoryColumns - assignColumns(*body, 0, moved);
    };
    if (options.isEnabled("issuer"))
      start = buildIssuer(roles.back(), memory, getRoom);
  }
  memory.setColumns(llvm::PowerOf2Ceil(std::max(assignColumns(*body, start), kMinColumns)));
  b.setInsertionPoint(body->getTerminator());
  TmemFreeOp::create(b, memory);
  MbarrierInvalOp::create(b, mbarriers);
  return memory.getColumns();
}

namespace {

struct BudgetTensorMemory : impl::BudgetTensorMemoryBase<BudgetTensorMemory> {
  void runOnOperation() override {
    CompileOptions options = getOptions(getOperation());
    if (!hasTcgen05(options) || getOperation().empty())
      return;
    layOut<DotOp>(getOperation().front(), 0, [&](DotOp dot, int64_t &end) {
      if (chooseInstruction(dot, options) != DotInstruction::Async)
        return;
      int64_t needed = countNeededColumns(dot, options) - countSharedColumns(dot, options);
      if (end + needed <= getArchitecture(options).sm.tensorMemoryColumns)
        end += needed;
      else
        dot->setDiscardableAttr(kInRegistersAttrName, UnitAttr::get(&getContext()));
    });
  }
};

struct AllocateTensorMemory : impl::AllocateTensorMemoryBase<AllocateTensorMemory> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    CompileOptions options = getOptions(module);
    for (func::FuncOp kernel : module.getOps<func::FuncOp>()) {
      if (!hasTcgen05(options) || !containsOp<AsyncDotOp>(kernel))
        continue;
      int columns = std::max(allocate(kernel, options), getTensorMemoryColumns(module));
      module->setDiscardableAttr(GpuDialect::TensorMemoryColumnsAttrHelper::getNameStr(),
                                 Builder(module).getI64IntegerAttr(columns));
    }
  }
};

} // namespace
} // namespace ridge::gpu
