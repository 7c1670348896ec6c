#include "lib/emulator/machine/GlobalMemory.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::emulator {
namespace {

/// An access is described by its offset in a buffer only if it misses it by less than this.
constexpr uint64_t kNearbyBytes = uint64_t{1} << 32;

/// What a register may hold: the index of a span for a pointer into it, or one of these.
using Origin = int;
constexpr Origin kNothingYet = -1, kNoArgument = -2, kMixed = -3;

Origin merge(Origin a, Origin b) {
  if (a == kNothingYet || b == kNothingYet)
    return a == kNothingYet ? b : a;
  return a == b ? a : kMixed;
}

Origin add(Origin a, Origin b) {
  if (a == kNothingYet || b == kNothingYet)
    return kNothingYet;
  if (a == kNoArgument || b == kNoArgument)
    return a == kNoArgument ? b : a;
  return kMixed;
}

Origin originOfResult(const Instruction &instruction, llvm::ArrayRef<Origin> origins) {
  llvm::ArrayRef<Row> sources = instruction.sources;
  switch (instruction.flow) {
  case Flow::Move:
    return sources.size() == 1 && instruction.results.size() == 1 ? origins[sources[0]]
                                                                  : kNoArgument;
  case Flow::Choice:
    return merge(origins[sources[0]], origins[sources[1]]);
  case Flow::Sum: {
    Origin sum = kNoArgument;
    for (Row source : sources)
      sum = add(sum, origins[source]);
    return sum;
  }
  case Flow::Difference:
    return add(origins[sources[0]], merge(origins[sources[1]], kNoArgument));
  default:
    return kNoArgument;
  }
}

/// Ignores control flow, which costs little because compilers rarely reuse a PTX register.
std::vector<Origin> traceOrigins(const Kernel &kernel,
                                 llvm::ArrayRef<std::optional<unsigned>> parameterSpans) {
  std::vector<Origin> origins(kernel.numRows, kNoArgument);
  for (const Instruction &instruction : kernel.code)
    for (Row result : instruction.results)
      origins[result] = kNothingYet;

  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (const Instruction &instruction : kernel.code) {
      Origin origin = originOfResult(instruction, origins);
      if (instruction.parameter && parameterSpans[*instruction.parameter])
        origin = *parameterSpans[*instruction.parameter];
      for (Row result : instruction.results) {
        Origin merged = merge(origins[result], origin);
        hasChanged |= std::exchange(origins[result], merged) != merged;
      }
    }
  }
  return origins;
}

} // namespace

GlobalMemory::GlobalMemory(const Kernel &kernel, std::vector<Span> spans,
                           llvm::ArrayRef<std::optional<unsigned>> parameterSpans, bool reachesHost)
    : spans(std::move(spans)), reachesHost(reachesHost) {
  for (Origin origin : traceOrigins(kernel, parameterSpans)) {
    origins.push_back(origin < 0 ? std::nullopt : std::optional<unsigned>(origin));
    isOfNoArgument.push_back(origin == kNoArgument);
  }
}

const Span *GlobalMemory::searchHost(const Range &range) const {
  std::call_once(isHostListed, [&] {
    for (auto [place, isWritable, isShared] : listHostMappings())
      hostSpans.push_back(
          {"a mapping of the host", place.begin, place.end, place.begin, isWritable});
  });
  auto span =
      llvm::partition_point(hostSpans, [&](const Span &s) { return s.end <= range.address; });
  return span != hostSpans.end() && contains(*span, range) ? &*span : nullptr;
}

const Span *GlobalMemory::searchSpans(const Range &range) const {
  const Span *nearest = nullptr;
  uint64_t least = kNearbyBytes;
  for (const Span &span : spans) {
    if (contains(span, range) && (span.isWritable || !range.isWritten))
      return &span;
    uint64_t distance = range.address < span.begin
                            ? span.begin - range.address
                            : range.address - std::min(range.address, span.end);
    if (distance < least) {
      least = distance;
      nearest = &span;
    }
  }
  // The address in a tensor map has no row, and may have come from anywhere.
  bool mayReachHost = reachesHost && (!range.base || isOfNoArgument[*range.base]);
  const Span *mapping = mayReachHost ? searchHost(range) : nullptr;
  return mapping ? mapping : nearest;
}

void GlobalMemory::reportFault(const Range &range, const Span *span, Site site,
                               const Reporter &reporter) {
  std::string access =
      llvm::formatv("global {0} of {1} bytes", range.isWritten ? "store" : "load", range.bytes);
  if (!span)
    reporter.fault(site, llvm::formatv("out-of-bounds {0} at address {1:x}, which is in no buffer",
                                       access, range.address));
  auto offsetOf = [&](uint64_t address) { return static_cast<int64_t>(address - span->anchor); };
  access += llvm::formatv(" at offset {0} of {1}", offsetOf(range.address), span->description);
  if (!contains(*span, range))
    reporter.fault(site, llvm::formatv("out-of-bounds {0}, which spans bytes {1} up to {2}", access,
                                       offsetOf(span->begin), offsetOf(span->end)));
  if (range.isWritten && !span->isWritable)
    reporter.fault(site, access + ", which is read-only");
  reporter.fault(site, llvm::formatv("misaligned {0}: its address must be a multiple of {1}",
                                     access, range.alignment));
}

} // namespace ridge::emulator
