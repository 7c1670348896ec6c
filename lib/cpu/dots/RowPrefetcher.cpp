#include "lib/cpu/dots/RowPrefetcher.h"

#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/planning/PackedWords.h"

using namespace mlir;

namespace ridge::cpu {

/// How far ahead gathered rows are prefetched: about what memory delivers to a core in twice its
/// latency.
static constexpr int64_t kGatheredLeadBytes = 8192;
/// After rows of the first size the next rows are prefetched, and after shorter ones the next tile.
/// The processor follows rows of the second by itself.
static constexpr int64_t kMinLongRowBytes = 256, kMinStreamBytes = 4096;

/// How far ahead each of so many streams is prefetched. Together they fill a quarter of L1.
static int64_t getLeadBytes(const Machine &machine, int64_t streams) {
  return llvm::alignTo(machine.l1Bytes / 4 / streams, kCacheLineBytes);
}

void RowPrefetcher::forEachLoad(function_ref<void(Operation *, const Access &, int64_t)> aim) {
  for (const TileRef &tile : getLoads(program, operand)) {
    Operation *load = tile.value.getDefiningOp();
    Access access = *Access::of(load);
    if (program.isEnabled("prefetch") && tile == TileRef::of(tile.value) && access.isView() &&
        access.shape() == getShape(operand.getType()) && countTableEntries(access) == 0)
      aim(load, access, countFields(access, wordAxis, program.plan.facts));
  }
}

Value RowPrefetcher::getDistanceToRow(Operation *load, int64_t row) {
  auto locate = [&](int64_t number) {
    IterationPoint point(program, {code.index(number), code.index(0)}, /*vectorAxis=*/1);
    return code.toAddress(GlobalAccess(point, load).getPointer());
  };
  return code.sub(locate(std::min(row, getShape(operand.getType())[0] - 1)), locate(0));
}

void RowPrefetcher::aimAtNextRows(int64_t rows, Value step, Value width, bool isBrief) {
  forEachLoad([&](Operation *load, const Access &access, int64_t own) {
    int64_t rowsPerWord = wordAxis == 0 ? own : 1, columnsPerWord = own / rowsPerWord;
    int64_t bytes = getElementBytes(access.type);
    int64_t rowBytes = getRowBytes(access.type) / columnsPerWord;
    bool isContiguous = access.constantStride(1) == 1, hasWords = own == fields && own > 1;
    bool isEven = hasWords ? isContiguous || wordAxis == 1 : isContiguous && !access.offsets;
    if (own == 1 && isContiguous && program.plan.fusion.hasGatheredRows(access)) {
      loads.push_back(
          {load, 1, code.index(0), {}, {}, std::max(rows, kGatheredLeadBytes / rowBytes)});
    } else if (own > 1 && !hasWords) {
      // Scales, which are few.
    } else if (!isEven || rowBytes < kMinLongRowBytes) {
      if (Value distance = getDistanceToNextTile(program, load))
        loads.push_back({load, columnsPerWord, distance});
    } else if (!isBrief || rowBytes < kMinStreamBytes) {
      int64_t streams = std::max<int64_t>(rows / rowsPerWord, 1);
      Value toNextRows =
          code.mul(getDistanceToRow(load, rowsPerWord), code.max(code.div(step, rowsPerWord), 1));
      Value length = code.mul(code.div(width, columnsPerWord), bytes);
      Value lead = code.min(length, getLeadBytes(program.machine, streams));
      Value turn = code.sub(length, lead);
      loads.push_back({load, columnsPerWord, lead, code.mul(code.div(turn, bytes), columnsPerWord),
                       code.sub(toNextRows, turn)});
      streamedBits += streams * bytes * 8 / columnsPerWord;
    }
  });
}

void RowPrefetcher::aimAlongStreams(int64_t streams, Value length) {
  forEachLoad([&](Operation *load, const Access &access, int64_t own) {
    if (own != fields || (own == 1 && access.constantStride(1) != 1))
      return;
    int64_t bytes = getElementBytes(access.type), depth = access.shape()[1];
    // With split-K, the iterations do not follow each other in memory.
    Value stride = getUsualDistance(program, load);
    auto locate = [&](Value column) {
      Value inTile = code.mul(code.div(code.bitAnd(column, depth - 1), own), bytes);
      return code.mulAdd(code.div(column, depth), stride ? stride : code.index(depth / own * bytes),
                         inTile);
    };
    int64_t ahead = getLeadBytes(program.machine, streams) / bytes * own;
    Value lead = code.min(length, ahead > depth ? llvm::alignTo(ahead, depth) : ahead);
    Value turn = code.sub(length, lead);
    loads.push_back(
        {load, own, locate(lead), turn, code.sub(getDistanceToRow(load, 1), locate(turn))});
    streamedBits += streams * bytes * 8 / own;
  });
}

void RowPrefetcher::pace(DotOp dot, int64_t step) {
  // The time of any other work in the kernel's loop would count as the streams'.
  if (streamedBits > 0 && program.isEnabled("pace") &&
      llvm::all_of(dot->getBlock()->getOps<DotOp>(), accumulatesInLoop))
    pacer.emplace(program, streamedBits, step);
}

void RowPrefetcher::prefetch(Value row, Value column, int64_t lanes, Value start, int64_t offset) {
  Value position = start ? code.add(start, column) : column;
  for (const Load &load : loads) {
    IterationPoint first(program, {row, column}, /*vectorAxis=*/1);
    if (load.rowsAhead > 0)
      first.index[0] = code.min(code.add(row, load.rowsAhead), getShape(operand.getType())[0] - 1);
    Value distance = load.turn
                         ? code.select(code.less(position, load.turn), load.distance, load.beyond)
                         : load.distance;
    if (delay)
      distance = code.add(distance, delay);
    int64_t elementBytes = getElementBytes(load.op->getResult(0).getType());
    // All rows then share one index, beside the pointers that their loads have.
    if (load.turn) {
      first.index[1] = code.index(0);
      distance = code.mulAdd(code.shiftRight(column, llvm::Log2_64(load.columnsPerWord)),
                             elementBytes, distance);
    }
    Value ahead =
        code.advance(GlobalAccess(first, load.op).getPointer(), code.getI8Type(), distance);
    int64_t bytes = llvm::divideCeilSigned(lanes, load.columnsPerWord) * elementBytes;
    for (int64_t at = 0; at < bytes; at += kCacheLineBytes)
      code.prefetch(
          code.advance(ahead, code.getI8Type(), at + offset / load.columnsPerWord * elementBytes),
          1);
  }
}

} // namespace ridge::cpu
