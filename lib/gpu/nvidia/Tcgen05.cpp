// Tensor memory and the dots of sm_100, as inline PTX.

#include "dialect/gpu/TensorMemory.h"
#include "lib/gpu/nvidia/Panels.h"
#include "lib/gpu/planning/DotInstructions.h"

using namespace mlir;

namespace ridge::gpu {

/// One load or store moves at most this many registers, so that ptxas can interleave a large
/// tile's with their uses.
static constexpr unsigned kMaxTransferWords = 32;
/// If a longer vector's registers are set on one side of a branch and read on the other, ptxas
/// seems to take them for live from the kernel's start. It then finds no room for the roles with
/// few registers, and gives up.
static constexpr unsigned kMaxCarriedWords = 4;

static Registers emit(NvidiaLowering &b, const Twine &text, TypeRange results = {},
                      ValueRange operands = {}) {
  SmallVector<std::string> constraints;
  for (Type type : results)
    constraints.push_back(std::string("=") + getConstraint(type));
  for (Type type : operands.getTypes())
    constraints.emplace_back(1, isa<LLVM::LLVMPointerType>(type) ? 'r' : getConstraint(type));
  constraints.emplace_back("~{memory}");
  b.requirePtx(86, /*isArchSpecific=*/true);
  return b.ptx(text, llvm::join(constraints, ","), results, operands, InstructionKind::AsyncDot);
}

static StringRef getGroup(NvidiaLowering &b) {
  return b.pair.mbarriers ? ".cta_group::2" : ".cta_group::1";
}

/// These two carry the order of a barrier or an mbarrier over to tensor memory.
static void fenceBeforeSync(NvidiaLowering &b) { emit(b, "tcgen05.fence::before_thread_sync;"); }
static void fenceAfterSync(NvidiaLowering &b) { emit(b, "tcgen05.fence::after_thread_sync;"); }

void lower(NvidiaLowering &b, TmemAllocOp op) {
  Value slot = locateBuffer(b, op.getSlot());
  b.when(isFirstWarp(b), [&] {
    emit(b, "tcgen05.alloc" + getGroup(b) + ".sync.aligned.shared::cta.b32 [$0], $1;", {},
         {slot, b.i32(op.getColumns())});
    emit(b, "tcgen05.relinquish_alloc_permit" + getGroup(b) + ".sync.aligned;");
  });
  fenceBeforeSync(b);
  b.barrier();
  fenceAfterSync(b);
  b.set(op, Value(b.make<LLVM::LoadOp>(b.getI32Type(), slot)));
  b.numCommits = b.allocateLocal(b.getI32Type());
  b.make<LLVM::StoreOp>(b.i32(0), b.numCommits);
}

void lower(NvidiaLowering &b, TmemFreeOp op) {
  b.when(isFirstWarp(b), [&] {
    meetOtherBlock(b);
    fenceAfterSync(b);
    emit(b, "tcgen05.dealloc" + getGroup(b) + ".sync.aligned.b32 $0, $1;", {},
         {b.getScalar(op.getMemory()), b.i32(op.getAlloc().getColumns())});
  });
}

/// The address of the tile of a load, a store or a dot.
template <typename Op>
static Value locateTile(NvidiaLowering &b, Op op, RankedTensorType tile) {
  Value start = b.add(b.getScalar(op.getMemory()), b.i32(op.getColumn()));
  return op.getStage()
             ? b.add(start, b.multiply(b.getScalar(op.getStage()), countTensorMemoryColumns(tile)))
             : start;
}

static bool isCarried(TmemLoadOp load) {
  return llvm::any_of(load->getUsers(),
                      llvm::IsaPred<RegionBranchOpInterface, RegionBranchTerminatorOpInterface>);
}

static bool isCarried(TmemStoreOp store) {
  Operation *source = store.getValue().getDefiningOp();
  if (isa_and_present<arith::ConstantOp, SplatOp>(source))
    return false;
  auto isStraight = [](Operation &op) {
    return isa<TmemLoadOp, TmemStoreOp, LocalLoadOp, BarrierOp>(op) ||
           (isPure(&op) && op.getNumRegions() == 0);
  };
  return !source || source->getBlock() != store->getBlock() ||
         !std::all_of(source->getIterator(), store->getIterator(), isStraight);
}

/// Calls `visit` with the shape, the address and the registers of each instruction that moves a
/// tile. `16x256b` has the registers of an accumulator, and `16x128b` those of a lhs.
template <typename Op>
static void forEachTransfer(NvidiaLowering &b, Op op, RankedTensorType tile,
                            function_ref<void(StringRef, Value, ArrayRef<unsigned>)> visit) {
  LinearLayout layout = getLayout(tile);
  auto row = static_cast<Bits>(tile.getDimSize(1));
  Bits run = layout.lane(0);
  unsigned words = 2 * run * getElementBytes(tile) / layout::kWordBytes, repeats = 1;
  BitMatrix group(layout::splitBits(run - 1));
  group.append(8 * row);
  unsigned most = b.role && isCarried(op) ? kMaxCarriedWords : kMaxTransferWords;
  for (Bits bit = 4 * run; bit < row && (layout.registerBits() & bit) && words * repeats < most;
       bit *= 2, repeats *= 2)
    group.append(bit);
  std::string shape = (words == 4 ? "16x256b.x" : "16x128b.x") + std::to_string(repeats);

  auto ofWarp = BitMatrix::of(layout.threads().size(), [&](Bits bit) {
    return bit < layout.warpSize() ? 0 : locateInTensorMemory(tile, layout.threads().apply(bit));
  });
  Value start = b.add(locateTile(b, op, tile), b.applyToWarp(ofWarp));
  forEachGroup(layout, group, [&](Bits first, ArrayRef<unsigned> numbers) {
    visit(shape, b.add(start, b.i32(locateInTensorMemory(tile, first))), numbers);
  });
}

void lower(NvidiaLowering &b, TmemStoreOp op) {
  RankedTensorType tile = op.getValue().getType();
  fenceAfterSync(b);
  b.when(b.areClear(getLayout(tile).replicatedBits()), [&] {
    forEachTransfer(b, op, tile, [&](StringRef shape, Value address, ArrayRef<unsigned> numbers) {
      Registers operands = b.pack(pick(b.get(op.getValue()), numbers));
      std::string words = formatOperandList(1, operands.size());
      operands.insert(operands.begin(), address);
      emit(b, "tcgen05.st.sync.aligned." + shape + ".b32 [$0], " + words + ";", {}, operands);
    });
    emit(b, "tcgen05.wait::st.sync.aligned;");
  });
  fenceBeforeSync(b);
}

void lower(NvidiaLowering &b, TmemLoadOp op) {
  Registers sums(getLayout(op).numRegisters());
  fenceAfterSync(b);
  forEachTransfer(b, op, op.getType(), [&](StringRef shape, Value at, ArrayRef<unsigned> numbers) {
    // The wait is part of the same statement, so that LLVM can put no use of the registers first.
    std::string text = llvm::formatv(
        "tcgen05.ld.sync.aligned.{0}.b32 {1}, [${2}];\n\ttcgen05.wait::ld.sync.aligned;", shape,
        formatOperandList(0, numbers.size()), numbers.size());
    SmallVector<Type> types(numbers.size(), getRegisterType(op.getType()));
    put(sums, numbers, emit(b, text, types, at));
  });
  fenceBeforeSync(b);
  b.set(op, sums);
}

static StringRef getKind(Tcgen05MmaOp op) {
  if (BlockScalingAttr scaling = op.getScalingAttr())
    return !scaling.isPacked()            ? "mxf8f6f4.block_scale.block32"
           : scaling.getBlockSize() == 32 ? "mxf4.block_scale.block32"
                                          : "mxf4nvf4.block_scale.block16";
  Type element = op.getLhsElement();
  return isFloat8(element)     ? "f8f6f4"
         : element.isInteger() ? "i8"
         : element.isF32()     ? "tf32"
                               : "f16";
}

/// The word that gives an instruction its types and its shape.
static uint32_t describeInstruction(Tcgen05MmaOp op, int64_t rows, int64_t columns,
                                    bool transposesLhs, bool transposesRhs) {
  BlockScalingAttr scaling = op.getScalingAttr();
  auto encode = [&](Type element) -> uint32_t {
    if (isa<Float4E2M1FNType>(element))
      return scaling.isPacked() ? 1 : 5;
    return element.isF32() ? 2 : isa<IntegerType, BFloat16Type, Float8E5M2Type>(element);
  };
  uint32_t shape = transposesLhs << 15 | transposesRhs << 16 | columns / 8 << 17 | rows / 16 << 24;
  if (scaling)
    return shape | encode(scaling.getLhs()) << 7 | encode(scaling.getRhs()) << 10 |
           (scaling.getBlockSize() == 32) << 23;
  uint32_t sum = op.getLhsElement().isInteger() ? 2 : 1;
  return shape | sum << 4 | encode(op.getLhsElement()) << 7 |
         encode(op.getRhs().getType().getTile().getElementType()) << 10;
}

/// The part of that word which says at which byte of their words both operands' scales start.
static uint32_t describeScales(uint32_t byte) { return byte << 29 | byte << 4; }

static int64_t countMbarriers(TmemAllocOp alloc) {
  return alloc.getMbarriers().getDefiningOp<LocalAllocOp>().getStages();
}

namespace {

/// The scales of one operand, copied to tensor memory. One place serves every iteration, as in
/// CUTLASS and Triton. The manual promises that a copy runs before the thread's next dots; that it
/// runs after the earlier ones rests on their practice.
struct Scales {
  Scales(NvidiaLowering &b, Value memDesc, Value start)
      : tile(getMemDesc(memDesc).getType().getTile()), start(start) {
    b.requirePtx(88);
    Value descriptor = describeScaleCopy(b, memDesc);
    for (int64_t copy = 0; copy < tile.getNumElements() / kScaleCopyBytes; ++copy)
      emit(b, "tcgen05.cp" + getGroup(b) + ".32x128b.warpx4 [$0], $1;", {},
           {b.add(start, b.i32(copy * kScaleCopyColumns)),
            advanceDescriptor(b, descriptor, copy * kScaleCopyBytes)});
  }

  /// The address of the word with scale `number` of each line from `line` on.
  Value locate(NvidiaLowering &b, int64_t line, int64_t number) const {
    int64_t copy = (number / layout::kWordBytes * tile.getDimSize(0) + line) / kTensorMemoryLanes;
    return b.add(start, b.i32(copy * kScaleCopyColumns));
  }

  RankedTensorType tile;
  Value start;
};

} // namespace

static void issue(NvidiaLowering &b, Tcgen05MmaOp op) {
  auto sum = cast<RankedTensorType>(op.getSum());
  RankedTensorType rhsTile = op.getRhs().getType().getTile();
  DotShape shape(sum.getShape(), rhsTile.getDimSize(0));
  auto lhsTile = RankedTensorType::get(shape.lhs, op.getLhsElement());
  int64_t rows = std::min(shape.rows, kTensorMemoryLanes);
  int64_t columns = getAsyncDotColumns(shape, getLayout(sum), b.options);
  int64_t step = kFragmentDepthBytes / getElementBytes(lhsTile);
  Panels rhs(b, op.getRhs(), 0, {});
  std::optional<Panels> lhs;
  if (op.getLhs())
    lhs.emplace(b, op.getLhs(), 1, BitMatrix());
  uint32_t instruction = describeInstruction(op, rows << isOfPair(op), columns,
                                             lhs && lhs->isTransposed, rhs.isTransposed);
  Value sums = locateTile(b, op, sum);
  Value operands = b.add(b.getScalar(op.getMemory()), b.i32(op.getOperandColumn().value_or(0)));
  SmallVector<Scales, 2> scales;
  for (Value memDesc : op.getScales())
    operands =
        b.add(operands, b.i32(countScaleColumns(scales.emplace_back(b, memDesc, operands).tile)));

  std::string text =
      llvm::formatv("tcgen05.mma{0}.kind::{1} [$0], {2}, $2, $3, {3};", getGroup(b), getKind(op),
                    lhs ? "$1" : "[$1]", scales.empty() ? "$4" : "[$4], [$5], $6");
  for (int64_t k = 0; k < shape.depth; k += step) {
    int64_t scale = scales.empty() ? 0 : k / step * op.getScalingAttr().getScalesPerStep();
    for (int64_t row = 0; row < shape.rows; row += rows) {
      for (int64_t column = 0; column < shape.columns; column += columns) {
        Bits first = row * shape.columns + column, left = shape.lhsIndex(first, k);
        Registers values = {b.add(sums, b.i32(locateInTensorMemory(sum, first))),
                            lhs ? lhs->getDescriptor(left)
                                : b.add(operands, b.i32(locateInTensorMemory(lhsTile, left))),
                            rhs.getDescriptor(k * rhsTile.getDimSize(1) + column),
                            b.i32(instruction | describeScales(scale % layout::kWordBytes))};
        if (!scales.empty())
          values.append({scales[0].locate(b, row, scale), scales[1].locate(b, column, scale)});
        values.push_back(k > 0 ? b.integer(b.getI1Type(), 1) : b.getScalar(op.getAccumulates()));
        emit(b, text, {}, values);
      }
    }
  }
}

/// In a pair, the signal goes to both blocks.
static void commit(NvidiaLowering &b, Value mbarriers, Value stage) {
  std::string text =
      ("tcgen05.commit" + getGroup(b) + ".mbarrier::arrive::one.shared::cluster").str();
  Value mbarrier = getMbarrier(b, mbarriers, stage);
  if (b.pair.mbarriers)
    emit(b, text + ".multicast::cluster.b64 [$0], $1;", {},
         {mbarrier, b.integer(b.getI16Type(), 0b11)});
  else
    emit(b, text + ".b64 [$0];", {}, mbarrier);
}

/// Group `n` signals mbarrier `n` modulo their number, which is a power of two.
void lower(NvidiaLowering &b, Tcgen05MmaOp op) {
  Value count = op.getStage() ? Value() : b.make<LLVM::LoadOp>(b.getI32Type(), b.numCommits);
  inLeader(b, [&] {
    fenceAfterSync(b);
    issue(b, op);
    for (auto [mbarriers, stage] : llvm::zip_equal(op.getMbarriers(), op.getSignalled()))
      commit(b, mbarriers, b.getScalar(stage));
    if (count)
      commit(b, op.getAlloc().getMbarriers(), b.mask(count, countMbarriers(op.getAlloc()) - 1));
  });
  if (count)
    b.make<LLVM::StoreOp>(b.add(count, b.i32(1)), b.numCommits);
}

void lower(NvidiaLowering &b, Tcgen05CommitOp op) {
  inLeader(b, [&] { commit(b, op.getMbarriers(), b.getScalar(op.getStage())); });
}

/// Waits for the latest group of each mbarrier that is due, so that none falls a phase behind. A
/// group before the first has parity 1, which a new mbarrier counts as complete.
void lower(NvidiaLowering &b, Tcgen05WaitOp op) {
  int64_t length = countMbarriers(op.getAlloc());
  Value count = b.make<LLVM::LoadOp>(b.getI32Type(), b.numCommits);
  for (int64_t age = length; age > op.getPending(); --age) {
    Value group = b.subtract(count, b.i32(age));
    waitForPhase(b, op.getAlloc().getMbarriers(), b.mask(group, length - 1),
                 b.mask(b.make<LLVM::LShrOp>(group, b.i32(llvm::Log2_64(length))), 1));
  }
}

} // namespace ridge::gpu
