#include "autotune/report/rendering/StudyJson.h"

#include "autotune/report/analysis/FusionGain.h"
#include "autotune/report/analysis/Verdict.h"
#include "autotune/report/rendering/Json.h"

namespace ridge::report {

using autotune::RooflinePoint;
using llvm::json::OStream;

static void writeFigures(OStream &json, llvm::StringRef key, const Figures &figures) {
  json.attributeObject(key, [&] {
    for (const auto &[name, value] : figures)
      json.attribute(name, toJsonNumber(value));
  });
}

/// The point under the slope of each memory level whose traffic is known.
static void writeLevels(OStream &json, const Chart &chart, const Point &point) {
  json.attributeObject("levels", [&] {
    if (!chart.device)
      return;
    for (const autotune::MemoryLevel &level : llvm::reverse(chart.device->memory))
      if (std::optional<RooflinePoint> place = chart.place(point, level);
          place && point.bytesAt(level.name) > 0.0)
        writeFigures(json, level.name,
                     {{"intensity", place->intensity},
                      {"ridge", place->ridge},
                      {"attainable_flops", place->attainableFlops}});
  });
}

static void writePoint(OStream &json, const Chart &chart, const Point &point) {
  json.attribute("name", toJsonText(point.name));
  if (point.id)
    json.attribute("id", *point.id);
  if (!point.status.empty()) {
    json.attribute("status", point.status);
    json.attribute("reason", toJsonText(point.reason));
  }
  json.attribute("flops", toJsonNumber(point.flops));
  if (!point.flopsByType.empty())
    writeFigures(json, "flops_by_type", point.flopsByType);
  writeFigures(json, "bytes", point.bytes);
  json.attribute("intensity", toJsonNumber(point.intensity()));
  if (point.range)
    json.attribute("range", toJsonRange(*point.range));
  if (point.launches > 0) {
    json.attribute("launches", point.launches);
    json.attribute("total_s", toJsonNumber(point.totalSeconds()));
  }

  std::optional<RooflinePoint> place = chart.place(point);
  RooflinePoint roof = place.value_or(RooflinePoint{});
  std::optional<Verdict> verdict = Verdict::of(chart, point);
  auto ifPlaced = [&](llvm::StringRef key, llvm::json::Value value) {
    json.attribute(key, place ? value : nullptr);
  };
  json.attribute("pipe", toString(point.pipe));
  ifPlaced("ridge", toJsonNumber(roof.ridge));
  ifPlaced("peak_flops", toJsonNumber(roof.peakFlops));
  ifPlaced("attainable_flops", toJsonNumber(roof.attainableFlops));
  ifPlaced("limit", roof.side());
  ifPlaced("bound_s", toJsonNumber(roof.seconds));
  json.attribute("estimate_s", toJsonNumber(point.estimate));
  json.attribute("time_s", toJsonNumber(point.time));
  json.attribute("time_source", point.time ? toJsonText(point.timeSource) : nullptr);
  ifPlaced("share_of_roof", toJsonNumber(roof.seconds / point.seconds().value_or(NAN)));
  writeLevels(json, chart, point);
  json.attribute("verdict", verdict ? toJsonText(verdict->limit) : nullptr);
  json.attribute("ceiling",
                 verdict && !verdict->ceiling.empty() ? toJsonText(verdict->ceiling) : nullptr);
  json.attribute("advice", verdict ? toJsonText(verdict->advice) : nullptr);
  json.attribute("notes", llvm::json::Array(llvm::map_range(chart.getNotes(point), toJsonText)));
}

static void writeCost(OStream &json, llvm::StringRef key, const SequenceCost &cost) {
  json.attributeObject(key, [&] {
    json.attribute("launches", cost.launches);
    writeFigures(json, "bytes", {{"dram", cost.dramBytes}});
    json.attribute("bound_s", toJsonNumber(cost.roofSeconds));
    json.attribute("time_s", toJsonNumber(cost.seconds));
    json.attribute("time_source", cost.source);
  });
}

static void writeChart(OStream &json, const Chart &chart, bool hasFusion) {
  json.attributeArray("points", [&] {
    for (const Point &point : chart.points)
      json.object([&] { writePoint(json, chart, point); });
  });
  if (!hasFusion)
    return;
  json.attributeObject("fusion", [&] {
    FusionGain fusion = FusionGain::of(chart);
    json.attribute("launch_s", toJsonNumber(chart.device->launchSeconds));
    writeCost(json, "separate", fusion.separate);
    writeCost(json, "fused", fusion.fused);
    json.attribute("speedup", toJsonNumber(fusion.speedup()));
    json.attribute("winner", fusion.winner());
  });
}

static void writeSweep(OStream &json, const Sweep &sweep, bool hasFusion) {
  json.attribute("name", toJsonText(sweep.name));
  json.attributeArray("samples", [&] {
    for (const auto &[size, chart] : sweep.samples) {
      json.object([&] {
        json.attribute("size", size);
        writeChart(json, chart, hasFusion);
      });
    }
  });
  json.attributeArray("crossings", [&] {
    for (const Crossing &crossing : sweep.crossings) {
      json.object([&] {
        json.attribute("point", crossing.point);
        json.attribute("size", crossing.size);
        json.attribute("before", crossing.before);
        json.attribute("after", crossing.after);
      });
    }
  });
}

static void writeDevice(OStream &json, const Chart &chart) {
  json.attribute("device", chart.device ? toJsonText(chart.device->name) : nullptr);
  json.attribute("ceilings", chart.device ? toJsonText(describeOrigin(*chart.device)) : nullptr);
}

void writeStudy(OStream &json, const Study &study) {
  writeDevice(json, study.chart);
  writeChart(json, study.chart, study.hasFusion);
  if (!study.whatIfs.empty()) {
    json.attributeArray("what_if", [&] {
      for (const Chart &chart : study.whatIfs) {
        json.object([&] {
          json.attribute("name", toJsonText(chart.title));
          writeDevice(json, chart);
          writeChart(json, chart, study.hasFusion);
        });
      }
    });
  }
  if (study.sweep)
    json.attributeObject("sweep", [&] { writeSweep(json, *study.sweep, study.hasFusion); });
}

std::string toJson(const Study &study) {
  return writeJsonDocument([&](OStream &json) { writeStudy(json, study); });
}

} // namespace ridge::report
