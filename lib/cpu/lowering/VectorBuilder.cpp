#include "lib/cpu/lowering/VectorBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace ridge::cpu {

int64_t getLanes(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type withLanes(Type element, int64_t lanes) {
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

static bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

static unsigned getAlignment(Type type) {
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

VectorBuilder::VectorBuilder(LLVM::LLVMFuncOp function)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()), function(function) {
  setInsertionPointToEnd(&function.front());
}

//===----------------------------------------------------------------------===//
// Constants and arithmetic
//===----------------------------------------------------------------------===//

Value VectorBuilder::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    known = arith::ConstantOp::create(*this, value);
  }
  return known;
}

Value VectorBuilder::constant(Type type, ValueOrLiteral value) {
  if (auto *known = std::get_if<Value>(&value.held))
    return *known;
  auto *integer = std::get_if<int64_t>(&value.held);
  if (isa<FloatType>(type))
    return constant(getFloatAttr(type, integer ? *integer : std::get<double>(value.held)));
  APInt bits = APInt(64, *integer).sextOrTrunc(type.getIntOrFloatBitWidth());
  return constant(getIntegerAttr(type, bits));
}

Value VectorBuilder::text(StringRef contents) {
  std::string name = "ridge.text." + llvm::utohexstr(llvm::xxh3_64bits(contents));
  auto global = getModule().lookupSymbol<LLVM::GlobalOp>(name);
  if (!global) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(getModule().getBody());
    std::string bytes = contents.str() + '\0';
    global = LLVM::GlobalOp::create(*this, LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
                                    /*isConstant=*/true, LLVM::Linkage::Private, name,
                                    getStringAttr(bytes));
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Values VectorBuilder::unify(ArrayRef<ValueOrLiteral> operands) {
  Type element = getI64Type();
  int64_t lanes = 1;
  for (const ValueOrLiteral &operand : operands) {
    if (const auto *value = std::get_if<Value>(&operand.held)) {
      element = getElementTypeOrSelf(*value);
      lanes = std::max(lanes, getLanes(*value));
    }
  }
  Values values;
  for (const ValueOrLiteral &operand : operands)
    values.push_back(splat(constant(element, operand), lanes));
  return values;
}

template <typename IntegerOp, typename FloatOp>
Value VectorBuilder::applyEither(ValueOrLiteral a, ValueOrLiteral b) {
  Values values = unify({a, b});
  return isFloat(values[0]) ? createOrFold<FloatOp>(values[0], values[1])
                            : createOrFold<IntegerOp>(values[0], values[1]);
}

Value VectorBuilder::add(ValueOrLiteral a, ValueOrLiteral b) {
  return applyEither<arith::AddIOp, arith::AddFOp>(a, b);
}
Value VectorBuilder::sub(ValueOrLiteral a, ValueOrLiteral b) {
  return applyEither<arith::SubIOp, arith::SubFOp>(a, b);
}
Value VectorBuilder::mul(ValueOrLiteral a, ValueOrLiteral b) {
  return applyEither<arith::MulIOp, arith::MulFOp>(a, b);
}
Value VectorBuilder::div(ValueOrLiteral a, ValueOrLiteral b) {
  return applyEither<arith::DivSIOp, arith::DivFOp>(a, b);
}

Value VectorBuilder::mulAdd(ValueOrLiteral a, ValueOrLiteral b, ValueOrLiteral c) {
  Values values = unify({a, b, c});
  if (!isFloat(values[0]))
    return add(mul(values[0], values[1]), values[2]);
  return LLVM::FMulAddOp::create(*this, values[0], values[1], values[2]);
}

Value VectorBuilder::min(ValueOrLiteral a, ValueOrLiteral b) {
  Values values = unify({a, b});
  return isFloat(values[0]) ? select(less(values[1], values[0]), values[1], values[0])
                            : createOrFold<arith::MinSIOp>(values[0], values[1]);
}

Value VectorBuilder::max(ValueOrLiteral a, ValueOrLiteral b) {
  Values values = unify({a, b});
  return isFloat(values[0]) ? select(less(values[0], values[1]), values[1], values[0])
                            : createOrFold<arith::MaxSIOp>(values[0], values[1]);
}

Value VectorBuilder::compare(CmpIPredicate forIntegers, CmpFPredicate forFloats, ValueOrLiteral a,
                             ValueOrLiteral b) {
  Values values = unify({a, b});
  return isFloat(values[0]) ? createOrFold<arith::CmpFOp>(forFloats, values[0], values[1])
                            : createOrFold<arith::CmpIOp>(forIntegers, values[0], values[1]);
}

Value VectorBuilder::less(ValueOrLiteral a, ValueOrLiteral b) {
  return compare(CmpIPredicate::slt, CmpFPredicate::OLT, a, b);
}

Value VectorBuilder::atMost(ValueOrLiteral a, ValueOrLiteral b) {
  return compare(CmpIPredicate::sle, CmpFPredicate::OLE, a, b);
}

Value VectorBuilder::equal(ValueOrLiteral a, ValueOrLiteral b) {
  return compare(CmpIPredicate::eq, CmpFPredicate::OEQ, a, b);
}

Value VectorBuilder::isNaN(Value x) {
  return createOrFold<arith::CmpFOp>(CmpFPredicate::UNO, x, x);
}

Value VectorBuilder::select(Value condition, ValueOrLiteral a, ValueOrLiteral b) {
  Values values = unify({a, b});
  int64_t lanes = getLanes(condition);
  return createOrFold<arith::SelectOp>(condition, splat(values[0], lanes), splat(values[1], lanes));
}

Value VectorBuilder::resize(Value value, unsigned bits, bool isSigned) {
  Type type = getIntegerType(bits);
  if (bits < getElementTypeOrSelf(value).getIntOrFloatBitWidth())
    return cast<arith::TruncIOp>(value, type);
  return isSigned ? cast<arith::ExtSIOp>(value, type) : cast<arith::ExtUIOp>(value, type);
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

Value VectorBuilder::splat(Value value, int64_t lanes) {
  if (lanes == 1 || isa<VectorType>(value.getType()))
    return value;
  auto type = VectorType::get(lanes, value.getType());
  if (Attribute known; matchPattern(value, m_Constant(&known)))
    return constant(DenseElementsAttr::get(type, known));
  Value poison = LLVM::PoisonOp::create(*this, type);
  Value first = LLVM::InsertElementOp::create(*this, poison, value, index(0));
  return shuffle(first, poison, lanes, [](int64_t) { return 0; });
}

Value VectorBuilder::laneNumbers(int64_t lanes) {
  if (lanes == 1)
    return constant(getI32Type(), 0);
  return constant(getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(lanes))));
}

Value VectorBuilder::getLane(Value vector, ValueOrLiteral lane) {
  if (getLanes(vector) == 1)
    return vector;
  return LLVM::ExtractElementOp::create(*this, vector, index(lane));
}

Value VectorBuilder::shuffle(Value a, Value b, int64_t lanes,
                             function_ref<int64_t(int64_t)> source) {
  SmallVector<int32_t, 64> mask;
  for (int64_t lane : llvm::seq(lanes))
    mask.push_back(source(lane));
  return LLVM::ShuffleVectorOp::create(*this, a, b, mask);
}

Value VectorBuilder::slice(Value vector, int64_t first, int64_t lanes) {
  if (lanes == 1 || getLanes(vector) == 1)
    return getLane(vector, first);
  if (lanes == getLanes(vector))
    return vector;
  return shuffle(vector, vector, lanes, [&](int64_t lane) { return first + lane; });
}

Value VectorBuilder::interleave(Value a, Value b) {
  int64_t lanes = getLanes(a);
  if (lanes == 1)
    return LLVM::InsertElementOp::create(*this, splat(a, 2), b, index(1));
  return shuffle(a, b, 2 * lanes, [&](int64_t lane) { return lane / 2 + lane % 2 * lanes; });
}

Value VectorBuilder::maskBits(Value mask) {
  if (getLanes(mask) == 1)
    return mask;
  return LLVM::BitcastOp::create(*this, getIntegerType(getLanes(mask)), mask);
}

Value VectorBuilder::inPieces(ValueRange operands, int64_t lanes,
                              function_ref<Value(const Values &)> function) {
  int64_t half = getLanes(operands[0]) / 2;
  if (half < lanes)
    return function(operands);
  auto applyToHalf = [&](int64_t first) {
    Values pieces;
    for (Value operand : operands)
      pieces.push_back(slice(operand, first, half));
    return inPieces(pieces, lanes, function);
  };
  Value low = applyToHalf(0);
  return shuffle(low, applyToHalf(half), 2 * half, [](int64_t lane) { return lane; });
}

//===----------------------------------------------------------------------===//
// Memory and calls
//===----------------------------------------------------------------------===//

Value VectorBuilder::toPointer(Value address) {
  return cast<LLVM::IntToPtrOp>(address, getPointerType());
}

Value VectorBuilder::toAddress(Value pointer) {
  return cast<LLVM::PtrToIntOp>(pointer, getI64Type());
}

Value VectorBuilder::advance(Value pointer, Type element, ValueOrLiteral count) {
  Value offset = index(count);
  if (getLanes(offset) == 1 && isZeroInteger(offset))
    return pointer;
  Type type = withLanes(getPointerType(), std::max(getLanes(pointer), getLanes(offset)));
  return LLVM::GEPOp::create(*this, type, element, pointer, ValueRange(offset));
}

Value VectorBuilder::load(Value pointer, Type element, int64_t lanes) {
  return LLVM::LoadOp::create(*this, withLanes(element, lanes), pointer, getAlignment(element));
}

void VectorBuilder::store(Value pointer, Value value) {
  // Unless it is volatile, LLVM turns the store of a select that may keep what memory holds into a
  // masked store, which takes some processors twenty cycles.
  bool isVolatile = getLanes(value) > 1 && value.getDefiningOp<arith::SelectOp>();
  LLVM::StoreOp::create(*this, value, pointer, getAlignment(value.getType()), isVolatile);
}

void VectorBuilder::prefetch(Value pointer, int level) {
  LLVM::Prefetch::create(*this, pointer, /*rw=*/0, /*hint=*/4 - level, /*cache=*/1);
}

Value VectorBuilder::callIntrinsic(StringRef name, Type result, ValueRange arguments) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name), arguments).getResult(0);
}

Value VectorBuilder::callLibrary(StringRef name, LLVM::LLVMFunctionType type,
                                 ValueRange arguments) {
  auto callee = getModule().lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(getModule().getBody());
    callee = LLVM::LLVMFuncOp::create(*this, name, type);
  }
  return LLVM::CallOp::create(*this, callee, arguments).getResult();
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Values VectorBuilder::loop(ValueOrLiteral begin, ValueOrLiteral end, int64_t step,
                           ValueRange initial, function_ref<Values(Value, const Values &)> body) {
  Value first = index(begin), limit = index(end);
  std::optional<int64_t> from = getConstantIntValue(first), to = getConstantIntValue(limit);
  if (first == limit || (from && to && *to <= *from))
    return initial;
  if (from && to && *to <= *from + step)
    return body(first, initial);

  auto loop = scf::ForOp::create(*this, first, limit, index(step), initial,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(*this, body(loop.getInductionVar(), Values(loop.getRegionIterArgs())));
  return loop.getResults();
}

Values
VectorBuilder::loopUnevenly(Value begin, Value end, ValueRange initial,
                            function_ref<std::pair<Value, Values>(Value, const Values &)> body) {
  Values state = initial;
  state.push_back(begin);
  auto loop = scf::WhileOp::create(*this, ValueRange(state).getTypes(), state, nullptr, nullptr);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBeforeBody());
  scf::ConditionOp::create(*this, less(loop.getBeforeArguments().back(), end),
                           loop.getBeforeArguments());
  setInsertionPointToEnd(loop.getAfterBody());
  auto [next, carried] =
      body(loop.getAfterArguments().back(), Values(loop.getAfterArguments().drop_back()));
  carried.push_back(next);
  scf::YieldOp::create(*this, carried);
  return loop.getResults().drop_back();
}

void VectorBuilder::forEach(ValueOrLiteral begin, ValueOrLiteral end, int64_t step,
                            function_ref<void(Value)> body) {
  loop(begin, end, step, {}, [&](Value index, const Values &) {
    body(index);
    return Values();
  });
}

void VectorBuilder::forEachActiveLane(Value mask, function_ref<void(Value)> body) {
  if (matchPattern(mask, m_One())) {
    constexpr int64_t kUnrollFactor = 8;
    return forEach(0, getLanes(mask), kUnrollFactor, [&](Value first) {
      for (int64_t lane : llvm::seq(std::min(kUnrollFactor, getLanes(mask))))
        body(add(first, lane));
    });
  }
  Value active = resize(maskBits(mask), 64, /*isSigned=*/false);
  loop(0, LLVM::CtPopOp::create(*this, active).getResult(), 1, active,
       [&](Value, const Values &left) {
         body(LLVM::CountTrailingZerosOp::create(*this, left[0], /*is_zero_poison=*/true));
         return Values{bitAnd(left[0], sub(left[0], 1))};
       });
}

Values VectorBuilder::branch(Value condition, function_ref<Values()> ifTrue,
                             function_ref<Values()> ifFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? ifTrue() : ifFalse();

  // The types of the results are known only once a branch exists, so both start in a draft.
  auto draft = scf::IfOp::create(*this, TypeRange(), condition, true, true);
  Values results;
  for (auto [region, build] : llvm::zip(draft->getRegions(), std::array{ifTrue, ifFalse})) {
    setInsertionPointToEnd(&region.front());
    results = build();
    scf::YieldOp::create(*this, results);
  }
  setInsertionPointAfter(draft);
  auto op = scf::IfOp::create(*this, ValueRange(results).getTypes(), condition, false, false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return op.getResults();
}

Value VectorBuilder::choose(Value condition, function_ref<Value()> ifTrue,
                            function_ref<Value()> ifFalse) {
  return branch(condition, [&] { return Values{ifTrue()}; }, [&] { return Values{ifFalse()}; })[0];
}

void VectorBuilder::when(Value condition, function_ref<void()> ifTrue,
                         function_ref<void()> ifFalse) {
  auto withoutResults = [](function_ref<void()> build) {
    return [build] {
      build();
      return Values();
    };
  };
  branch(condition, withoutResults(ifTrue), withoutResults(ifFalse));
}

} // namespace ridge::cpu
