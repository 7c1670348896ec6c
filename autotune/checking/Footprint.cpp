#include "autotune/checking/Footprint.h"

#include "autotune/checking/ReferenceRun.h"

namespace ridge::tuner {

/// An array up to this size is held whole, with as much of the padding on each side of it.
static constexpr uint64_t kSmallBytes = 4 << 20, kPaddingBytes = 64 << 10;
/// The IR may give only a range that encloses scattered addresses. Up to this size, that will do.
static constexpr uint64_t kMaxLooseBytes = 32 << 20;
/// The interpreter may trace the accesses for as long as it would take to copy the arrays whole,
/// within these limits.
static constexpr double kCopiedBytesPerSecond = 1e8, kMinTraceSeconds = 0.1, kMaxTraceSeconds = 10;
/// An array of which one part in so many is touched counts whole.
static constexpr uint64_t kDenseRatio = 2, kDenseRatioForHooks = 16;

Call widenToAllocations(const Job &job, Call call) {
  for (Argument &argument : call.arguments)
    for (ByteRange allocation : job.allocations)
      if (argument.begin != 0 && allocation.contains(getSpan(argument)))
        argument = {argument.bits, allocation.begin, allocation.end};
  return call;
}

std::vector<ByteRange> listRuns(const autotune::StridedSet &set) {
  std::vector<ByteRange> runs = {{uint64_t(set.start), uint64_t(set.start + set.run)}};
  for (auto [stride, count] : set.axes)
    for (size_t inner = runs.size(), i = 0; i < inner * (count - 1); ++i)
      runs.push_back({runs[i].begin + stride, runs[i].end + stride});
  return runs;
}

/// Adds ranges that hold `set`. Returns false if they would be too many.
static bool addRanges(autotune::StridedSet set, std::vector<ByteRange> &ranges) {
  static constexpr int64_t kMinGapBytes = 4096, kMaxRuns = 1 << 20;
  while (!set.axes.empty() && set.axes.front().stride < set.run + kMinGapBytes) {
    set.run += set.axes.front().stride * (set.axes.front().count - 1);
    set.axes.erase(set.axes.begin());
  }
  double numRuns = 1;
  for (autotune::StridedSet::Axis axis : set.axes)
    numRuns *= axis.count;
  if (set.start < 0 || numRuns > kMaxRuns)
    return false;
  llvm::append_range(ranges, listRuns(set));
  return true;
}

/// Nothing if the IR does not tell.
static std::optional<ByteRanges> getKnownRanges(const autotune::ArgumentReach &reach) {
  std::vector<ByteRange> ranges;
  for (const autotune::Reach *part : {&reach.read, &reach.written})
    if (!part->isKnown ||
        !llvm::all_of(part->sets, [&](const auto &set) { return addRanges(set, ranges); }))
      return std::nullopt;
  return unite(std::move(ranges));
}

std::vector<ByteRange> findFootprint(const Job &job, const Call &call, const KernelTraits &traits,
                                     const PrivateMemory &memory, const Device &device) {
  bool hasHooks = !job.hookArrays.empty();
  Call widened = widenToAllocations(job, call);
  std::vector<ByteRange> footprint;
  auto add = [&](ByteRange whole, const ByteRanges &touched) {
    llvm::append_range(footprint, touched);
    if (countBytes(touched) >= whole.size() / (hasHooks ? kDenseRatioForHooks : kDenseRatio))
      footprint.push_back(whole);
  };

  /// An argument of which the interpreter might find that far less than `bound` is touched.
  struct Doubt {
    ByteRange span, allocation;
    ByteRanges bound;
  };
  std::vector<Doubt> doubts;
  uint64_t doubtfulBytes = 0;
  for (auto [parameter, pointer, wide, reach] :
       llvm::zip_equal(traits.parameters, call.arguments, widened.arguments, traits.reaches)) {
    ByteRange span = getSpan(pointer), allocation = getSpan(wide);
    if (!parameter.isPointer || !memory.covers(allocation))
      continue;
    std::optional<ByteRanges> known = getKnownRanges(reach);
    ByteRange padded{span.begin - std::min(span.begin, kPaddingBytes), span.end + kPaddingBytes};
    ByteRanges bound = intersect(allocation, known.value_or(ByteRanges{padded}));
    uint64_t newBytes = countBytes(subtract(bound, memory.getHeld(allocation)));
    if (span.size() <= (hasHooks ? kMaxBytesWholeForHooks : kSmallBytes)) {
      llvm::append_range(footprint, bound);
      footprint.push_back(span);
    } else if (newBytes <= (known ? kMaxLooseBytes : 2 * kPaddingBytes)) {
      add(span, bound);
    } else {
      doubts.push_back({span, allocation, std::move(bound)});
      doubtfulBytes += newBytes;
    }
  }
  if (doubts.empty())
    return footprint;

  HostView source{[&](uint64_t address, void *destination, size_t bytes) {
                    memory.readOriginal(address, destination, bytes);
                  },
                  device.usesHostMemory()};
  std::optional<ByteRanges> traced = traceAccesses(
      *job.kernel, widened, traits, source,
      std::clamp(doubtfulBytes / kCopiedBytesPerSecond, kMinTraceSeconds, kMaxTraceSeconds));
  for (const Doubt &doubt : doubts)
    add(doubt.span, traced ? intersect(doubt.allocation, *traced) : doubt.bound);
  return footprint;
}

} // namespace ridge::tuner
