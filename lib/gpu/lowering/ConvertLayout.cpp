// Layout conversion. If the two layouts differ only in which lane of a warp holds an element,
// each register takes one shuffle. Otherwise the tile is stored to swizzled shared memory in the
// one layout and loaded in the other, in several pieces if allocation gave it less than it needs.

#include "lib/gpu/lowering/SharedMemory.h"

using namespace mlir;

namespace ridge::gpu {

SmallVector<Registers> exchange(KernelLowering &b, Operation *op, const Exchange &exchange,
                                ArrayRef<Registers> tiles) {
  auto scratch = op->getAttrOfType<ScratchAttr>(kScratchAttrName);
  Bits pieceBits = exchange.getPieceBits(scratch.getBytes());
  LinearLayout from = exchange.from.without(pieceBits), to = exchange.to.without(pieceBits);
  auto sharedLayouts = llvm::map_to_vector(exchange.elementBytes, [&](unsigned bytes) {
    return layout::chooseSharedLayout({from, to, bytes, hasStmatrix(b.options)});
  });
  auto getTile = [&](unsigned tile) {
    return SharedTile(b, scratch.getOffset() + exchange.getOffset(pieceBits, tile),
                      sharedLayouts[tile], exchange.elementBytes[tile]);
  };

  SmallVector<Registers> results(tiles.size(), Registers(exchange.to.numRegisters()));
  for (Bits count = 0; count < 1U << std::popcount(pieceBits); ++count) {
    auto getNumbers = [&](const LinearLayout &whole, const LinearLayout &piece) {
      return llvm::map_to_vector(llvm::seq(piece.numRegisters()), [&](unsigned reg) {
        return whole.registerOf(layout::depositBits(piece.indexOf(reg), ~pieceBits) |
                                layout::depositBits(count, pieceBits));
      });
    };
    if (count > 0)
      b.barrier();
    for (auto [tile, registers] : llvm::enumerate(tiles))
      getTile(tile).write(from, pick(registers, getNumbers(exchange.from, from)));
    b.barrier();
    for (auto [tile, registers] : llvm::enumerate(results))
      put(registers, getNumbers(exchange.to, to),
          getTile(tile).read(to, tiles[tile].front().getType()));
  }
  return results;
}

void lower(KernelLowering &b, ConvertLayoutOp op) {
  Registers source(b.get(op.getSource()));
  if (std::optional<Exchange> plan = Exchange::of(op))
    return b.set(op, exchange(b, op, *plan, source).front());

  LinearLayout from = getLayout(op.getSource());
  Value lane = b.applyToThread(getLayout(op).threads().transform(
      [&](Bits column) { return from.threadBitOf(column) % from.warpSize(); }));
  b.set(op, llvm::map_to_vector(
                source, [&](Value value) { return b.shuffle(value, lane, ShuffleKind::Index); }));
}

} // namespace ridge::gpu
