#include "lib/compiler/Pipelines.h"
#include "tools/ToolHelp.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  ridge::describeTool("ridge-opt", R"(
  ridge compile kernels/axpy.py --target cpu --emit mlir | ridge-opt --ridge-to-cpu
  ridge-opt kernel.mlir --ridge-to-nvvm='target=sm_80 num-warps=4 num-stages=3'
)");
  mlir::DialectRegistry registry;
  ridge::registerDialects(registry);
  ridge::registerPassesAndPipelines();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs Ridge's passes and pipelines on MLIR text\n", registry));
}
