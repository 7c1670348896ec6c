#include "lib/cpu/dots/OperandReader.h"

#include "lib/analysis/Access.h"
#include "lib/cpu/dots/Fields.h"
#include "lib/cpu/dots/RowPrefetcher.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/LaneAccess.h"
#include "lib/cpu/planning/PackedWords.h"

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

Value Rows::findInsideEnd(ProgramEmitter &program) const {
  VectorBuilder &code = program.code;
  int columnAxis = first.size() - 1;
  Value inside = width;
  for (const TileRef &load : getLoads(program, tile)) {
    Access access = *Access::of(load.value.getDefiningOp());
    for (auto [loop, lower, upper] : llvm::zip(load.loops, access.lower, access.upper)) {
      Value from = loop < 0 ? code.index(0) : first[loop], to = program.getIndex(upper);
      if (loop != columnAxis)
        to = code.select(code.atMost(loop == columnAxis - 1 ? end : code.add(from, 1), to), width,
                         0);
      inside = code.min(inside, code.select(code.atMost(program.getIndex(lower), from), to, 0));
    }
    // `FieldReader` loads all of a table, of which the kernel may use and own only a part.
    if (int64_t entries = countTableEntries(access)) {
      LaneAccess table{program, code.toPointer(program.getScalar(access.base)), 1,
                       code.boolean(true)};
      inside = code.select(
          table.isOnMappedPage(table.pointers, entries * getElementBytes(access.type)), inside, 0);
    }
  }
  return inside;
}

Values Rows::forEachVector(ProgramEmitter &program, int64_t lanes, Values carried,
                           function_ref<Values(Value, Zone, const Values &)> body) const {
  VectorBuilder &code = program.code;
  Value middle = code.max(code.roundDown(findInsideEnd(program), lanes), first.back());
  carried =
      code.loop(first.back(), middle, lanes, carried, [&](Value position, const Values &values) {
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

Value evaluateWidened(IterationPoint &point, Value operand, Type type) {
  // A byte is exact in bf16, so it can skip that.
  if (Value source = findUnrounded(point.program, operand);
      source && type.isF32() && getElementTypeOrSelf(source).isInteger(8))
    return point.code.cast<arith::SIToFPOp>(point.evaluateLanes(source), type);
  const TileBuffer *stored = point.program.findBuffer(operand);
  return widen(point.code, point.evaluateLanes(operand),
               stored ? stored->format.element : getElementTypeOrSelf(operand), type);
}

/// Lane `i` of the result, a `word`, holds lane `i` of each of `rows`, which are one, two or four.
static Value interleaveRows(VectorBuilder &code, const Values &rows, Type word) {
  if (rows.size() == 1)
    return rows[0];
  Value all = rows.size() == 2 ? code.interleave(rows[0], rows[1])
                               : code.interleave(code.interleave(rows[0], rows[2]),
                                                 code.interleave(rows[1], rows[3]));
  if (rows.size() == 2 && getElementTypeOrSelf(all).isInteger(8))
    all = code.resize(all, 16);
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

StepReader::StepReader(ProgramEmitter &program, const DotBlocking &blocking, Value operand)
    : code(program.code), blocking(blocking), tile(operand ? operand : blocking.rhs.tile),
      type(blocking.rhs.format.element) {
  if (Value unrounded = blocking.productsPerStep > 1 ? findUnrounded(program, tile) : Value()) {
    tile = unrounded;
    type = getElementTypeOrSelf(tile);
    rounds = true;
  }
  // Bytes are quicker to interleave before they are widened.
  if (type.isInteger(16) && tile.getDefiningOp<LoadOp>() && !program.findBuffer(tile))
    type = getElementTypeOrSelf(tile);
}

Value StepReader::read(IterationPoint &point) const { return evaluateWidened(point, tile, type); }

Value StepReader::combine(function_ref<Value(int64_t)> getRow) const {
  Values rows;
  for (int64_t number : llvm::seq(blocking.productsPerStep))
    rows.push_back(getRow(number));
  return rounds ? roundAndInterleave(code, rows) : interleaveRows(code, rows, blocking.sumType);
}

void readSteps(const IterationPoint &point, const DotBlocking &blocking, int64_t fields,
               int64_t count, function_ref<void(int64_t, Value)> use, Value operand) {
  StepReader steps(point.program, blocking, operand);
  int rowAxis = point.vectorAxis - 1;
  std::optional<FieldReader> words;
  for (int64_t step : llvm::seq(count / blocking.productsPerStep)) {
    use(step, steps.combine([&](int64_t inStep) {
      int64_t number = step * blocking.productsPerStep + inStep;
      IterationPoint row(point.program, point.index, point.vectorAxis, point.lanes, point.zone);
      row.index[rowAxis] = point.code.add(row.index[rowAxis], number);
      if (fields > 1 && point.zone == Zone::Inside && number % fields == 0)
        words.emplace(row, rowAxis, fields);
      return words ? words->read(steps.tile, number % fields, steps.type) : steps.read(row);
    }));
  }
}

Value unpackStrip(ProgramEmitter &program, DotOp dot, const TileBuffer &buffer,
                  const IterationSpace &strip) {
  VectorBuilder &code = program.code;
  DotBlocking blocking(dot, program.machine);
  Value tile = blocking.getRhsAsItLies();
  int64_t lanes = program.machine.lanes(sizeof(float)), products = blocking.productsPerStep;
  int64_t fieldsPerWord = program.plan.fastPaths.getFields(dot);
  int64_t fields = chooseFieldsPerLane(program, tile, fieldsPerWord, lanes);
  if (fields == 1 || !blocking.sumType.isF32() || dot.getN() < lanes || dot.getK() < lanes * fields)
    return code.index(0);
  Value width = code.index(dot.getK());
  Rows rows{tile, {strip.begin[0], code.index(0)}, strip.end[0], width};
  Value isInside = code.equal(rows.findInsideEnd(program), width);
  code.when(isInside, [&] {
    RowPrefetcher prefetcher(program, tile, /*wordAxis=*/1, fieldsPerWord);
    prefetcher.aimAtNextRows(lanes, code.index(lanes), width, /*isBrief=*/false);
    code.forEach(strip.begin[0], strip.end[0], 1, [&](Value row) {
      code.forEach(0, width, lanes * fields, [&](Value column) {
        prefetcher.prefetch(row, column, lanes * fields);
        FieldReader words(
            IterationPoint(program, {row, column}, /*vectorAxis=*/1, lanes, Zone::Inside),
            /*wordAxis=*/1, fields);
        for (int64_t field = 0; field < fields; field += products) {
          auto read = [&](int64_t number) {
            return code.bitcast(words.read(tile, field + number, blocking.sumType),
                                code.getI32Type());
          };
          Value step = read(0);
          // A bf16 is the upper half of its f32, and the lower half is zero.
          if (products == 2)
            step = code.bitOr(code.shiftRight(step, 16), read(1));
          code.store(program.arena.getPointer(buffer, {row, code.add(column, field * lanes)}),
                     step);
        }
      });
    });
  });
  return code.select(isInside, fields / products, 0);
}

} // namespace ridge::cpu
