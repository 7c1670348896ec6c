#include "lib/cpu/dots/ThinDot.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"

using namespace mlir;

namespace ridge::cpu {

/// The vectors of sums that a loop keeps in registers: enough to hide the latency of a
/// multiply-add, and few enough to leave AVX2 some for converting the operand.
static constexpr int64_t kSums = 8;
/// How many rows of the operand are read side by side. Memory delivers a few streams fastest.
static constexpr int64_t kTransposedStreams = 4, kStreams = 8;
/// After rows of the first size the next rows are prefetched, and after shorter ones the next tile.
/// Rows of the second are streams, which some processors follow best on their own.
static constexpr int64_t kMinLongRowBytes = 256, kMinStreamBytes = 4096;
/// Lanes are added across vectors from this width on, at which shuffles are quick.
static constexpr int64_t kNarrowestVector = 4;

namespace {

class ThinDotEmitter {
public:
  ThinDotEmitter(ProgramEmitter &program, const DotExtent &extent, const TileBuffer &result)
      : program(program), code(program.code), borrowing(program.arena), extent(extent),
        dot(extent.dot), result(result), operand(extent.blocking.getRhsAsItLies()),
        expression(program.plan.fusion.collect({operand})), element(result.format.element),
        native(std::max(program.machine.lanes(getElementBytes(element)), kNarrowestVector)) {}

  void emit(const ThinDot &plan) {
    Value rows = extent.space.end[0];
    const TileBuffer *own = program.findBuffer(dot.getLhs());
    if (own && own->format == extent.blocking.lhs.format) {
      lhs = *own;
    } else {
      // Rows that lie a power of two apart would evict each other from the cache.
      Type stored = extent.blocking.lhs.format.element;
      int64_t pitch = dot.getK() + kCacheLineBytes / getElementBytes(stored);
      TileFormat format = TileFormat::rowMajor(stored, {plan.maxRows, pitch});
      format.axes.back().block = dot.getK();
      lhs = program.arena.borrow(format);
      IterationSpace space(program, {dot.getM(), dot.getK()});
      space.end = {code.select(code.less(1, rows), code.roundUp(rows, plan.bands.back()), rows),
                   code.min(code.roundUp(extent.depth, Nest::kMaxLanes), dot.getK())};
      emitFill(program, lhs, dot.getLhs(), space);
    }
    emitBands(plan.bands);
  }

private:
  /// Takes the lowest of these heights that holds all rows, or else the last.
  void emitBands(ArrayRef<int64_t> heights) {
    auto emitFirst = [&] {
      extent.blocking.isRhsTransposed ? emitInnerProducts(heights[0]) : emitRowUpdates(heights[0]);
    };
    code.when(heights.size() == 1 ? code.boolean(true)
                                  : code.atMost(extent.space.end[0], heights[0]),
              emitFirst, [&] { emitBands(heights.drop_front()); });
  }

  /// Up to where the operand's rows from `first` up to `end` lie within the bounds of all loads.
  Value findInsideEnd(Value first, Value end, Value width) {
    Value inside = width;
    for (const TileRef &load : expression.loads) {
      Access access = *Access::of(load.value.getDefiningOp());
      for (auto [loop, lower, upper] : llvm::zip(load.loops, access.lower, access.upper)) {
        Value from = program.getIndex(lower), to = program.getIndex(upper);
        Value begins = code.atMost(from, loop == 0 ? first : code.index(0));
        if (loop != 1)
          to = code.select(code.atMost(loop == 0 ? end : code.index(1), to), width, 0);
        inside = code.min(inside, code.select(begins, to, 0));
      }
    }
    return inside;
  }

  /// Loops along the operand's rows from `first` up to `end`, without masks as far as it can.
  Values forEachVector(Value first, Value end, Value width, int64_t lanes, Values carried,
                       function_ref<Values(Value, Zone, const Values &)> body) {
    Value middle = code.roundDown(findInsideEnd(first, end, width), lanes);
    carried = code.loop(0, middle, lanes, carried, [&](Value position, const Values &values) {
      return body(position, Zone::Inside, values);
    });
    return code.loop(middle, width, lanes, carried, [&](Value position, const Values &values) {
      return body(position, Zone::Edge, values);
    });
  }

  /// For each load that can be prefetched, the bytes to what it reads after `rows` rows.
  void findDistances(int64_t rows) {
    distances.clear();
    for (const TileRef &tile : expression.loads) {
      Operation *load = tile.value.getDefiningOp();
      Access access = *Access::of(load);
      if (!program.isEnabled("prefetch") || tile != TileRef::of(tile.value) || !access.isView() ||
          access.shape() != getShape(operand.getType()))
        continue;
      bool hasLongRows = !access.offsets && access.constantStride(1) == 1 &&
                         getRowBytes(access.type) >= kMinLongRowBytes;
      if (hasLongRows && program.machine.followsStreamsUnaided &&
          getRowBytes(access.type) >= kMinStreamBytes)
        continue;
      Value distance = hasLongRows ? code.mul(program.getScalar(access.strides[0]),
                                              rows * getElementBytes(access.type))
                                   : getDistanceToNextTile(program, load);
      if (distance)
        distances.emplace_back(load, distance);
    }
  }

  Value readRhs(Value row, Value column, int64_t lanes, Zone zone) {
    for (auto [load, distance] : zone == Zone::Inside ? distances : Distances()) {
      IterationPoint first(program, {row, column}, /*vectorAxis=*/1);
      Value ahead =
          code.advance(GlobalAccess(first, load).getPointer(), code.getI8Type(), distance);
      int64_t bytes = lanes * getElementBytes(load->getResult(0).getType());
      for (int64_t at = 0; at < bytes; at += kCacheLineBytes)
        code.prefetch(code.advance(ahead, code.getI8Type(), at), 2);
    }
    IterationPoint point(program, {row, column}, /*vectorAxis=*/1, lanes, zone);
    return widen(code, point.evaluateLanes(operand), getElementTypeOrSelf(operand), element);
  }

  Value readLhs(Value row, Value step, int64_t lanes) {
    return widen(code, program.arena.read(lhs, {row, step}, lanes), lhs.format.element, element);
  }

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

  void emitInnerProducts(int64_t height) {
    int64_t streams = std::min({kTransposedStreams, kSums / height, dot.getN()});
    // An instruction multiplies pairs of 16-bit integers and adds each pair.
    int64_t products = isa<IntegerType>(element) ? 2 : 1;
    int64_t lanes = std::min({std::max<int64_t>(kSums / height / streams, 1) * native * products,
                              Nest::kMaxLanes, dot.getK()});
    Values zeros(height * streams, code.splat(code.constant(element, 0), lanes / products));
    findDistances(streams);
    code.forEach(0, extent.space.end[1], streams, [&](Value column) {
      code.forEach(0, extent.space.end[0], height, [&](Value top) {
        auto multiply = [&](Value step, Zone zone, Values sums) {
          Values lefts;
          for (int64_t row : llvm::seq(height))
            lefts.push_back(readLhs(code.add(top, row), step, lanes));
          for (int64_t stream : llvm::seq(streams)) {
            Value right = readRhs(code.add(column, stream), step, lanes, zone);
            for (auto [row, left] : llvm::enumerate(lefts)) {
              Value &sum = sums[row * streams + stream];
              sum = products == 1 ? code.mulAdd(left, right, sum)
                                  : code.add(sum, addNeighbours(code.mul(left, right)));
            }
          }
          return sums;
        };
        Values sums =
            forEachVector(column, code.add(column, streams), extent.depth, lanes, zeros, multiply);
        for (int64_t row : llvm::seq(height)) {
          Value totals = addLanes(ArrayRef(sums).slice(row * streams, streams));
          while (getLanes(totals) > streams)
            totals = addNeighbours(totals);
          Values index{code.add(top, row), column};
          program.arena.write(result, index,
                              code.add(program.arena.read(result, index, streams), totals));
        }
      });
    });
  }

  void emitRowUpdates(int64_t height) {
    int64_t vectors = std::min(kSums / height, kSums / 2);
    int64_t lanes = std::min({vectors * native, Nest::kMaxLanes, dot.getN()});
    findDistances(kStreams);
    code.forEach(0, extent.depth, kStreams, [&](Value first) {
      Value end = code.min(code.add(first, kStreams), extent.depth);
      code.forEach(0, extent.space.end[0], height, [&](Value top) {
        auto update = [&](Value column, Zone zone, const Values &) {
          Values sums;
          for (int64_t row : llvm::seq(height))
            sums.push_back(program.arena.read(result, {code.add(top, row), column}, lanes));
          sums = code.loop(first, end, 1, sums, [&](Value step, Values next) {
            Value right = readRhs(step, column, lanes, zone);
            for (auto [row, sum] : llvm::enumerate(next))
              sum = code.mulAdd(readLhs(code.add(top, row), step, 1), right, sum);
            return next;
          });
          for (auto [row, sum] : llvm::enumerate(sums))
            program.arena.write(result, {code.add(top, row), column}, sum);
          return Values();
        };
        forEachVector(first, end, extent.space.end[1], lanes, {}, update);
      });
    });
  }

  using Distances = SmallVector<std::pair<Operation *, Value>, 2>;

  ProgramEmitter &program;
  VectorBuilder &code;
  Arena::Borrowing borrowing;
  const DotExtent &extent;
  DotOp dot;
  const TileBuffer &result;
  /// The right operand, or its transpose.
  Value operand;
  FusedExpression expression;
  Type element;
  int64_t native;
  TileBuffer lhs;
  Distances distances;
};

} // namespace

void emitThinDot(ProgramEmitter &program, const DotExtent &extent, const ThinDot &plan,
                 const TileBuffer &result) {
  ThinDotEmitter(program, extent, result).emit(plan);
}

} // namespace ridge::cpu
