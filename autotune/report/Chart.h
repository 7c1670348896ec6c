// A roofline chart, apart from how it is shown. Units are FLOP, bytes and seconds.

#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/report/TileMap.h"
#include "autotune/search/Tuning.h"

namespace ridge::report {

/// Figures by name, any of which may be unknown.
using Figures = std::vector<std::pair<std::string, std::optional<double>>>;

/// A kernel, a configuration or a profiled launch.
struct Point {
  std::string name;
  /// For a profiled launch, the profiler's number for it.
  std::optional<int64_t> id;
  std::optional<double> flops;
  /// For a profiled launch, the parts of `flops`.
  Figures flopsByType;
  /// The traffic across each boundary, "dram" first; for a kernel, "requested" last.
  Figures bytes;
  /// The pipe that does most of the work, and so sets the flat roof.
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::optional<double> time;
  /// "measured" or "profiled", if there is a time.
  std::string timeSource;
  std::optional<double> estimate;
  /// For a configuration, what became of it.
  std::string status;
  /// Whether it is the best of its kernel's configurations.
  bool isTuned = false;
  std::vector<std::string> notes;
  /// For a kernel: the tile that each program writes, and how many share an SM or a thread.
  std::shared_ptr<const TileMap> tiles;
  int programsPerUnit = 1;

  std::optional<double> dramBytes() const { return bytes.front().second; }
  std::optional<double> bytesAt(llvm::StringRef boundary) const;
  std::optional<double> intensity(llvm::StringRef boundary = "dram") const;
  /// The time, or else the estimate; and `timeSource`, "predicted" or "" to say which.
  std::optional<double> seconds() const { return time ? time : estimate; }
  std::string secondsSource() const { return time ? timeSource : estimate ? "predicted" : ""; }

  static Point of(const search::Outcome &outcome);
};

/// What limits a point, and what may help.
struct Verdict {
  /// "memory", "compute", "latency" or "launch".
  llvm::StringRef limit;
  std::string advice;
};

struct Chart {
  std::string title;
  /// Nothing if the ceilings are not known.
  std::optional<autotune::DeviceDescription> device;
  std::vector<Point> points;

  /// The device's pipe that runs the point's work.
  autotune::Pipe getPipe(const Point &point) const;
  /// Nothing if the point or the chart lacks a figure that this needs.
  std::optional<autotune::RooflinePoint> place(const Point &point) const;
  Verdict judge(const Point &point, const autotune::RooflinePoint &place) const;

  /// Every candidate, with the shortlist first.
  static Chart of(const search::Tuning &tuning, const autotune::DeviceDescription &device);
};

/// How plots and tables refer to a point: "a", "b", ..., "z", "27", ...
std::string getLabel(size_t index);
/// A name cut to fit a table; those of C++ kernels run to hundreds of characters.
std::string shortenName(llvm::StringRef name);
/// The device's name, and what kind of ceilings it has.
std::string describeCeilings(const autotune::DeviceDescription &device);

} // namespace ridge::report
