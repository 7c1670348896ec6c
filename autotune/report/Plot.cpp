#include "autotune/report/Plot.h"

#include "autotune/report/Units.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <set>

namespace ridge::report {

using llvm::formatv;

std::string getLabel(size_t index) {
  return index < 26 ? std::string(1, static_cast<char>('a' + index)) : std::to_string(index + 1);
}

std::string shortenName(llvm::StringRef name) {
  static constexpr size_t kMaxLength = 40;
  name.consume_front("void ");
  std::string text =
      name.size() > kMaxLength ? name.take_front(kMaxLength - 3).str() + "..." : name.str();
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

std::string describeCeilings(const autotune::DeviceDescription &device) {
  return formatv("{0} ({1}): {2} ceilings", device.name, device.product,
                 device.isCalibrated ? "measured" : "nominal");
}

std::string escapeMarkup(llvm::StringRef text) {
  std::string clean = llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text), escaped;
  std::replace_if(clean.begin(), clean.end(), [](unsigned char c) { return c < ' '; }, ' ');
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(clean, stream);
  return escaped;
}

namespace {

/// A logarithmic axis over whole decades.
struct Axis {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void cover(double value) {
    static constexpr double kMostDecades = 30;
    double decade = std::clamp(std::log10(value), -kMostDecades, kMostDecades);
    low = std::min(low, std::ceil(decade) - 1);
    high = std::max(high, std::floor(decade) + 1);
  }

  /// From 0 at the low end to 1 at the high end.
  double share(double value) const {
    return std::clamp((std::log10(value) - low) / (high - low), 0.0, 1.0);
  }
  double valueAt(double share) const { return std::pow(10, std::lerp(low, high, share)); }
};

struct Mark {
  size_t index;
  double intensity, rate, roof;
  bool isMeasured;
};

/// What both kinds of plot draw.
struct Scene {
  explicit Scene(const Chart &chart) : bandwidth(chart.device->dram().bandwidth) {
    for (auto [index, point] : llvm::enumerate(chart.points)) {
      std::optional<autotune::RooflinePoint> place = chart.place(point);
      if (!place || !std::isnormal(place->intensity))
        continue;
      double rate = *point.flops / point.time.value_or(point.estimate.value_or(place->seconds));
      marks.push_back(
          {index, place->intensity, rate, place->attainableFlops, point.time.has_value()});
      peaks.insert(place->peakFlops);
      x.cover(place->intensity);
      y.cover(rate);
    }
    if (peaks.empty())
      peaks.insert(chart.device->peak[autotune::Pipe::F32]);
    for (double peak : peaks) {
      x.cover(peak / bandwidth / 4);
      x.cover(peak / bandwidth * 4);
      y.cover(peak);
    }
    y.cover(std::pow(10, x.low) * bandwidth);
  }

  double bandwidth;
  std::set<double> peaks;
  std::vector<Mark> marks;
  Axis x, y;
};

} // namespace

std::string plotAsText(const Chart &chart) {
  static constexpr int kColumns = 61, kRows = 13;
  Scene scene(chart);
  std::vector<std::string> rows(kRows, std::string(kColumns, ' '));
  auto cell = [&](double intensity, double rate) -> char & {
    return rows[std::lround((1 - scene.y.share(rate)) * (kRows - 1))]
               [std::lround(scene.x.share(intensity) * (kColumns - 1))];
  };
  for (double peak : scene.peaks) {
    for (int column = 0; column < kColumns; ++column) {
      double intensity = scene.x.valueAt(column / (kColumns - 1.0));
      double slope = intensity * scene.bandwidth;
      cell(intensity, std::min(peak, slope)) = slope < peak ? '.' : '-';
    }
  }
  for (const Mark &mark : llvm::reverse(scene.marks))
    cell(mark.intensity, mark.rate) =
        getLabel(mark.index).size() == 1 ? getLabel(mark.index)[0] : '*';

  std::string text;
  for (auto [row, line] : llvm::enumerate(rows)) {
    double rate = scene.y.valueAt(1 - static_cast<double>(row) / (kRows - 1));
    text += formatv("{0,14} |{1}\n", row % 4 == 0 ? formatQuantity(rate, "FLOP/s") : "",
                    llvm::StringRef(line).rtrim());
  }
  text += formatv("{0,14} +{1}\n", "", std::string(kColumns, '-'));
  return text + formatv("{0,14}  {1,-12}{2,=37}{3,12}\n", "", formatNumber(scene.x.valueAt(0)),
                        "FLOP per byte of DRAM traffic", formatNumber(scene.x.valueAt(1)))
                    .str();
}

namespace {

class SvgWriter {
public:
  explicit SvgWriter(const Chart &chart) : chart(chart), scene(chart) {}

  std::string write() {
    svg = formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" )"
                  R"(font-family="sans-serif" font-size="12" fill="#1f2933">)"
                  R"(<rect width="{0}" height="{1}" fill="white"/>)",
                  kRight + 30, kBottom + 50);
    addText(kLeft, kTop - 16, "start", describeCeilings(*chart.device));
    addAxes();
    for (double peak : scene.peaks)
      addRoof(peak);
    for (const Mark &mark : scene.marks)
      addMark(mark);
    return svg + "\n</svg>\n";
  }

private:
  static constexpr int kLeft = 100, kRight = 730, kTop = 40, kBottom = 400;
  static constexpr size_t kMaxLegendRows = 12;
  static constexpr char kInk[] = "#1f2933", kAccent[] = "#0b6bcb";

  double toX(double intensity) const { return std::lerp(kLeft, kRight, scene.x.share(intensity)); }
  double toY(double rate) const { return std::lerp(kBottom, kTop, scene.y.share(rate)); }

  void addLine(double x1, double y1, double x2, double y2, const char *colour, double width) {
    svg += formatv(
        "\n<path d=\"M{0:f1} {1:f1}L{2:f1} {3:f1}\" stroke=\"{4}\" stroke-width=\"{5:f1}\"/>", x1,
        y1, x2, y2, colour, width);
  }

  void addText(double x, double y, const char *anchor, llvm::StringRef text) {
    svg += formatv("\n<text x=\"{0:f1}\" y=\"{1:f1}\" text-anchor=\"{2}\">{3}</text>", x, y, anchor,
                   escapeMarkup(text));
  }

  void addAxes() {
    static constexpr char kGrid[] = "#dde2e7";
    for (double decade = scene.x.low; decade <= scene.x.high; ++decade) {
      double value = std::pow(10, decade);
      addLine(toX(value), kTop, toX(value), kBottom, kGrid, 1);
      addText(toX(value), kBottom + 18, "middle", formatNumber(value));
    }
    for (double decade = scene.y.low; decade <= scene.y.high; ++decade) {
      double value = std::pow(10, decade);
      addLine(kLeft, toY(value), kRight, toY(value), kGrid, 1);
      addText(kLeft - 8, toY(value) + 4, "end", formatQuantity(value, "FLOP/s"));
    }
    addText((kLeft + kRight) / 2.0, kBottom + 40, "middle",
            "FLOP per byte of DRAM traffic (filled points are measured, hollow ones are not)");
  }

  void addRoof(double peak) {
    double ridge = peak / scene.bandwidth, start = scene.x.valueAt(0);
    addLine(toX(start), toY(start * scene.bandwidth), toX(ridge), toY(peak), kInk, 2);
    addLine(toX(ridge), toY(peak), kRight, toY(peak), kInk, 2);
    addText(kRight - 4, toY(peak) - 6, "end",
            formatQuantity(peak, "FLOP/s") + " from " + formatNumber(ridge) + " FLOP/B");
  }

  void addMark(const Mark &mark) {
    double x = toX(mark.intensity), y = toY(mark.rate);
    addLine(x, y, x, toY(mark.roof), kAccent, 1);
    svg += formatv("\n<circle cx=\"{0:f1}\" cy=\"{1:f1}\" r=\"5\" stroke=\"{2}\" fill=\"{3}\"/>", x,
                   y, kAccent, mark.isMeasured ? kAccent : "white");
    if (mark.index >= kMaxLegendRows)
      return;
    // The legend goes above the slope, where nothing else can be.
    std::string label = getLabel(mark.index);
    addText(x, y + 19, "middle", label);
    addText(kLeft + 8, kTop + 16 + 15.0 * numLegendRows++, "start",
            label + ": " + shortenName(chart.points[mark.index].name));
  }

  const Chart &chart;
  Scene scene;
  std::string svg;
  int numLegendRows = 0;
};

} // namespace

std::string plotAsSvg(const Chart &chart) { return SvgWriter(chart).write(); }

} // namespace ridge::report
