#include "autotune/checking/ReferenceRun.h"

#include "autotune/checking/PrivateMemory.h"
#include "autotune/checking/Watchdog.h"
#include "autotune/job/Timing.h"
#include "lib/compiler/KernelModule.h"
#include "lib/reference/Scheduler.h"

#include <numbers>

namespace ridge::tuner {

using reference::MemoryAccess;

/// The smallest run that gives an answer (one program, or the whole grid if programs interact) may
/// take this many times the time allowed.
static constexpr double kPatience = 50;
/// After this share of its time, a run of the whole grid gives up if it is behind.
static constexpr double kWarmUpShare = 0.02;

namespace {

/// Ends a run in which no running program can go on.
struct Deadlock : std::exception {};

/// A call's arguments, moved to host memory that the interpreter may change. Buffers that overlap
/// still do so. They are copied as they are needed, since a few programs touch little of a large
/// problem.
class HostMirror {
public:
  HostMirror(const Call &call, llvm::ArrayRef<KernelParameter> parameters, const HostView &source)
      : arguments(call.arguments), source(source) {
    std::vector<ByteRange> spans;
    for (auto [argument, parameter] : llvm::zip_equal(arguments, parameters))
      if (parameter.isPointer)
        spans.push_back(getSpan(argument));
    for (ByteRange region : mergeOverlapping(std::move(spans)))
      addRegion(region, call, parameters);
  }

  /// Makes an access's bytes ready, and returns where they lie in the source.
  ByteRange admit(const MemoryAccess &access) {
    ByteRange range{access.address, access.address + access.bytes};
    for (Region &region : regions) {
      ByteRange original{range.begin - region.shift, range.end - region.shift};
      if (region.place.contains(original)) {
        fetch(region, original);
        return original;
      }
    }
    throw Error("it reaches memory that is not one of its arguments");
  }

  /// Makes `output`, which lies in the source, show this memory instead.
  void redirect(Output &output, bool fetchesAll) {
    ByteRange span = output.getSpan();
    for (Region &region : regions) {
      if (!region.place.contains(span))
        continue;
      if (fetchesAll)
        for (ByteRange part : output.held)
          fetch(region, {span.begin + part.begin, span.begin + part.end});
      output.storage = region.copy;
      output.bytes = {reinterpret_cast<const std::byte *>(span.begin + region.shift), span.size()};
    }
  }

  std::vector<Argument> arguments;

private:
  static constexpr uint64_t kChunkBytes = 16 << 10;

  struct Region {
    /// Where it lies in the source, and how far from there it lies here.
    ByteRange place;
    uint64_t shift = 0;
    /// Null if the interpreter reads the source itself.
    std::shared_ptr<const SparseHostBuffer> copy;
    /// The addresses of the chunks that have been copied.
    llvm::DenseSet<uint64_t> chunks;
  };

  void addRegion(ByteRange place, const Call &call, llvm::ArrayRef<KernelParameter> parameters) {
    llvm::SmallVector<size_t> members;
    for (auto [index, argument] : llvm::enumerate(call.arguments))
      if (parameters[index].isPointer && place.contains(getSpan(argument)))
        members.push_back(index);
    Region &region = regions.emplace_back(Region{place});
    if (place.begin == 0 || (source.isDirect && llvm::none_of(members, [&](size_t index) {
                               return parameters[index].isWritten;
                             })))
      return;
    uint64_t origin = llvm::alignDown(place.begin, kChunkBytes);
    region.copy = std::make_shared<SparseHostBuffer>(place.end - origin);
    region.shift = region.copy->address() - origin;
    for (size_t index : members) {
      auto [bits, begin, end] = call.arguments[index];
      arguments[index] = {bits + region.shift, begin + region.shift, end + region.shift};
    }
  }

  void fetch(Region &region, ByteRange range) {
    if (!region.copy)
      return;
    for (uint64_t at = llvm::alignDown(range.begin, kChunkBytes); at < range.end;
         at += kChunkBytes) {
      if (!region.chunks.insert(at).second)
        continue;
      uint64_t begin = std::max(at, region.place.begin);
      source.read(begin, reinterpret_cast<void *>(begin + region.shift),
                  std::min(at + kChunkBytes, region.place.end) - begin);
    }
  }

  const HostView &source;
  std::vector<Region> regions;
};

/// The writes of a run.
class WriteLog {
public:
  void add(const MemoryAccess &access, ByteRange range) {
    bool isAtomic = access.kind == MemoryAccess::Kind::Atomic;
    if (writes.empty() || writes.back().range.end != range.begin ||
        writes.back().program != access.programId || writes.back().isAtomic != isAtomic)
      writes.push_back({range, access.programId, isAtomic});
    writes.back().range.end = range.end;
  }

  ByteRanges getRanges() const {
    std::vector<ByteRange> ranges;
    for (const Write &write : writes)
      ranges.push_back(write.range);
    return unite(std::move(ranges));
  }

  /// Whether a store meets another program's write, or with `withinProgram` any other write.
  bool hasConflict(bool withinProgram) {
    llvm::sort(writes, [](auto &a, auto &b) { return a.range.begin < b.range.begin; });
    const Write *furthest = nullptr;
    for (const Write &write : writes) {
      if (furthest && furthest->range.overlaps(write.range) &&
          !(furthest->isAtomic && write.isAtomic) &&
          (withinProgram || furthest->program != write.program))
        return true;
      if (!furthest || write.range.end > furthest->range.end)
        furthest = &write;
    }
    return false;
  }

private:
  struct Write {
    ByteRange range;
    std::array<int32_t, 3> program;
    bool isAtomic;
  };

  std::vector<Write> writes;
};

/// Samples the values that atomic additions find in each buffer.
class PartialSums {
public:
  PartialSums(const KernelTraits &traits, llvm::ArrayRef<Argument> arguments)
      : traits(traits), arguments(arguments) {}

  void sample(uint64_t address) {
    for (auto [parameter, isSummed, argument] :
         llvm::zip_equal(traits.parameters, traits.isSummed, arguments)) {
      size_t width = byteWidth(parameter.type);
      if (!isSummed || address < argument.begin || address + width > argument.end)
        continue;
      uint64_t bits = 0;
      std::memcpy(&bits, reinterpret_cast<const void *>(address), width);
      if (double value = decode(bits, parameter.type); std::isfinite(value)) {
        samples[parameter.name].sumOfSquares += value * value;
        ++samples[parameter.name].count;
      }
    }
  }

  double getRootMeanSquare(llvm::StringRef name) const {
    Samples found = samples.lookup(name);
    return found.count > 0 ? std::sqrt(found.sumOfSquares / found.count) : 0;
  }

private:
  struct Samples {
    double sumOfSquares = 0, count = 0;
  };

  const KernelTraits &traits;
  llvm::ArrayRef<Argument> arguments;
  llvm::StringMap<Samples> samples;
};

} // namespace

/// Returns whether every program ended within `seconds`. It gives up early if they will not.
static bool runWholeGrid(mlir::func::FuncOp kernel, const Launch &launch,
                         reference::AccessObserver observer, double seconds) {
  Elapsed elapsed;
  auto giveUpIfBehind = [&](int64_t numStarted) {
    double share = 1.0 * numStarted / launch.grid.numPrograms();
    if (elapsed.seconds() > seconds * std::max(share, kWarmUpShare) && numStarted > 1)
      throw Interrupted();
  };
  auto reportDeadlock = [] { throw Deadlock(); };
  return Watchdog().run(seconds, [&] {
    reference::runGrid(kernel, launch, {observer, giveUpIfBehind, reportDeadlock});
  });
}

/// Runs the last program, the first, and then the rest spread evenly over the grid, until `seconds`
/// have passed. Returns how many ran, or 0 if one of them takes too long.
static int64_t runSample(mlir::func::FuncOp kernel, const Launch &launch,
                         reference::AccessObserver observer, double seconds) {
  int64_t total = launch.grid.numPrograms(), count = 0;
  // Steps of the golden ratio spread evenly, and reach every program if they are coprime.
  int64_t last = total - 1;
  auto step = static_cast<int64_t>(static_cast<double>(last) / std::numbers::phi);
  while (last > 1 && std::gcd(step, last) != 1)
    ++step;
  auto getProgram = [&](__int128 turn) -> int64_t {
    return turn == 0 ? last : (turn - 1) * step % last;
  };
  Elapsed elapsed;
  auto wait = [](bool isStuck) {
    if (isStuck)
      throw Deadlock();
  };
  bool hasEnded = Watchdog().run(seconds * kPatience, [&] {
    for (; count < total && (count == 0 || elapsed.seconds() < seconds); ++count)
      reference::runProgram(kernel, launch, getProgram(count), observer, wait);
  });
  return hasEnded ? count : 0;
}

ReferenceRun runReference(const frontend::JitFunction &kernel, const Call &call,
                          const KernelTraits &traits, const HostView &source,
                          llvm::ArrayRef<Output> outputs, double seconds) {
  KernelModule module(kernel, call.signature, call.options);
  HostMirror mirror(call, traits.parameters, source);
  PartialSums partialSums(traits, mirror.arguments);
  WriteLog writes;
  auto observe = [&](const MemoryAccess &access) {
    ByteRange range = mirror.admit(access);
    if (access.kind == MemoryAccess::Kind::Atomic)
      partialSums.sample(access.address);
    if (access.kind != MemoryAccess::Kind::Load)
      writes.add(access, range);
  };

  ReferenceRun run;
  Launch launch{call.grid, mirror.arguments};
  try {
    if (!traits.programsInteract)
      run.numPrograms = runSample(module.function(), launch, observe, seconds);
    else if (runWholeGrid(module.function(), launch, observe, seconds * kPatience))
      run.numPrograms = call.grid.numPrograms();
  } catch (const Deadlock &) {
    if (traits.programsInteract)
      return {.isDeadlocked = true, .obstacle = "its programs wait for each other for ever"};
    // A plain load may wait for another program too.
    KernelTraits waiting = traits;
    waiting.programsInteract = true;
    return runReference(kernel, call, waiting, source, outputs, seconds);
  } catch (const KernelFault &) {
    throw;
  } catch (const Error &error) {
    return {.obstacle = error.what()};
  }
  if (run.numPrograms == 0)
    return {.obstacle = traits.programsInteract ? "its programs depend on each other, and the "
                                                  "whole grid takes too long; try a smaller problem"
                                                : "one program takes too long"};

  run.isWholeGrid = run.numPrograms == call.grid.numPrograms();
  run.mayRace = (traits.scatters && !run.isWholeGrid) || writes.hasConflict(traits.scatters);
  ByteRanges written = writes.getRanges();
  run.outputs = outputs;
  for (Output &output : run.outputs) {
    ByteRange span = output.getSpan();
    output.written = intersect(relativeTo(span.begin, intersect(span, written)), output.held);
    output.partialSumSize = partialSums.getRootMeanSquare(output.name);
    mirror.redirect(output, run.isWholeGrid);
  }
  return run;
}

std::optional<ByteRanges> traceAccesses(const frontend::JitFunction &kernel, const Call &call,
                                        const KernelTraits &traits, const HostView &source,
                                        double seconds) {
  KernelModule module(kernel, call.signature, call.options);
  std::vector<ByteRange> ranges;
  try {
    HostMirror mirror(call, traits.parameters, source);
    size_t limit = 1 << 16;
    auto observe = [&](const MemoryAccess &access) {
      ranges.push_back(mirror.admit(access));
      if (ranges.size() > limit) {
        ranges = unite(std::move(ranges));
        limit = std::max(limit, 2 * ranges.size());
      }
    };
    if (!runWholeGrid(module.function(), {call.grid, mirror.arguments}, observe, seconds))
      return std::nullopt;
  } catch (const KernelFault &) {
    // The check meets it again, within what has been touched so far.
  } catch (const Deadlock &) {
    // Likewise.
  } catch (const Error &) {
    return std::nullopt;
  }
  return unite(std::move(ranges));
}

} // namespace ridge::tuner
