#include "autotune/report/ChartText.h"

#include "autotune/report/Plot.h"
#include "autotune/report/TextTable.h"
#include "autotune/report/Units.h"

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
  return {getLabel(index),
          shortenName(point.name),
          quantity(point.flops, "FLOP"),
          quantity(point.dramBytes(), "B"),
          formatNumber(point.intensity().value_or(NAN)),
          place ? formatNumber(place->ridge) : "-",
          place ? quantity(place->attainableFlops, "FLOP/s") : "-",
          place ? formatSeconds(place->seconds) : "-",
          quantity(seconds, "s"),
          point.secondsSource(),
          place && seconds ? formatPercent(place->seconds / *seconds) : "-",
          place ? chart.judge(point, *place).limit.str() : "-"};
}

/// Each piece of advice and each note once, after the labels of the points that it is about.
static std::string formatRemarks(const Chart &chart) {
  llvm::MapVector<std::string, llvm::SmallVector<std::string>, llvm::StringMap<unsigned>> remarks;
  for (auto [index, point] : llvm::enumerate(chart.points)) {
    if (std::optional<RooflinePoint> place = chart.place(point))
      remarks[chart.judge(point, *place).advice].push_back(getLabel(index));
    for (const std::string &note : point.notes)
      remarks[note].push_back(getLabel(index));
  }
  std::string text;
  for (const auto &[remark, labels] : remarks)
    text += llvm::formatv("  {0}: {1}\n",
                          labels.size() == chart.points.size() && labels.size() > 2
                              ? "all"
                              : llvm::join(labels, ", "),
                          remark);
  return text;
}

/// Empty if only DRAM's traffic is known.
static std::string formatIntensities(const Chart &chart) {
  llvm::SetVector<llvm::StringRef> boundaries;
  for (const Point &point : chart.points)
    for (const std::string &boundary : llvm::make_first_range(point.bytes))
      if (point.intensity(boundary))
        boundaries.insert(boundary);
  if (boundaries.size() < 2)
    return "";

  TextTable table = TextTable::withColumns({"<", "<FLOP/B at"});
  for (llvm::StringRef boundary : boundaries)
    table.addColumn(boundary.str());
  for (auto [index, point] : llvm::enumerate(chart.points)) {
    std::vector<std::string> row = {getLabel(index), shortenName(point.name)};
    for (llvm::StringRef boundary : boundaries)
      row.push_back(formatNumber(point.intensity(boundary).value_or(NAN)));
    table.addRow(std::move(row));
  }
  return table.render("  ") + "\n";
}

std::string formatChart(const Chart &chart) {
  TextTable table = TextTable::withColumns({"<", "<name", "work", "DRAM", "FLOP/B", "ridge", "roof",
                                            "at the roof", "time", "<", "of the roof", "<limit"});
  for (size_t index = 0; index < chart.points.size(); ++index)
    table.addRow(describePoint(chart, index));

  std::string text = "No ceilings: name the card with --device, or give --peak and --bandwidth.\n";
  if (chart.device)
    text = describeCeilings(*chart.device) + "\n\n" + plotAsText(chart);
  return text + "\n" + table.render("  ") + "\n" + formatIntensities(chart) + formatRemarks(chart);
}

} // namespace ridge::report
