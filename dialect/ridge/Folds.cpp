// Folds and canonicalisations. Those that look through an op decline on tiles with an encoding:
// they could join layouts that the op in between does not relate.

#include "dialect/ridge/Ops.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ridge {

static bool hasEncoding(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile && tile.getEncoding();
}

// arange : tensor<1xi32> -> dense<0>
OpFoldResult ArangeOp::fold(FoldAdaptor) {
  return getType().getNumElements() == 1 ? DenseElementsAttr::get(getType(), 0) : OpFoldResult();
}

// splat(c) -> dense<c>
OpFoldResult SplatOp::fold(FoldAdaptor adaptor) {
  if (!isa_and_present<IntegerAttr, FloatAttr>(adaptor.getSource()))
    return {};
  return DenseElementsAttr::get(getType(), adaptor.getSource());
}

// op(dense<c>) -> dense<c>;  op(x) -> x if the type stays;  op(op(x)) -> op(x)
template <typename ShapeOp>
static OpFoldResult foldShapeOp(ShapeOp op, Attribute source) {
  if (auto constant = dyn_cast_if_present<SplatElementsAttr>(source))
    return constant.resizeSplat(op.getType());
  if (op.getSource().getType() == op.getType())
    return op.getSource();
  auto inner = op.getSource().template getDefiningOp<ShapeOp>();
  if (!inner || hasEncoding(op.getType()))
    return {};
  op.getSourceMutable().assign(inner.getSource());
  return op.getResult();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  return foldShapeOp(*this, adaptor.getSource());
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  return foldShapeOp(*this, adaptor.getSource());
}

// As for the other shape ops, with the two orders composed.
OpFoldResult PermuteOp::fold(FoldAdaptor adaptor) {
  if (auto constant = dyn_cast_if_present<SplatElementsAttr>(adaptor.getSource()))
    return constant.resizeSplat(getType());
  if (llvm::is_sorted(getOrder()) && getSource().getType() == getType())
    return getSource();
  auto inner = getSource().getDefiningOp<PermuteOp>();
  if (!inner || hasEncoding(getType()))
    return {};
  setOrder(llvm::map_to_vector(getOrder(), [&](int32_t axis) { return inner.getOrder()[axis]; }));
  getSourceMutable().assign(inner.getSource());
  return getResult();
}

// split(join(a, b)) -> a, b
LogicalResult SplitOp::fold(FoldAdaptor, SmallVectorImpl<OpFoldResult> &results) {
  auto join = getSource().getDefiningOp<JoinOp>();
  if (!join || join.getFirst().getType() != getFirst().getType())
    return failure();
  results.append({join.getFirst(), join.getSecond()});
  return success();
}

// addptr(p, 0) -> p
OpFoldResult AddPtrOp::fold(FoldAdaptor) {
  return matchPattern(getOffset(), m_Zero()) ? getPointer() : OpFoldResult();
}

// ptr_cast(p) -> p if the type stays;  ptr_cast(ptr_cast(p)) -> ptr_cast(p)
OpFoldResult PtrCastOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType())
    return getSource();
  auto inner = getSource().getDefiningOp<PtrCastOp>();
  if (!inner)
    return {};
  getSourceMutable().assign(inner.getSource());
  return getResult();
}

static bool isAllZeroBits(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

// load p if true -> load p;  load p else 0 -> load p;  load p if false else x -> x
LogicalResult LoadOp::canonicalize(LoadOp op, PatternRewriter &rewriter) {
  Value mask = op.getMask(), other = op.getOther();
  if (mask && matchPattern(mask, m_Zero())) {
    rewriter.replaceOp(op, other ? other
                                 : arith::ConstantOp::create(rewriter, op.getLoc(),
                                                             rewriter.getZeroAttr(op.getType())));
    return success();
  }
  if (mask && matchPattern(mask, m_One())) {
    rewriter.modifyOpInPlace(op, [&] { op.getMaskMutable().clear(); });
    return success();
  }
  bool readsEverything = !mask && !isa<ViewType>(op.getAddress().getType());
  if (!other || !(readsEverything || isAllZeroBits(other)))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getOtherMutable().clear(); });
  return success();
}

// store p, x if true -> store p, x;  store p, x if false -> nothing
LogicalResult StoreOp::canonicalize(StoreOp op, PatternRewriter &rewriter) {
  if (op.getMask() && matchPattern(op.getMask(), m_Zero()))
    rewriter.eraseOp(op);
  else if (op.getMask() && matchPattern(op.getMask(), m_One()))
    rewriter.modifyOpInPlace(op, [&] { op.getMaskMutable().clear(); });
  else
    return failure();
  return success();
}

// broadcast(splat(x)) -> splat(x), and likewise for reshape and permute
template <typename ShapeOp>
static LogicalResult foldShapeOfSplat(ShapeOp op, PatternRewriter &rewriter) {
  auto splat = op.getSource().template getDefiningOp<SplatOp>();
  if (!splat)
    return failure();
  rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), splat.getSource());
  return success();
}

namespace {

// f(splat(a), splat(b)) -> splat(f(a, b))
struct ElementwiseOfSplats : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  static bool isUniform(Value value) {
    SplatElementsAttr constant;
    return !isa<ShapedType>(value.getType()) || value.getDefiningOp<SplatOp>() ||
           matchPattern(value, m_Constant(&constant));
  }

  static Value getScalar(Value value, PatternRewriter &rewriter) {
    if (auto splat = value.getDefiningOp<SplatOp>())
      return splat.getSource();
    if (SplatElementsAttr constant; matchPattern(value, m_Constant(&constant)))
      return arith::ConstantOp::create(rewriter, value.getLoc(),
                                       constant.getSplatValue<TypedAttr>());
    return value;
  }

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    // An assume's promises are per axis, so they do not carry over to a scalar.
    if (op->getNumResults() == 0 || !hasTileShape(op->getResult(0).getType()) ||
        isa<AssumeOp>(op) || !llvm::all_of(op->getOperands(), isUniform))
      return failure();
    auto scalars = llvm::map_to_vector(op->getOperands(),
                                       [&](Value operand) { return getScalar(operand, rewriter); });
    Operation *scalarOp = op->clone();
    scalarOp->setOperands(scalars);
    for (Value result : scalarOp->getResults())
      result.setType(getElementTypeOrSelf(result));
    rewriter.insert(scalarOp);
    SmallVector<Value> tiles;
    for (auto [type, scalar] : llvm::zip_equal(op->getResultTypes(), scalarOp->getResults()))
      tiles.push_back(SplatOp::create(rewriter, op->getLoc(), type, scalar));
    rewriter.replaceOp(op, tiles);
    return success();
  }
};

} // namespace

// x + dot(a, b, 0) -> dot(a, b, x). This changes the order of rounding, as any dot may. Not for
// 8-bit floats: their dots may drop bits of the sum, and the separate addition is the usual cure.
template <typename AddOp>
static LogicalResult addIntoAccumulator(AddOp add, PatternRewriter &rewriter) {
  for (unsigned side : {1, 0}) {
    auto dot = add->getOperand(side).template getDefiningOp<DotOp>();
    if (!dot || !dot->hasOneUse() || dot->getBlock() != add->getBlock() ||
        !isAllZeroBits(dot.getAccumulator()) || isFloat8(dot.getLhs().getType()))
      continue;
    auto sum = cast<DotOp>(rewriter.clone(*dot));
    sum.getAccumulatorMutable().set(add->getOperand(1 - side));
    rewriter.replaceOp(add, sum);
    return success();
  }
  return failure();
}

void RidgeDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add(foldShapeOfSplat<BroadcastOp>);
  patterns.add(foldShapeOfSplat<ReshapeOp>);
  patterns.add(foldShapeOfSplat<PermuteOp>);
  patterns.add<ElementwiseOfSplats>(getContext());
  patterns.add(addIntoAccumulator<arith::AddFOp>);
  patterns.add(addIntoAccumulator<arith::AddIOp>);
}

} // namespace ridge
