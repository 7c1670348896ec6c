#include "lib/compiler/Pipelines.h"
#include "lib/core/Error.h"
#include "tools/ToolHelp.h"

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"

using namespace mlir;
using ridge::Backend;

static void addTranslation(StringRef name, StringRef description, StringRef target,
                           std::string (Backend::*emit)(ModuleOp) const) {
  auto translate = [=](ModuleOp module, raw_ostream &output) -> LogicalResult {
    try {
      output << (ridge::getBackend(ridge::Target::parse(target)).*emit)(module);
      return success();
    } catch (const ridge::Error &error) {
      return emitError(module.getLoc(), error.what());
    }
  };
  TranslateFromMLIRRegistration registration(name, description, translate, ridge::registerDialects);
}

int main(int argc, char **argv) {
  ridge::describeTool("ridge-translate", R"(
  ridge-opt kernel.mlir --ridge-to-nvvm='target=sm_80' | ridge-translate --to-ptx
  ridge-opt kernel.mlir --ridge-to-cpu | ridge-translate --to-asm
)");
  addTranslation("to-ptx", "The output of --ridge-to-nvvm as PTX", "sm_80", &Backend::emitAssembly);
  addTranslation("to-gpu-llvm", "The output of --ridge-to-nvvm as LLVM IR", "sm_80",
                 &Backend::emitLLVM);
  addTranslation("to-asm", "The output of --ridge-to-cpu as assembly", "cpu",
                 &Backend::emitAssembly);
  addTranslation("to-cpu-llvm", "The output of --ridge-to-cpu as LLVM IR", "cpu",
                 &Backend::emitLLVM);
  return failed(mlirTranslateMain(argc, argv, "Turns lowered MLIR into code\n"));
}
