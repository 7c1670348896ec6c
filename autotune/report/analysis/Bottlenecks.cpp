#include "autotune/report/analysis/Bottlenecks.h"

#include "autotune/device/DeviceDescription.h"
#include "autotune/report/Units.h"
#include "autotune/roofline/WorkAnalysis.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::AccessWork;
using llvm::formatv;

/// A smaller slowdown than this is within the error of the counts, and is not reported.
static constexpr double kLeastSlowdown = 1.3;
/// The granularity of memory transfers: a sector on a GPU, and a cache line on a CPU.
static constexpr int64_t kGpuGrainBytes = 32, kCpuGrainBytes = 64;
/// A GPU's loads need this width to be pipelined, and to fill its path to memory.
static constexpr int64_t kWordBytes = 4;
/// The latency at the start of each contiguous run of addresses on a CPU, as the bytes that could
/// be streamed in that time.
static constexpr double kRunStartBytes = 512;
/// An atomic update, in plain accesses of the same element.
static constexpr double kAtomicCost = 8;
/// Starting a program takes about as long as moving this much.
static constexpr double kProgramStartBytes = 1024;

/// The least that a dot gains over the same products made one by one, on the same pipe.
static constexpr double kDotGain = 4;
/// The shortest side of a tile that tl.dot takes.
static constexpr int64_t kLeastDotSide = 16;

static std::string locate(llvm::StringRef noun, mlir::Operation *op) {
  SourceLocation place = getSourceLocation(op->getLoc());
  return formatv("the {0} at {1}:{2}", noun, place.file, place.line);
}

static std::string locate(const AccessWork &access) {
  return locate(!access.writes ? "load" : access.reads ? "atomic" : "store", access.op);
}

/// Whether `op` multiplies each row of one tile by each column of another, and the results are
/// summed: by a reduction, or from one iteration of a loop to the next.
static bool isMatrixProduct(mlir::Operation *op) {
  if (!mlir::isa<mlir::arith::MulFOp, mlir::math::FmaOp>(op))
    return false;
  std::array<llvm::ArrayRef<int64_t>, 2> shapes;
  for (auto [shape, factor] : llvm::zip_first(shapes, op->getOperands())) {
    auto broadcast = factor.getDefiningOp<BroadcastOp>();
    if (!broadcast)
      return false;
    shape = mlir::cast<mlir::ShapedType>(broadcast->getOperand(0).getType()).getShape();
  }
  auto hasOwnAxis = [](llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> other) {
    return llvm::any_of(llvm::zip(shape, other), [](auto lengths) {
      return std::get<0>(lengths) >= kLeastDotSide && std::get<1>(lengths) == 1;
    });
  };
  auto sums = [](mlir::Operation *user) {
    return mlir::isa<ReduceOp>(user) ||
           (mlir::isa<mlir::arith::AddFOp, mlir::math::FmaOp>(user) &&
            llvm::any_of(user->getOperands(), llvm::IsaPred<mlir::BlockArgument>));
  };
  return hasOwnAxis(shapes[0], shapes[1]) && hasOwnAxis(shapes[1], shapes[0]) &&
         (sums(op) || llvm::any_of(op->getUsers(), sums));
}

namespace {

class Inspector {
public:
  Inspector(const autotune::WorkAnalysis &work, const autotune::DeviceDescription &device,
            double roofSeconds)
      : work(work), counts(work.getCounts()), device(device), roofSeconds(roofSeconds),
        requestedBytes((counts.loadedBytes + counts.storedBytes).expected),
        roofBytes(std::max(requestedBytes, roofSeconds * device.dram().bandwidth)) {}

  std::vector<Bottleneck> run(int64_t programs) {
    checkIdleUnits(programs);
    checkProgramSize();
    checkPadding();
    for (const autotune::ComputeWork &compute : work.getComputeWork())
      if (isMatrixProduct(compute.op))
        checkProduct(compute);
    for (const AccessWork &access : work.getAccessWork()) {
      if (access.reads && access.writes)
        checkAtomic(access);
      else if (access.elements > 1)
        checkLayout(access);
    }
    llvm::stable_sort(found, [](auto &a, auto &b) { return a.slowdown > b.slowdown; });
    return std::move(found);
  }

private:
  void add(llvm::StringRef limit, double slowdown, const std::string &advice) {
    if (slowdown >= kLeastSlowdown)
      found.push_back({limit, slowdown, advice});
  }

  /// The slowdown if `access` alone costs `factor` times what its bytes should.
  double weigh(const AccessWork &access, double factor) const {
    return 1 + (factor - 1) * access.bytes.expected / roofBytes;
  }

  /// How much of the time at the roof DRAM is busy.
  double getDramShare() const {
    return counts.uniqueBytes.expected / device.dram().bandwidth / roofSeconds;
  }

  void checkIdleUnits(int64_t programs) {
    double waves = 1.0 * programs / device.units;
    add("latency", std::ceil(waves) / waves,
        formatv("{0} {1} {2}: use smaller tiles, or split a long loop among programs",
                formatCount(programs, "program"),
                waves < 1 ? "cannot occupy" : "do not divide evenly among",
                formatCount(device.units, device.getUnitName())));
  }

  void checkProgramSize() {
    double bytes = requestedBytes / counts.programs;
    if (counts.programs > device.units && bytes > 0)
      add("latency", 1 + counts.programs * kProgramStartBytes / roofBytes,
          formatv("each program moves only {0}, which is little for the cost of starting it: give "
                  "each a larger tile",
                  formatQuantity(bytes, "B")));
  }

  /// The CPU skips most padding.
  void checkPadding() {
    for (autotune::Pipe pipe : autotune::kAllPipes) {
      double issued = counts.issued[pipe].expected, useful = counts.useful[pipe].expected;
      if (device.isGpu() && pipe != autotune::Pipe::Integer && issued > kLeastSlowdown * useful)
        add("compute", issued / device.peak[device.resolve(pipe)] / roofSeconds,
            formatv("{0} of the {1} work is on padding: choose tiles that fit the problem",
                    formatPercent(1 - useful / issued), toString(pipe)));
    }
  }

  void checkProduct(const autotune::ComputeWork &product) {
    double peak = device.peak[device.resolve(product.pipe)];
    double tensorPeak =
        product.pipe == autotune::Pipe::F32 ? device.peak[autotune::Pipe::TensorTF32] : 0;
    double share = std::min(2 * product.issued().expected / peak / roofSeconds, 1.0);
    add("compute", 1 + share * std::max(kDotGain, tensorPeak / peak),
        locate("multiplication", product.op) +
            " makes a matrix product element by element: write it as tl.dot");
  }

  void checkAtomic(const AccessWork &access) {
    add("latency", weigh(access, kAtomicCost),
        formatv("{0} makes {1}: combine values within the program first", locate(access),
                formatQuantity(access.bytes.expected / access.elementBytes, " updates")));
  }

  void checkLayout(const AccessWork &access) {
    int64_t grain = device.isGpu() ? kGpuGrainBytes : kCpuGrainBytes;
    bool isOneRun = access.contiguousAxis && access.pitchBytes == 0;
    int64_t span = access.pitchBytes == 0 ? grain : std::min(std::abs(access.pitchBytes), grain);
    if (!isOneRun && access.runBytes < span)
      add("memory", weigh(access, 1.0 * span / access.runBytes),
          formatv("{0} uses {1} of each {2} bytes that it reaches: make the tile longer along the "
                  "axis that is contiguous in memory, or lay the array out to suit it",
                  locate(access), access.runBytes, span));
    else if (device.isGpu() && access.vectorBytes < kWordBytes)
      add("latency", weigh(access, 1.0 * kWordBytes / access.vectorBytes),
          formatv("{0} moves {1} at a time: pad sizes and strides to multiples of 16",
                  locate(access), formatCount(access.vectorBytes, "byte")));
    else if (!device.isGpu() && std::abs(access.pitchBytes) > access.runBytes)
      add("latency", weigh(access, 1 + getDramShare() * kRunStartBytes / access.runBytes),
          formatv("{0} moves runs of {1}, too short for the processor to fetch ahead: {2}",
                  locate(access), formatCount(access.runBytes, "byte"),
                  transposesItsOutput()
                      ? "no tile is long both ways, so keep the arrays in one order if you can"
                      : "make the tile longer along the axis that is contiguous in memory"));
  }

  bool transposesItsOutput() const {
    return llvm::any_of(work.getAccessWork(), [](const AccessWork &access) {
      auto store = mlir::dyn_cast<StoreOp>(access.op);
      return store && cpu::isTransposition(store.getValue().getDefiningOp());
    });
  }

  const autotune::WorkAnalysis &work;
  const autotune::WorkCounts &counts;
  const autotune::DeviceDescription &device;
  double roofSeconds, requestedBytes;
  /// What could be moved in the time at the roof, against which wasted traffic is weighed.
  double roofBytes;
  std::vector<Bottleneck> found;
};

} // namespace

std::vector<Bottleneck> findBottlenecks(const autotune::WorkAnalysis &written,
                                        const autotune::WorkAnalysis &work,
                                        const autotune::DeviceDescription &device,
                                        double roofSeconds) {
  return roofSeconds > 0 ? Inspector(work, device, roofSeconds).run(written.getCounts().programs)
                         : std::vector<Bottleneck>();
}

} // namespace ridge::report
