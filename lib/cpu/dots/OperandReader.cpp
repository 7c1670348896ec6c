#include "lib/cpu/dots/OperandReader.h"

#include "lib/analysis/Access.h"
#include "lib/cpu/dots/Fields.h"
#include "lib/cpu/lowering/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

/// One instruction of AVX-512 rounds so many floats to bf16.
static constexpr int64_t kRoundedLanes = 32;

SmallVector<TileRef> getLoads(ProgramEmitter &program, Value tile) {
  Values computed;
  if (program.wholeFusedBlock)
    for (Operation &op : *program.wholeFusedBlock)
      llvm::append_range(computed, op.getResults());
  return program.plan.fusion.collect({tile}, computed).loads;
}

int64_t limitToRuns(ProgramEmitter &program, Value tile, int64_t lanes, int64_t least) {
  for (const TileRef &load : getLoads(program, tile)) {
    Access access = *Access::of(load.value.getDefiningOp());
    int64_t run = program.plan.facts.getRuns(access, access.shape().size() - 1).contiguous;
    if (run >= least)
      lanes = std::min(lanes, run);
  }
  return lanes;
}

/// Up to where the rows lie within the bounds of all loads.
static Value findInsideEnd(ProgramEmitter &program, const Rows &rows) {
  VectorBuilder &code = program.code;
  int columnAxis = rows.first.size() - 1;
  Value inside = rows.width;
  for (const TileRef &load : getLoads(program, rows.tile)) {
    Access access = *Access::of(load.value.getDefiningOp());
    for (auto [loop, lower, upper] : llvm::zip(load.loops, access.lower, access.upper)) {
      Value first = loop < 0 ? code.index(0) : rows.first[loop], to = program.getIndex(upper);
      if (loop != columnAxis) {
        Value end = loop == columnAxis - 1 ? rows.end : code.add(first, 1);
        to = code.select(code.atMost(end, to), rows.width, 0);
      }
      inside = code.min(inside, code.select(code.atMost(program.getIndex(lower), first), to, 0));
    }
  }
  return inside;
}

Values Rows::forEachVector(ProgramEmitter &program, int64_t lanes, Values carried,
                           function_ref<Values(Value, Zone, const Values &)> body,
                           int64_t vectors) const {
  VectorBuilder &code = program.code;
  Value middle = code.roundDown(findInsideEnd(program, *this), lanes * vectors);
  carried =
      code.loop(0, middle, lanes * vectors, carried, [&](Value position, const Values &values) {
        return body(position, Zone::Inside, values);
      });
  return code.loop(middle, width, lanes, carried, [&](Value position, const Values &values) {
    return body(position, Zone::Edge, values);
  });
}

/// The floats or bytes that a bf16 operand is converted from as it is evaluated; or null.
static Value findUnrounded(ProgramEmitter &program, Value operand) {
  Operation *op = operand.getDefiningOp();
  if (!getElementTypeOrSelf(operand).isBF16() || program.findBuffer(operand) ||
      !isa_and_present<arith::TruncFOp, arith::SIToFPOp>(op))
    return {};
  Type source = getElementTypeOrSelf(op->getOperand(0));
  return source.isF32() || source.isInteger(8) ? op->getOperand(0) : Value();
}

static Value roundForPairs(VectorBuilder &code, Value unrounded) {
  if (isa<IntegerType>(getElementTypeOrSelf(unrounded)))
    unrounded = code.cast<arith::SIToFPOp>(unrounded, code.getF32Type());
  constexpr int64_t kHalf = kRoundedLanes / 2;
  return code.inPieces(unrounded, kRoundedLanes, [&](const Values &piece) {
    Value rounded = code.callIntrinsic(
        "llvm.x86.avx512bf16.cvtne2ps2bf16.512", withLanes(code.getBF16Type(), kRoundedLanes),
        {code.slice(piece[0], kHalf, kHalf), code.slice(piece[0], 0, kHalf)});
    return code.bitcast(rounded, code.getI16Type());
  });
}

Value evaluateForPairs(IterationPoint &point, Value operand) {
  Value unrounded = findUnrounded(point.program, operand);
  return unrounded ? roundForPairs(point.code, point.evaluateLanes(unrounded))
                   : point.evaluateLanes(operand);
}

/// Lane `i` of the result, a `word`, holds lane `i` of each of `rows`, which are one, two or four.
static Value interleaveRows(VectorBuilder &code, const Values &rows, Type word) {
  if (rows.size() == 1)
    return rows[0];
  Value all = rows.size() == 2 ? code.interleave(rows[0], rows[1])
                               : code.interleave(code.interleave(rows[0], rows[2]),
                                                 code.interleave(rows[1], rows[3]));
  return LLVM::BitcastOp::create(code, withLanes(word, getLanes(rows[0])), all);
}

/// The same for two rows that have yet to be rounded to bf16.
static Value roundAndInterleave(VectorBuilder &code, const Values &rows) {
  constexpr int64_t kHalf = kRoundedLanes / 2;
  return code.inPieces(rows, kHalf, [&](const Values &piece) {
    Value both =
        roundForPairs(code, code.shuffle(piece[0], piece[1], kRoundedLanes, std::identity()));
    return interleaveRows(code, {code.slice(both, 0, kHalf), code.slice(both, kHalf, kHalf)},
                          code.getF32Type());
  });
}

void readSteps(const IterationPoint &point, const DotBlocking &blocking, int64_t fields,
               int64_t count, function_ref<void(int64_t, Value)> use) {
  ProgramEmitter &program = point.program;
  VectorBuilder &code = point.code;
  int rowAxis = point.vectorAxis - 1;
  int64_t products = blocking.productsPerStep;
  Value unrounded = products > 1 ? findUnrounded(program, blocking.rhs.tile) : Value();
  Value tile = unrounded ? unrounded : blocking.rhs.tile;
  Type own = getElementTypeOrSelf(tile), factor = unrounded ? own : blocking.rhs.format.element;
  if (const TileBuffer *stored = program.findBuffer(tile))
    own = stored->format.element;

  std::optional<FieldReader> words;
  Values rows;
  for (int64_t number : llvm::seq(count)) {
    IterationPoint row(program, point.index, point.vectorAxis, point.lanes, point.zone);
    row.index[rowAxis] = code.add(row.index[rowAxis], number);
    if (fields > 1 && point.zone == Zone::Inside && number % fields == 0)
      words.emplace(row, rowAxis, fields);
    rows.push_back(words ? words->read(tile, number % fields, factor)
                         : widen(code, row.evaluateLanes(tile), own, factor));
    if (std::cmp_less(rows.size(), products))
      continue;
    use(number / products,
        unrounded ? roundAndInterleave(code, rows) : interleaveRows(code, rows, blocking.sumType));
    rows.clear();
  }
}

} // namespace ridge::cpu
