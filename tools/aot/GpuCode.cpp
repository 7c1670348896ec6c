#include "tools/aot/EmbeddedCode.h"

#include "lib/cuda/LaunchPlan.h"
#include "tools/aot/CText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using llvm::formatv;

static constexpr char kGpuCode[] = R"(#define RIDGE_MAX_ARGUMENTS {0}
#define RIDGE_MAX_MAPS {1}

{2}{3}
static const struct ridge_code ridge_codes[] = {{
{4}};
)";

static constexpr char kKernelData[] = R"(
static const char ridge_image_{0}[] __attribute__((aligned(16))) =
    {1};
static const int64_t ridge_plan_{0}[] = {{{2}};
)";

std::string embedGpuCode(llvm::ArrayRef<CompiledKernel> codes) {
  size_t maxArguments = 0, maxMaps = 1;
  std::string data, table;
  for (auto [index, code] : llvm::enumerate(codes)) {
    cuda::LaunchPlan plan(code);
    data += formatv(kKernelData, index, quote(code.cubin.empty() ? code.code : code.cubin),
                    llvm::join(llvm::map_range(plan.words, spellInteger), ", "));
    table += formatv("    {{ridge_image_{0}, {1}, ridge_plan_{0}},\n", index, quote(code.entry));
    maxArguments = std::max(maxArguments, code.parameters.size());
    maxMaps = std::max(maxMaps, plan.numMaps);
  }
  return formatv(kGpuCode, maxArguments, maxMaps,
                 getRuntimeFiles({"cuda_types.c", "tensor_map.c", "launch.c", "cuda.c"}), data,
                 table);
}

} // namespace ridge::aot
