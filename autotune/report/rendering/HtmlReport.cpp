#include "autotune/report/rendering/HtmlReport.h"

#include "autotune/device/Catalogue.h"
#include "autotune/report/analysis/FusionGain.h"
#include "autotune/report/analysis/TuningChart.h"
#include "autotune/report/rendering/Json.h"
#include "autotune/report/rendering/StudyJson.h"
#include "autotune/report/rendering/StudyText.h"

#include <map>

namespace ridge::report {

using autotune::DeviceDescription;
using llvm::json::OStream;

/// page/report.html with its style sheet and scripts put in.
static constexpr llvm::StringLiteral kPage =
#include "autotune/report/rendering/Page.inc"
    ;

static void writePreset(OStream &json, const DeviceDescription &device, llvm::StringRef origin) {
  json.attribute("name", toJsonText(device.name));
  json.attribute("product", toJsonText(device.product));
  json.attribute("ceilings", origin);
  json.attributeObject("peaks", [&] {
    for (autotune::Pipe pipe : autotune::kAllPipes)
      if (pipe < autotune::Pipe::Special && device.peak[pipe] > 0)
        json.attribute(toString(pipe), toJsonNumber(device.peak[pipe]));
  });
  json.attributeObject("runs_on", [&] {
    for (autotune::Pipe pipe : autotune::kAllPipes)
      json.attribute(toString(pipe), toString(device.resolve(pipe)));
  });
  json.attributeObject("bandwidths", [&] {
    for (const autotune::MemoryLevel &level : device.memory)
      json.attribute(level.name, toJsonNumber(level.bandwidth));
  });
}

static void writeAttainedPreset(OStream &json, DeviceDescription gpu) {
  autotune::AttainedRates attained = *gpu.attained;
  gpu.name += ", attained";
  gpu.peak = attained.peak;
  gpu.memory = {{.name = "l2", .bandwidth = attained.l2.bandwidth},
                {.name = "dram", .bandwidth = attained.dram.bandwidth}};
  if (gpu.peak[autotune::Pipe::F32] > 0 && attained.l2.bandwidth > 0 && attained.dram.bandwidth > 0)
    json.object([&] { writePreset(json, gpu, "measured"); });
}

static void writeOneThreadPreset(OStream &json, const DeviceDescription &cpu) {
  DeviceDescription thread = cpu;
  thread.name += ", one thread";
  for (autotune::Pipe pipe : autotune::kAllPipes)
    if (cpu.peak[pipe] > 0)
      thread.peak[pipe] = cpu.getUnitPeak(pipe, 1);
  for (autotune::MemoryLevel &level : thread.memory)
    level.bandwidth = level.unitBandwidth;
  json.object([&] { writePreset(json, thread, describeOrigin(cpu)); });
}

/// Each different map once, and for each point its map's index and how many programs run at once.
static void writeTileMaps(OStream &json, const Chart &chart) {
  std::map<TileMap, size_t> indices;
  json.attributeArray("tile_maps", [&] {
    for (const Point &point : chart.points) {
      if (!point.tiles || !indices.try_emplace(*point.tiles, indices.size()).second)
        continue;
      json.value(llvm::json::Object{{"rows", point.tiles->rows},
                                    {"columns", point.tiles->columns},
                                    {"programs", point.tiles->programs},
                                    {"tiles", point.tiles->tiles}});
    }
  });
  json.attributeArray("tilings", [&] {
    for (const Point &point : chart.points) {
      if (point.tiles)
        json.value(llvm::json::Object{{"map", indices.at(*point.tiles)},
                                      {"wave", chart.device->units * point.programsPerUnit}});
      else
        json.value(nullptr);
    }
  });
}

static void writeData(OStream &json, const Study &study) {
  const Chart &chart = study.chart;
  json.attribute("title", toJsonText(chart.title));
  writeStudy(json, study);
  json.attributeArray("names", [&] {
    for (const Point &point : chart.points)
      json.value(llvm::json::Object{{"plain", toJsonText(dropNamespaces(point.name))},
                                    {"short", toJsonText(shortenName(point.name))}});
  });
  json.attributeArray("presets", [&] {
    json.object([&] { writePreset(json, *chart.device, describeOrigin(*chart.device)); });
    if (chart.device->attained)
      writeAttainedPreset(json, *chart.device);
    if (!chart.device->isGpu() && chart.device->units > 1)
      writeOneThreadPreset(json, *chart.device);
    for (const std::string &name : autotune::getCardNames())
      if (DeviceDescription card = autotune::describeDevice(name);
          card.product != chart.device->product)
        json.object([&] { writePreset(json, card, describeOrigin(card)); });
  });
  writeTileMaps(json, chart);
  if (study.hasFusion)
    json.attribute("fusion_verdict", FusionGain::of(chart).describe());
  if (study.sweep)
    json.attribute("findings",
                   llvm::json::Array(llvm::map_range(describeCrossings(study), toJsonText)));
}

std::string writeHtml(const Study &study) {
  std::string data;
  llvm::raw_string_ostream stream(data);
  OStream json(stream);
  json.object([&] { writeData(json, study); });

  auto [before, after] = kPage.split("{{data}}");
  std::string page = before.str();
  // With no '<' in the data, no name can end the element that holds it.
  for (char c : data)
    page += c == '<' ? "\\u003c" : std::string(1, c);
  return page + after.str();
}

std::string writeHtml(const tuner::Tuning &tuning, const DeviceDescription &device) {
  return writeHtml(Study{toChart(tuning, device)});
}

} // namespace ridge::report
