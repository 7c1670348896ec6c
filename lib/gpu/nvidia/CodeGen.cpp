#include "lib/gpu/nvidia/CodeGen.h"

#include "lib/gpu/Passes.h"
#include "lib/gpu/nvidia/InstructionKind.h"
#include "lib/gpu/nvidia/RegisterCap.h"
#include "lib/gpu/nvidia/Toolkit.h"
#include "lib/transforms/LLVMPasses.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Target/LLVMIR/LLVMTranslationInterface.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace mlir;

namespace ridge::gpu {

static constexpr StringLiteral kTriple = "nvptx64-nvidia-cuda";
static constexpr StringLiteral kLibdevicePrefix = "__nv_";

/// The lowering leaves little to tidy, and ptxas optimises anyway, so the lists are short.
static constexpr StringLiteral kInliningPasses =
    "nvvm-reflect,function(sroa,instsimplify,simplifycfg),always-inline,globaldce,";
static constexpr StringLiteral kTidyingPasses = "function(mem2reg,early-cse,adce,loop-mssa(licm))";

namespace {

/// The `.target` and the lowest `.version`, times ten, that a module needs.
struct PtxLevel {
  std::string target;
  int version;
};

} // namespace

static PtxLevel getLevel(ModuleOp lowered) {
  CompileOptions options = getOptions(lowered);
  PtxLevel level{options.target.str(), GpuArchitecture::of(options.target).ptxVersion};
  if (auto needed =
          lowered->getAttrOfType<IntegerAttr>(GpuDialect::MinPtxVersionAttrHelper::getNameStr()))
    level.version = std::max<int>(level.version, needed.getInt());
  if (!lowered->hasAttr(GpuDialect::ArchSpecificAttrHelper::getNameStr()))
    return level;
  // Later cards of its family get the code of a target without asynchronous dots, and must run it.
  if (GpuArchitecture::of(options.target).has(GpuArchitecture::AsyncDots))
    return {level.target + 'a', level.version};
  return {level.target + 'f', std::max(level.version, 88)};
}

static bool isKernel(const llvm::Function &function) {
  return function.getCallingConv() == llvm::CallingConv::PTX_Kernel;
}

static const llvm::Target &getNVPTX() {
  static const llvm::Target *target = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // LLVM offers 32-bit shared addresses and `mad.wide` only as global switches. Ridge's LLVM is
    // its own.
    for (StringRef name : {"nvptx-short-ptr", "nvptx-mad-wide-opt"})
      llvm::cl::getRegisteredOptions().lookup(name)->addOccurrence(0, "", "true");
    std::string unused;
    return llvm::TargetRegistry::lookupTarget(llvm::Triple(kTriple), unused);
  }();
  return *target;
}

/// Lets LLVM merge and drop inline PTX that has no effects, which MLIR has no way to say.
static void markPureAssembly(llvm::Function &kernel) {
  for (llvm::Instruction &op : llvm::instructions(kernel)) {
    auto *call = dyn_cast<llvm::CallInst>(&op);
    if (!call || !call->isInlineAsm() ||
        cast<llvm::InlineAsm>(call->getCalledOperand())->hasSideEffects())
      continue;
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
  }
}

/// Makes one instruction of each product of two words that were widened. LLVM misses those with a
/// factor that it knows not to be negative, such as a thread's row, and takes four.
static void widenProducts(llvm::Function &kernel) {
  using namespace llvm::PatternMatch;
  for (llvm::Instruction &op : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    llvm::Value *x = nullptr, *y = nullptr;
    if (!match(&op, m_Mul(m_SExt(m_Value(x)), m_SExt(m_Value(y)))) ||
        !x->getType()->isIntegerTy(32) || x->getType() != y->getType())
      continue;
    auto *type = llvm::FunctionType::get(op.getType(), {x->getType(), y->getType()}, false);
    llvm::CallInst *product = llvm::IRBuilder<>(&op).CreateCall(
        llvm::InlineAsm::get(type, "mul.wide.s32 $0, $1, $2;", "=l,r,r", false), {x, y});
    product->setDoesNotAccessMemory();
    op.replaceAllUsesWith(product);
    llvm::RecursivelyDeleteTriviallyDeadInstructions(&op);
  }
}

static void forbidContraction(llvm::Function &function) {
  for (llvm::Instruction &op : llvm::instructions(function))
    if (isa<llvm::FPMathOperator>(op))
      op.setHasAllowContract(false);
}

/// Changes the `.version` that LLVM wrote, which is the lowest that the kernel needs.
static void setVersion(std::string &ptx, int needed, int wanted) {
  auto spell = [](int version) {
    return llvm::formatv("{0}.{1}", version / 10, version % 10).str();
  };
  if (wanted < needed)
    throw CompilationError(
        llvm::formatv("ptx_version is {0}, but this kernel needs {1}", wanted, needed).str());
  std::string line = ".version " + spell(needed);
  ptx.replace(ptx.find(line), line.size(), ".version " + spell(wanted));
}

/// To ptxas a double quote ends a string even after a backslash, so those in paths become octal.
static void escapeQuotesInPaths(std::string &ptx) {
  static constexpr StringLiteral kDirective = "\n\t.file\t";
  for (size_t at = 0; (at = ptx.find(kDirective, at)) != std::string::npos;)
    for (++at; at < ptx.size() && ptx[at] != '\n'; ++at)
      if (ptx[at] == '\\' && ptx[++at] == '"')
        ptx.replace(at, 1, "042");
}

namespace {

/// Carries the labels of InstructionKind.h over to LLVM IR.
struct LabelTranslation : LLVMTranslationDialectInterface {
  using LLVMTranslationDialectInterface::LLVMTranslationDialectInterface;

  LogicalResult amendOperation(Operation *, ArrayRef<llvm::Instruction *> instructions,
                               NamedAttribute attribute, LLVM::ModuleTranslation &) const override {
    auto kind = dyn_cast<IntegerAttr>(attribute.getValue());
    for (llvm::Instruction *instruction : instructions)
      if (auto *call = dyn_cast<llvm::CallBase>(instruction);
          call && kind && attribute.getName() == kInstructionKindAttrName)
        call->addFnAttr(llvm::Attribute::get(call->getContext(), kInstructionKindAttrName,
                                             std::to_string(kind.getInt())));
    return success();
  }
};

/// Leaves out the code generator's passes that would find nothing to do after the lowering, or
/// whose work ptxas does again. Unlike LLVM's switches, it applies to one context.
struct PassGate : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override {
    static constexpr StringLiteral kIdle[] = {"consthoist",
                                              "infer-address-spaces",
                                              "load-store-vectorizer",
                                              "machine-scheduler",
                                              "machine-sink",
                                              "nary-reassociate",
                                              "separate-const-offset-from-gep",
                                              "slsr",
                                              "Speculatively execute instructions"};
    return !llvm::is_contained(kIdle, name);
  }
};

class Generator {
public:
  explicit Generator(ModuleOp lowered) : options(getOptions(lowered)), level(getLevel(lowered)) {
    llvm::TargetOptions settings;
    // Without fusion LLVM spells out each rounding mode, which stops ptxas from fusing too.
    settings.AllowFPOpFusion =
        options.fusesMultiplyAdd ? llvm::FPOpFusion::Fast : llvm::FPOpFusion::Standard;
    settings.MCOptions.AsmVerbose = false;
    machine.reset(getNVPTX().createTargetMachine(
        llvm::Triple(kTriple), level.target, "+ptx" + std::to_string(level.version), settings,
        std::nullopt, std::nullopt, llvm::CodeGenOptLevel::Less));
    context.setDiscardValueNames(true);
    context.setOptPassGate(gate);
    context.setDiagnosticHandlerCallBack(collectError, &errors);
    translate(lowered);
    llvm::for_each(*module, markPureAssembly);
    StringRef inlining = linkLibdevice() ? StringRef(kInliningPasses) : "";
    runLLVMPasses(*module, *machine, (inlining + kTidyingPasses).str());
    for (llvm::Function &kernel : llvm::make_filter_range(*module, isKernel)) {
      widenProducts(kernel);
      if (!options.fusesMultiplyAdd)
        forbidContraction(kernel);
      capRegisters(kernel, options, getSharedBytes(lowered));
    }
  }

  std::string printLLVM() const {
    std::string text;
    llvm::raw_string_ostream(text) << *module;
    return text;
  }

  std::string printPtx() {
    SmallString<0> text;
    {
      llvm::raw_svector_ostream stream(text);
      llvm::legacy::PassManager passes;
      machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
      passes.run(*module);
    }
    if (!errors.empty())
      throw CompilationError("cannot generate PTX: " + errors);
    std::string ptx(text);
    if (options.ptxVersion)
      setVersion(ptx, level.version, options.ptxVersion);
    escapeQuotesInPaths(ptx);
    return ptx;
  }

private:
  /// Without a handler, LLVM would end the process.
  static void collectError(const llvm::DiagnosticInfo *info, void *errors) {
    llvm::raw_string_ostream stream(*static_cast<std::string *>(errors));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (info->getSeverity() == llvm::DS_Error && stream.str().empty())
      info->print(printer);
  }

  void translate(ModuleOp lowered) {
    ScopedDiagnosticHandler collector(lowered.getContext(),
                                      [&](Diagnostic &diagnostic) { errors += diagnostic.str(); });
    module = translateModuleToLLVMIR(lowered, context, "kernel", /*disableVerification=*/true);
    if (!module)
      throw Error("the module is not the output of --ridge-to-nvvm: " + errors);
    if (llvm::none_of(*module, isKernel))
      throw Error("the module is not the output of --ridge-to-nvvm: it has no GPU kernel");
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
  }

  /// Returns whether the kernel needs it.
  bool linkLibdevice() {
    auto isFromLibdevice = [](const llvm::Function &function) {
      return function.getName().starts_with(kLibdevicePrefix);
    };
    auto needed = llvm::find_if(*module, isFromLibdevice);
    if (needed == module->end())
      return false;

    llvm::SMDiagnostic unused;
    std::string path = options.libdevice.empty() ? findLibdevice() : options.libdevice;
    auto library = llvm::getLazyIRFileModule(path, unused, context);
    if (!library)
      throw Error("'" + needed->getName().drop_front(kLibdevicePrefix.size()).str() +
                  "' needs libdevice, which is missing" +
                  (path.empty() ? "" : " or damaged at " + path) + "; " + kToolkitAdvice.str());
    library->setTargetTriple(module->getTargetTriple());
    library->setDataLayout(module->getDataLayout());
    if (llvm::Linker::linkModules(*module, std::move(library), llvm::Linker::LinkOnlyNeeded))
      throw Error("cannot link libdevice: " + errors);
    if (options.flushesSubnormals)
      module->setModuleFlag(llvm::Module::Override, "nvvm-reflect-ftz", 1u);
    for (llvm::Function &function : *module)
      if (!function.isDeclaration() && !isKernel(function))
        function.setLinkage(llvm::GlobalValue::InternalLinkage);
    return true;
  }

  const CompileOptions options;
  const PtxLevel level;
  std::string errors;
  PassGate gate;
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace

void registerLabelTranslation(DialectRegistry &registry) {
  registry.addExtension(
      +[](MLIRContext *, GpuDialect *dialect) { dialect->addInterfaces<LabelTranslation>(); });
}

std::string printOptimisedLLVM(ModuleOp lowered) { return Generator(lowered).printLLVM(); }

std::string generatePtx(ModuleOp lowered) { return Generator(lowered).printPtx(); }

} // namespace ridge::gpu
