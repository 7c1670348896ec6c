// A roofline chart, apart from how it is shown. Units are FLOP, bytes and seconds.

#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/report/analysis/Bottlenecks.h"
#include "autotune/report/analysis/TileMap.h"
#include "autotune/roofline/Count.h"
#include "autotune/roofline/Roofline.h"

namespace ridge::report {

/// Figures by name, any of which may be unknown.
using Figures = std::vector<std::pair<std::string, std::optional<double>>>;

/// What a profile says of a launch besides its work, its traffic and its time.
struct Conditions {
  /// 90 for 9.0. Either is 0 if it is unknown.
  int computeCapability = 0;
  double clockHz = 0;
  /// How near their peaks the profiler found the busiest part of an SM, and of the memory system.
  std::optional<double> smShare, memoryShare;
};

/// A kernel, a configuration or a profiled launch.
struct Point {
  std::string name;
  /// For a profiled launch, the profiler's number for it.
  std::optional<int64_t> id;
  std::optional<double> flops;
  /// For a profiled launch, the parts of `flops`.
  Figures flopsByType;
  Conditions conditions;
  /// The traffic across each boundary, "dram" first; for a kernel, "requested" last.
  Figures bytes;
  /// The pipe that does most of the work, and so sets the flat roof.
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::optional<double> time;
  /// "measured" or "profiled", if there is a time.
  std::string timeSource;
  std::optional<double> estimate;
  /// For a configuration, what became of it and why.
  std::string status, reason;
  std::vector<std::string> notes;

  // The rest is known only of a kernel.

  /// Whether its configuration was given, where a search might find a better one.
  bool isUntuned = false;
  /// Whether it is the best of several configurations.
  bool isTuned = false;
  /// Set if its figures rest on assumptions about data that is not at hand, which `notes` lists.
  std::optional<autotune::WorkRange> range;
  /// How often a program launched it; 0 if the chart is not of a program.
  int64_t launches = 0;
  int64_t programs = 0;
  /// The resource that takes the most of the estimate, and how much.
  std::string limiter;
  double limiterSeconds = 0;
  /// What it reads plus what it writes, each byte counted once.
  double distinctBytes = 0;
  /// Whether dots do most of its work.
  bool isMostlyDots = false;
  std::vector<Bottleneck> bottlenecks;
  /// The tile that each program writes, and how many programs share an SM or a thread.
  std::shared_ptr<const TileMap> tiles;
  int programsPerUnit = 1;

  std::optional<double> dramBytes() const { return bytes.front().second; }
  std::optional<double> bytesAt(llvm::StringRef boundary) const;
  std::optional<double> intensity(llvm::StringRef boundary = "dram") const;
  /// The time, or else the estimate; and `timeSource`, "predicted" or "" to say which.
  std::optional<double> seconds() const { return time ? time : estimate; }
  double totalSeconds() const { return launches * seconds().value_or(0); }
  std::string secondsSource() const { return time ? timeSource : estimate ? "predicted" : ""; }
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
  /// The same under the slope of any memory level.
  std::optional<autotune::RooflinePoint> place(const Point &point,
                                               const autotune::MemoryLevel &level) const;
  /// The point's own, and what the chart has to add.
  std::vector<std::string> getNotes(const Point &point) const;
};

/// The name, in capitals, of the smallest shared cache that holds `bytes`; "" if none does.
std::string findCacheHolding(const autotune::DeviceDescription &device, double bytes);

inline constexpr size_t kNumLetters = 26;
/// How plots and tables refer to a point: "a", "b", ..., "z", "27", ...
std::string getLabel(size_t index);
/// Valid UTF-8 that cannot steer a terminal.
std::string makePrintable(llvm::StringRef text);
/// A name cut to fit a table; those of C++ kernels run to hundreds of characters.
std::string shortenName(llvm::StringRef name);
/// A C++ function's name without its namespaces.
std::string dropNamespaces(llvm::StringRef name);
/// The device's name, and what kind of ceilings it has.
std::string describeCeilings(const autotune::DeviceDescription &device);

} // namespace ridge::report
