// A roofline chart, apart from how it is shown. Units are FLOP, bytes and seconds.

#pragma once

#include "autotune/device/DeviceDescription.h"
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
  /// The traffic across each boundary, "dram" first.
  Figures bytes;
  /// The pipe that does most of the work, and so sets the flat roof.
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::optional<double> time;
  /// "measured" or "profiled", if there is a time.
  std::string timeSource;
  std::optional<double> estimate;
  /// For a configuration, what became of it.
  std::string status;
  std::vector<std::string> notes;

  std::optional<double> dramBytes() const { return bytes.front().second; }

  static Point of(const search::Outcome &outcome);
};

/// What limits a point, and what may help.
struct Verdict {
  /// "memory", "compute", "latency" or "launch".
  llvm::StringRef limit;
  llvm::StringRef advice;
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

  /// What-if ceilings. They replace the peak of every pipe, and DRAM's bandwidth.
  void setPeak(double flopsPerSecond);
  void setBandwidth(double bytesPerSecond);

  /// Every candidate, with the shortlist first.
  static Chart of(const search::Tuning &tuning, const autotune::DeviceDescription &device);
};

/// A device that has nothing but the two ceilings of the classic roofline.
autotune::DeviceDescription makePlainDevice(double peakFlops, double bandwidth);

} // namespace ridge::report
