// The matrix instructions of one warp: `mma`, and the loads and stores of its fragments.

#include "lib/emulator/instructions/Fragments.h"
#include "lib/emulator/instructions/Memory.h"

#include <cstring>

namespace ridge::emulator {

static constexpr unsigned kMaxK = 64;
/// An 8 by 8 matrix of 16-bit elements.
static constexpr unsigned kSide = 8, kRowBytes = 16;
using SmallMatrix = std::array<std::array<uint16_t, kSide>, kSide>;

/// k is one or two registers deep for each of the four lanes that share a row.
static bool isSupported(MatrixShape shape, const Type &operand) {
  unsigned run = 4 * MatrixElement(operand).perRegister();
  if (shape.m == 8)
    return shape.n == 8 && shape.k == run && (operand.bits == 64 || operand.isInteger());
  return shape.m == 16 && shape.n == 8 &&
         (shape.k == run || shape.k == 2 * run || (operand.bits == 64 && shape.k == 4 * run));
}

namespace {

/// The scales of one operand of a block-scaled `mma`. Of the four lanes that share a row of A or a
/// column of B, a selector names those that hold its scales, and their first byte.
struct Scales {
  Scales(Decoder &decoder, unsigned blockSize, bool arePowersOfTwo)
      : words(decoder.source(32)), selector(decoder.sources(2, 16)), blockSize(blockSize),
        arePowersOfTwo(arePowersOfTwo) {}

  template <typename T>
  void apply(const Warp &warp, unsigned numLines, unsigned depth, unsigned stride, unsigned kStride,
             T *values) const {
    uint16_t firstByte = warp[selector[0]][0], holder = warp[selector[1]][0];
    unsigned halves = numLines / 8, numBytes = depth / blockSize;
    if (firstByte % numBytes || firstByte >= 4 || holder * halves >= 4)
      warp.fault(0, "the selector of a block scale is out of range");
    for (unsigned i = 0; i < numLines; ++i) {
      uint64_t word = warp[words][i % 8 * 4 + holder * halves + i / 8];
      for (unsigned k = 0; k < depth; ++k)
        values[i * stride + k * kStride] *=
            readScale(word >> (firstByte + k / blockSize) * CHAR_BIT, arePowersOfTwo);
    }
  }

  Row words;
  Rows selector;
  unsigned blockSize;
  bool arePowersOfTwo;
};

} // namespace

/// Where k is 32, each `e2m1` lies in the middle of a byte of its own.
static bool isPadded(const Type &type, MatrixShape shape) {
  return type.isFloat() && type.bits == 4 && shape.k == 32;
}

static Fragment takeOperand(Decoder &decoder, Type type, MatrixShape shape, unsigned numElements) {
  if (!isPadded(type, shape))
    return Fragment::takeSource(decoder, type, numElements);
  Fragment bytes = Fragment::takeSource(decoder, type, 2 * numElements);
  bytes.element.padToByte();
  return bytes;
}

template <typename T>
static Action multiplyFragments(Decoder &decoder, MatrixShape shape, std::array<Type, 4> types) {
  bool saturates = types[0].isInteger() && decoder.take("satfinite");
  Fragment d = Fragment::takeResult(decoder, types[0], shape.m * shape.n);
  Fragment a = takeOperand(decoder, types[1], shape, shape.m * shape.k);
  Fragment b = takeOperand(decoder, types[2], shape, shape.k * shape.n);
  Fragment c = Fragment::takeSource(decoder, types[3], shape.m * shape.n);
  llvm::SmallVector<Scales, 0> scales;
  if (!decoder.takeAny({"kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"}).empty()) {
    decoder.requireTarget(120);
    decoder.expect("block_scale");
    unsigned blockSize = takeScaleBlockSize(decoder, shape.k);
    bool arePowersOfTwo = decoder.expectAny({"ue8m0", "ue4m3"}) == "ue8m0";
    while (scales.size() < 2)
      scales.emplace_back(decoder, blockSize, arePowersOfTwo);
  }
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.gatherWholeWarp(lanes))
      return;
    T left[16 * kMaxK], right[kMaxK * 8], product[16 * 8];
    readA(warp, a, shape, left);
    readB(warp, b, shape, right);
    if (!scales.empty()) {
      scales[0].apply(warp, shape.m, shape.k, shape.k, 1, left);
      scales[1].apply(warp, shape.n, shape.k, 1, shape.n, right);
    }
    multiply(left, right, shape, product);
    accumulate(warp, product, shape, &c, d, saturates);
  };
}

static Action decodeMma(Decoder &decoder) {
  decoder.expectSyncAligned();
  MatrixShape shape = MatrixShape::take(decoder);
  if (decoder.expectAny({"row", "col"}) != "row" || !decoder.take("col"))
    decoder.reject("the layouts must be .row.col");
  Decoder::Names sums = {"f32", "f16", "s32", "f64"};
  Decoder::Names operands = {"f16",  "bf16", "tf32", "f64", "e4m3", "e5m2",
                             "e2m1", "s8",   "u8",   "s4",  "u4"};
  std::array<Type, 4> types = {decoder.takeType(sums), decoder.takeType(operands),
                               decoder.takeType(operands), decoder.takeType(sums)};
  auto [d, a, b, c] = types;
  for (Type *operand : {&a, &b})
    if (isPadded(*operand, shape))
      operand->bits = CHAR_BIT;
  auto isLikeResult = [&](const Type &type) {
    return type.isFloat() == types[0].isFloat() && (type.bits == 64) == (types[0].bits == 64);
  };
  if (a.bits != b.bits || !llvm::all_of(types, isLikeResult) || !isSupported(shape, a))
    decoder.reject("the emulator has no mma of this shape and these types");
  if (a.isFloat() && a.bits == 8)
    decoder.requireTarget(89);
  decoder.instruction.pipe = Pipe::Tensor;
  decoder.instruction.flopsPerLane = 2 * shape.m * shape.n * shape.k / kWarpSize;
  return a.bits == 64 ? multiplyFragments<double>(decoder, shape, types)
                      : multiplyFragments<float>(decoder, shape, types);
}

/// Lane `4g + t` holds elements `2t` and `2t + 1` of row `g`, or when transposed of column `g`.
static uint16_t &elementOf(SmallMatrix &matrix, unsigned lane, unsigned half, bool isTransposed) {
  unsigned line = lane / 4, position = lane % 4 * 2 + half;
  return isTransposed ? matrix[position][line] : matrix[line][position];
}

static void spread(SmallMatrix &matrix, bool isTransposed, LaneValues &values) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    values[lane] = elementOf(matrix, lane, 0, isTransposed) |
                   uint32_t{elementOf(matrix, lane, 1, isTransposed)} << 16;
}

static SmallMatrix collect(const LaneValues &values, bool isTransposed) {
  SmallMatrix matrix;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    for (unsigned half : {0, 1})
      elementOf(matrix, lane, half, isTransposed) = values[lane] >> half * 16;
  return matrix;
}

/// Blackwell also transposes 16 x 16 bytes, which are two such matrices. Each of two registers gets
/// half of the columns, and lane `4g + t` has rows `4t` to `4t + 3` of the half's column `g`.
static void spreadBytes(const SmallMatrix *matrices, unsigned half, LaneValues &values) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    unsigned column = half * kSide + lane / 4;
    values[lane] = 0;
    for (unsigned i = 0, row = lane % 4 * 4; i < 4; ++i, ++row) {
      uint8_t byte = matrices[row / kSide][row % kSide][column / 2] >> column % 2 * CHAR_BIT;
      values[lane] |= uint32_t{byte} << i * CHAR_BIT;
    }
  }
}

static void takeMatrixModifiers(Decoder &decoder) {
  decoder.expectSyncAligned();
  decoder.expect("m8n8");
  decoder.takeType({"b16"});
}

/// Lanes `8i` to `8i + 7` give the addresses of the rows of matrix `i`.
static Action decodeLoadOrStore(Decoder &decoder) {
  bool isTransposed = decoder.take("trans"), isLoad = decoder.opcode == "ldmatrix";
  bool hasBytes = isLoad && isTransposed && decoder.take("m16n16");
  if (hasBytes) {
    decoder.expectSyncAligned();
    decoder.takeType({"b8"});
  } else {
    takeMatrixModifiers(decoder);
  }
  describeAccess(decoder, kRowBytes);
  unsigned count = hasBytes ? 2 * (decoder.expectAny({"x1", "x2"})[1] - '0')
                            : decoder.expectAny({"x1", "x2", "x4"})[1] - '0';
  decoder.requireTarget(hasBytes ? 100 : isLoad ? 75 : 90);
  Rows rows = isLoad ? decoder.results(count, 32) : Rows();
  Address address = decoder.address(decoder.takeSpace());
  if (!isLoad)
    rows = decoder.sources(count, 32);

  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.gatherWholeWarp(lanes))
      return;
    Request request(warp, kRowBytes);
    SharedMemory &shared = warp.block.shared;
    std::array<SmallMatrix, 4> matrices;
    for (unsigned i = 0; i < count && !isLoad; ++i)
      matrices[i] = collect(warp[rows[i]], isTransposed);
    for (unsigned lane = 0; lane < count * kSide; ++lane) {
      uint32_t place = locateShared(warp, address, lane, kRowBytes, kRowBytes);
      uint16_t *row = matrices[lane / kSide][lane % kSide].data();
      request.countShared(lane, place, isLoad ? Load : Store);
      SharedAccess access{isLoad ? SharedAccess::Kind::Read : SharedAccess::Kind::Write,
                          warp.site(lane), SharedAccess::Proxy::Generic, SharedAccess::Owner::Warp};
      if (isLoad)
        std::memcpy(row, shared.read(access, place, kRowBytes), kRowBytes);
      else
        shared.write(access, place, row, kRowBytes);
    }
    for (unsigned i = 0; i < count && isLoad; ++i) {
      if (hasBytes)
        spreadBytes(&matrices[i & ~1], i % 2, warp[rows[i]]);
      else
        spread(matrices[i], isTransposed, warp[rows[i]]);
    }
  };
}

static Action decodeTranspose(Decoder &decoder) {
  takeMatrixModifiers(decoder);
  decoder.expect("trans");
  decoder.instruction.pipe = Pipe::Shuffle;
  Row result = decoder.result(32), source = decoder.source(32);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.gatherWholeWarp(lanes))
      return;
    SmallMatrix matrix = collect(warp[source], false);
    spread(matrix, true, warp[result]);
  };
}

void addMma(InstructionSet &set) {
  set.add({"mma"}, decodeMma);
  set.add({"ldmatrix", "stmatrix"}, decodeLoadOrStore);
  set.add({"movmatrix"}, decodeTranspose);
}

} // namespace ridge::emulator
