// The asynchronous matrix product of a warpgroup. Each of its four warps has 16 of the 64 rows.

#include "lib/emulator/TensorMap.h"
#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/Lanewise.h"
#include "lib/emulator/instructions/SharedMatrix.h"
#include "lib/emulator/machine/Request.h"

#include <cmath>

namespace ridge::emulator {
namespace {

constexpr unsigned kRowsPerWarp = 16, kMaxN = 256;
/// A bit for each warp.
constexpr unsigned kWholeGroup = (1 << kWarpsPerGroup) - 1;

struct SharedOperand {
  MatrixElement element;
  Row descriptors = 0;
  bool isTransposed = false;
};

/// As `SharedMatrix::read`, and keeps the reads in flight.
void readOperand(Warp &warp, const SharedOperand &operand, SharedAccess::Owner owner,
                 unsigned first, unsigned count, unsigned stride, unsigned kStride, float *values) {
  Warpgroup::Read read{
      warp.wgmma.openGroup(),
      {SharedAccess::Kind::AsyncRead, warp.site(0), SharedAccess::Proxy::Async, owner}};
  read.readers =
      owner == SharedAccess::Owner::Warp ? 1 << warp.index % kWarpsPerGroup : kWholeGroup;
  SharedMatrix matrix{MatrixDescriptor(warp[operand.descriptors][0]), operand.element,
                      operand.isTransposed};
  read.chunks = matrix.read(warp, warp.block, read.access, first, count, stride, kStride, values);
  warp.block.warpgroups[warp.index / kWarpsPerGroup].reads.push_back(std::move(read));
}

Warpgroup &warpgroupOf(Warp &warp) {
  if (warp.index / kWarpsPerGroup >= warp.block.warpgroups.size())
    warp.fault(0, "wgmma needs a whole warpgroup of 128 threads");
  return warp.block.warpgroups[warp.index / kWarpsPerGroup];
}

/// Whether this warp is the last of its group to arrive, and so runs the instruction for all four.
bool gatherWarpgroup(Warp &warp, LaneMask lanes) {
  if (!warp.gatherWholeWarp(lanes))
    return false;
  Warpgroup &group = warpgroupOf(warp);
  unsigned self = 1 << warp.index % kWarpsPerGroup;
  if (group.released & self) {
    group.released &= ~self;
    return false;
  }
  if (group.arrived && group.pc != warp.pc())
    warp.fault(0, "the warps of a warpgroup reach different wgmma instructions");
  group.pc = warp.pc();
  group.arrived |= self;
  if (group.arrived != kWholeGroup) {
    warp.stall(lanes, "the other warps of its warpgroup");
    return false;
  }
  group.released = kWholeGroup & ~self;
  group.arrived = 0;
  return true;
}

/// The power of two at or below a normal number's magnitude; 0 for 0.
float getBinade(float value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0x7F800000);
}

/// Adds a product of 8-bit floats to `sums` as Hopper does. The 32 terms of an element and its old
/// sum are aligned to the largest of their exponents, each keeps 13 bits after the point, and so
/// does the result. All are cut towards zero. A term's exponent is the sum of its factors'. See
/// Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores".
void addFloat8Products(const float *a, const float *b, MatrixShape shape, float *sums) {
  static constexpr int kKeptBits = 13, kLostBits = 23 - kKeptBits;
  for (size_t i = 0; i < shape.m; ++i) {
    for (size_t j = 0; j < shape.n; ++j) {
      const float *row = a + i * shape.k, *column = b + j;
      float &sum = sums[i * shape.n + j], largest = getBinade(sum), exact = sum;
      for (size_t k = 0; k < shape.k; ++k) {
        largest = std::max(largest, getBinade(row[k]) * getBinade(column[k * shape.n]));
        exact += row[k] * column[k * shape.n];
      }
      if (!std::isfinite(exact) || largest == 0) {
        sum = exact;
        continue;
      }
      double scale = double{1 << kKeptBits} / largest;
      auto units = static_cast<int32_t>(sum * scale);
      for (size_t k = 0; k < shape.k; ++k)
        units += static_cast<int32_t>(row[k] * column[k * shape.n] * scale);
      auto bits = std::bit_cast<uint32_t>(static_cast<float>(units / scale));
      sum = std::bit_cast<float>(bits >> kLostBits << kLostBits);
    }
  }
}

/// The result is computed at once; `WgmmaRegisters` makes sure that nobody sees it early.
class Product {
public:
  explicit Product(Decoder &decoder);

  void operator()(Warp &warp, LaneMask lanes) const {
    if (!gatherWarpgroup(warp, lanes))
      return;
    llvm::MutableArrayRef<Warp> warps =
        llvm::MutableArrayRef(warp.block.warps)
            .slice(warp.index / kWarpsPerGroup * kWarpsPerGroup, kWarpsPerGroup);
    float right[kDepthBytes * kMaxN];
    readOperand(warps.front(), *b, SharedAccess::Owner::Warpgroup, 0, shape.n, 1, shape.n, right);
    for (Warp &member : warps)
      multiplyRows(member, right);
  }

private:
  void multiplyRows(Warp &warp, const float *right) const {
    if (warp.block.plan.checksOrdering)
      warp.wgmma.issue(accumulator->rows, aInRegisters ? aInRegisters->rows : Rows(), warp.site(0),
                       warp.block.reporter);
    float left[kRowsPerWarp * kDepthBytes], product[kRowsPerWarp * kMaxN];
    if (aInRegisters)
      readA(warp, *aInRegisters, shape, left);
    else
      readOperand(warp, *aInShared, SharedAccess::Owner::Warp,
                  warp.index % kWarpsPerGroup * kRowsPerWarp, kRowsPerWarp, shape.k, 1, left);
    for (unsigned i = 0; isNegated && i < shape.m * shape.k; ++i)
      left[i] = -left[i];
    const Fragment *addend = warp.test(keepsAccumulator, 0) ? &*accumulator : nullptr;
    if (!losesBits) {
      multiply(left, right, shape, product);
      return accumulate(warp, product, shape, addend, *accumulator, saturates);
    }
    std::fill_n(product, shape.m * shape.n, 0);
    if (addend)
      readSums(warp, *addend, shape, product);
    addFloat8Products(left, right, shape, product);
    accumulate(warp, product, shape, nullptr, *accumulator, saturates);
  }

  void takeScalesAndTransposes(Decoder &decoder);

  MatrixShape shape;
  std::optional<Fragment> accumulator, aInRegisters;
  std::optional<SharedOperand> aInShared, b;
  Predicate keepsAccumulator;
  bool isNegated = false, saturates = false, losesBits = false;
};

Product::Product(Decoder &decoder) : shape(MatrixShape::take(decoder)) {
  Decoder::Names operands = {"f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8"};
  Type sum = decoder.takeType({"f32", "f16", "s32"});
  Type left = decoder.takeType(operands), right = decoder.takeType(operands);
  if (shape.m != kWarpsPerGroup * kRowsPerWarp || shape.n == 0 || shape.n % 8 || shape.n > kMaxN ||
      shape.k != kDepthBytes / left.bytes() || left.bits != right.bits ||
      left.isFloat() != sum.isFloat() || right.isFloat() != sum.isFloat())
    decoder.reject("there is no wgmma of this shape and these types");
  shape.m = kRowsPerWarp;
  saturates = sum.isInteger() && decoder.take("satfinite");
  losesBits = left.isFloat() && left.bits == 8 && sum.bits == 32;

  accumulator = Fragment::takeResult(decoder, sum, shape.m * shape.n);
  if (decoder.peekOperand().kind == ptx::Operand::Kind::Vector)
    aInRegisters = Fragment::takeSource(decoder, left, shape.m * shape.k);
  else
    aInShared = {MatrixElement(left), decoder.source(64)};
  b = {MatrixElement(right), decoder.source(64)};
  keepsAccumulator = decoder.predicate();
  if (sum.isFloat())
    takeScalesAndTransposes(decoder);

  decoder.instruction.flow = Flow::Wgmma;
  decoder.instruction.pipe = Pipe::Tensor;
  decoder.instruction.flopsPerLane = 2 * shape.m * shape.n * shape.k / kWarpSize;
}

void Product::takeScalesAndTransposes(Decoder &decoder) {
  int64_t scaleA = decoder.immediate(), scaleB = decoder.immediate();
  if ((scaleA != 1 && scaleA != -1) || (scaleB != 1 && scaleB != -1))
    decoder.reject("the operands' scales must be 1 or -1");
  isNegated = scaleA != scaleB;
  if (b->element.type.bits != 16)
    return;
  if (aInShared)
    aInShared->isTransposed = decoder.immediate();
  b->isTransposed = decoder.immediate();
}

/// A warp waits for its own rows of the product. The other three may still be reading B.
void waitForGroups(Warp &warp, uint64_t numKept) {
  warp.wgmma.wait(numKept);
  Block &block = warp.block;
  unsigned member = warp.index % kWarpsPerGroup;
  std::deque<Warpgroup::Read> &reads = warpgroupOf(warp).reads;
  for (Warpgroup::Read &read : reads) {
    if (!(read.readers & 1 << member) || warp.wgmma.isInFlight(read.commitGroup))
      continue;
    read.waits[member] = block.ordering.tick();
    if ((read.readers &= ~(1 << member)))
      continue;
    if (read.access.owner == SharedAccess::Owner::Warpgroup)
      block.shared.noteWaits(read.waits);
    for (uint32_t address : read.chunks)
      block.shared.complete(read.access, address, kChunkBytes, read.access.site.thread);
  }
  std::erase_if(reads, [](const Warpgroup::Read &read) { return read.readers == 0; });
}

Action decodeWgmma(Decoder &decoder) {
  const ptx::File &file = decoder.builder.getFile();
  if (file.computeCapability != 90 || !file.isArchitectureSpecific)
    decoder.reject("it needs '.target sm_90a'");
  decoder.builder.noteWgmma();
  decoder.expectSyncAligned();
  llvm::StringRef operation =
      decoder.expectAny({"mma_async", "fence", "commit_group", "wait_group"});
  if (operation == "mma_async")
    return Product(decoder);
  decoder.instruction.pipe = Pipe::Control;
  if (operation == "fence")
    return onWholeWarp([](Warp &warp) { warp.wgmma.fence(); });
  if (operation == "commit_group")
    return onWholeWarp([](Warp &warp) { warp.wgmma.commit(); });
  return onWholeWarp([numKept = decoder.immediate()](Warp &warp) { waitForGroups(warp, numKept); });
}

} // namespace

void addWgmma(InstructionSet &set) { set.add({"wgmma"}, decodeWgmma); }

} // namespace ridge::emulator
