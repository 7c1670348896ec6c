#include "lib/gpu/planning/DotInstructions.h"

#include "dialect/gpu/TensorMemory.h"
#include "lib/gpu/planning/Widening.h"

using namespace mlir;
using ridge::layout::splitBits;

namespace ridge::gpu {

/// The narrowest panel that `wgmma` reads has this many 16-bit columns.
static constexpr int64_t kMinAsyncColumns = 16;
static constexpr int64_t kMaxTcgen05Columns = 256;
/// For FMAs a thread takes up to this many adjacent columns, which one load fetches.
static constexpr int64_t kFmaRunLength = 4;
/// With 8 lanes across and 4 down, a warp's loads of either operand are one cycle in the banks.
static constexpr size_t kFmaColumnLaneBits = 3;

bool hasTensorCoreType(DotOp dot) {
  Type element = dot.getLhs().getType().getElementType();
  return element.isF32() ? dot.getPrecision() == DotPrecision::TF32 : !element.isF64();
}

BlockScalingAttr getBlockScaling(DotOp dot) {
  auto lhs = dot.getLhs().getDefiningOp<MicroscaledOp>();
  auto rhs = dot.getRhs().getDefiningOp<MicroscaledOp>();
  if (!lhs || !rhs || lhs.getBlockSize() != rhs.getBlockSize() || lhs.getAxis() != 1 ||
      rhs.getAxis() != 0 || dot.getType().getRank() != 2)
    return nullptr;
  auto suits = [](MicroscaledOp operand) {
    Type scale = getElementTypeOrSelf(operand.getScales());
    return operand.getBlockSize() == 32
               ? scale.isInteger()
               : operand.getBlockSize() == 16 && isa<Float8E4M3FNType>(scale) &&
                     isa<Float4E2M1FNType>(operand.getFormat());
  };
  if (!suits(lhs) || !suits(rhs))
    return nullptr;
  // The cost model asks before any pass for a GPU has run.
  dot.getContext()->getOrLoadDialect<GpuDialect>();
  return BlockScalingAttr::get(dot.getContext(), cast<FloatType>(lhs.getFormat()),
                               cast<FloatType>(rhs.getFormat()), lhs.getBlockSize());
}

/// What keeps `wgmma` from a dot that suits `mma.sync`; empty if nothing does.
static std::string findAsyncObstacle(DotOp dot, const CompileOptions &options) {
  if (options.numWarps < kWarpsPerGroup)
    return llvm::formatv("make num_warps at least {0}", kWarpsPerGroup);
  if (dot.getType().getRank() != 2)
    return "it has a batch axis; put that in the grid instead";
  if (dot.getM() < kWarpGroupRows || dot.getN() < kMinAsyncColumns)
    return llvm::formatv("its result is {0} x {1}; make it at least {2} x {3}", dot.getM(),
                         dot.getN(), kWarpGroupRows, kMinAsyncColumns);
  if (int least = (kMinAsyncColumns / 2) + kRegistersBesideWgmma;
      hasWgmma(options) && options.maxRegisters && options.maxRegisters < least)
    return llvm::formatv("make maxnreg at least {0}", least);
  if (dot->hasAttr(kInRegistersAttrName))
    return "tensor memory has no room left for it; make the kernel's blocks smaller";
  if (hasTcgen05(options) && dot.getType().getElementType().isInteger() &&
      !getArchitecture(options).has(GpuArchitecture::Tcgen05Int8))
    return "on this target it cannot multiply integers";
  return "";
}

DotInstruction chooseInstruction(DotOp dot, const CompileOptions &options) {
  if (!options.isEnabled("tensor-cores") || !hasTensorCoreType(dot) ||
      dot.getK() * getElementBytes(dot.getLhs().getType()) < kFragmentDepthBytes)
    return DotInstruction::Fma;

  return hasAsyncDots(options) && findAsyncObstacle(dot, options).empty() ? DotInstruction::Async
                                                                          : DotInstruction::Mma;
}

std::string findScalingObstacle(DotOp dot, const CompileOptions &options) {
  BlockScalingAttr scaling = getBlockScaling(dot);
  if (!scaling)
    return "they take two matrices of e4m3, e5m2 or e2m1 packed along K, with an e8m0 scale for "
           "each 32 elements, or two of e2m1 with an e4m3 scale for each 16";
  if (int needed = scaling.getScalesPerStep() * scaling.getBlockSize(); dot.getK() < needed)
    return llvm::formatv("its inner size is {0}; make it at least {1}", dot.getK(), needed);
  if (!hasTcgen05(options))
    return "";
  if (dot.getM() < kTensorMemoryLanes)
    return llvm::formatv("it has {0} rows; make that at least {1}", dot.getM(), kTensorMemoryLanes);
  return findAsyncObstacle(dot, options);
}

bool canReadTransposed(Type element, int64_t lines, const CompileOptions &options) {
  // The narrowest swizzled panel is as wide as one step is deep.
  unsigned bits = element.getIntOrFloatBitWidth();
  return bits == 16 || (bits == CHAR_BIT && hasTcgen05(options) && lines >= kFragmentDepthBytes);
}

std::array<int64_t, 2> getCopiedScaleShape(Type scales) {
  return {std::max(getShape(scales)[0], kTensorMemoryLanes),
          std::max<int64_t>(getShape(scales)[1], layout::kWordBytes)};
}

LinearLayout getScaleFragments(RankedTensorType fragments, unsigned depthAxis,
                               int64_t scalesPerLine) {
  LinearLayout operand = getLayout(fragments);
  Bits lines = layout::getAxisBits(fragments.getShape(), 1 - depthAxis);
  SmallVector<Bits> threads(operand.threads().columns());
  Bits held = operand.registerBits() & lines;
  for (Bits &lane : MutableArrayRef(threads).take_front(2))
    held ^= lane = layout::lowestBit(held);
  return {fragments.getDimSize(1 - depthAxis) * scalesPerLine,
          BitMatrix(threads).transform([&](Bits index) -> Bits {
            return layout::extractBits(index, lines) * scalesPerLine;
          }),
          operand.warpSize()};
}

void remarkOnInstruction(DotOp dot, const CompileOptions &options) {
  int64_t needed = kFragmentDepthBytes / getElementBytes(dot.getLhs().getType());
  if (hasTensorCoreType(dot) && dot.getK() < needed)
    emitRemark(dot.getLoc()) << "this dot does not use tensor cores: its inner size is "
                             << dot.getK() << "; make it at least " << needed;
  if (hasAsyncDots(options) && chooseInstruction(dot, options) == DotInstruction::Mma)
    emitRemark(dot.getLoc()) << "this dot does not use "
                             << (hasWgmma(options) ? "wgmma: " : "tcgen05: ")
                             << findAsyncObstacle(dot, options);
}

static Bits getBatchBits(const DotShape &shape) {
  return (shape.batches - 1) * shape.rows * shape.columns;
}

/// Gives each thread a patch as near to a square as may be, which needs the fewest operands.
static LinearLayout getFmaLayout(const DotShape &shape, ThreadBlock block) {
  int64_t size = shape.batches * shape.rows * shape.columns;
  int64_t patchRows = shape.rows, patchColumns = shape.columns;
  int64_t threadsPerBatch = block.size() / shape.batches;
  for (; threadsPerBatch > 1 && patchRows * patchColumns > 1; threadsPerBatch /= 2)
    (patchColumns > patchRows ? patchColumns : patchRows) /= 2;

  auto across = splitBits((shape.columns / patchColumns - 1) *
                          std::min<int64_t>(patchColumns, kFmaRunLength));
  auto bits = llvm::to_vector(ArrayRef(across).take_front(kFmaColumnLaneBits));
  size_t taken = bits.size();
  bits.append(splitBits((shape.rows / patchRows - 1) * shape.columns));
  bits.append(across.begin() + taken, across.end());
  bits.append(splitBits(getBatchBits(shape)));
  return LinearLayout::deal(size, block, bits);
}

namespace {

/// How the warps share an accumulator.
struct WarpGrid {
  /// Halves the longer side of the warp tile until each warp has its own, or the warp tile is as
  /// small as one instruction's.
  WarpGrid(const DotShape &shape, ThreadBlock block, bool keepsRowsWhole, int64_t minColumns) {
    for (int64_t left = block.numWarps / shape.batches; left > 1; left /= 2) {
      int64_t rows = shape.rows / down, columns = shape.columns / across;
      if (rows > kFragmentRows && (keepsRowsWhole || rows > columns || columns <= minColumns))
        down *= 2;
      else if (columns > minColumns)
        across *= 2;
    }
  }

  /// Consecutive warps get consecutive groups of 16 rows, as `wgmma` needs, and consecutive groups
  /// of `run` columns. One instruction computes every `spacing`th column.
  LinearLayout getLayout(const DotShape &shape, ThreadBlock block, int64_t run,
                         Bits spacing) const {
    auto row = [&](Bits bit) -> Bits { return bit % shape.rows * shape.columns; };
    auto column = [&](Bits bit) -> Bits { return bit % shape.columns; };
    SmallVector<Bits> bits = {column(2 * spacing), column(4 * spacing), row(1), row(2), row(4)};
    bits.append(splitBits(getBatchBits(shape)));
    bits.append(splitBits((down - 1) * kFragmentRows * shape.columns));
    bits.append(splitBits((across - 1) * run));
    return LinearLayout::deal(shape.batches * shape.rows * shape.columns, block, bits);
  }

  int64_t down = 1, across = 1;
};

} // namespace

static LinearLayout getMmaLayout(DotOp dot, const DotShape &shape, ThreadBlock block,
                                 bool keepsRowsWhole) {
  // `ldmatrix.trans` moves 8-bit elements in pairs of adjacent columns, so let two instructions
  // take the even and the odd columns. A thread then also ends up with four adjacent results, which
  // it can store at once.
  bool hasBytes = getElementBytes(dot.getRhs().getType()) == 1;
  Bits spacing = hasBytes && shape.columns > kFragmentColumns ? 2 : 1;
  WarpGrid grid(shape, block, keepsRowsWhole, spacing * kFragmentColumns);
  // The same suits bytes that are widened after they are read, unless it leaves warps idle or the
  // result may be another dot's lhs.
  if (std::optional<Widening> widening = Widening::match(dot.getRhsMutable());
      widening && getElementBytes(widening->getLoaded().source.getType()) == 1 && !keepsRowsWhole &&
      shape.columns / grid.across > kFragmentColumns)
    spacing = 2;
  // The swizzle changes the low bits of a column, so each of those that is a register bit doubles
  // the number of addresses that a thread keeps. So a warp gets no more adjacent columns than one
  // `ldmatrix` reads.
  int64_t run = std::min<int64_t>(2 * spacing * kFragmentColumns, shape.columns / grid.across);
  return grid.getLayout(shape, block, run, spacing);
}

/// One instruction covers 64 rows but up to 256 adjacent columns, so whole rows take the fewest.
static LinearLayout getWgmmaLayout(const DotShape &shape, ThreadBlock block) {
  WarpGrid grid(shape, block, /*keepsRowsWhole=*/true, kMinAsyncColumns);
  return grid.getLayout(shape, block, shape.columns / grid.across, /*spacing=*/1);
}

/// Each warp of a group has a quarter of the lanes of tensor memory. Further groups split the rest
/// of the rows, and then the columns.
static LinearLayout getTcgen05Layout(const DotShape &shape, ThreadBlock block) {
  auto row = static_cast<Bits>(shape.columns);
  auto [first, second] = getQuarterBits(shape.rows, row);
  SmallVector<Bits> bits = {2, 4, row, 2 * row, 4 * row, first, second};
  Bits rest = shape.rowBits() & ~((kFragmentRows * row - 1) | first | second);
  llvm::append_range(bits,
                     llvm::reverse(splitBits(rest | (shape.columnBits() & -kMinAsyncColumns))));
  return LinearLayout::deal(shape.rows * shape.columns, block,
                            ArrayRef(bits).take_front(llvm::Log2_32(block.size())));
}

LinearLayout getAccumulatorLayout(DotOp dot, const CompileOptions &options, bool keepsRowsWhole) {
  DotShape shape(dot.getType().getShape(), dot.getK());
  switch (chooseInstruction(dot, options)) {
  case DotInstruction::Fma:
    return getFmaLayout(shape, getThreadBlock(options));
  case DotInstruction::Mma:
    return getMmaLayout(dot, shape, getThreadBlock(options), keepsRowsWhole);
  case DotInstruction::Async:
    return (hasTcgen05(options) ? getTcgen05Layout : getWgmmaLayout)(shape,
                                                                     getThreadBlock(options));
  }
  llvm_unreachable("unknown instruction");
}

int64_t getAsyncDotColumns(const DotShape &shape, const LinearLayout &sum,
                           const CompileOptions &options) {
  if (hasTcgen05(options))
    return std::min(shape.columns, kMaxTcgen05Columns);
  // An instruction of N columns takes N / 2 registers of each thread, and may take up to half of
  // those that it has. So N is at most the register limit.
  Bits fitting =
      llvm::bit_ceil<Bits>(getRegisterLimit(getArchitecture(options).sm, sum.numWarps()));
  while (options.maxRegisters && fitting > kMinAsyncColumns &&
         std::cmp_greater((fitting / 2) + kRegistersBesideWgmma, options.maxRegisters))
    fitting /= 2;
  return layout::lowestBit(sum.warps().support() | shape.columns | fitting);
}

Unpermuted::Unpermuted(Value value)
    : source(value), toSource(BitMatrix::identity(llvm::product_of(getShape(value.getType())))) {
  while (isa_and_present<PermuteOp, ReshapeOp>(source.getDefiningOp())) {
    if (auto permute = source.getDefiningOp<PermuteOp>())
      toSource = layout::getIndexBeforePermuting(permute.getSource().getType().getShape(),
                                                 permute.getOrder())
                     .compose(toSource);
    source = source.getDefiningOp()->getOperand(0);
  }
}

bool reaches(Value value, function_ref<bool(OpOperand &)> isEnd) {
  Block *block = value.getParentBlock();
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (OpOperand &use : reached[next].getUses()) {
      if (isEnd(use))
        return true;
      Operation *user = use.getOwner();
      if (isMemoryEffectFree(user) && block->findAncestorOpInBlock(*user))
        reached.insert_range(user->getResults());
    }
  }
  return false;
}

} // namespace ridge::gpu
