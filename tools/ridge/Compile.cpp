#include "tools/ridge/CompileToC.h"

#include "autotune/job/CompilerKnobs.h"
#include "autotune/report/rendering/Json.h"
#include "autotune/report/rendering/ResourceReport.h"
#include "lib/core/BlocksPerProgram.h"
#include "lib/core/TensorMapRecipe.h"
#include "lib/frontend/syntax/Literals.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::cli {

static constexpr std::pair<llvm::StringLiteral, Stage> kStages[] = {
    {"mlir", Stage::Ridge},           {"mlir-optimised", Stage::Optimised},
    {"mlir-lowered", Stage::Lowered}, {"llvm", Stage::LLVM},
    {"ptx", Stage::Assembly},         {"asm", Stage::Assembly},
    {"cubin", Stage::Assembly}};

static Stage chooseStage(const CompileRequest &request) {
  if (!request.target.isCuda() && (request.emit == "ptx" || request.emit == "cubin"))
    throw UsageError(llvm::formatv("--emit {0} needs a GPU target such as sm_80, not {1}",
                                   request.emit, request.target.str()));
  if (!request.target.isCuda() && request.resources)
    throw UsageError("--resources needs a GPU target such as sm_80, not " + request.target.str());
  if (request.emit == "cubin" && request.output.empty() &&
      (request.json || llvm::outs().is_displayed()))
    throw UsageError("a cubin is not text; name a file for it with -o");
  for (const auto &[name, stage] : kStages)
    if (name == request.emit)
      return stage;
  return Stage::Assembly;
}

static std::pair<tuner::KernelRef, tuner::Call> specialise(const CompileRequest &request) {
  if (request.signature)
    return {tuner::loadKernel(request.kernel.file, request.kernel.kernelName),
            {.signature = *request.signature, .options = request.config.applyTo({})}};
  tuner::Problem problem = request.kernel.loadProblem(request.target.isCuda());
  tuner::Candidate candidate = problem.bind(problem.getDefaultConfig(request.config));
  if (!candidate.defect.empty())
    throw Error(candidate.config.str() + ": " + candidate.defect);
  return {problem.kernel(), candidate.call};
}

void writeLaunchJson(llvm::json::OStream &json, const CompiledKernel &code,
                     const Signature &signature) {
  json.attribute("signature", report::toJsonText(toString(signature)));
  json.attribute("shared_bytes", code.target.isCuda() ? code.scratchBytes : 0);
  json.attribute("num_warps", code.numWarps);
}

static std::string toJson(const CompiledKernel &kernel, const Signature &signature,
                          llvm::StringRef code,
                          const std::optional<autotune::Resources> &resources) {
  return report::writeJsonDocument([&](llvm::json::OStream &json) {
    json.attribute("entry", report::toJsonText(kernel.entry));
    json.attribute("target", kernel.target.str());
    writeLaunchJson(json, kernel, signature);
    if (resources)
      report::writeResources(json, *resources);
    if (kernel.target.isCuda()) {
      json.attribute("tensor_maps", readTensorMapRecipes(kernel.code));
      json.attribute("blocks_per_program", countBlocksPerProgram(kernel));
      json.attribute("cluster_size", kernel.cluster.size);
      json.attribute("cluster_axis", kernel.cluster.axis);
    }
    json.attribute("code", report::toJsonText(code));
  });
}

static void runCompile(const CompileRequest &request) {
  if (request.emit == "c")
    return compileToC(request);
  if (!request.variants.empty() || !request.device.empty() || request.grid ||
      !request.name.empty() || request.embedsCubins)
    throw UsageError("--variant, --device, --grid, --name and --cubins need --emit c");
  Stage stage = chooseStage(request);
  auto [function, call] = specialise(request);
  call.options.target = request.target;
  call.options.disabled.insert(request.kernel.disabled.begin(), request.kernel.disabled.end());
  // Whoever launches this code may know nothing of tensor maps.
  if (request.target.isCuda() && !request.hostMaps)
    call.options.disabled.insert("host-maps");

  bool wantsPtx = stage == Stage::Assembly && request.target.isCuda();
  CompiledKernel kernel;
  if (wantsPtx || request.json || request.remarks || request.resources)
    kernel = compile(*function, call.signature, call.options);
  std::string code = wantsPtx ? kernel.code : emit(*function, call.signature, call.options, stage);
  if (request.remarks)
    for (const std::string &remark : kernel.remarks)
      llvm::errs() << remark << "\n";

  if (wantsPtx)
    autotune::checkLaunchable(kernel);

  bool wantsCubin = request.emit == "cubin";
  gpu::Cubin cubin;
  std::optional<autotune::Resources> resources;
  if (wantsCubin || request.resources) {
    cubin = gpu::assemble(kernel.code);
    resources = autotune::getResources(kernel, cubin);
    llvm::errs() << report::describeResources(*resources);
  } else if (request.json && request.target.isCuda()) {
    resources = autotune::predictResources(*function, call.signature, call.options);
  }
  if (!request.output.empty() || !request.json)
    save(request.output.empty() ? "-" : request.output, wantsCubin ? cubin.binary : code,
         request.kernel.getFiles());
  if (request.json)
    print(toJson(kernel, call.signature, code, resources));
}

static void addCompileFlags(Command &command, CompileRequest &request) {
  addKernelFlags(command, request.kernel);
  command
      .addParsed("--target", "TARGET",
                 "sm_80, sm_86, sm_87, sm_89, sm_90, sm_100, sm_103, sm_120, cpu, "
                 "cpu:avx2 or cpu:avx512",
                 [&](const std::string &name) { request.target = Target::parse(name); })
      .required();
  Flag config = addAssignments(command, "--config", "Set knobs", request.config);
  command
      .addParsed("--signature", "TYPES", "One entry for each parameter, instead of a workload",
                 [&](const std::string &text) { request.signature = parseSignature(text); })
      .excludes(config)
      .excludes(command.getFlag("--set"))
      .excludes(command.getFlag("--workload"));
  for (auto [flag, knob, help] :
       {std::tuple("--num-warps", tuner::kNumWarps, "Warps in a program (default: 4)"),
        std::tuple("--num-stages", tuner::kNumStages, "Depth of pipelines (default: 3)"),
        std::tuple("--num-ctas", tuner::kNumCtas, "Programs in a cluster (default: 1)"),
        std::tuple("--specialise-warps", tuner::kSpecialiseWarps,
                   "1 gives loops with dots producer warps (default: 0)")})
    command.addParsed(flag, "N", help, [&request, knob](const std::string &text) {
      request.config.set(knob, parseLiteral(text).value_or(Constant{text}));
      request.config.applyTo({});
    });
  auto kinds = llvm::to_vector_of<std::string>(llvm::make_first_range(kStages));
  kinds.emplace_back("c");
  command
      .addText("--emit", "KIND", llvm::join(kinds, ", ") + " (default: ptx, or asm for a CPU)",
               request.emit)
      .oneOf(kinds);
  command.addText("-o,--output", "FILE", "Where to write it", request.output);
  command.addSwitch("--host-maps", "Take TMA's tensor maps as parameters, which is faster",
                    request.hostMaps);
  command.addSwitch("--remarks", "Say which fast paths were declined, and why", request.remarks);
  command.addSwitch("--resources", "Report registers, spills, shared memory and occupancy",
                    request.resources);
  addLauncherFlags(command, request);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge compile kernels/matmul.py --target sm_80 --set dtype=fp16 --config BLOCK_K=64
  ridge compile kernels/matmul.py --target cpu --emit c -o matmul
  ridge compile kernels/axpy.py --target cpu --emit llvm \
      --signature '*fp32:16,*fp32:16,*fp32:16,fp32,i32,1024')");
}

void addCompileCommand(Command &program) {
  program.addCommand("compile", "Compile a kernel and write its code", addCompileFlags, runCompile);
}

} // namespace ridge::cli
