#include "lib/gpu/nvidia/Panels.h"

#include "dialect/layout/SharedLayout.h"

using namespace mlir;

namespace ridge::gpu {

/// A descriptor counts bytes in units of 16, in fields of 14 bits.
static constexpr unsigned kDescriptorUnit = 16;
static constexpr uint64_t kDescriptorFieldMask = 0x3fff;
static constexpr unsigned kLeadingOffsetShift = 16;
static constexpr unsigned kStrideOffsetShift = 32;
static constexpr unsigned kSwizzleShift = 62;
static constexpr uint64_t kTcgen05Version = uint64_t{1} << 46;
/// A swizzle pattern has this many rows.
static constexpr unsigned kPatternRows = 8;

/// The descriptor of a memdesc's start, moved by the bytes to which `offsets` maps a thread's
/// number.
static Value describe(NvidiaLowering &b, Value memDesc, uint64_t fields, const BitMatrix &offsets) {
  if (hasTcgen05(b.options))
    fields |= kTcgen05Version;

  Value units = b.make<LLVM::PtrToIntOp>(b.getI32Type(), b.sharedMemory());
  units = b.mask(b.make<LLVM::LShrOp>(units, b.i32(llvm::Log2_32(kDescriptorUnit))),
                 kDescriptorFieldMask);
  units = b.add(
      units, b.applyToWarp(offsets.transform([](Bits bytes) { return bytes / kDescriptorUnit; })));
  LocalAllocOp buffer = getMemDesc(memDesc).getAlloc();
  if (Value stage = getMemDesc(memDesc).getStage())
    units = b.add(units, b.multiply(b.getScalar(stage), buffer.getStageStride() / kDescriptorUnit));
  // The sum is inline PTX, or LLVM would fold the large constant into each descriptor. This way
  // each adds only a small constant, which ptxas does in one instruction.
  fields += buffer.getOffset().value_or(0) / kDescriptorUnit;
  return b
      .ptx("add.s64 $0, $1, " + Twine(int64_t(fields)) + ";", "=l,l", b.getI64Type(),
           Value(b.make<LLVM::ZExtOp>(b.getI64Type(), units)), InstructionKind::Pure)
      .front();
}

Value advanceDescriptor(NvidiaLowering &b, Value descriptor, int64_t bytes) {
  return b.add(descriptor, b.integer(b.getI64Type(), bytes / kDescriptorUnit));
}

Value describeScaleCopy(NvidiaLowering &b, Value memDesc) {
  return describe(b, memDesc, uint64_t{kPatternRows} << kStrideOffsetShift, {});
}

Panels::Panels(NvidiaLowering &b, Value memDesc, unsigned depthAxis, const BitMatrix &groups)
    : b(b), sharedLayout(getMemDesc(memDesc).getSharedLayout().getMatrix()) {
  RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
  elementBytes = getElementBytes(tile);
  Bits depth = layout::getAxisBits(tile.getShape(), depthAxis);
  Bits other = layout::getAxisBits(tile.getShape(), 1 - depthAxis);
  isTransposed = sharedLayout.apply(layout::lowestBit(depth)) != 1;
  Bits fast = isTransposed ? other : depth, slow = isTransposed ? depth : other;

  uint64_t patternBytes = getBytes(layout::depositBits(kPatternRows, slow));
  uint64_t panelBytes = patternBytes / kPatternRows;
  uint64_t nextPanel = getBytes(layout::depositBits(panelBytes / elementBytes, fast));
  // The modes 1, 2 and 3 stand for panels of 128, 64 and 32 bytes.
  uint64_t mode = 1 + llvm::Log2_64(layout::kBankRowBytes / panelBytes);
  uint64_t fields = mode << kSwizzleShift | patternBytes / kDescriptorUnit << kStrideOffsetShift |
                    (isTransposed ? nextPanel / kDescriptorUnit : 1) << kLeadingOffsetShift;
  start =
      describe(b, memDesc, fields, groups.transform([&](Bits index) { return getBytes(index); }));
}

Value Panels::getDescriptor(Bits index) { return advanceDescriptor(b, start, getBytes(index)); }

} // namespace ridge::gpu
