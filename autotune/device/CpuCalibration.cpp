// Other processes must not lower the result, since a ceiling that is too low would make bounds
// false for as long as it stays cached. So every probe runs in slices much shorter than the
// scheduler's, and a thread's rate is that of its faster slices, which were not interrupted.

#include "autotune/device/CpuCalibration.h"

#include "autotune/device/Probes.h"
#include "lib/cpu/Machine.h"
#include "lib/runtime/HostBuffer.h"
#include "lib/runtime/HostTopology.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <latch>
#include <thread>

namespace ridge::autotune {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

namespace {

/// How long a probe runs, and which of its slices, from the slowest (0) to the fastest (1), counts.
struct Turn {
  Seconds time;
  double quantile;
};

/// Of threads that ran at the same time.
struct Rates {
  double total = 0, fastest = 0;
};

} // namespace

/// Below the very best slice, which may come from a moment when a sibling thread was idle.
static constexpr Turn kCoreTurn = {std::chrono::microseconds(500), 0.85};
/// The fastest slices of the DRAM probe are inflated, since an adaptive last-level cache learns to
/// keep a part of a working set that is too large for it. So that probe runs longer, and a lower
/// quantile is used.
static constexpr Turn kDramTurn = {std::chrono::milliseconds(10), 0.4};
/// In a virtual machine another guest may run on a core's SMT sibling, which slows its caches by a
/// quarter for many milliseconds. So the probes are interleaved in short turns for this long in
/// each round, and the best turn counts. DRAM's probes are slow, and get one turn in a round.
static constexpr Seconds kRoundTime = std::chrono::milliseconds(200);
static constexpr int kRounds = 5;
static constexpr size_t kHugePageBytes = 2 << 20;
static constexpr size_t kMinSlices = 16;
static constexpr size_t kSliceBytes = 1 << 20;
/// Kernels can use the hardware better than a probe does, and clocks vary.
static constexpr double kHeadroom = 1.25;
/// A thread's working set for measuring DRAM, as a multiple of all the caches that it can reach: in
/// a virtual machine one thread may have the whole of a cache that is reported as shared. The
/// second constant limits all threads' working sets together.
static constexpr double kDramMultiple = 8;
static constexpr double kMaxDramBytes = 1 << 30;

/// Repeats `slice`, which returns the work that it did, and gives the work per second.
static double measureRate(llvm::function_ref<double()> slice, Turn turn = kCoreTurn) {
  std::vector<double> rates;
  Clock::time_point start = Clock::now(), last = start;
  while (last - start < turn.time || rates.size() < kMinSlices) {
    double work = slice();
    Clock::time_point now = Clock::now();
    rates.push_back(work / std::max(Seconds(now - last).count(), 1e-9));
    last = now;
  }
  auto chosen = rates.begin() + static_cast<size_t>(turn.quantile * rates.size());
  std::nth_element(rates.begin(), chosen, rates.end());
  return *chosen;
}

static Rates measureTogether(int threads, llvm::function_ref<double(int)> measure) {
  std::vector<double> rates(threads);
  std::latch ready(threads);
  {
    // Use dedicated threads, since the thread pool may run two indices on one thread.
    std::vector<std::jthread> workers;
    for (int thread = 0; thread < threads; ++thread)
      workers.emplace_back([&, thread] {
        // Two threads that took turns on one core would each seem to have the memory alone.
        bindThread(thread, threads);
        // Spinning, since a thread that slept would start after the others had the memory alone.
        ready.count_down();
        while (!ready.try_wait())
          std::this_thread::yield();
        rates[thread] = measure(thread);
      });
  }
  return {std::accumulate(rates.begin(), rates.end(), 0.0), *llvm::max_element(rates)};
}

/// The rate of sweeping `set` over and over. Its first `warmBytes` are swept once beforehand.
static double measureSweeps(double (*probe)(std::byte *, size_t), std::span<std::byte> set,
                            size_t warmBytes, Turn turn) {
  size_t position = 0;
  auto slice = [&] {
    double work = 0;
    for (size_t swept = 0; swept < kSliceBytes;) {
      size_t bytes = std::min(kSliceBytes, set.size() - position);
      work += probe(set.data() + position, bytes);
      position = (position + bytes) % set.size();
      swept += bytes;
    }
    return work;
  };
  for (size_t swept = 0; swept < warmBytes; swept += kSliceBytes)
    slice();
  return measureRate(slice, turn);
}

namespace {

class Calibrator {
public:
  explicit Calibrator(Target target);

  DeviceDescription run();

private:
  /// What the caches nearer than `level` hold for each of `threads` threads.
  double getNearerBytes(size_t level, int threads) const;
  /// The bytes that each of `threads` threads sweeps so that `level` serves them.
  size_t getSetBytes(size_t level, int threads) const;
  void measureBandwidth(size_t level, int threads, std::byte *memory);
  void measureLevel(size_t level, std::byte *memory);
  void measureCores(std::byte *memory);

  DeviceDescription device;
  const Probes &probes;
  double lonePeak = 0;
};

} // namespace

/// The widest probes that both this machine and `target` allow.
static int getVectorBits(Target target) {
  cpu::Machine machine = cpu::Machine::forTarget(target);
  return machine.has("avx512f") ? 512 : machine.has("avx2") && machine.has("fma") ? 256 : 128;
}

Calibrator::Calibrator(Target target) : probes(getProbes(getVectorBits(target))) {
  device.name = target.str();
  device.product = getHostProduct();
  device.source = "measured on this machine";
  device.isCalibrated = true;
  device.target = target;
  device.units = numThreads();
  device.headroom = kHeadroom;
  for (const HostCache &cache : getHostCaches())
    device.memory.push_back(
        {.name = "l" + std::to_string(cache.level),
         .capacity = 1.0 * cache.bytes * std::min(cache.countCopies(), device.units),
         .isPrivate = cache.isPrivate});
  device.memory.push_back({.name = "dram"});
}

double Calibrator::getNearerBytes(size_t level, int threads) const {
  double bytes = 0;
  for (const HostCache &cache : getHostCaches().take_front(level))
    bytes += 1.0 * cache.bytes * std::min(cache.countCopies(), threads) / threads;
  return bytes;
}

size_t Calibrator::getSetBytes(size_t level, int threads) const {
  double nearer = getNearerBytes(level, threads), own = getNearerBytes(level + 1, threads) - nearer;
  // Use a working set only a little larger than the nearer caches, since a virtual machine may get
  // only a small part of the cache that it reports.
  double bytes = level == getHostCaches().size()
                     ? std::min(kDramMultiple * getNearerBytes(level, 1), kMaxDramBytes / threads)
                 : level == 0 ? own / 2
                              : std::min(3 * nearer, nearer + own / 2);
  return llvm::alignTo(static_cast<size_t>(bytes), Probes::kBlockBytes);
}

static void keepBest(double &best, double rate) { best = std::max(best, rate); }

void Calibrator::measureBandwidth(size_t level, int threads, std::byte *memory) {
  bool isDram = level == getHostCaches().size();
  size_t bytes = getSetBytes(level, threads);
  // Until the caches are full of this probe's lines, an update evicts clean ones and so writes
  // nothing back, which would make DRAM seem twice as fast.
  size_t warmBytes = std::min<double>(bytes, 2 * getNearerBytes(getHostCaches().size(), 1));
  for (auto [index, probe] : llvm::enumerate(probes.sweeps)) {
    Rates rates = measureTogether(threads, [&](int thread) {
      return measureSweeps(probe, {memory + thread * bytes, bytes}, warmBytes,
                           isDram ? kDramTurn : kCoreTurn);
    });
    // Some cores may be slowed by other work throughout. So the fastest thread gives the rate of
    // one thread, and also of every thread if each has a private cache.
    bool isUnshared = !isDram && getHostCaches()[level].countCopies() >= threads;
    keepBest(device.memory[level].unitBandwidth, rates.fastest);
    double total = isUnshared ? rates.fastest * threads : rates.total;
    keepBest(device.memory[level].bandwidth, total);
    if (index >= Probes::kFirstRead)
      keepBest(device.memory[level].readBandwidth, total);
  }
}

void Calibrator::measureLevel(size_t level, std::byte *memory) {
  measureBandwidth(level, 1, memory);
  if (device.units > 1)
    measureBandwidth(level, device.units, memory);
}

void Calibrator::measureCores(std::byte *memory) {
  keepBest(device.clockHz, measureRate(countClocks));
  keepBest(lonePeak, measureRate(probes.multiplyAddF32));
  for (auto [pipe, probe] :
       {std::pair(Pipe::F32, probes.multiplyAddF32), {Pipe::F64, probes.multiplyAddF64}})
    keepBest(device.peak[pipe],
             measureTogether(device.units, [&](int) { return measureRate(probe); }).total);
  for (size_t level = 0; level < getHostCaches().size(); ++level)
    measureLevel(level, memory);
}

DeviceDescription Calibrator::run() {
  size_t bytes = 0;
  for (size_t level = 0; level < device.memory.size(); ++level)
    bytes =
        std::max({bytes, getSetBytes(level, 1), getSetBytes(level, device.units) * device.units});
  // Whole huge pages, which are faster, and in which a kernel's buffers may lie.
  bytes = llvm::alignTo(bytes, kHugePageBytes);
  HostBuffer buffer(bytes + kHugePageBytes);
  std::byte *memory =
      buffer.data() + llvm::offsetToAlignedAddr(buffer.data(), llvm::Align(kHugePageBytes));
  // Pages that were never written all map to one page of zeros, which would stay in the cache.
  parallelFor(bytes / Probes::kBlockBytes, [&](int64_t begin, int64_t end, unsigned) {
    probes.sweeps.front()(memory + begin * Probes::kBlockBytes,
                          (end - begin) * Probes::kBlockBytes);
  });

  for (int round = 0; round < kRounds; ++round) {
    measureLevel(getHostCaches().size(), memory);
    for (Clock::time_point start = Clock::now(); Clock::now() - start < kRoundTime;)
      measureCores(memory);
  }
  device.loneSpeedup = std::max(1.0, lonePeak * device.units / device.peak[Pipe::F32]);
  device.launchSeconds = 1 / measureRate([&] {
                           parallelFor(device.units, [](int64_t, int64_t, unsigned) {});
                           return 1.0;
                         });
  return device;
}

DeviceDescription calibrateCpu(Target target) { return Calibrator(target).run(); }

std::string getCpuCalibrationKey(Target target) {
  std::string key = llvm::formatv("{0}; {1}; {2} bits; {3} threads", target.str(), getHostProduct(),
                                  getVectorBits(target), numThreads());
  for (const HostCache &cache : getHostCaches())
    key += llvm::formatv("; {0} x {1}", cache.countCopies(), cache.bytes);
  return key;
}

} // namespace ridge::autotune
