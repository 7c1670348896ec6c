#include "lib/cpu/lowering/Rearrange.h"

#include "lib/cpu/lowering/Nest.h"

using namespace mlir;

namespace ridge::cpu {

/// Transposes each square of `side` lanes of `side` rows, side by side. Each round interleaves row
/// `i` with the one half a square further on.
static SmallVector<Value> transposeSquares(VectorBuilder &code, SmallVector<Value> rows) {
  int64_t side = rows.size(), half = side / 2, lanes = getLanes(rows[0]);
  for (int64_t round = 1; round < side; round *= 2) {
    SmallVector<Value> next;
    for (int64_t row : llvm::seq(side))
      next.push_back(code.shuffle(rows[row / 2], rows[row / 2 + half], lanes, [&](int64_t lane) {
        return lane / side * side + row % 2 * half + lane % side / 2 + lane % 2 * lanes;
      }));
    rows = std::move(next);
  }
  return rows;
}

/// The columns of a block, of which `read(row, column, lanes)` gives a part.
static SmallVector<Value> transposeBlock(VectorBuilder &code, int64_t side, bool isInHalves,
                                         function_ref<Value(int64_t, int64_t, int64_t)> read) {
  int64_t part = isInHalves ? side / 2 : side;
  SmallVector<Value> columns;
  for (int64_t column = 0; column < side; column += part) {
    SmallVector<Value> rows;
    for (int64_t row : llvm::seq(part)) {
      Value lanes = read(row, column, part);
      if (isInHalves)
        lanes = code.shuffle(lanes, read(row + part, column, part), side, std::identity());
      rows.push_back(lanes);
    }
    columns.append(transposeSquares(code, rows));
  }
  return columns;
}

/// Holds `height` rows along `rowAxis`, of one position on the other axes, whichever those are.
static TileFormat getStripFormat(Type element, ArrayRef<int64_t> shape, int rowAxis,
                                 int64_t height) {
  int columnAxis = getVectorAxis(shape);
  TileFormat format = TileFormat::spacedRows(element, height, shape[columnAxis]);
  int64_t pitch = format.axes.front().inner;
  format.axes.assign(shape.size(), {1, 0});
  format.axes[rowAxis] = {height, pitch, 0};
  format.axes[columnAxis] = {shape[columnAxis], 1};
  return format;
}

void emitTransposition(ProgramEmitter &program, PermuteOp permute, const TileBuffer &result,
                       const IterationSpace &resultSpace, Type grouped, SortedFill fillSorted) {
  VectorBuilder &code = program.code;
  Arena &arena = program.arena;
  Arena::Borrowing borrowing(arena);
  Value source = permute.getSource();
  Type moved = result.format.element, element = grouped ? grouped : moved;
  int64_t bytes = getElementBytes(moved), group = bytes / getElementBytes(element);

  IterationSpace space = resultSpace;
  for (auto [axis, sourceAxis] : llvm::enumerate(permute.getOrder())) {
    space.shape[sourceAxis] = resultSpace.shape[axis];
    space.end[sourceAxis] = resultSpace.end[axis];
  }
  int columnAxis = getVectorAxis(space.shape);
  int rowAxis = permute.getOrder()[getVectorAxis(resultSpace.shape)];
  int64_t side = std::min({space.shape[rowAxis], space.shape[columnAxis] / group,
                           program.machine.lanes(std::max<int64_t>(4, bytes))});
  // AVX2 shuffles quickly only within the halves of a register, but loads either half for free.
  bool isInHalves = program.machine.vectorBits == 256 && side * bytes == 32;

  const TileBuffer *stored = program.findBuffer(source);
  bool needsStrip = !stored || stored->format.element != element;
  TileBuffer rows =
      needsStrip ? arena.borrow(getStripFormat(element, space.shape, rowAxis, side)) : *stored;
  auto moveBlock = [&](const Values &corner, Value spacing) {
    auto getNeighbour = [&](int axis, int64_t distance) {
      Values index = corner;
      index[axis] = code.add(index[axis], distance);
      return index;
    };
    auto read = [&](int64_t row, int64_t column, int64_t lanes) {
      Values index = getNeighbour(rowAxis, row);
      index[columnAxis] = code.mul(code.add(index[columnAxis], column), group);
      return group == 1 ? arena.read(rows, index, lanes)
                        : code.load(arena.getPointer(rows, index), moved, lanes);
    };
    Value later = code.bitAnd(corner[columnAxis], code.mul(code.sub(spacing, 1), side));
    Value first = code.add(code.sub(corner[columnAxis], later), code.div(later, side));
    for (auto [column, vector] : llvm::enumerate(transposeBlock(code, side, isInHalves, read))) {
      Values from = corner;
      from[columnAxis] = code.mulAdd(spacing, column, first);
      arena.write(result,
                  llvm::map_to_vector(permute.getOrder(), [&](int axis) { return from[axis]; }),
                  vector);
    }
  };

  SmallVector<int64_t> steps(space.shape.size(), 1);
  steps[rowAxis] = side;
  steps[columnAxis] = 0;
  space.forEach(code, steps, [&](Values corner) {
    Value spacing = code.index(0);
    if (needsStrip) {
      IterationSpace strip = space;
      for (auto [axis, step] : llvm::enumerate(steps)) {
        if (step != 0) {
          strip.begin[axis] = corner[axis];
          strip.end[axis] = code.add(corner[axis], step);
        }
      }
      if (fillSorted)
        spacing = fillSorted(rows, strip);
      code.when(code.equal(spacing, 0), [&] {
        emitFill(program, rows, source, strip,
                 {.prefetches = program.plan.prefetches.get(permute)});
      });
    }
    code.forEach(0, code.div(space.end[columnAxis], group), side, [&](Value column) {
      corner[columnAxis] = column;
      moveBlock(corner, code.max(spacing, 1));
    });
  });
}

void emitJoin(ProgramEmitter &program, JoinOp join) {
  Nest nest{.space = IterationSpace(program, join.getFirst().getType().getShape()),
            .inputs = {join.getFirst(), join.getSecond()},
            .maxLanes = Nest::kMaxLanes / 2};
  nest.emit(program, [&](IterationPoint &point) {
    Value first = point.evaluateLanes(join.getFirst());
    Value pairs = program.code.interleave(first, point.evaluateLanes(join.getSecond()));
    program.arena.write(program.getBuffer(join), point.index, pairs);
  });
}

void emitMoves(ProgramEmitter &program, ArrayRef<TileMove> moves) {
  Arena::Borrowing borrowing(program.arena);
  SmallVector<std::pair<TileBuffer, Value>> staged;
  for (auto [position, move] : llvm::enumerate(moves)) {
    const TileBuffer &destination = program.getBuffer(move.destination);
    const TileBuffer *own = program.findBuffer(move.source);
    if (own && *own == destination)
      continue;

    auto readsDestination = [&](const TileMove &other) {
      return llvm::any_of(program.plan.fusion.collect({other.source}).stored,
                          [&](const TileRef &read) {
                            return program.getBuffer(read.value).offset == destination.offset;
                          });
    };
    bool isStillNeeded = llvm::any_of(moves.drop_front(position), readsDestination);
    if (isStillNeeded)
      staged.emplace_back(program.arena.borrow(destination.format), move.destination);
    emitFill(program, isStillNeeded ? staged.back().first : destination, move.source,
             IterationSpace::of(program, move.destination));
  }

  for (const auto &[buffer, tile] : staged) {
    Nest{.space = IterationSpace::of(program, tile)}.emit(program, [&](IterationPoint &point) {
      program.arena.write(program.getBuffer(tile), point.index,
                          program.arena.read(buffer, point.index, point.lanes));
    });
  }
}

} // namespace ridge::cpu
