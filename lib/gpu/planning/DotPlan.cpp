#include "lib/gpu/planning/DotPlan.h"

using namespace mlir;
using ridge::layout::splitBits;

namespace ridge::gpu {

/// `wgmma` exists on this one generation.
static constexpr int kGroupMmaCapability = 90;
static constexpr int kFloat8Capability = 89;
/// The narrowest panel that `wgmma` reads has this many 16-bit columns.
static constexpr int64_t kMinGroupColumns = 16;
static constexpr int kRegisterFileSize = 64 * 1024;
static constexpr int kMaxThreadRegisters = 255;
/// For FMAs a thread takes up to this many adjacent columns, which one load fetches.
static constexpr int64_t kFmaRunLength = 4;
/// With 8 lanes across and 4 down, a warp's loads of either operand are one cycle in the banks.
static constexpr size_t kFmaColumnLaneBits = 3;

bool hasFloat8Instructions(const CompileOptions &options) {
  return options.target.computeCapability >= kFloat8Capability && options.isEnabled("float8");
}

bool hasTensorCoreType(DotOp dot) {
  Type element = dot.getLhs().getType().getElementType();
  return element.isF32() ? dot.getPrecision() == DotPrecision::TF32 : !element.isF64();
}

static bool hasGroups(const CompileOptions &options) {
  return options.target.computeCapability == kGroupMmaCapability && options.isEnabled("wgmma");
}

/// What keeps `wgmma` from a dot that suits `mma.sync`; empty if nothing does.
static std::string findGroupObstacle(DotOp dot, const CompileOptions &options) {
  if (options.numWarps < kWarpsPerGroup)
    return llvm::formatv("make num_warps at least {0}", kWarpsPerGroup);
  if (dot.getType().getRank() != 2)
    return "it has a batch axis; put that in the grid instead";
  if (dot.getM() < kGroupRows || dot.getN() < kMinGroupColumns)
    return llvm::formatv("its result is {0} x {1}; make it at least {2} x {3}", dot.getM(),
                         dot.getN(), kGroupRows, kMinGroupColumns);
  return "";
}

DotInstruction chooseInstruction(DotOp dot, const CompileOptions &options) {
  if (!options.isEnabled("tensor-cores") || !hasTensorCoreType(dot) ||
      dot.getK() * getElementBytes(dot.getLhs().getType()) < kFragmentDepthBytes)
    return DotInstruction::Fma;

  return hasGroups(options) && findGroupObstacle(dot, options).empty() ? DotInstruction::GroupMma
                                                                       : DotInstruction::Mma;
}

void remarkOnInstruction(DotOp dot, const CompileOptions &options) {
  int64_t needed = kFragmentDepthBytes / getElementBytes(dot.getLhs().getType());
  if (hasTensorCoreType(dot) && dot.getK() < needed)
    emitRemark(dot.getLoc()) << "this dot does not use tensor cores: its inner size is "
                             << dot.getK() << "; make it at least " << needed;
  if (hasGroups(options) && chooseInstruction(dot, options) == DotInstruction::Mma)
    emitRemark(dot.getLoc()) << "this dot does not use wgmma: " << findGroupObstacle(dot, options);
}

static Bits getBatchBits(const DotShape &shape) {
  return (shape.batches - 1) * shape.rows * shape.columns;
}

/// Gives each thread a patch as near to a square as may be, which needs the fewest operands.
static Layout getFmaLayout(const DotShape &shape, int numWarps) {
  int64_t size = shape.batches * shape.rows * shape.columns;
  int64_t patchRows = shape.rows, patchColumns = shape.columns;
  int64_t threadsPerBatch = numWarps * layout::kWarpSize / shape.batches;
  for (; threadsPerBatch > 1 && patchRows * patchColumns > 1; threadsPerBatch /= 2)
    (patchColumns > patchRows ? patchColumns : patchRows) /= 2;

  auto across = splitBits((shape.columns / patchColumns - 1) *
                          std::min<int64_t>(patchColumns, kFmaRunLength));
  auto bits = llvm::to_vector(ArrayRef(across).take_front(kFmaColumnLaneBits));
  size_t taken = bits.size();
  bits.append(splitBits((shape.rows / patchRows - 1) * shape.columns));
  bits.append(across.begin() + taken, across.end());
  bits.append(splitBits(getBatchBits(shape)));
  return Layout::deal(size, numWarps, bits);
}

namespace {

/// How the warps share an accumulator.
struct WarpGrid {
  /// Halves the longer side of a warp's part until each has one, or it is down to one instruction.
  WarpGrid(const DotShape &shape, int numWarps, bool keepsRowsWhole, int64_t minColumns) {
    for (int64_t left = numWarps / shape.batches; left > 1; left /= 2) {
      int64_t rows = shape.rows / down, columns = shape.columns / across;
      if (rows > kFragmentRows && (keepsRowsWhole || rows > columns || columns <= minColumns))
        down *= 2;
      else if (columns > minColumns)
        across *= 2;
    }
  }

  /// Warps take turns at each fragment of rows, as `wgmma` needs, and at each `run` of columns. One
  /// instruction computes every `spacing`th column.
  Layout getLayout(const DotShape &shape, int numWarps, int64_t run, Bits spacing) const {
    auto row = [&](Bits bit) -> Bits { return bit % shape.rows * shape.columns; };
    auto column = [&](Bits bit) -> Bits { return bit % shape.columns; };
    SmallVector<Bits> bits = {column(2 * spacing), column(4 * spacing), row(1), row(2), row(4)};
    bits.append(splitBits(getBatchBits(shape)));
    bits.append(splitBits((down - 1) * kFragmentRows * shape.columns));
    bits.append(splitBits((across - 1) * run));
    return Layout::deal(shape.batches * shape.rows * shape.columns, numWarps, bits);
  }

  int64_t down = 1, across = 1;
};

} // namespace

static Layout getMmaLayout(const DotShape &shape, int numWarps, bool keepsRowsWhole,
                           unsigned elementBytes) {
  // `ldmatrix` transposes pairs of bytes, which then serve two instructions. A thread also ends up
  // with four adjacent results, which it can store at once.
  Bits spacing = elementBytes == 1 && shape.columns > kFragmentColumns ? 2 : 1;
  WarpGrid grid(shape, numWarps, keepsRowsWhole, spacing * kFragmentColumns);
  // The low bits of a column are swizzled, so each that is a register bit doubles the addresses
  // that a thread keeps. A warp's run is thus no longer than one `ldmatrix` needs.
  int64_t run = std::min<int64_t>(2 * spacing * kFragmentColumns, shape.columns / grid.across);
  return grid.getLayout(shape, numWarps, run, spacing);
}

/// One instruction covers 64 rows but up to 256 adjacent columns, so whole rows take the fewest.
static Layout getGroupMmaLayout(const DotShape &shape, int numWarps) {
  WarpGrid grid(shape, numWarps, /*keepsRowsWhole=*/true, kMinGroupColumns);
  return grid.getLayout(shape, numWarps, shape.columns / grid.across, /*spacing=*/1);
}

Layout getAccumulatorLayout(DotOp dot, const CompileOptions &options, bool keepsRowsWhole) {
  DotShape shape(dot.getType().getShape(), dot.getK());
  switch (chooseInstruction(dot, options)) {
  case DotInstruction::Fma:
    return getFmaLayout(shape, options.numWarps);
  case DotInstruction::Mma:
    return getMmaLayout(shape, options.numWarps, keepsRowsWhole,
                        getElementBytes(dot.getLhs().getType()));
  case DotInstruction::GroupMma:
    return getGroupMmaLayout(shape, options.numWarps);
  }
  llvm_unreachable("unknown instruction");
}

int getRegisterLimit(int numWarps) {
  return std::min<int>(kMaxThreadRegisters, kRegisterFileSize / (numWarps * layout::kWarpSize));
}

int64_t getGroupColumns(const DotShape &shape, const Layout &sum) {
  // A thread holds one register for two columns, and the instruction may take half of them all.
  Bits fitting = llvm::bit_ceil<Bits>(getRegisterLimit(sum.numWarps()));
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
