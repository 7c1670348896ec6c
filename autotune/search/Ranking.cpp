#include "autotune/search/Ranking.h"

#include "autotune/coverage/Coverage.h"
#include "autotune/roofline/CostModel.h"
#include "lib/compiler/Toolchain.h"
#include "lib/gpu/Features.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/BLAKE3.h"

namespace ridge::tuner {

using autotune::DeviceDescription;

std::string digest(llvm::StringRef text) {
  return llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(text)), /*LowerCase=*/true);
}

std::string describeLaunch(const Call &call) {
  std::string text = llvm::formatv("{0}", llvm::iterator_range(call.grid.size));
  for (const Argument &argument : call.arguments) {
    text +=
        llvm::formatv(";{0}/{1}", argument.bits - argument.begin, argument.end - argument.begin);
    // Which pointers share a buffer.
    auto first = llvm::find_if(call.arguments, [&](auto &a) { return a.begin == argument.begin; });
    text += "@" + std::to_string(first - call.arguments.begin());
  }
  return text;
}

std::string describeOptions(const CompileOptions &options, Target target,
                            const KernelTraits &traits) {
  std::string text = llvm::join(options.disabled, ",");
  if (target.isCuda())
    text += llvm::formatv(";{0};{1}", options.numWarps, traits.hasLoops ? options.numStages : 0);
  CompileOptions onTarget = options;
  onTarget.target = target;
  return text + describeToolchain(onTarget);
}

/// The pipe whose peak is the kernel's roof: the one that multiplies and adds the most.
static autotune::Pipe getMainPipe(const autotune::WorkCounts &counts) {
  auto main = autotune::Pipe::F32;
  for (autotune::Pipe pipe : autotune::kAllPipes)
    if (pipe < autotune::Pipe::Special &&
        counts.useful[pipe].expected > counts.useful[main].expected)
      main = pipe;
  return main;
}

static Prediction toPrediction(const autotune::Assessment &assessment,
                               const autotune::WorkCounts &counts,
                               const DeviceDescription &device) {
  Prediction prediction{.flops = assessment.flops,
                        .requestedBytes = (counts.loadedBytes + counts.storedBytes).expected,
                        .bound = assessment.bound.seconds,
                        .estimate = assessment.estimate.seconds,
                        .boundLimit = assessment.bound.limit,
                        .limit = assessment.estimate.limit,
                        .limitSeconds = assessment.estimate.limitSeconds,
                        .pipe = getMainPipe(counts),
                        .peakFlops = device.peak[device.resolve(getMainPipe(counts))],
                        .peakBandwidth = device.dram().bandwidth,
                        .sharedBytes = assessment.sharedBytes,
                        .registers = assessment.registers,
                        .programsPerSm = assessment.occupancy.programs,
                        .registerNeed = assessment.registerNeed,
                        .assumptions = counts.assumptions,
                        .range = counts.getRange()};
  for (const autotune::Traffic &traffic : llvm::reverse(assessment.traffic))
    prediction.bytes.emplace_back(traffic.level, traffic.bytes);
  return prediction;
}

static void markInvalid(Outcome &outcome, std::string reason) {
  outcome.status = Status::Invalid;
  outcome.reason = std::move(reason);
}

/// Assesses candidates that differ only in their warps and stages, and so share their IR.
static void assessGroup(const Job &job, const DeviceDescription &device,
                        autotune::CacheState caches, llvm::ArrayRef<RankedCandidate *> group,
                        bool hasRivals) {
  const Call &call = job.candidates[group.front()->outcome.candidate].call;
  CompileOptions onTarget = call.options;
  onTarget.target = device.target;
  KernelModule kernel(*job.kernel, call.signature, onTarget);
  std::shared_ptr<autotune::Contender> contender;
  if (hasRivals)
    contender = std::make_shared<autotune::Contender>(group.front()->outcome.config.str(),
                                                      std::make_shared<autotune::Coverage>(kernel),
                                                      call.toLaunch());
  auto traits = std::make_shared<KernelTraits>(KernelTraits::of(kernel, device.target));
  std::string irDigest = digest(kernel.emit(onTarget, Stage::Optimised));
  autotune::CostModel model(kernel, call.toLaunch(), device, caches, job.indexArrays.get());
  const autotune::WorkCounts &counts = model.counts();
  traits->staysInBuffers = counts.staysInBuffers;
  traits->reaches = counts.reaches;

  for (RankedCandidate *ranked : group) {
    ranked->traits = traits;
    ranked->irDigest = irDigest;
    ranked->contender = contender;
    try {
      const CompileOptions &options = job.candidates[ranked->outcome.candidate].call.options;
      options.validate();
      autotune::Assessment assessment = model.assess(options);
      ranked->outcome.prediction = toPrediction(assessment, counts, device);
      ranked->isClustered = assessment.isClustered;
      if (assessment.shortfall)
        markInvalid(ranked->outcome, assessment.shortfall->str());
    } catch (const Error &error) {
      ranked->outcome.reject(Status::Invalid, error);
    }
  }
}

static std::vector<std::vector<RankedCandidate *>>
groupByIR(const Job &job, llvm::MutableArrayRef<RankedCandidate> ranking) {
  std::vector<std::vector<RankedCandidate *>> groups;
  llvm::StringMap<size_t> positions;
  for (auto [ranked, candidate] : llvm::zip_equal(ranking, job.candidates)) {
    if (!ranked.isViable())
      continue;
    const Call &call = candidate.call;
    std::string key = describeLaunch(call) + llvm::join(call.options.disabled, ",") +
                      (call.options.defaultsToTF32 ? "" : ";ieee");
    for (const ArgumentSpec &spec : call.signature)
      key += "," + (spec.isPassedAtLaunch() ? spec.str() : frontend::fingerprint(spec.constant));
    auto [position, isNew] = positions.try_emplace(key, groups.size());
    if (isNew)
      groups.emplace_back();
    groups[position->second].push_back(&ranked);
  }
  return groups;
}

static void markDuplicates(const Job &job, Target target,
                           llvm::MutableArrayRef<RankedCandidate> ranking) {
  llvm::StringMap<const Outcome *> originals;
  for (RankedCandidate &ranked : ranking) {
    if (!ranked.isViable())
      continue;
    const Call &call = job.candidates[ranked.outcome.candidate].call;
    // Without clusters, all that is left of `num_ctas` is the producer.
    CompileOptions options = call.options;
    options.target = target;
    if (target.isCuda() && !ranked.isClustered) {
      options.specialisesWarps = gpu::specialisesEveryLoop(options);
      options.numCtas = 1;
    }
    auto [original, isNew] = originals.try_emplace(
        ranked.irDigest + describeLaunch(call) + describeOptions(options, target, *ranked.traits),
        &ranked.outcome);
    if (!isNew)
      ranked.outcome.markDuplicateOf(*original->second);
  }
}

std::vector<RankedCandidate> rank(const Job &job, const DeviceDescription &device,
                                  bool hasColdCaches) {
  auto caches = hasColdCaches ? autotune::CacheState::Cold : autotune::CacheState::Warm;
  std::vector<RankedCandidate> ranking;
  bool hasWork = llvm::any_of(job.candidates, [](const Candidate &candidate) {
    return candidate.defect.empty() && candidate.call.grid.numPrograms() > 0;
  });
  for (auto [index, candidate] : llvm::enumerate(job.candidates)) {
    ranking.push_back({{index, candidate.config, candidate.call.grid}});
    if (!candidate.defect.empty())
      markInvalid(ranking.back().outcome, candidate.defect);
  }

  std::vector<std::vector<RankedCandidate *>> groups = groupByIR(job, ranking);
  parallelFor(std::ssize(groups), [&](int64_t begin, int64_t end, unsigned) {
    for (const auto &group : llvm::ArrayRef(groups).slice(begin, end - begin)) {
      try {
        assessGroup(job, device, caches, group, groups.size() > 1);
      } catch (const Error &error) {
        for (RankedCandidate *ranked : group)
          ranked->outcome.reject(Status::Invalid, error);
      }
    }
  });

  for (RankedCandidate &ranked : ranking)
    if (hasWork && ranked.isViable() && ranked.outcome.grid.numPrograms() == 0)
      markInvalid(ranked.outcome, "its grid is empty, but those of others are not");

  auto getKey = [](const RankedCandidate &ranked) {
    return std::pair(ranked.isViable() ? ranked.outcome.prediction->estimate : HUGE_VAL,
                     ranked.outcome.candidate);
  };
  llvm::sort(ranking, [&](const RankedCandidate &a, const RankedCandidate &b) {
    return getKey(a) < getKey(b);
  });
  markDuplicates(job, device.target, ranking);
  return ranking;
}

Doubt dropIncomplete(std::vector<RankedCandidate> &ranking, Device *device) {
  // One that does not fit the device still shows what is meant. The job's order is the user's.
  std::vector<const RankedCandidate *> listed(ranking.size());
  for (const RankedCandidate &ranked : ranking)
    listed[ranked.outcome.candidate] = &ranked;
  std::vector<autotune::Contender> contenders;
  llvm::DenseMap<const autotune::Contender *, size_t> positions;
  for (const RankedCandidate *ranked : listed)
    if (ranked->contender &&
        positions.try_emplace(ranked->contender.get(), contenders.size()).second)
      contenders.push_back(*ranked->contender);

  autotune::Ruling ruling = autotune::judge(contenders, device);
  // A winner that suits the most lengths lasts, also in a CUDA graph, whose replays nothing tests.
  if (device && ruling.doubt.empty() &&
      llvm::any_of(contenders, [](auto &one) { return one.coverage->tiling.loadsLengths(); })) {
    autotune::Ruling safest = autotune::judge(contenders, nullptr);
    for (auto [defect, certain] : llvm::zip_equal(safest.defects, ruling.defects))
      if (!certain.reason.empty())
        defect = certain;
    if (safest.doubt.empty() && llvm::any_of(ranking, [&](const RankedCandidate &ranked) {
          return ranked.isViable() &&
                 safest.defects[positions[ranked.contender.get()]].reason.empty();
        }))
      ruling = std::move(safest);
  }
  for (RankedCandidate &ranked : ranking) {
    if (!ranked.contender || ranked.outcome.status == Status::Invalid)
      continue;
    const auto &[reason, isFault] = ruling.defects[positions[ranked.contender.get()]];
    if (reason.empty())
      continue;
    ranked.outcome.status = isFault ? Status::Wrong : Status::Invalid;
    ranked.outcome.reason = isFault ? reason : "incomplete: " + reason;
    ranked.outcome.original.reset();
  }
  std::ranges::stable_partition(ranking, [](const RankedCandidate &ranked) {
    return ranked.isViable() || ranked.outcome.status == Status::Duplicate;
  });
  return {ruling.doubt, ruling.areAllIncomplete};
}

} // namespace ridge::tuner
