#include "autotune/search/ReferenceRun.h"

#include "autotune/search/Timing.h"
#include "lib/compiler/KernelModule.h"
#include "lib/reference/Interpreter.h"

#include <numbers>

namespace ridge::search {

/// With atomics only the whole grid gives an answer, which is worth this much more time.
static constexpr double kAtomicsPatience = 50;

static void sortAndMerge(std::vector<ByteRange> &ranges) {
  llvm::sort(ranges, [](ByteRange a, ByteRange b) { return a.begin < b.begin; });
  std::vector<ByteRange> merged;
  for (ByteRange range : ranges) {
    if (merged.empty() || range.begin > merged.back().end)
      merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  ranges = std::move(merged);
}

namespace {

/// A call's arguments, moved to host memory that the interpreter may change. Buffers that overlap
/// still do so, and those that are only read are shared with a device that uses host memory. The
/// others are copied as they are needed, since a few programs touch little of a large problem.
class HostMirror {
public:
  HostMirror(const Call &call, llvm::ArrayRef<KernelParameter> parameters, Device &device)
      : arguments(call.arguments), parameters(parameters), device(device),
        storage(parameters.size()) {
    std::vector<ByteRange> regions;
    for (auto [argument, parameter] : llvm::zip_equal(arguments, parameters))
      if (parameter.isPointer)
        regions.push_back({argument.begin, argument.end});
    sortAndMerge(regions);
    for (ByteRange region : regions)
      moveRegion(region, call);
  }

  bool contains(uint64_t address) const {
    return llvm::any_of(arguments, [&](auto &a) { return a.begin <= address && address < a.end; });
  }

  /// Copies whatever part of `range` has not been copied yet.
  void fetch(ByteRange range) {
    for (Copy &copy : copies) {
      if (range.end <= copy.place.begin || copy.place.end <= range.begin)
        continue;
      uint64_t size = copy.place.end - copy.place.begin;
      uint64_t begin = std::max(range.begin, copy.place.begin) - copy.place.begin;
      for (uint64_t at = llvm::alignDown(begin, kChunkBytes);
           at < std::min(range.end - copy.place.begin, size); at += kChunkBytes)
        if (!copy.hasChunk[at / kChunkBytes]) {
          device.read(copy.source + at, reinterpret_cast<void *>(copy.place.begin + at),
                      std::min(kChunkBytes, size - at));
          copy.hasChunk[at / kChunkBytes] = true;
        }
    }
  }

  std::vector<Output> getOutputs(llvm::ArrayRef<ByteRange> written) const {
    std::vector<Output> outputs;
    for (auto [argument, parameter, copy] : llvm::zip_equal(arguments, parameters, storage)) {
      if (!parameter.isWritten)
        continue;
      const auto *start = reinterpret_cast<const std::byte *>(argument.begin);
      outputs.push_back(
          {parameter.name, parameter.type, copy, {start, argument.end - argument.begin}});
      for (ByteRange range : written)
        if (range.begin < argument.end && argument.begin < range.end)
          outputs.back().written.push_back({std::max(range.begin, argument.begin) - argument.begin,
                                            std::min(range.end, argument.end) - argument.begin});
    }
    return outputs;
  }

  std::vector<Argument> arguments;

private:
  static constexpr uint64_t kChunkBytes = 256 << 10;

  struct Copy {
    /// Where it lies here, and where it starts on the device.
    ByteRange place;
    uint64_t source;
    std::vector<bool> hasChunk;
  };

  void moveRegion(ByteRange region, const Call &call) {
    static constexpr uint64_t kAlignment = 64;
    llvm::SmallVector<size_t> members;
    for (auto [index, argument] : llvm::enumerate(call.arguments))
      if (parameters[index].isPointer && region.begin <= argument.begin &&
          argument.end <= region.end)
        members.push_back(index);
    if (device.usesHostMemory() &&
        llvm::none_of(members, [&](size_t index) { return parameters[index].isWritten; }))
      return;

    uint64_t skew = region.begin % kAlignment, bytes = region.end - region.begin;
    auto copy = std::make_shared<HostBuffer>(skew + bytes, kAlignment);
    uint64_t shift = copy->address() + skew - region.begin;
    copies.push_back({{region.begin + shift, region.end + shift},
                      region.begin,
                      std::vector<bool>(llvm::divideCeil(bytes, kChunkBytes))});
    for (size_t index : members) {
      const Argument &original = call.arguments[index];
      arguments[index] = {original.bits + shift, original.begin + shift, original.end + shift};
      storage[index] = copy;
    }
  }

  llvm::ArrayRef<KernelParameter> parameters;
  Device &device;
  std::vector<std::shared_ptr<const HostBuffer>> storage;
  std::vector<Copy> copies;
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

/// Visits every program once: the last, the first, and then the rest spread evenly over the grid.
class SampleOrder {
public:
  explicit SampleOrder(int64_t numPrograms)
      : others(numPrograms - 1),
        step(static_cast<int64_t>(static_cast<double>(others) / std::numbers::phi)) {
    while (others > 1 && std::gcd(step, others) != 1)
      ++step;
  }

  int64_t operator[](int64_t position) const {
    return position == 0 ? others : static_cast<int64_t>(__int128{position - 1} * step % others);
  }

private:
  int64_t others, step;
};

} // namespace

ReferenceRun runReference(const frontend::JitFunction &kernel, const Call &call,
                          const KernelTraits &traits, Device &device, double seconds) {
  KernelModule module(kernel, call.signature);
  HostMirror mirror(call, traits.parameters, device);
  PartialSums partialSums(traits, mirror.arguments);
  std::vector<ByteRange> written;
  auto observe = [&](const reference::MemoryAccess &access) {
    if (!mirror.contains(access.address))
      throw Error("it reaches memory that is not one of its arguments");
    mirror.fetch({access.address, access.address + access.bytes});
    if (access.kind == reference::MemoryAccess::Kind::Load)
      return;
    if (access.kind == reference::MemoryAccess::Kind::Atomic)
      partialSums.sample(access.address);
    if (written.empty() || written.back().end != access.address)
      written.push_back({access.address, access.address});
    written.back().end += access.bytes;
  };

  ReferenceRun run;
  int64_t total = call.grid.numPrograms();
  SampleOrder sample(total);
  Elapsed elapsed;
  auto hasTime = [&] {
    double spent = elapsed.seconds(), share = 1.0 * run.numPrograms / total;
    return spent < seconds || (traits.hasAtomics && spent < share * seconds * kAtomicsPatience);
  };
  try {
    // A program may wait on an atomic for an earlier one, so those go in order.
    for (; run.numPrograms < total && (run.numPrograms == 0 || hasTime()); ++run.numPrograms)
      reference::runProgram(module.function(), {call.grid, mirror.arguments},
                            traits.hasAtomics ? run.numPrograms : sample[run.numPrograms], observe);
  } catch (const KernelFault &) {
    throw;
  } catch (const Error &error) {
    run.obstacle = error.what();
    return run;
  }

  run.isWholeGrid = run.numPrograms == total;
  if (traits.hasAtomics && !run.isWholeGrid)
    run.obstacle = "it uses atomics, and the whole grid takes too long; try a smaller problem";
  sortAndMerge(written);
  if (run.isWholeGrid)
    for (auto [argument, parameter] : llvm::zip_equal(mirror.arguments, traits.parameters))
      if (parameter.isWritten)
        mirror.fetch({argument.begin, argument.end});
  run.outputs = mirror.getOutputs(written);
  for (Output &output : run.outputs)
    output.partialSumSize = partialSums.getRootMeanSquare(output.name);
  return run;
}

} // namespace ridge::search
