#include "lib/cpu/dots/Fields.h"
#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/dots/RowPrefetcher.h"
#include "lib/cpu/dots/Scaling.h"
#include "lib/cpu/dots/ThinEmitter.h"
#include "lib/cpu/planning/PackedWords.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

/// Shorter rows are seldom whole.
static constexpr int64_t kMinSpreadColumns = 1024;
/// A block takes more rows if it ends by putting its columns in order, or by scaling them.
static constexpr int64_t kDepthOfParts = 32, kDepthOfScaled = 16;
/// More rows side by side evict each other from L1, if they lie a power of two apart.
static constexpr int64_t kMaxStreams = 16;

namespace {

class RowUpdates : ThinEmitter {
public:
  RowUpdates(ProgramEmitter &program, DotOp dot, const ThinDot &plan, const TileBuffer &result)
      : ThinEmitter(program, dot, plan), result(result), steps(program, blocking),
        products(blocking.productsPerStep), fields(program.plan.fastPaths.getFields(dot)),
        depth(DotExtent(program, dot).depth) {
    if (fields == 1) {
      fields = parts = countFieldsOfWords(program.plan, operand, /*axis=*/1);
      // A dot-product instruction needs whole vectors.
      if (dot.getN() < parts * native)
        fields = parts = 1;
    }
    if (products == 1)
      scaling = Scaling::match(program, operand, /*depthAxis=*/0);
    if (scaling) {
      steps.tile = scaling->weights;
      steps.type = element;
    }
    for (const TileRef &load : getLoads(program, operand))
      leastBytes = std::min<int64_t>(leastBytes, getElementBytes(load.value.getType()));
  }

  void emit() {
    lhs = program.arena.borrow(
        TileFormat::spacedRows(blocking.rhs.format.element, plan.maxRows, dot.getK()));
    copyLhs(lhs.format.element, depth, dot.getK(),
            [&](Value row, Value column) { return program.arena.getPointer(lhs, {row, column}); });
    SmallVector<Shape, 4> shapes;
    for (int64_t height : plan.bands)
      shapes.push_back(chooseShape(height));
    // All bands share the code for the edges, which therefore come in pieces that suit each.
    int64_t count = 1, lanes = 1;
    for (const Shape &shape : shapes) {
      count = std::max(count, shape.depth);
      lanes = std::max(lanes, shape.lanes * parts);
    }
    code.loopUnevenly(code.index(0), depth, {}, [&](Value first, const Values &) {
      Rows rows{operand, {first, code.index(0)}, code.add(first, count), space.end[1]};
      if (spreadsRows()) {
        Rows all = rows;
        all.end = code.max(code.roundDown(depth, count), rows.end);
        Value spreads = code.bitAnd(areRowsWhole(), code.less(0, all.findInsideEnd(program)));
        rows.end = code.select(spreads, all.end, rows.end);
      }
      Value middle = code.roundDown(rows.findInsideEnd(program), lanes);
      if (scaling && scaling->rounded)
        middle = code.select(areScalesInRange(first, middle), middle, 0);
      forEachBand([&](int64_t height) {
        emitInside(shapes[llvm::find(plan.bands, height) - plan.bands.begin()], first,
                   spreadsRows() ? code.sub(rows.end, first) : code.index(count), middle);
      });
      rarely(code.less(middle, space.end[1]),
             [&] { emitEdge(first, code.min(rows.end, depth), middle); });
      return std::pair(rows.end, Values());
    });
  }

private:
  /// Of a *block*, whose sums stay in registers: `height` rows of the result, and `lanes` columns
  /// or words. It takes `depth` rows of the right operand, `unrolled` of them in each iteration.
  struct Shape {
    int64_t height, lanes, depth, unrolled;
  };

  /// The rows of the right operand that a block takes: one in each `gap` from `first` on.
  struct Streams {
    Value first, gap;
    /// Their factors on the left lie side by side in `lhs`, from `column` on.
    TileBuffer lhs;
    Value column;
    /// The same for each step, if they stay in registers along the whole row.
    SmallVector<Values> lefts;
  };

  /// An i1: whether each row of the operand ends in memory where the next begins.
  Value areRowsWhole() {
    Value areWhole = code.boolean(false);
    for (const TileRef &load : getLoads(program, operand))
      if (Access access = *Access::of(load.value.getDefiningOp());
          access.isView() && load == TileRef::of(load.value))
        areWhole =
            code.bitOr(areWhole, code.equal(program.getIndex(access.strides[0]), space.end[1]));
    return areWhole;
  }
  /// Whether the rows of a block lie as far apart as they can, if they are whole. Each stream then
  /// never jumps, and the processor's prefetcher keeps up with it.
  bool spreadsRows() { return fields == 1 && !scaling && dot.getN() >= kMinSpreadColumns; }
  /// Whether there is so little arithmetic that the loads themselves run far enough ahead.
  bool isBrief(int64_t height) const { return height == 1 && fields == 1 && leastBytes >= 4; }
  int64_t getBitsOfLane() const { return leastBytes * 8 * products / fields; }
  int getWordAxis() const { return parts > 1; }
  int64_t getRowsPerWord() const { return fields / parts; }

  Shape chooseShape(int64_t height) {
    int64_t rowsPerWord = getRowsPerWord();
    int64_t lanes = height == 1 || scaling ? Nest::kMaxLanes : kCacheLineBytes / leastBytes;
    // Zero points and scales that round take registers for each vector.
    bool rounds = getElementTypeOrSelf(operand) != element;
    bool isQuick = height == 1 && !rounds && program.machine.hasAvx512();
    if (fields > 1)
      lanes = (isQuick || (height > 2 && !rounds) ? 4 : 2) * native;
    lanes = std::max(std::min({lanes, Nest::kMaxLanes, numSums / height * native}), native);
    lanes = parts > 1 ? native : limitToRuns(program, operand, std::min(lanes, dot.getN()), native);

    // A few streams are read fastest, but each block also loads and stores its sums, which should
    // be no more than half as many lines. Where arithmetic is the limit, registers run out sooner.
    int64_t count = ThinDot::kStreams * std::max(rowsPerWord, products);
    if (parts > 1)
      count = kDepthOfParts;
    else if (scaling && fields == 1)
      count = kDepthOfScaled;
    else if (fields == 1)
      count = std::clamp<int64_t>(
          height > 1 ? 2 * height * getElementBytes(element) / leastBytes : 0, ThinDot::kStreams,
          kMaxStreams / (waitsForMemory(height, getBitsOfLane()) ? 1 : 2));
    else
      count = std::max({isQuick ? 0 : count, rowsPerWord, kDepthOfScaled});
    count = std::min({count, scaling ? scaling->rows : count, dot.getK()});
    return {height, lanes, count, fields > 1 ? std::max(rowsPerWord, products) : count};
  }

  /// An i1, for the run of rows at `row`.
  Value areScalesInRange(Value row, Value width) {
    int64_t lanes = std::min(native, dot.getN());
    Values all = code.loop(
        0, width, lanes, code.splat(code.boolean(true), lanes),
        [&](Value column, const Values &carried) {
          IterationPoint point(program, {row, column}, /*vectorAxis=*/1, lanes, Zone::Inside);
          Value scales = point.evaluateLanes(scaling->scales);
          return Values{code.bitAnd(carried[0], scaling->isInRange(code, scales))};
        });
    return code.allLanes(all[0]);
  }

  /// What `height` rows of `copy`, from `top` on, multiply a step with, counted from `column`.
  Values readLefts(const TileBuffer &copy, Value top, int64_t height, Value column, int64_t step) {
    Type stored = program.arena.getStoredType(copy);
    Value first = program.arena.getPointer(copy, {top, column});
    return llvm::map_to_vector<4>(llvm::seq(height), [&](int64_t number) {
      int64_t offset = number * copy.format.axes[0].inner + step * products;
      return code.load(code.advance(first, stored, offset), element);
    });
  }

  /// For `count` rows from `first` on, as far as the column `width`.
  void emitInside(const Shape &shape, Value first, Value count, Value width) {
    Arena &arena = program.arena;
    Arena::Borrowing ownBorrowing(arena);
    Value end = getEndOfBands(shape.height), blocks = code.div(count, shape.depth);
    code.forEach(0, blocks, 1, [&](Value block) {
      Streams streams{code.mulAdd(block, shape.depth, first), code.index(1), lhs};
      streams.column = streams.first;
      Value toNext = code.index(shape.depth);
      if (spreadsRows()) {
        streams = {
            code.add(first, block), blocks,
            arena.borrow(TileFormat::rowMajor(lhs.format.element, {plan.maxRows, shape.depth})),
            code.index(0)};
        toNext = code.select(code.less(code.add(block, 1), blocks), 1, code.sub(count, block));
        code.forEach(0, countRows(), 1, [&](Value row) {
          code.forEach(0, shape.depth, 1, [&](Value number) {
            arena.write(streams.lhs, {row, number},
                        arena.read(lhs, {row, code.mulAdd(number, blocks, streams.first)}, 1));
          });
        });
      }
      if (getConstantIntValue(end) == shape.height && shape.unrolled == shape.depth &&
          shape.depth / products * shape.height <= numSums)
        for (int64_t step : llvm::seq(shape.depth / products))
          streams.lefts.push_back(
              readLefts(streams.lhs, code.index(0), shape.height, streams.column, step));
      RowPrefetcher prefetcher(program, operand, getWordAxis(), fields);
      prefetcher.aimAtNextRows(shape.depth, toNext, space.end[1], isBrief(shape.height));
      if (needsPace(shape.height, getBitsOfLane()))
        prefetcher.pace(dot, shape.lanes * parts);
      prefetcher.beginRows(width);
      code.forEach(0, width, shape.lanes * parts, [&](Value column) {
        prefetcher.beginStep(column);
        code.forEach(0, end, shape.height,
                     [&](Value top) { emitBlock(shape, streams, top, column, prefetcher); });
      });
    });
  }

  void emitBlock(const Shape &shape, const Streams &streams, Value top, Value column,
                 RowPrefetcher &prefetcher) {
    Value first = streams.first;
    IterationPoint corner(program, {first, column}, /*vectorAxis=*/1, shape.lanes, Zone::Inside);
    FieldReader shared(corner, getWordAxis(), fields);
    if (fields > 1)
      shared.hoist(steps.tile, shape.depth);
    Values scales;
    for (int64_t part : llvm::seq(scaling && scaling->rounded ? parts : 0))
      scales.push_back(parts > 1 ? shared.read(scaling->scales, part, element)
                                 : corner.evaluateLanes(scaling->scales));

    // A further row of sums takes the bias of `DotBlocking::biasesLhs`.
    int64_t height = shape.height + blocking.biasesLhs();
    Value zero = code.splat(code.constant(element, 0), shape.lanes);
    Values all(parts * height, zero);
    for (int64_t row : llvm::seq(continuesSums() ? shape.height : 0))
      all[row] = program.arena.read(result, {code.add(top, row), column}, shape.lanes);

    int64_t together = std::clamp<int64_t>(numSums / shape.height, 1, parts);
    for (int64_t firstPart = 0; firstPart < parts; firstPart += together) {
      MutableArrayRef<Value> own =
          MutableArrayRef(all).slice(firstPart * height, together * height);
      auto addRows = [&](Value offset, Values sums) {
        Value row = code.add(first, offset);
        std::vector<FieldReader> words;
        for (int64_t number = 0; number < shape.unrolled; number += getRowsPerWord())
          words.push_back(shared.moveTo(code.add(row, number)));
        auto readRow = [&](int64_t number, int64_t part) {
          IterationPoint point(program, {code.mulAdd(streams.gap, number, row), column},
                               /*vectorAxis=*/1, shape.lanes, Zone::Inside);
          if (part == 0 && number % getRowsPerWord() == 0)
            prefetcher.prefetch(point.index[0], column, shape.lanes * parts);
          Value lanes = fields == 1 ? steps.read(point)
                                    : words[number / getRowsPerWord()].read(
                                          steps.tile, part + number % getRowsPerWord(), steps.type);
          return scales.empty() ? lanes : scaling->multiply(code, lanes, scales[part]);
        };
        for (int64_t step : llvm::seq(shape.unrolled / products)) {
          Values factors = streams.lefts.empty() ? readLefts(streams.lhs, top, shape.height,
                                                             code.add(streams.column, offset), step)
                                                 : streams.lefts[step];
          if (blocking.biasesLhs())
            factors.push_back(getBiasedZeros());
          for (int64_t part : llvm::seq(together)) {
            Value right = steps.combine([&](int64_t number) {
              return readRow(step * products + number, firstPart + part);
            });
            size_t place = (step * together + part) * height % sums.size();
            for (auto [left, sum] : llvm::zip(factors, llvm::drop_begin(sums, place)))
              sum = multiplyAdd(code, blocking, left, right, sum);
          }
        }
        return sums;
      };
      // Even and odd steps have sums of their own if a long chain would wait for itself.
      Values sums(own);
      bool isChain = shape.unrolled < shape.depth && shape.unrolled > products &&
                     std::ssize(own) * shape.lanes < kChains * native;
      sums.append(isChain ? own.size() : 0, zero);
      sums = code.loop(0, shape.depth, shape.unrolled, sums, addRows);
      for (auto [number, sum] : llvm::enumerate(own))
        sum = isChain ? code.add(sums[number], sums[own.size() + number]) : sums[number];
    }
    addToResult(shape, corner, top, all);
  }

  /// Whether a block's sums start from the result, or else from zero.
  bool continuesSums() const { return parts == 1 && (!scaling || scaling->rounded); }

  /// `all` has the rows of sums of one part after another.
  void addToResult(const Shape &shape, const IterationPoint &first, Value top,
                   ArrayRef<Value> all) {
    IterationPoint corner(program, first.index, first.vectorAxis, shape.lanes * parts, first.zone);
    int64_t height = all.size() / parts;
    for (int64_t row : llvm::seq(shape.height)) {
      Values byFields;
      for (ArrayRef<Value> sums = all; !sums.empty(); sums = sums.drop_front(height))
        byFields.push_back(blocking.biasesLhs() ? code.sub(sums[row], sums[height - 1])
                                                : sums[row]);
      Values index{code.add(top, row), corner.index[1]};
      Value sum = mergeFields(code, byFields);
      if (!continuesSums()) {
        Value before = program.arena.read(result, index, corner.lanes);
        sum = scaling && !scaling->rounded
                  ? code.mulAdd(sum, corner.evaluateLanes(scaling->scales), before)
                  : code.add(before, sum);
      }
      program.arena.write(result, index, sum);
    }
  }

  /// The rows from `first` up to `end`, from the column `begin` on, a step at a time.
  void emitEdge(Value first, Value end, Value begin) {
    int64_t lanes = std::min(native, dot.getN());
    Value zero = code.splat(code.constant(element, 0), lanes);
    code.forEach(first, end, products, [&](Value step) {
      code.forEach(begin, space.end[1], lanes, [&](Value column) {
        IterationPoint point(program, {step, column}, /*vectorAxis=*/1, lanes, Zone::Edge);
        readSteps(point, blocking, /*fields=*/1, products, [&](int64_t, Value right) {
          Value bias = blocking.biasesLhs()
                           ? multiplyAdd(code, blocking, getBiasedZeros(), right, zero)
                           : Value();
          code.forEach(0, space.end[0], 1, [&](Value row) {
            Value sum = multiplyAdd(code, blocking, readLefts(lhs, row, 1, step, 0)[0], right,
                                    program.arena.read(result, {row, column}, lanes));
            program.arena.write(result, {row, column}, bias ? code.sub(sum, bias) : sum);
          });
        });
      });
    });
  }

  const TileBuffer &result;
  StepReader steps;
  /// If the fields of a word are columns, a block has sums for each, its *parts*. Else it has one.
  int64_t products, fields, parts = 1;
  /// The size of the narrowest element that the right operand loads.
  int64_t leastBytes = 8;
  Value depth;
  std::optional<Scaling> scaling;
  TileBuffer lhs;
};

} // namespace

void emitRowUpdates(ProgramEmitter &program, DotOp dot, const ThinDot &plan,
                    const TileBuffer &result) {
  RowUpdates(program, dot, plan, result).emit();
}

} // namespace ridge::cpu
