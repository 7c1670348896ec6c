#include "autotune/report/rendering/Plot.h"

#include "autotune/report/Units.h"
#include "autotune/report/rendering/Scene.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numbers>
#include <numeric>

namespace ridge::report {

using llvm::formatv;
using llvm::StringRef;

static constexpr double kLeft = 100, kRight = 810, kTop = 44, kBottom = 440;
static constexpr double kWidth = kRight + 20, kKeyTop = kBottom + 90;
/// Of a line of text, and of its average character.
static constexpr double kLineHeight = 16, kCharacterWidth = 6.6;

/// It has a background of its own, so it stays readable on a page of the other scheme.
static constexpr char kStyle[] = R"(<style>
text { font: 12px system-ui, sans-serif; fill: #57606a; stroke: #fff; stroke-width: 3px;
       paint-order: stroke; stroke-linejoin: round }
path { fill: none; stroke: currentColor } svg { color: #1f2328 } .paper { fill: #fff }
.name { fill: #1f2328 } .grid { color: #e6e9ed } .cache { color: #8c959f }
.roof { stroke-width: 2 } .cache { stroke-dasharray: 4 4 } .trail { stroke-dasharray: 1 3 }
.memory { color: #0969da } .compute { color: #bc4c00 } .latency, .launch { color: #8250df }
circle { stroke: currentColor; stroke-width: 2; fill: #fff } circle.measured { fill: currentColor }
@media (prefers-color-scheme: dark) {
  text { fill: #9198a1; stroke: #0d1117 } svg { color: #e6edf3 } .paper, circle { fill: #0d1117 }
  .name { fill: #e6edf3 } .grid { color: #242b34 } .cache { color: #6e7681 }
  .memory { color: #58a6ff } .compute { color: #ffa657 } .latency, .launch { color: #c297ff }
}
</style>)";

/// Text that stays text in XML.
static std::string escapeMarkup(StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(makePrintable(text), stream);
  return escaped;
}

namespace {

struct Position {
  double x, y;
};

class SvgWriter {
public:
  explicit SvgWriter(const Study &study) : chart(study.chart), scene(chart) {
    if (study.sweep)
      for (const Chart &sample : llvm::make_second_range(study.sweep->samples))
        for (const Scene::Mark &mark : scene.add(sample))
          trails[mark.index].push_back(mark);
  }

  std::string write() {
    addText({kLeft, kTop - 18}, "start", describeCeilings(*chart.device), "name");
    addAxes();
    addLegend();
    addSlopes();
    for (auto [peak, pipe] : scene.peaks)
      addRoof(peak, pipe);
    for (const std::vector<Scene::Mark> &trail : llvm::make_second_range(trails))
      addTrail(trail);
    for (const Scene::Mark &mark : scene.marks)
      addMark(mark);
    addLetters();
    double height = addKey();
    return formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" role="img">)"
                   "\n<title>Roofline</title>\n{2}\n"
                   R"(<rect class="paper" width="{0}" height="{1}" rx="6"/>{3})"
                   "\n</svg>\n",
                   kWidth, height, kStyle, svg);
  }

private:
  Position locate(double intensity, double rate) const {
    return {std::lerp(kLeft, kRight, scene.x.share(intensity)),
            std::lerp(kBottom, kTop, scene.y.share(rate))};
  }

  void addLine(Position from, Position to, StringRef kind) {
    svg += formatv("\n<path class=\"{0}\" d=\"M{1:f1} {2:f1}L{3:f1} {4:f1}\"/>", kind, from.x,
                   from.y, to.x, to.y);
  }

  void addText(Position at, StringRef anchor, StringRef text, StringRef kind = "",
               double degrees = 0) {
    svg += formatv("\n<text class=\"{0}\" text-anchor=\"{1}\" "
                   "transform=\"translate({2:f1} {3:f1}) rotate({4:f1})\">{5}</text>",
                   kind, anchor, at.x, at.y, degrees, escapeMarkup(text));
  }

  void addAxes() {
    for (double decade = std::ceil(scene.x.low); decade <= scene.x.high; ++decade) {
      double value = std::pow(10, decade), x = locate(value, 1).x;
      addLine({x, kTop}, {x, kBottom}, "grid");
      addText({x, kBottom + 18}, "middle", formatv("{0}", llvm::format("%g", value)).str());
    }
    for (double decade = std::ceil(scene.y.low); decade <= scene.y.high; ++decade) {
      double value = std::pow(10, decade), y = locate(1, value).y;
      addLine({kLeft, y}, {kRight, y}, "grid");
      addText({kLeft - 8, y + 4}, "end", formatRound(value, "FLOP/s"));
    }
    addText({(kLeft + kRight) / 2, kBottom + 38}, "middle", "FLOP per byte of DRAM traffic");
  }

  void addLegend() {
    Position at = {kLeft + 4, kBottom + 62};
    for (StringRef limit : {"memory", "compute", "latency", "launch"}) {
      if (llvm::none_of(scene.marks, [&](const Scene::Mark &mark) { return mark.limit == limit; }))
        continue;
      svg += formatv("\n<circle class=\"{0} measured\" cx=\"{1:f1}\" cy=\"{2:f1}\" r=\"3\"/>",
                     limit, at.x, at.y - 4);
      addText({at.x + 9, at.y}, "start", limit);
      at.x += limit.size() * kCharacterWidth + 2.5 * kLineHeight;
    }
    addText({kRight, at.y}, "end", "Filled: measured. Hollow: predicted, or placed on the roof.");
  }

  /// One for each memory level, up to the highest roof.
  void addSlopes() {
    double top = scene.peaks.rbegin()->first;
    for (auto [index, level] : llvm::enumerate(chart.device->memory)) {
      double start = std::max(scene.x.valueAt(0), scene.y.valueAt(0) / level.bandwidth);
      if (start >= top / level.bandwidth)
        continue;
      Position from = locate(start, start * level.bandwidth);
      Position to = locate(top / level.bandwidth, top);
      addLine(from, to, level.name == "dram" ? "roof" : "cache");
      // Slopes may nearly coincide, so neighbours have their labels on either side of the middle.
      std::string label =
          StringRef(level.name).upper() + " " + formatQuantity(level.bandwidth, "B/s");
      if (std::hypot(to.x - from.x, to.y - from.y) > 2 * label.size() * kCharacterWidth)
        addText({std::midpoint(from.x, to.x), std::midpoint(from.y, to.y) - 6},
                index % 2 ? "start" : "end", label, "",
                std::atan2(to.y - from.y, to.x - from.x) * 180 / std::numbers::pi);
    }
    addLine(locate(top / chart.device->memory.front().bandwidth, top),
            locate(top / scene.bandwidth, top), "cache");
  }

  void addRoof(double peak, autotune::Pipe pipe) {
    Position ridge = locate(peak / scene.bandwidth, peak);
    addLine(ridge, {kRight, ridge.y}, "roof");
    // Above the slope, where no point can be.
    addText({ridge.x - 4, ridge.y - 6}, "end", "ridge " + formatNumber(peak / scene.bandwidth));
    addText({kRight, ridge.y - 7}, "end",
            toString(pipe).str() + " " + formatQuantity(peak, "FLOP/s"));
  }

  void addTrail(llvm::ArrayRef<Scene::Mark> trail) {
    for (auto [from, to] : llvm::zip(trail, trail.drop_front()))
      addLine(locate(from.intensity, from.rate), locate(to.intensity, to.rate), "trail");
    for (const Scene::Mark &mark : trail)
      addCircle(mark, 2);
  }

  void addCircle(const Scene::Mark &mark, double radius) {
    auto [x, y] = locate(mark.intensity, mark.rate);
    svg += formatv("\n<circle class=\"{0}{1}\" cx=\"{2:f1}\" cy=\"{3:f1}\" r=\"{4:f1}\">"
                   "<title>{5}</title></circle>",
                   mark.limit, mark.isMeasured ? " measured" : "", x, y, radius,
                   escapeMarkup(shortenName(chart.points[mark.index].name)));
  }

  void addMark(const Scene::Mark &mark) {
    addLine(locate(mark.intensity, mark.rate), locate(mark.intensity, mark.roof), mark.limit);
    addCircle(mark, 4.5);
  }

  /// Marks that nearly coincide share a label, which lists them from the left.
  void addLetters() {
    std::vector<std::pair<Position, std::string>> labels;
    llvm::stable_sort(scene.marks, [](auto &a, auto &b) { return a.intensity < b.intensity; });
    for (const Scene::Mark &mark : llvm::make_filter_range(scene.marks, hasLetter)) {
      Position at = locate(mark.intensity, mark.rate);
      auto shared = llvm::find_if(labels, [&](const auto &label) {
        return std::abs(at.y - label.first.y) < kLineHeight / 2 &&
               at.x - label.first.x < (label.second.size() + 2) * kCharacterWidth;
      });
      if (shared == labels.end())
        labels.emplace_back(at, getLabel(mark.index));
      else
        *shared = {at, shared->second + "," + getLabel(mark.index)};
    }
    for (const auto &[at, letters] : labels)
      addText({at.x + 7, at.y + 11}, "start", letters, "name");
  }

  /// Says what each letter stands for, and returns the height of the picture.
  double addKey() {
    Position at = {kLeft, kKeyTop};
    llvm::sort(scene.marks, [](auto &a, auto &b) { return a.index < b.index; });
    for (const Scene::Mark &mark : llvm::make_filter_range(scene.marks, hasLetter)) {
      const Point &point = chart.points[mark.index];
      std::string name = shortenName(point.name) + (point.flops == 0.0         ? " (no FLOPs)"
                                                    : point.dramBytes() == 0.0 ? " (no traffic)"
                                                                               : "");
      double width = (name.size() + 5) * kCharacterWidth;
      if (at.x + width > kWidth)
        at = {kLeft, at.y + kLineHeight};
      addText({at.x + 4, at.y}, "middle", getLabel(mark.index), "name");
      addText({at.x + 13, at.y}, "start", name);
      at.x += width;
    }
    return at.y + kLineHeight;
  }

  static bool hasLetter(const Scene::Mark &mark) { return mark.index < kNumLetters; }

  const Chart &chart;
  Scene scene;
  /// By the index of their point.
  std::map<size_t, std::vector<Scene::Mark>> trails;
  std::string svg;
};

} // namespace

std::string plotAsSvg(const Study &study) { return SvgWriter(study).write(); }

} // namespace ridge::report
