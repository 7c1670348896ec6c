#include "lib/gpu/nvidia/RegisterCap.h"

#include "lib/gpu/nvidia/InstructionKind.h"
#include "lib/gpu/nvidia/RegisterPressure.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace ridge::gpu {

/// The stack pointer, and what ptxas keeps for itself.
static constexpr int kOwnRegisters = 4;
/// The measured pressure counts two whole sets of `mma` fragments, the current and the prefetched.
/// ptxas loads the next set into registers as the current one frees them, and needs about this
/// share.
static constexpr double kShareWithFragments = 0.91;
/// Decoding fragments takes temporaries, which ptxas keeps longer than the measure does.
static constexpr double kShareWithDecoding = 1.05;
/// By delaying loads, ptxas often fits a kernel whose pressure is this many times its registers.
static constexpr double kCloseCall = 1.07;
/// ptxas computes the addresses and masks of a run of accesses ahead of them, and the measured
/// pressure does not show that. A cap would cause spills with more masks than this, or with more
/// addresses than both this and a quarter of the cap.
static constexpr int kMaxAddresses = 15, kMaxMasks = 16, kRegistersPerAddress = 4;

namespace {

/// Fragments that the threads decode cannot be loaded into the registers that others free.
enum class Style : uint8_t { Plain, Fragments, DecodedFragments, Unpredictable };

} // namespace

static bool decodesRhs(const CallInst &mma) {
  constexpr unsigned kLhsWords = 4;
  const Value *rhs = mma.getArgOperand(kLhsWords);
  return isa<BinaryOperator>(isa<BitCastInst>(rhs) ? cast<BitCastInst>(rhs)->getOperand(0) : rhs);
}

/// Two kinds of kernel get no cap. A call takes registers that the pressure does not show. And if
/// `wgmma` is short of registers, ptxas serialises it, which no count of spills would reveal.
static Style getStyle(const Function &kernel) {
  Style style = Style::Plain;
  for (const Instruction &op : instructions(kernel)) {
    const auto *call = dyn_cast<CallInst>(&op);
    if (!call)
      continue;
    InstructionKind kind = getInstructionKind(op);
    if (kind == InstructionKind::AsyncDot || !(call->isInlineAsm() || isa<IntrinsicInst>(call)))
      return Style::Unpredictable;
    if (kind == InstructionKind::Mma)
      style = std::max(style, decodesRhs(*call) ? Style::DecodedFragments : Style::Fragments);
  }
  return style;
}

void capRegisters(Function &kernel, const CompileOptions &options, int64_t sharedBytes) {
  const SmLimits &sm = getArchitecture(options).sm;
  auto setCap = [&](int cap) { kernel.addFnAttr("nvvm.maxnreg", std::to_string(cap)); };
  // Roles have shared out a number of their own.
  if (kernel.hasFnAttribute("nvvm.maxnreg"))
    return;
  if (options.maxRegisters)
    return setCap(std::min(options.maxRegisters, sm.maxRegistersPerThread));
  Style style = getStyle(kernel);
  if (style == Style::Unpredictable || !options.isEnabled("register-cap"))
    return;
  int pressure = std::max(measurePressure(kernel, Loads::AsWritten), 1);
  double share = style == Style::Fragments ? kShareWithFragments : kShareWithDecoding;
  int least = style == Style::Plain ? pressure : std::ceil(pressure * share) + kOwnRegisters;

  auto countPrograms = [&](int registers) {
    return computeOccupancy(sm, options.numWarps, registers, sharedBytes).programs;
  };
  int most = countPrograms(/*registers=*/0);
  int programs = countPrograms(least);
  if (programs < 2)
    return;
  auto getCap = [&](int count) { return getRegisterLimit(sm, count * options.numWarps); };
  // ptxas tends to use all that a cap allows. So set none if, left alone, it might fit one more
  // program than the cap would.
  if (programs < most && least <= getCap(programs + 1) * kCloseCall)
    return;
  int cap = getCap(programs);
  if (style == Style::Plain) {
    if (pressure >= cap && measurePressure(kernel, Loads::PutOff) + kOwnRegisters > cap)
      cap = getCap(std::max(countPrograms(pressure + kOwnRegisters), 1));
    auto [addresses, masks] = countAccessOperands(kernel);
    if (addresses > std::max(kMaxAddresses, cap / kRegistersPerAddress) || masks > kMaxMasks)
      return;
  }
  if (cap < sm.maxRegistersPerThread)
    setCap(cap);
}

} // namespace ridge::gpu
