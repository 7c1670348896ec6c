#include "lib/cpu/dots/KeptOperand.h"

#include "lib/analysis/Access.h"
#include "lib/cpu/lowering/Aliasing.h"
#include "lib/cpu/runtime/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

/// A tag is a state and then a key, all i64. Slots are slower to fill than the one buffer that
/// stays in the cache, so a tile goes to its slot only if it has come twice, or if the last one
/// there did. One that is gathered costs too much to be packed twice.
enum SlotState : uint8_t { kEmpty, kSeen, kKept, kReused };

static Value locateTag(ProgramEmitter &program, const KeptOperand &kept, Value slot) {
  VectorBuilder &code = program.code;
  return code.advance(program.arena.getBase(), code.getI8Type(),
                      code.mulAdd(slot, KeptOperand::kTagBytes, kept.offset));
}

void forgetKeptOperands(ProgramEmitter &program) {
  VectorBuilder &code = program.code;
  for (const KeptOperand &kept : program.plan.fastPaths.getKeptOperands())
    code.when(code.equal(program.readProgramInfo(offsetof(ProgramInfo, is_first), 0), 1), [&] {
      code.forEach(0, kept.slots, 1, [&](Value slot) {
        code.store(locateTag(program, kept, slot), code.index(int64_t{kEmpty}));
      });
    });
}

/// How often the dot has added to its accumulator so far, if each loop around it always makes as
/// many iterations. That only chooses a slot, whose key decides whether its tile may be used.
static Value getIterationNumber(ProgramEmitter &program, DotOp dot) {
  VectorBuilder &code = program.code;
  Value number = code.index(0), weight = code.index(1), sums = dot.getAccumulator();
  for (auto loop = dyn_cast<scf::ForOp>(dot->getParentOp()); loop;) {
    Value begin = program.getIndex(loop.getLowerBound());
    Value step = code.max(program.getIndex(loop.getStep()), 1);
    auto countUpTo = [&](Value end) {
      return code.apply<arith::DivUIOp>(code.add(code.sub(end, begin), code.sub(step, 1)), step);
    };
    number = code.mulAdd(countUpTo(program.getIndex(loop.getInductionVar())), weight, number);
    weight = code.mul(weight, countUpTo(program.getIndex(loop.getUpperBound())));
    auto carried = dyn_cast<BlockArgument>(sums);
    if (!carried || carried.getOwner() != loop.getBody())
      break;
    sums = loop.getTiedLoopInit(carried)->get();
    loop = isa<BlockArgument>(sums) ? dyn_cast<scf::ForOp>(loop->getParentOp()) : nullptr;
  }
  return number;
}

Slot findSlot(ProgramEmitter &program, const KeptOperand &kept, const TileFormat &format,
              const Values &ends) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(kept.load);
  Values key = ends;
  key.push_back(program.getScalar(access.base));
  for (auto [stride, lower, upper] : llvm::zip_equal(access.strides, access.lower, access.upper))
    key.append({program.getIndex(stride), program.getIndex(lower), program.getIndex(upper)});

  Value slot = code.apply<arith::MinUIOp>(getIterationNumber(program, kept.dot), kept.slots);
  Value mayKeep = code.less(slot, kept.slots);
  program.plan.kernel->walk(
      [&](StoreOp store) { mayKeep = code.bitAnd(areApart(program, kept.load, store), mayKeep); });
  bool isGathered = access.constantStride(0) != 1 && access.constantStride(1) != 1;
  auto lookUp = [&] {
    Type word = code.getI64Type();
    Value tag = locateTag(program, kept, slot), state = code.load(tag, word);
    auto is = [&](SlotState other) { return code.equal(state, int64_t{other}); };
    Value matches = code.bitNot(is(kEmpty));
    for (auto [position, part] : llvm::enumerate(key)) {
      Value pointer = code.advance(tag, word, position + 1);
      matches = code.bitAnd(code.equal(code.load(pointer, word), part), matches);
      code.store(pointer, part);
    }
    Value mayRecur = isGathered ? code.boolean(true) : is(kReused);
    Value afterOther = code.select(mayRecur, int64_t{kKept}, int64_t{kSeen});
    code.store(tag, code.select(matches, int64_t{kReused}, afterOther));
    return Values{code.select(code.bitOr(matches, mayRecur), slot, kept.slots),
                  code.bitAnd(matches, code.bitNot(is(kSeen)))};
  };
  Values found = code.branch(mayKeep, lookUp,
                             [&] { return Values{code.index(kept.slots), code.boolean(false)}; });
  // The buffer for tiles that are not kept comes first, so that only it is touched if none is.
  Value shift = code.mul(code.sub(kept.slots, found[0]), format.bytes);
  return {{format, kept.offset + kept.slots * KeptOperand::kTagBytes, shift}, found[1]};
}

} // namespace ridge::cpu
