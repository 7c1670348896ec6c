#include "lib/reference/ReferenceDevice.h"

#include "lib/core/Error.h"
#include "lib/reference/Scheduler.h"

#include "dialect/ridge/Dialect.h"
#include "lib/reference/Monitor.h"
#include "lib/runtime/LaunchChecks.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace ridge::reference {

namespace {

class InterpretedKernel final : public Executable {
public:
  explicit InterpretedKernel(const CompiledKernel &compiled) : parameters(compiled.parameters) {
    context.loadDialect<RidgeDialect, ub::UBDialect>();
    std::string cause = "it has no such function";
    ScopedDiagnosticHandler handler(&context,
                                    [&](Diagnostic &diagnostic) { cause = diagnostic.str(); });
    module = parseSourceString<ModuleOp>(compiled.code, &context);
    if (module)
      kernel = module->lookupSymbol<func::FuncOp>(compiled.entry);
    if (!kernel)
      throw Error("cannot load the IR of '" + compiled.entry + "': " + cause);
  }

  void launch(const Launch &launch) override {
    checkArgumentCount(kernel.getName(), parameters.size(), launch.arguments.size());
    Monitor monitor(kernel, parameters, launch);
    runGrid(kernel, launch, {.monitor = &monitor});
  }

private:
  std::vector<KernelParameter> parameters;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  func::FuncOp kernel;
};

class ReferenceDevice final : public Device {
public:
  std::string name() const override { return "reference"; }
  Target target() const override { return {Target::Kind::Reference}; }
  bool hasMeaningfulTimes() const override { return false; }

  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    return std::make_unique<InterpretedKernel>(kernel);
  }
};

} // namespace

std::unique_ptr<Device> openDevice() { return std::make_unique<ReferenceDevice>(); }

} // namespace ridge::reference
