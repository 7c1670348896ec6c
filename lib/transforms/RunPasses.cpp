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

/// Appends the place itself, then its callers from the innermost outwards.
static void collectCallChain(Location loc, std::vector<Message> &chain) {
  if (auto call = loc->findInstanceOf<CallSiteLoc>()) {
    collectCallChain(call.getCallee(), chain);
    collectCallChain(call.getCaller(), chain);
  } else if (SourceLocation place = getSourceLocation(loc); place.line) {
    chain.push_back({place, "called from here"});
  }
}

Message describeAt(Location loc, const Twine &text) {
  Message message{getSourceLocation(loc), text.str()};
  collectCallChain(loc, message.notes);
  if (!message.notes.empty())
    message.notes.erase(message.notes.begin());
  return message;
}

void addRemark(std::vector<std::string> &remarks, Location loc, const Twine &text) {
  std::string remark = describeAt(loc, text).render("remark");
  if (!llvm::is_contained(remarks, remark))
    remarks.push_back(std::move(remark));
}

InFlightDiagnostic emitUnsupported(Operation *op, const Twine &text) {
  InFlightDiagnostic diagnostic = emitError(op->getLoc(), text);
  // The mark that `runPasses` looks for. MLIR's own diagnostics carry no metadata.
  diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(UnitAttr::get(op->getContext()));
  return diagnostic;
}

std::vector<std::string> runPasses(ModuleOp module, function_ref<void(OpPassManager &)> build) {
  std::vector<std::string> remarks;
  std::optional<Message> firstError;
  bool isUnsupported = false;
  ScopedDiagnosticHandler collector(module.getContext(), [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
      addRemark(remarks, diagnostic.getLocation(), diagnostic.str());
    } else if (!firstError) {
      firstError = describeAt(diagnostic.getLocation(), diagnostic.str());
      isUnsupported = !diagnostic.getMetadata().empty();
    }
  });

  PassManager passes(module.getContext(), ModuleOp::getOperationName(),
                     OpPassManager::Nesting::Implicit);
  passes.enableVerifier(std::getenv("RIDGE_VERIFY_EACH") != nullptr);
  build(passes);
  if (failed(passes.run(module)) && !firstError)
    throw InternalError("a pass failed without saying why");
  if (isUnsupported)
    throw CompilationError(*firstError);
  if (firstError)
    throw InternalError(*firstError);
  return remarks;
}

} // namespace ridge
