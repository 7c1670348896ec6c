#include "dialect/layout/Placement.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using llvm::ArrayRef;
using llvm::Log2_32;

namespace ridge::layout {

using BitList = llvm::SmallVector<Bits, 20>;

/// `ldmatrix` and `stmatrix` move up to four matrices of eight rows.
static constexpr unsigned kMatrixCountBits = 2;
static constexpr unsigned kMatrixRowBits = 3;

/// The number of index bits within `bytes`.
static unsigned countBitsWithin(unsigned bytes, unsigned elementBytes) {
  return Log2_32(std::max(bytes / elementBytes, 1U));
}

/// Adds those of `candidates` that are neither zero nor there already, up to `limit` in all.
static void extend(BitList &list, ArrayRef<Bits> candidates, size_t limit = SIZE_MAX) {
  for (Bits bit : candidates)
    if (list.size() < limit && bit != 0 && !llvm::is_contained(list, bit))
      list.push_back(bit);
}

unsigned countAdjacentBits(const BitMatrix &placement, ArrayRef<Bits> bits) {
  unsigned count = 0;
  for (Bits bit : bits) {
    Bits offset = 1U << count;
    auto touchesOffset = [&](Bits column) { return (column & offset) != 0; };
    if (placement.apply(bit) != offset || llvm::count_if(placement.columns(), touchesOffset) != 1)
      break;
    ++count;
  }
  return count;
}

/// The index bits that tell apart the elements of an aligned 16 bytes, as far as there are such.
static BitList getLeadingBits(const BitMatrix &placement, unsigned elementBytes) {
  BitList bits;
  for (unsigned i = 0; i < countBitsWithin(kMaxVectorBytes, elementBytes); ++i) {
    const Bits *column = llvm::find(placement.columns(), 1U << i);
    if (column == placement.columns().end())
      break;
    bits.push_back(1U << (column - placement.columns().begin()));
  }
  bits.truncate(countAdjacentBits(placement, bits));
  return bits;
}

static SharedAccess planVector(const Layout &layout, ArrayRef<Bits> leading,
                               unsigned elementBytes) {
  BitMatrix elements(leading.take_while([&](Bits bit) { return bit & layout.registerBits(); }));
  unsigned bytes = std::max(elements.size() * elementBytes, kWordBytes);
  return {SharedAccess::Kind::Vector, elements, layout.threads(), Log2_32(kBankRowBytes / bytes)};
}

/// `word` has the register bits within one operand, and `rows` the index bits of a matrix's rows.
static SharedAccess planMatrices(SharedAccess::Kind kind, const Layout &layout, ArrayRef<Bits> word,
                                 ArrayRef<Bits> rows) {
  // The bits next to those of the lanes, in this order, put a fragment in adjacent registers, as
  // `mma` needs it.
  BitList neighbours = {layout.lane(4) * 2, layout.lane(1) * 2};
  llvm::sort(neighbours, std::greater());
  llvm::erase_if(neighbours, [&](Bits bit) { return !(bit & layout.registerBits()); });

  BitList elements(word);
  extend(elements, neighbours);
  extend(elements, splitBits(layout.registerBits()), word.size() + kMatrixCountBits);

  BitList addresses(rows);
  addresses.append(elements.begin() + word.size(), elements.end());
  addresses.resize(kLaneBits);
  llvm::append_range(addresses, layout.threads().columns().drop_front(kLaneBits));
  return {kind, BitMatrix(elements), BitMatrix(addresses), kMatrixRowBits};
}

/// In a matrix, lane bits 0 and 1 choose a word of a row and the others the row; transposed, the
/// former choose a pair of rows and the latter an element.
static std::optional<SharedAccess> planMatrix(const Layout &layout, ArrayRef<Bits> leading,
                                              unsigned elementBytes) {
  if (elementBytes > kWordBytes || (elementBytes << leading.size()) != kMaxVectorBytes)
    return std::nullopt;
  ArrayRef<Bits> quad = layout.threads().columns().take_front(2);
  ArrayRef<Bits> group = layout.threads().columns().slice(2, kMatrixRowBits);
  Bits registers = layout.registerBits();

  ArrayRef<Bits> word = leading.drop_back(2);
  if (leading.take_back(2) == quad && (BitMatrix(word).support() & ~registers) == 0)
    return planMatrices(SharedAccess::Kind::Matrix, layout, word, group);

  if (leading.take_back(kMatrixRowBits) != group)
    return std::nullopt;
  // What is transposed has 16 bits, and so may be two bytes.
  BitList half(leading.drop_back(kMatrixRowBits));
  Bits others = registers ^ BitMatrix(half).support();
  if (others == 0 || (others & ~registers))
    return std::nullopt;
  // It should come out paired as it is used: in a fragment, or else in a run from the first bit on.
  bool isFragment = ((quad[0] / 2) & others) && ((quad[0] - 1) & ~registers);
  Bits pair = isFragment ? quad[0] / 2 : lowestBit(others);
  half.push_back(pair);
  return planMatrices(SharedAccess::Kind::TransposedMatrix, layout, half, {pair, quad[0], quad[1]});
}

static BitMatrix getPhase(const SharedAccess &access) {
  return BitMatrix(access.addresses.columns().take_front(access.phaseBits));
}

/// The lanes of a phase conflict where they name more words than banks.
static void addCost(SharedAccess &access, const Layout &layout, const BitMatrix &placement,
                    unsigned elementBytes) {
  BitMatrix words = placement.compose(getPhase(access)).transform([&](Bits offset) {
    return offset * elementBytes / kWordBytes;
  });
  BitMatrix banks = words.transform([](Bits word) { return word % (kBankRowBytes / kWordBytes); });
  access.conflictWays = 1U << (words.rank() - banks.rank());

  unsigned phases = std::max(access.elements.size() * elementBytes / kWordBytes, 1U);
  int64_t instructions = layout.numRegisters() / access.elements.size();
  access.cost = instructions * (1 + phases * access.conflictWays);
}

SharedAccess SharedAccess::plan(const Layout &layout, const BitMatrix &placement,
                                unsigned elementBytes, bool mayUseMatrix) {
  BitList leading = getLeadingBits(placement, elementBytes);
  std::optional<SharedAccess> matrix;
  if (mayUseMatrix)
    matrix = planMatrix(layout, leading, elementBytes);
  SharedAccess access = matrix ? *matrix : planVector(layout, leading, elementBytes);
  addCost(access, layout, placement, elementBytes);
  return access;
}

/// The placement that puts `order` first and the other bits after it.
static BitMatrix placeInOrder(int64_t size, ArrayRef<Bits> order) {
  BitList bits(order);
  extend(bits, splitBits(size - 1));
  return BitMatrix(bits).inverse();
}

static SharedAccess planWrite(const Transfer &transfer, const BitMatrix &placement) {
  return SharedAccess::plan(transfer.writer, placement, transfer.elementBytes,
                            transfer.mayWriteMatrix);
}

static SharedAccess planRead(const Transfer &transfer, const BitMatrix &placement) {
  return SharedAccess::plan(transfer.reader, placement, transfer.elementBytes, true);
}

/// Keeps the bits of `chunk` together. The lanes of the writer's phase choose the bank. Each lane
/// of the reader's that does not is added to a bank bit which the reader leaves alone.
static BitMatrix swizzle(const Transfer &transfer, ArrayRef<Bits> chunk) {
  int64_t size = transfer.writer.size();
  BitMatrix plain = placeInOrder(size, chunk);
  BitMatrix writing = getPhase(planWrite(transfer, plain));
  BitMatrix reading = getPhase(planRead(transfer, plain));

  size_t rowBits = countBitsWithin(kBankRowBytes, transfer.elementBytes);
  BitList row(chunk);
  extend(row, writing.columns(), rowBits);
  extend(row, reading.columns(), rowBits);
  extend(row, splitBits(size - 1), rowBits);

  BitMatrix ordered = placeInOrder(size, row);
  Bits rowIndex = BitMatrix(row).support();
  Bits spareBanks = ordered.apply(rowIndex & ~BitMatrix(chunk).support() & ~reading.support());
  return BitMatrix::of(size, [&](Bits bit) {
    Bits bank = bit & reading.support() & ~rowIndex ? lowestBit(spareBanks) : 0;
    spareBanks ^= bank;
    return ordered.apply(bit) ^ bank;
  });
}

/// The orders of index bits that would let one side or both use wide instructions.
static llvm::SmallVector<BitList, 8> getPromisingOrders(const Transfer &transfer) {
  llvm::SmallVector<BitList, 8> orders;
  orders.emplace_back(splitBits(transfer.writer.size() - 1));
  Bits common = transfer.writer.registerBits() & transfer.reader.registerBits();
  for (const Layout *side : {&transfer.reader, &transfer.writer}) {
    // A fragment's word is made of the bits just below those of its first lane.
    BitList matrix;
    for (unsigned step = kWordBytes / transfer.elementBytes; step > 1; step /= 2)
      matrix.push_back(side->lane(0) / step);
    matrix.append({side->lane(0), side->lane(1)});
    orders.push_back(matrix);
    orders.push_back({side->lane(2), side->lane(3), side->lane(4)});

    BitList vector(splitBits(common));
    extend(vector, splitBits(side->registerBits()));
    orders.push_back(vector);
  }
  return orders;
}

BitMatrix choosePlacement(const Transfer &transfer) {
  unsigned shortest = countBitsWithin(kWordBytes, transfer.elementBytes);
  unsigned longest = countBitsWithin(kMaxVectorBytes, transfer.elementBytes);
  llvm::SmallVector<BitList, 8> tried;
  BitMatrix best;
  int64_t leastCost = INT64_MAX;
  for (const BitList &order : getPromisingOrders(transfer)) {
    for (unsigned length = longest + 1; length-- > shortest;) {
      BitList chunk(transfer.leadingBits.columns());
      extend(chunk, order, length);
      extend(chunk, splitBits(transfer.writer.size() - 1), length);
      if (llvm::is_contained(tried, chunk))
        continue;
      tried.push_back(chunk);

      BitMatrix placement = swizzle(transfer, chunk);
      int64_t cost = planWrite(transfer, placement).cost + planRead(transfer, placement).cost;
      if (cost < leastCost)
        std::tie(best, leastCost) = std::tie(placement, cost);
    }
  }
  return best;
}

BitMatrix getPanelPlacement(ArrayRef<int64_t> shape, unsigned fastAxis, unsigned elementBytes,
                            unsigned panelBytes) {
  BitList order(splitBits(getAxisBits(shape, fastAxis)));
  order.truncate(countBitsWithin(panelBytes, elementBytes));
  extend(order, splitBits(getAxisBits(shape, 1 - fastAxis)));
  // The hardware adds the number of the row of banks to that of the 16 bytes within a panel's row.
  return placeInOrder(shape[0] * shape[1], order).transform([&](Bits offset) {
    Bits bankRow = offset * elementBytes / kBankRowBytes;
    return offset ^ (bankRow * kMaxVectorBytes % panelBytes / elementBytes);
  });
}

} // namespace ridge::layout
