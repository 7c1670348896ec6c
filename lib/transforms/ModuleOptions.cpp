#include "lib/transforms/ModuleOptions.h"

#include "dialect/ridge/DotAttributes.h"
#include "dialect/ridge/Ops.h"

using namespace mlir;

namespace ridge {

static constexpr StringLiteral kUnfused = "ridge.unfused", kFlushes = "ridge.flushes_subnormals",
                               kMaxRegisters = "ridge.max_registers",
                               kPtxVersion = "ridge.ptx_version", kLibdevice = "ridge.libdevice",
                               kNumCtas = "ridge.num_ctas";

void setDefaultPrecision(ModuleOp module, const CompileOptions &options) {
  module.walk([&](DotOp dot) {
    if (!dot->removeDiscardableAttr(kAsksForTF32AttrName) && !options.defaultsToTF32)
      dot.setPrecision(DotPrecision::IEEE);
  });
}

void recordCodeOptions(ModuleOp module, const CompileOptions &options) {
  Builder builder(module);
  if (!options.fusesMultiplyAdd)
    module->setAttr(kUnfused, builder.getUnitAttr());
  if (options.flushesSubnormals)
    module->setAttr(kFlushes, builder.getUnitAttr());
  if (options.maxRegisters)
    module->setAttr(kMaxRegisters, builder.getI64IntegerAttr(options.maxRegisters));
  if (options.numCtas > 1)
    module->setAttr(kNumCtas, builder.getI64IntegerAttr(options.numCtas));
  if (options.ptxVersion)
    module->setAttr(kPtxVersion, builder.getI64IntegerAttr(options.ptxVersion));
  if (!options.libdevice.empty())
    module->setAttr(kLibdevice, builder.getStringAttr(options.libdevice));
}

CompileOptions getCodeOptions(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  CompileOptions options;
  options.fusesMultiplyAdd = !module->hasAttr(kUnfused);
  options.flushesSubnormals = module->hasAttr(kFlushes);
  if (auto count = module->getAttrOfType<IntegerAttr>(kMaxRegisters))
    options.maxRegisters = count.getInt();
  if (auto count = module->getAttrOfType<IntegerAttr>(kNumCtas))
    options.numCtas = count.getInt();
  if (auto version = module->getAttrOfType<IntegerAttr>(kPtxVersion))
    options.ptxVersion = version.getInt();
  if (auto path = module->getAttrOfType<StringAttr>(kLibdevice))
    options.libdevice = path.str();
  return options;
}

} // namespace ridge
