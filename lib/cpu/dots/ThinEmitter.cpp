#include "lib/cpu/dots/ThinEmitter.h"

#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/lowering/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

ThinEmitter::ThinEmitter(ProgramEmitter &program, DotOp dot, const ThinDot &plan)
    : program(program), code(program.code), borrowing(program.arena), dot(dot), plan(plan),
      blocking(dot, program.machine), space(IterationSpace::of(program, dot)),
      operand(blocking.getRhsAsItLies()), element(blocking.sumType),
      native(std::max(program.machine.lanes(getElementBytes(element)), kNarrowestVector)),
      numSums(program.machine.numVectorRegisters / 2) {}

Value ThinEmitter::chooseHeight() {
  Value chosen = code.index(plan.repeatedBand);
  for (int64_t height : llvm::reverse(plan.bands))
    chosen = code.select(code.atMost(space.end[0], height), height, chosen);
  return chosen;
}

static void emitBands(VectorBuilder &code, Value chosen, ArrayRef<int64_t> heights,
                      function_ref<void(int64_t)> emit) {
  code.when(
      heights.size() == 1 ? code.boolean(true) : code.equal(chosen, heights[0]),
      [&] { emit(heights[0]); }, [&] { emitBands(code, chosen, heights.drop_front(), emit); });
}

void ThinEmitter::forEachBand(function_ref<void(int64_t)> emit) {
  code.when(code.less(0, space.end[0]), [&] { emitBands(code, chooseHeight(), plan.bands, emit); });
}

bool ThinEmitter::waitsForMemory(int64_t height, int64_t bits) const {
  // A core makes about so many multiply-adds while memory delivers a cache line. Parts of bytes
  // take longer than that to unpack.
  constexpr int64_t kMaxPerLine = 8;
  return bits >= 8 && height * kCacheLineBytes * 8 <= kMaxPerLine * native * bits;
}

void ThinEmitter::rarely(Value condition, function_ref<void()> body) {
  code.when(LLVM::ExpectOp::create(code, condition, code.boolean(false)), body);
}

Value ThinEmitter::countRows() {
  Value height = chooseHeight();
  return code.select(code.atMost(space.end[0], height), height,
                     code.roundUp(space.end[0], plan.repeatedBand));
}

void ThinEmitter::copyLhs(Type factor, Value depth, int64_t piece,
                          function_ref<Value(Value, Value)> locate,
                          function_ref<void(Value)> finish) {
  Value tile = dot.getLhs();
  const TileBuffer *own = program.findBuffer(tile);
  Type type = own ? own->format.element : getElementTypeOrSelf(tile);
  int64_t lanes = std::min(2 * native, piece);
  Value width = code.min(code.roundUp(depth, Nest::kMaxLanes), dot.getK());
  code.forEach(0, countRows(), 1, [&](Value row) {
    Rows{tile, {row, code.index(0)}, code.add(row, 1), width}.forEachVector(
        program, lanes, {}, [&](Value step, Zone zone, const Values &) {
          IterationPoint point(program, {row, step}, /*vectorAxis=*/1, lanes, zone);
          Value factors = widen(code, point.evaluateLanes(tile), type, factor);
          code.store(locate(row, step), factor.isInteger(8) ? biasBytes(code, factors) : factors);
          return Values();
        });
    finish(row);
  });
}

} // namespace ridge::cpu
