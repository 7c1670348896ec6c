// Still pictures of a chart that has a device, on logarithmic axes.

#pragma once

#include "autotune/report/Chart.h"

namespace ridge::report {

std::string plotAsText(const Chart &chart);
std::string plotAsSvg(const Chart &chart);

/// How plots and tables refer to a point: "a", "b", ..., "z", "27", ...
std::string getLabel(size_t index);
/// A name cut to fit a table; those of C++ kernels run to hundreds of characters.
std::string shortenName(llvm::StringRef name);
/// The device's name, and whether its ceilings were measured.
std::string describeCeilings(const autotune::DeviceDescription &device);

/// Text that stays text in XML and HTML.
std::string escapeMarkup(llvm::StringRef text);

} // namespace ridge::report
