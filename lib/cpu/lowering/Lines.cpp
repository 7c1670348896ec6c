#include "lib/cpu/lowering/Lines.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/lowering/LaneAccess.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// In shorter runs, dividing and gathering whole vectors is quicker.
static constexpr int64_t kMinRunLength = 6;
/// Keeps products of slopes from overflowing.
static constexpr int64_t kMaxSlope = 1 << 24;
static constexpr size_t kMaxMasksToCutAt = 3;
/// Bounds the work for one nest.
static constexpr int kMaxVisits = 768;

static std::optional<int64_t> getConstant(Value tile) {
  APInt value;
  return matchPattern(tile, m_ConstantInt(&value)) ? value.trySExtValue() : std::nullopt;
}

namespace {
/// Which of the places where masks change should end runs.
enum class MaskCuts : uint8_t { None, Periodic, All };
} // namespace

/// Cuts pay where masks choose between loads, as a concatenation's do, but not for the few elements
/// of a margin, unless masks are slow.
static MaskCuts chooseMaskCuts(const Machine &machine,
                               ArrayRef<std::pair<Operation *, TileRef>> accesses) {
  SmallVector<llvm::SmallBitVector> buffers;
  for (Operation *op : llvm::make_first_range(accesses)) {
    Access access = *Access::of(op);
    if (!access.mask)
      continue;
    if (isa<StoreOp>(op) || !LaneAccess::hasMaskedMoves(machine, getElementTypeOrSelf(access.type)))
      return MaskCuts::All;
    buffers.push_back(getOrigins(op->getOperand(0)));
  }
  if (!llvm::all_equal(buffers))
    return MaskCuts::All;
  // Many masks, as a window has, would leave only short runs.
  return buffers.size() <= kMaxMasksToCutAt && (buffers.size() > 1 || !machine.hasAvx512())
             ? MaskCuts::Periodic
             : MaskCuts::None;
}

Lines::Lines(ProgramEmitter &program, int axis, ArrayRef<Value> defines,
             ArrayRef<std::pair<Operation *, TileRef>> accesses, bool allowsFewerLanes)
    : program(program), axis(axis), defines(defines), accesses(accesses),
      mayNarrow(allowsFewerLanes) {
  for (const auto &[op, tile] : accesses) {
    Access access = *Access::of(op);
    Value offsets = access.isView() ? access.offsets : access.base;
    std::optional<Slopes> slopes = offsets ? addOffsets({offsets, tile.loops}) : Slopes();
    if (!tile.dependsOn(axis))
      continue;
    std::optional<int64_t> stride =
        access.constantStride(llvm::find(tile.loops, axis) - tile.loops.begin());
    int64_t adjacent = access.isView() ? 1 : getElementBytes(access.type);
    arePlain &= slopes && stride && !slopes->isScaled &&
                llvm::is_contained({int64_t{0}, adjacent}, *stride + slopes->getUsual());
  }
  MaskCuts cuts = chooseMaskCuts(program.machine, accesses);
  // A cut that moves with a quotient, as a triangle's does, leaves the runs no pattern.
  auto isWandering = [&](const Entry &entry) {
    return entry.cut == Cut::Kink && follows(entry, [](const Entry &source) {
             return source.divides() && source.tile.value.getDefiningOp<arith::DivSIOp>();
           });
  };
  for (const auto &[op, tile] : accesses) {
    TileRef mask{Access::of(op)->mask, tile.loops};
    size_t known = entries.size();
    if (mask.value && cuts == MaskCuts::Periodic) {
      visit(mask, {.mayRead = true, .mayKink = true});
      if (llvm::any_of(llvm::drop_begin(entries, known), isWandering))
        entries.resize(known);
    }
    if (mask.value && visit(mask, {.mayRead = true, .mayKink = cuts == MaskCuts::All}) &&
        isa<StoreOp>(op))
      entries[*find(mask)].isStoreMask = true;
    if (isa<LoadOp>(op))
      visit(tile, {.mayRead = true, .mayKink = false});
  }
}

/// Kinks are worth their cuts only if they leave the offsets a line.
std::optional<Slopes> Lines::addOffsets(const TileRef &offsets) {
  size_t known = entries.size();
  std::optional<Slopes> slopes = visit(offsets, {.mayRead = true, .mayKink = true});
  if (!slopes || (slopes->isKinked() && !mayNarrow)) {
    entries.resize(known);
    slopes = visit(offsets, {.mayRead = true, .mayKink = false});
  }
  if (!slopes || (slopes->isKinked() && !mayNarrow))
    return std::nullopt;
  entries[*find(offsets)].isOffsets = true;
  return slopes;
}

std::optional<size_t> Lines::find(const TileRef &tile) const {
  auto found = llvm::find_if(entries, [&](const Entry &entry) { return entry.tile == tile; });
  return found == entries.end() ? std::nullopt : std::optional<size_t>(found - entries.begin());
}

std::optional<Slopes> Lines::visit(const TileRef &tile, Search search) {
  if (std::optional<size_t> known = find(tile))
    return entries[*known].slopes;
  if (llvm::is_contained(failures, std::pair(tile, search)) || ++numVisits > kMaxVisits)
    return std::nullopt;

  Entry entry{.tile = tile, .isRead = search.mayRead && !tile.dependsOn(axis)};
  bool isStored = program.findBuffer(tile.value) && !llvm::is_contained(defines, tile.value);
  auto load = tile.value.getDefiningOp<LoadOp>();
  entry.isStoredLoad = isStored && search.mayRead && load && !load.getIsVolatile() && !entry.isRead;
  size_t known = entries.size();
  std::optional<Slopes> slopes =
      entry.isRead ? Slopes() : combine(entry, {search.mayRead && !isStored, search.mayKink});
  if (!slopes || slopes->getSteepest() >= kMaxSlope) {
    // The nest will read this tile, so it gains nothing from cuts on the way to it.
    if (isStored)
      entries.resize(known);
    failures.emplace_back(tile, search);
    return std::nullopt;
  }
  if (!entry.isRead)
    for (const TileRef &input : getInputs(tile))
      entry.operands.push_back(*find(input));
  auto isFixed = [&](size_t operand) { return entries[operand].isFixed; };
  entry.slopes = *slopes;
  entry.isFixed = entry.isRead ||
                  (slopes->is(0) && !entry.isStoredLoad && llvm::all_of(entry.operands, isFixed));
  return entries.emplace_back(entry).slopes;
}

static std::optional<Slopes> add(Slopes a, Slopes b) {
  if (!a.isScaled && !b.isScaled)
    return Slopes{a.least + b.least, a.most + b.most};
  return a.isKinked() || b.isKinked() ? std::nullopt : std::optional(Slopes::scaled());
}

static Slopes unite(Slopes a, Slopes b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most)};
}

static Slopes scale(Slopes slopes, int64_t factor) {
  return slopes.isScaled
             ? slopes
             : unite(Slopes::exactly(slopes.least * factor), Slopes::exactly(slopes.most * factor));
}

bool isOrdering(Operation *op) {
  using enum arith::CmpIPredicate;
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  return comparison && llvm::is_contained({slt, sle, sgt, sge}, comparison.getPredicate());
}

/// For an op that follows one of two sides. None of its `operands` is scaled.
static std::optional<Slopes> choose(Operation *op, ArrayRef<Slopes> operands) {
  if (isOrdering(op))
    return Slopes();
  if (isa<math::AbsIOp>(op))
    return unite(operands[0], scale(operands[0], -1));
  if (isa<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(op))
    return unite(operands[operands.size() - 2], operands.back());
  return std::nullopt;
}

std::optional<Slopes> Lines::multiply(const TileRef &tile, ArrayRef<Slopes> operands) const {
  int factor = operands[1].is(0);
  TileRef other = getInputs(tile)[factor];
  Slopes slopes = operands[1 - factor];
  std::optional<int64_t> constant = getConstant(other.value);
  if (constant && *constant > -kMaxSlope && *constant < kMaxSlope)
    return scale(slopes, *constant);
  return entries[*find(other)].isFixed && !slopes.isKinked() ? std::optional(Slopes::scaled())
                                                             : std::nullopt;
}

std::optional<Slopes> Lines::combine(Entry &entry, Search search) {
  const TileRef &tile = entry.tile;
  Operation *op = tile.value.getDefiningOp();
  auto load = dyn_cast_if_present<LoadOp>(op);
  if (!isPointwise(op) || picksFromMemory(op) || (load && !search.mayRead && !entry.isStoredLoad))
    return std::nullopt;
  if (isa<ArangeOp>(op))
    return Slopes::exactly(tile.dependsOn(axis));

  auto found = llvm::map_to_vector(getInputs(tile),
                                   [&](const TileRef &input) { return visit(input, search); });
  if (!llvm::all_of(found, std::mem_fn(&std::optional<Slopes>::has_value)))
    return std::nullopt;
  auto operands = llvm::map_to_vector(found, [](std::optional<Slopes> each) { return *each; });
  if (llvm::all_of(operands, [](Slopes each) { return each.is(0); })) {
    int own = llvm::find(tile.loops, axis) - tile.loops.begin();
    bool moves =
        load && (!Access::of(load)->isView() || Access::of(load)->constantStride(own) != 0);
    return moves ? std::nullopt : std::optional(Slopes());
  }
  if (isRearrangement(op) || isa<AssumeOp, arith::ExtSIOp>(op) ||
      (isa<arith::TruncIOp>(op) && getElementTypeOrSelf(tile.value).isInteger(32)))
    return operands[0];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return add(operands[0], isa<arith::AddIOp>(op) ? operands[1] : scale(operands[1], -1));
  if (auto step = dyn_cast<AddPtrOp>(op))
    return add(operands[0], scale(operands[1], getPointeeBytes(step)));
  if (isa<arith::MulIOp>(op))
    return multiply(tile, operands);

  if (isa<arith::DivSIOp, arith::RemSIOp>(op)) {
    std::optional<int64_t> constant = getConstant(op->getOperand(1));
    // A small power of two gives each vector the same pattern.
    bool isShort = constant && (*constant < kMinRunLength ||
                                (llvm::isPowerOf2_64(*constant) && *constant < kCacheLineBytes));
    if (!operands[0].is(1) || isShort || !(constant || op->getOperand(1).getDefiningOp<SplatOp>()))
      return std::nullopt;
    entry.cut = Cut::Division;
    return Slopes::exactly(isa<arith::RemSIOp>(op));
  }
  if (!search.mayKink || llvm::any_of(operands, std::mem_fn(&Slopes::isScaled)))
    return std::nullopt;
  // The condition of a select has made its cut already.
  entry.cut = isa<arith::SelectOp>(op) ? Cut::None : Cut::Kink;
  return choose(op, operands);
}

static Value getDivisor(const Lines::Entry &entry) {
  return entry.divides() ? entry.tile.value.getDefiningOp()->getOperand(1) : Value();
}

SmallVector<bool> Lines::findNeeded(function_ref<bool(const Entry &)> isRoot) const {
  SmallVector<bool> isNeeded = llvm::to_vector(llvm::map_range(entries, isRoot));
  for (size_t number : llvm::reverse(llvm::seq(entries.size())))
    if (isNeeded[number])
      for (size_t operand : entries[number].operands)
        isNeeded[operand] = true;
  return isNeeded;
}

bool Lines::follows(const Entry &entry, function_ref<bool(const Entry &)> isSource) const {
  SmallVector<bool> isNeeded = findNeeded([&](const Entry &each) { return &each == &entry; });
  return llvm::any_of(llvm::seq(entries.size()),
                      [&](size_t number) { return isNeeded[number] && isSource(entries[number]); });
}

bool Lines::isWorthwhile() const {
  return llvm::any_of(entries, [&](const Entry &entry) {
    Value divisor = getDivisor(entry);
    return divisor ? !llvm::isPowerOf2_64(getConstant(divisor).value_or(0))
                   : entry.cut == Cut::Kink && follows(entry, std::mem_fn(&Entry::divides));
  });
}

bool Lines::dependsOn(int otherAxis) const {
  return llvm::any_of(entries, [&](const Entry &entry) {
    return entry.tile.dependsOn(otherAxis) &&
           (entry.isRead || isa<ArangeOp, LoadOp>(entry.tile.value.getDefiningOp()));
  });
}

Value Lines::areLong() const {
  VectorBuilder &code = program.code;
  Value result = code.boolean(true);
  for (Value divisor : llvm::map_range(entries, getDivisor))
    if (auto splat = divisor ? divisor.getDefiningOp<SplatOp>() : nullptr)
      result = code.bitAnd(code.atMost(kMinRunLength, program.getIndex(splat.getSource())), result);
  return result;
}

} // namespace ridge::cpu
