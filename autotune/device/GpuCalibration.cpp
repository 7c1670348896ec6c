#include "autotune/device/GpuCalibration.h"

#include "lib/compiler/Compiler.h"
#include "lib/frontend/syntax/Literals.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>
#include <random>

namespace ridge::autotune {

using llvm::formatv;

/// All but the first repeat one step, and store a sum so that none of the work can be left out.
static constexpr char kProbes[] = R"(
import triton
import triton.language as tl

@triton.jit
def copy(out, x, steps, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i))

@triton.jit
def read(out, x, steps, BLOCK: tl.constexpr, BLOCKS: tl.constexpr):
    block = tl.program_id(0) % BLOCKS
    total = tl.zeros((BLOCK,), tl.int32)
    for _ in range(steps):
        total += tl.load(x + block * BLOCK + tl.arange(0, BLOCK))
        block = (block + tl.num_programs(0)) % BLOCKS
    tl.store(out + tl.program_id(0), tl.sum(total))

@triton.jit
def multiply_add(out, x, steps, BLOCK: tl.constexpr, UNROLL: tl.constexpr):
    chains = tl.load(x + tl.arange(0, BLOCK))
    factor, addend = tl.load(x), tl.load(x + 1)
    for _ in range(steps):
        for _ in tl.static_range(UNROLL):
            chains = tl.fma(chains, factor, addend)
    tl.store(out + tl.program_id(0), tl.sum(chains))

@triton.jit
def dot(out, x, steps, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    tile = x + tl.arange(0, SIDE)[:, None] * DEPTH + tl.arange(0, DEPTH)[None, :]
    lhs, rhs = tl.load(tile), tl.trans(tl.load(tile + SIDE * DEPTH))
    acc = tl.zeros((SIDE, SIDE), out.dtype.element_ty)
    for _ in range(steps):
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
    tl.store(out + tl.program_id(0), tl.sum(acc))
)";

namespace {

/// One of the kernels above, loaded on a GPU.
class Probe {
public:
  /// `constants` are the values of the kernel's constexprs.
  Probe(Device &gpu, llvm::StringRef name, llvm::StringRef outType, llvm::StringRef inType,
        llvm::ArrayRef<int64_t> constants, int numWarps) {
    auto kernels = frontend::parseKernelFile(kProbes, "probes.py");
    auto kernel = llvm::find_if(kernels, [&](const auto &each) { return each->name() == name; });
    std::string signature = formatv("*{0}:16,*{1}:16,i32,{2}", outType, inType,
                                    llvm::make_range(constants.begin(), constants.end()));
    executable = gpu.load(compileCached(**kernel, parseSignature(signature),
                                        {.target = gpu.target(), .numWarps = numWarps}));
  }

  /// The best of a few times, or one time if it is too long for noise to matter.
  double time(const Buffer &out, const Buffer &in, int32_t programs, uint64_t steps) const {
    static constexpr int kRepeats = 5;
    static constexpr double kLongSeconds = 0.05;
    std::array arguments = {out.argument(), in.argument(), Argument{steps}};
    double best = HUGE_VAL, spent = 0;
    for (int repeat = 0; repeat < kRepeats && spent < kLongSeconds; ++repeat) {
      double seconds = executable->time({{{programs, 1, 1}}, arguments});
      best = std::min(best, seconds);
      spent += seconds;
    }
    return best;
  }

  /// The steps a second of all programs together; 0 if the time does not grow with them. It takes
  /// the difference of two runs, from which the launch, cold caches and the prologue drop out.
  double measureSteps(const Buffer &out, const Buffer &in, int32_t programs) const {
    static constexpr double kEnoughSeconds = 2e-3;
    static constexpr uint64_t kMostSteps = 1 << 24;
    uint64_t steps = 1;
    double seconds = time(out, in, programs, steps);
    while (seconds < kEnoughSeconds && steps < kMostSteps)
      seconds = time(out, in, programs, steps *= 4);
    double extra = time(out, in, programs, 2 * steps) - seconds;
    return extra > 0 ? static_cast<double>(programs) * steps / extra : 0;
  }

private:
  std::unique_ptr<Executable> executable;
};

} // namespace

/// How many times the size of L2 a set must be for DRAM to serve it.
static constexpr double kL2Multiple = 4;

void calibrateGpu(Device &gpu, DeviceDescription &device) {
  static constexpr int64_t kBlock = 512, kBlockBytes = 4 * kBlock;
  Probe copy(gpu, "copy", "i32", "i32", {kBlock}, 4);
  int32_t programs = std::ceil(kL2Multiple * device.findLevel("l2")->capacity / kBlockBytes);
  double bytes = 1.0 * programs * kBlockBytes;
  std::unique_ptr<Buffer> to = gpu.allocate(bytes), from = gpu.allocate(bytes);

  device.launchSeconds = copy.time(*to, *from, 1, 1);
  double seconds = copy.time(*to, *from, programs, 1) - device.launchSeconds;
  if (seconds > 0)
    device.costs.dramEfficiency = std::min(2 * bytes / seconds / device.dram().bandwidth, 1.0);
  device.target = gpu.target();
  device.isCalibrated = true;
}

/// Random bits make the GPU draw as much power, and so throttle its clock as much, as real data
/// does. With the high bit of its exponent clear, a float of any width is finite and below 2.
static std::unique_ptr<Buffer> makeOperands(Device &gpu, size_t bytes) {
  std::vector<uint8_t> contents(bytes);
  std::ranges::generate(contents,
                        [random = std::minstd_rand()]() mutable { return random() & 0xBF; });
  std::unique_ptr<Buffer> buffer = gpu.allocate(bytes);
  buffer->write(contents.data());
  return buffer;
}

static PerPipe<double> measurePeaks(Device &gpu, const DeviceDescription &device,
                                    const Buffer &out) {
  static constexpr int64_t kBlock = 2048, kUnroll = 16, kSide = 128, kRowBytes = 128;
  std::unique_ptr<Buffer> operands = makeOperands(gpu, 2 * kSide * kRowBytes);
  int32_t programs = 2 * device.units;
  PerPipe<double> peaks;
  for (auto [pipe, type] : {std::pair(Pipe::F32, "fp32"), {Pipe::F64, "fp64"}})
    peaks[pipe] = 2 * kBlock * kUnroll *
                  Probe(gpu, "multiply_add", type, type, {kBlock, kUnroll}, 8)
                      .measureSteps(out, *operands, programs);

  for (auto [pipe, type] : {std::pair(Pipe::TensorF16, ElementType::F16),
                            {Pipe::TensorBF16, ElementType::BF16},
                            {Pipe::TensorTF32, ElementType::F32},
                            {Pipe::TensorF8, ElementType::F8E4M3},
                            {Pipe::TensorI8, ElementType::I8}}) {
    if (device.peak[pipe] == 0)
      continue;
    int64_t depth = kRowBytes / byteWidth(type);
    Probe dot(gpu, "dot", pipe == Pipe::TensorI8 ? "i32" : "fp32", toString(type), {kSide, depth},
              8);
    peaks[pipe] = 2 * kSide * kSide * depth * dot.measureSteps(out, *operands, programs);
  }
  return peaks;
}

/// Programs cycle through a working set of `bytes`, each reading a different block at any time, so
/// that L1 rarely hits.
static AttainedRates::Level measureReads(Device &gpu, int units, double bytes, const Buffer &out) {
  static constexpr int64_t kBlock = 16384, kBlockBytes = 4 * kBlock;
  int64_t blocks = std::ceil(bytes / kBlockBytes);
  // Otherwise a program would come back to a few blocks of its own.
  while (std::gcd(blocks, 2 * units) > 1)
    ++blocks;
  std::unique_ptr<Buffer> set = gpu.allocate(blocks * kBlockBytes);
  Probe read(gpu, "read", "i32", "i32", {kBlock, blocks}, 32);
  return {kBlockBytes * read.measureSteps(out, *set, 2 * units),
          kBlockBytes * read.measureSteps(out, *set, 1)};
}

AttainedRates measureAttainedRates(Device &gpu, const DeviceDescription &device) {
  std::unique_ptr<Buffer> out = gpu.allocate(sizeof(double) * 2 * device.units);
  // Large cards split L2 in two, and each half keeps a copy of what its SMs read.
  double l2Bytes = device.findLevel("l2")->capacity;
  return {.peak = measurePeaks(gpu, device, *out),
          .l2 = measureReads(gpu, device.units, l2Bytes / 3, *out),
          .dram = measureReads(gpu, device.units, 2 * kL2Multiple * l2Bytes, *out)};
}

} // namespace ridge::autotune
