#include "autotune/report/ChartText.h"

#include "autotune/report/Json.h"
#include "autotune/report/Plot.h"
#include "autotune/report/TextTable.h"
#include "autotune/report/Units.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::RooflinePoint;
using llvm::json::OStream;

static std::optional<double> getIntensity(const Point &point) {
  if (!point.flops || !point.dramBytes())
    return std::nullopt;
  return *point.flops / *point.dramBytes();
}

static std::vector<std::string> describePoint(const Chart &chart, size_t index) {
  const Point &point = chart.points[index];
  auto quantity = [](std::optional<double> value, const char *unit) {
    return formatQuantity(value.value_or(NAN), unit);
  };
  std::optional<RooflinePoint> place = chart.place(point);
  std::optional<double> seconds = point.time ? point.time : point.estimate;
  return {getLabel(index),
          shortenName(point.name),
          quantity(point.flops, "FLOP"),
          quantity(point.dramBytes(), "B"),
          formatNumber(getIntensity(point).value_or(NAN)),
          place ? formatNumber(place->ridge) : "-",
          place ? quantity(place->attainableFlops, "FLOP/s") : "-",
          place ? formatSeconds(place->seconds) : "-",
          quantity(seconds, "s"),
          point.time ? point.timeSource
          : seconds  ? "predicted"
                     : "",
          place && seconds ? formatPercent(place->seconds / *seconds) : "-",
          place ? chart.judge(point, *place).limit.str() : "-"};
}

/// Each piece of advice and each note once, after the labels of the points that it is about.
static std::string formatRemarks(const Chart &chart) {
  llvm::MapVector<llvm::StringRef, llvm::SmallVector<std::string>> remarks;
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

std::string formatChart(const Chart &chart) {
  TextTable table;
  for (llvm::StringRef title : {"", "name", "work", "DRAM", "FLOP/B", "ridge", "roof",
                                "at the roof", "time", "", "of the roof", "limit"})
    table.addColumn(title.str(), llvm::is_contained({"", "name", "limit"}, title)
                                     ? TextTable::Align::Left
                                     : TextTable::Align::Right);
  for (size_t index = 0; index < chart.points.size(); ++index)
    table.addRow(describePoint(chart, index));

  std::string text = "No ceilings: name the card with --device, or give --peak and --bandwidth.\n";
  if (chart.device)
    text = describeCeilings(*chart.device) + "\n\n" + plotAsText(chart);
  return text + "\n" + table.render("  ") + "\n" + formatRemarks(chart);
}

static void writeFigures(OStream &json, llvm::StringRef key, const Figures &figures) {
  json.attributeObject(key, [&] {
    for (const auto &[name, value] : figures)
      json.attribute(name, toJsonNumber(value));
  });
}

void writePointJson(OStream &json, const Chart &chart, const Point &point) {
  json.attribute("name", toJsonText(point.name));
  if (point.id)
    json.attribute("id", *point.id);
  json.attribute("flops", toJsonNumber(point.flops));
  if (!point.flopsByType.empty())
    writeFigures(json, "flops_by_type", point.flopsByType);
  writeFigures(json, "bytes", point.bytes);
  json.attribute("intensity", toJsonNumber(getIntensity(point)));

  std::optional<RooflinePoint> place = chart.place(point);
  RooflinePoint roof = place.value_or(RooflinePoint{});
  Verdict verdict = place ? chart.judge(point, roof) : Verdict{};
  auto ifPlaced = [&](llvm::StringRef key, llvm::json::Value value) {
    json.attribute(key, place ? value : nullptr);
  };
  json.attribute("pipe", toString(point.pipe));
  ifPlaced("ridge", toJsonNumber(roof.ridge));
  ifPlaced("peak_flops", toJsonNumber(roof.peakFlops));
  ifPlaced("attainable_flops", toJsonNumber(roof.attainableFlops));
  ifPlaced("limit", roof.isComputeBound ? "compute" : "memory");
  ifPlaced("bound_s", toJsonNumber(roof.seconds));
  json.attribute("estimate_s", toJsonNumber(point.estimate));
  json.attribute("time_s", toJsonNumber(point.time));
  json.attribute("time_source", point.time ? toJsonText(point.timeSource) : nullptr);
  ifPlaced("verdict", verdict.limit);
  ifPlaced("advice", verdict.advice);
  json.attribute("notes", llvm::json::Array(llvm::map_range(point.notes, toJsonText)));
}

std::string toJson(const Chart &chart) {
  return writeJsonDocument([&](OStream &json) {
    json.attribute("device", chart.device ? toJsonText(chart.device->name) : nullptr);
    json.attributeArray("points", [&] {
      for (const Point &point : chart.points)
        json.object([&] { writePointJson(json, chart, point); });
    });
  });
}

} // namespace ridge::report
