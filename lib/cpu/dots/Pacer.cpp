#include "lib/cpu/dots/Pacer.h"

#include "lib/cpu/runtime/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

/// A longer period would let the prefetches come in bursts again.
static constexpr int64_t kPeriodBytes = 512;

Pacer::Pacer(ProgramEmitter &program, int64_t bits, int64_t step)
    : program(program), code(program.code), bits(bits), step(step),
      period(std::max<int64_t>(llvm::bit_floor<uint64_t>(kPeriodBytes * 8 / bits), step)),
      chain(program.arena.borrow(TileFormat::rowMajor(code.getI64Type(), {1}))) {
  program.arena.write(chain, code.index(0), code.index(0));
}

void Pacer::begin(Value columns) {
  auto locate = [&](size_t offset) {
    return program.locateProgramInfo(offsetof(ProgramInfo, pace) + offset, 0);
  };
  Value left = locate(offsetof(ridge_pace, bytes_left));
  Value isOver = code.atMost(code.load(left, code.getI64Type()), 0);
  code.when(LLVM::ExpectOp::create(code, isOver, code.boolean(false)), [&] {
    auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(code.getContext()),
                                            code.getPointerType());
    Value endLap = program.readLaunchInfo(offsetof(ProgramInfo, end_lap), code.getPointerType());
    LLVM::CallOp::create(code, type, ValueRange{endLap, locate(0)});
  });
  code.store(left, code.sub(code.load(left, code.getI64Type()),
                            code.shiftRight(code.mul(columns, bits), 3)));
  Value squares = code.load(locate(offsetof(ridge_pace, squares)), code.getI64Type());
  length = code.div(code.mul(squares, period * bits), RIDGE_PACED_BYTES * 8);
}

Value Pacer::brake(Value column) {
  Value zero = code.index(0), isDue = code.less(0, length);
  if (period > step)
    isDue = code.bitAnd(isDue, code.equal(code.bitAnd(column, period - 1), 0));
  code.when(isDue, [&] {
    Values last = code.loop(0, length, 1, program.arena.read(chain, zero, 1),
                            [&](Value, const Values &x) { return Values{code.mul(x[0], x[0])}; });
    program.arena.write(chain, zero, last[0]);
  });
  return program.arena.read(chain, zero, 1);
}

} // namespace ridge::cpu
