#include "autotune/report/rendering/ChartText.h"

#include "autotune/report/Units.h"
#include "autotune/report/analysis/Verdict.h"
#include "autotune/report/rendering/Plot.h"
#include "autotune/report/rendering/TextTable.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::RooflinePoint;

static std::vector<std::string> describePoint(const Chart &chart, size_t index) {
  const Point &point = chart.points[index];
  auto quantity = [](std::optional<double> value, const char *unit) {
    return formatQuantity(value.value_or(NAN), unit);
  };
  std::optional<RooflinePoint> place = chart.place(point);
  std::optional<double> seconds = point.seconds();
  std::optional<Verdict> verdict = Verdict::of(chart, point);
  const char *unplaced = chart.device ? "-" : "";
  return {getLabel(index),
          shortenName(point.name),
          quantity(point.flops, "FLOP"),
          quantity(point.dramBytes(), "B"),
          formatNumber(point.intensity().value_or(NAN)),
          place ? formatNumber(place->ridge) : unplaced,
          place ? quantity(place->attainableFlops, "FLOP/s") : unplaced,
          place ? formatSeconds(place->seconds) : unplaced,
          quantity(seconds, "s"),
          point.secondsSource(),
          place && seconds ? formatPercent(place->seconds / *seconds) : unplaced,
          verdict ? verdict->limit.str() : "-",
          point.launches > 0 ? std::to_string(point.launches) : "",
          point.launches > 0 ? formatSeconds(point.totalSeconds()) : ""};
}

/// "a, b, d to h", or the start of that and "and 40 more".
static std::string listLabels(llvm::ArrayRef<size_t> indices) {
  static constexpr size_t kMostParts = 12;
  std::vector<std::string> parts;
  while (!indices.empty() && parts.size() < kMostParts) {
    size_t run = 1;
    while (run < indices.size() && indices[run] == indices[0] + run)
      ++run;
    run = run < 4 ? 1 : run;
    parts.push_back(getLabel(indices[0]) + (run > 1 ? " to " + getLabel(indices[run - 1]) : ""));
    indices = indices.drop_front(run);
  }
  return llvm::join(parts, ", ") +
         (indices.empty() ? "" : " and " + std::to_string(indices.size()) + " more");
}

/// Each remark once, after the labels of the points that it is about.
static std::string
formatRemarks(const Chart &chart, llvm::StringRef heading,
              llvm::function_ref<std::vector<std::string>(const Point &)> getRemarks) {
  llvm::MapVector<std::string, std::vector<size_t>, llvm::StringMap<unsigned>> remarks;
  for (auto [index, point] : llvm::enumerate(chart.points))
    for (const std::string &remark : getRemarks(point))
      remarks[remark].push_back(index);
  std::string text = remarks.empty() ? "" : "\n" + heading.str() + "\n";
  // Those about one point come first, and so stay in the order of the table.
  auto sorted = remarks.takeVector();
  std::ranges::stable_partition(sorted, [](const auto &entry) { return entry.second.size() == 1; });
  for (const auto &[remark, indices] : sorted)
    text += llvm::formatv("  {0}: {1}\n", listLabels(indices), makePrintable(remark));
  return text;
}

/// Empty if only DRAM's traffic is known.
static std::string formatIntensities(const Chart &chart) {
  llvm::SetVector<llvm::StringRef> boundaries;
  for (const Point &point : chart.points)
    for (const std::string &boundary : llvm::make_first_range(point.bytes))
      if (point.intensity(boundary) > 0.0)
        boundaries.insert(boundary);
  if (boundaries.size() < 2)
    return "";

  std::vector<std::string> titles = {"<", "<FLOP/B at"};
  llvm::append_range(titles, llvm::map_range(boundaries, std::mem_fn(&llvm::StringRef::str)));
  TextTable table(titles);
  for (auto [index, point] : llvm::enumerate(chart.points)) {
    std::vector<std::string> row = {getLabel(index), shortenName(point.name)};
    for (llvm::StringRef boundary : boundaries)
      row.push_back(formatNumber(point.intensity(boundary).value_or(NAN)));
    table.addRow(row);
  }
  return "\n" + table.render("  ");
}

std::string formatChart(const Chart &chart) {
  auto ifRoofed = [&](const char *title) { return chart.device ? title : ""; };
  bool isProgram = !chart.points.empty() && chart.points.front().launches > 0;
  TextTable table({"<", "<name", "work", "DRAM", "FLOP/B", ifRoofed("ridge"), ifRoofed("roof"),
                   ifRoofed("at the roof"), "time", "<", ifRoofed("of the roof"), "<verdict",
                   isProgram ? "launches" : "", isProgram ? "in all" : ""});
  for (size_t index = 0; index < chart.points.size(); ++index)
    table.addRow(describePoint(chart, index));

  std::string text = "The profile names no card that is built in. For a roof, give --device, or "
                     "--peak and --bandwidth.\n";
  if (chart.device)
    text = describeCeilings(*chart.device) + "\n\n" + plotAsText(chart);
  auto getAdvice = [&](const Point &point) {
    std::optional<Verdict> verdict = Verdict::of(chart, point);
    return verdict ? std::vector{verdict->advice} : std::vector<std::string>();
  };
  auto getCeiling = [&](const Point &point) {
    std::optional<Verdict> verdict = Verdict::of(chart, point);
    return verdict && !verdict->ceiling.empty() ? std::vector{verdict->ceiling}
                                                : std::vector<std::string>();
  };
  return text + "\n" + table.render("  ") + formatIntensities(chart) +
         formatRemarks(chart, "Verdicts rest on", getCeiling) +
         formatRemarks(chart, "Next to try", getAdvice) +
         formatRemarks(chart, "Notes", [&](const Point &point) { return chart.getNotes(point); });
}

std::string formatVerdict(const Chart &chart) {
  std::optional<Verdict> verdict = Verdict::of(chart, chart.points.front());
  if (!verdict || chart.points.front().range || chart.place(chart.points.front())->seconds == 0)
    return "";
  return llvm::formatv("It is {0} bound. It reaches {1} of {2}.\nNext: {3}.\n", verdict->limit,
                       formatPercent(verdict->share), verdict->ceiling,
                       makePrintable(verdict->advice));
}

} // namespace ridge::report
