// Math on each element: `tl.math` and libdevice.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/Arithmetic.h"

using namespace mlir;

namespace ridge::frontend {

using enum ElementType;

enum class Accuracy : uint8_t { Full, Approximate };

/// The arguments in one float type and one shape. Only fp32 and fp64 have math functions.
static SmallVector<Tensor> getRealOperands(Call &call, ArrayRef<StringRef> parameters,
                                           bool allowsHalves = false) {
  std::optional<DType> type;
  for (StringRef parameter : parameters)
    if (!call[parameter].isNumber()) {
      DType own = call.tensor(parameter).type;
      type = promote(type.value_or(own), own);
    }
  if (!type)
    type = getLiteralType(call[parameters.front()]) == F64 ? F64 : F32;
  if (!type->isFloat() || type->bits() < (allowsHalves ? 16 : 32))
    reject("{0} needs fp32 or fp64, not {1}; convert with .to(tl.float32)", call.name(),
           type->str());

  SmallVector<Tensor> operands;
  for (StringRef parameter : parameters)
    operands.push_back(call[parameter].isNumber() ? call.tiles().constant(call[parameter], *type)
                                                  : call.tiles().cast(call[parameter], *type));
  call.tiles().broadcastTogether(llvm::to_vector(llvm::make_pointer_range(operands)));
  return operands;
}

template <typename MathOp>
static Tensor build(TileBuilder &tiles, ArrayRef<Tensor> operands, Accuracy accuracy) {
  auto values = llvm::map_to_vector(operands, [](const Tensor &operand) { return operand.ir; });
  auto op = MathOp::create(tiles, TypeRange(values[0].getType()), ValueRange(values));
  if (accuracy == Accuracy::Approximate && operands[0].type == F32)
    op.setFastmath(arith::FastMathFlags::afn);
  return {op, operands[0].type};
}

/// Registers `MathOp` under each of `names`. Those after a `~` may be approximate.
template <typename MathOp>
static void addMath(Registry &registry, StringRef names, StringRef formals = "x") {
  SmallVector<StringRef> parameters(llvm::split(formals, ' '));
  for (StringRef name : llvm::split(names, ' ')) {
    Accuracy accuracy = name.consume_front("~") ? Accuracy::Approximate : Accuracy::Full;
    registry.addFunction(name, formals, [=](Call &call) {
      bool allowsHalves = std::is_same_v<MathOp, math::FmaOp>;
      return build<MathOp>(call.tiles(), getRealOperands(call, parameters, allowsHalves), accuracy);
    });
  }
}

static void addMathFunctions(Registry &registry) {
  addMath<math::ExpOp>(registry, "~tl.exp libdevice.exp ~libdevice.fast_expf");
  addMath<math::Exp2Op>(registry, "~tl.exp2 libdevice.exp2");
  addMath<math::ExpM1Op>(registry, "libdevice.expm1");
  addMath<math::LogOp>(registry, "tl.log libdevice.log ~libdevice.fast_logf");
  addMath<math::Log2Op>(registry, "tl.log2 libdevice.log2 ~libdevice.fast_log2f");
  addMath<math::Log10Op>(registry, "libdevice.log10 ~libdevice.fast_log10f");
  addMath<math::Log1pOp>(registry, "libdevice.log1p");
  addMath<math::SqrtOp>(registry, "~tl.sqrt tl.sqrt_rn libdevice.sqrt");
  addMath<math::RsqrtOp>(registry, "~tl.rsqrt libdevice.rsqrt libdevice.rsqrt_rn");
  addMath<math::CbrtOp>(registry, "libdevice.cbrt");
  addMath<math::SinOp>(registry, "tl.sin libdevice.sin ~libdevice.fast_sinf");
  addMath<math::CosOp>(registry, "tl.cos libdevice.cos ~libdevice.fast_cosf");
  addMath<math::TanOp>(registry, "libdevice.tan ~libdevice.fast_tanf");
  addMath<math::AsinOp>(registry, "libdevice.asin");
  addMath<math::AcosOp>(registry, "libdevice.acos");
  addMath<math::AtanOp>(registry, "libdevice.atan");
  addMath<math::SinhOp>(registry, "libdevice.sinh");
  addMath<math::CoshOp>(registry, "libdevice.cosh");
  addMath<math::TanhOp>(registry, "libdevice.tanh ~libdevice.fast_tanhf");
  addMath<math::AsinhOp>(registry, "libdevice.asinh");
  addMath<math::AcoshOp>(registry, "libdevice.acosh");
  addMath<math::AtanhOp>(registry, "libdevice.atanh");
  addMath<math::ErfOp>(registry, "tl.erf libdevice.erf");
  addMath<math::ErfcOp>(registry, "libdevice.erfc");
  addMath<math::FloorOp>(registry, "tl.floor libdevice.floor");
  addMath<math::CeilOp>(registry, "tl.ceil libdevice.ceil");
  addMath<math::TruncOp>(registry, "libdevice.trunc");
  addMath<math::RoundOp>(registry, "libdevice.round");
  addMath<math::RoundEvenOp>(registry, "libdevice.rint libdevice.nearbyint");
  addMath<math::Atan2Op>(registry, "libdevice.atan2", "x y");
  addMath<math::PowFOp>(registry, "libdevice.pow ~libdevice.fast_powf", "x y");
  addMath<math::CopySignOp>(registry, "libdevice.copysign", "x y");
  addMath<arith::RemFOp>(registry, "libdevice.fmod", "x y");
  addMath<arith::DivFOp>(registry, "tl.div_rn ~libdevice.fast_dividef", "x y");
  addMath<math::FmaOp>(registry, "tl.fma libdevice.fma", "x y z");
}

static Object absolute(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor x = call.tensor("x");
  if (x.type.isPointer)
    call.rejectArgument("x", "a number");
  if (x.type.isFloat8())
    return tiles.bitcast(buildBinary(tiles, Operator::BitAnd, tiles.bitcast(x, U8), 0x7f), x.type);
  if (x.type.isUnsigned())
    return x;
  return Tensor{x.type.isFloat() ? Value(math::AbsFOp::create(tiles, x.ir))
                                 : Value(math::AbsIOp::create(tiles, x.ir)),
                x.type};
}

template <typename CountOp>
static Object countBits(Call &call) {
  Tensor x = call.tensor("x");
  if (!x.type.isInteger() || x.type.bits() < 32)
    call.rejectArgument("x", "an integer of 32 or 64 bits");
  return call.tiles().cast(Tensor{CountOp::create(call.tiles(), x.ir), x.type}, I32);
}

void addElementwiseBuiltins(Registry &registry) {
  addMathFunctions(registry);
  registry.addFunction("tl.abs", "x", absolute);
  registry.addFunction("libdevice.abs", "x", absolute);
  registry.addFunction("libdevice.clz", "x", countBits<math::CountLeadingZerosOp>);
  registry.addFunction("libdevice.popc", "x", countBits<math::CtPopOp>);

  registry.addFunction("tl.where", "condition x y", [](Call &call) {
    return buildSelect(call.tiles(), call.tensor("condition"), call["x"], call["y"]);
  });
  for (Operator op : {Operator::And, Operator::Or})
    registry.addFunction("tensor.logical_" + spelling(op), "self other", [=](Call &call) {
      return buildLogical(call.tiles(), op, call.tensor("self"), call.tensor("other"));
    });
  registry.add("tl.PropagateNan.NONE", false);
  registry.add("tl.PropagateNan.ALL", true);
  for (Extreme which : {Extreme::Minimum, Extreme::Maximum})
    registry.addFunction(which == Extreme::Minimum ? "tl.minimum" : "tl.maximum",
                         "x y propagate_nan?", [=](Call &call) {
                           return buildExtreme(call.tiles(), which, call["x"], call["y"],
                                               call.flag("propagate_nan"));
                         });
  registry.addFunction("tl.clamp", "x min max propagate_nan?", [](Call &call) {
    return buildClamp(call.tiles(), call["x"], call["min"], call["max"],
                      call.flag("propagate_nan"));
  });
}

} // namespace ridge::frontend
