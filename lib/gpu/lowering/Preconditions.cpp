#include "lib/gpu/lowering/Preconditions.h"

#include "dialect/gpu/TensorMemory.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Exchange.h"
#include "lib/gpu/planning/LayoutSolver.h"

using namespace mlir;

namespace ridge::gpu {

static bool fitsRegisters(Type type) {
  if (isa<TensorMemoryType, BufferType>(type))
    return true;
  if (auto memDesc = dyn_cast<MemDescType>(type))
    type = memDesc.getTile();
  if (auto view = dyn_cast<ViewType>(type))
    type = view.getTile();
  if (isa<ShapedType>(type) && !hasTileShape(type))
    return false;
  Type element = getElementTypeOrSelf(type);
  if (auto pointer = dyn_cast<PointerType>(element))
    return fitsRegisters(pointer.getPointee());
  if (element.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, element.getIntOrFloatBitWidth());
  return isa<Float8E4M3FNType, Float8E5M2Type, Float16Type, BFloat16Type, Float32Type, Float64Type>(
      element);
}

static LogicalResult checkTypes(Operation *op) {
  for (Type type : op->getResultTypes())
    if (!fitsRegisters(type))
      return op->emitError() << "the GPU back end cannot compute with " << type;
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && needsLayout(constant.getType()) && !isa<SplatElementsAttr>(constant.getValue()))
    return op->emitError("a constant tile must hold one value throughout");
  return success();
}

/// Ops that only rename registers, or work on each where it lies, cannot change a layout at will.
static bool doLayoutsAgree(Operation *op) {
  if (!isa<RidgeDialect>(op->getDialect()) || op->hasTrait<OpTrait::IsTerminator>() ||
      isa<DotOp>(op))
    return true;
  if (auto broadcast = dyn_cast<BroadcastOp>(op))
    return getLayout(broadcast.getSource()) == getOperandLayout(op, getLayout(broadcast));
  std::optional<LinearLayout> common;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!hasLayout(operand.get().getType()) || takesAnyLayout(operand))
      continue;
    if (common && common != getLayout(operand.get()))
      return false;
    common = getLayout(operand.get());
  }
  if (isa<SplitOp>(op) && !(common->registerBits() & 1))
    return false;
  return !common || llvm::all_of(op->getResults(), [&](Value result) {
    return !hasLayout(result.getType()) || getLayout(result) == getResultLayout(op, *common);
  });
}

static bool isVectorValid(Value address, VectorAttr vector, bool isInRegisters) {
  Type tile = getAccessedType(address.getType());
  ArrayRef<int64_t> shape = getShape(tile);
  unsigned length = vector.getLength(), uniform = vector.getUniform();
  if (!llvm::isPowerOf2_32(length) || !llvm::isPowerOf2_32(uniform) || uniform > length ||
      vector.getAxis() >= std::max<size_t>(shape.size(), 1))
    return false;
  if (length == 1)
    return true;
  return !shape.empty() && length <= shape[vector.getAxis()] &&
         length * getElementBytes(tile) <= layout::kMaxVectorBytes &&
         !(isInRegisters && (getVectorBits(vector, shape) & ~getLayout(tile).registerBits()));
}

static LogicalResult checkVector(Operation *op) {
  bool isValid =
      TypeSwitch<Operation *, bool>(op)
          .Case<LoadOp, StoreOp, AtomicRMWOp>(
              [&](auto access) { return isVectorValid(access.getAddress(), getVector(op), true); })
          .Case([&](AtomicCASOp) { return getVector(op).getLength() == 1; })
          .Case<AsyncCopyOp, FallbackLoadOp, FallbackStoreOp>([&](auto copy) {
            return isVectorValid(copy.getAddress(), copy.getVector(), isa<AsyncCopyOp>(op));
          })
          .Default(true);
  if (!isValid)
    return op->emitOpError("needs vectors of up to 16 bytes that each lie in one thread");
  return success();
}

static LogicalResult checkAllocation(Operation *op, int64_t sharedBytes) {
  auto fits = [&](int64_t offset, int64_t bytes) {
    return offset >= 0 && bytes >= 0 && offset <= sharedBytes && bytes <= sharedBytes - offset;
  };
  bool isAllocated = true;
  if (auto buffer = dyn_cast<LocalAllocOp>(op)) {
    isAllocated = buffer.getOffset() && fits(*buffer.getOffset(), buffer.getBytes());
  } else if (std::optional<Exchange> exchange = Exchange::of(op)) {
    auto scratch = op->getAttrOfType<ScratchAttr>(kScratchAttrName);
    isAllocated = scratch && fits(scratch.getOffset(), scratch.getBytes()) &&
                  exchange->getBytes(exchange->separableBits) <= scratch.getBytes();
  }
  if (!isAllocated)
    return op->emitOpError("lacks its shared memory; run --rgpu-allocate-shared first");
  return success();
}

static bool isInPanels(Value memDesc, unsigned depthAxis) {
  RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
  unsigned bytes = getElementBytes(tile);
  bool mayBeTransposed = canReadTransposed(tile.getElementType(), tile.getDimSize(1 - depthAxis),
                                           getOptions(memDesc.getDefiningOp()));
  for (unsigned fastAxis : {0, 1})
    for (unsigned panelBytes : {32, 64, 128})
      if ((fastAxis == depthAxis || mayBeTransposed) &&
          panelBytes <= tile.getDimSize(fastAxis) * bytes &&
          getMemDesc(memDesc).getSharedLayout().getMatrix() ==
              layout::getPanelLayout(tile.getShape(), fastAxis, bytes, panelBytes))
        return true;
  return false;
}

static LogicalResult checkWgmma(AsyncDotOp op, const CompileOptions &options) {
  MemDescOp lhsMemDesc = getMemDesc(op.getLhs());
  auto lhs =
      lhsMemDesc ? lhsMemDesc.getType().getTile() : cast<RankedTensorType>(op.getLhs().getType());
  RankedTensorType rhs = op.getRhs().getType().getTile(), result = op.getType();
  if (result.getRank() != 2 ||
      !suitTensorCores(lhs.getElementType(), rhs.getElementType(), result.getElementType()))
    return op.emitOpError() << "cannot get " << result << " from these operands";
  DotShape shape(result.getShape(), lhs.getShape().back());
  unsigned bytes = getElementBytes(lhs);
  if (lhs.getShape() != ArrayRef(shape.lhs) || rhs.getShape() != ArrayRef(shape.rhs) ||
      shape.depth * bytes < kFragmentDepthBytes || shape.rows < kWarpGroupRows)
    return op.emitOpError() << "cannot get " << result << " from these operands";

  LinearLayout sum = getLayout(result);
  auto row = Bits(shape.columns);
  std::array<Bits, 7> ofGroup = {2, 4, row, 2 * row, 4 * row, 16 * row, 32 * row};
  if (sum.threads().columns().take_front(ofGroup.size()) != ArrayRef(ofGroup) ||
      !(sum.registerBits() & 8 * row) || getAsyncDotColumns(shape, sum, options) < kFragmentColumns)
    return op.emitOpError("needs an accumulator in the layout of wgmma");
  if (!isInPanels(op.getRhs(), 0) ||
      (lhsMemDesc ? !isInPanels(op.getLhs(), 1)
                  : getLayout(lhs) != getLhsFragments(shape, sum, getNaturalDepthLanes(bytes))))
    return op.emitOpError("needs memdescs in panels, and a tile in fragments");
  return success();
}

/// Whether the kernel's parameters, or an op for a late map, can describe the matrix.
static bool canMakeMap(TensorMapAttr map, func::FuncOp kernel) {
  auto makesIt = [&](MakeTensorMapOp make) {
    return make.getMap() == map ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (map.getLate())
    return kernel.walk(makesIt).wasInterrupted();
  auto getParameter = [&](int position) {
    return unsigned(position) < kernel.getNumArguments() ? kernel.getArgumentTypes()[position]
                                                         : Type();
  };
  for (ProductAttr product : {map.getColumns(), map.getRows(), map.getStride()})
    for (int position : product.getArguments())
      if (!isa_and_present<IntegerType>(getParameter(position)))
        return false;
  return isa_and_present<PointerType>(getParameter(map.getPointer()));
}

static bool doesMapFit(TensorMapAttr map, Value memDesc, func::FuncOp kernel) {
  RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
  return canMakeMap(map, kernel) && std::cmp_equal(map.getElementBytes(), getElementBytes(tile)) &&
         int64_t{map.getBoxColumns()} * map.getBoxRows() <= tile.getNumElements() &&
         getMemDesc(memDesc).getSharedLayout().getMatrix().support() < tile.getNumElements();
}

static LogicalResult checkMaps(Operation *op, func::FuncOp kernel) {
  bool doFit = true;
  if (auto store = dyn_cast<TmaStoreOp>(op))
    doFit = doesMapFit(store.getMap(), store.getMemDesc(), kernel);
  if (auto gather = dyn_cast<TmaGatherOp>(op))
    doFit = doesMapFit(gather.getMap(), gather.getMemDesc(), kernel);
  if (auto load = dyn_cast<TmaLoadOp>(op))
    for (auto [map, memDesc] : llvm::zip_equal(load.getMaps(), load.getMemDescs()))
      doFit &= doesMapFit(cast<TensorMapAttr>(map), memDesc, kernel);
  if (auto make = dyn_cast<MakeTensorMapOp>(op); make && !make.getMap().getLate())
    return op->emitOpError("needs a late map");
  if (!doFit)
    return op->emitOpError("has a map that does not fit its memdesc or the kernel's parameters");
  return success();
}

static bool isJoined(ClusterLeaveOp leave) {
  auto role = leave->getParentOfType<RoleOp>();
  auto joins = role->getParentOfType<func::FuncOp>().getOps<ClusterJoinOp>();
  if (!llvm::hasSingleElement(joins))
    return false;
  ClusterJoinOp join = *joins.begin();
  bool fits = join.getMailbox().getDefiningOp<LocalAllocOp>().getBytes() >=
              ClusterJoinOp::getMailboxBytes(join.getSize(), join.getTiles());
  role.walk([&](TmaLoadOp load) { fits &= load.getMaps().size() <= join.getTiles(); });
  return fits;
}

static LogicalResult checkInstruction(Operation *op, const CompileOptions &options) {
  const GpuArchitecture &gpu = getArchitecture(options);
  auto mma = dyn_cast<MmaOp>(op);
  if ((isa<AsyncDotOp, DotWaitOp>(op) && !gpu.has(GpuArchitecture::Wgmma)) ||
      (isa<RoleOp, ClusterJoinOp>(op) && !gpu.has(GpuArchitecture::AsyncDots)) ||
      (isa<TmemAllocOp, Tcgen05CommitOp, PairJoinOp>(op) && !hasTcgen05(options)) ||
      (isa<MbarrierInitOp, MbarrierInvalOp, MbarrierWaitOp, TmaLoadOp, TmaStoreOp, TmaStoreWaitOp,
           MakeTensorMapOp>(op) &&
       !gpu.has(GpuArchitecture::Tma)) ||
      (isa<TmaGatherOp>(op) && !gpu.has(GpuArchitecture::TmaGather)) ||
      (mma && mma.getScaling() && (!hasBlockScales(options) || hasTcgen05(options))) ||
      (isa<AsyncDotOp>(op) && cast<AsyncDotOp>(op).getScaling()) ||
      (mma && isFloat8(mma.getLhs().getType()) && !hasFloat8Instructions(options)))
    return op->emitOpError() << "has no instruction on " << options.target.str();
  auto role = op->getParentOfType<RoleOp>();
  if (isa<RingWaitOp, MbarrierArriveOp, AsyncArriveOp>(op) && !role)
    return op->emitOpError("needs to be in a role");
  if (auto leave = dyn_cast<ClusterLeaveOp>(op); leave && !isJoined(leave))
    return op->emitOpError(
        "needs an rgpu.cluster_join whose mailbox has room for the role's loads");
  if (isa<TakeTurnOp, PassTurnOp>(op) && !(role && role.getNumWarps() == 2 * kWarpsPerGroup))
    return op->emitOpError("needs to be in a role of two warp groups");
  if (auto wait = dyn_cast<DotWaitOp>(op)) {
    Type element = wait.getType().getElementType();
    if (!element.isF32() && !element.isInteger(32))
      return op->emitOpError("needs an accumulator of f32 or i32");
  }
  if (auto dot = dyn_cast<Tcgen05MmaOp>(op);
      dot && (!isInPanels(dot.getRhs(), 0) || (dot.getLhs() && !isInPanels(dot.getLhs(), 1))))
    return op->emitOpError("needs memdescs in panels");
  if (auto dot = dyn_cast<Tcgen05MmaOp>(op);
      dot && isOfPair(dot) == op->getParentOfType<func::FuncOp>().getOps<PairJoinOp>().empty())
    return op->emitOpError("needs half of a rhs after an rgpu.pair_join, and else a whole one");
  auto dot = dyn_cast<AsyncDotOp>(op);
  return dot ? checkWgmma(dot, options) : success();
}

LogicalResult checkLowerable(func::FuncOp kernel, const CompileOptions &options) {
  auto isScalar = [](Type type) {
    return isa<IntegerType, FloatType, PointerType>(type) && fitsRegisters(type);
  };
  if (!kernel.getBody().hasOneBlock() || kernel.getNumResults() != 0 ||
      !llvm::all_of(kernel.getArgumentTypes(), isScalar))
    return kernel.emitError("a kernel has one block, takes scalars and returns nothing");
  int64_t sharedBytes = getSharedBytes(kernel->getParentOfType<ModuleOp>());
  auto check = [&](Operation *op) -> WalkResult {
    if (failed(checkTypes(op)))
      return failure();
    if (!doLayoutsAgree(op))
      return op->emitOpError("would move data between threads; use rgpu.convert_layout");
    return success(succeeded(checkVector(op)) && succeeded(checkAllocation(op, sharedBytes)) &&
                   succeeded(checkInstruction(op, options)) && succeeded(checkMaps(op, kernel)));
  };
  return failure(kernel.getBody().walk<WalkOrder::PreOrder>(check).wasInterrupted());
}

} // namespace ridge::gpu
