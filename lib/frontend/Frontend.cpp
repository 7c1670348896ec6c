#include "lib/frontend/Frontend.h"

#include "lib/frontend/ParsedFunction.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace ridge::frontend {

static void checkSignature(const ParsedFunction &kernel, const Signature &signature) {
  const std::vector<Parameter> &parameters = kernel.parameters();
  for (const ParameterSyntax &syntax : kernel.syntax().parameters)
    if (syntax.isVariadic)
      throw kernel.source().error(syntax.name->position, "only a launch from Python can fill *" +
                                                             syntax.name->text +
                                                             "; name each parameter");
  if (signature.size() != parameters.size()) {
    auto names = llvm::map_to_vector(parameters, [](const Parameter &each) { return each.name; });
    throw kernel.source().error(
        kernel.syntax().position,
        llvm::formatv(
            "'{0}' has {1} parameters ({2}), but the signature has {3}; it needs an entry "
            "for each, constexprs included",
            kernel.name(), parameters.size(), llvm::join(names, ", "), signature.size()));
  }
  for (auto [parameter, syntax, spec] :
       llvm::zip(parameters, kernel.syntax().parameters, signature))
    if (parameter.isConstexpr && spec.isPassedAtLaunch())
      throw kernel.source().error(
          syntax.name->position,
          llvm::formatv("'{0}' is a tl.constexpr, so the signature must give its value, not the "
                        "type '{1}'",
                        parameter.name, spec.str()));
}

/// Adds an argument to `function`, and returns it.
static Tensor addArgument(TileBuilder &tiles, func::FuncOp function, StringRef name,
                          const ArgumentSpec &spec) {
  DType type(spec.type, spec.kind == ArgumentSpec::Kind::Pointer);
  unsigned index = function.getNumArguments();
  Location loc = NameLoc::get(tiles.getStringAttr(name), function.getLoc());
  std::ignore = function.insertArgument(index, tiles.lower(type), /*argAttrs=*/{}, loc);
  if (spec.isMultipleOf16)
    function.setArgAttr(index, RidgeDialect::DivisibilityAttrHelper::getNameStr(),
                        tiles.getI32IntegerAttr(ArgumentSpec::kSpecialisedMultiple));
  return {function.getArgument(index), type};
}

static void checkSize(ModuleOp module, const ParsedFunction &kernel) {
  size_t count = 0;
  module.walk([&](Operation *) { ++count; });
  if (count > kMaxOperations)
    throw kernel.source().error(
        kernel.syntax().position,
        llvm::formatv("the kernel has {0} operations once loops are unrolled and calls inlined, "
                      "and the limit is {1}; use range in place of tl.static_range",
                      count, kMaxOperations));
}

static void verifyModule(ModuleOp module, const ParsedFunction &kernel) {
  std::string message;
  ScopedDiagnosticHandler handler(module.getContext(),
                                  [&](Diagnostic &diagnostic) { message = diagnostic.str(); });
  if (failed(verify(module)))
    throw InternalError(kernel.source().describe(kernel.syntax().position,
                                                 "the front end built invalid IR: " + message));
}

OwningOpRef<ModuleOp> buildModule(MLIRContext &context, const JitFunction &function,
                                  const Signature &signature, Platform &platform,
                                  ArrayRef<Watchpoint> watchpoints) {
  const auto &kernel = dynamic_cast<const ParsedFunction &>(function);
  checkSignature(kernel, signature);

  context.loadDialect<RidgeDialect>();
  TileBuilder tiles(context);
  const SourceLocation &place = kernel.location();
  tiles.setLoc(FileLineColLoc::get(&context, place.file, place.line, place.column));
  OwningOpRef<ModuleOp> module = ModuleOp::create(tiles.getLoc());
  tiles.setInsertionPointToEnd(module->getBody());
  auto entry = func::FuncOp::create(tiles, kernel.name(), tiles.getFunctionType({}, {}));
  tiles.setInsertionPointToEnd(entry.addEntryBlock());

  std::vector<Object> arguments;
  for (auto [parameter, spec] : llvm::zip(kernel.parameters(), signature))
    arguments.push_back(spec.isPassedAtLaunch() ? addArgument(tiles, entry, parameter.name, spec)
                                                : toObject(spec.constant));
  Evaluator(&tiles, &platform, watchpoints).runKernel(kernel, std::move(arguments));
  func::ReturnOp::create(tiles, entry.getLoc());

  checkSize(*module, kernel);
  verifyModule(*module, kernel);
  return module;
}

} // namespace ridge::frontend
