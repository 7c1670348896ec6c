#include "lib/transforms/RunPasses.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace ridge {

SourceLocation getSourceLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  if (!place)
    return {};
  return {place.getFilename().str(), place.getLine(), place.getColumn()};
}

std::string formatDiagnostic(Location loc, StringRef severity, StringRef message) {
  std::string text = formatDiagnostic(getSourceLocation(loc), severity, message);
  for (auto call = dyn_cast<CallSiteLoc>(loc); call; call = dyn_cast<CallSiteLoc>(call.getCaller()))
    text +=
        "\n" + formatDiagnostic(getSourceLocation(call.getCaller()), "note", "called from here");
  return text;
}

std::vector<std::string> runPasses(ModuleOp module, function_ref<void(OpPassManager &)> build) {
  std::vector<std::string> errors, remarks;
  ScopedDiagnosticHandler collector(module.getContext(), [&](Diagnostic &diagnostic) {
    bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
    std::string text =
        formatDiagnostic(diagnostic.getLocation(), isError ? "error" : "remark", diagnostic.str());
    std::vector<std::string> &list = isError ? errors : remarks;
    if (!llvm::is_contained(list, text))
      list.push_back(std::move(text));
  });

  PassManager passes(module.getContext(), ModuleOp::getOperationName(),
                     OpPassManager::Nesting::Implicit);
  passes.enableVerifier(std::getenv("RIDGE_VERIFY_EACH") != nullptr);
  build(passes);
  if (failed(passes.run(module)) || !errors.empty())
    throw CompilationError(errors.empty() ? "internal error: a pass failed without saying why"
                                          : llvm::join(errors, "\n"));
  return remarks;
}

} // namespace ridge
