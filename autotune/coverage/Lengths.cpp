#include "autotune/coverage/Lengths.h"

#include "lib/runtime/Device.h"

#include <cstring>
#include <numeric>

namespace ridge::autotune {

using enum Coordinate::Kind;

/// A copy from a GPU costs about the same up to this size.
static constexpr uint64_t kChunkBytes = 1 << 16;
/// Reading more would cost far more than the launch that it guards.
static constexpr int64_t kMaxPoints = 1 << 26;

namespace {

/// Visits every program, iteration and row of a tile that has a length of its own.
class LengthReader {
public:
  LengthReader(const Requirement &requirement, llvm::ArrayRef<KernelParameter> parameters,
               const Launch &launch, Device &device);

  std::optional<LoadedLengths> read() {
    return visit(0) && (isAnyKnown || !isAnyUnknown) ? std::optional(lengths) : std::nullopt;
  }

private:
  /// A coordinate, the number of its values, and the present one.
  struct Counter {
    Coordinate coordinate;
    Expression count = nullptr;
    int64_t fixedCount = 0, value = 0;
  };

  std::optional<int64_t> get(Expression expression) {
    return evaluate(expression, launch, [&](Expression leaf) { return getLeaf(leaf); });
  }
  std::optional<int64_t> getLeaf(Expression leaf);
  std::optional<int64_t> load(uint64_t address, unsigned bits);
  bool visit(size_t depth);
  void test();

  const Requirement &requirement;
  Expression size;
  llvm::ArrayRef<KernelParameter> parameters;
  const Launch &launch;
  Device &device;
  llvm::SmallVector<Counter, 4> counters;
  /// Copies of a GPU's memory, by their first address.
  llvm::DenseMap<uint64_t, std::vector<std::byte>> chunks;
  LoadedLengths lengths;
  int64_t numPoints = 0;
  bool isAnyKnown = false, isAnyUnknown = false;
};

} // namespace

LengthReader::LengthReader(const Requirement &requirement,
                           llvm::ArrayRef<KernelParameter> parameters, const Launch &launch,
                           Device &device)
    : requirement(requirement), size(requirement.findLoadedSize()->getSize()),
      parameters(parameters), launch(launch), device(device) {
  const SymbolicAccess &access = *requirement.access;
  auto loops = llvm::ArrayRef(access.loops).take_front(size->loopDepth);
  unsigned gridAxes = getProgramAxes(size);
  for (const LoopModel &loop : loops)
    gridAxes |= getProgramAxes(loop.tripCount);
  for (unsigned axis = 0; axis < launch.grid.size.size(); ++axis)
    if (gridAxes >> axis & 1)
      counters.push_back({{Program, axis}, nullptr, launch.grid.size[axis]});
  for (const LoopModel &loop : loops)
    counters.push_back({loop.coordinate, loop.tripCount});
  for (unsigned axis = 0; axis < access.shape.size(); ++axis)
    if (size->indexAxes >> axis & 1)
      counters.push_back({{Index, axis}, nullptr, access.shape[axis]});
}

std::optional<int64_t> LengthReader::getLeaf(Expression leaf) {
  if (leaf->kind == ExpressionNode::Kind::Data) {
    std::optional<int64_t> address = get(leaf->operands[0]);
    return address ? load(*address, std::bit_width<uint64_t>(leaf->range.max) + 1) : std::nullopt;
  }
  for (const Counter &counter : counters)
    if (counter.coordinate == leaf->coordinate)
      return counter.value;
  return std::nullopt;
}

/// Only from an argument's own span, and only what the kernel cannot change.
std::optional<int64_t> LengthReader::load(uint64_t address, unsigned bits) {
  uint64_t bytes = llvm::divideCeil(bits, 8), value = 0;
  const ridge::Argument *array = nullptr;
  for (auto [parameter, argument] : llvm::zip_equal(parameters, launch.arguments))
    if (parameter.isPointer && !parameter.isWritten && address >= argument.begin &&
        address < argument.end && bytes <= argument.end - address)
      array = &argument;
  if (!array || address % bytes != 0)
    return std::nullopt;
  if (device.usesHostMemory()) {
    device.read(address, &value, bytes);
  } else {
    uint64_t first = std::max(array->begin, llvm::alignDown(address, kChunkBytes));
    std::vector<std::byte> &chunk = chunks[first];
    if (chunk.size() < address + bytes - first) {
      chunk.resize(std::min(array->end, llvm::alignTo(address + 1, kChunkBytes)) - first);
      device.read(first, chunk.data(), chunk.size());
    }
    std::memcpy(&value, &chunk[address - first], bytes);
  }
  return llvm::SignExtend64(value, bits);
}

bool LengthReader::visit(size_t depth) {
  if (depth == counters.size()) {
    test();
    return ++numPoints <= kMaxPoints;
  }
  Counter &counter = counters[depth];
  std::optional<int64_t> count = counter.count ? get(counter.count) : counter.fixedCount;
  isAnyUnknown |= !count;
  for (counter.value = 0; counter.value < count.value_or(0); ++counter.value)
    if (!visit(depth + 1))
      return false;
  return true;
}

void LengthReader::test() {
  // The guards that these coordinates decide may leave out the whole row.
  if (llvm::any_of(requirement.access->guards, [&](Expression guard) {
        return (guard->indexAxes & ~size->indexAxes) == 0 && get(guard) == 0;
      }))
    return;
  std::optional<int64_t> length = get(size);
  (length ? isAnyKnown : isAnyUnknown) = true;
  if (length.value_or(0) <= 0)
    return;
  lengths.longest = std::max(lengths.longest, *length);
  lengths.divisor = std::gcd(lengths.divisor, *length);
  if (!lengths.unsuited &&
      !requirement.holds(launch, [&](Expression leaf) { return getLeaf(leaf); }))
    lengths.unsuited = length;
}

std::optional<LoadedLengths> readLengths(const Requirement &requirement,
                                         llvm::ArrayRef<KernelParameter> parameters,
                                         const Launch &launch, Device &device) {
  if (requirement.findLoadedSize()->getSize()->usesUnknown)
    return std::nullopt;
  return LengthReader(requirement, parameters, launch, device).read();
}

} // namespace ridge::autotune
