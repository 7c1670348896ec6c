#include "tools/ridge/Commands.h"

#include "lib/compiler/Compiler.h"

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
  return names;
}

static Stage chooseStage(const CompileRequest &request) {
  if (!request.target.isCuda() && (request.emit == "ptx" || request.emit == "cubin"))
    throw UsageError(llvm::formatv("--emit {0} needs a GPU target such as sm_80, not {1}",
                                   request.emit, request.target.str())
                         .str());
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

  if (!request.output.empty() || !request.json)
    save(request.output.empty() ? "-" : request.output, code, request.kernel.getFiles());
  if (request.json) {
    llvm::json::Object result{{"format", 1},
                              {"entry", kernel.entry},
                              {"target", request.target.str()},
                              {"signature", toString(call.signature)},
                              {"shared_bytes", request.target.isCuda() ? kernel.scratchBytes : 0},
                              {"num_warps", kernel.numWarps},
                              {"code", code}};
    print(llvm::formatv("{0:2}\n", llvm::json::Value(std::move(result))).str());
  }
  return 0;
}

} // namespace ridge::cli
