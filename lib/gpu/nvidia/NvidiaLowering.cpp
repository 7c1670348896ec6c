#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;

namespace ridge::gpu {

char getConstraint(Type type) {
  if (type.isInteger(1))
    return 'b';
  return type.isF32() ? 'f' : getBits(type) == 64 ? 'l' : getBits(type) == 32 ? 'r' : 'h';
}

std::string formatOperandList(unsigned first, unsigned count) {
  std::string text = "{";
  for (unsigned i = 0; i < count; ++i)
    text += (i == 0 ? "$" : ", $") + std::to_string(first + i);
  return text + "}";
}

NvidiaLowering::NvidiaLowering(func::FuncOp kernel, LLVM::LLVMFuncOp function,
                               const CompileOptions &options)
    : KernelLowering(kernel, function, options) {
  if (int warps = countRoleWarps(kernel))
    block.numWarps = llvm::PowerOf2Ceil(warps);
  thread = make<NVVM::ThreadIdXOp>(getI32Type(),
                                   LLVM::ConstantRangeAttr::get(context, 32, 0, block.size()));
}

bool NvidiaLowering::lowerTargetOp(Operation *op) {
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case<AtomicRMWOp, AtomicCASOp, AsyncCopyOp, AsyncWaitOp, MmaOp, AsyncDotOp, DotWaitOp,
            InlineAsmOp, AssertOp, PrintOp, HasTensorMapsOp, MakeTensorMapOp, MbarrierInitOp,
            MbarrierInvalOp, MbarrierWaitOp, TmaLoadOp, TmaGatherOp, TmaStoreOp, FallbackLoadOp,
            FallbackStoreOp, RoleOp, RingWaitOp, MbarrierArriveOp, AsyncArriveOp, FallbackArriveOp,
            TakeTurnOp, PassTurnOp, TmaStoreWaitOp>([&](auto known) { lower(*this, known); })
      .Case<TmemAllocOp, TmemFreeOp, TmemStoreOp, TmemLoadOp, Tcgen05MmaOp, Tcgen05CommitOp,
            Tcgen05WaitOp>([&](auto known) { lower(*this, known); })
      .Case<ClusterJoinOp, ClusterLeaveOp, PairJoinOp>([&](auto known) { lower(*this, known); })
      .Case([&](ClockOp clock) {
        set(clock, ptx("mov.u64 $0, %globaltimer;", "=l", getI64Type(), {}));
      })
      .Case([&](AsyncCommitOp) { make<NVVM::CpAsyncCommitGroupOp>(); })
      .Default([&](Operation *) { isKnown = false; });
  return isKnown;
}

Registers NvidiaLowering::ptx(const Twine &text, StringRef constraints, TypeRange results,
                              ValueRange operands, InstructionKind kind) {
  Type type;
  if (!results.empty())
    type = results.size() == 1
               ? results.front()
               : LLVM::LLVMStructType::getLiteral(context, llvm::to_vector(results));
  auto op = make<LLVM::InlineAsmOp>(
      type, operands, text.str(), constraints, kind != InstructionKind::Pure,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  if (kind > InstructionKind::Other)
    label(op, kind);
  return type ? getFields(op.getRes()) : Registers();
}

Value NvidiaLowering::intrinsic(StringRef name, ValueRange operands) {
  return make<LLVM::CallIntrinsicOp>(operands[0].getType(), getStringAttr("llvm.nvvm." + name),
                                     operands)
      .getResult(0);
}

void NvidiaLowering::label(Operation *op, InstructionKind kind) {
  op->setDiscardableAttr(kInstructionKindAttrName, getI8IntegerAttr(static_cast<int8_t>(kind)));
}

void NvidiaLowering::requirePtx(int version, bool isArchSpecific) {
  StringRef name = GpuDialect::MinPtxVersionAttrHelper::getNameStr();
  if (auto known = module->getAttrOfType<IntegerAttr>(name); !known || known.getInt() < version)
    module->setDiscardableAttr(name, getI64IntegerAttr(version));
  if (isArchSpecific)
    module->setDiscardableAttr(GpuDialect::ArchSpecificAttrHelper::getNameStr(), getUnitAttr());
}

template <typename X, typename Y, typename Z>
static Value readGrid(ThreadBuilder &b, unsigned axis) {
  Type type = b.getI32Type();
  return axis == 0 ? Value(b.make<X>(type)) : axis == 1 ? Value(b.make<Y>(type)) : b.make<Z>(type);
}

Value NvidiaLowering::programId(unsigned axis) {
  return readGrid<NVVM::BlockIdXOp, NVVM::BlockIdYOp, NVVM::BlockIdZOp>(*this, axis);
}

Value NvidiaLowering::numPrograms(unsigned axis) {
  return readGrid<NVVM::GridDimXOp, NVVM::GridDimYOp, NVVM::GridDimZOp>(*this, axis);
}

Value NvidiaLowering::shuffleWord(Value word, Value lane, ShuffleKind kind) {
  return make<NVVM::ShflOp>(word.getType(), i32(-1), word, lane, i32(block.warpSize - 1),
                            kind == ShuffleKind::Index ? NVVM::ShflKind::idx : NVVM::ShflKind::bfly,
                            nullptr);
}

Value NvidiaLowering::permuteBytes(Value first, Value second, unsigned selector) {
  Type type = getI32Type();
  return intrinsic("prmt", {bitcast(first, type), bitcast(second, type), i32(selector)});
}

Value NvidiaLowering::advanceWide(Value pointer, Value count, int64_t bytes) {
  return ptx("mad.wide.s32 $0, $1, " + Twine(bytes) + ", $2;", "=l,r,l", pointer.getType(),
             {count, pointer}, InstructionKind::Pure)
      .front();
}

static NVVM::MMALayout getMatrixOrder(bool isTransposed) {
  return isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row;
}

Registers NvidiaLowering::loadMatrices(Value address, unsigned count, bool isTransposed) {
  Type type = getI32Type();
  if (count > 1)
    type = LLVM::LLVMStructType::getLiteral(context, SmallVector<Type>(count, type));
  return getFields(make<NVVM::LdMatrixOp>(type, address, count, getMatrixOrder(isTransposed),
                                          NVVM::LdStMatrixShapeAttr::get(context, 8, 8),
                                          NVVM::LdStMatrixEltType::B16));
}

void NvidiaLowering::storeMatrices(Value address, ArrayRef<Value> words, bool isTransposed) {
  make<NVVM::StMatrixOp>(address, words, getMatrixOrder(isTransposed),
                         NVVM::LdStMatrixShapeAttr::get(context, 8, 8),
                         NVVM::LdStMatrixEltType::B16);
}

/// An asynchronous dot reads through the asynchronous proxy, which without a fence sees neither
/// plain stores nor what `cp.async` wrote. Each writer fences, and a barrier then tells the others.
void NvidiaLowering::fenceSharedWrite(Operation *writer, ValueRange buffers) {
  auto isReadLater = [&](Value buffer) {
    // Outside the block that made the buffer, a loop may bring back any read.
    Block *home = buffer.getParentBlock();
    return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
      return isa<DotWaitOp, Tcgen05WaitOp, TmemLoadOp>(user) &&
             (writer->getBlock() != home ||
              writer->isBeforeInBlock(home->findAncestorOpInBlock(*user)));
    });
  };
  if (llvm::any_of(buffers, isReadLater))
    make<NVVM::FenceProxyOp>(
        NVVM::ProxyKind::async_shared,
        NVVM::SharedSpaceAttr::get(getContext(), NVVM::SharedSpace::shared_cta));
}

} // namespace ridge::gpu
