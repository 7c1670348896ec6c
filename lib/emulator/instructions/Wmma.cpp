// `wmma`, the matrix instructions behind CUDA's `nvcuda::wmma`. PTX leaves the order of elements in
// its fragments unspecified, so the emulator deals the matrix out to the lanes row by row.

#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/Fragments.h"
#include "lib/emulator/instructions/Memory.h"

namespace ridge::emulator {
namespace {

constexpr unsigned kMaxElements = 512;
using Elements = std::array<uint64_t, kMaxElements>;

class WmmaFragment {
public:
  /// `role` is 'a', 'b', 'c' or 'd'.
  WmmaFragment(Decoder &decoder, char role, MatrixShape shape, Type type, bool isResult)
      : numRows(role == 'b' ? shape.k : shape.m), numColumns(role == 'a' ? shape.k : shape.n),
        fragment((isResult ? Fragment::takeResult : Fragment::takeSource)(
            decoder, type, role < 'c' && type.name == "f16" ? kMaxElements : size())) {}

  unsigned size() const { return numRows * numColumns; }
  const MatrixElement &element() const { return fragment.element; }

  Elements read(const Warp &warp) const {
    Elements elements = {};
    forEachSlot([&](unsigned index, Row row, unsigned lane, unsigned shift) {
      elements[index] = warp[row][lane] >> shift;
    });
    return elements;
  }

  void write(Warp &warp, const Elements &elements) const {
    uint64_t mask = llvm::maskTrailingOnes<uint64_t>(element().type.bits);
    forEachSlot([&](unsigned index, Row row, unsigned lane, unsigned shift) {
      warp[row][lane] = (warp[row][lane] & ~(mask << shift)) | (elements[index] & mask) << shift;
    });
  }

  unsigned numRows, numColumns;

private:
  /// Fragments of f16 operands always have room for 512 elements, and hold a smaller matrix twice.
  template <typename Visit>
  void forEachSlot(Visit visit) const {
    unsigned slot = 0;
    for (Row row : fragment.rows)
      for (unsigned shift = 0; shift < element().registerBits(); shift += element().type.bits)
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          visit(slot++ % size(), row, lane, shift);
  }

  Fragment fragment;
};

MatrixShape takeShape(Decoder &decoder) {
  llvm::StringRef spelling = decoder.statement.spelling;
  if (llvm::none_of(Decoder::Names{".m16n16k16", ".m8n32k16", ".m32n8k16", ".m16n16k8", ".m8n8k4"},
                    [&](llvm::StringRef shape) { return spelling.contains(shape); }))
    decoder.reject("the emulator has no wmma of this shape");
  return MatrixShape::take(decoder);
}

/// Only f64 has the smallest shape, whose matrices would not fill a register of any other type.
Type takeElementType(Decoder &decoder, MatrixShape shape) {
  if (shape.k == 4)
    return decoder.takeType({"f64"});
  return decoder.takeType({"f16", "bf16", "tf32", "s8", "u8", "f32", "s32"});
}

Action decodeLoadOrStore(Decoder &decoder, bool isLoad) {
  char role = decoder.expectAny({"a", "b", "c", "d"}).front();
  bool isRowMajor = decoder.expectAny({"row", "col"}) == "row";
  MatrixShape shape = takeShape(decoder);
  Type type = takeElementType(decoder, shape);
  describeAccess(decoder, type.bytes());

  std::optional<WmmaFragment> matrix;
  if (isLoad)
    matrix.emplace(decoder, role, shape, type, true);
  Address address = decoder.address(decoder.takeSpace());
  if (!isLoad)
    matrix.emplace(decoder, role, shape, type, false);
  unsigned lineLength = isRowMajor ? matrix->numColumns : matrix->numRows;
  Row strides = decoder.hasOperand() ? decoder.source(32) : decoder.builder.constant(lineLength);

  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.gatherWholeWarp(lanes))
      return;
    Elements elements = isLoad ? Elements() : matrix->read(warp);
    for (unsigned first = 0; first < matrix->size(); first += kWarpSize) {
      Request request(warp, type.bytes());
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        uint64_t line = (first + lane) / lineLength, along = (first + lane) % lineLength;
        Location location = locate(warp, address, lane);
        location.address +=
            (line * static_cast<uint32_t>(warp[strides][lane]) + along) * type.bytes();
        uint64_t &bits = elements[isRowMajor ? first + lane : along * matrix->numColumns + line];
        if (isLoad)
          request.load(lane, location, &bits);
        else
          request.store(lane, location, &bits);
      }
    }
    if (isLoad)
      matrix->write(warp, elements);
  };
}

double readAccumulator(const Type &type, uint64_t bits) {
  return type.isFloat() ? type.format->decode(bits) : static_cast<int32_t>(bits);
}

Action decodeProduct(Decoder &decoder) {
  // The fragments are in one order whatever the layouts in memory were.
  decoder.expectAny({"row", "col"});
  decoder.expectAny({"row", "col"});
  MatrixShape shape = takeShape(decoder);
  Type resultType = takeElementType(decoder, shape), operandType = *Type::parse("f16");
  // With f16 operands, only the accumulators' types are spelled out.
  if (!llvm::is_contained({"f16", "f32"}, decoder.peekType().name)) {
    operandType = takeElementType(decoder, shape);
    decoder.takeType({operandType.name});
  }
  Type addendType = takeElementType(decoder, shape);
  bool saturates = resultType.isInteger() && decoder.take("satfinite");
  decoder.take("rn");
  WmmaFragment d(decoder, 'd', shape, resultType, true), a(decoder, 'a', shape, operandType, false);
  WmmaFragment b(decoder, 'b', shape, operandType, false),
      c(decoder, 'c', shape, addendType, false);
  decoder.instruction.pipe = Pipe::Tensor;
  decoder.instruction.flopsPerLane = 2 * shape.m * shape.n * shape.k / kWarpSize;

  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.gatherWholeWarp(lanes))
      return;
    std::array<double, kMaxElements> left, right, product;
    auto toValue = [&](uint64_t bits) { return a.element().read<double>(bits); };
    llvm::transform(a.read(warp), left.begin(), toValue);
    llvm::transform(b.read(warp), right.begin(), toValue);
    multiply(left.data(), right.data(), shape, product.data());
    Elements sums = c.read(warp);
    for (unsigned i = 0; i < d.size(); ++i) {
      double sum = readAccumulator(addendType, sums[i]) + product[i];
      sum = saturates ? std::clamp<double>(sum, INT32_MIN, INT32_MAX) : sum;
      sums[i] = resultType.isFloat() ? resultType.format->encode(sum) : std::llrint(sum);
    }
    d.write(warp, sums);
  };
}

Action decodeWmma(Decoder &decoder) {
  decoder.expectSyncAligned();
  llvm::StringRef operation = decoder.expectAny({"load", "store", "mma"});
  return operation == "mma" ? decodeProduct(decoder)
                            : decodeLoadOrStore(decoder, operation == "load");
}

} // namespace

void addWmma(InstructionSet &set) { set.add({"wmma"}, decodeWmma); }

} // namespace ridge::emulator
