#include "tools/ridge/Commands.h"

#include "autotune/report/Json.h"
#include "lib/compiler/Compiler.h"
#include "lib/gpu/Assembler.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::cli {

static constexpr std::pair<llvm::StringLiteral, Stage> kStages[] = {
    {"mlir", Stage::Ridge},           {"mlir-optimised", Stage::Optimised},
    {"mlir-lowered", Stage::Lowered}, {"llvm", Stage::LLVM},
    {"ptx", Stage::Assembly},         {"asm", Stage::Assembly}};

std::vector<std::string> getEmitNames() {
  std::vector<std::string> names;
  for (const auto &[name, stage] : kStages)
    names.push_back(name.str());
  names.emplace_back("cubin");
  return names;
}

static Stage chooseStage(const CompileRequest &request) {
  if (!request.target.isCuda() && (request.emit == "ptx" || request.emit == "cubin"))
    throw UsageError(llvm::formatv("--emit {0} needs a GPU target such as sm_80, not {1}",
                                   request.emit, request.target.str())
                         .str());
  if (request.emit == "cubin" && request.output.empty() &&
      (request.json || llvm::outs().is_displayed()))
    throw UsageError("a cubin is not text; name a file for it with -o");
  for (const auto &[name, stage] : kStages)
    if (name == request.emit)
      return stage;
  return Stage::Assembly;
}

static std::pair<search::KernelRef, search::Call> specialise(const CompileRequest &request) {
  if (request.signature)
    return {search::loadKernel(request.kernel.file, request.kernel.kernelName),
            {.signature = *request.signature, .options = request.config.applyTo({})}};
  search::Problem problem = request.kernel.loadProblem(request.target.isCuda());
  search::Candidate candidate = problem.bind(problem.getDefaultConfig(request.config));
  if (!candidate.defect.empty())
    throw Error(candidate.config.str() + ": " + candidate.defect);
  return {problem.kernel(), candidate.call};
}

static std::string toJson(const CompiledKernel &kernel, const Signature &signature,
                          llvm::StringRef code, const std::optional<gpu::Cubin> &cubin) {
  return report::writeJsonDocument([&](llvm::json::OStream &json) {
    json.attribute("entry", report::toJsonText(kernel.entry));
    json.attribute("target", kernel.target.str());
    json.attribute("signature", report::toJsonText(toString(signature)));
    json.attribute("shared_bytes", kernel.target.isCuda() ? kernel.scratchBytes : 0);
    json.attribute("num_warps", kernel.numWarps);
    if (cubin) {
      json.attribute("registers", cubin->registers);
      json.attribute("spill_bytes", cubin->spillBytes);
    }
    json.attribute("code", report::toJsonText(code));
  });
}

int runCompile(const CompileRequest &request) {
  Stage stage = chooseStage(request);
  auto [function, call] = specialise(request);
  call.options.target = request.target;
  call.options.disabled = request.kernel.disabled;

  bool wantsPtx = stage == Stage::Assembly && request.target.isCuda();
  CompiledKernel kernel;
  if (wantsPtx || request.json || request.remarks)
    kernel = compile(*function, call.signature, call.options);
  std::string code = wantsPtx ? kernel.code : emit(*function, call.signature, call.options, stage);
  if (request.remarks)
    for (const std::string &remark : kernel.remarks)
      llvm::errs() << remark << "\n";

  std::optional<gpu::Cubin> cubin;
  if (request.emit == "cubin")
    cubin = gpu::assemble(code);
  if (!request.output.empty() || !request.json)
    save(request.output.empty() ? "-" : request.output, cubin ? cubin->binary : code,
         request.kernel.getFiles());
  if (request.json)
    print(toJson(kernel, call.signature, code, cubin));
  return 0;
}

} // namespace ridge::cli
