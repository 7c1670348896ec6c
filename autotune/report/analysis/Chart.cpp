#include "autotune/report/analysis/Chart.h"

#include "autotune/report/Units.h"
#include "autotune/report/analysis/WhatIf.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

namespace ridge::report {

using autotune::DeviceDescription;
using autotune::RooflinePoint;

std::optional<double> Point::bytesAt(llvm::StringRef boundary) const {
  auto found = llvm::find_if(bytes, [&](const auto &entry) { return entry.first == boundary; });
  return found == bytes.end() ? std::nullopt : found->second;
}

std::optional<double> Point::intensity(llvm::StringRef boundary) const {
  std::optional<double> moved = bytesAt(boundary);
  return flops && moved ? std::optional(*flops / *moved) : std::nullopt;
}

autotune::Pipe Chart::getPipe(const Point &point) const {
  autotune::Pipe pipe = device->resolve(point.pipe);
  return device->peak[pipe] > 0 ? pipe : autotune::Pipe::F32;
}

std::optional<RooflinePoint> Chart::place(const Point &point) const {
  return device ? place(point, device->dram()) : std::nullopt;
}

std::optional<RooflinePoint> Chart::place(const Point &point,
                                          const autotune::MemoryLevel &level) const {
  std::optional<double> bytes = point.bytesAt(level.name);
  if (!point.flops || !bytes)
    return std::nullopt;
  return autotune::placeOnRoofline(*point.flops, *bytes, device->peak[getPipe(point)],
                                   level.bandwidth);
}

/// Says where a profiled time and the GPU's ceilings do not belong together.
static std::optional<std::string> findMismatch(const Conditions &profiled,
                                               const DeviceDescription &gpu) {
  static constexpr double kLeastClockShare = 0.85;
  if (profiled.computeCapability > 0 && profiled.computeCapability != gpu.target.computeCapability)
    return llvm::formatv("it was profiled on sm_{0}, but these ceilings belong to {1}",
                         profiled.computeCapability, gpu.target.str());
  if (profiled.clockHz > 0 && profiled.clockHz < kLeastClockShare * gpu.clockHz)
    return llvm::formatv("it was profiled well below the {0} that the peaks assume, which widens "
                         "the gap; 'ncu --clock-control none' frees the clock",
                         formatQuantity(gpu.clockHz, "Hz"));
  return std::nullopt;
}

/// Explains a gap to the DRAM roof that a read-only kernel cannot close. A core's read bandwidth is
/// limited by its outstanding misses, but write-backs are not, so the in-place updates that set the
/// ceiling may move twice as many bytes.
static std::optional<std::string> compareWithReads(double rate, const autotune::MemoryLevel &dram) {
  static constexpr double kNotableShare = 0.8, kLeastShare = 0.5;
  double reads = dram.readBandwidth;
  if (reads == 0 || std::max(reads, rate) > kNotableShare * dram.bandwidth ||
      rate < kLeastShare * reads)
    return std::nullopt;
  return llvm::formatv("it moves {0} of the {1} that plain reads attain; DRAM's ceiling is for "
                       "updates in place",
                       formatPercent(rate / reads), formatQuantity(reads, "B/s"));
}

std::vector<std::string> Chart::getNotes(const Point &point) const {
  // A card may run above the clock of its datasheet.
  static constexpr double kMostExcess = 1.2;
  std::vector<std::string> notes = point.notes;
  if (device && device->isGpu() && point.time)
    if (std::optional<std::string> mismatch = findMismatch(point.conditions, *device))
      notes.push_back(*mismatch);

  if (device && device->isGpu() && point.pipe != autotune::Pipe::TensorF16Acc16 &&
      getPipe(point) != point.pipe && describeOrigin(*device) != "hypothetical")
    notes.push_back(llvm::formatv("the device has no {0}, so it stands under the peak of {1}",
                                  toString(point.pipe), toString(getPipe(point))));

  // Without a FLOP count, the traffic still shows how near the launch is to the bandwidth ceiling.
  if (point.flops.value_or(0) == 0 && point.dramBytes() > 0.0 && point.seconds() > 0.0) {
    double rate = *point.dramBytes() / *point.seconds();
    std::string note =
        llvm::formatv("it moves {0} ({1})", formatQuantity(rate, "B/s"), point.secondsSource());
    if (device)
      note += ", which is " + formatPercent(rate / device->dram().bandwidth) + " of DRAM's ceiling";
    notes.push_back(note);
  }
  if (std::optional<RooflinePoint> roof = place(point); roof && roof->seconds > 0) {
    if (!roof->isComputeBound && point.time > 0.0)
      if (std::optional<std::string> note =
              compareWithReads(*point.dramBytes() / *point.time, device->dram()))
        notes.push_back(*note);
    if (point.id && point.time > 0.0 && *point.time * kMostExcess < roof->seconds)
      notes.emplace_back("it lies above its roof, so these are hardly the ceilings of its card");
    if (roof->intensity == 0)
      notes.emplace_back("no FLOPs are counted, so it is drawn at the left, with its gap to the "
                         "slope");
    else if (std::isinf(roof->intensity))
      notes.emplace_back("it has no DRAM traffic, so it is drawn at the right");
  }
  return notes;
}

std::string getLabel(size_t index) {
  return index < kNumLetters ? std::string(1, static_cast<char>('a' + index))
                             : std::to_string(index + 1);
}

std::string makePrintable(llvm::StringRef text) {
  std::string printable = llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
  std::ranges::replace_if(printable, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return printable;
}

std::string findCacheHolding(const DeviceDescription &device, double bytes) {
  for (const autotune::MemoryLevel &level : device.memory)
    if (!level.isPrivate && bytes <= level.capacity)
      return llvm::StringRef(level.name).upper();
  return "";
}

std::string dropNamespaces(llvm::StringRef name) {
  static const llvm::Regex kNamespaces(
      R"(^(void )?(([A-Za-z0-9_]+|<?unnamed>|\(anonymous namespace\))::)*)");
  std::string rest = kNamespaces.sub("", name);
  return rest.empty() ? name.str() : rest;
}

std::string shortenName(llvm::StringRef name) {
  static constexpr size_t kMaxLength = 40;
  std::string text = name.size() > kMaxLength ? dropNamespaces(name) : name.str();
  return makePrintable(text.size() > kMaxLength ? text.substr(0, kMaxLength - 3) + "..." : text);
}

std::string describeCeilings(const DeviceDescription &device) {
  std::string product = device.product.empty() ? "" : " (" + device.product + ")";
  return makePrintable(device.name + product + ": " + describeOrigin(device).str() + " ceilings");
}

} // namespace ridge::report
