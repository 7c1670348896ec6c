#include "lib/gpu/planning/TmaBox.h"

#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/gpu/Passes.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::gpu {

using arith::CmpIPredicate;

/// A swizzle repeats after this many rows, and each panel must start where it does.
static constexpr int64_t kMinRows = 8;
static constexpr int64_t kMaxBoxRows = 256, kBoxAlignment = 128;
/// Rows and columns stay this far from zero, so that no part of a box overflows 32 bits.
static constexpr int64_t kMaxCoordinate = 1 << 30;

void remarkOnDescriptor(Operation *access, StringRef obstacle) {
  emitRemark(access->getLoc()) << "this descriptor's " << access->getName().stripDialect()
                               << " does not use TMA: " << obstacle;
}

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

static BlockArgument asArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()) ? argument : nullptr;
}

/// The pointer that `pointer` was advanced from.
static Value findFirstPointer(Value pointer) {
  while (true) {
    auto variable = dyn_cast<BlockArgument>(pointer);
    Operation *op = variable ? variable.getOwner()->getParentOp() : pointer.getDefiningOp();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      pointer = variable ? loop.getTiedLoopInit(variable)->get()
                         : loop.getTiedLoopInit(cast<OpResult>(pointer))->get();
    else if (isa<AddPtrOp, AssumeOp, PtrCastOp>(op) && isa<PointerType>(op->getOperandTypes()[0]))
      pointer = op->getOperand(0);
    else
      return pointer;
  }
}

/// Null unless `value` is a product of a few arguments and positive constants.
static ProductAttr asProduct(Value value) {
  constexpr size_t kMaxSteps = 32;
  int64_t factor = 1;
  SmallVector<int> arguments;
  SmallVector<Value> parts = {value};
  for (size_t next = 0; next < parts.size(); ++next) {
    Value part = parts[next];
    std::optional<int64_t> constant = getConstantIntValue(part);
    if (next == kMaxSteps || !(part.getType().isInteger(32) || part.getType().isInteger(64)))
      return nullptr;
    if (constant && *constant > 0 && *constant <= INT32_MAX / factor)
      factor *= *constant;
    else if (BlockArgument argument = asArgument(part))
      arguments.push_back(argument.getArgNumber());
    else if (isa_and_present<arith::MulIOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp,
                             AssumeOp>(part.getDefiningOp()))
      llvm::append_range(parts, part.getDefiningOp()->getOperands());
    else
      return nullptr;
  }
  llvm::sort(arguments);
  return ProductAttr::get(value.getContext(), factor, arguments);
}

namespace {

/// The elements `i` for which `start + i < limit`. A null start is zero.
struct IndexLimit {
  Value start, limit;

  /// Reads `min(max(limit, start) - start, size)`, as RangeMask.cpp builds it.
  static std::optional<IndexLimit> ofBound(Value bound, int64_t size) {
    if (auto narrowing = bound.getDefiningOp<arith::TruncIOp>())
      bound = narrowing.getIn();
    auto clamp = bound.getDefiningOp<arith::MinUIOp>();
    if (!clamp || getConstantIntValue(clamp.getRhs()) != size)
      return std::nullopt;
    auto difference = clamp.getLhs().getDefiningOp<arith::SubIOp>();
    Value start = difference ? difference.getRhs() : Value();
    auto larger =
        (difference ? difference.getLhs() : clamp.getLhs()).getDefiningOp<arith::MaxSIOp>();
    auto isStart = [&](Value value) { return start ? value == start : isZeroInteger(value); };
    if (!larger || llvm::none_of(larger.getOperands(), isStart))
      return std::nullopt;
    return IndexLimit{start, isStart(larger.getRhs()) ? larger.getLhs() : larger.getRhs()};
  }
};

} // namespace

/// RaiseViews.cpp folds a scalar mask into the first upper bound, as `condition ? bound : 0`. This
/// moves the condition to `conditions` and returns the bound; null if the axis has one element and
/// so no bound is left.
static Value stripCondition(Value upper, SmallVectorImpl<Value> &conditions) {
  if (auto select = upper.getDefiningOp<arith::SelectOp>();
      select && isZeroInteger(select.getFalseValue())) {
    conditions.push_back(select.getCondition());
    return select.getTrueValue();
  }
  if (auto flag = upper.getDefiningOp<arith::ExtUIOp>();
      flag && flag.getIn().getType().isInteger(1)) {
    conditions.push_back(flag.getIn());
    return nullptr;
  }
  return upper;
}

/// Finds the limit and the coordinate of one axis, if it meets condition 4.
static bool matchBounds(const Access &access, Value upper, TmaBox::Axis &axis) {
  int64_t size = access.shape()[axis.number];
  if (!upper)
    return false;
  std::optional<IndexLimit> below = IndexLimit::ofBound(upper, size);
  if (!below) {
    axis.limit = upper;
    axis.size = getConstantIntValue(upper) ? asProduct(upper) : nullptr;
    return axis.size && !access.hasLowerBound(axis.number);
  }

  if (below->start)
    axis.terms.push_back(below->start);
  axis.limit = below->limit;
  axis.size = asProduct(axis.limit);
  if (access.hasLowerBound(axis.number)) {
    std::optional<IndexLimit> negative = IndexLimit::ofBound(access.lower[axis.number], size);
    axis.startsAtZero = true;
    return negative && negative->start == below->start && isZeroInteger(negative->limit);
  }

  // In `j < K - k`, what is subtracted is part of the coordinate.
  TmaBox::Axis whole = axis;
  for (; auto left = whole.limit.getDefiningOp<arith::SubIOp>(); whole.limit = left.getLhs())
    whole.terms.push_back(left.getRhs());
  whole.size = asProduct(whole.limit);
  if (whole.size)
    axis = whole;
  return true;
}

/// Whether `access` walks down the rows of one matrix. A ragged box would then need its coordinates
/// computed and tested in each iteration.
static bool walksDownRows(Operation *access, Value upper, Value limit) {
  auto loop = dyn_cast<scf::ForOp>(access->getParentOp());
  return loop && !loop.isDefinedOutsideOfLoop(upper) && loop.isDefinedOutsideOfLoop(limit);
}

static void makeRagged(const Access &access, Value upper, TmaBox &box) {
  unsigned number = box.rows.number;
  box.rows = {.number = number,
              .size = ProductAttr::get(upper.getContext(), access.shape()[number], {})};
  box.raggedRows = {access.lower[number], upper};
}

/// Looks through the ops that only move, repeat or widen the elements of a tile.
static Value skipCopies(Value value) {
  while (isa_and_present<BroadcastOp, ReshapeOp, ConvertLayoutOp, SplatOp, arith::ExtSIOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The scalar that fills a tile, made anew if that is a constant; else null.
static Value getFilling(Value tile) {
  Value source = skipCopies(tile);
  if (APInt constant;
      isa<ShapedType>(source.getType()) && matchPattern(source, m_ConstantInt(&constant))) {
    OpBuilder builder(source.getDefiningOp());
    return arith::ConstantIntOp::create(builder, source.getLoc(), constant.getSExtValue(), 64);
  }
  return isa<ShapedType>(source.getType()) ? nullptr : source;
}

/// Reads the offsets `numbers * stride` and the mask `0 <= numbers < limit`, as the front end
/// builds them for a gather or a scatter.
static bool matchRows(const Access &access, TmaBox &box) {
  if (!access.offsets || !access.mask || access.shape().size() != 2 ||
      access.constantStride(0) != 0 || access.hasLowerBound(0) ||
      getConstantIntValue(access.upper[0]) != access.shape()[0])
    return false;
  auto product = skipCopies(access.offsets).getDefiningOp<arith::MulIOp>();
  auto both = skipCopies(access.mask).getDefiningOp<arith::AndIOp>();
  if (!product || !both || !getElementTypeOrSelf(product).isInteger(64))
    return false;
  Value numbers = skipCopies(product.getLhs());
  auto getBound = [&](Value test, CmpIPredicate predicate) -> Value {
    auto compare = skipCopies(test).getDefiningOp<arith::CmpIOp>();
    return compare && compare.getPredicate() == predicate && skipCopies(compare.getLhs()) == numbers
               ? getFilling(compare.getRhs())
               : nullptr;
  };
  Value least = getBound(both.getLhs(), CmpIPredicate::sge);
  box.rows.limit = getBound(both.getRhs(), CmpIPredicate::slt);
  box.stride = getFilling(product.getRhs());
  auto type = dyn_cast<RankedTensorType>(numbers.getType());
  if (!least || !isZeroInteger(least) || !numbers.getDefiningOp() || !box.rows.limit ||
      !box.stride || !type || type.getNumElements() != access.shape()[0] ||
      type.getElementTypeBitWidth() > 32)
    return false;
  box.rowNumbers = numbers;
  box.rows.size = asProduct(box.rows.limit);
  return true;
}

StringRef TmaBox::match(Operation *op) {
  Access access = *Access::of(op);
  if (isDescriptorAccess(op) && access.isView() && access.offsets) {
    if (!getArchitecture(getOptions(op))
             .has(isa<StoreOp>(op) ? GpuArchitecture::TmaScatter : GpuArchitecture::TmaGather))
      return "on this target it cannot pick rows by their numbers";
    if (!matchRows(access, *this))
      return "its rows are not simply picked by numbers of up to 32 bits";
    if (access.shape()[1] * getElementBytes(access.type) < kBoxAlignment / kGatheredRows)
      return "give its rows at least 32 bytes";
  } else if (!access.isView() || access.offsets || access.mask) {
    return "its addresses or its mask are not those of a block; mask an index that wraps";
  }
  tile = cast<RankedTensorType>(access.type);
  auto axes = llvm::filter_to_vector(llvm::seq<unsigned>(tile.getRank()),
                                     [&](unsigned axis) { return tile.getDimSize(axis) > 1; });
  if (axes.size() != 2)
    return "give its block exactly two sides longer than 1";
  if (access.constantStride(axes[1]) != 1)
    std::swap(axes[0], axes[1]);
  rows.number = axes[0];
  columns.number = axes[1];
  if (access.constantStride(columns.number) != 1)
    return "make its last stride 1";
  if (tile.getDimSize(rows.number) < kMinRows ||
      tile.getDimSize(columns.number) * getElementBytes(tile) < layout::kMaxVectorBytes)
    return "give its block at least 8 rows of 16 bytes";

  isStore = isa<StoreOp>(op);
  base = access.base;
  if (!rowNumbers)
    stride = access.strides[rows.number];
  pointer = findFirstPointer(base);
  bool isDescriptor = isDescriptorAccess(op), hasRows = true, isBounded = true;
  Value rowBound;
  for (auto [number, bound] : llvm::enumerate(access.upper)) {
    Value upper = stripCondition(bound, conditions);
    if (number == rows.number)
      hasRows = rowNumbers || matchBounds(access, rowBound = upper, rows);
    else if (number == columns.number)
      isBounded &= matchBounds(access, upper, columns);
    else
      isBounded &= !access.hasLowerBound(number) && (!upper || isOneInteger(upper));
  }
  bool areOthersKnown = asArgument(pointer) && asProduct(stride) && columns.size;
  if (isDescriptor && rowBound &&
      (!hasRows || (!rows.size && areOthersKnown && !walksDownRows(op, rowBound, rows.limit))))
    makeRagged(access, rowBound, *this);
  else
    isBounded &= hasRows;
  if (!isBounded)
    return "its mask does not bound each index by the size of a matrix";
  if (areOthersKnown && rows.size)
    return "";
  if (isDescriptor) {
    late = DistinctAttr::create(UnitAttr::get(op->getContext()));
    return "";
  }
  return asArgument(pointer)
             ? "its shape and strides are not known at launch; pass them as arguments, or use a "
               "descriptor"
             : "its base is not an argument plus an offset; use a descriptor";
}

std::optional<TmaBox> findDescriptorBox(Operation *access, const CompileOptions &options) {
  if (TmaBox box; hasTma(options) && isDescriptorAccess(access) && box.match(access).empty())
    return box;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Shared memory and the map
//===----------------------------------------------------------------------===//

static BitMatrix placeInPanels(const TmaBox &box, unsigned panelBytes) {
  auto [slow, fast] = std::minmax(box.rows.number, box.columns.number);
  return layout::getPanelLayout({box.tile.getDimSize(slow), box.tile.getDimSize(fast)},
                                box.columns.number == fast, getElementBytes(box.tile), panelBytes);
}

static unsigned getWidestPanelBytes(const TmaBox &box) {
  return std::min<int64_t>(box.tile.getDimSize(box.columns.number) * getElementBytes(box.tile),
                           layout::kBankRowBytes);
}

BitMatrix TmaBox::getSharedLayout() const {
  return placeInPanels(*this, getWidestPanelBytes(*this));
}

TensorMapAttr TmaBox::getMap(const BitMatrix &sharedLayout) const {
  unsigned bytes = getElementBytes(tile);
  int boxRows = rowNumbers ? 1 : std::min(tile.getDimSize(rows.number), kMaxBoxRows);
  for (unsigned panel = getWidestPanelBytes(*this); panel >= layout::kMaxVectorBytes; panel /= 2) {
    if (placeInPanels(*this, panel) != sharedLayout)
      continue;
    if (late)
      return TensorMapAttr::get(tile.getContext(), -1, bytes, {}, {}, {}, panel / bytes, boxRows,
                                late);
    return TensorMapAttr::get(tile.getContext(), asArgument(pointer).getArgNumber(), bytes,
                              columns.size, rows.size, asProduct(stride), panel / bytes, boxRows,
                              {});
  }
  return nullptr;
}

SmallVector<Value, 4> TmaBox::getLateOperands() const {
  if (!late)
    return {};
  SmallVector<Value, 4> operands = {pointer, columns.limit, rows.limit, stride};
  llvm::erase(operands, Value());
  return operands;
}

static Value makeWide(ImplicitLocOpBuilder &builder, int64_t value) {
  return makeInteger(builder, builder.getI64Type(), value);
}

/// Moves `builder` ahead of the loops that do not change `values`.
static void leaveLoops(OpBuilder &builder, ArrayRef<Value> values) {
  for (Operation *outer = builder.getBlock()->getParentOp();
       isa<LoopLikeOpInterface, scf::IfOp>(outer) &&
       llvm::none_of(
           values,
           [&](Value value) { return outer->isAncestor(value.getParentBlock()->getParentOp()); });
       outer = outer->getParentOp())
    if (isa<LoopLikeOpInterface>(outer))
      builder.setInsertionPoint(outer);
}

void TmaBox::obtainMap(OpBuilder &builder, const BitMatrix &sharedLayout) {
  if (hasMap)
    return;
  ImplicitLocOpBuilder b(base.getLoc(), builder);
  if (!late) {
    hasMap = HasTensorMapsOp::create(b);
    return;
  }
  leaveLoops(b, getLateOperands());
  Value draft = LocalAllocOp::create(b, 1, TensorMapAttr::kBytes, TensorMapAttr::kBytes, nullptr);
  Value address = b.createOrFold<PtrCastOp>(b.getI64Type(), pointer);
  Value width = extendTo64(b, columns.limit);
  Value height = rows.limit ? extendTo64(b, rows.limit) : makeWide(b, rows.size.getFactor());
  hasMap = MakeTensorMapOp::create(b, getMap(sharedLayout), address, width, height,
                                   extendTo64(b, stride), draft);
}

VectorAttr TmaBox::getWholeVectors(Operation *access) const {
  VectorAttr vector = getVector(access);
  unsigned length = vector.getAxis() == columns.number ? vector.getUniform() : 1;
  return VectorAttr::get(access->getContext(), columns.number, length, length);
}

//===----------------------------------------------------------------------===//
// Coordinates
//===----------------------------------------------------------------------===//

TmaBox::Position TmaBox::locate(ImplicitLocOpBuilder &builder, const IRMapping &values) const {
  auto sum = [&](const Axis &axis) {
    Value total = makeWide(builder, 0);
    for (Value term : axis.terms)
      total = builder.createOrFold<arith::AddIOp>(
          total, extendTo64(builder, values.lookupOrDefault(term)));
    return total;
  };
  auto toInteger = [&](Value address) {
    return builder.createOrFold<PtrCastOp>(builder.getI64Type(), values.lookupOrDefault(address));
  };
  auto toBytes = [&](Value elements) {
    return builder.createOrFold<arith::MulIOp>(elements, makeWide(builder, getElementBytes(tile)));
  };
  Value column = sum(columns), row = sum(rows), columnBytes = toBytes(column);
  auto getBound = [&](int side) {
    return extendTo64(builder, values.lookupOrDefault(raggedRows[side]));
  };
  if (!raggedRows.empty())
    row =
        builder.createOrFold<arith::SubIOp>(makeWide(builder, rows.size.getFactor()), getBound(1));
  Value rowBytes =
      rowNumbers
          ? row
          : toBytes(builder.createOrFold<arith::MulIOp>(row, values.lookupOrDefault(stride)));
  Value shiftBytes = toInteger(base);
  for (Value part : {toInteger(pointer), rowBytes, columnBytes})
    shiftBytes = builder.createOrFold<arith::SubIOp>(shiftBytes, part);

  Value edges = builder.createOrFold<arith::OrIOp>(shiftBytes, columnBytes);
  // The PTX manual does not promise that a store can stop in the middle of 16 bytes.
  if (isStore)
    edges = builder.createOrFold<arith::OrIOp>(edges, toBytes(extendTo64(builder, columns.limit)));
  Value misalignment =
      builder.createOrFold<arith::AndIOp>(edges, makeWide(builder, TensorMapAttr::kShiftBytes - 1));
  Value shift = builder.createOrFold<arith::ShRSIOp>(
      shiftBytes, makeWide(builder, llvm::Log2_64(TensorMapAttr::kShiftBytes)));
  Position place{
      {column, row, shift},
      builder.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, misalignment, makeWide(builder, 0))};
  auto require = [&](Value condition) {
    place.isValid = builder.createOrFold<arith::AndIOp>(place.isValid, condition);
  };
  require(hasMap);
  if (!raggedRows.empty())
    require(
        builder.createOrFold<arith::CmpIOp>(CmpIPredicate::sle, getBound(0), makeWide(builder, 0)));
  for (Value condition : conditions)
    require(values.lookupOrDefault(condition));
  for (auto [axis, coordinate] : llvm::enumerate(place.coordinates))
    require(isInRange(builder, axis, coordinate));
  // The terms' sum may be in range although one of them wraps in the kernel's own mask.
  for (auto [number, axis] : llvm::enumerate(std::array{&columns, &rows}))
    if (axis->terms.size() > 1)
      for (Value term : axis->terms)
        require(isInRange(builder, number, extendTo64(builder, values.lookupOrDefault(term))));
  return place;
}

Value TmaBox::buildRows(OpBuilder &builder, const IRMapping &values) const {
  if (!rowNumbers)
    return nullptr;
  Value numbers = values.lookupOrDefault(rowNumbers), limit = values.lookupOrDefault(rows.limit);
  ImplicitLocOpBuilder b(numbers.getLoc(), builder);
  leaveLoops(b, {numbers, limit});
  Type type = withElementType(numbers.getType(), b.getI64Type());
  Value wide = arith::ExtSIOp::create(b, type, numbers);
  Value isOn = arith::CmpIOp::create(b, CmpIPredicate::slt, wide,
                                     SplatOp::create(b, type, extendTo64(b, limit)));
  type = withElementType(type, b.getI32Type());
  numbers = arith::SelectOp::create(b, isOn, b.createOrFold<arith::TruncIOp>(type, wide),
                                    makeInteger(b, type, -1));
  LinearLayout layout = getRowLayout(getLayout(type).size(), getLayout(type).block());
  return layout == getLayout(type) ? numbers
                                   : ConvertLayoutOp::create(b, withLayout(type, layout), numbers);
}

Value TmaBox::buildPlainView(OpBuilder &builder, Value view) const {
  if (!rowNumbers)
    return view;
  ImplicitLocOpBuilder b(view.getLoc(), builder);
  Value rowStride = extendTo64(b, stride);
  auto plain = cast<ViewOp>(b.clone(*view.getDefiningOp()));
  plain.getOffsetsMutable().clear();
  plain.getStridesMutable()[0].set(rowStride);
  return plain;
}

Value TmaBox::isInRange(ImplicitLocOpBuilder &builder, unsigned axis, Value coordinate) const {
  // The map of a gather or a scatter has only two axes.
  int64_t least = 0, end = rowNumbers ? 1 : TensorMapAttr::kNumShifts;
  if (axis < 2) {
    least = (axis == 0 ? columns : rows).startsAtZero && !isStore ? -kMaxCoordinate : 0;
    end = kMaxCoordinate;
  }
  return builder.createOrFold<arith::CmpIOp>(
      CmpIPredicate::ult, builder.createOrFold<arith::SubIOp>(coordinate, makeWide(builder, least)),
      makeWide(builder, end - least));
}

} // namespace ridge::gpu
