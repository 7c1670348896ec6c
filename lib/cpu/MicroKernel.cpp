#include "lib/cpu/MicroKernel.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;

namespace ridge::cpu {

/// More would fill the queue of outstanding misses, and stall the loads that are needed now.
static constexpr int64_t kMaxPrefetchesPerChunk = 24;

namespace {

class BandEmitter {
public:
  BandEmitter(const MicroKernel &kernel, LLVM::LLVMFuncOp function, int64_t rows)
      : kernel(kernel), plan(kernel.plan), dot(kernel.dot), code(function), rows(rows),
        element(dot.getType().getElementType()), steps(dot.getK() / plan.productsPerStep),
        chunk(std::min(steps, kCacheLineBytes / getElementBytes(element))),
        streams(kernel.streams) {
    auto next = function.args_begin();
    band = {*next++, *next++, *next++, *next++, *next++, *next++};
    overwrites = *next++;
    if (std::optional<int64_t> known = getConstantIntValue(kernel.overwrites))
      overwrites = code.boolean(*known);
    for (Stream &stream : streams) {
      stream.start = *next++;
      stream.rowStride = *next++;
    }
  }

  void emit() {
    for (int64_t row : llvm::seq(rows))
      lhsRows.push_back(getRow(row));
    // Single vectors finish a ragged row, unless a whole block would do no more work.
    Value wholeEnd = code.roundDown(code.add(band.width, plan.lanes - 1), plan.columns());
    Values cursor = code.loop(0, wholeEnd, plan.columns(), band.cursor,
                              [&](Value column, const Values &carried) {
                                return Values{emitBlock(column, plan.vectors, carried[0])};
                              });
    if (plan.vectors > 1 && kernel.isRagged)
      code.forEach(wholeEnd, band.width, plan.lanes,
                   [&](Value column) { emitBlock(column, 1, {}); });
    LLVM::ReturnOp::create(code, cursor);
  }

private:
  Value getRow(int64_t row) {
    Type address = code.getI64Type();
    return code.toPointer(code.load(code.advance(band.rowTable, address, row), address));
  }

  /// Prefetches only if there is a cursor, and returns the new one.
  Value emitBlock(Value column, int64_t vectors, Value cursor) {
    Value corner = code.advance(band.result, element, column);
    auto forEachVector = [&](function_ref<void(int64_t, Value)> visit) {
      for (int64_t i : llvm::seq(rows * vectors))
        visit(i,
              code.advance(corner, element, i / vectors * dot.getN() + i % vectors * plan.lanes));
    };
    if (kernel.prefetchesResult)
      forEachVector([&](int64_t i, Value pointer) {
        if (i % vectors * plan.lanes * getElementBytes(element) % kCacheLineBytes == 0)
          code.prefetch(pointer, 1);
      });

    Value panelStart = code.mul(code.roundDown(column, plan.columns()), steps);
    Value panel = code.advance(band.rhs, element,
                               code.add(panelStart, code.bitAnd(column, plan.columns() - 1)));
    Values sums(rows * vectors, code.splat(code.constant(element, 0), plan.lanes));
    if (cursor && (kernel.prefetchesRows || !streams.empty())) {
      sums.push_back(cursor);
      sums = code.loop(0, band.depth, chunk, sums, [&](Value first, Values carried) {
        Value next = prefetchAhead(first, carried.pop_back_val());
        carried = emitSteps(panel, first, code.min(code.add(first, chunk), band.depth), carried);
        carried.push_back(next);
        return carried;
      });
      cursor = sums.pop_back_val();
    } else {
      sums = emitSteps(panel, code.index(0), band.depth, sums);
    }

    auto addAccumulator = [&] {
      Values totals;
      forEachVector([&](int64_t i, Value pointer) {
        totals.push_back(code.add(code.load(pointer, element, plan.lanes), sums[i]));
      });
      return totals;
    };
    Values totals = code.branch(overwrites, [&] { return sums; }, addAccumulator);
    forEachVector([&](int64_t i, Value pointer) { code.store(pointer, totals[i]); });
    return cursor;
  }

  Values emitSteps(Value panel, Value begin, Value end, const Values &initial) {
    int64_t vectors = initial.size() / rows;
    ArrayRef<TileFormat::Axis> axes = plan.lhs.format.axes;
    int64_t lhsStep = plan.isLhsTransposed ? axes[axes.size() - 2].inner : 1;
    return code.loop(begin, end, 1, initial, [&](Value step, Values sums) {
      Value rhsRow = code.advance(panel, element, code.mul(step, plan.columns()));
      Values factors;
      for (int64_t vector : llvm::seq(vectors))
        factors.push_back(
            code.load(code.advance(rhsRow, element, vector * plan.lanes), element, plan.lanes));
      for (auto [row, pointer] : llvm::enumerate(lhsRows)) {
        Value scalar = code.load(code.advance(pointer, element, code.mul(step, lhsStep)), element);
        Value scale = code.splat(scalar, plan.lanes);
        for (auto [vector, factor] : llvm::enumerate(factors))
          sums[row * vectors + vector] = multiplyAdd(scale, factor, sums[row * vectors + vector]);
      }
      return sums;
    });
  }

  /// A pair of 16-bit factors travels as one element of the accumulator's type.
  Value multiplyAdd(Value a, Value b, Value sum) {
    if (plan.productsPerStep == 1)
      return code.mulAdd(a, b, sum);
    Type pairs = withLanes(plan.rhs.format.element, 2 * plan.lanes);
    a = LLVM::BitcastOp::create(code, pairs, a);
    b = LLVM::BitcastOp::create(code, pairs, b);
    if (isa<FloatType>(element))
      return code.callIntrinsic("llvm.x86.avx512bf16.dpbf16ps.512", sum.getType(), {sum, a, b});
    // LLVM joins the two into one instruction where there is VNNI.
    StringRef name = plan.lanes == 16 ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd";
    return code.add(sum, code.callIntrinsic(name, sum.getType(), {a, b}));
  }

  /// Spreads each stream's lines evenly over all the chunks of the dot.
  Value prefetchAhead(Value step, Value cursor) {
    if (kernel.prefetchesRows)
      for (int64_t row : llvm::seq(plan.rows))
        code.prefetch(code.advance(getRow(rows + row), element, code.add(step, chunk - 1)), 2);
    int64_t chunks = dot.getBatch() * llvm::divideCeil(dot.getM(), plan.rows) *
                     (dot.getN() / plan.columns()) * (steps / chunk);
    for (const Stream &stream : streams) {
      int64_t count =
          std::min(llvm::divideCeilSigned(stream.getNumLines(), chunks), kMaxPrefetchesPerChunk);
      for (int64_t line : llvm::seq(count))
        stream.prefetch(code, code.mulAdd(cursor, count, line));
    }
    return code.add(cursor, 1);
  }

  const MicroKernel &kernel;
  const DotPlan &plan;
  DotOp dot;
  Code code;
  int64_t rows;
  Type element;
  /// The steps of the whole depth, and those that use one line of each row of the left operand.
  int64_t steps, chunk;
  SmallVector<Stream, 2> streams;
  MicroKernel::Band band;
  Value overwrites;
  Values lhsRows;
};

} // namespace

Value MicroKernel::emitCall(Code &caller, int64_t rows, const Band &band) const {
  Values arguments{band.rowTable, band.rhs,    band.result, band.width,
                   band.depth,    band.cursor, overwrites};
  for (const Stream &stream : streams)
    arguments.append({stream.start, stream.rowStride});

  OpBuilder detached(caller.getContext());
  auto type = LLVM::LLVMFunctionType::get(caller.getI64Type(),
                                          llvm::to_vector(ValueRange(arguments).getTypes()));
  auto function = LLVM::LLVMFuncOp::create(
      detached, caller.getLoc(), llvm::formatv("ridge.dot.{0}x{1}", rows, plan.columns()).str(),
      type, LLVM::Linkage::Internal);
  SymbolTable(caller.getModule()).insert(function);
  function.addEntryBlock(detached);
  BandEmitter(*this, function, rows).emit();
  return LLVM::CallOp::create(caller, function, arguments).getResult();
}

} // namespace ridge::cpu
