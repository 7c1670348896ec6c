#include "lib/transforms/StridedForm.h"

#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge {

bool StridedForm::hasStrides() const {
  return llvm::any_of(strides, [](Value stride) { return stride != nullptr; });
}

std::optional<std::pair<unsigned, int64_t>> StridedForm::getCounting() const {
  constexpr int64_t kMaxStep = 16;
  std::optional<std::pair<unsigned, int64_t>> counting;
  for (auto [axis, stride] : llvm::enumerate(strides)) {
    if (!stride)
      continue;
    int64_t step = getConstantIntValue(stride).value_or(0);
    if (counting || step < 1 || step > kMaxStep)
      return std::nullopt;
    counting.emplace(axis, step);
  }
  return rest ? std::nullopt : counting;
}

void StridedForm::addRun(ArrayRef<int64_t> shape) {
  std::optional<std::pair<unsigned, int64_t>> counting = getCounting();
  if (!counting || !start)
    return;
  auto [axis, step] = *counting;
  runs.emplace_back(start, shape[axis] * step);
  // Wherever `2 * i` wraps, so does `2 * i + 1`.
  auto sum = start.getDefiningOp<arith::AddIOp>();
  if (int64_t field = sum ? getConstantIntValue(sum.getRhs()).value_or(0) : 0;
      field > 0 && field < step)
    runs.emplace_back(sum.getLhs(), shape[axis] * step);
}

bool isAlignedRun(Value tile, unsigned axis, const AxisAnalysis &facts) {
  AxisFacts along = facts.get(tile, axis);
  return std::min(along.contiguity, along.divisibility) >= getShape(tile.getType())[axis];
}

bool isUnbrokenRun(Value tile, unsigned axis, const AxisAnalysis &facts) {
  if (isAlignedRun(tile, axis, facts))
    return true;
  while (isa_and_present<BroadcastOp, ReshapeOp, AssumeOp, arith::ExtSIOp>(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  auto sum = tile.getDefiningOp<arith::AddIOp>();
  return sum && sum.hasNoSignedWrap();
}

Value repeatShapeOp(ImplicitLocOpBuilder &builder, Operation *op, Value tile) {
  if (!tile)
    return {};
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, tile);
  Value result = copy->getResult(0);
  result.setType(withElementType(result.getType(), getElementTypeOrSelf(tile)));
  return result;
}

std::optional<SmallVector<int>> getSourceAxes(Operation *op) {
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return reshape.getSourceAxes();
  if (auto permute = dyn_cast<PermuteOp>(op))
    return SmallVector<int>(permute.getOrder());
  return llvm::to_vector(llvm::seq<int>(cast<BroadcastOp>(op).getType().getRank()));
}

namespace {

/// Derives the form of one op's result, or nothing where the op is not linear.
class FormBuilder {
public:
  using Result = std::optional<StridedForm>;

  FormBuilder(Operation *op, const StridedForms &forms, const AxisAnalysis &facts, Risk tolerated)
      : op(op), type(cast<RankedTensorType>(op->getResult(0).getType())), forms(forms),
        facts(facts), tolerated(tolerated), builder(op->getLoc(), op) {}

  Result build() {
    if (isSplat(op->getResult(0)))
      return StridedForm{getSplatScalar(builder, op->getResult(0)), noStrides()};
    return TypeSwitch<Operation *, Result>(op)
        .Case([&](ArangeOp) { return buildArange(); })
        .Case([&](arith::AddIOp) { return buildSum<arith::AddIOp>(); })
        .Case([&](arith::SubIOp) { return buildSum<arith::SubIOp>(); })
        .Case([&](arith::MulIOp) { return buildProduct(); })
        .Case([&](arith::ShLIOp) { return buildShift(); })
        .Case<arith::ExtSIOp, arith::ExtUIOp>([&](auto) { return buildExtension(); })
        .Case([&](arith::TruncIOp) { return buildTruncation(); })
        .Case([&](arith::SelectOp select) { return buildSelect(select); })
        .Case([&](AddPtrOp) { return buildAddPtr(); })
        .Case([&](PtrCastOp cast) { return buildPtrCast(cast); })
        .Case([&](AssumeOp assume) { return buildAssume(assume); })
        .Case<BroadcastOp, ReshapeOp, PermuteOp>([&](auto) { return buildShapeOp(); })
        .Default([](Operation *) { return std::nullopt; });
  }

private:
  StridedForm operand(unsigned index) const { return forms.get(op->getOperand(index)); }
  SmallVector<Value, 2> noStrides() const { return SmallVector<Value, 2>(type.getRank()); }
  Value orZero(Value value, Value like) {
    return value ? value : makeInteger(builder, like.getType(), 0);
  }

  /// Applies `function` to each part that is not zero.
  static StridedForm map(StridedForm form, function_ref<Value(Value)> function) {
    for (Value *part : {&form.start, &form.rest})
      *part = *part ? function(*part) : Value();
    for (Value &stride : form.strides)
      stride = stride ? function(stride) : Value();
    return form;
  }

  template <typename SumOp = arith::AddIOp>
  Value sum(Value a, Value b) {
    if (!a && !b)
      return {};
    return b ? builder.createOrFold<SumOp>(orZero(a, b), b) : a;
  }

  Result buildArange() {
    Value one = makeInteger(builder, type.getElementType(), 1);
    return StridedForm{{}, {type.getNumElements() > 1 ? one : Value()}};
  }

  /// Gives `form` the risks of its sum with `other`.
  static void addRisks(StridedForm &form, const StridedForm &other) {
    for (auto run : other.runs)
      if (!llvm::is_contained(form.runs, run))
        form.runs.push_back(run);
    form.risks.resize(form.strides.size());
    for (auto [axis, risk] : llvm::enumerate(form.risks)) {
      risk = std::max(risk, other.getRisk(axis));
      if (risk != Risk::None && form.strides[axis] && other.strides[axis])
        risk = Risk::Compound;
    }
  }

  template <typename SumOp>
  Result buildSum() {
    StridedForm a = operand(0), b = operand(1);
    addRisks(a, b);
    for (auto [stride, other] : llvm::zip_equal(a.strides, b.strides))
      stride = sum<SumOp>(stride, other);
    a.start = sum<SumOp>(a.start, b.start);
    a.rest = sum<SumOp>(a.rest, b.rest);
    return a;
  }

  StridedForm scale(const StridedForm &form, Value factor) {
    return map(form, [&](Value part) {
      bool isTile = isa<RankedTensorType>(part.getType());
      return builder.createOrFold<arith::MulIOp>(
          part, isTile ? builder.createOrFold<SplatOp>(type, factor) : factor);
    });
  }

  Result buildProduct() {
    StridedForm a = operand(0), b = operand(1);
    if (a.isUniform())
      std::swap(a, b);
    if (!b.isUniform())
      return std::nullopt;
    return b.start ? scale(a, b.start) : b;
  }

  Result buildShift() {
    StridedForm amount = operand(1);
    if (!amount.isUniform() || !amount.start)
      return std::nullopt;
    Value one = makeInteger(builder, type.getElementType(), 1);
    return scale(operand(0), builder.createOrFold<arith::ShLIOp>(one, amount.start));
  }

  /// The form of a pointer's offset, with scalars of 64 bits.
  StridedForm widenOffset(Value tile) {
    StridedForm form = forms.get(tile);
    if (getElementBytes(tile.getType()) < 4)
      return {{}, noStrides(), extendTo64(builder, tile)};
    if (getElementBytes(tile.getType()) == 4)
      return widen(builder, tile, form, /*isSigned=*/true, facts, tolerated);
    form.addRun(type.getShape());
    return form;
  }

  Result buildExtension() {
    Value source = op->getOperand(0);
    if (getElementBytes(source.getType()) != 4)
      return std::nullopt;
    StridedForm form =
        widen(builder, source, operand(0), isa<arith::ExtSIOp>(op), facts, tolerated);
    if (form.rest)
      form.rest = extendTo64(builder, form.rest);
    return form;
  }

  /// Truncation drops whatever multiples of 2^32 the risks stood for.
  Result buildTruncation() {
    StridedForm wide = operand(0);
    return map({wide.start, wide.strides, wide.rest}, [&](Value part) {
      return builder.createOrFold<arith::TruncIOp>(
          withElementType(part.getType(), type.getElementType()), part);
    });
  }

  Result buildSelect(arith::SelectOp select) {
    Value condition = select.getCondition();
    if (isSplat(condition))
      condition = getSplatScalar(builder, condition);
    StridedForm a = operand(1), b = operand(2);
    bool lacksBase = isa<PointerType>(type.getElementType()) && (!a.start || !b.start);
    if (isa<RankedTensorType>(condition.getType()) || lacksBase || a.rest != b.rest)
      return std::nullopt;
    auto choose = [&](Value x, Value y) {
      return x == y ? x
                    : builder.createOrFold<arith::SelectOp>(condition, orZero(x, y), orZero(y, x));
    };
    for (auto [stride, other] : llvm::zip_equal(a.strides, b.strides))
      stride = choose(stride, other);
    StridedForm form{choose(a.start, b.start), a.strides, a.rest};
    for (unsigned axis = 0; axis < type.getRank(); ++axis)
      form.risks.push_back(std::max(a.getRisk(axis), b.getRisk(axis)));
    return form;
  }

  Result buildAddPtr() {
    StridedForm form = operand(0);
    if (!form.start)
      return std::nullopt;
    StridedForm offset = widenOffset(op->getOperand(1));
    addRisks(form, offset);
    if (offset.start)
      form.start = builder.createOrFold<AddPtrOp>(form.start, offset.start);
    for (auto [stride, other] : llvm::zip_equal(form.strides, offset.strides))
      stride = sum(stride, other);
    // A lone 32-bit rest stays narrow, which halves the registers that a gather's indices take.
    if (form.rest && offset.rest)
      form.rest = sum(extendTo64(builder, form.rest), extendTo64(builder, offset.rest));
    else if (offset.rest)
      form.rest = offset.rest;
    return form;
  }

  Result buildPtrCast(PtrCastOp cast) {
    auto from = dyn_cast<PointerType>(getElementTypeOrSelf(cast.getSource()));
    auto to = dyn_cast<PointerType>(type.getElementType());
    StridedForm form = operand(0);
    if (!from || !to || !form.start ||
        getElementBytes(from.getPointee()) != getElementBytes(to.getPointee()))
      return std::nullopt;
    form.start = builder.createOrFold<PtrCastOp>(to, form.start);
    return form;
  }

  Value promiseMultiple(Value scalar, int64_t multiple) {
    if (!scalar || multiple <= 1 || getConstantIntValue(scalar))
      return scalar;
    return AssumeOp::create(builder, scalar, nullptr, nullptr,
                            builder.getDenseI64ArrayAttr(multiple));
  }

  /// Moves a promise about a strided tile onto its scalars. One that the strides do not already
  /// bear out, such as contiguity along a stride unknown until run time, must stay on the tile.
  Result buildAssume(AssumeOp assume) {
    StridedForm form = operand(0);
    if (form.rest || (!form.start && isa<PointerType>(type.getElementType())))
      return std::nullopt;
    auto isUnit = [](Value stride) { return stride && getConstantIntValue(stride) == 1; };
    const auto *unitStride = llvm::find_if(form.strides, isUnit);
    if (unitStride == form.strides.end())
      return std::nullopt;
    if (!assume.getDivisibility())
      return form;

    size_t axis = unitStride - form.strides.begin();
    int64_t multiple = (*assume.getDivisibility())[axis];
    form.start = promiseMultiple(form.start, multiple);
    if (auto pointer = dyn_cast<PointerType>(type.getElementType()))
      multiple /= getElementBytes(pointer.getPointee());
    for (Value &stride : form.strides)
      stride = promiseMultiple(stride, multiple);
    return form;
  }

  Result buildShapeOp() {
    StridedForm source = operand(0);
    if (!source.start && isa<PointerType>(type.getElementType()))
      return std::nullopt;
    StridedForm form{.start = source.start, .strides = noStrides(), .runs = source.runs};
    if (std::optional<SmallVector<int>> axes = getSourceAxes(op)) {
      for (auto [stride, axis] : llvm::zip_equal(form.strides, *axes))
        stride = axis < 0 ? Value() : source.strides[axis];
      for (int axis : *axes)
        form.risks.push_back(axis < 0 ? Risk::None : source.getRisk(axis));
    } else if (source.hasStrides()) {
      if (source.strides.size() != 1)
        return std::nullopt;
      Value unit = source.strides[0];
      form.risks.assign(type.getRank(), source.getRisk(0));
      for (auto [axis, distance] : llvm::enumerate(computeSuffixProduct(type.getShape())))
        if (type.getDimSize(axis) > 1)
          form.strides[axis] = builder.createOrFold<arith::MulIOp>(
              unit, makeInteger(builder, unit.getType(), distance));
    }
    form.rest = repeatShapeOp(builder, op, source.rest);
    return form;
  }

  Operation *op;
  RankedTensorType type;
  const StridedForms &forms;
  const AxisAnalysis &facts;
  Risk tolerated;
  ImplicitLocOpBuilder builder;
};

} // namespace

void StridedForms::visit(Operation *op, const AxisAnalysis &facts) {
  if (op->getNumResults() != 1 || !hasTileShape(op->getResult(0).getType()))
    return;
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (!isa<PointerType>(element) && !element.isInteger(32) && !element.isInteger(64))
    return;
  std::optional<StridedForm> form = FormBuilder(op, *this, facts, tolerated).build();
  // A form that is all rest says no more than the tile itself.
  if (form && (form->start || form->hasStrides() || !form->rest))
    forms[op->getResult(0)] = std::move(*form);
}

StridedForm StridedForms::get(Value tile) const {
  if (auto known = forms.find(tile); known != forms.end())
    return known->second;
  return {{}, SmallVector<Value, 2>(getShape(tile.getType()).size()), tile};
}

} // namespace ridge
