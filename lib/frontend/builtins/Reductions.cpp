// Ops that combine elements: reductions, scans and matrix products.

#include "dialect/ridge/DotAttributes.h"
#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Combiners.h"
#include "lib/frontend/evaluator/Evaluator.h"

using namespace mlir;

namespace ridge::frontend {

using enum ElementType;

//===----------------------------------------------------------------------===//
// Reductions and scans
//===----------------------------------------------------------------------===//

/// The IR would take the bits of a `float8e4b15` for another type's, so it is combined as fp16.
static Tensor getOperand(TileBuilder &tiles, Tensor value) {
  return value.type.isFloat() && value.type.bias ? tiles.cast(value, F16) : value;
}

static SmallVector<Tensor> getSources(Call &call) {
  // Only the user's own combine function can make sense of pointers.
  const auto *function = call["combine_fn"].getHost<ParsedFunction>();
  bool takesPointers = function && !function->source().isLibrary();
  SmallVector<Tensor> sources;
  for (const Object &item : call.items("input")) {
    sources.push_back(getOperand(call.tiles(), call.tiles().materialise(item)));
    if (sources.back().type.isPointer && !takesPointers)
      reject("cannot combine {0}; tl.load reads what pointers point to", item.describe());
    if (sources.back().shape() != sources.front().shape())
      reject("the inputs of {0} must have one shape, not {1} and {2}", call.name(),
             toString(sources.front().shape()), toString(sources.back().shape()));
  }
  if (sources.empty())
    call.rejectArgument("input", "a tensor or a tuple of them");
  return sources;
}

/// Runs the user's function on scalars, and returns the block that it fills.
static Block *traceCombiner(Call &call, ArrayRef<Tensor> sources) {
  TileBuilder &tiles = call.tiles();
  OpBuilder::InsertPoint outside = tiles.saveInsertionPoint();
  Block *block = tiles.openBlock();
  std::vector<Object> operands;
  for (size_t i = 0; i < 2 * sources.size(); ++i) {
    DType type = sources[i % sources.size()].type;
    operands.emplace_back(Tensor{block->addArgument(tiles.lower(type), tiles.getLoc()), type});
  }
  Object expected = Object::ofTuple(ArrayRef(operands).take_front(sources.size()));
  Object result = call.evaluator.call(call["combine_fn"], {operands});
  if (!result.getItems())
    result = Object::ofTuple({result});

  // A combiner may return a literal, or compute in a wider float than it was given.
  std::vector<Object> &items = result.getIf<Aggregate>()->items;
  for (auto [item, source] : llvm::zip(items, sources))
    if (item.isNumber() ||
        (item.is<Tensor>() && item.getIf<Tensor>()->type.isFloat() && source.type.isFloat()))
      item = tiles.cast(item, source.type);
  if (!result.hasSameTypeAs(expected))
    reject("{0} must return {1}, like its inputs, not {2}", call.role("combine_fn"), expected.str(),
           result.str());
  YieldOp::create(
      tiles, llvm::map_to_vector(items, [](Object &item) { return item.getIf<Tensor>()->ir; }));
  tiles.restoreInsertionPoint(outside);

  // Devices run a combiner on single elements, any number of times and in any order.
  if (!makeScalarCode(*block))
    reject("{0} can only compute with scalars; it cannot use tiles, write memory or synchronise",
           call.role("combine_fn"));
  // Any thread may make its loads, so they must wait for the program's earlier stores.
  if (contains<LoadOp>(*block))
    BarrierOp::create(tiles);
  widenSums(*block);
  return block;
}

/// Builds a `ReduceOp` or a `ScanOp` with the call's combine function. Its results get `shape`.
template <typename CombiningOp, typename... Attributes>
static Object combine(Call &call, ArrayRef<Tensor> sources, ArrayRef<int64_t> shape,
                      Attributes... attributes) {
  TileBuilder &tiles = call.tiles();
  Block *combiner = traceCombiner(call, sources);
  // The combiner may have been widened to fp32.
  SmallVector<Value> operands;
  for (auto [source, type] : llvm::zip(sources, combiner->getArgumentTypes()))
    operands.push_back(type.isF32() ? tiles.cast(source, F32).ir : source.ir);
  auto op = CombiningOp::create(tiles, ValueRange(operands), attributes...);
  // Later stores must wait for the combiner's loads.
  if (contains<LoadOp>(*combiner))
    BarrierOp::create(tiles);
  tiles.closeBlock(combiner, op.getCombiner());

  std::vector<Object> results;
  for (auto [value, source] : llvm::zip_equal(op.getResults(), sources)) {
    Tensor result{value, getElementTypeOrSelf(value).isF32() ? F32 : source.type};
    results.emplace_back(tiles.reshape(tiles.cast(result, source.type), shape));
  }
  return call["input"].getItems() ? Object::ofTuple(std::move(results)) : results.front();
}

static Object reduce(Call &call) {
  SmallVector<Tensor> sources = getSources(call);
  Shape shape(sources[0].shape());
  int axis = 0;
  if (call.has("axis")) {
    axis = call.axis("axis", shape.size());
    shape[axis] = 1;
    if (!call.flag("keep_dims"))
      shape.erase(shape.begin() + axis);
  } else {
    for (Tensor &source : sources)
      source = call.tiles().reshape(source, ShapedType::getNumElements(shape));
    shape.assign(call.flag("keep_dims") ? shape.size() : 0, 1);
  }
  return combine<ReduceOp>(call, sources, shape, axis);
}

static Object scan(Call &call) {
  SmallVector<Tensor> sources = getSources(call);
  int axis = call.axis("axis", sources[0].rank());
  return combine<ScanOp>(call, sources, sources[0].shape(), axis, call.flag("reverse"));
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

static Shape getProductShape(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  if (a.size() < 2 || a.size() != b.size())
    reject("tl.dot needs two matrices, or two batches of them, not the shapes {0} and {1}",
           toString(a), toString(b));
  if (a.back() != b.end()[-2])
    reject("tl.dot cannot multiply {0} by {1}: the inner sizes, {2} and {3}, differ{4}",
           toString(a), toString(b), a.back(), b.end()[-2],
           a.back() == b.back() ? "; transpose the second operand with tl.trans" : "");
  if (a.drop_back(2) != b.drop_back(2))
    reject("tl.dot cannot multiply {0} by {1}: the batch sizes differ", toString(a), toString(b));
  Shape shape(a);
  shape.back() = b.back();
  checkShape(shape);
  return shape;
}

static DType getAccumulatorType(Call &call, DType operand) {
  if (operand != I8 && !operand.isFloat())
    reject("tl.dot needs floats or int8, not {0}; convert with .to()", operand.str());
  std::optional<DType> wanted;
  if (call.has("out_dtype"))
    wanted = call.type("out_dtype");
  if (wanted == DType(BF16))
    reject("tl.dot cannot accumulate in bf16; use fp32 and convert the result with .to()");
  if (!wanted && call.has("acc"))
    wanted = call.tensor("acc").type;
  if (wanted == DType(F16) && (operand == F16 || operand.isFloat8()))
    return F16;
  return operand == I8 ? I32 : operand == F64 ? F64 : F32;
}

/// The schemes other than tf32 and ieee approximate fp32 with several tensor-core products.
static StringRef getScheme(Call &call) {
  static constexpr std::array<StringRef, 5> kSchemes = {"tf32", "ieee", "tf32x3", "bf16x3",
                                                        "bf16x6"};
  if (call.has("input_precision") && call.has("allow_tf32"))
    reject("tl.dot takes input_precision or allow_tf32, not both");
  StringRef scheme = kSchemes[call.choice("input_precision", kSchemes)];
  return call.has("allow_tf32") && !call.flag("allow_tf32") ? "ieee" : scheme;
}

/// Returns `x` rounded to tf32, and the rest. That is NaN if `x` is not finite.
static std::array<Value, 2> splitForTF32(TileBuilder &tiles, Value x) {
  constexpr int kDroppedBits = 13;
  auto words = cast<RankedTensorType>(x.getType()).clone(tiles.getI32Type());
  auto word = [&](int32_t value) {
    return arith::ConstantOp::create(tiles, DenseElementsAttr::get(words, value));
  };
  Value bits = arith::BitcastOp::create(tiles, words, x);
  bits = arith::AddIOp::create(tiles, bits, word(1 << (kDroppedBits - 1)));
  bits = arith::AndIOp::create(tiles, bits, word(-(1 << kDroppedBits)));
  // Rounding would carry the largest numbers to infinity, and a NaN into its sign.
  Value limit = arith::ConstantOp::create(
      tiles, DenseElementsAttr::get(cast<ShapedType>(x.getType()), 0x1.ffep127F));
  Value rounds = arith::CmpFOp::create(tiles, arith::CmpFPredicate::OLT,
                                       math::AbsFOp::create(tiles, x), limit);
  Value high =
      arith::SelectOp::create(tiles, rounds, arith::BitcastOp::create(tiles, x.getType(), bits), x);
  return {high, arith::SubFOp::create(tiles, x, high)};
}

/// Three products in tf32 leave out only that of the two rests. The sum is added last, since the
/// tensor cores do not round to nearest.
static Value multiplyInTF32x3(TileBuilder &tiles, Value lhs, Value rhs, Value sum) {
  auto multiply = [&](Value a, Value b, Value start) -> Value {
    auto product = DotOp::create(tiles, sum.getType(), a, b, start, DotPrecision::TF32);
    product->setDiscardableAttr(kAsksForTF32AttrName, tiles.getUnitAttr());
    return product;
  };
  auto [a, restOfA] = splitForTF32(tiles, lhs);
  auto [b, restOfB] = splitForTF32(tiles, rhs);
  Value zero = arith::ConstantOp::create(tiles, tiles.getZeroAttr(sum.getType()));
  Value small = multiply(a, restOfB, multiply(restOfA, b, zero));
  // Where an operand is infinite, the main product alone has the right result.
  Value isNumber = arith::CmpFOp::create(tiles, arith::CmpFPredicate::ORD, small, small);
  return arith::AddFOp::create(
      tiles, sum, multiply(a, b, arith::SelectOp::create(tiles, isNumber, small, zero)));
}

static Object dot(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor a = getOperand(tiles, call.tensor("input")), b = getOperand(tiles, call.tensor("other"));
  Shape shape = getProductShape(a.shape(), b.shape());
  bool isFloat8 = a.type.isFloat8() && b.type.isFloat8();
  if (a.type != b.type && !isFloat8)
    reject("the operands of tl.dot must have one type, not {0} and {1}; convert one with .to()",
           a.type.str(), b.type.str());
  DType type = getAccumulatorType(call, a.type);
  Tensor sum = call.has("acc") ? call.tensor("acc") : tiles.constant(0, type, shape);
  if (sum.type != type || sum.shape() != ArrayRef(shape))
    call.rejectArgument("acc", type.str() + toString(shape) + ", like the product");

  auto mergeBatches = [&](Tensor tile) {
    ArrayRef<int64_t> sides = tile.shape();
    if (sides.size() <= 3)
      return tile.ir;
    return tiles
        .reshape(tile,
                 {ShapedType::getNumElements(sides.drop_back(2)), sides.end()[-2], sides.back()})
        .ir;
  };
  // Sums of 8-bit floats may lose bits, and the caller can limit how many products go into one.
  int64_t depth = a.shape().back();
  std::optional<int64_t> limit;
  if (isFloat8 && call.has("max_num_imprecise_acc"))
    limit = call.integer("max_num_imprecise_acc");
  if (limit && (*limit < 0 || *limit > depth))
    call.rejectArgument("max_num_imprecise_acc", "from 0 to the dot's K, " + Twine(depth));

  StringRef scheme = getScheme(call);
  // Full precision is at least as accurate as any scheme, and tf32x3 as bf16x3.
  if (a.type == F32 && scheme.contains('x') && call.evaluator.platform().askTarget().isCuda()) {
    if (scheme.ends_with("x3")) {
      Value lhs = mergeBatches(a), rhs = mergeBatches(b);
      return tiles.reshape({multiplyInTF32x3(tiles, lhs, rhs, mergeBatches(sum)), type}, shape);
    }
    emitRemark(tiles.getLoc()) << "input_precision='" << scheme
                               << "' is computed as 'ieee', without tensor cores";
  }

  auto addProductTo = [&](Tensor start) {
    Value lhs = mergeBatches(a), rhs = mergeBatches(b), accumulator = mergeBatches(start);
    auto product =
        DotOp::create(tiles, accumulator.getType(), lhs, rhs, accumulator,
                      a.type == F32 && scheme == "tf32" ? DotPrecision::TF32 : DotPrecision::IEEE);
    if (product.getPrecision() == DotPrecision::TF32 &&
        (call.has("input_precision") || call.has("allow_tf32")))
      product->setDiscardableAttr(kAsksForTF32AttrName, tiles.getUnitAttr());
    if (limit && *limit < depth)
      setImpreciseDepth(product, llvm::alignDown(*limit, kFloat8Step));
    return tiles.reshape({product.getResult(), type}, shape);
  };

  if (limit == depth) {
    Tensor product = addProductTo(tiles.constant(0, type, shape));
    return Tensor{arith::AddFOp::create(tiles, sum.ir, product.ir), type};
  }
  if (limit && *limit < kFloat8Step) {
    a = tiles.cast(a, F16);
    b = tiles.cast(b, F16);
  }
  return addProductTo(sum);
}

/// For `tl.dot_scaled`, which has checked the shapes.
static Object markMicroscaled(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor decoded = call.tensor("decoded"), scales = call.tensor("scales");
  if (getElementBytes(scales.ir.getType()) != 1 || (scales.type.isFloat() && scales.type != F8E4M3))
    return decoded;
  std::array<Type, 3> formats = {tiles.getType<Float8E4M3FNType>(), tiles.getType<Float8E5M2Type>(),
                                 tiles.getType<Float4E2M1FNType>()};
  unsigned axis = call.axis("axis", decoded.rank());
  return Tensor{MicroscaledOp::create(tiles, decoded.ir.getType(), call.tensor("codes").ir,
                                      scales.ir, decoded.ir,
                                      formats[call.choice("format", {"e4m3", "e5m2", "e2m1"})],
                                      decoded.shape()[axis] / scales.shape().back(), axis),
                decoded.type};
}

void addReductionBuiltins(Registry &registry) {
  registry.addFunction("tl._microscaled", "decoded codes scales format axis", markMicroscaled);
  registry.addFunction("tl.reduce", "input axis combine_fn keep_dims?", reduce);
  registry.addFunction("tl.associative_scan", "input axis combine_fn reverse?", scan);
  registry.addFunction(
      "tl.dot", "input other acc? input_precision? allow_tf32? max_num_imprecise_acc? out_dtype?",
      dot);
}

} // namespace ridge::frontend
