#include "autotune/report/profiles/NcuProfile.h"

#include "autotune/device/Cards.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <set>

namespace ridge::report {

using autotune::DeviceDescription;
using autotune::Pipe;
using llvm::StringRef;
using Figure = std::optional<double>;

/// The FLOPs of one m16n8k16 instruction, the usual shape from sm_80 to sm_89.
static constexpr double kFlopsPerTensorInstruction = 4096;
static constexpr double kSectorBytes = 32;

/// A name may occur with several units, as a rate and as a percentage; an empty `unit` takes any.
static Figure findMetric(const NcuLaunch &launch, StringRef name, StringRef unit = {}) {
  for (const NcuMetric &metric : launch.metrics)
    if (name.equals_insensitive(metric.name) && (unit.empty() || metric.unit == unit))
      return metric.value;
  return std::nullopt;
}

/// A figure has several sources, which depend on the card and on the sections that were collected.
static Figure findFirst(llvm::ArrayRef<Figure> sources) {
  const Figure *found = llvm::find_if(sources, std::mem_fn(&Figure::has_value));
  return found == sources.end() ? std::nullopt : *found;
}

static Figure add(Figure a, Figure b) { return a && b ? Figure(*a + *b) : std::nullopt; }
static Figure multiply(Figure a, Figure b) { return a && b ? Figure(*a * *b) : std::nullopt; }
static Figure divide(Figure a, Figure b) { return a && b > 0.0 ? Figure(*a / *b) : std::nullopt; }

static Figure getSeconds(const NcuLaunch &launch) {
  return findFirst({findMetric(launch, "gpu__time_duration.sum", "s"),
                    findMetric(launch, "Duration", "s"),
                    divide(findMetric(launch, "sm__cycles_elapsed.avg"),
                           findMetric(launch, "sm__cycles_elapsed.avg.per_second", "hz"))});
}

static Figure getClockHz(const NcuLaunch &launch) {
  return findFirst({findMetric(launch, "smsp__cycles_elapsed.avg.per_second", "hz"),
                    findMetric(launch, "sm__cycles_elapsed.avg.per_second", "hz"),
                    findMetric(launch, "SM Frequency", "hz")});
}

static Figure getCycles(const NcuLaunch &launch) {
  return multiply(getSeconds(launch), getClockHz(launch));
}

/// The total of an SM's counter. The profiler's own roofline sections keep only its rate.
static Figure getCount(const NcuLaunch &launch, const std::string &counter) {
  if (Figure count = findMetric(launch, counter + ".sum"))
    return count;
  return multiply(findMetric(launch, counter + ".sum.per_cycle_elapsed"), getCycles(launch));
}

static Figure getDramBytes(const NcuLaunch &launch) {
  auto addBothWays = [&](const std::string &stem, StringRef unit) {
    return add(findMetric(launch, stem + "read.sum", unit),
               findMetric(launch, stem + "write.sum", unit));
  };
  Figure rate = findFirst({findMetric(launch, "dram__bytes.sum.per_second", "byte/s"),
                           findMetric(launch, "Memory Throughput", "byte/s")});
  return findFirst({findMetric(launch, "dram__bytes.sum", "byte"),
                    addBothWays("dram__bytes_", "byte"), addBothWays("dram__bytes_op_", "byte"),
                    multiply(addBothWays("dram__sectors_", "sector"), kSectorBytes),
                    multiply(rate, getSeconds(launch))});
}

/// `type` is the letter in the counters' names: d, f or h.
static Figure getOrdinaryFlops(const NcuLaunch &launch, char type) {
  double total = 0;
  for (StringRef op : {"add", "mul", "fma"}) {
    // A half-precision instruction works on two values.
    int weight = (op == "fma" ? 2 : 1) * (type == 'h' ? 2 : 1);
    std::string tail = llvm::formatv("__sass_thread_inst_executed_op_{0}{1}_pred_on", type, op);
    Figure flops = multiply(
        findFirst({getCount(launch, "sm" + tail), getCount(launch, "smsp" + tail)}), weight);
    // This metric is already weighted by FLOPs. The one of the same name with the prefix "sm" is
    // the card's peak.
    if (!flops)
      flops = multiply(findMetric(launch, "derived__smsp" + tail + "_x" + std::to_string(weight)),
                       getCycles(launch));
    if (!flops)
      return std::nullopt;
    total += *flops;
  }
  return total;
}

static Pipe getTensorPipe(StringRef source) {
  return llvm::StringSwitch<Pipe>(source)
      .Case("bf16", Pipe::TensorBF16)
      .Case("tf32", Pipe::TensorTF32)
      .Case("fp64", Pipe::TensorF64)
      .StartsWith("int", Pipe::TensorI8)
      .EndsWith("fp8", Pipe::TensorF8)
      .Case("fp4", Pipe::TensorF4)
      .Default(Pipe::TensorF16);
}

/// The FLOPs for each type of operand, by the counters whose names start with `prefix`. These
/// overlap: each type is counted whole, and again split by result type and by sparsity.
static std::map<std::string, double> countTensorFlops(const NcuLaunch &launch, StringRef prefix) {
  std::set<std::string> counters;
  for (const NcuMetric &metric : launch.metrics)
    if (StringRef(metric.name).starts_with_insensitive(prefix))
      counters.insert(StringRef(metric.name).split('.').first.lower());

  std::map<std::string, std::array<double, 4>> sumsBySplit;
  for (const std::string &counter : counters) {
    StringRef name = StringRef(counter).split("_src_").second;
    if (Figure count = getCount(launch, counter); count && !name.empty())
      sumsBySplit[name.split("_dst_").first.split("_sparsity_").first.str()]
                 [name.contains("_dst_") + 2 * name.contains("_sparsity_")] += *count;
  }
  std::map<std::string, double> flops;
  for (const auto &[source, sums] : sumsBySplit)
    flops[source] = *llvm::max_element(sums);
  return flops;
}

/// Adds the tensor cores' work to `work`, and returns it.
static Figure addTensorFlops(const NcuLaunch &launch, Point &point,
                             autotune::PerPipe<double> &work) {
  Figure total;
  std::set<std::string> sources;
  // The second family counts the same work again, for each kind of instruction.
  for (StringRef prefix : {"sm__ops_path_tensor_src_", "sm__ops_path_tensor_op_"}) {
    for (const auto &[source, flops] : countTensorFlops(launch, prefix)) {
      work[getTensorPipe(source)] += flops;
      total = total.value_or(0) + flops;
      sources.insert(source);
    }
    if (total > 0.0)
      return total;
  }
  if (total && !(sources.contains("fp16") && sources.contains("bf16")))
    point.notes.push_back("tensor work is counted only for " + llvm::join(sources, ", ") +
                          "; collect regex:sm__ops_path_tensor_src_.*");
  return total;
}

static void countFlops(const NcuLaunch &launch, Point &point, autotune::PerPipe<double> &work) {
  for (auto [name, letter, pipe] :
       {std::tuple("fp64", 'd', Pipe::F64), std::tuple("fp32", 'f', Pipe::F32),
        std::tuple("fp16", 'h', Pipe::F32)}) {
    Figure flops = getOrdinaryFlops(launch, letter);
    point.flopsByType.emplace_back(name, flops);
    work[pipe] += flops.value_or(0);
    if (!flops)
      point.notes.push_back(
          llvm::formatv("{0} work is unknown; collect "
                        "smsp__sass_thread_inst_executed_op_{1}{{add,mul,fma}_pred_on.sum",
                        name, letter));
  }

  Figure tensor = addTensorFlops(launch, point, work);
  Figure instructions = findMetric(launch, "sm__inst_executed_pipe_tensor.sum");
  if (!tensor && instructions &&
      (instructions == 0.0 || launch.computeCapability.empty() ||
       launch.computeCapability[0] == '8')) {
    tensor = work[Pipe::TensorF16] = *instructions * kFlopsPerTensorInstruction;
    if (tensor > 0.0)
      point.notes.emplace_back("tensor work is an estimate: each instruction is taken as m16n8k16");
  }
  point.flopsByType.emplace_back("tensor", tensor);
  if (!tensor)
    point.notes.emplace_back("tensor work is unknown; collect regex:sm__ops_path_tensor_src_.*");

  for (const auto &[name, flops] : point.flopsByType)
    if (flops)
      point.flops = point.flops.value_or(0) + *flops;
}

static Figure getL2Bytes(const NcuLaunch &launch) {
  return findFirst({findMetric(launch, "lts__t_bytes.sum", "byte"),
                    multiply(findMetric(launch, "lts__t_sectors.sum", "sector"), kSectorBytes)});
}

static Conditions getConditions(const NcuLaunch &launch) {
  auto getShare = [&](const std::string &stem, StringRef title) {
    std::string name = stem + ".avg.pct_of_peak_sustained_elapsed";
    return divide(findFirst({findMetric(launch, name, "%"), findMetric(launch, title, "%")}), 100);
  };
  Conditions conditions{.clockHz = getClockHz(launch).value_or(0),
                        .smShare = getShare("sm__throughput", "Compute (SM) Throughput"),
                        .memoryShare =
                            getShare("gpu__compute_memory_throughput", "Memory Throughput")};
  // A spreadsheet writes 8.0 as 8, and 8.6 as 8,6.
  StringRef text = launch.computeCapability;
  if (uint8_t major = 0; !text.consumeInteger(10, major))
    conditions.computeCapability =
        10 * major + (text.size() > 1 && llvm::isDigit(text[1]) ? text[1] - '0' : 0);
  return conditions;
}

/// Otherwise the advice would be to collect what the file already has.
static void noteStrangeUnits(const NcuLaunch &launch, Point &point) {
  for (const NcuMetric &metric : launch.metrics) {
    StringRef name = metric.name;
    bool isBytes =
        name.starts_with_insensitive("dram__bytes") && name.ends_with_insensitive(".sum");
    bool isTime = name.equals_insensitive("gpu__time_duration.sum") || name == "Duration";
    if ((isBytes && metric.unit != "byte") || (isTime && metric.unit != "s"))
      point.notes.push_back(llvm::formatv("{0} is left out, since its unit '{1}' is not one of {2}",
                                          name, metric.unit, isBytes ? "bytes" : "time"));
  }
}

Point toPoint(const NcuLaunch &launch) {
  Point point{.name = launch.kernel,
              .id = launch.id,
              .conditions = getConditions(launch),
              .bytes = {{"dram", getDramBytes(launch)},
                        {"l2", getL2Bytes(launch)},
                        {"l1", findMetric(launch, "l1tex__t_bytes.sum", "byte")}},
              .time = getSeconds(launch),
              .timeSource = "profiled"};
  noteStrangeUnits(launch, point);
  if (!point.time)
    point.notes.emplace_back("the time is unknown; collect gpu__time_duration.sum");
  if (!point.dramBytes())
    point.notes.emplace_back("DRAM traffic is unknown; collect dram__bytes.sum");
  autotune::PerPipe<double> work;
  countFlops(launch, point, work);
  for (Pipe pipe : autotune::kAllPipes)
    if (work[pipe] > work[point.pipe])
      point.pipe = pipe;
  return point;
}

/// The words that tell one model from another. Drivers often leave out that a card is an SXM one.
static std::set<std::string> getModelWords(StringRef name, bool keepsCapacity) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(name, words, " -");
  std::set<std::string> kept;
  for (StringRef word : words) {
    std::string lower = word.lower();
    if (lower != "nvidia" && lower != "geforce" && !lower.starts_with("sxm") &&
        !lower.starts_with("hbm") && (keepsCapacity || !lower.ends_with("gb")))
      kept.insert(lower);
  }
  return kept;
}

std::optional<DeviceDescription> findProfiledCard(const NcuLaunch &launch) {
  for (const std::string &name : autotune::getCardNames())
    if (getModelWords(name, true) == getModelWords(launch.card, name.ends_with("gb")))
      return autotune::findCard(name);
  return std::nullopt;
}

} // namespace ridge::report
