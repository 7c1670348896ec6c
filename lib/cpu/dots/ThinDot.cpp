#include "lib/cpu/dots/ThinDot.h"

#include "lib/cpu/dots/Fields.h"
#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Rearrange.h"
#include "lib/cpu/planning/PackedWords.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

/// So many sums hide the latency of a multiply-add.
static constexpr int64_t kChains = 8;
/// How far ahead prefetches run: in each stream that never jumps, and in all together that do after
/// each row. That is about what memory delivers to a core in twice its latency.
static constexpr int64_t kStreamLeadBytes = 1536, kRowsLeadBytes = 8192;
/// After rows of the first size the next rows are prefetched, and after shorter ones the next tile.
/// Rows of the second are left to the processor, if there is next to no arithmetic between loads.
static constexpr int64_t kMinLongRowBytes = 256, kMinStreamBytes = 4096;
/// Lanes are added across vectors from this width on, at which shuffles are quick.
static constexpr int64_t kNarrowestVector = 4;
/// The most elements of a row, and of all rows, that the left operands of a batch of iterations
/// have.
static constexpr int64_t kBatchDepth = 16 << 10, kBatchElements = 64 << 10;

namespace {

/// Some of the iterations of a streamed loop.
struct Batch {
  /// The range of their numbers, as i64 values.
  Value begin, end;
  /// What the loop carries into the first, tiles aside.
  Values scalars;
  int64_t depth = 0;
};

class ThinDotEmitter {
public:
  /// `batch` is null unless the dot is streamed.
  ThinDotEmitter(ProgramEmitter &program, DotOp dot, const ThinDot &plan, const TileBuffer &result,
                 const Batch *batch)
      : program(program), code(program.code), borrowing(program.arena), dot(dot), plan(plan),
        blocking(dot, program.machine), space(IterationSpace::of(program, dot)), batch(batch),
        result(result), operand(blocking.getRhsAsItLies()), element(result.format.element),
        factor(element),
        native(std::max(program.machine.lanes(getElementBytes(element)), kNarrowestVector)),
        fields(program.plan.fastPaths.getFields(dot)),
        numSums(program.machine.numVectorRegisters / 2) {
    if (hasFieldsAlongRows())
      return;
    // A dot with too few columns for a micro-kernel's instructions can still multiply pairs along
    // K.
    if (blocking.productsPerStep > 1 || !blocking.isRhsTransposed) {
      products = blocking.productsPerStep;
      factor = blocking.rhs.format.element;
    } else if (isa<IntegerType>(element)) {
      products = 2;
      factor = code.getI16Type();
    }
  }

  /// Returns the scalars that a streamed loop carries out of the batch.
  Values emit() {
    Values next = copyLhs();
    emitBands(plan.bands);
    return next;
  }

private:
  /// An execution of the dot: its `DotExtent::depth`, and where its left operand begins in `lhs`.
  struct Iteration {
    Value depth, start;
  };
  struct Prefetch {
    Operation *load;
    /// In bytes. From the column `turn` on, if there is one, `beyond` leads into the next rows.
    Value distance, turn, beyond;
    /// If rows are gathered, the prefetch is so many of them ahead instead.
    int64_t rowsAhead = 0;
  };
  using Body = function_ref<Values(Iteration, const Values &)>;

  Value getCounter(Value iteration) {
    scf::ForOp loop = plan.loop;
    return code.mulAdd(iteration, program.getIndex(loop.getStep()),
                       program.getIndex(loop.getLowerBound()));
  }

  /// Returns what `body` carries, and after that the loop's own scalars.
  Values forEachIteration(Values carried, Body body) {
    if (!batch)
      return body({DotExtent(program, dot).depth, code.index(0)}, carried);
    scf::ForOp loop = plan.loop;
    size_t count = carried.size();
    carried.append(batch->scalars);
    carried.push_back(code.index(0));
    carried = code.loop(batch->begin, batch->end, 1, carried, [&](Value number, Values values) {
      Value start = values.pop_back_val();
      Values scalars =
          program.emitScalars(loop, getCounter(number), ArrayRef(values).drop_front(count));
      values.resize(count);
      values = body({DotExtent(program, dot).depth, start}, values);
      values.append(scalars);
      values.push_back(code.add(start, dot.getK()));
      return values;
    });
    carried.pop_back();
    return carried;
  }

  /// Whether each vector of the operand is one field of adjacent words along K.
  bool hasFieldsAlongRows() const { return fields > 1 && blocking.isRhsTransposed; }
  int64_t getWordsPerVector() { return std::min(native, dot.getK() / fields); }

  Values copyLhs() {
    TileFormat format =
        TileFormat::spacedRows(factor, plan.maxRows, batch ? batch->depth : dot.getK());
    lhs = program.arena.borrow(format);
    if (hasFieldsAlongRows())
      lhsByFields = program.arena.borrow(format);

    Value tile = dot.getLhs(), rows = space.end[0];
    if (blocking.isRhsTransposed)
      rows = code.select(code.less(1, rows), code.roundUp(rows, plan.bands.back()), rows);
    const TileBuffer *own = program.findBuffer(tile);
    Type type = own ? own->format.element : getElementTypeOrSelf(tile);
    int64_t lanes = std::min(2 * native, dot.getK());
    return forEachIteration({}, [&](Iteration iteration, const Values &) {
      Value width = code.min(code.roundUp(iteration.depth, Nest::kMaxLanes), dot.getK());
      code.forEach(0, rows, 1, [&](Value row) {
        auto copy = [&](Value step, Zone zone, const Values &) {
          IterationPoint point(program, {row, step}, /*vectorAxis=*/1, lanes, zone);
          program.arena.write(lhs, {row, code.add(iteration.start, step)},
                              widen(code, point.evaluateLanes(tile), type, factor));
          return Values();
        };
        Rows{tile, {row, code.index(0)}, code.add(row, 1), width}.forEachVector(program, lanes, {},
                                                                                copy);
        if (hasFieldsAlongRows())
          sortByFields(row, iteration.start);
      });
      return Values();
    });
  }

  /// Brings the elements that meet one field of a vector of words together.
  void sortByFields(Value row, Value start) {
    int64_t words = getWordsPerVector(), count = words * fields;
    code.forEach(start, code.add(start, dot.getK()), count, [&](Value first) {
      Value all = program.arena.read(lhs, {row, first}, count);
      // Each round takes the even elements before the odd ones, which shuffles pairs of registers.
      for (int64_t sorted = 1; sorted < fields; sorted *= 2)
        all = code.shuffle(all, all, count,
                           [&](int64_t lane) { return 2 * lane % count + 2 * lane / count; });
      program.arena.write(lhsByFields, {row, first}, all);
    });
  }

  /// Takes the lowest of these heights that holds all rows, or else the last.
  void emitBands(ArrayRef<int64_t> heights) {
    auto emitFirst = [&] {
      blocking.isRhsTransposed ? emitInnerProducts(heights[0]) : emitRowUpdates(heights[0]);
    };
    code.when(heights.size() == 1 ? code.boolean(true) : code.atMost(space.end[0], heights[0]),
              emitFirst, [&] { emitBands(heights.drop_front()); });
  }

  /// A whole number of iterations, since with split-K they do not follow each other in memory.
  Value getStreamLead(Operation *load, int64_t rowBytes) {
    if (rowBytes >= kStreamLeadBytes)
      return code.index(kStreamLeadBytes);
    program.emitScalars(plan.loop, getCounter(batch->begin), batch->scalars);
    Value distance = getUsualDistance(program, load);
    return distance ? code.mul(distance, kStreamLeadBytes / rowBytes)
                    : code.index(kStreamLeadBytes);
  }

  /// Finds the loads that can be prefetched, where the loops take `rows` of their rows at a time.
  void findPrefetches(int64_t rows, int64_t height) {
    prefetches.clear();
    for (const TileRef &tile : getLoads(program, operand)) {
      Operation *load = tile.value.getDefiningOp();
      Access access = *Access::of(load);
      if (!program.isEnabled("prefetch") || tile != TileRef::of(tile.value) || !access.isView() ||
          access.shape() != getShape(operand.getType()))
        continue;
      int64_t own = countFields(access, blocking.isRhsTransposed, program.plan.facts);
      int64_t bytes = getElementBytes(access.type), rowBytes = getRowBytes(access.type);
      bool isEven =
          access.constantStride(1) == 1 && (!access.offsets || (own == fields && own > 1));
      if (batch) {
        if (access.constantStride(1) == 1 || own == fields)
          prefetches.push_back({load, getStreamLead(load, rowBytes / own)});
      } else if (own == 1 && access.constantStride(1) == 1 &&
                 program.plan.fusion.hasGatheredRows(access)) {
        prefetches.push_back(
            {load, code.index(0), {}, {}, std::max(rows, kRowsLeadBytes / rowBytes)});
      } else if (!isEven || rowBytes < kMinLongRowBytes) {
        if (Value distance = getDistanceToNextTile(program, load))
          prefetches.push_back({load, distance});
      } else if (height > 1 || bytes < 4 || own > 1 || rowBytes < kMinStreamBytes) {
        auto locate = [&](int64_t row) {
          IterationPoint point(program, {code.index(row), code.index(0)}, /*vectorAxis=*/1);
          return code.toAddress(GlobalAccess(point, load).getPointer());
        };
        Value toNextRows = code.mul(code.sub(locate(own), locate(0)), rows / own);
        Value width = blocking.isRhsTransposed ? code.index(dot.getK()) : space.end[1];
        Value lead = code.min(width, kRowsLeadBytes / bytes / std::max<int64_t>(rows / own, 1)),
              turn = code.sub(width, lead);
        prefetches.push_back(
            {load, code.mul(lead, bytes), turn, code.sub(toNextRows, code.mul(turn, bytes))});
      }
    }
  }

  void prefetchRhs(Value row, Value column, int64_t lanes) {
    for (const Prefetch &each : prefetches) {
      IterationPoint first(program, {row, column}, /*vectorAxis=*/1);
      if (each.rowsAhead > 0)
        first.index[0] =
            code.min(code.add(row, each.rowsAhead), getShape(operand.getType())[0] - 1);
      Value distance = each.turn
                           ? code.select(code.less(column, each.turn), each.distance, each.beyond)
                           : each.distance;
      Value ahead =
          code.advance(GlobalAccess(first, each.load).getPointer(), code.getI8Type(), distance);
      int64_t bytes = lanes * getElementBytes(each.load->getResult(0).getType());
      for (int64_t at = 0; at < bytes; at += kCacheLineBytes)
        code.prefetch(code.advance(ahead, code.getI8Type(), at), 1);
    }
  }

  Value readRhs(Value row, Value column, int64_t lanes, Zone zone) {
    if (zone == Zone::Inside)
      prefetchRhs(row, column, lanes);
    IterationPoint point(program, {row, column}, /*vectorAxis=*/1, lanes, zone);
    if (factor.isBF16())
      return evaluateForPairs(point, operand);
    return widen(code, point.evaluateLanes(operand), getElementTypeOrSelf(operand), factor);
  }

  /// For vectors along K.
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

  /// A vector with the total of each of `sums`.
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

  /// One iteration's products of `height` rows of the left operand, from `top` on, with some
  /// `columns`. A further row of sums takes the bias, or else every other field of a word.
  Values addInnerProducts(Iteration iteration, Value top, int64_t height, const Values &columns,
                          int64_t lanes, const Values &initial) {
    int64_t streams = columns.size();
    auto addProducts = [&](MutableArrayRef<Value> sums, const TileBuffer &from, Value step,
                           function_ref<Value(size_t)> readRight) {
      Type stored = program.arena.getStoredType(from);
      Value first = program.arena.getPointer(from, {top, code.add(iteration.start, step)});
      Values lefts;
      for (int64_t row : llvm::seq(height))
        lefts.push_back(
            code.load(code.advance(first, stored, row * from.format.axes[0].inner), stored, lanes));
      if (isBiased())
        lefts.push_back(code.splat(code.constant(stored, 0), lanes));
      for (int64_t stream : llvm::seq(streams)) {
        Value right = readRight(stream);
        for (auto [row, left] : llvm::enumerate(lefts)) {
          Value &sum = sums[row * streams + stream];
          sum = multiply(left, right, sum);
        }
      }
    };
    auto body = [&](Value step, Zone zone, Values sums) {
      if (fields == 1 || zone != Zone::Inside) {
        addProducts(sums, lhs, step,
                    [&](size_t stream) { return readRhs(columns[stream], step, lanes, zone); });
        return sums;
      }
      std::vector<FieldReader> words;
      for (Value column : columns) {
        prefetchRhs(column, step, lanes);
        words.emplace_back(IterationPoint(program, {column, step}, /*vectorAxis=*/1, lanes, zone),
                           /*depthAxis=*/1, fields);
      }
      for (int64_t field : llvm::seq(fields))
        addProducts(MutableArrayRef(sums).drop_front(field * height * streams % sums.size()),
                    lhsByFields, code.add(step, field * lanes),
                    [&](size_t stream) { return words[stream].read(operand, field, element); });
      return sums;
    };
    Rows rows{
        operand, {columns.front(), code.index(0)}, code.add(columns.back(), 1), iteration.depth};
    return rows.forEachVector(program, lanes, initial, body, fields);
  }

  void emitInnerProducts(int64_t height) {
    int64_t streams = std::min({ThinDot::kStreams, numSums / height, dot.getN()});
    // A vector of bytes then covers a cache line, which is prefetched once.
    bool hasBytes = llvm::any_of(getLoads(program, operand), [](const TileRef &load) {
      return getElementBytes(load.value.getType()) == 1;
    });
    int64_t vectors =
        std::max<int64_t>((hasBytes ? numSums : kChains) / (height + isBiased()) / streams, 1);
    int64_t lanes = hasFieldsAlongRows()
                        ? getWordsPerVector()
                        : std::min({vectors * native * products, Nest::kMaxLanes, dot.getK()});
    bool hasFurtherRow = isBiased() || (fields > 1 && height == 1);
    Values zeros((height + hasFurtherRow) * streams,
                 code.splat(code.constant(element, 0), lanes / products));
    findPrefetches(streams, height);
    // If the rows of a streamed operand follow each other in memory, each stream keeps to its own
    // part of them, and so never jumps.
    Value width = code.roundUp(space.end[1], streams);
    Value spacing = batch ? code.div(width, streams) : code.index(1);
    code.forEach(0, batch ? spacing : width, batch ? 1 : streams, [&](Value first) {
      Values columns;
      for (int64_t stream : llvm::seq(streams))
        columns.push_back(code.mulAdd(spacing, stream, first));
      code.forEach(0, space.end[0], height, [&](Value top) {
        Values sums = forEachIteration(zeros, [&](Iteration iteration, const Values &carried) {
          return addInnerProducts(iteration, top, height, columns, lanes, carried);
        });
        for (int64_t position : llvm::seq(hasFurtherRow ? height * streams : 0)) {
          Value &sum = sums[position], further = sums[height * streams + position % streams];
          sum = isBiased() ? code.sub(sum, further) : code.add(sum, further);
        }
        for (int64_t number : llvm::seq(height)) {
          Value row = code.add(top, number);
          Value totals = addLanes(ArrayRef(sums).slice(number * streams, streams));
          while (getLanes(totals) > streams)
            totals = addNeighbours(totals);
          if (!batch || streams == 1)
            addToResult({row, first}, totals);
          else
            for (auto [stream, column] : llvm::enumerate(columns))
              addToResult({row, column}, code.getLane(totals, stream));
        }
      });
    });
  }

  void addToResult(const Values &index, Value totals) {
    program.arena.write(result, index,
                        code.add(program.arena.read(result, index, getLanes(totals)), totals));
  }

  /// Adds the products of `count` rows of the right operand, from `point` on, to the result.
  void addRowUpdates(const IterationPoint &point, int64_t count, bool isOneRow) {
    Value first = point.index[0], column = point.index[1];
    Value zero = code.splat(code.constant(element, 0), point.lanes), bias = zero;
    auto addStep = [&](Value row, int64_t number, Value right, Value sum) {
      Value lefts = program.arena.getPointer(lhs, {row, first});
      return multiplyAdd(code, blocking, code.load(code.advance(lefts, element, number), element),
                         right, sum);
    };
    auto finish = [&](Value row, Value sum) {
      program.arena.write(result, {row, column}, isBiased() ? code.sub(sum, bias) : sum);
    };
    // One row uses each step at once, and more rows keep all the steps in registers.
    Values rights;
    Value only =
        isOneRow ? program.arena.read(result, {code.index(0), column}, point.lanes) : Value();
    readSteps(point, blocking, fields, count, [&](int64_t number, Value right) {
      if (isBiased())
        bias = multiplyAdd(code, blocking, zero, right, bias);
      if (only)
        only = addStep(code.index(0), number, right, only);
      else
        rights.push_back(right);
    });
    if (only)
      return finish(code.index(0), only);
    code.forEach(0, space.end[0], 1, [&](Value row) {
      Value sum = program.arena.read(result, {row, column}, point.lanes);
      for (auto [number, right] : llvm::enumerate(rights))
        sum = addStep(row, number, right, sum);
      finish(row, sum);
    });
  }

  void emitRowUpdates(int64_t height) {
    // More rows take more steps at a time, since they load and store the result each time. Four
    // vectors of bytes still make one cache line.
    int64_t vectors = height == 1 || products == 4 ? kChains / 2 : 2;
    int64_t count = height == 1
                        ? ThinDot::kStreams * std::max<int64_t>(fields, products > 1 ? 2 : 1)
                        : numSums / vectors * products;
    count = std::min(std::max({count, fields, products}), dot.getK());
    if (height > 1)
      vectors = std::clamp<int64_t>(numSums * products / count, 1, vectors);
    int64_t lanes = limitToRuns(program, operand,
                                std::min({vectors * native, Nest::kMaxLanes, dot.getN()}), native);
    Value depth = DotExtent(program, dot).depth;
    findPrefetches(count, height);
    code.forEach(0, depth, count, [&](Value first) {
      Rows rows{operand, {first, code.index(0)}, code.add(first, count), space.end[1]};
      rows.forEachVector(program, lanes, {}, [&](Value column, Zone zone, const Values &) {
        auto update = [&](Value row, int64_t taken) {
          addRowUpdates(IterationPoint(program, {row, column}, /*vectorAxis=*/1, lanes, zone),
                        taken, height == 1);
        };
        if (zone != Zone::Inside) {
          code.forEach(first, code.min(rows.end, depth), products,
                       [&](Value row) { update(row, products); });
          return Values();
        }
        for (int64_t row = 0; row < count; row += fields)
          prefetchRhs(code.add(first, row), column, lanes);
        // Unrolled, each load keeps to one stream, and the processor's prefetcher can follow it.
        update(first, count);
        return Values();
      });
    });
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  Arena::Borrowing borrowing;
  DotOp dot;
  const ThinDot &plan;
  DotBlocking blocking;
  IterationSpace space;
  const Batch *batch;
  const TileBuffer &result;
  /// The right operand, or its transpose.
  Value operand;
  /// The type of the sums, and that in which both operands are multiplied.
  Type element, factor;
  int64_t native, fields, products = 1;
  /// The vectors of sums that a loop keeps in registers, which leaves some for the operands.
  int64_t numSums;
  TileBuffer lhs, lhsByFields;
  SmallVector<Prefetch, 2> prefetches;
};

} // namespace

void emitThinDot(ProgramEmitter &program, DotOp dot, const ThinDot &plan,
                 const TileBuffer &result) {
  ThinDotEmitter(program, dot, plan, result, nullptr).emit();
}

static void emitStreamedLoop(ProgramEmitter &program, scf::ForOp loop) {
  VectorBuilder &code = program.code;
  Batch batch;
  SmallVector<TileMove> moves;
  for (auto [initial, carried] : llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs())) {
    if (isTile(initial))
      moves.push_back({initial, carried});
    else
      batch.scalars.push_back(program.getScalar(initial));
  }
  emitMoves(program, moves);

  llvm::SaveAndRestore fusing(program.wholeFusedBlock, loop.getBody());
  auto dots = loop.getOps<DotOp>();
  DotOp first = *dots.begin();
  int64_t rows = program.plan.fastPaths.getThinDot(first)->maxRows;
  int64_t iterations =
      llvm::divideCeilSigned(std::min(kBatchDepth, kBatchElements / rows), first.getK());
  Value step = code.max(program.getIndex(loop.getStep()), 1);
  Value span =
      code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getLowerBound()));
  Value end = code.div(code.add(span, code.sub(step, 1)), step);
  code.loop(0, end, iterations, Values(batch.scalars), [&](Value begin, Values scalars) {
    batch = {begin, code.min(code.add(begin, iterations), end), scalars};
    for (DotOp dot : dots) {
      batch.depth = iterations * dot.getK();
      ThinDot plan = *program.plan.fastPaths.getThinDot(dot);
      const TileBuffer &result = program.getBuffer(dot.getAccumulator());
      scalars = ThinDotEmitter(program, dot, plan, result, &batch).emit();
    }
    return scalars;
  });
}

void emitLoopOfThinDots(ProgramEmitter &program, scf::ForOp loop,
                        function_ref<void()> emitPlainLoop) {
  auto dots = loop.getOps<DotOp>();
  std::optional<ThinDot> thin =
      dots.empty() ? std::nullopt : program.plan.fastPaths.getThinDot(*dots.begin());
  if (!thin || !thin->loop)
    return emitPlainLoop();
  VectorBuilder &code = program.code;
  Value rows = IterationSpace::of(program, *dots.begin()).end[0];
  // The plain loop comes first, since it asks which of its scalars have been lowered so far.
  code.when(thin->isAlways ? code.boolean(false) : code.less(thin->maxRows, rows), emitPlainLoop,
            [&] { emitStreamedLoop(program, loop); });
}

} // namespace ridge::cpu
