#include "autotune/report/rendering/TritonConfigs.h"

#include "autotune/job/CompilerKnobs.h"
#include "autotune/report/Units.h"
#include "autotune/report/analysis/Chart.h"
#include "autotune/report/rendering/StoreReport.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace ridge::report {

using llvm::formatv;

static constexpr char kImports[] = "import triton\nimport triton.language as tl  # noqa: F401\n";

static std::string spellInPython(const Constant &value) {
  if (const auto *items = value.getIf<Constant::Tuple>())
    return "(" + llvm::join(llvm::map_to_vector(*items, spellInPython), ", ") +
           (items->size() == 1 ? ",)" : ")");
  const auto *number = value.getIf<double>();
  return number && !std::isfinite(*number) ? "float('" + value.str() + "')" : value.str();
}

static std::string formatConfig(const tuner::Config &config) {
  std::vector<std::string> knobs;
  std::string options;
  for (const auto &[name, value] : config) {
    if (name == tuner::kNumWarps || name == tuner::kNumStages || name == tuner::kNumCtas ||
        name == "maxnreg")
      options += ", " + name + "=" + spellInPython(value);
    // Triton would refuse it.
    else if (name != tuner::kSpecialiseWarps)
      knobs.push_back(Constant{name}.str() + ": " + spellInPython(value));
  }
  return "triton.Config({" + llvm::join(knobs, ", ") + "}" + options + ")";
}

/// Text that cannot end the comment that holds it.
static std::string toComment(const std::string &text) { return "# " + makePrintable(text); }

static std::string openList(std::string kernel) {
  std::replace_if(
      kernel.begin(), kernel.end(), [](char c) { return llvm::isASCII(c) && !llvm::isAlnum(c); },
      '_');
  if (!llvm::json::isUTF8(kernel) || (!kernel.empty() && llvm::isDigit(kernel.front())))
    kernel = "kernel_" + llvm::toHex(kernel);
  return "\n" + kernel + "_configs = [\n";
}

std::string writeTritonConfigs(const tuner::Tuning &tuning) {
  // Python would take `encoding=1` in a comment on the first two lines for the file's encoding.
  std::string text =
      kImports + ("\n" + toComment(formatv("Ridge's shortlist for {0} on {1}, {2}", tuning.kernel,
                                           tuning.device, tuning.problem.str())));
  text += openList(tuning.kernel);
  llvm::StringSet<> written;
  for (const tuner::Outcome *outcome : tuning.getShortlist())
    if (written.insert(formatConfig(outcome->config)).second)
      text += formatv(
          "    {0},  # {1} {2}\n", formatConfig(outcome->config),
          formatSeconds(outcome->timing ? outcome->timing->median : outcome->prediction->estimate),
          outcome->timing ? "measured" : "predicted");
  return text + "]\n";
}

namespace {

/// The winners of one kernel.
struct Winners {
  std::string shortFingerprint;
  /// For each configuration, a comment for each tuning that it won.
  llvm::MapVector<llvm::StringRef, std::string> comments;
};

} // namespace

std::string writeTritonConfigs(llvm::ArrayRef<tuner::Record> records) {
  // By name, and then by fingerprint: what suits one kernel may be wrong in its namesake.
  std::map<std::string, std::map<std::string, Winners>> kernels;
  for (const StoredTuning &tuning : groupByTuning(records)) {
    const tuner::Record &best = *tuning.best;
    Winners &winners = kernels[best.kernel][best.fingerprint];
    winners.shortFingerprint = abbreviateFingerprint(best);
    winners.comments[best.config] +=
        "    " +
        toComment(formatv("{0} on {1}, {2}", formatSeconds(best.timing.median), best.device,
                          best.problem)) +
        "\n";
  }

  std::string text = "# The winners in Ridge's results store\n" + std::string(kImports);
  for (const auto &[name, namesakes] : kernels) {
    size_t numKnown = namesakes.size() - namesakes.count("");
    for (const auto &[fingerprint, winners] : namesakes) {
      bool ownsName = namesakes.size() == 1 || (numKnown == 1 && !fingerprint.empty());
      text += "\n" + toComment(fingerprint.empty()
                                   ? "From records of format 1, for any kernel called " + name
                                   : "For the " + name + " whose fingerprint is " + fingerprint);
      text += openList(ownsName ? name : name + "_" + winners.shortFingerprint);
      for (const auto &[config, comments] : winners.comments)
        text += comments + "    " + formatConfig(tuner::Config::parse(config)) + ",\n";
      text += "]\n";
    }
  }
  return text;
}

} // namespace ridge::report
