#include "lib/cpu/lowering/Window.h"

using namespace mlir;

namespace ridge::cpu {

/// Lane `i` is element `places[i]` of `low` followed by `high`. All are registers of i32.
static Value permute(VectorBuilder &code, Value low, Value high, Value places) {
  Type type = low.getType();
  if (getLanes(low) == 16)
    return code.callIntrinsic("llvm.x86.avx512.vpermi2var.d.512", type, {low, places, high});
  Value first = code.callIntrinsic("llvm.x86.avx2.permd", type, {low, places});
  Value second = code.callIntrinsic("llvm.x86.avx2.permd", type, {high, places});
  return code.select(code.less(places, getLanes(low)), first, second);
}

static Value gather(LaneAccess lanes, Value offsets, Value other) {
  lanes.pointers = lanes.program.code.advance(lanes.pointers, getElementTypeOrSelf(other), offsets);
  return lanes.read(other);
}

static Value readRegister(const LaneAccess &lanes, Value offsets, Value other) {
  VectorBuilder &code = lanes.program.code;
  Type element = getElementTypeOrSelf(other);
  int64_t count = lanes.lanes, bytes = getElementBytes(element);
  Value first = code.getLane(offsets, 0), last = code.getLane(offsets, count - 1);
  // Halving keeps the window far from where offsets wrap.
  Value begin = code.sub(code.apply<arith::ShRSIOp>(code.add(first, last), 1), count - 1);
  Value places = code.sub(offsets, begin);
  Value start = code.advance(lanes.pointers, element, code.resize(begin, 64));
  Value isInWindow = code.equal(code.roundDown(places, 2 * count), 0);
  Value holds = code.allLanes(code.bitOr(isInWindow, code.bitNot(lanes.mask)));
  holds = code.bitAnd(holds, lanes.isOnMappedPage(start, 2 * count * bytes));
  auto readWindow = [&] {
    Type bits = code.getIntegerType(8 * bytes);
    // An element of 64 bits moves as two words.
    auto toWords = [&](Value vector) -> Value {
      return bytes == 8
                 ? LLVM::BitcastOp::create(code, withLanes(code.getI32Type(), 2 * count), vector)
                 : code.resize(vector, 32, false);
    };
    auto readHalf = [&](int64_t at) {
      return toWords(code.load(code.advance(start, bits, at), bits, count));
    };
    if (bytes == 8) {
      Value even = code.shiftLeft(code.resize(places, 64, false), 1);
      places = code.bitOr(even, code.shiftLeft(code.add(even, 1), 32));
    }
    Value low = readHalf(0);
    Value picked = permute(code, low, readHalf(count), toWords(places));
    if (bytes == 8)
      picked = LLVM::BitcastOp::create(code, withLanes(bits, count), picked);
    return code.select(lanes.mask, code.bitcast(code.resize(picked, 8 * bytes), element), other);
  };
  return code.choose(holds, readWindow, [&] { return gather(lanes, offsets, other); });
}

Value readThroughWindows(const LaneAccess &lanes, Value offsets, Value other) {
  VectorBuilder &code = lanes.program.code;
  const Machine &machine = lanes.program.machine;
  int64_t count = (machine.hasAvx512() ? 64 : 32) / std::max(getElementBytes(other.getType()), 4U);
  if (!machine.has("avx2") || lanes.lanes < count)
    return gather(lanes, offsets, other);
  Values operands{offsets, code.splat(lanes.mask, lanes.lanes), code.splat(other, lanes.lanes)};
  return code.inPieces(operands, count, [&](const Values &piece) {
    return readRegister({lanes.program, lanes.pointers, count, piece[1]}, piece[0], piece[2]);
  });
}

} // namespace ridge::cpu
