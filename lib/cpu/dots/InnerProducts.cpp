#include "lib/cpu/dots/Fields.h"
#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/dots/RowPrefetcher.h"
#include "lib/cpu/dots/Scaling.h"
#include "lib/cpu/dots/ThinEmitter.h"
#include "lib/cpu/lowering/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

/// A stream that jumps more often than after so many bytes is much slower.
static constexpr int64_t kMinStreamBytes = 4096;
/// Shorter rows of a tile may have gaps between them, which the processor's prefetcher cannot know.
static constexpr int64_t kMinUnaidedRowBytes = 1024;

namespace {

class InnerProducts : ThinEmitter {
public:
  InnerProducts(ProgramEmitter &program, DotOp dot, const ThinDot &plan)
      : ThinEmitter(program, dot, plan), factor(element),
        fieldsPerWord(program.plan.fastPaths.getFields(dot)),
        fields(chooseFieldsPerLane(program, operand, fieldsPerWord, native)) {
    for (const TileRef &load : getLoads(program, operand))
      if (load.dependsOn(1))
        leastBytes = std::min<int64_t>(leastBytes, getElementBytes(load.value.getType()));
    if (fields > 1)
      return;
    // A dot with too few columns for a micro-kernel's instructions can still multiply pairs along
    // K.
    if (blocking.productsPerStep > 1) {
      products = blocking.productsPerStep;
      factor = blocking.rhs.format.element;
    } else if (isa<IntegerType>(element)) {
      products = 2;
      factor = code.getI16Type();
    }
  }

  /// Long streams read memory best, but each line of the left operand that comes from L2 delays
  /// them. So a batch is cut to fit L1 if that would be more lines than the streams have. The
  /// streams pass through L1 too, and evict some of a left operand that fills more than a third.
  Value chooseBatchDepth(int64_t room) {
    int64_t bytes = getElementBytes(factor);
    Value chosen = chooseHeight(), isCut = code.boolean(false);
    for (int64_t height : plan.bands)
      if (height * bytes * fieldsPerWord > countStreams(height) * leastBytes)
        isCut = code.bitOr(isCut, code.equal(chosen, height));
    Value third = code.div(program.machine.l1Bytes / 3 / bytes, countRows());
    Value depth = code.max(third, kMinStreamBytes / leastBytes * fieldsPerWord);
    depth = code.select(isCut, code.min(depth, code.mul(third, 2)), Batch::kMaxDepth);
    return code.min(depth, code.div(room * plan.maxRows, countRows()));
  }

  Values emit(const TileBuffer &sums, const Batch *iterations) {
    result = &sums;
    batch = iterations;
    Values next = copyLeftOperands();
    forEachBand([&](int64_t height) { emitBands(height); });
    if (batch)
      rarely(code.less(insideDepth, totalDepth), [&] { emitEdge(); });
    return next;
  }

private:
  /// An execution of the dot: its `DotExtent::depth`, and where its left operand begins in `lhs`.
  struct Iteration {
    Value depth, start;
  };
  /// The sums of `height` rows, from `top` on, with some columns. Each is a vector along K.
  struct Block {
    Value top;
    int64_t height;
    Values columns;
    int64_t lanes;
  };
  using Body = function_ref<Values(Iteration, const Values &)>;

  Values emitScalars(Value number, ValueRange carried) {
    scf::ForOp loop = plan.loop;
    Value counter = code.mulAdd(number, program.getIndex(loop.getStep()),
                                program.getIndex(loop.getLowerBound()));
    return program.emitScalars(loop, counter, carried);
  }

  /// Runs those of `some`, or the dot's only one if that is null. Returns what `body` carries, and
  /// after that the loop's own scalars.
  Values forEachIteration(const Batch *some, Values carried, Body body) {
    if (!some)
      return body({DotExtent(program, dot).depth, code.index(0)}, carried);
    size_t count = carried.size();
    carried.append(some->scalars);
    carried.push_back(code.mul(code.sub(some->begin, batch->begin), dot.getK()));
    carried = code.loop(some->begin, some->end, 1, carried, [&](Value number, Values values) {
      Value start = values.pop_back_val();
      Values scalars = emitScalars(number, ArrayRef(values).drop_front(count));
      values.resize(count);
      values = body({DotExtent(program, dot).depth, start}, values);
      values.append(scalars);
      values.push_back(code.add(start, dot.getK()));
      return values;
    });
    carried.pop_back();
    return carried;
  }

  int64_t getWordsPerVector() { return std::min(native, dot.getK() / fields); }
  /// So many columns fill a cache line of each load, and a vector of words.
  int64_t getLine() {
    return std::min(std::max(kCacheLineBytes / leastBytes, native) * fieldsPerWord, dot.getK());
  }
  /// What a streamed loop takes in each of its steps.
  int64_t getStep() { return std::min(getLine() * (fields > 1 ? 1 : 2), dot.getK()); }
  /// A multiple of the columns that any loop takes at a time.
  int64_t getGranule() { return std::min(std::max(getStep(), Nest::kMaxLanes), dot.getK()); }

  /// In the copy of a batch's left operands, the rows of a band take turns after so many columns.
  /// That makes one stream of them, and the processor follows only a few.
  int64_t getPiece() { return batch ? getLine() : lhs.format.axes[0].inner; }
  /// The pointer to the first element of a row, in a copy for bands of this `height`.
  Value locateRow(const TileBuffer &copy, Value row, Value height) {
    if (!batch)
      return program.arena.getPointer(copy, {row, code.index(0)});
    Value top = code.bitAnd(row, code.sub(0, height));
    Value depth = code.mul(code.sub(batch->end, batch->begin), dot.getK());
    return code.advance(program.arena.getPointer(copy), program.arena.getStoredType(copy),
                        code.mulAdd(top, depth, code.mul(code.sub(row, top), getPiece())));
  }
  /// Moves such a pointer on by a `column`, which is a multiple of `unit`.
  Value locateColumn(Value row, Value column, Value height, int64_t unit = 1) {
    if (batch) {
      Value inPiece = unit < getPiece() ? code.bitAnd(column, getPiece() - 1) : code.index(0);
      column = code.mulAdd(code.sub(column, inPiece), height, inPiece);
    }
    return code.advance(row, program.arena.getStoredType(lhs), column);
  }
  Value locate(const TileBuffer &copy, Value row, Value column) {
    return locateColumn(locateRow(copy, row, chosenHeight), column, chosenHeight);
  }

  /// Also finds `insideDepth` and `totalDepth`. Returns the scalars that the batch leaves.
  Values copyLeftOperands() {
    TileFormat format =
        TileFormat::spacedRows(factor, plan.maxRows, batch ? batch->room : dot.getK());
    lhs = program.arena.borrow(format);
    chosenHeight = chooseHeight();
    if (fields > 1)
      lhsByFields = program.arena.borrow(format);

    Values depths(2, code.index(0));
    Values found = forEachIteration(batch, depths, [&](Iteration iteration, const Values &before) {
      auto locateCopy = [&](Value row, Value column) {
        return locate(lhs, row, code.add(iteration.start, column));
      };
      copyLhs(factor, iteration.depth, getLine(), locateCopy, [&](Value row) {
        if (fields > 1)
          sortByFields(row, iteration.start);
      });
      Rows all{operand, {code.index(0), code.index(0)}, space.end[1], iteration.depth};
      Value inside = code.select(code.equal(before[0], iteration.start),
                                 code.roundDown(all.findInsideEnd(program), getGranule()), 0);
      return Values{code.add(before[0], inside), code.add(iteration.start, iteration.depth)};
    });
    insideDepth = found[0];
    totalDepth = found[1];
    return Values(ArrayRef(found).drop_front(depths.size()));
  }

  /// Brings the elements that meet one field of a vector of words together.
  void sortByFields(Value row, Value start) {
    int64_t count = getWordsPerVector() * fields;
    code.forEach(start, code.add(start, dot.getK()), count, [&](Value first) {
      Value plain = code.load(locate(lhs, row, first), program.arena.getStoredType(lhs), count);
      code.store(locate(lhsByFields, row, first), cpu::sortByFields(code, plain, fields));
    });
  }

  Value readRhs(Value row, Value column, int64_t lanes, Zone zone) {
    IterationPoint point(program, {row, column}, /*vectorAxis=*/1, lanes, zone);
    return factor.isBF16() ? evaluateForPairs(point, operand)
                           : evaluateWidened(point, operand, factor);
  }

  Value multiply(Value left, Value right, Value sum) {
    if (products == 1)
      return code.mulAdd(left, right, sum);
    if (products != blocking.productsPerStep)
      return code.add(sum, addNeighbours(code.mul(code.resize(left, 32), code.resize(right, 32))));
    auto asGroups = [&](Value vector) -> Value {
      return LLVM::BitcastOp::create(code, sum.getType(), vector);
    };
    return multiplyAdd(code, blocking, asGroups(left), asGroups(right), sum);
  }

  /// Whether each product is too large by what it would be for a left operand of zeros.
  bool isBiased() const { return blocking.biasesLhs() && products > 1; }

  Value addNeighbours(Value vector) {
    int64_t lanes = getLanes(vector) / 2;
    auto pick = [&](int64_t first) {
      return lanes == 1 ? code.getLane(vector, first)
                        : code.shuffle(vector, vector, lanes,
                                       [&](int64_t lane) { return 2 * lane + first; });
    };
    return code.add(pick(0), pick(1));
  }

  /// A vector in which equal runs of lanes add up to the total of each of `sums`.
  Value addLanes(ArrayRef<Value> sums) {
    if (sums.size() == 1) {
      Value sum = sums.front();
      for (int64_t half = getLanes(sum) / 2; half >= kNarrowestVector; half /= 2)
        sum = code.add(code.slice(sum, 0, half), code.slice(sum, half, half));
      return sum;
    }
    Value low = addLanes(sums.take_front(sums.size() / 2));
    Value both = code.shuffle(low, addLanes(sums.take_back(sums.size() / 2)), 2 * getLanes(low),
                              std::identity());
    return addNeighbours(both);
  }

  /// Multiplies a vector of each row of the left operand, from `first` on, with one of each stream.
  void addProducts(const Block &block, MutableArrayRef<Value> sums, Value first,
                   function_ref<Value(size_t)> readRight) {
    Type stored = program.arena.getStoredType(lhs);
    Values lefts;
    for (int64_t row : llvm::seq(block.height))
      lefts.push_back(
          code.load(code.advance(first, stored, row * getPiece()), stored, block.lanes));
    if (isBiased())
      lefts.push_back(code.splat(biasBytes(code, code.constant(stored, 0)), block.lanes));
    for (size_t stream : llvm::seq(block.columns.size())) {
      Value right = readRight(stream);
      for (auto [row, left] : llvm::enumerate(lefts)) {
        Value &sum = sums[row * block.columns.size() + stream];
        sum = multiply(left, right, sum);
      }
    }
  }

  /// The products of one vector of each stream; in the inside zone, that is one of words. A further
  /// row of sums takes the bias, or else every other field. `prefetch` is called for each stream.
  void addVectors(const Block &block, MutableArrayRef<Value> sums, Value left, Value step,
                  Zone zone, function_ref<void(Value)> prefetch) {
    if (fields == 1 || zone != Zone::Inside)
      return addProducts(block, sums, left, [&](size_t stream) {
        prefetch(block.columns[stream]);
        return readRhs(block.columns[stream], step, block.lanes, zone);
      });
    std::vector<FieldReader> words;
    for (Value column : block.columns) {
      prefetch(column);
      words.emplace_back(
          IterationPoint(program, {column, step}, /*vectorAxis=*/1, block.lanes, zone),
          /*wordAxis=*/1, fields);
    }
    // With one row, it is quicker to scale a word's sum than its fields, unless a table does that.
    std::optional<Scaling> scaling = Scaling::match(program, operand, /*depthAxis=*/1);
    bool scalesSums =
        scaling && !scaling->rounded && block.height == 1 && !words[0].isLookedUp(operand);
    Values unscaled(words.size(), code.splat(code.constant(element, -0.0), block.lanes));
    for (int64_t field : llvm::seq(fields))
      addProducts(block,
                  scalesSums ? unscaled
                             : sums.drop_front(field * block.height * words.size() % sums.size()),
                  code.advance(left, program.arena.getStoredType(lhs), field * block.lanes),
                  [&](size_t stream) {
                    return words[stream].read(scalesSums ? scaling->weights : operand, field,
                                              element);
                  });
    for (size_t stream : llvm::seq(scalesSums ? words.size() : 0))
      sums[stream] = code.mulAdd(unscaled[stream], words[stream].read(scaling->scales, 0, element),
                                 sums[stream]);
  }

  /// The columns from `begin` to `end` of the iteration at `start`, at least `unit` at a time.
  /// They lie in the inside zone if there is a `prefetcher`.
  Values addColumns(const Block &block, const Values &sums, Value start, Value begin, Value end,
                    int64_t unit, RowPrefetcher *prefetcher) {
    int64_t span = block.lanes * (prefetcher ? fields : 1), length = std::max(span, unit);
    int64_t line = std::min(std::max(getLine(), span), length);
    Value height = prefetcher ? code.index(block.height) : chosenHeight;
    Value row = locateRow(prefetcher && fields > 1 ? lhsByFields : lhs, block.top, height);
    row = locateColumn(row, start, height, dot.getK());
    return code.loop(begin, end, length, sums, [&](Value step, Values carried) {
      if (prefetcher)
        prefetcher->beginStep(code.add(start, step));
      Value left = locateColumn(row, step, height, length);
      for (int64_t offset = 0; offset < length; offset += span)
        addVectors(block, carried, locateColumn(left, code.index(offset), height),
                   code.add(step, offset), prefetcher ? Zone::Inside : Zone::Edge,
                   [&](Value column) {
                     if (prefetcher && offset % line == 0)
                       prefetcher->prefetch(column, step, line, start, offset);
                   });
      return carried;
    });
  }

  bool isOnlyLoaded() const {
    return isa_and_present<LoadOp>(operand.getDefiningOp()) &&
           getElementTypeOrSelf(operand) == factor;
  }

  /// More streams share each vector of the left operand, but converting takes registers too.
  int64_t countStreams(int64_t height) {
    int64_t streams =
        std::min(ThinDot::kStreams, numSums / std::max<int64_t>(height, fields > 1 ? 4 : 1));
    return std::min(streams, dot.getN());
  }

  /// Has `add` give the sums of each block up to the row `end`, and adds them to the result.
  void forEachBlock(int64_t height, Value end, int64_t maxLanes,
                    function_ref<Values(const Block &, const Values &)> add) {
    int64_t streams = countStreams(height);
    int64_t vectors = std::max<int64_t>(kChains / (height + isBiased()) / streams, 1);
    int64_t lanes = fields > 1 ? getWordsPerVector()
                               : std::min({vectors * native * products, maxLanes, dot.getK()});
    bool hasFurtherRow = isBiased() || (fields > 1 && height == 1);
    Values zeros((height + hasFurtherRow) * streams,
                 code.splat(code.constant(element, 0), lanes / products));
    // If the rows of a streamed operand follow each other in memory, each stream keeps to its own
    // part of them, and so never jumps. The last streams may then repeat the last row.
    Value width = space.end[1];
    Value spacing = batch ? code.div(code.add(width, streams - 1), streams) : code.index(1);
    code.forEach(0, batch ? spacing : width, batch ? 1 : streams, [&](Value first) {
      Values wanted, columns;
      for (int64_t stream : llvm::seq(streams)) {
        wanted.push_back(code.mulAdd(spacing, stream, first));
        columns.push_back(batch ? code.min(wanted.back(), code.sub(width, 1)) : wanted.back());
      }
      code.forEach(0, end, height, [&](Value top) {
        Block block{top, height, columns, lanes};
        Values sums = add(block, zeros);
        for (int64_t position : llvm::seq(hasFurtherRow ? height * streams : 0)) {
          Value &sum = sums[position], further = sums[height * streams + position % streams];
          sum = isBiased() ? code.sub(sum, further) : code.add(sum, further);
        }
        addToResult(block, sums, wanted);
      });
    });
  }

  /// For a streamed dot, only as far as `insideDepth`, so that its loops need to compare nothing.
  void emitBands(int64_t height) {
    int64_t streams = countStreams(height);
    RowPrefetcher prefetcher(program, operand, /*wordAxis=*/1, fieldsPerWord);
    Value zero = code.index(0);
    if (!batch) {
      prefetcher.aimAtNextRows(streams, code.index(streams), code.index(dot.getK()),
                               height == 1 && leastBytes >= 4 && fields == 1);
      Value depth = DotExtent(program, dot).depth;
      return forEachBlock(
          height, getEndOfBands(height), Nest::kMaxLanes, [&](const Block &block, Values sums) {
            Rows rows{
                operand, {block.columns.front(), zero}, code.add(block.columns.back(), 1), depth};
            Value middle = code.roundDown(rows.findInsideEnd(program), block.lanes * fields);
            sums = addColumns(block, sums, zero, zero, middle, 1, &prefetcher);
            return addColumns(block, sums, zero, middle, depth, 1, nullptr);
          });
    }
    emitScalars(batch->begin, batch->scalars);
    // With one instruction for each vector, the loads themselves run far enough ahead.
    if (height > 1 || !isOnlyLoaded() || getRowBytes(operand.getType()) < kMinUnaidedRowBytes)
      prefetcher.aimAlongStreams(streams, totalDepth);
    if (needsPace(height, leastBytes * 8 * products / fieldsPerWord))
      prefetcher.pace(dot, getStep());
    Batch inside = *batch;
    inside.end =
        code.add(batch->begin, code.div(code.roundUp(insideDepth, dot.getK()), dot.getK()));
    int64_t maxLanes = std::min(height > 1 ? getPiece() : INT64_MAX, Nest::kMaxLanes);
    forEachBlock(
        height, getEndOfBands(height), maxLanes, [&](const Block &block, const Values &zeros) {
          prefetcher.beginRows(insideDepth);
          return forEachIteration(&inside, zeros, [&](Iteration iteration, const Values &sums) {
            Value end = code.index(dot.getK());
            if (getGranule() < dot.getK())
              end = code.min(code.sub(insideDepth, iteration.start), end);
            return addColumns(block, sums, iteration.start, zero, end, getStep(), &prefetcher);
          });
        });
  }

  /// The rest of a streamed dot.
  void emitEdge() {
    Batch before = *batch, rest = *batch;
    before.end = rest.begin = code.add(batch->begin, code.div(insideDepth, dot.getK()));
    rest.scalars =
        forEachIteration(&before, {}, [](Iteration, const Values &) { return Values(); });
    forEachBlock(
        1, space.end[0], std::min(getPiece(), Nest::kMaxLanes),
        [&](const Block &block, const Values &zeros) {
          return forEachIteration(&rest, zeros, [&](Iteration iteration, const Values &sums) {
            Value begin = code.max(code.sub(insideDepth, iteration.start), 0);
            return addColumns(block, sums, iteration.start, begin, iteration.depth, 1, nullptr);
          });
        });
  }

  void addToResult(const Block &block, ArrayRef<Value> sums, const Values &wanted) {
    int64_t streams = wanted.size();
    for (int64_t first = 0; first < streams; first += kNarrowestVector) {
      int64_t count = std::min(streams - first, kNarrowestVector);
      Values totals;
      for (int64_t row : llvm::seq(block.height))
        totals.push_back(addLanes(sums.slice(row * streams + first, count)));
      for (Value &total : totals)
        while (getLanes(total) > count)
          total = addNeighbours(total);
      auto add = [&](int64_t stream, int64_t lanes) {
        for (auto [row, total] : llvm::enumerate(totals)) {
          Values index{code.add(block.top, row), wanted[first + stream]};
          program.arena.write(*result, index,
                              code.add(program.arena.read(*result, index, lanes),
                                       code.slice(total, stream, lanes)));
        }
      };
      if (!batch)
        add(0, count);
      for (int64_t stream : llvm::seq(batch ? count : 0))
        code.when(code.less(wanted[first + stream], space.end[1]), [&] { add(stream, 1); });
    }
  }

  /// The type in which both operands are multiplied, and how many products each lane adds up.
  Type factor;
  int64_t products = 1;
  /// Each lane takes `fields`. If K has too few words to fill a vector, several lanes share one.
  int64_t fieldsPerWord, fields;
  /// The size of the narrowest element that the right operand loads along K.
  int64_t leastBytes = 8;
  /// Null unless the dot is streamed.
  const Batch *batch = nullptr;
  /// Along the batch's K: up to where all that is needed of the right operand lies within the
  /// bounds of its loads, and where it ends.
  Value insideDepth, totalDepth;
  const TileBuffer *result = nullptr;
  TileBuffer lhs, lhsByFields;
  Value chosenHeight;
};

} // namespace

Values emitInnerProducts(ProgramEmitter &program, DotOp dot, const ThinDot &plan,
                         const TileBuffer &result, const Batch *batch) {
  return InnerProducts(program, dot, plan).emit(result, batch);
}

Value chooseBatchDepth(ProgramEmitter &program, DotOp dot, const ThinDot &plan, int64_t room) {
  return InnerProducts(program, dot, plan).chooseBatchDepth(room);
}

} // namespace ridge::cpu
