#include "lib/analysis/Nesting.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/FastPathPlan.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/planning/WholeNumbers.h"
#include "lib/cpu/transforms/BatchPrograms.h"
#include "lib/cpu/transforms/MatrixAndVector.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/cpu/transforms/Reindexer.h"
#include "lib/transforms/CarryOffsets.h"
#include "lib/transforms/ModuleOptions.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_RAISEDOTS
#include "lib/cpu/Passes.h.inc"

/// So many programs repay copying the vector that they share.
static constexpr int64_t kBatchedRows = 1024;

/// Whether a tile of f32 is computed from the fields of packed words.
static bool isUnpacked(Value tile) {
  LoadOp words = getElementTypeOrSelf(tile).isF32() ? findWords(tile) : LoadOp();
  if (!words)
    return false;
  for (SmallVector<Operation *> users(words->getUsers()); !users.empty();) {
    Operation *user = users.pop_back_val();
    if (isa<arith::ShRSIOp, arith::ShRUIOp>(user))
      return true;
    if (isa<arith::ExtSIOp, arith::ExtUIOp, ReshapeOp, BroadcastOp, JoinOp>(user))
      llvm::append_range(users, user->getUsers());
  }
  return false;
}

static SmallVector<ReduceOp> findSums(func::FuncOp kernel) {
  SmallVector<ReduceOp> sums;
  kernel.walk([&](ReduceOp reduce) {
    if (isSum(reduce))
      sums.push_back(reduce);
  });
  return sums;
}

//===----------------------------------------------------------------------===//
// One sum for all fields of a word
//===----------------------------------------------------------------------===//

/// A copy of `sum` before `user` that sums `products` along `axis`, if that can become a dot.
static Value copySum(ReduceOp sum, Value products, int axis, Type type, Operation *user) {
  if (!products)
    return {};
  auto copy = cast<ReduceOp>(OpBuilder(user).clone(*sum));
  copy->setOperand(0, products);
  copy.setAxis(axis);
  copy.getResult(0).setType(type);
  return MatrixAndVector::match(products, axis) ? copy.getResult(0) : Value();
}

/// `sum(sum(products, 2), 1)` is one sum over both axes, of which the last has a word's fields.
static void mergeAxes(ReduceOp outer) {
  auto inner = outer.getSources()[0].getDefiningOp<ReduceOp>();
  if (!inner || !isSum(inner) || !inner->hasOneUse() || !isUnpacked(inner.getSources()[0]))
    return;
  auto type = cast<RankedTensorType>(inner.getSources()[0].getType());
  int axis = outer.getAxis();
  if (type.getRank() != 3 ||
      (inner.getAxis() != outer.getAxis() + 1 && int(inner.getAxis()) != axis))
    return;
  SmallVector<int64_t> shape(type.getShape());
  shape[axis + 1] *= shape[axis];
  shape.erase(shape.begin() + axis);
  if (Value merged = copySum(outer, reindex(inner.getSources()[0], shape), axis,
                             outer.getResult(0).getType(), outer))
    outer.getResult(0).replaceAllUsesWith(merged);
}

/// What a tree of additions in one block adds up, zeros aside.
static SmallVector<Value> findTerms(Value total) {
  SmallVector<Value> terms;
  for (SmallVector<Value> pending{total}; !pending.empty();) {
    Value term = pending.pop_back_val();
    auto add = term.getDefiningOp<arith::AddFOp>();
    if (add && (term == total || (add->hasOneUse() && add->getBlock() == total.getParentBlock())))
      pending.append({add.getRhs(), add.getLhs()});
    else if (!isZeroTile(term))
      terms.push_back(term);
  }
  return terms;
}

/// One sum in place of those of several `products` that each take a field of the same words.
static Value sumInterleaved(ReduceOp sum, ArrayRef<Value> products, Operation *user) {
  auto isAlike = [&](Value each) {
    return each.getType() == products[0].getType() && findWords(each) == findWords(products[0]);
  };
  if (products.size() < 2 || getShape(products[0].getType()).size() != 2 ||
      !isUnpacked(products[0]) || !llvm::all_of(products, isAlike))
    return {};
  return copySum(sum, interleaveMatrices(products, sum.getAxis(), user), sum.getAxis(),
                 sum.getResult(0).getType(), user);
}

/// The sum that `term` is, and the factor that it may have.
static std::pair<ReduceOp, Value> matchScaledSum(Value term) {
  auto product = term.getDefiningOp<arith::MulFOp>();
  for (unsigned side : llvm::seq(product ? 2 : 1)) {
    auto sum = (product ? product->getOperand(side) : term).getDefiningOp<ReduceOp>();
    if (sum && isSum(sum) && sum->hasOneUse() && term.hasOneUse())
      return {sum, product ? product->getOperand(1 - side) : Value()};
  }
  return {};
}

/// `total + sum(a) * s + sum(b) * s` is `total + sum(interleave(a, b)) * s`.
static void mergeSums(arith::AddFOp last) {
  SmallVector<Value> products, others;
  ReduceOp first;
  Value factor;
  for (Value term : findTerms(last)) {
    auto [sum, own] = matchScaledSum(term);
    if (sum && !first)
      std::tie(first, factor) = {sum, own};
    if (sum && own == factor && sum.getAxis() == first.getAxis())
      products.push_back(sum.getSources()[0]);
    else
      others.push_back(term);
  }
  Value total = others.size() <= 1 ? sumInterleaved(first, products, last) : Value();
  if (!total)
    return;
  ImplicitLocOpBuilder builder(last.getLoc(), last);
  if (factor)
    total = arith::MulFOp::create(builder, total, factor);
  last.replaceAllUsesWith(others.empty() ? total
                                         : arith::AddFOp::create(builder, others[0], total));
}

static void mergeFields(func::FuncOp kernel) {
  for (ReduceOp sum : findSums(kernel)) {
    mergeAxes(sum);
    SmallVector<Value> terms = findTerms(sum.getSources()[0]);
    if (terms.size() == 1 && isUnpacked(terms[0]))
      sum->setOperand(0, terms[0]);
    else if (Value merged = sumInterleaved(sum, terms, sum))
      sum.getResult(0).replaceAllUsesWith(merged);
  }
  SmallVector<arith::AddFOp> totals;
  kernel.walk([&](arith::AddFOp add) {
    if (isTile(add) && !(add->hasOneUse() && isa<arith::AddFOp>(*add->user_begin())))
      totals.push_back(add);
  });
  llvm::for_each(totals, mergeSums);
}

//===----------------------------------------------------------------------===//
// Dots
//===----------------------------------------------------------------------===//

static Value makeRow(ImplicitLocOpBuilder &builder, Value tile) {
  auto type = cast<RankedTensorType>(tile.getType());
  return builder.createOrFold<ReshapeOp>(type.clone({1, type.getNumElements()}), tile);
}

/// `scalesOfSums` may be null.
static Value buildDot(ImplicitLocOpBuilder &builder, const MatrixAndVector &factors, unsigned axis,
                      Value scalesOfSums, Value accumulator) {
  Value row = makeRow(builder, factors.vector), matrix = factors.matrix;
  if (factors.scales)
    matrix = arith::MulFOp::create(builder, matrix, factors.scales);
  if (scalesOfSums) {
    SmallVector<int64_t> shape(getShape(matrix.getType()));
    shape[axis] = 1;
    auto type = cast<RankedTensorType>(matrix.getType());
    Value scales = builder.createOrFold<ReshapeOp>(type.clone(shape), scalesOfSums);
    matrix =
        arith::MulFOp::create(builder, matrix, builder.createOrFold<BroadcastOp>(type, scales));
  }
  if (axis == 1)
    matrix = builder.createOrFold<PermuteOp>(matrix, ArrayRef<int32_t>{1, 0});
  return DotOp::create(builder, row, matrix, accumulator, DotPrecision::IEEE);
}

/// Returns false unless the loop around `sum` does nothing with it but add it up.
static bool raiseAccumulation(ReduceOp sum, const MatrixAndVector &factors) {
  auto loop = dyn_cast<scf::ForOp>(sum->getParentOp());
  if (!loop || !sum->hasOneUse())
    return false;
  // The sums of quantised weights may be scaled before they are added.
  Value term = sum.getResult(0), scalesOfSums;
  if (auto scaled = dyn_cast<arith::MulFOp>(*term.user_begin());
      scaled && scaled->hasOneUse() && (factors.scales || isQuantised(factors.matrix))) {
    scalesOfSums = scaled->getOperand(scaled.getLhs() == term);
    term = scaled;
  }
  Operation *add = *term.user_begin();
  if (!isa<arith::AddFOp, arith::AddIOp>(add) || !add->hasOneUse())
    return false;
  auto carried = dyn_cast<BlockArgument>(add->getOperand(add->getOperand(0) == term));
  if (!carried || carried.getOwner() != loop.getBody() || !carried.hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried)->get() != add->getResult(0))
    return false;

  ImplicitLocOpBuilder builder(sum.getLoc(), loop);
  OpOperand &initial = *loop.getTiedLoopInit(carried);
  initial.set(makeRow(builder, initial.get()));
  Value total = loop.getTiedLoopResult(carried);
  Type line = total.getType();
  for (Value tile : {Value(carried), total})
    tile.setType(initial.get().getType());
  builder.setInsertionPointAfter(loop);
  auto restored = ReshapeOp::create(builder, line, total);
  total.replaceAllUsesExcept(restored, restored);

  builder.setInsertionPoint(add);
  add->getResult(0).replaceAllUsesWith(
      buildDot(builder, factors, sum.getAxis(), scalesOfSums, carried));
  add->erase();
  return true;
}

static bool raiseDot(ReduceOp sum) {
  std::optional<MatrixAndVector> factors =
      MatrixAndVector::match(sum.getSources()[0], sum.getAxis());
  if (!factors || raiseAccumulation(sum, *factors))
    return factors.has_value();
  // A nest is as quick for any other sum, unless it has to unpack its matrix.
  if (!isUnpacked(factors->matrix))
    return false;
  ImplicitLocOpBuilder builder(sum.getLoc(), sum);
  auto line = cast<RankedTensorType>(sum.getResult(0).getType());
  Value zeros = arith::ConstantOp::create(
      builder, builder.getZeroAttr(line.clone({1, line.getNumElements()})));
  sum.getResult(0).replaceAllUsesWith(
      ReshapeOp::create(builder, line, buildDot(builder, *factors, sum.getAxis(), {}, zeros)));
  return true;
}

/// Whether the mask of a dot's left operand shows it to have too few rows to gain from pairs.
static bool hasFewRows(DotOp dot) {
  constexpr int64_t kFewRows = 4;
  auto load = dot.getLhs().getDefiningOp<LoadOp>();
  auto isLow = [](arith::CmpIOp compare) {
    APInt limit;
    return compare.getPredicate() == arith::CmpIPredicate::slt &&
           matchPattern(compare.getRhs(), m_ConstantInt(&limit)) && limit.sle(kFewRows);
  };
  return dot.getM() <= kFewRows ||
         (load && llvm::any_of(findComparisons(load.getMask(), isTile), isLow));
}

/// `total + dot(x, w) * scales` is `dot(x, w * scales, total)`, whose loop can be streamed.
static void scaleWeights(DotOp dot) {
  auto scaled = dot->hasOneUse() ? dyn_cast<arith::MulFOp>(*dot->user_begin()) : nullptr;
  auto add =
      scaled && scaled->hasOneUse() ? dyn_cast<arith::AddFOp>(*scaled->user_begin()) : nullptr;
  Type element = getElementTypeOrSelf(dot.getRhs()), single = dot.getType().getElementType();
  if (!add || !isa<scf::ForOp>(dot->getParentOp()) || add->getBlock() != dot->getBlock() ||
      dot.getType().getRank() != 2 || dot.getM() > ThinDot::kMaxRows || !single.isF32() ||
      !isZeroTile(dot.getAccumulator()) || !getCodeOptions(dot).fusesMultiplyAdd ||
      !(element.isF32() || element.isF16() || (element.isBF16() && hasFewRows(dot))) ||
      getLargestWhole(dot.getRhs()) > std::ldexp(1, cast<FloatType>(element).getFPMantissaWidth()))
    return;
  auto scales = scaled->getOperand(scaled.getLhs() == dot).getDefiningOp<BroadcastOp>();
  if (!scales || scales.getSource().getType().getDimSize(0) > 1)
    return;
  ImplicitLocOpBuilder builder(dot.getLoc(), add);
  auto widen = [&](Value tile) -> Value {
    Type type = withElementType(tile.getType(), single);
    return type == tile.getType() ? tile : arith::ExtFOp::create(builder, type, tile);
  };
  Type type = withElementType(dot.getRhs().getType(), single);
  auto convert = dot.getRhs().getDefiningOp<arith::SIToFPOp>();
  Value weights = arith::MulFOp::create(
      builder,
      convert ? arith::SIToFPOp::create(builder, type, convert.getIn()) : widen(dot.getRhs()),
      builder.createOrFold<BroadcastOp>(type, scales.getSource()));
  add.replaceAllUsesWith(DotOp::create(builder, widen(dot.getLhs()), weights,
                                       add->getOperand(add.getLhs() == scaled), DotPrecision::IEEE)
                             .getResult());
}

static void removeDeadCode(func::FuncOp kernel) {
  IRRewriter rewriter(kernel.getContext());
  (void)runRegionDCE(rewriter, kernel->getRegions());
}

/// Returns whether all sums of matrices have become dots.
static bool raiseDots(func::FuncOp kernel, bool hasWords) {
  if (hasWords) {
    mergeFields(kernel);
    removeDeadCode(kernel);
  }
  bool areAllRaised = true;
  for (ReduceOp sum : findSums(kernel))
    areAllRaised &= raiseDot(sum) || getShape(sum.getSources()[0].getType()).size() == 1;
  removeDeadCode(kernel);
  return areAllRaised;
}

/// Makes a matrix of the rows that programs sum, if the dots then leave no such tile to be stored.
static bool raiseAcrossPrograms(func::FuncOp kernel, unsigned axis, int64_t width) {
  Region before;
  IRMapping copies;
  kernel.getBody().cloneInto(&before, copies);
  DictionaryAttr attributes = kernel->getAttrDictionary();
  if (!batchPrograms(kernel, axis, width))
    return false;
  auto carriesRows = [](scf::ForOp loop) {
    return llvm::any_of(
               loop.getResultTypes(),
               [](Type type) { return getShape(type).size() > 1 && getShape(type)[0] > 1; })
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (raiseDots(kernel, /*hasWords=*/true) && containsOp<DotOp>(kernel) &&
      !kernel.walk(carriesRows).wasInterrupted())
    return true;
  kernel.getBody().takeBody(before);
  kernel->setAttrs(attributes);
  return false;
}

namespace {

struct RaiseDots : impl::RaiseDotsBase<RaiseDots> {
  using RaiseDotsBase::RaiseDotsBase;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    kernel.walk(scaleWeights);
    bool hasWords = false, sumsRows = false;
    for (ReduceOp sum : findSums(kernel)) {
      bool unpacks = isUnpacked(sum.getSources()[0]);
      hasWords |= unpacks;
      sumsRows |= unpacks && !isTile(sum.getResult(0));
    }
    // A tile that a loop carries could not be computed anew.
    if (hasWords)
      kernel.walk([](scf::ForOp loop) { carryOffsets(loop); });
    // Merging the sums of a word's fields lengthens the rows, which may leave room for fewer.
    for (int64_t width : {kBatchedRows, kBatchedRows / kMaxFields})
      for (unsigned axis : llvm::seq(sumsRows && batchesPrograms ? 3 : 0))
        if (raiseAcrossPrograms(kernel, axis, width))
          return;
    raiseDots(kernel, hasWords);
  }
};

} // namespace

} // namespace ridge::cpu
