#include "lib/transforms/Passes.h"
#include "lib/transforms/RunPasses.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge {

#define GEN_PASS_DEF_EXPANDFLOAT8
#include "lib/transforms/Passes.h.inc"

namespace {

/// Converts scalars or tiles of one shape between an 8-bit float and `f32`.
class Converter {
public:
  Converter(Operation *op, Type float8)
      : builder(op->getLoc(), op), float8(float8),
        isE5M2(isa<Float8E5M2Type>(getElementTypeOrSelf(float8))) {}

  /// Both formats are an `f16` with fewer bits; E4M3 also has a smaller bias and only one NaN.
  Value widen(Value value, Type wide) {
    Type halves = withElementType(float8, builder.getF16Type());
    Value bits = make<arith::BitcastOp>(integers(8), value);
    if (isE5M2) {
      bits = make<arith::ShLIOp>(make<arith::ExtUIOp>(integers(16), bits),
                                 makeInteger(builder, integers(16), 8));
      Value half = make<arith::BitcastOp>(halves, bits);
      return halves == wide ? half : resize(resize(half, floats()), wide);
    }
    bits = make<arith::ExtUIOp>(integers(32), bits);
    Value magnitude = make<arith::AndIOp>(bits, integer(0x7F));
    Value sign = make<arith::ShLIOp>(make<arith::AndIOp>(bits, integer(0x80)), integer(8));
    Value half = make<arith::OrIOp>(sign, make<arith::ShLIOp>(magnitude, integer(10 - mantissa())));
    half = make<arith::BitcastOp>(halves, make<arith::TruncIOp>(integers(16), half));
    Value isNaN = make<arith::CmpIOp>(arith::CmpIPredicate::eq, magnitude, integer(0x7F));
    Value result = make<arith::SelectOp>(
        isNaN, real(NAN),
        make<arith::MulFOp>(resize(half, floats()), real(std::ldexp(1, 15 - bias()))));
    return resize(result, wide);
  }

  Value narrow(Value value) {
    value = resize(value, floats());
    Value magnitude = make<arith::MinNumFOp>(make<math::AbsFOp>(value), real(isE5M2 ? 57344 : 448));
    Value isSubnormal =
        make<arith::CmpFOp>(arith::CmpFPredicate::OLT, magnitude, real(std::ldexp(1, 1 - bias())));
    Value bits =
        make<arith::SelectOp>(isSubnormal, encodeSubnormal(magnitude), encodeNormal(magnitude));
    Value sign = make<arith::ShRUIOp>(make<arith::BitcastOp>(integers(32), value), integer(24));
    bits = make<arith::OrIOp>(bits, make<arith::AndIOp>(sign, integer(0x80)));
    Value isNaN = make<arith::CmpFOp>(arith::CmpFPredicate::UNO, value, value);
    bits = make<arith::SelectOp>(isNaN, integer(0x7F), bits);
    return make<arith::BitcastOp>(float8, make<arith::TruncIOp>(integers(8), bits));
  }

private:
  int mantissa() const { return isE5M2 ? 2 : 3; }
  int bias() const { return isE5M2 ? 15 : 7; }

  Value encodeNormal(Value magnitude) {
    int dropped = 23 - mantissa();
    Value bits = make<arith::BitcastOp>(integers(32), magnitude);
    Value isOdd = make<arith::AndIOp>(make<arith::ShRUIOp>(bits, integer(dropped)), integer(1));
    bits = make<arith::AddIOp>(bits, make<arith::AddIOp>(isOdd, integer((1 << (dropped - 1)) - 1)));
    return make<arith::SubIOp>(make<arith::ShRUIOp>(bits, integer(dropped)),
                               integer((127 - bias()) << mantissa()));
  }

  /// A subnormal's encoding is the number of smallest steps that it holds.
  Value encodeSubnormal(Value magnitude) {
    Value steps = make<arith::MulFOp>(magnitude, real(std::ldexp(1, bias() - 1 + mantissa())));
    return make<arith::FPToSIOp>(integers(32), make<math::RoundEvenOp>(steps));
  }

  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) {
    return Op::create(builder, arguments...);
  }

  Value resize(Value value, Type type) {
    if (value.getType() == type)
      return value;
    return getElementBytes(type) > getElementBytes(value.getType())
               ? make<arith::ExtFOp>(type, value)
               : make<arith::TruncFOp>(type, value);
  }

  Type integers(unsigned bits) { return withElementType(float8, builder.getIntegerType(bits)); }
  Type floats() { return withElementType(float8, builder.getF32Type()); }
  Value integer(int64_t value) { return makeInteger(builder, integers(32), value); }
  Value real(float value) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), floats(), APFloat(value));
  }

  ImplicitLocOpBuilder builder;
  Type float8;
  bool isE5M2;
};

} // namespace

static bool hasFloat8(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isFloat8) ||
         llvm::any_of(op->getResultTypes(), isFloat8);
}

/// Rewrites `op` so that it treats its 8-bit floats as mere bits.
static LogicalResult expand(Operation *op) {
  IRRewriter builder(op);
  if (auto widen = dyn_cast<arith::ExtFOp>(op)) {
    builder.replaceOp(op,
                      Converter(op, widen.getIn().getType()).widen(widen.getIn(), widen.getType()));
  } else if (auto narrow = dyn_cast<arith::TruncFOp>(op); narrow && !narrow.getRoundingmode()) {
    builder.replaceOp(op, Converter(op, narrow.getType()).narrow(narrow.getIn()));
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto tile = dyn_cast<DenseElementsAttr>(constant.getValue());
    auto scalar = dyn_cast<FloatAttr>(constant.getValue());
    constant.setValueAttr(
        tile ? TypedAttr(tile.bitcast(builder.getI8Type()))
             : builder.getIntegerAttr(builder.getI8Type(), scalar.getValue().bitcastToAPInt()));
  } else if (isa<DotOp>(op)) {
    for (OpOperand &operand : op->getOpOperands())
      if (Type type = operand.get().getType(); isFloat8(type))
        operand.set(
            Converter(op, type).widen(operand.get(), withElementType(type, builder.getF16Type())));
  } else if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
             !isa<arith::BitcastOp, arith::SelectOp>(op)) {
    return emitUnsupported(op,
                           "8-bit floats have no arithmetic; convert them to a wider type first");
  }
  return success();
}

static void retypeAsBytes(func::FuncOp kernel) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](FloatType type) -> Type {
    return isFloat8(type) ? IntegerType::get(type.getContext(), 8) : Type(type);
  });
  replacer.recursivelyReplaceElementsIn(kernel, /*replaceAttrs=*/false, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  kernel.setFunctionType(cast<FunctionType>(replacer.replace(kernel.getFunctionType())));
}

namespace {
struct ExpandFloat8 : impl::ExpandFloat8Base<ExpandFloat8> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (hasFloat8(op))
        ops.push_back(op);
    });
    if (!llvm::all_of(ops, [](Operation *op) { return succeeded(expand(op)); }))
      return signalPassFailure();
    retypeAsBytes(getOperation());
    if (ops.empty())
      return;

    OpPassManager tidying(func::FuncOp::getOperationName());
    tidying.addPass(createCanonicalizerPass());
    tidying.addPass(createCSEPass());
    if (failed(runPipeline(tidying, getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace ridge
