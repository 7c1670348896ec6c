#include "autotune/report/rendering/StudyText.h"

#include "autotune/report/Units.h"
#include "autotune/report/analysis/FusionGain.h"
#include "autotune/report/rendering/ChartText.h"
#include "autotune/report/rendering/TextTable.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::RooflinePoint;
using llvm::formatv;
using llvm::StringRef;

static std::string formatRatio(double ratio) {
  return std::isfinite(ratio) ? formatNumber(ratio) + "x" : "-";
}

static StringRef getSide(const std::optional<RooflinePoint> &place) {
  return place ? place->side() : "-";
}

static std::string formatFusion(const Chart &chart) {
  FusionGain fusion = FusionGain::of(chart);
  TextTable table({"<", "launches", "DRAM", "at the roof", "time", "<"});
  for (const auto &[name, cost] : {std::pair("separate", fusion.separate), {"fused", fusion.fused}})
    table.addRow({name, std::to_string(cost.launches), formatQuantity(cost.dramBytes, "B"),
                  formatSeconds(cost.roofSeconds), formatSeconds(cost.seconds), cost.source});
  return formatv("\nFusion, with {0} for each launch\n{1}  {2}\n",
                 formatSeconds(chart.device->launchSeconds), table.render("  "), fusion.describe());
}

static std::string formatWhatIfs(const Study &study) {
  TextTable table(
      {"<", "<name", "<on", "ridge", "roof", "at the roof", "gain", "predicted", "gain", "<limit"});
  for (auto [index, original] : llvm::enumerate(study.chart.points)) {
    std::optional<RooflinePoint> before = study.chart.place(original);
    for (const Chart &chart : study.whatIfs) {
      const Point &point = chart.points[index];
      std::optional<RooflinePoint> place = chart.place(point);
      if (!place || !before)
        continue;
      double estimate = point.estimate.value_or(NAN);
      table.addRow({getLabel(index), shortenName(point.name), chart.title,
                    formatNumber(place->ridge), formatQuantity(place->attainableFlops, "FLOP/s"),
                    formatSeconds(place->seconds), formatRatio(before->seconds / place->seconds),
                    formatSeconds(estimate),
                    formatRatio(original.estimate.value_or(NAN) / estimate), getSide(place).str()});
    }
  }
  std::string winners;
  if (study.hasFusion)
    for (const Chart &chart : study.whatIfs)
      winners += formatv("  With {0}: {1}\n", chart.title, FusionGain::of(chart).describe());
  return "\nWhat if\n" + table.render("  ") + winners;
}

static std::string formatPointSweep(const Sweep &sweep) {
  TextTable table(
      {"<", "<name", sweep.name, "FLOP/B", "roof", "at the roof", "time", "<", "<limit"});
  for (size_t index = 0; index < sweep.samples.front().second.points.size(); ++index) {
    for (const auto &[size, chart] : sweep.samples) {
      const Point &point = chart.points[index];
      if (std::optional<RooflinePoint> place = chart.place(point))
        table.addRow({getLabel(index), shortenName(point.name), std::to_string(size),
                      formatNumber(place->intensity),
                      formatQuantity(place->attainableFlops, "FLOP/s"),
                      formatSeconds(place->seconds), formatSeconds(point.seconds().value_or(NAN)),
                      point.secondsSource(), getSide(place).str()});
    }
  }
  return table.render("  ");
}

static std::string formatFusionSweep(const Sweep &sweep) {
  TextTable table({sweep.name, "separate", "<", "fused", "<", "gain", "<winner"});
  for (const auto &[size, chart] : sweep.samples) {
    FusionGain fusion = FusionGain::of(chart);
    table.addRow({std::to_string(size), formatSeconds(fusion.separate.seconds),
                  fusion.separate.source, formatSeconds(fusion.fused.seconds), fusion.fused.source,
                  formatRatio(fusion.speedup()), fusion.winner().str()});
  }
  return table.render("  ");
}

std::vector<std::string> describeCrossings(const Study &study) {
  const Sweep &sweep = *study.sweep;
  const Chart &first = sweep.samples.front().second;
  std::vector<std::string> sentences;
  auto describe = [&](std::optional<size_t> point, StringRef start, auto phrase) {
    std::string text = phrase(start);
    bool crosses = false;
    for (const Crossing &crossing : sweep.crossings) {
      if (crossing.point != point)
        continue;
      text += formatv("{0}, then {1} from {2}={3}", crosses ? "" : " at first",
                      phrase(crossing.after), sweep.name, crossing.size);
      crosses = true;
    }
    return text + (crosses ? "." : " throughout.");
  };
  for (auto [index, point] : llvm::enumerate(first.points))
    if (std::optional<RooflinePoint> place = first.place(point))
      sentences.push_back(
          "The limit of " + shortenName(point.name) + " is " +
          describe(index, getSide(place), [](StringRef side) { return side.str(); }));
  if (study.hasFusion)
    sentences.push_back("Fusion " +
                        describe(std::nullopt, FusionGain::of(first).winner(), [](StringRef side) {
                          return std::string(side == "fused" ? "wins" : "loses");
                        }));
  return sentences;
}

static std::string formatSweep(const Study &study) {
  const Sweep &sweep = *study.sweep;
  std::string text = formatv("\nAs {0} grows\n{1}\n", sweep.name,
                             study.hasFusion ? formatFusionSweep(sweep) : formatPointSweep(sweep));
  for (const std::string &sentence : describeCrossings(study))
    text += "  " + sentence + "\n";
  return text;
}

std::string formatStudy(const Study &study) {
  std::string text = formatChart(study.chart);
  if (study.hasFusion)
    text += formatFusion(study.chart);
  if (!study.whatIfs.empty())
    text += formatWhatIfs(study);
  if (study.sweep)
    text += formatSweep(study);
  return text;
}

} // namespace ridge::report
