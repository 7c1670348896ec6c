#include "tools/aot/Launcher.h"

#include "autotune/roofline/Resources.h"
#include "lib/compiler/KernelModule.h"
#include "lib/core/LongArrays.h"
#include "lib/runtime/ThreadPool.h"
#include "tools/aot/CText.h"
#include "tools/aot/EmbeddedCode.h"
#include "tools/aot/Formulas.h"
#include "tools/aot/WrapTest.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

CompiledKernel compileLaunchable(const frontend::JitFunction &kernel, const Signature &signature,
                                 const CompileOptions &options) {
  CompiledKernel code = compileCached(kernel, signature, options);
  if (code.target.isCuda())
    autotune::checkLaunchable(code);
  return code;
}

void Launcher::compile(Target target, const std::set<std::string> &disabled, bool usesPtxas) {
  std::vector<std::optional<CompiledKernel>> compiled(variants.size());
  parallelFor(std::ssize(variants), [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t index : llvm::seq(begin, end)) {
      Variant &variant = variants[index];
      variant.options.target = target;
      variant.options.disabled.insert(disabled.begin(), disabled.end());
      variant.options.usesPtxas = usesPtxas;
      try {
        compiled[index] = compileLaunchable(*kernel, variant.signature, variant.options);
      } catch (const Error &) {
        if (!variant.isOptional)
          throw;
      }
    }
  });

  std::vector<Variant> kept;
  for (auto [variant, code] : llvm::zip(variants, compiled)) {
    if (!code)
      continue;
    auto isSame = [&](const CompiledKernel &other) {
      return other.code == code->code && other.scratchBytes == code->scratchBytes &&
             other.parameters.size() == code->parameters.size();
    };
    variant.code = llvm::find_if(codes, isSame) - codes.begin();
    if (variant.code == codes.size())
      codes.push_back(std::move(*code));
    kept.push_back(std::move(variant));
  }
  variants = std::move(kept);
}

static void addVariantWithoutWraps(Launcher &launcher, Variant variant) {
  std::vector<std::string> given(variant.grid.begin(), variant.grid.end());
  std::vector<std::string> names{"grid_x", "grid_y", "grid_z"}, arguments;
  for (auto [spec, value] : llvm::zip(variant.signature, variant.values)) {
    if (!spec.isPassedAtLaunch())
      continue;
    arguments.push_back(value);
    if (spec.kind != ArgumentSpec::Kind::Pointer && !isFloat(spec.type)) {
      given.push_back(value);
      names.push_back(value);
    }
  }
  KernelModule module(*launcher.kernel, variant.signature, variant.options);
  launcher.functions =
      getRuntimeFiles({"ranges.c"}) +
      llvm::formatv("\nstatic int ridge_never_wraps(int64_t {0}) {{\n  (void){1};\n{2}}\n",
                    llvm::join(names, ", int64_t "), llvm::join(names, ", (void)"),
                    writeWrapTest(module.function(), arguments, names))
          .str();
  variant.conditions.push_back("ridge_never_wraps(" + llvm::join(given, ", ") + ")");
  variant.isOptional = true;
  launcher.variants.push_back(std::move(variant));
}

Launcher planForSignature(tuner::KernelRef kernel, const tuner::Call &call,
                          const std::optional<tuner::Formula> &grid) {
  const std::vector<frontend::Parameter> &formals = kernel->parameters();
  if (formals.size() != call.signature.size())
    throw Error(kernel->location(),
                llvm::formatv("{0} has {1} parameters, but the signature has {2} entries",
                              kernel->name(), formals.size(), call.signature.size()));

  Launcher launcher{kernel};
  Variant variant{.signature = call.signature, .options = call.options};
  tuner::Config scope;
  for (auto [index, formal, spec] : llvm::enumerate(formals, call.signature)) {
    std::string variable = spec.isPassedAtLaunch() ? makeIdentifier("arg", formal.name, index) : "";
    variant.values.push_back(variable);
    if (spec.isPassedAtLaunch())
      launcher.parameters.push_back(
          {variable, formal.name, spec.type, spec.kind == ArgumentSpec::Kind::Pointer});
    else
      scope.set(formal.name, spec.constant);
  }

  if (grid) {
    Formulas formulas(scope);
    for (const Parameter &parameter : launcher.parameters)
      if (!parameter.isPointer && !isFloat(parameter.type))
        formulas.define(makeName(parameter.name), parameter.variable, /*isCertain=*/true);
    variant.grid = formulas.writeGrid(*grid);
  } else {
    variant.grid = {"grid_x", "grid_y", "grid_z"};
    for (const std::string &variable : variant.grid)
      launcher.parameters.push_back({variable});
  }
  // Nothing tells the launcher how long the arrays are.
  if (!allowsLongArrays(variant.options))
    addVariantWithoutWraps(launcher, variant);
  allowLongArrays(variant.options);
  launcher.variants.push_back(std::move(variant));
  return launcher;
}

} // namespace ridge::aot
