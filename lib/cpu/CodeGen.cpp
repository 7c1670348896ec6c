#include "lib/cpu/CodeGen.h"

#include "lib/core/Error.h"
#include "lib/cpu/Machine.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/dots/MicroKernel.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/transforms/LLVMPasses.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

namespace ridge::cpu {

void initialiseNativeTarget() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

static std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Machine &machine) {
  initialiseNativeTarget();
  llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string problem;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    throw Error("LLVM cannot compile for this processor: " + problem);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, machine.processor, llvm::join(machine.features, ","), {}, llvm::Reloc::PIC_));
}

/// The loops are vectorised and blocked already, so little is left to do.
static constexpr llvm::StringLiteral kPasses =
    "function(lower-expect,early-cse,simplifycfg,loop-mssa(loop-rotate,licm),"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

namespace {

/// The code generator's pipeline, without the passes that `shouldRunPass` rejects. A pass that runs
/// on no function is not even added, since the passes that it requires would still run.
class FilteredPassManager : public llvm::legacy::PassManager, public llvm::OptPassGate {
public:
  explicit FilteredPassManager(const Machine &machine)
      : schedulesNests(machine.vectorBits != 256) {}

  /// `pass` is the name that LLVM's command line has for it.
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef function) const override {
    // Short of registers, the scheduler runs the dependency chains of a nest's vectors one after
    // another, each at its full latency. A few spills cost less, except in a micro-kernel.
    if (pass == "machine-scheduler")
      return schedulesNests || function.contains(kMicroKernelPrefix);
    // The first three take a third of the time and gain nothing: a nest has one induction variable
    // already, and the processor reorders instructions itself. The last aborts on a masked load
    // that has become a plain one.
    return !llvm::is_contained({"canon-freeze", "loop-reduce", "post-RA-sched", "x86-avoid-sfb"},
                               pass);
  }

  bool isEnabled() const override { return !schedulesNests; }

  void add(llvm::Pass *pass) override {
    const llvm::PassInfo *info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (!info || shouldRunPass(info->getPassArgument(), kMicroKernelPrefix))
      PassManager::add(pass);
    else
      delete pass;
  }

private:
  bool schedulesNests;
};

} // namespace

static std::unique_ptr<llvm::Module> translate(mlir::ModuleOp lowered, llvm::LLVMContext &context) {
  if (!lowered->hasAttr(kKernelNameAttr) || !lowered->hasAttr(kArenaBytesAttr))
    throw Error("this module is not the output of --ridge-to-cpu");
  std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(lowered, context, "ridge");
  if (!module)
    throw Error("this module cannot be translated to LLVM IR");
  for (llvm::Function &function : *module)
    function.setDoesNotThrow();
  // With these facts about the arena, LLVM keeps small tiles in registers while a loop carries
  // them.
  llvm::StringRef kernel = lowered->getAttrOfType<mlir::StringAttr>(kKernelNameAttr);
  llvm::AttrBuilder arena(context);
  arena.addAttribute(llvm::Attribute::NoAlias)
      .addAttribute(llvm::Attribute::Writable)
      .addAlignmentAttr(kCacheLineBytes)
      .addDereferenceableAttr(lowered->getAttrOfType<mlir::IntegerAttr>(kArenaBytesAttr).getInt());
  if (llvm::Function *entry = module->getFunction(getEntrySymbol(kernel))) {
    entry->addParamAttrs(kArena, arena);
    // A spilled vector would otherwise straddle two cache lines.
    entry->addFnAttr(llvm::Attribute::getWithStackAlignment(context, llvm::Align(kCacheLineBytes)));
  }
  return module;
}

std::string emitNativeCode(mlir::ModuleOp lowered, CodeForm form) {
  Machine machine = Machine::forTarget(getPlannedTarget(lowered));
  std::unique_ptr<llvm::TargetMachine> target = createTargetMachine(machine);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translate(lowered, context);
  module->setTargetTriple(target->getTargetTriple());
  module->setDataLayout(target->createDataLayout());
  runLLVMPasses(*module, *target, kPasses);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (form == CodeForm::LLVM) {
    stream << *module;
    return output.str().str();
  }
  FilteredPassManager passes(machine);
  context.setOptPassGate(passes);
  if (target->addPassesToEmitFile(passes, stream, nullptr,
                                  form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile
                                                           : llvm::CodeGenFileType::AssemblyFile))
    throw Error("LLVM cannot emit code for this processor");
  passes.run(*module);
  return output.str().str();
}

} // namespace ridge::cpu
