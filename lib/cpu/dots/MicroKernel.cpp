#include "lib/cpu/dots/MicroKernel.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::cpu {

Value biasBytes(VectorBuilder &code, Value integers) {
  constexpr int32_t kSignsOfBytes = std::bit_cast<int32_t>(0x80808080);
  return code.bitXor(integers,
                     getElementTypeOrSelf(integers).isInteger(8) ? INT8_MIN : kSignsOfBytes);
}

Value multiplyAdd(VectorBuilder &code, const DotBlocking &blocking, Value lhs, Value rhs,
                  Value sum) {
  if (blocking.productsPerStep == 1)
    return code.mulAdd(lhs, rhs, sum);
  int64_t lanes = getLanes(sum);
  if (lanes > blocking.lanes)
    return code.inPieces({code.splat(lhs, lanes), rhs, sum}, blocking.lanes,
                         [&](const Values &piece) {
                           return multiplyAdd(code, blocking, piece[0], piece[1], piece[2]);
                         });
  lhs = code.splat(lhs, lanes);
  auto asFactors = [&](Value vector) -> Value {
    return LLVM::BitcastOp::create(
        code, withLanes(blocking.rhs.format.element, blocking.productsPerStep * lanes), vector);
  };
  if (blocking.biasesLhs())
    return code.callIntrinsic("llvm.x86.avx512.vpdpbusd." + std::to_string(32 * lanes),
                              sum.getType(), {sum, asFactors(lhs), asFactors(rhs)});
  if (blocking.rhs.format.element.isBF16())
    return code.callIntrinsic("llvm.x86.avx512bf16.dpbf16ps.512", sum.getType(),
                              {sum, asFactors(lhs), asFactors(rhs)});
  StringRef name = lanes == 16 ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd";
  return code.add(sum, code.callIntrinsic(name, sum.getType(), {asFactors(lhs), asFactors(rhs)}));
}

/// With no more sums than this, each multiply-add would wait for the last one of the same sum.
static constexpr int64_t kMaxStalledSums = 8;
/// Rows that lie a power of two apart share a set of L1, so only a few can be fetched ahead.
static constexpr int64_t kPackingLead = 6;

namespace {

class BandEmitter {
public:
  /// The values in `kernel` are those of the function that `code` builds.
  BandEmitter(VectorBuilder &code, const MicroKernel &kernel, int64_t rows)
      : code(code), kernel(kernel), blocking(kernel.blocking), dot(kernel.dot), rows(rows),
        element(dot.getType().getElementType()) {}

  void emit() {
    for (int64_t row : llvm::seq(rows))
      lhsRows.push_back(getRow(row));
    // Narrower blocks finish a partial panel, unless it needs as many vectors as a whole block.
    Value begin = code.index(0), end = code.roundUp(kernel.width, blocking.lanes);
    Values chunk{kernel.chunk};
    for (int64_t vectors = blocking.vectors; vectors > 0; vectors /= 2) {
      bool isWorthCode = vectors == 1 || rows == blocking.rows;
      if (vectors < blocking.vectors && !(kernel.isRagged && isWorthCode))
        continue;
      Value next = code.roundDown(end, vectors * blocking.lanes);
      chunk = code.loop(begin, next, vectors * blocking.lanes, chunk,
                        [&](Value column, const Values &carried) {
                          return Values{emitBlock(column, vectors, carried[0])};
                        });
      begin = next;
    }
    LLVM::ReturnOp::create(code, chunk);
  }

private:
  Value getRow(ValueOrLiteral row) {
    Type address = code.getI64Type();
    return code.toPointer(code.load(code.advance(kernel.rowTable, address, row), address));
  }

  /// A pointer for each sum of a block, row by row.
  Values locateBlock(Value band, Value rowStride, Value column, int64_t vectors) {
    Values pointers;
    for (Value row = code.advance(band, element, column);
         std::cmp_less(pointers.size(), rows * vectors);
         row = code.advance(row, element, rowStride))
      for (int64_t vector : llvm::seq(vectors))
        pointers.push_back(code.advance(row, element, vector * blocking.lanes));
    return pointers;
  }

  void prefetchBlock(const Values &pointers) {
    for (int64_t row : llvm::seq(rows))
      code.prefetch(pointers[row * pointers.size() / rows], 1);
  }

  Values getInitialSums(Value column, int64_t vectors) {
    Values sums(rows * vectors, code.splat(code.constant(element, 0), blocking.lanes));
    if (kernel.columnBiases)
      sums = llvm::map_to_vector<4>(
          locateBlock(kernel.columnBiases, code.index(0), column, vectors),
          [&](Value pointer) { return code.load(pointer, element, blocking.lanes); });
    return sums;
  }

  /// Emits the loop over K for one block, `vectors` wide, and writes its sums. Returns the
  /// number of the next chunk.
  Value emitBlock(Value column, int64_t vectors, Value chunk) {
    auto locateAccumulator = [&] {
      return locateBlock(kernel.accumulator, code.index(kernel.accumulatorStride), column, vectors);
    };
    auto locateOutput = [&] {
      return locateBlock(kernel.output, kernel.outputStride, column, vectors);
    };
    if (kernel.prefetchesAccumulator)
      prefetchBlock(locateAccumulator());
    if (kernel.prefetchesOutput)
      code.when(code.bitNot(
                    code.equal(code.toAddress(kernel.output), code.toAddress(kernel.accumulator))),
                [&] { prefetchBlock(locateOutput()); });

    Value panelNumber = code.shiftRight(column, llvm::Log2_64(blocking.columns()));
    Value panel = code.advance(kernel.rhs, element,
                               code.mulAdd(panelNumber, kernel.rhsPanelStride,
                                           code.bitAnd(column, blocking.columns() - 1)));
    if (kernel.packedRhs)
      packedPanel = code.advance(kernel.packedRhs, element,
                                 code.mulAdd(panelNumber, blocking.columns() * dot.getK(),
                                             code.bitAnd(column, blocking.columns() - 1)));
    Values sums = getInitialSums(column, vectors);
    bool isTall = rows == blocking.rows, isWide = vectors == blocking.vectors;
    int64_t count = rows * vectors, steps = isTall && isWide ? blocking.unrollFactor : 1;
    // Even and odd steps then have sums of their own.
    if (isTall && count <= kMaxStalledSums && 2 * count <= blocking.maxSums &&
        blocking.stepsPerChunk > 1) {
      sums.append(count, code.splat(code.constant(element, 0), blocking.lanes));
      steps = std::max<int64_t>(steps, 2);
    }
    Value wholeDepth = code.roundDown(kernel.depth, steps);
    if ((isTall || isWide) && (kernel.prefetchesRows || !kernel.prefetchers.empty())) {
      Values nextRows = getRowsToPrefetch(panelNumber);
      sums.push_back(chunk);
      sums =
          code.loop(0, wholeDepth, blocking.stepsPerChunk, sums, [&](Value first, Values carried) {
            Value current = carried.pop_back_val();
            prefetchAhead(nextRows, first, current);
            Value end = code.min(code.add(first, blocking.stepsPerChunk), wholeDepth);
            carried = emitSteps(panel, vectors, first, end, steps, carried);
            carried.push_back(code.add(current, 1));
            return carried;
          });
      chunk = sums.pop_back_val();
    } else {
      sums = emitSteps(panel, vectors, code.index(0), wholeDepth, steps, sums);
    }
    for (auto [sum, odd] : llvm::zip(sums, llvm::drop_begin(sums, count)))
      sum = code.add(sum, odd);
    sums.resize(count);
    sums = emitSteps(panel, vectors, wholeDepth, kernel.depth, 1, sums);

    auto addAccumulator = [&] {
      Values totals;
      for (auto [pointer, sum] : llvm::zip_equal(locateAccumulator(), sums))
        totals.push_back(code.add(code.load(pointer, element, blocking.lanes), sum));
      return totals;
    };
    Values totals = code.branch(kernel.overwrites, [&] { return sums; }, addAccumulator);
    for (auto [pointer, total] : llvm::zip_equal(locateOutput(), totals))
      code.store(pointer, total);
    return chunk;
  }

  Values emitSteps(Value panel, int64_t vectors, Value begin, Value end, int64_t unrollFactor,
                   const Values &initial) {
    ArrayRef<TileFormat::Axis> axes = blocking.stripFormat.axes;
    int64_t lhsStep = blocking.isLhsTransposed ? axes[axes.size() - 2].inner : 1;
    return code.loop(begin, end, unrollFactor, initial, [&](Value first, Values sums) {
      Value rhsRow = code.advance(panel, element, code.mul(first, kernel.rhsStep));
      for (int64_t step : llvm::seq(unrollFactor)) {
        if (step > 0)
          rhsRow = code.advance(rhsRow, element, kernel.rhsStep);
        emitStep(rhsRow, code.add(first, step), lhsStep,
                 MutableArrayRef(sums).slice(step * rows * vectors % sums.size(), rows * vectors));
      }
      return sums;
    });
  }

  /// Stores a step of the right operand, and prefetches a later one.
  void pack(Value rhsRow, Value step, const Values &factors) {
    Value ahead = code.advance(rhsRow, element, code.mul(kernel.rhsStep, kPackingLead));
    Value packed = code.advance(packedPanel, element, code.mul(step, blocking.columns()));
    for (auto [vector, factor] : llvm::enumerate(factors)) {
      int64_t offset = vector * blocking.lanes;
      if (offset * getElementBytes(element) % kCacheLineBytes == 0)
        code.prefetch(code.advance(ahead, element, offset), 1);
      code.store(code.advance(packed, element, offset), factor);
    }
  }

  void emitStep(Value rhsRow, Value step, int64_t lhsStep, MutableArrayRef<Value> sums) {
    Value lhsOffset = code.mul(step, lhsStep);
    int64_t vectors = sums.size() / rows;
    Values factors;
    for (int64_t vector : llvm::seq(vectors))
      factors.push_back(code.load(code.advance(rhsRow, element, vector * blocking.lanes), element,
                                  blocking.lanes));
    if (packedPanel)
      pack(rhsRow, step, factors);
    for (auto [row, pointer] : llvm::enumerate(lhsRows)) {
      Value scalar = code.load(code.advance(pointer, element, lhsOffset), element);
      Value scale = code.splat(scalar, blocking.lanes);
      if (blocking.biasesLhs())
        scale = biasBytes(code, scale);
      for (auto [vector, factor] : llvm::enumerate(factors)) {
        Value &sum = sums[row * vectors + vector];
        sum = multiplyAdd(code, blocking, scale, factor, sum);
      }
    }
  }

  /// The rows of the next band's left operand that block number `block` prefetches. The blocks of a
  /// band divide them among themselves.
  Values getRowsToPrefetch(Value block) {
    Values pointers;
    if (!kernel.prefetchesRows)
      return pointers;
    int64_t share = blocking.prefetchedRows, last = blocking.rows - share;
    Value first = last > 0 ? code.min(code.mul(block, share), last) : code.index(0);
    for (int64_t row : llvm::seq(share))
      pointers.push_back(getRow(code.add(first, rows + row)));
    return pointers;
  }

  void prefetchAhead(const Values &nextRows, Value step, Value chunk) {
    for (Value row : nextRows)
      code.prefetch(code.advance(row, element, code.add(step, blocking.stepsPerChunk - 1)), 2);
    for (const TilePrefetcher &prefetcher : kernel.prefetchers)
      prefetcher.prefetch(code, chunk);
  }

  VectorBuilder &code;
  const MicroKernel &kernel;
  const DotBlocking &blocking;
  DotOp dot;
  int64_t rows;
  Type element;
  Values lhsRows;
  /// Null unless the band packs: where the current block does.
  Value packedPanel;
};

} // namespace

static SmallVector<Value *> getValues(MicroKernel &kernel) {
  SmallVector<Value *> values{&kernel.rowTable,       &kernel.rhs,          &kernel.accumulator,
                              &kernel.width,          &kernel.depth,        &kernel.chunk,
                              &kernel.rhsStep,        &kernel.output,       &kernel.outputStride,
                              &kernel.rhsPanelStride, &kernel.columnBiases, &kernel.overwrites,
                              &kernel.packedRhs};
  for (TilePrefetcher &prefetcher : kernel.prefetchers)
    values.append({&prefetcher.start, &prefetcher.rowStride, &prefetcher.rows,
                   &prefetcher.firstChunk, &prefetcher.sharesPerChunk, &prefetcher.rowShift,
                   &prefetcher.copy.source, &prefetcher.copy.panels, &prefetcher.copy.lines});
  llvm::erase_if(values, [](Value *value) { return !*value; });
  return values;
}

/// Moves `function` into `module`, unless an earlier dot has left the same one there.
static LLVM::LLVMFuncOp share(ModuleOp module, LLVM::LLVMFuncOp function) {
  for (auto other : module.getOps<LLVM::LLVMFuncOp>()) {
    if (other.getFunctionType() == function.getFunctionType() &&
        OperationEquivalence::isRegionEquivalentTo(&other.getBody(), &function.getBody(),
                                                   OperationEquivalence::IgnoreLocations)) {
      function.erase();
      return other;
    }
  }
  SymbolTable(module).insert(function);
  return function;
}

Value MicroKernel::countChunks(VectorBuilder &code, Value rows) const {
  Value perBand =
      code.mul(code.div(width, blocking.columns()), code.div(depth, blocking.stepsPerChunk));
  return code.mul(code.div(rows, blocking.rows), perBand);
}

Value MicroKernel::emitCall(VectorBuilder &caller, int64_t rows) const {
  MicroKernel inside = *this;
  SmallVector<Value *> values = getValues(inside);
  llvm::SmallSetVector<Value, 16> arguments;
  for (Value *value : values)
    if (!matchPattern(*value, m_Constant()))
      arguments.insert(*value);

  OpBuilder detached(caller.getContext());
  auto type = LLVM::LLVMFunctionType::get(
      caller.getI64Type(), llvm::to_vector(ValueRange(arguments.getArrayRef()).getTypes()));
  auto function = LLVM::LLVMFuncOp::create(
      detached, caller.getLoc(),
      llvm::formatv("{0}{1}x{2}", kMicroKernelPrefix, rows, blocking.columns()).str(), type,
      LLVM::Linkage::Internal);
  function.addEntryBlock(detached);

  VectorBuilder code(function);
  for (Value *value : values) {
    if (TypedAttr known; matchPattern(*value, m_Constant(&known)))
      *value = code.constant(known);
    else
      *value = function.getArgument(llvm::find(arguments, *value) - arguments.begin());
  }
  BandEmitter(code, inside, rows).emit();
  return LLVM::CallOp::create(caller, share(caller.getModule(), function), arguments.getArrayRef())
      .getResult();
}

} // namespace ridge::cpu
