// Writes the layouts that LayoutSolver.h chooses into the tiles' types. Where an op needs an
// operand in another layout, the operand is rematerialised if it can be, and else gets a layout
// conversion.

#include "lib/analysis/Access.h"
#include "lib/analysis/MemoryOrder.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/LayoutSolver.h"
#include "lib/gpu/planning/TmaBox.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "lib/gpu/Passes.h.inc"

namespace {

/// Writes the solver's choices into the types, and supplies each op with operands in its layout.
class LayoutWriter {
public:
  LayoutWriter(func::FuncOp kernel, const CompileOptions &options)
      : kernel(kernel), solver(kernel, options) {}

  void run() {
    SmallVector<Operation *> ops;
    kernel.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      markConstantRuns(op);
      if (std::optional<LinearLayout> layout = solver.get(op))
        setTypes(op, *layout);
      else
        setCarriedTypes(op);
    }
    for (Operation *op : ops) {
      if (std::optional<LinearLayout> layout = solver.get(op))
        supplyOperands(op, *layout);
      else
        supplyEdges(op);
    }
    for (Operation *op : llvm::reverse(ops))
      if (solver.isRematerialisable(op))
        op->erase();
  }

private:
  static void setType(Value value, const LinearLayout &layout) {
    value.setType(withLayout(value.getType(), layout));
  }

  /// Notes where neighbouring results are equal although the operands differ, as in `i // 8`, so
  /// that the lowering computes each run of them once.
  void markConstantRuns(Operation *op) {
    if (!isa<arith::CmpIOp, arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
      return;
    ArrayRef<int64_t> shape = getShape(op->getResult(0).getType());
    Bits bits = 0;
    for (unsigned axis = 0; axis < shape.size(); ++axis)
      bits |= layout::depositBits(solver.getAnalysis().get(op->getResult(0), axis).constancy - 1,
                                  layout::getAxisBits(shape, axis));
    if (bits != 0)
      op->setDiscardableAttr(kConstantBitsAttrName,
                             Builder(op->getContext()).getI32IntegerAttr(bits));
  }

  void setTypes(Operation *op, const LinearLayout &layout) {
    for (Value result : op->getResults())
      if (needsLayout(result.getType()))
        setType(result, getResultLayout(op, layout));
    const Coalescing *access = solver.getCoalescing(op);
    if (!access)
      return;
    op->setDiscardableAttr(kVectorAttrName, access->getVector(layout));
    if (!isa<LoadOp, StoreOp>(op) || !findDescriptorBox(op, getOptions(op)))
      access->remarkIfNarrow(solver.getAnalysis());
  }

  void setCarriedTypes(Operation *op) {
    for (const TileEdge &edge : getTileEdges(op))
      for (Value value : edge.inputs)
        setType(value, solver.get(value));
  }

  void supplyOperands(Operation *op, const LinearLayout &layout) {
    for (OpOperand &operand : op->getOpOperands()) {
      if (!takesAnyLayout(operand))
        supply(operand, layout);
      else if (solver.isRematerialisable(operand.get()))
        supply(operand, solver.getFreeLayout(operand.get()));
    }
  }

  void supplyEdges(Operation *op) {
    for (auto [operand, inputs] : getTileEdges(op))
      supply(*operand, getLayout(inputs.front()));
  }

  void supply(OpOperand &operand, const LinearLayout &layout) {
    if (needsLayout(operand.get().getType()))
      operand.set(materialise(operand.get(), layout));
  }

  /// `value` in `layout`, by rematerialisation if that is possible and else by a layout conversion.
  /// The new op goes right after `value`, and so outside any loop that uses it.
  Value materialise(Value value, const LinearLayout &layout) {
    Type type = withLayout(value.getType(), layout);
    if (value.getType() == type && !solver.isRematerialisable(value))
      return value;
    if (Value known = versions.lookup({value, type}))
      return known;
    Value version = solver.isRematerialisable(value)
                        ? rematerialise(value.getDefiningOp(), type, layout)
                        : convert(value, type);
    versions[{value, type}] = version;
    return version;
  }

  static Value convert(Value value, Type type) {
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    return ConvertLayoutOp::create(builder, value.getLoc(), type, value);
  }

  Value rematerialise(Operation *op, Type type, const LinearLayout &layout) {
    Operation *copy = cloneInLayout(op, type);
    for (OpOperand &operand : copy->getOpOperands())
      supply(operand, getOperandLayout(op, layout));
    return copy->getResult(0);
  }

  func::FuncOp kernel;
  LayoutSolver solver;
  DenseMap<std::pair<Value, Type>, Value> versions;
};

/// Refuses what hand-written IR may hold but no kernel does.
WalkResult checkSupported(Operation *op) {
  auto refuse = [&](const Twine &what) -> WalkResult {
    return emitError(op->getLoc(), "the GPU back end cannot compile " + what);
  };
  if (auto kernel = dyn_cast<func::FuncOp>(op)) {
    if (!kernel.getBody().hasOneBlock() || kernel.getNumResults() != 0 ||
        llvm::any_of(kernel.getArgumentTypes(), needsLayout))
      return refuse("this function: a kernel has one block, takes scalars and returns nothing");
  }
  if (op->getNumRegions() > 0 &&
      !isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp, ReduceOp, ScanOp>(op))
    return refuse("'" + op->getName().getStringRef() + "'");
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (needsLayout(constant.getType()) && !isa<SplatElementsAttr>(constant.getValue()))
      return refuse("a constant tile whose elements differ");
  for (Type type : op->getResultTypes())
    if (isa<ShapedType>(type) && (!hasTileShape(type) || hasLayout(type)))
      return refuse("a result that is not a plain tile, or has a layout already");
  return WalkResult::advance();
}

/// Whether `value` is the same in each iteration, be it hoisted or not.
bool isInvariant(scf::WhileOp loop, Value value) {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size(); ++next) {
    if (loop.isDefinedOutsideOfLoop(needed[next]))
      continue;
    Operation *op = needed[next].getDefiningOp();
    if (!op || op->getNumRegions() > 0 || !isMemoryEffectFree(op))
      return false;
    needed.insert_range(op->getOperands());
  }
  return true;
}

/// A scalar that atomics update, or that a `while` polls, may change between two warps' loads even
/// if its load is not marked. As a volatile one, it is loaded once for all threads.
void markContendedScalars(func::FuncOp kernel) {
  llvm::SmallBitVector updated(kernel.getNumArguments()), written = getWrittenParameters(kernel);
  kernel.walk([&](Operation *op) {
    if (isa<AtomicRMWOp, AtomicCASOp>(op))
      updated |= getOrigins(Access::of(op)->base);
  });
  kernel.walk([&](LoadOp load) {
    auto loop = load->getParentOfType<scf::WhileOp>();
    bool polls = loop && isInvariant(loop, load.getAddress());
    if (!load.getIsVolatile() && !needsLayout(load.getType()) && (polls || updated.any()) &&
        getOrigins(load.getAddress()).anyCommon(polls ? written : updated)) {
      load.setIsVolatile(true);
      if (!polls)
        load->setDiscardableAttr(kPlainInSourceAttrName, UnitAttr::get(load.getContext()));
    }
  });
}

struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    if (getOperation().walk(checkSupported).wasInterrupted())
      return signalPassFailure();
    CompileOptions options = getOptions(getOperation());
    markContendedScalars(getOperation());
    LayoutWriter(getOperation(), options).run();
  }
};

} // namespace
} // namespace ridge::gpu
