#include "lib/compiler/Pipelines.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ridge::registerDialects(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
