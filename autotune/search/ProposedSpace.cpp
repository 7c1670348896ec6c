#include "autotune/search/ProposedSpace.h"

#include "autotune/coverage/Lengths.h"
#include "autotune/coverage/Probe.h"
#include "autotune/search/SpecialisedTwins.h"

#include "llvm/Support/FormatVariadic.h"

#include <random>

namespace ridge::tuner {

using autotune::Probe;
using autotune::Relation;

/// All constexprs take the first of these that compiles, while one at a time is varied.
static constexpr std::array<int64_t, 4> kBaseValues = {32, 16, 128, 512};
static constexpr int64_t kMaxTileElements = 1 << 20;
static constexpr int64_t kMaxUsefulArea = 1 << 16;
static constexpr int64_t kMinDotSide = 16;
/// Every point costs a run of the front end.
static constexpr size_t kMaxPoints = 256;

/// The sides worth trying for tiles with so many sides to choose. The cost model drops what does
/// not suit the device, so these cover both a GPU's small tiles and a CPU's large ones.
static std::vector<int64_t> listUsualSides(size_t numSides) {
  if (numSides == 1)
    return {64, 128, 256, 512, 1024, 2048, 4096, 8192};
  if (numSides == 2)
    return {4, 16, 32, 64, 128, 256, 1024};
  if (numSides < 5)
    return {16, 32, 64, 128, 256};
  return {32, 64};
}

namespace {

/// The kernel with one value of a knob.
struct Sample {
  int64_t value = 0;
  Call call;
  std::unique_ptr<Probe> probe;
};

struct Knob {
  std::string name;
  /// Whether it is the side of a tile. If not, it counts tiles, as a group's size does.
  bool isSide = false;
  /// Whether one tile must hold a whole axis, so that a larger one only adds padding.
  bool holdsAxis = false;
  /// Whether the tile is a run of iterations, such as the rows that one program takes in turn.
  bool isRun = false;
  int64_t min = 1, max = kMaxTileElements;
  /// One that the kernel has been examined with.
  Sample sample;
  std::vector<int64_t> values;
};

class Proposer {
public:
  Proposer(llvm::ArrayRef<std::string> open, llvm::function_ref<BoundCall(const Config &)> bind);

  Knob examine(const std::string &name);
  void chooseValues(Knob &knob, size_t numSides, int64_t room);

private:
  BoundCall bindWith(const std::string &name, int64_t value);
  /// Its probe is null if it does not compile.
  Sample take(const std::string &name, int64_t value, Probe::Reading reading = {});
  std::optional<Knob> examineAsUnrolled(const std::string &name);
  void limit(Knob &knob, const Sample &larger);

  llvm::function_ref<BoundCall(const Config &)> bind;
  Device *device = nullptr;
  Config base;
  int64_t baseValue = 0;
  std::optional<CompilationError> firstError;
};

} // namespace

[[noreturn]] static void reject(const std::string &name, const std::string &reason) {
  throw MissingArgument(
      llvm::formatv("no value was given for '{0}', and autotune cannot choose one: {1}. Pass it in "
                    "the call, or list its values in configs",
                    name, reason)
          .str());
}

Proposer::Proposer(llvm::ArrayRef<std::string> open,
                   llvm::function_ref<BoundCall(const Config &)> bind)
    : bind(bind) {
  for (int64_t value : kBaseValues) {
    baseValue = value;
    for (const std::string &name : open)
      base.set(name, {value});
    if (open.empty() || take(open.front(), value).probe)
      return;
  }
  firstError->addNote(llvm::formatv("the call gives no value for {0}, so autotune tried {1}",
                                    llvm::join(open, ", "), kBaseValues.front()));
  throw CompilationError(*firstError);
}

BoundCall Proposer::bindWith(const std::string &name, int64_t value) {
  Config config = base;
  config.set(name, {value});
  return bind(config);
}

Sample Proposer::take(const std::string &name, int64_t value, Probe::Reading reading) {
  auto [function, call, reachable] = bindWith(name, value);
  device = reachable;
  try {
    KernelModule kernel(*function, call.signature, call.options);
    return {value, std::move(call), std::make_unique<Probe>(kernel, reading)};
  } catch (const CompilationError &error) {
    firstError = firstError.value_or(error);
    return {};
  }
}

/// Whether all that the knob resizes are runs of as many iterations as its value.
static bool countsRun(const Sample &sample, const Sample &other) {
  std::vector<const autotune::TiledAxis *> resized = sample.probe->findResizedAxes(*other.probe);
  return !resized.empty() && llvm::all_of(resized, [&](const autotune::TiledAxis *axis) {
    return axis->iteration && axis->length == sample.value;
  });
}

/// A constexpr that counts the rows of a `static_range` leaves no loop in the IR. It is a knob if
/// one program then does just what so many would with one row each.
std::optional<Knob> Proposer::examineAsUnrolled(const std::string &name) {
  Grid finest = bindWith(name, 1).call.grid;
  for (unsigned axis = 0; axis < finest.size.size(); ++axis) {
    Knob knob{.name = name, .isSide = true, .isRun = true, .values = {1}};
    for (int64_t count : {2, 4}) {
      Sample single = take(name, 1, {true, axis, count}), unrolled = take(name, count, {true});
      // A constexpr that changes nothing, such as a flag that is on, matches along an unused axis.
      if (!single.probe || !unrolled.probe || !single.probe->doesSameAs(*unrolled.probe) ||
          single.probe->doesSameAs(*take(name, 1, {true}).probe))
        break;
      // With no mask only the grid ends the rows, so it must follow the count, and fit exactly.
      bool isBounded = unrolled.probe->getTiling().boundedGridAxes >> axis & 1;
      if (!isBounded && unrolled.call.grid.size[axis] == finest.size[axis])
        break;
      if (isBounded || unrolled.call.grid.size[axis] * count == finest.size[axis])
        knob.values.push_back(count);
      knob.sample = std::move(unrolled);
    }
    if (knob.sample.probe)
      return knob;
  }
  return std::nullopt;
}

Knob Proposer::examine(const std::string &name) {
  Sample smaller = take(name, baseValue), larger = take(name, 2 * baseValue);
  if (!larger.probe)
    larger = std::exchange(smaller, take(name, baseValue / 2));
  // A heuristic such as `n % BLOCK == 0` may drop the masks that say what is meant. It changes
  // sides only once, so the kernel is examined beyond that.
  auto countChanges = [&](const Signature &signature) {
    return llvm::count_if(llvm::zip(smaller.call.signature, signature),
                          [](auto pair) { return std::get<0>(pair) != std::get<1>(pair); });
  };
  auto compare = [&] {
    return smaller.probe ? smaller.probe->findDependence(*larger.probe)
                         : "few of its values compile";
  };
  std::string dependence = compare();
  for (int64_t value = larger.value; !dependence.empty() && value < kMaxTileElements; value *= 2) {
    if (!smaller.probe || countChanges(bindWith(name, value).call.signature) < 2)
      continue;
    Sample first = take(name, value), second = take(name, 2 * value);
    if (first.probe && second.probe) {
      smaller = std::move(first);
      larger = std::move(second);
      dependence = compare();
    }
    break;
  }
  if (!dependence.empty() && smaller.probe) {
    Sample first = take(name, smaller.value, {true}), second = take(name, larger.value, {true});
    if (first.probe->findDependence(*second.probe).empty() && countsRun(first, second)) {
      smaller = std::move(first);
      larger = std::move(second);
      dependence.clear();
    }
  }
  if (!dependence.empty()) {
    if (std::optional<Knob> knob = examineAsUnrolled(name))
      return std::move(*knob);
    reject(name, dependence);
  }

  Knob knob{name};
  knob.isSide = !smaller.probe->findResizedAxes(*larger.probe).empty();
  knob.isRun = countsRun(smaller, larger);
  knob.sample = std::move(smaller);
  if (knob.isSide)
    limit(knob, larger);
  return knob;
}

/// Narrows the knob to the values that meet the requirements which it has a say in.
void Proposer::limit(Knob &knob, const Sample &larger) {
  const Sample &sample = knob.sample;
  Launch launch = sample.call.toLaunch();
  Grid finest = bindWith(knob.name, 1).call.grid;
  bool roundsDown = bindWith(knob.name, int64_t{1} << 30).call.grid.numPrograms() == 0;
  auto getLowestBit = [](int64_t value) { return value > 0 ? value & -value : kMaxTileElements; };

  for (const autotune::Requirement &requirement : sample.probe->getTiling().requirements) {
    const Relation *loaded = requirement.findLoadedSize();
    const Relation &relation = loaded ? *loaded : requirement.alternatives.front();
    bool isOfKnob = llvm::any_of(larger.probe->getTiling().requirements, [&](const auto &other) {
      return other.place.line == requirement.place.line &&
             other.place.column == requirement.place.column &&
             other.tileLength == 2 * requirement.tileLength &&
             (loaded ||
              autotune::evaluate(other.alternatives.front().getSize(), larger.call.toLaunch()) ==
                  autotune::evaluate(relation.getSize(), launch)) &&
             other.alternatives.front().getTiling()->isConstant() ==
                 relation.getTiling()->isConstant();
    });
    std::optional<int64_t> tiling = autotune::evaluate(relation.getTiling(), launch);
    std::optional<int64_t> size = autotune::evaluate(relation.getSize(), launch);
    if (loaded && device && isOfKnob)
      if (auto lengths = readLengths(requirement, sample.probe->getParameters(), launch, *device))
        size = relation.kind == Relation::Kind::AtLeast ? lengths->longest : lengths->divisor;
    bool isConstant = relation.getTiling()->isConstant();
    bool isFixed = isConstant || finest.size == launch.grid.size;
    if (isOfKnob && !isFixed && roundsDown && size)
      knob.max = std::min(knob.max, getLowestBit(*size));
    if (!isOfKnob || !isFixed)
      continue;
    if (loaded && !size)
      reject(knob.name, "it must suit a length that only the kernel's data tells");
    // A loop that starts from its last whole tile leaves out any remainder.
    if (size && llvm::any_of(sample.probe->getTiling().axes, [&](const autotune::TiledAxis &axis) {
          return axis.isReversed && axis.access == requirement.access && !isConstant;
        })) {
      knob.max = std::min(knob.max, getLowestBit(*size));
      continue;
    }
    if (tiling.value_or(0) <= 0)
      continue;
    if (relation.kind == Relation::Kind::MultipleOf) {
      knob.max = std::min(knob.max, getLowestBit(size.value_or(0)) * sample.value / *tiling);
    } else if (size && requirement.alternatives.size() == 1) {
      double least = std::clamp<double>(1.0 * *size * sample.value / *tiling, 1, INT32_MAX);
      knob.min = std::max<int64_t>(knob.min, llvm::PowerOf2Ceil(std::ceil(least)));
      knob.holdsAxis |= isConstant;
    }
  }
  for (const autotune::TiledAxis *axis : sample.probe->findResizedAxes(*larger.probe))
    if (axis->iteration && !axis->isBounded && finest.size == launch.grid.size)
      reject(knob.name, "it changes which elements the kernel reads or writes");
  // With no mask, only the grid for tiles of one element says how long the axis is.
  for (auto [axis, length] : sample.probe->getTiling().unmaskedTiles)
    if (finest.size[axis] != launch.grid.size[axis] &&
        llvm::is_contained(larger.probe->getTiling().unmaskedTiles, std::pair(axis, 2 * length)))
      knob.max = std::min(knob.max, getLowestBit(finest.size[axis]));
  if (sample.probe->hasDot() && !knob.isRun)
    knob.min = std::max(knob.min, kMinDotSide);
  if (knob.min > knob.max && knob.min <= kMaxTileElements)
    reject(knob.name, "no power of two meets the kernel's masks and loop bounds");
}

/// `room` is what the largest side that is already settled leaves of a useful area.
void Proposer::chooseValues(Knob &knob, size_t numSides, int64_t room) {
  int64_t max = std::max(knob.min, std::min(knob.max, room));
  std::vector<int64_t> values = !knob.isSide     ? std::vector<int64_t>{1, 8}
                                : knob.holdsAxis ? std::vector{knob.min, 2 * knob.min}
                                : knob.isRun     ? std::vector<int64_t>{1, 4, 16}
                                                 : listUsualSides(numSides);
  for (int64_t value : values) {
    value = knob.isSide ? std::clamp(value, knob.min, knob.holdsAxis ? 2 * knob.min : max) : value;
    if (llvm::is_contained(knob.values, value))
      continue;
    Sample sample = take(knob.name, value);
    // What does not compile is left for the ranking, which tells the user why.
    if (!sample.probe || sample.probe->usesSameArithmetic(*knob.sample.probe))
      knob.values.push_back(value);
  }
  if (knob.values.empty())
    reject(knob.name, "it changes what the kernel computes");
}

/// Of the two largest sides.
static int64_t getArea(llvm::ArrayRef<Knob> knobs, const Config &point) {
  std::vector<int64_t> sides = {1, 1};
  for (const Knob &knob : knobs)
    if (knob.isSide && !knob.isRun)
      sides.push_back(*point.find(knob.name)->getIf<int64_t>());
  llvm::sort(sides, std::greater());
  return llvm::SaturatingMultiply<uint32_t>(sides[0], sides[1]);
}

static std::vector<Config> listPoints(llvm::ArrayRef<Knob> knobs) {
  std::vector<Config> points = {{}};
  for (const Knob &knob : knobs) {
    for (Config &point : std::exchange(points, {})) {
      for (int64_t value : knob.values) {
        point.set(knob.name, {value});
        points.push_back(point);
      }
    }
  }
  int64_t least = INT64_MAX;
  for (const Config &point : points)
    least = std::min(least, getArea(knobs, point));
  llvm::erase_if(points, [&](const Config &point) {
    return getArea(knobs, point) > std::max(least, kMaxUsefulArea);
  });
  std::vector<Config> kept;
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): the same space must come back in every process.
  std::ranges::sample(points, std::back_inserter(kept), kMaxPoints, std::mt19937());
  return kept;
}

std::vector<Config> proposeSpace(llvm::ArrayRef<std::string> open,
                                 llvm::function_ref<BoundCall(const Config &)> bind) {
  Proposer proposer(open, bind);
  std::vector<Knob> knobs;
  for (const std::string &name : open)
    knobs.push_back(proposer.examine(name));
  size_t numSides = llvm::count_if(knobs, [](const Knob &k) { return k.isSide && !k.isRun; });
  int64_t held = 1;
  for (const Knob &knob : knobs)
    held = knob.holdsAxis ? std::max(held, knob.min) : held;
  for (Knob &knob : knobs)
    if (knob.values.empty())
      proposer.chooseValues(knob, numSides, kMaxUsefulArea / held);

  // Stages pipeline the loads of a dot.
  bool hasDot = !knobs.empty() && knobs.front().sample.probe->hasDot();
  std::vector<Config> configs;
  for (Config point : listPoints(knobs)) {
    for (int64_t warps : {4, 8}) {
      for (int64_t stages : hasDot ? std::vector<int64_t>{2, 3, 4} : std::vector<int64_t>{3}) {
        point.set(kNumWarps, {warps});
        point.set(kNumStages, {stages});
        configs.push_back(point);
      }
    }
  }
  if (hasDot)
    addSpecialisedTwins(configs, knobs.front().sample.call.options.target, bind);
  return configs;
}

} // namespace ridge::tuner
