#include "autotune/report/Plot.h"

#include "autotune/report/Scene.h"
#include "autotune/report/Units.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using llvm::formatv;

std::string plotAsText(const Chart &chart) {
  static constexpr int kColumns = 61, kRows = 13;
  Scene scene(chart);
  scene.x.widenToDecades();
  scene.y.widenToDecades();
  std::vector<std::string> rows(kRows, std::string(kColumns, ' '));
  auto cell = [&](double intensity, double rate) -> char & {
    return rows[std::lround((1 - scene.y.share(rate)) * (kRows - 1))]
               [std::lround(scene.x.share(intensity) * (kColumns - 1))];
  };
  for (double peak : llvm::make_first_range(scene.peaks)) {
    for (int column = 0; column < kColumns; ++column) {
      double intensity = scene.x.valueAt(column / (kColumns - 1.0));
      double slope = intensity * scene.bandwidth;
      cell(intensity, std::min(peak, slope)) = slope < peak ? '.' : '-';
    }
  }
  for (const Scene::Mark &mark : llvm::reverse(scene.marks))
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

} // namespace ridge::report
