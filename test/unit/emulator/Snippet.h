#pragma once

#include "lib/emulator/Launch.h"

#include <gmock/gmock.h>

namespace ridge::emulator {

/// Runs a few lines of PTX as a kernel. They start with these registers set:
///
///   %t      the thread's index      %in, %out   the two buffers
///   %s      dynamic shared memory   %a, %b      the thread's own words of `in` and `out`
///   %m      the thread's own word of shared memory
///
/// and may use %p0-3, %h0-3, %r0-15 and %rd0-3. The buffers are adjacent, and `in[i]` is `i`.
struct Snippet {
  static constexpr size_t kWords = 1024;

  Snippet() { std::iota(memory.begin(), memory.begin() + kWords, 0); }

  Profile run(const std::string &body, uint32_t numThreads = 64, uint32_t numBlocks = 1) {
    Module module(R"(.version 8.5
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 shared[];
.visible .entry snippet(.param .u64 in, .param .u64 out) {
  .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %t, %s, %m; .reg .b64 %rd<4>, %in, %out, %a, %b;
  ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %s, shared;
  mad.wide.u32 %a, %t, 4, %in; mad.wide.u32 %b, %t, 4, %out; mad.lo.u32 %m, %t, 4, %s;
)" + body + "\n}");
    auto pointTo = [&](const char *name, size_t first) {
      auto address = reinterpret_cast<uint64_t>(&memory[first]);
      return LaunchArgument::ofPointer({name, address, address + 4 * kWords, address});
    };
    return launch(module, "snippet",
                  {{numBlocks, 1, 1},
                   {numThreads, 1, 1},
                   4 * kWords,
                   {pointTo("argument 'in'", 0), pointTo("argument 'out'", kWords)},
                   {},
                   checksOrdering});
  }

  /// The report of the fault that the lines cause, or "no fault".
  std::string fault(const std::string &body, uint32_t numThreads = 64, uint32_t numBlocks = 1) {
    try {
      run(body, numThreads, numBlocks);
    } catch (const KernelFault &fault) {
      return fault.what();
    }
    return "no fault";
  }

  uint32_t out(size_t index) const { return memory[kWords + index]; }

  alignas(128) std::array<uint32_t, 2 * kWords> memory = {};
  bool checksOrdering = true;
};

} // namespace ridge::emulator
