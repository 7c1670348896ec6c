#include "autotune/search/Shortlist.h"

#include "lib/compiler/Compiler.h"
#include "lib/core/GpuArchitecture.h"
#include "lib/gpu/nvidia/Assembler.h"
#include "lib/gpu/nvidia/Toolkit.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

/// Estimates this close differ in nothing that the model sees, and then most likely in little else.
static constexpr double kTieMargin = 1e-4;
/// Each further variant of the same tiles counts as this much slower.
static constexpr double kVariantMargin = 0.02;
/// A candidate that ptxas finds fault with leads only if all others should take this much longer.
static constexpr double kHandicap = 2;
/// Assembling takes longer than ranking a whole space, so it is kept for the candidates whose plan
/// needs these shares of the registers allowed. Above the last, ptxas is slow and the outcome sure.
static constexpr double kLeaderAtRisk = 0.5, kOthersAtRisk = 0.9, kSureToSpill = 1.25;

/// Only so many of a long shortlist are assembled, and so many more in place of those that fail.
static constexpr size_t kMaxAssembled = 10;

bool areEstimatesTied(double a, double b) { return std::abs(a - b) <= kTieMargin * a; }

std::vector<size_t> chooseDifferent(llvm::ArrayRef<Rival> rivals, size_t count) {
  auto order = llvm::to_vector_of<size_t>(llvm::seq(rivals.size()));
  std::ranges::stable_sort(order, {}, [&](size_t index) { return rivals[index].estimate; });
  std::vector<std::pair<bool, double>> keys(rivals.size());
  llvm::StringMap<int> variants;
  double last = -1;
  for (size_t index : order) {
    auto [estimate, tiles] = rivals[index];
    bool isTied = areEstimatesTied(last, estimate);
    keys[index] = {isTied, isTied ? estimate : estimate * (1 + kVariantMargin * variants[tiles]++)};
    last = isTied ? last : estimate;
  }
  std::ranges::stable_sort(order, {}, [&](size_t index) { return keys[index]; });
  return {order.begin(), order.begin() + std::min(count, order.size())};
}

static std::vector<RankedCandidate *> choose(llvm::MutableArrayRef<RankedCandidate> ranking,
                                             size_t count) {
  std::vector<RankedCandidate *> viable, chosen;
  std::vector<Rival> rivals;
  for (RankedCandidate &ranked : ranking) {
    if (!ranked.isViable())
      continue;
    const Outcome &outcome = viable.emplace_back(&ranked)->outcome;
    rivals.push_back(
        {outcome.prediction->estimate * (outcome.reason.empty() ? 1 : kHandicap), ranked.irDigest});
  }
  for (size_t index : chooseDifferent(rivals, count))
    chosen.push_back(viable[index]);
  return chosen;
}

static bool isAtRisk(const Prediction &prediction, bool leads, Target target) {
  bool mayUseWgmma =
      isTensor(prediction.pipe) && GpuArchitecture::of(target).has(GpuArchitecture::Wgmma);
  return prediction.registerNeed > (leads ? kLeaderAtRisk : kOthersAtRisk) ||
         (leads && mayUseWgmma);
}

/// Gives it a reason if there is a fault to find.
static void assemble(Outcome &outcome, const Job &job, Target target) {
  Call call = job.candidates[outcome.candidate].call;
  call.options.target = target;
  CompiledKernel kernel;
  try {
    kernel = compile(*job.kernel, call.signature, call.options);
  } catch (const Error &error) {
    return outcome.reject(Status::Invalid, error);
  }
  gpu::Cubin cubin = gpu::assemble(kernel.code, call.options);
  outcome.spillBytes = cubin.spillBytes;
  if (cubin.spillBytes > 0)
    outcome.reason = llvm::formatv("ptxas spills {0} bytes a thread", cubin.spillBytes);
  else if (llvm::StringRef(cubin.log).contains("serialized"))
    outcome.reason = "ptxas serialises its wgmma instructions";
}

void assembleShortlist(llvm::MutableArrayRef<RankedCandidate> ranking, size_t count, const Job &job,
                       Target target) {
  for (RankedCandidate &ranked : ranking)
    if (ranked.isViable() && ranked.outcome.prediction->registerNeed > kSureToSpill)
      ranked.outcome.reason = "it needs more registers than a thread may have";
  if (gpu::findPtxas().empty())
    return;

  // Those that need as many registers as one that has passed most likely have its tiles.
  llvm::SmallVector<double> passed;
  for (size_t done = 0; done < 2 * kMaxAssembled; ++done) {
    std::vector<RankedCandidate *> list = choose(ranking, std::min(count, kMaxAssembled));
    auto next = llvm::find_if(list, [&](const RankedCandidate *ranked) {
      const Outcome &outcome = ranked->outcome;
      bool leads = ranked == list.front();
      return !outcome.spillBytes && outcome.reason.empty() &&
             isAtRisk(*outcome.prediction, leads, target) &&
             (leads || !llvm::is_contained(passed, outcome.prediction->registerNeed));
    });
    if (next == list.end())
      return;
    try {
      Outcome &outcome = (*next)->outcome;
      assemble(outcome, job, target);
      if (outcome.reason.empty())
        passed.push_back(outcome.prediction->registerNeed);
    } catch (const Error &) {
      // This ptxas may be too old for the card, which says nothing of the candidate.
      return;
    }
  }
}

void keepShortlist(llvm::MutableArrayRef<RankedCandidate> ranking, size_t count) {
  std::vector<RankedCandidate *> list = choose(ranking, count);
  if (list.empty())
    return;
  for (RankedCandidate *ranked : list)
    ranked->outcome.status = Status::Kept;
  RankedCandidate *winner = list.front();
  for (RankedCandidate &passed : llvm::make_range(ranking.begin(), winner))
    if (passed.outcome.prediction)
      passed.outcome.prediction->estimate = winner->outcome.prediction->estimate;
  std::rotate(ranking.begin(), winner, winner + 1);
}

} // namespace ridge::tuner
