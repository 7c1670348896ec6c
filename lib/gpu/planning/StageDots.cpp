// Staging a dot means bringing its operands to where its instruction reads them, mostly through
// shared memory. It has nothing to do with the stages of a software pipeline.

#include "dialect/gpu/TensorMemory.h"
#include "dialect/ridge/DotAttributes.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/Widening.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_STAGEDOTS
#include "lib/gpu/Passes.h.inc"

namespace {

/// An operand of a dot, in the registers of the threads that need it or in shared memory.
struct StagedOperand {
  /// With the layout that the instruction needs.
  RankedTensorType type;
  unsigned depthAxis;
  Value registers, buffer;
  BitMatrix sharedLayout;
  /// Set if the buffer holds the narrow elements that the operand is made from.
  std::optional<Widening> widening;

  /// Brings the part of the operand from `start` to `start + depth` along the depth axis to
  /// registers.
  Value fetch(ImplicitLocOpBuilder &builder, int64_t start, int64_t depth) const {
    SmallVector<int64_t> shape(type.getShape());
    shape[depthAxis] = depth;
    Bits outside = getBitsOutside(type.getShape(), shape);
    Bits origin = layout::depositBits(start, layout::getAxisBits(type.getShape(), depthAxis));
    Type part = withLayout(RankedTensorType::get(shape, type.getElementType()),
                           getLayout(type).without(outside));
    if (registers)
      return outside == 0 ? registers : SliceOp::create(builder, part, registers, origin);

    auto partSharedLayout = BitMatrix::of(llvm::product_of(shape), [&](Bits bit) {
      return sharedLayout.apply(layout::depositBits(bit, ~outside));
    });
    if (widening)
      part = withElementType(part, getElementTypeOrSelf(widening->getLoaded().source));
    Value read = LocalLoadOp::create(builder, part,
                                     createMemDesc(builder, builder.getLoc(), buffer, part,
                                                   partSharedLayout, sharedLayout.apply(origin)));
    return widening ? widening->apply(builder, read) : read;
  }

  Value asWhole(ImplicitLocOpBuilder &builder) const {
    return registers ? registers
                     : createMemDesc(builder, builder.getLoc(), buffer, type, sharedLayout);
  }
};

class DotStager {
public:
  /// Of each dot's two operands, the first `numInRegisters` get no buffer if the threads compute
  /// them, and if tensor cores can read them from registers.
  DotStager(const CompileOptions &options, unsigned numInRegisters)
      : options(options), numInRegisters(numInRegisters) {}

  void rewrite(DotOp dot) {
    ImplicitLocOpBuilder builder(dot.getLoc(), dot);
    Value sum = dot.getAccumulator();
    bool isNarrow = dot.getType().getElementType().isF16();
    if (isNarrow)
      sum =
          arith::ExtFOp::create(builder, withElementType(sum.getType(), builder.getF32Type()), sum);

    DotInstruction instruction = chooseInstruction(dot, options);
    if (BlockScalingAttr scaling = getBlockScaling(dot))
      sum = instruction == DotInstruction::Async ? scaleAsynchronously(builder, dot, scaling)
                                                 : scaleInSteps(builder, dot, scaling);
    else
      sum = instruction == DotInstruction::Async ? multiplyAsynchronously(builder, dot, sum)
                                                 : multiplyInSteps(builder, dot, sum, instruction);
    if (isNarrow)
      sum = arith::TruncFOp::create(builder, dot.getType(), sum);
    dot.replaceAllUsesWith(sum);
    dot.erase();
  }

private:
  static StagedOperand describe(OpOperand &operand, const LinearLayout &needed) {
    auto type = cast<RankedTensorType>(withLayout(operand.get().getType(), needed));
    unsigned depthAxis = type.getRank() - 1 - operand.getOperandNumber();
    return {type, depthAxis, operand.get().getType() == type ? operand.get() : Value()};
  }

  /// Finds or makes a buffer in shared memory for the operand. `sharedLayout` is for the tile
  /// before any permute. Unless `isBinding`, an existing buffer with another layout will do.
  void share(StagedOperand &operand, const Unpermuted &tile, const BitMatrix &sharedLayout,
             bool isBinding) {
    SmallVector<MemDescOp, 1> &memDescs = staged[tile.source];
    auto *memDesc = llvm::find_if(memDescs, [&](MemDescOp known) {
      return !isBinding || known.getSharedLayout().getMatrix() == sharedLayout;
    });
    if (memDesc == memDescs.end())
      memDesc = &memDescs.emplace_back(
          getMemDesc(storeToShared(tile.source, sharedLayout, layout::kBankRowBytes).getMemDesc()));
    operand.registers = nullptr;
    operand.buffer = memDesc->getBuffer();
    operand.sharedLayout = memDesc->getSharedLayout().getMatrix().compose(tile.toSource);
  }

  /// Nothing unless threads could read the narrow elements of their part in whole words.
  std::optional<Widening> findWidening(OpOperand &use, const LinearLayout &needed) const {
    std::optional<Widening> widening = Widening::match(use);
    if (!widening || !options.isEnabled("narrow-operands"))
      return std::nullopt;
    const auto &[source, toSource] = widening->getLoaded();
    LinearLayout reader = needed.renamed(toSource);
    unsigned bytes = getElementBytes(source.getType());
    auto access = layout::SharedAccess::plan(reader, chooseSharedLayout(source, reader, options),
                                             bytes, options.isEnabled("matrix-moves"));
    return access.elements.size() * bytes >= layout::kWordBytes ? widening : std::nullopt;
  }

  /// A layout conversion goes in pieces, and so makes do with the shared memory that is left.
  void convertIfShortOfMemory(StagedOperand &operand, OpOperand &use) const {
    OpBuilder builder(use.getOwner());
    if (use.getOperandNumber() < numInRegisters && !operand.registers && !operand.widening &&
        !isLoaded(use.get()))
      operand.registers =
          ConvertLayoutOp::create(builder, use.getOwner()->getLoc(), operand.type, use.get());
  }

  StagedOperand prepareForThreads(OpOperand &use, const LinearLayout &needed, bool isMma) {
    StagedOperand operand = describe(use, needed);
    if (isMma) {
      operand.widening = findWidening(use, needed);
      convertIfShortOfMemory(operand, use);
    }
    Unpermuted tile = operand.widening ? operand.widening->getLoaded() : Unpermuted(use.get());
    // Only through shared memory can a load be pipelined.
    if (!operand.registers || tile.source.getDefiningOp<LoadOp>())
      share(operand, tile, chooseSharedLayout(tile.source, needed.renamed(tile.toSource), options),
            /*isBinding=*/false);
    return operand;
  }

  /// `mma.sync` gives the same sum for any order of the depth, as long as both operands have that
  /// order. So for 32-bit elements, use the order in which an earlier dot has left the lhs, which
  /// spares a layout conversion. And for an operand that is widened, give each thread twice as many
  /// adjacent elements, if only those fill a word.
  DepthLanes chooseDepthLanes(DotOp dot, const DotShape &shape) const {
    unsigned bytes = getElementBytes(dot.getLhs().getType());
    LinearLayout lhs = getLayout(dot.getLhs());
    DepthLanes given = getDepthLanes(shape, lhs);
    auto isWithinStep = [&](Bits bit) { return bit != 0 && bit * bytes < kFragmentDepthBytes; };
    LinearLayout sum = getLayout(dot);
    DepthLanes natural = getNaturalDepthLanes(bytes), doubled = {2 * natural[0], 2 * natural[1]};
    if (llvm::all_of(given, isWithinStep) && lhs == getLhsFragments(shape, sum, given) &&
        (bytes == layout::kWordBytes || given == natural))
      return given;
    auto countWidened = [&](DepthLanes lanes) {
      return findWidening(dot.getLhsMutable(), getLhsFragments(shape, sum, lanes)).has_value() +
             findWidening(dot.getRhsMutable(), getRhsFragments(shape, sum, lanes)).has_value();
    };
    return countWidened(doubled) > countWidened(natural) ? doubled : natural;
  }

  Value multiplyInSteps(ImplicitLocOpBuilder &builder, DotOp dot, Value sum,
                        DotInstruction instruction) {
    DotShape shape(dot.getType().getShape(), dot.getK());
    LinearLayout sumLayout = getLayout(sum);
    bool isMma = instruction == DotInstruction::Mma;
    DepthLanes lanes = isMma ? chooseDepthLanes(dot, shape) : DepthLanes();
    StagedOperand lhs = prepareForThreads(
        dot.getLhsMutable(),
        isMma ? getLhsFragments(shape, sumLayout, lanes) : getLhsRows(shape, sumLayout), isMma);
    StagedOperand rhs = prepareForThreads(
        dot.getRhsMutable(),
        isMma ? getRhsFragments(shape, sumLayout, lanes) : getRhsColumns(shape, sumLayout), isMma);

    int64_t stepBytes = isMma ? kFragmentDepthBytes : layout::kMaxVectorBytes;
    int64_t step = std::min(shape.depth, stepBytes / getElementBytes(lhs.type));
    auto fetch = [&](int64_t start) {
      return std::array{lhs.fetch(builder, start, step), rhs.fetch(builder, start, step)};
    };
    // With a limit on imprecise sums, each run of steps starts at zero and is then added in fp32.
    int64_t run = isMma && isFloat8(lhs.type) ? getImpreciseDepth(dot) : 0;
    Value total, zero;
    if (run) {
      zero = arith::ConstantOp::create(builder, builder.getZeroAttr(sum.getType()));
      total = std::exchange(sum, zero);
    }
    std::array next = fetch(0);
    for (int64_t end = step; end <= shape.depth; end += step) {
      auto [a, b] = next;
      if (end < shape.depth)
        next = fetch(end);
      sum = isMma ? Value(MmaOp::create(builder, a, b, sum))
                  : DotOp::create(builder, sum.getType(), a, b, sum, dot.getPrecision());
      if (run && (end % run == 0 || end == shape.depth))
        total = arith::AddFOp::create(builder, total, std::exchange(sum, zero));
    }
    return run ? total : sum;
  }

  /// The swizzled panels to which the threads can store an operand most cheaply. `extent` is how
  /// much of its other axis one instruction may span.
  BitMatrix choosePanels(Value value, Type element, unsigned depthAxis, int64_t extent) const {
    Unpermuted tile(value);
    ArrayRef<int64_t> shape = getShape(value.getType());
    unsigned bytes = getElementBytes(value.getType());
    auto getPanels = [&](unsigned fastAxis, int64_t width) {
      unsigned panelBytes = std::min<int64_t>(width * bytes, layout::kBankRowBytes);
      return layout::getPanelLayout(shape, fastAxis, bytes, panelBytes);
    };
    auto getCost = [&](const BitMatrix &panels) {
      BitMatrix sharedLayout = panels.compose(tile.toSource.inverse());
      return layout::SharedAccess::plan(getLayout(tile.source), sharedLayout, bytes, true).cost;
    };
    BitMatrix plain = getPanels(depthAxis, shape[depthAxis]);
    if (!canReadTransposed(element, extent, options))
      return plain;
    BitMatrix transposed = getPanels(1 - depthAxis, extent);
    return getCost(transposed) < getCost(plain) ? transposed : plain;
  }

  void shareAsPanels(StagedOperand &operand, Value value, int64_t extent) {
    Unpermuted tile(value);
    BitMatrix panels = choosePanels(value, getElementTypeOrSelf(value), operand.depthAxis, extent);
    share(operand, tile, panels.compose(tile.toSource.inverse()), /*isBinding=*/true);
    operand.buffer.getDefiningOp<LocalAllocOp>().setAlignment(kPanelAlignment);
  }

  Value multiplyAsynchronously(ImplicitLocOpBuilder &builder, DotOp dot, Value sum) {
    DotShape shape(dot.getType().getShape(), dot.getK());
    LinearLayout sumLayout = getLayout(sum);
    DepthLanes lanes = getNaturalDepthLanes(getElementBytes(dot.getLhs().getType()));
    StagedOperand lhs = describe(dot.getLhsMutable(), getLhsFragments(shape, sumLayout, lanes));
    StagedOperand rhs = describe(dot.getRhsMutable(), getLayout(dot.getRhs()));
    convertIfShortOfMemory(lhs, dot.getLhsMutable());
    // The budget of tensor memory counts on this for a loaded lhs.
    if (!lhs.registers || (hasTcgen05(options) && isLoaded(dot.getLhs())))
      shareAsPanels(lhs, dot.getLhs(), hasTcgen05(options) ? shape.rows : kWarpGroupRows);
    shareAsPanels(rhs, dot.getRhs(),
                  std::min(getAsyncDotColumns(shape, sumLayout, options), rhs.type.getDimSize(1)));

    SmallVector<Value> buffers = {rhs.buffer};
    if (lhs.buffer)
      buffers.push_back(lhs.buffer);
    Value a = lhs.asWhole(builder), b = rhs.asWhole(builder);
    auto product = AsyncDotOp::create(builder, a, b, sum, ValueRange(), /*scaling=*/nullptr);
    setImpreciseDepth(product, getImpreciseDepth(dot));
    return DotWaitOp::create(builder, 0, product, buffers);
  }

  static std::array<MicroscaledOp, 2> getScaledOperands(DotOp dot) {
    return {dot.getLhs().getDefiningOp<MicroscaledOp>(),
            dot.getRhs().getDefiningOp<MicroscaledOp>()};
  }

  /// Whether an instruction takes each of the operand's 4-bit elements as a byte.
  static bool isPadded(MicroscaledOp operand, BlockScalingAttr scaling) {
    return isa<Float4E2M1FNType>(operand.getFormat()) && !scaling.isPacked();
  }

  Value scaleInSteps(ImplicitLocOpBuilder &builder, DotOp dot, BlockScalingAttr scaling) {
    LinearLayout sumLayout = getLayout(dot);
    std::array operands = getScaledOperands(dot);
    bool isMixed = isPadded(operands[0], scaling) || isPadded(operands[1], scaling);
    int64_t steps = dot.getK() / scaling.getBlockSize() / scaling.getScalesPerStep();
    SmallVector<StagedOperand, 2> codes;
    SmallVector<Value, 2> scales;
    for (MicroscaledOp operand : operands) {
      // A word of a padded operand has 8 elements, so the other's threads must hold as many.
      DepthLanes lanes = getNaturalDepthLanes(1);
      if (isMixed && !isPadded(operand, scaling))
        lanes = {2 * lanes[0], 2 * lanes[1]};
      unsigned axis = operand.getAxis();
      DotShape shape(dot.getType().getShape(), operand.getCodes().getType().getDimSize(axis));
      codes.push_back(prepareForThreads(
          operand.getCodesMutable(),
          (axis == 1 ? getLhsFragments : getRhsFragments)(shape, sumLayout, lanes),
          /*isMma=*/false));
      codes.back().depthAxis = axis;
      int64_t perLine = operand.getScales().getType().getDimSize(1);
      StagedOperand whole = prepareForThreads(
          operand.getScalesMutable(), getScaleFragments(codes.back().type, axis, perLine), false);
      scales.push_back(whole.fetch(builder, 0, whole.type.getDimSize(whole.depthAxis)));
    }
    auto fetch = [&](int64_t step) {
      return llvm::map_to_vector(codes, [&](const StagedOperand &operand) {
        int64_t bytes = operand.type.getDimSize(operand.depthAxis) / steps;
        return operand.fetch(builder, step * bytes, bytes);
      });
    };
    Value sum = dot.getAccumulator();
    auto next = fetch(0);
    for (int64_t step = 0; step < steps; ++step) {
      auto current = step + 1 < steps ? std::exchange(next, fetch(step + 1)) : next;
      sum = MmaOp::create(builder, current[0], current[1], sum, scales, scaling,
                          step * scaling.getScalesPerStep());
    }
    return sum;
  }

  /// A padded operand fills the first half of each 16 bytes, and the dot's memdesc has the gaps
  /// too.
  Value scaleAsynchronously(ImplicitLocOpBuilder &builder, DotOp dot, BlockScalingAttr scaling) {
    SmallVector<Value> buffers, codes, scales;
    auto place = [&](Value value, const BitMatrix &sharedLayout) {
      Unpermuted tile(value);
      StagedOperand staged{};
      share(staged, tile, sharedLayout.compose(tile.toSource.inverse()), /*isBinding=*/true);
      return buffers.emplace_back(staged.buffer);
    };
    for (MicroscaledOp operand : getScaledOperands(dot)) {
      unsigned axis = operand.getAxis();
      RankedTensorType given = operand.getCodes().getType();
      SmallVector<int64_t> shape(given.getShape());
      Bits gap = 0;
      if (isPadded(operand, scaling)) {
        shape[axis] *= 2;
        gap = layout::depositBits(layout::kMaxVectorBytes / 2, layout::getAxisBits(shape, axis));
      }
      BitMatrix panels =
          gap ? layout::getPanelLayout(shape, axis, 1,
                                       std::min<int64_t>(shape[axis], layout::kBankRowBytes))
              : choosePanels(operand.getCodes(), operand.getFormat(), axis, shape[1 - axis]);
      Value buffer = place(operand.getCodes(), BitMatrix::of(given.getNumElements(), [&](Bits bit) {
                             return panels.apply(layout::depositBits(bit, ~gap));
                           }));
      buffer.getDefiningOp<LocalAllocOp>().setAlignment(kPanelAlignment);
      codes.push_back(
          createMemDesc(builder, builder.getLoc(), buffer,
                        RankedTensorType::get(shape, builder.getType<Float8E4M3FNType>()), panels));

      RankedTensorType type = operand.getScales().getType();
      BitMatrix copies = getScaleLayout(type.getShape());
      scales.push_back(createMemDesc(builder, builder.getLoc(), place(operand.getScales(), copies),
                                     type, copies));
    }
    Value sum =
        AsyncDotOp::create(builder, codes[0], codes[1], dot.getAccumulator(), scales, scaling);
    return DotWaitOp::create(builder, 0, sum, buffers);
  }

  const CompileOptions &options;
  unsigned numInRegisters;
  /// The memdescs to which each tile has been written.
  DenseMap<Value, SmallVector<MemDescOp, 1>> staged;
};

struct StageDots : impl::StageDotsBase<StageDots> {
  SmallVector<DotOp> findDots() {
    SmallVector<DotOp> dots;
    getOperation().walk([&](DotOp dot) { dots.push_back(dot); });
    return dots;
  }

  void stage(const CompileOptions &options, unsigned numInRegisters) {
    DotStager stager(options, numInRegisters);
    for (DotOp dot : findDots())
      stager.rewrite(dot);
    eraseDeadOps(getOperation());
  }

  void runOnOperation() override {
    SmallVector<DotOp> dots = findDots();
    if (dots.empty())
      return;
    if (failed(checkLayouts(getOperation())))
      return signalPassFailure();
    CompileOptions options = getOptions(getOperation());
    bool computesOperands = false;
    for (DotOp dot : dots) {
      remarkOnInstruction(dot, options);
      computesOperands |= !isLoaded(dot.getLhs()) || !isLoaded(dot.getRhs());
    }
    for (unsigned numInRegisters = 0; computesOperands && numInRegisters <= 2; ++numInRegisters) {
      if (!changeIfItFits(getOperation(), [&] { stage(options, numInRegisters); }))
        continue;
      if (numInRegisters > 0)
        emitRemark(getOperation().getLoc())
            << "the operands that this kernel computes stay in registers, and may spill: they "
               "would not fit in shared memory; make the dots' inner size smaller";
      return;
    }
    stage(options, /*numInRegisters=*/0);
  }
};

} // namespace
} // namespace ridge::gpu
