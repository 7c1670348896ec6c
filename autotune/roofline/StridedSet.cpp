// To measure a union, view memory as a matrix whose rows are as long as the largest stride. Each
// set then covers a few bands of consecutive rows with equal contents. Between two band edges all
// rows are alike, so one row is measured recursively, with one stride fewer. For tiles of a dense
// array this is the usual sweep over a union of boxes.

#include "autotune/roofline/StridedSet.h"

#include "llvm/ADT/STLExtras.h"

namespace ridge::autotune {

/// Leaves room to add two addresses without overflow.
static constexpr double kMaxAddress = 0x1p61;
static constexpr int64_t kMaxSteps = 20000, kStepsPerSet = 16;
/// Passing over a band that is not in a row costs much less than a step.
static constexpr int64_t kBandsPerStep = 64;
static constexpr int kMaxDepth = 512;

std::optional<StridedSet> StridedSet::of(int64_t start, int64_t run, llvm::SmallVector<Axis> axes) {
  llvm::erase_if(axes, [](const Axis &axis) { return axis.stride == 0 || axis.count == 1; });
  double reach = std::abs(1.0 * start);
  for (const Axis &axis : axes)
    reach += std::abs(1.0 * axis.stride) * axis.count;
  if (reach > kMaxAddress)
    return std::nullopt;

  StridedSet set = {start, run};
  for (Axis &axis : axes) {
    set.start += std::min<int64_t>(axis.stride, 0) * (axis.count - 1);
    axis.stride = std::abs(axis.stride);
  }
  llvm::sort(axes, [](const Axis &a, const Axis &b) { return a.stride < b.stride; });
  for (const Axis &axis : axes) {
    Axis *continued = llvm::find_if(set.axes, [&](const Axis &inner) {
      return axis.stride % inner.stride == 0 && axis.stride <= inner.stride * inner.count;
    });
    if (axis.stride <= set.run)
      set.run += axis.stride * (axis.count - 1);
    else if (continued != set.axes.end())
      continued->count += axis.stride / continued->stride * (axis.count - 1);
    else
      set.axes.push_back(axis);
  }
  return set;
}

int64_t StridedSet::end() const {
  int64_t end = start + run;
  for (const Axis &axis : axes)
    end += axis.stride * (axis.count - 1);
  return end;
}

/// For a lower bound, leave out each axis whose repeats overlap those of the axes before it.
static Count measureAlone(const StridedSet &set) {
  double disjoint = set.run, all = set.run;
  int64_t span = set.run;
  for (const StridedSet::Axis &axis : set.axes) {
    all *= axis.count;
    if (axis.stride >= span) {
      disjoint *= axis.count;
      span += axis.stride * (axis.count - 1);
    }
  }
  all = std::min<double>(all, set.end() - set.start);
  return {disjoint, all, all};
}

/// Repeats [begin, end) of the last axis.
static StridedSet slice(StridedSet set, int64_t begin, int64_t end) {
  set.start += begin * set.axes.back().stride;
  set.axes.back().count = end - begin;
  if (end - begin == 1)
    set.axes.pop_back();
  return set;
}

namespace {

/// Rows [begin, end), each of which holds `content`.
struct Band {
  int64_t begin = 0, end = 0;
  StridedSet content;
};

class UnionMeasurer {
public:
  explicit UnionMeasurer(int64_t numSets) : stepsLeft(kMaxSteps + kStepsPerSet * numSets) {}

  Count measure(std::vector<StridedSet> sets);

private:
  Count measureCluster(llvm::ArrayRef<StridedSet> sets, int64_t end);
  std::optional<Count> measureByRows(llvm::ArrayRef<StridedSet> sets, int64_t pitch);
  /// Appends the bands of `set`, which starts at 0 or later. False if they are too many.
  bool fold(StridedSet set, int64_t pitch, std::vector<Band> &bands, int depth = 0);

  int64_t stepsLeft;
};

} // namespace

bool UnionMeasurer::fold(StridedSet set, int64_t pitch, std::vector<Band> &bands, int depth) {
  if (--stepsLeft < 0 || depth > kMaxDepth)
    return false;
  int64_t row = set.start / pitch, rowEnd = (row + 1) * pitch;
  if (set.end() <= rowEnd) {
    set.start %= pitch;
    bands.push_back({row, row + 1, std::move(set)});
    return true;
  }

  if (set.axes.empty()) {
    int64_t lastRow = (set.end() - 1) / pitch;
    bands.push_back({row, row + 1, {set.start % pitch, rowEnd - set.start}});
    bands.push_back({row + 1, lastRow, {0, pitch}});
    bands.push_back({lastRow, lastRow + 1, {0, set.end() - lastRow * pitch}});
    return true;
  }

  auto [stride, count] = set.axes.back();
  if (stride == pitch) {
    size_t first = bands.size();
    if (!fold(slice(set, 0, 1), pitch, bands, depth + 1))
      return false;
    for (Band &band : llvm::drop_begin(bands, first))
      if (band.begin < band.end)
        band.end += count - 1;
    return true;
  }

  // Take whole rows if the stride allows, and otherwise what fits in the first row.
  int64_t perRow = pitch / stride;
  bool takesRows = pitch % stride == 0 && count >= 2 * perRow;
  int64_t taken = takesRows ? count - count % perRow
                            : 1 + std::max<int64_t>(rowEnd - slice(set, 0, 1).end(), 0) / stride;
  StridedSet head = slice(set, 0, takesRows ? perRow : taken);
  if (takesRows)
    head.axes.push_back({pitch, count / perRow});
  return fold(std::move(head), pitch, bands, depth + 1) &&
         (taken == count || fold(slice(set, taken, count), pitch, bands, depth + 1));
}

std::optional<Count> UnionMeasurer::measureByRows(llvm::ArrayRef<StridedSet> sets, int64_t pitch) {
  std::vector<Band> bands;
  for (StridedSet set : sets) {
    set.start -= sets.front().start;
    if (!fold(std::move(set), pitch, bands))
      return std::nullopt;
  }
  std::vector<int64_t> edges;
  for (const Band &band : bands)
    llvm::append_values(edges, band.begin, band.end);
  llvm::sort(edges);
  edges.erase(llvm::unique(edges), edges.end());

  Count total;
  for (auto [begin, end] : llvm::zip(edges, llvm::drop_begin(edges))) {
    std::vector<StridedSet> row;
    for (const Band &band : bands)
      if (band.begin <= begin && end <= band.end)
        row.push_back(band.content);
    stepsLeft -= std::ssize(row) + std::ssize(bands) / kBandsPerStep;
    if (stepsLeft < 0)
      return std::nullopt;
    total += measure(std::move(row)) * (end - begin);
  }
  return total;
}

/// `sets` are sorted by start, and leave no gap between their extents up to `end`.
Count UnionMeasurer::measureCluster(llvm::ArrayRef<StridedSet> sets, int64_t end) {
  double extent = end - sets.front().start;
  int64_t pitch = 0;
  Count rough;
  for (const StridedSet &set : sets) {
    pitch = std::max(pitch, set.axes.empty() ? 0 : set.axes.back().stride);
    Count alone = measureAlone(set);
    rough.low = std::max(rough.low, alone.low);
    rough.expected = rough.high = std::min(extent, rough.high + alone.high);
  }
  if (pitch == 0)
    return Count::exactly(extent);
  return rough.isExact() ? rough : measureByRows(sets, pitch).value_or(rough);
}

Count UnionMeasurer::measure(std::vector<StridedSet> sets) {
  if (!std::ranges::is_sorted(sets, {}, &StridedSet::start))
    std::ranges::sort(sets, {}, &StridedSet::start);
  Count total;
  for (llvm::ArrayRef<StridedSet> rest = sets; !rest.empty();) {
    size_t size = 1;
    int64_t end = rest.front().end();
    for (; size < rest.size() && rest[size].start < end; ++size)
      end = std::max(end, rest[size].end());
    total += measureCluster(rest.take_front(size), end);
    rest = rest.drop_front(size);
  }
  return total;
}

Count measureUnion(std::vector<StridedSet> sets) {
  UnionMeasurer measurer(std::ssize(sets));
  return measurer.measure(std::move(sets));
}

} // namespace ridge::autotune
