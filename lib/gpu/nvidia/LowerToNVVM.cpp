#include "lib/gpu/Passes.h"
#include "lib/gpu/lowering/Preconditions.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_LOWERTONVVM
#include "lib/gpu/Passes.h.inc"

/// PTX names are ASCII, and a few words are taken.
static std::string getEntryName(StringRef name) {
  std::string entry;
  for (char c : name)
    entry += llvm::isAlnum(c) || c == '_' ? std::string(1, c) : "$" + llvm::toHex(StringRef(&c, 1));
  bool isTaken = entry == "_" || entry == "vprintf" || entry == "WARP_SZ" || name.starts_with("__");
  return isTaken || !(llvm::isAlpha(entry[0]) || entry[0] == '_') ? "kernel$" + entry : entry;
}

/// Erases what nothing uses, which for a vectorised access is most of the addresses and the mask.
static void sweep(LLVM::LLVMFuncOp function) {
  for (Block &block : llvm::reverse(function.getBody()))
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (op.getNumResults() == 1 && isOpTriviallyDead(&op))
        op.erase();
}

static LogicalResult convertArithmetic(LLVM::LLVMFuncOp function) {
  LLVMTypeConverter types(function.getContext());
  RewritePatternSet patterns(function.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*function.getContext());
  target.addLegalDialect<NVVM::NVVMDialect>();
  return applyFullConversion(function, target, std::move(patterns),
                             {.allowPatternRollback = false});
}

static LogicalResult lowerKernel(func::FuncOp kernel, const CompileOptions &options) {
  OpBuilder builder(kernel);
  // A boolean is passed as a byte.
  auto parameters = llvm::map_to_vector(kernel.getArgumentTypes(), [&](Type type) {
    return type.isInteger(1) ? builder.getI8Type() : getRegisterType(type);
  });
  auto function = LLVM::LLVMFuncOp::create(
      builder, getLine(kernel.getLoc()), getEntryName(kernel.getName()),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()), parameters));
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  ThreadBlock block = getThreadBlock(options);
  block.numWarps = std::max(block.numWarps, countRoleWarps(kernel));
  function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                    builder.getDenseI32ArrayAttr(block.size()));
  if (std::optional<int> registers = getLaunchRegisters(kernel))
    function->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(),
                      builder.getI32IntegerAttr(*registers));
  if (kernel->getParentOp()->hasAttr(kSplitAttrName))
    function->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(),
                      builder.getDenseI32ArrayAttr({kBlocksOfSplitProgram, 1, 1}));
  function.addEntryBlock(builder);

  NvidiaLowering lowering(kernel, function, options);
  for (auto [argument, parameter] : llvm::zip_equal(kernel.getArguments(), function.getArguments()))
    lowering.set(argument, lowering.bitcast(parameter, getRegisterType(argument.getType())));
  obtainTensorMaps(lowering, kernel, function);
  lowering.lowerBlock(kernel.front());
  releaseTensorMaps(lowering);
  lowering.make<LLVM::ReturnOp>(ValueRange());
  sweep(function);
  kernel.erase();
  return failure(lowering.hasFailed() || failed(convertArithmetic(function)));
}

namespace {
struct LowerToNVVM : impl::LowerToNVVMBase<LowerToNVVM> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(checkLayouts(module)))
      return signalPassFailure();
    if (!module->hasAttr(GpuDialect::SharedBytesAttrHelper::getNameStr())) {
      emitError(module.getLoc(),
                "shared memory is not allocated; run --rgpu-allocate-shared first");
      return signalPassFailure();
    }
    CompileOptions options = getOptions(module);
    for (func::FuncOp kernel : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (failed(checkLowerable(kernel, options)) || failed(lowerKernel(kernel, options)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace ridge::gpu
