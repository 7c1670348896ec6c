#include "lib/cpu/dots/Team.h"

#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/runtime/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

/// With more rows, arithmetic is the limit.
static constexpr int64_t kMaxRows = 4;
/// A member needs so many iterations for the shares to be about even, and so many weights to repay
/// handing its sums over.
static constexpr int64_t kMinIterations = 4, kMinWeights = 128 << 10;
/// The last member reads the others' sums alone, so it must have this many weights for each.
static constexpr int64_t kMinWeightsPerSum = 64;

namespace {

class Member {
public:
  Member(ProgramEmitter &program, scf::ForOp loop)
      : program(program), code(program.code), loop(loop),
        size(readCount(offsetof(ProgramInfo, team_size))),
        number(readCount(offsetof(ProgramInfo, member))) {
    for (DotOp dot : loop.getOps<DotOp>())
      bytes += TileFormat::rowMajor(dot.getType().getElementType(), {kMaxRows, dot.getN()}).bytes;
  }

  void emit(function_ref<void()> emitLoop, function_ref<void()> emitRest) {
    code.when(
        code.less(number, 0), [&] { answer(); },
        [&] {
          emitLoop();
          auto isAlone = [&] { return code.boolean(true); };
          code.when(code.choose(code.less(1, size), [&] { return meet(); }, isAlone), emitRest);
        });
  }

  std::pair<Value, Value> takeShare() {
    code.when(code.less(0, number), [&] {
      forEachVector([&](const Sums &sums) {
        program.arena.write(sums.own, sums.index,
                            code.splat(code.constant(sums.element, 0), sums.lanes));
      });
    });
    Value count = countIterations();
    auto locate = [&](Value member) {
      return code.mulAdd(code.div(code.mul(count, member), size), getStep(),
                         program.getIndex(loop.getLowerBound()));
    };
    return {locate(number), locate(code.add(number, 1))};
  }

private:
  /// A vector of a dot's sums: where it lies in the arena, and in the first member's memory.
  struct Sums {
    const TileBuffer &own;
    Values index;
    Type element;
    int64_t lanes;
    Value shared;
  };

  Value readCount(size_t offset) { return code.resize(program.readProgramInfo(offset, 0), 64); }
  Value locateInTeam(size_t offset) {
    return code.advance(program.readLaunchInfo(offsetof(ProgramInfo, team), code.getPointerType()),
                        code.getI8Type(), offset);
  }
  Value getStep() { return code.max(program.getIndex(loop.getStep()), 1); }
  Value countIterations() {
    Value span =
        code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getLowerBound()));
    return code.div(code.add(code.max(span, 0), code.sub(getStep(), 1)), getStep());
  }

  void forEachVector(function_ref<void(const Sums &)> visit) {
    int64_t offset = RIDGE_TEAM_HEADER_BYTES;
    for (DotOp dot : loop.getOps<DotOp>()) {
      Type element = dot.getType().getElementType();
      int64_t lanes = std::min(program.machine.lanes(getElementBytes(element)), dot.getN());
      Values end = IterationSpace::of(program, dot).end;
      Value first = locateInTeam(offset);
      code.forEach(0, code.min(end[0], kMaxRows), 1, [&](Value row) {
        code.forEach(0, end[1], lanes, [&](Value column) {
          Value shared = code.advance(first, element, code.mulAdd(row, dot.getN(), column));
          visit({program.getBuffer(dot.getAccumulator()), {row, column}, element, lanes, shared});
        });
      });
      offset += TileFormat::rowMajor(element, {kMaxRows, dot.getN()}).bytes;
    }
  }

  void answer() {
    Value numLeft = program.readProgramInfo(offsetof(ProgramInfo, num_left), 0);
    Value share = code.div(countIterations(), size);
    Value pays = code.equal(program.readProgramInfo(offsetof(ProgramInfo, num_run), 0), numLeft);
    auto require = [&](ValueOrLiteral less, ValueOrLiteral more) {
      pays = code.bitAnd(pays, code.atMost(less, more));
    };
    require(kMinIterations, share);
    for (DotOp dot : loop.getOps<DotOp>()) {
      Values end = IterationSpace::of(program, dot).end;
      Value depth = code.mul(share, dot.getK());
      require(end[0], kMaxRows);
      require(kMinWeights, code.mul(depth, end[1]));
      require(code.mul(code.mul(end[0], code.sub(size, 1)), kMinWeightsPerSum), depth);
    }
    code.store(locateInTeam(offsetof(ridge_team_sums, member_bytes)), code.select(pays, bytes, 0));
    // The first program answers for all.
    code.store(program.locateProgramInfo(offsetof(ProgramInfo, num_run), 0), numLeft);
  }

  /// Returns an i1: whether this member is the last, and so has the whole sums.
  Value meet() {
    auto locate = [&](const Sums &sums, Value member) {
      return code.advance(sums.shared, code.getI8Type(), code.mul(member, bytes));
    };
    forEachVector([&](const Sums &sums) {
      code.store(locate(sums, number), program.arena.read(sums.own, sums.index, sums.lanes));
    });
    Value before = LLVM::AtomicRMWOp::create(code, LLVM::AtomicBinOp::add,
                                             locateInTeam(offsetof(ridge_team_sums, num_done)),
                                             code.index(1), LLVM::AtomicOrdering::acq_rel);
    Value isLast = code.equal(code.add(before, 1), size);
    code.when(isLast, [&] {
      forEachVector([&](const Sums &sums) {
        auto read = [&](Value member) {
          return code.load(locate(sums, member), sums.element, sums.lanes);
        };
        Values total =
            code.loop(1, size, 1, read(code.index(0)), [&](Value member, const Values &earlier) {
              return Values{code.add(earlier[0], read(member))};
            });
        program.arena.write(sums.own, sums.index, total[0]);
      });
    });
    return isLast;
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  scf::ForOp loop;
  /// As i64 values: how many members there are, and which this is.
  Value size, number;
  /// What the sums of one member take.
  int64_t bytes = 0;
};

} // namespace

void emitTeamLoop(ProgramEmitter &program, scf::ForOp loop, function_ref<void()> emitLoop,
                  function_ref<void()> emitRest) {
  Member(program, loop).emit(emitLoop, emitRest);
}

std::pair<Value, Value> takeShare(ProgramEmitter &program, scf::ForOp loop) {
  return Member(program, loop).takeShare();
}

} // namespace ridge::cpu
