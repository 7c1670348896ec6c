// `tcgen05.mma`: one thread has the tensor cores add a product to an accumulator in tensor memory.
// Its shape and types are in an instruction descriptor, a word that is known only at run time.

#include "lib/emulator/instructions/Tcgen05.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::emulator {
namespace {

using Cell = TensorMemory::Address;
constexpr unsigned kStrip = TensorMemory::kLanesPerStrip, kMaxN = 256;

struct ProductKind {
  llvm::StringRef name;
  unsigned depth;
  /// By their codes in the descriptor; empty where a code is invalid or unknown here.
  std::array<llvm::StringRef, 8> operands;
  std::array<llvm::StringRef, 4> sums;

  bool isScaled() const { return name.starts_with("kind::mx"); }
};

constexpr ProductKind kKinds[] = {
    {"kind::f16", 16, {"f16", "bf16"}, {"f16", "f32"}},
    {"kind::tf32", 8, {"", "", "tf32"}, {"", "f32"}},
    {"kind::f8f6f4", 32, {"e4m3", "e5m2", "", "", "", "e2m1"}, {"f16", "f32"}},
    {"kind::i8", 32, {"u8", "s8"}, {"", "", "s32"}},
    {"kind::mxf8f6f4", 32, {"e4m3", "e5m2", "", "", "", "e2m1"}},
    {"kind::mxf4", 64, {"", "e2m1"}},
    {"kind::mxf4nvf4", 64, {"", "e2m1"}},
};

struct Operands {
  const ProductKind *kind = nullptr;
  Address sums;
  /// A is in tensor memory, or else has a descriptor as B has.
  std::optional<Address> a;
  Row aDescriptors = 0, bDescriptors = 0, descriptors = 0;
  Address aScales, bScales;
  /// How many elements along k share a scale.
  unsigned blockSize = 0;
  Predicate accumulates;
  bool isPaired = false;
};

/// One block's part in an execution of the instruction. Each block of a pair has half of the rows
/// of A and of the sums, and half of the columns of B.
class Product {
public:
  Product(const Operands &operands, Warp &warp, unsigned lane, Block &block)
      : operands(operands), kind(*operands.kind), warp(warp), lane(lane), block(block),
        memory(getTensorMemory(block)), descriptor(warp[operands.descriptors][lane]),
        shape{field(24, 5) * 16 >> operands.isPaired, field(17, 6) * 8, kind.depth},
        access(memory.begin(warp.site(lane), TensorMemory::Kind::Queued)) {}

  /// Reads this block's columns of B into their place in all of it.
  void readRhs(std::vector<float> &b) {
    if ((shape.m != 128 && (shape.m != 64 || kind.isScaled())) || shape.n == 0 || shape.n > kMaxN ||
        shape.n % (8 << operands.isPaired) || field(2, 1) || field(31, 1))
      refuse(llvm::formatv("a dense product of {0} x {1}", shape.m << operands.isPaired, shape.n));
    b.resize(size_t{shape.k} * shape.n);
    unsigned count = shape.n >> operands.isPaired;
    readShared(operands.bDescriptors, MatrixElement(findType(kind.operands[field(10, 3)])),
               field(16, 1), count, 1, shape.n, &b[size_t{block.rank & operands.isPaired} * count]);
  }

  void run(std::vector<float> b) {
    std::vector<float> a(size_t{shape.m} * shape.k);
    MatrixElement left(findType(kind.operands[field(7, 3)]));
    if (operands.a)
      readLhsFromTensorMemory(left, a.data());
    else
      readShared(operands.aDescriptors, left, field(15, 1), shape.m, shape.k, 1, a.data());
    if (field(13, 1) != field(14, 1))
      llvm::transform(a, a.begin(), std::negate());
    if (kind.isScaled()) {
      scale(operands.aScales, field(29, 2), shape.m, shape.k, 1, a.data());
      scale(operands.bScales, field(4, 2), shape.n, 1, shape.n, b.data());
    }
    std::vector<float> product(size_t{shape.m} * shape.n);
    multiply(a.data(), b.data(), shape, product.data());
    add(product.data(), findType(kind.isScaled() ? "f32" : kind.sums[field(4, 2)]));
    warp.block.tallies[warp.pc()].tensorFlops += uint64_t{2} * shape.m * shape.n * shape.k;
  }

private:
  unsigned field(unsigned position, unsigned width) const {
    return descriptor >> position & ((1 << width) - 1);
  }

  [[noreturn]] void refuse(const llvm::Twine &what) const {
    warp.fault(lane, llvm::formatv("invalid instruction descriptor {0:x8}: .{1} lacks {2}",
                                   descriptor, kind.name, what.str()));
  }

  Type findType(llvm::StringRef name) const {
    if (name.empty())
      refuse("one of its types");
    return *Type::parse(name);
  }

  /// In a pair, 64 rows fill the first 64 lanes. The other lanes have the second half of the sums'
  /// columns, and a copy of an A.
  unsigned countHalves() const { return operands.isPaired && shape.m == 64 ? 2 : 1; }

  /// Each quarter of the lanes has a quarter of the rows, so 64 rows leave half of them free.
  Cell locateRow(Cell first, unsigned row) const {
    unsigned perQuarter = shape.m * countHalves() / kWarpsPerGroup;
    return {first.lane + row / perQuarter * kWarpSize + row % perQuarter, first.column};
  }

  Cell touchRows(const Address &address, unsigned numColumns, bool writes) {
    Cell first = locateInTensorMemory(warp, address, lane);
    for (unsigned row = 0; row < shape.m * countHalves(); row += kStrip)
      memory.touch(access, locateRow(first, row), numColumns, writes);
    return first;
  }

  void readShared(Row descriptors, const MatrixElement &element, bool isTransposed, unsigned count,
                  unsigned stride, unsigned kStride, float *values) {
    SharedMatrix matrix{readDescriptor(warp, descriptors, lane), element, isTransposed,
                        shape.k / 2};
    if (isTransposed && (element.type.bits < 8 || count % matrix.perChunk))
      refuse("this transposed operand");
    memory.addSharedReads(access, matrix.read(warp, block,
                                              TensorMemory::describeSharedRead(warp.site(lane)), 0,
                                              count, stride, kStride, values));
  }

  void readLhsFromTensorMemory(const MatrixElement &element, float *values) {
    constexpr unsigned kNumColumns = kDepthBytes / sizeof(uint32_t);
    Cell first = touchRows(*operands.a, kNumColumns, /*writes=*/false);
    if (field(15, 1) || first.lane != locateInTensorMemory(warp, operands.sums, lane).lane)
      refuse("an A in tensor memory that is transposed, or in other lanes than the accumulator");
    // A 4-bit element that has a byte to itself lies in the middle of it.
    unsigned perWord = shape.k / kNumColumns, slot = 32 / perWord;
    unsigned padding = (slot - element.type.bits) / 2;
    for (unsigned row = 0; row < shape.m; ++row) {
      const uint32_t *words = &memory[locateRow(first, row)];
      for (unsigned k = 0; k < shape.k; ++k)
        *values++ = element.read<float>(words[k / perWord] >> (k % perWord * slot + padding));
    }
  }

  /// The scales of line `i` lie in lane `i % 32` and column `i / 32`, from byte `firstByte` on.
  /// Each quarter of the lanes has a copy for its own tensor core.
  void scale(const Address &address, unsigned firstByte, unsigned count, unsigned stride,
             unsigned kStride, float *values) {
    Cell first = locateInTensorMemory(warp, address, lane);
    if (firstByte + shape.k / operands.blockSize > sizeof(uint32_t))
      refuse("scales beyond their word");
    for (unsigned row = 0; row < TensorMemory::kLanes; row += kStrip)
      if (row % kWarpSize < count)
        memory.touch(access, {first.lane + row, first.column}, llvm::divideCeil(count, kWarpSize),
                     /*writes=*/false);
    for (unsigned i = 0; i < count; ++i) {
      uint32_t word = memory[{i % TensorMemory::kLanes, first.column + i / kWarpSize}];
      for (unsigned k = 0; k < shape.k; ++k)
        values[i * stride + k * kStride] *=
            readScale(word >> (firstByte + k / operands.blockSize) * CHAR_BIT, field(23, 1));
    }
  }

  void add(const float *product, const Type &type) {
    bool accumulates = warp.test(operands.accumulates, lane), saturates = field(3, 1);
    unsigned width = shape.n / countHalves();
    if (accumulates)
      touchRows(operands.sums, width, /*writes=*/false);
    Cell first = touchRows(operands.sums, width, /*writes=*/true);
    for (unsigned row = 0; row < shape.m; ++row)
      for (unsigned half = 0; half < countHalves(); ++half)
        for (uint32_t &sum :
             llvm::MutableArrayRef(&memory[locateRow(first, half * shape.m + row)], width))
          sum = addTerm(type, accumulates ? sum : 0, *product++, saturates);
  }

  static uint32_t addTerm(const Type &type, uint32_t sum, float term, bool saturates) {
    if (type.format == &kSingle)
      return std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + term);
    if (type.isFloat())
      return type.format->encode(type.format->decode(sum) + term);
    int64_t exact = static_cast<int32_t>(sum) + static_cast<int64_t>(term);
    return saturates ? std::clamp<int64_t>(exact, INT32_MIN, INT32_MAX) : exact;
  }

  const Operands &operands;
  const ProductKind &kind;
  Warp &warp;
  unsigned lane;
  Block &block;
  TensorMemory &memory;
  uint32_t descriptor;
  MatrixShape shape;
  TensorMemory::Access access;
};

} // namespace

Action decodeTensorCoreProduct(Decoder &decoder, bool isPaired) {
  Operands operands{.isPaired = isPaired};
  operands.kind = llvm::find_if(kKinds, [&](auto &kind) { return decoder.take(kind.name); });
  if (operands.kind == std::end(kKinds))
    decoder.reject("expected a kind such as .kind::f16");
  operands.sums = decoder.address(Space::Shared);
  if (decoder.peekOperand().kind == ptx::Operand::Kind::Address)
    operands.a = decoder.address(Space::Shared);
  else
    operands.aDescriptors = decoder.source(64);
  operands.bDescriptors = decoder.source(64);
  operands.descriptors = decoder.source(32);
  if (operands.kind->isScaled()) {
    decoder.expect("block_scale");
    operands.blockSize = takeScaleBlockSize(decoder, operands.kind->depth);
    operands.aScales = decoder.address(Space::Shared);
    operands.bScales = decoder.address(Space::Shared);
  }
  operands.accumulates = decoder.predicate();
  decoder.instruction.pipe = Pipe::Tensor;
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      llvm::SmallVector<Product, 2> parts;
      std::vector<float> b;
      for (Block *block : reachGroup(warp, lane, isPaired))
        parts.emplace_back(operands, warp, lane, *block).readRhs(b);
      for (Product &part : parts)
        part.run(b);
    }
  };
}

} // namespace ridge::emulator
