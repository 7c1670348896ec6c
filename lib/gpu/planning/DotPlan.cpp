#include "lib/gpu/planning/DotPlan.h"

using namespace mlir;
using ridge::layout::splitBits;

namespace ridge::gpu {

/// `wgmma` exists on this one generation.
static constexpr int kGroupMmaCapability = 90;
/// The narrowest panel that `wgmma` reads has this many 16-bit columns.
static constexpr int64_t kMinGroupColumns = 16;
static constexpr int kRegisterFileSize = 64 * 1024;
static constexpr int kMaxThreadRegisters = 255;
/// For FMAs a thread takes up to this many adjacent columns, which one load fetches.
static constexpr int64_t kFmaRunLength = 4;
/// With 8 lanes across and 4 down, a warp's loads of either operand are one cycle in the banks.
static constexpr size_t kFmaColumnLaneBits = 3;

bool hasTensorCoreType(DotOp dot) {
  Type element = dot.getLhs().getType().getElementType();
  return element.isF32() ? dot.getPrecision() == DotPrecision::TF32 : !element.isF64();
}

DotInstruction chooseInstruction(DotOp dot, const CompileOptions &options) {
  if (!options.isEnabled("tensor-cores") || !hasTensorCoreType(dot) ||
      dot.getK() * getElementBytes(dot.getLhs().getType()) < kFragmentDepthBytes)
    return DotInstruction::Fma;

  bool fitsGroups = options.numWarps >= kWarpsPerGroup && dot.getType().getRank() == 2 &&
                    dot.getM() >= kGroupRows && dot.getN() >= kMinGroupColumns;
  bool hasGroups =
      options.target.computeCapability == kGroupMmaCapability && options.isEnabled("wgmma");
  return hasGroups && fitsGroups ? DotInstruction::GroupMma : DotInstruction::Mma;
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

static Layout getTensorCoreLayout(const DotShape &shape, int numWarps, bool keepsRowsWhole,
                                  int64_t minColumns) {
  auto row = [&](Bits bit) -> Bits { return bit % shape.rows * shape.columns; };
  auto column = [&](Bits bit) -> Bits { return bit % shape.columns; };
  SmallVector<Bits> bits = {column(2), column(4), row(1), row(2), row(4)};
  bits.append(splitBits(getBatchBits(shape)));

  // Rows are dealt out a fragment at a time, as `wgmma` needs, and columns in halves.
  int64_t rows = shape.rows, columns = shape.columns;
  while (rows > kFragmentRows || columns > minColumns) {
    bool prefersRows = keepsRowsWhole || rows >= columns || columns <= minColumns;
    if (rows > kFragmentRows && prefersRows) {
      bits.push_back(row(shape.rows / rows * kFragmentRows));
      rows /= 2;
    } else {
      columns /= 2;
      bits.push_back(column(columns));
    }
  }
  return Layout::deal(shape.batches * shape.rows * shape.columns, numWarps, bits);
}

Layout getAccumulatorLayout(DotOp dot, const CompileOptions &options, bool keepsRowsWhole) {
  DotShape shape(dot.getType().getShape(), dot.getK());
  switch (chooseInstruction(dot, options)) {
  case DotInstruction::Fma:
    return getFmaLayout(shape, options.numWarps);
  case DotInstruction::Mma:
    return getTensorCoreLayout(shape, options.numWarps, keepsRowsWhole, kFragmentColumns);
  case DotInstruction::GroupMma:
    // One instruction covers 64 rows but up to 256 columns, so whole rows take the fewest.
    return getTensorCoreLayout(shape, options.numWarps, true, kMinGroupColumns);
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
