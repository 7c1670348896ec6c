// A launch is placed on the chart when it is first seen, while its arrays and globals are as it
// finds them. A repeat costs a look-up, and a digest of its index arrays. The GIL guards all state.

#include "python/src/Recording.h"

#include "python/src/Array.h"
#include "python/src/Coverage.h"
#include "python/src/NativeWork.h"
#include "python/src/Placement.h"

#include "autotune/checking/KernelTraits.h"
#include "autotune/report/Units.h"
#include "autotune/report/analysis/TuningChart.h"
#include "autotune/report/rendering/StudyText.h"
#include "autotune/roofline/IndexArrays.h"
#include "autotune/search/Tuner.h"
#include "lib/compiler/Devices.h"
#include "lib/compiler/KernelModule.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <deque>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <set>

namespace ridge::python {

/// New indices cost an analysis, and on a GPU a look at them or a timing stalls the stream. So of
/// launches with equal sizes, only the first few get that, and then one in every doubling.
static constexpr int64_t kFirstLooks = 8;
static constexpr size_t kMaxSamples = 1000;
/// Launches that differ only in their indices share a point if their counts are this close.
static constexpr double kSameCounts = 0.02;

namespace {

struct Entry {
  report::Point point;
  std::string device;
  std::vector<double> samples;
  /// How many of its launches may have had other indices than those counted.
  int64_t unexamined = 0;
};

/// The launches of a kernel that differ at most in what their arrays hold.
struct Shape {
  int64_t launches = 0, analyses = 0;
  /// What the counts follow: the position of an argument, and an offset and a size in its span.
  std::set<std::tuple<size_t, uint64_t, uint64_t>> indexParts;
  std::map<uint64_t, Entry *> byDigest;
  Entry *latest = nullptr;
};

struct Recording {
  /// A kernel that the program defines again is still the same one.
  std::map<std::string, std::shared_ptr<KernelRecord>> kernels;
  std::deque<Entry> entries;
  std::map<std::string, autotune::DeviceDescription> devices;

  const autotune::DeviceDescription &describe(const std::string &name) {
    if (!devices.contains(name)) {
      std::optional<NativeWork> work(std::in_place);
      autotune::DeviceDescription description = tuner::describe(name);
      work.reset();
      devices.try_emplace(name, std::move(description));
    }
    return devices.at(name);
  }
};

/// Null unless the program is being recorded. It lasts as long as the process.
Recording *recording = nullptr;

} // namespace

class KernelRecord {
public:
  explicit KernelRecord(const Call &call) : signature(call.signature) {
    NativeWork work;
    KernelModule module(*call.function.parsed, call.signature, call.options);
    traits = tuner::KernelTraits::of(module, call.options.target);
  }

  Shape &findShape(const Call &call);
  /// The sizes and constants that tell this launch from the kernel's others.
  tuner::Config describe(const Call &call) const;

private:
  bool setsWork(size_t index) const {
    return !traits.isPlainData[index] && !isFloat(traits.parameters[index].type);
  }

  /// Its key holds the addresses of the functions in this, so they must not be reused.
  Signature signature;
  tuner::KernelTraits traits;
  std::map<llvm::SmallVector<uint64_t, 32>, Shape> shapes;
};

Shape &KernelRecord::findShape(const Call &call) {
  llvm::SmallVector<uint64_t, 32> key(call.grid.size.begin(), call.grid.size.end());
  llvm::append_values(key, call.options.numWarps, call.options.numStages);
  for (auto [index, argument] : llvm::enumerate(call.arguments)) {
    if (traits.parameters[index].isPointer)
      llvm::append_values(key, argument.end - argument.begin, isMeta(argument),
                          llvm::find_if(call.arguments, [&](const Argument &other) {
                            return other.begin == argument.begin;
                          }) - call.arguments.begin());
    else if (setsWork(index))
      key.push_back(argument.bits);
  }
  return shapes[key];
}

tuner::Config KernelRecord::describe(const Call &call) const {
  tuner::Config values;
  size_t index = 0;
  for (auto [parameter, spec] : llvm::zip(call.function.parsed->parameters(), signature)) {
    if (!spec.isPassedAtLaunch()) {
      values.set(parameter.name, spec.constant);
      continue;
    }
    if (!traits.parameters[index].isPointer && setsWork(index))
      values.set(parameter.name,
                 {llvm::SignExtend64(call.arguments[index].bits, 8 * byteWidth(spec.type))});
    ++index;
  }
  return values;
}

static uint64_t digestIndices(const Shape &shape, const Call &call) {
  llvm::hash_code digest = 0;
  std::vector<uint8_t> copy;
  for (auto [index, offset, size] : shape.indexParts) {
    uint64_t address = call.arguments[index].begin + offset;
    llvm::ArrayRef bytes(reinterpret_cast<const uint8_t *>(address), size);
    if (!call.device->usesHostMemory()) {
      copy.resize(bytes.size());
      call.device->read(address, copy.data(), copy.size());
      bytes = copy;
    }
    digest = llvm::hash_combine(digest, llvm::xxh3_64bits(bytes));
  }
  return digest;
}

/// A launch that the device could not run gets a point with no figures, and the reason.
static Entry analyse(const KernelRecord &record, Shape &shape, const Call &call) {
  Entry entry{.device = getModelledDevice(call)};
  const autotune::DeviceDescription &device = recording->describe(entry.device);
  tuner::Job job{.kernel = call.function.parsed, .problem = record.describe(call)};
  job.candidates.push_back({{}, toTunerCall(call)});
  job.indexArrays = readIndexArrays(call);
  entry.point = {.name = job.kernel->name(), .bytes = {{"dram", std::nullopt}}};
  try {
    NativeWork work;
    tuner::Tuning tuning = tuner::tune(
        job, nullptr, device, {.caches = autotune::CacheState::Cold, .assemblesShortlist = false});
    if (tuning.best)
      entry.point = report::describeWinner(tuning, device);
    else
      entry.point.notes = {job.problem.str(), "it cannot run there: " + tuning.outcomes[0].reason};
  } catch (const Error &error) {
    entry.point.notes = {job.problem.str(), error.what()};
  }
  for (auto [index, argument] : llvm::enumerate(call.arguments))
    for (ByteRange part : job.indexArrays->listCopied({argument.begin, argument.end}))
      shape.indexParts.emplace(index, part.begin - argument.begin, part.size());
  return entry;
}

static bool haveSameCounts(const report::Point &a, const report::Point &b) {
  auto isClose = [](std::optional<double> x, std::optional<double> y) {
    return std::abs(x.value_or(0) - y.value_or(0)) <= kSameCounts * y.value_or(0);
  };
  return isClose(a.flops, b.flops) && isClose(a.dramBytes(), b.dramBytes()) &&
         isClose(a.bytesAt("requested"), b.bytesAt("requested"));
}

static Entry &addEntry(const KernelRecord &record, Shape &shape, const Call &call) {
  Entry fresh = analyse(record, shape, call);
  ++shape.analyses;
  for (Entry *known : llvm::make_second_range(shape.byDigest))
    if (haveSameCounts(fresh.point, known->point))
      return *known;
  return recording->entries.emplace_back(std::move(fresh));
}

bool isRecording() { return recording != nullptr; }

void recordLaunch(std::shared_ptr<KernelRecord> &record, const Call &call, Executable &executable) {
  if (!record) {
    std::string key = call.function.parsed->fingerprint() + toText(call.getKey()).str();
    auto fresh = std::make_shared<KernelRecord>(call);
    record = recording->kernels.try_emplace(key, std::move(fresh)).first->second;
  }
  Shape &shape = record->findShape(call);
  bool isDue = llvm::isPowerOf2_64(++shape.launches);
  bool mayWait = call.device->usesHostMemory() ||
                 ((isDue || shape.launches <= kFirstLooks) && !isCaptured(call));

  Entry *entry = nullptr;
  if (mayWait || shape.indexParts.empty())
    if (auto found = shape.byDigest.find(digestIndices(shape, call)); found != shape.byDigest.end())
      entry = found->second;
  if (!entry && (!shape.latest || (mayWait && (isDue || shape.analyses < kFirstLooks)))) {
    entry = &addEntry(*record, shape, call);
    shape.byDigest[digestIndices(shape, call)] = entry;
  } else if (!entry) {
    entry = shape.latest;
    ++entry->unexamined;
  }
  shape.latest = entry;
  ++entry->point.launches;
  if (hasMeta(call.arguments))
    return;

  bool isTimed = mayWait && call.device->hasMeaningfulTimes() &&
                 entry->device == call.device->name() && entry->samples.size() < kMaxSamples;
  auto arguments = call.device->checksAccesses() ? call.arguments : call.getUncheckedArguments();
  Launch launch = {call.grid, arguments, call.stream};
  std::optional<NativeWork> work(std::in_place);
  if (!isTimed)
    return executable.launch(launch);
  double seconds = executable.time(launch);
  work.reset();
  entry->samples.push_back(seconds);
}

static report::Point finish(const Entry &entry, const autotune::DeviceDescription &device) {
  report::Point point = entry.point;
  if (!entry.samples.empty()) {
    point.time = tuner::Timing::of(entry.samples).median;
    point.timeSource = "measured";
    report::explainExcess(point, device, /*hasColdCaches=*/device.isGpu());
  }
  if (entry.unexamined > 0)
    point.notes.push_back(llvm::formatv("the index arrays of {0} of its launches were not "
                                        "followed, and are taken to be like those before them",
                                        entry.unexamined));
  return point;
}

/// A chart has one device: that with the most launches.
static std::map<std::string, std::string> renderRecording() {
  std::map<std::string, int64_t> launches;
  for (const Entry &entry : recording->entries)
    launches[entry.device] += entry.point.launches;
  std::string name = launches.empty() ? getDefaultDeviceName()
                                      : llvm::max_element(launches, llvm::less_second())->first;

  report::Chart chart{"The program's launches", recording->describe(name)};
  for (const Entry &entry : recording->entries)
    if (entry.device == name)
      chart.points.push_back(finish(entry, *chart.device));
  std::ranges::stable_sort(chart.points, std::greater(), &report::Point::totalSeconds);

  std::map<std::string, std::string> forms = render({chart});
  if (size_t count = chart.points.size(); count > report::kNumLetters) {
    chart.points.resize(report::kNumLetters);
    forms["text"] =
        llvm::formatv("{0}These {1} take the most time; the file has all {2}.\n",
                      report::formatStudy({std::move(chart)}), report::kNumLetters, count);
  }
  for (const auto &[other, count] : launches)
    if (other != name)
      forms["text"] += llvm::formatv("Left out: {0} on {1}.\n",
                                     report::formatCount(count, "launch", "launches"), other);
  return forms;
}

void bindRecording(nb::module_ &module) {
  module.def("start_recording", [] { recording = recording ? recording : new Recording; });
  module.def("render_recording", [] {
    if (!recording)
      throw nb::value_error("no recording has been started");
    return renderRecording();
  });
}

} // namespace ridge::python
