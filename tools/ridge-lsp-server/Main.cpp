#include "lib/compiler/Pipelines.h"
#include "tools/ToolHelp.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  ridge::describeTool("ridge-lsp-server", R"(
  ridge-lsp-server                  as an editor starts it, in place of mlir-lsp-server
  ridge-lsp-server --log=verbose    also write each message to standard error
)");
  mlir::DialectRegistry registry;
  ridge::registerDialects(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
