#pragma once

#include "lib/emulator/Module.h"
#include "lib/emulator/machine/Reporter.h"

#include <mutex>

namespace ridge::emulator {

/// The global memory that one launch may touch.
///
/// Buffers may lie side by side, so being inside some buffer is not enough. A register whose every
/// definition derives from one pointer argument may address only that argument's span; any other
/// may address them all. With `reachesHost`, one that derives from no pointer argument, such as an
/// entry of a table of addresses, may also address whatever the process has mapped.
class GlobalMemory {
public:
  /// `parameterSpans` has, for each parameter of the kernel, its index in `spans` if it has one.
  GlobalMemory(const Kernel &kernel, std::vector<Span> spans,
               llvm::ArrayRef<std::optional<unsigned>> parameterSpans, bool reachesHost);

  struct Range {
    uint64_t address = 0, bytes = 0, alignment = 1;
    bool isWritten = false;
    /// The register that the address came from.
    std::optional<Row> base;
  };

  /// Faults unless the kernel may make this access.
  std::byte *access(const Range &range, Site site, const Reporter &reporter) const {
    const Span *span = findSpan(range);
    if (!span || !contains(*span, range) || (range.address & (range.alignment - 1)) ||
        (range.isWritten && !span->isWritable))
      reportFault(range, span, site, reporter);
    return reinterpret_cast<std::byte *>(range.address);
  }

private:
  static bool contains(const Span &span, const Range &range) {
    return range.address >= span.begin && range.address <= span.end &&
           range.bytes <= span.end - range.address;
  }
  const Span *findSpan(const Range &range) const {
    return range.base && origins[*range.base] ? &spans[*origins[*range.base]] : searchSpans(range);
  }
  const Span *searchHost(const Range &range) const;
  /// The span that holds the range, or else one that it is near.
  const Span *searchSpans(const Range &range) const;
  [[noreturn]] static void reportFault(const Range &range, const Span *span, Site site,
                                       const Reporter &reporter);

  std::vector<Span> spans;
  /// By row: the one span that it points into.
  std::vector<std::optional<unsigned>> origins;
  std::vector<bool> isOfNoArgument;
  /// Whether such rows may address the host's mappings, which are listed when first needed.
  bool reachesHost;
  mutable std::once_flag isHostListed;
  mutable std::vector<Span> hostSpans;
};

} // namespace ridge::emulator
