#include "autotune/report/HtmlReport.h"

#include "autotune/device/Catalogue.h"
#include "autotune/report/ChartText.h"
#include "autotune/report/Json.h"

namespace ridge::report {

using autotune::DeviceDescription;
using llvm::json::OStream;

/// page/report.html with its style sheet and script put in.
static constexpr llvm::StringLiteral kPage =
#include "autotune/report/Page.inc"
    ;

static void writePreset(OStream &json, const DeviceDescription &device) {
  json.attribute("name", toJsonText(device.name));
  json.attribute("product", toJsonText(device.product));
  json.attribute("measured", device.isCalibrated);
  json.attributeObject("peaks", [&] {
    for (autotune::Pipe pipe : autotune::kAllPipes)
      if (pipe < autotune::Pipe::Special && device.peak[pipe] > 0)
        json.attribute(toString(pipe), toJsonNumber(device.peak[pipe]));
  });
  json.attributeObject("bandwidths", [&] {
    for (const autotune::MemoryLevel &level : device.memory)
      json.attribute(level.name, toJsonNumber(level.bandwidth));
  });
}

static std::string writeData(const Chart &chart) {
  return writeJsonDocument([&](OStream &json) {
    json.attribute("title", toJsonText(chart.title));
    json.attributeArray("devices", [&] {
      json.object([&] { writePreset(json, *chart.device); });
      for (const std::string &name : autotune::getCardNames())
        if (name != chart.device->name)
          json.object([&] { writePreset(json, autotune::describeDevice(name)); });
    });
    json.attributeArray("points", [&] {
      for (const Point &point : chart.points) {
        json.object([&] {
          json.attribute("status", point.status);
          writePointJson(json, chart, point);
        });
      }
    });
  });
}

std::string writeHtml(const Chart &chart) {
  auto [before, after] = kPage.split("{{data}}");
  std::string page = before.str();
  // With no '<' in the data, no name can end the element that holds it.
  for (char c : writeData(chart))
    page += c == '<' ? "\\u003c" : std::string(1, c);
  return page + after.str();
}

} // namespace ridge::report
