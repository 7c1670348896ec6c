#include "autotune/coverage/Footprints.h"

#include "autotune/coverage/Demand.h"
#include "autotune/roofline/Domain.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;
using enum Coordinate::Kind;

/// No real loop is longer.
static constexpr int64_t kMaxIterations = int64_t{1} << 40;

bool Region::certainlyExceeds(const Region &other) const {
  if (!other.isExact || sets.empty())
    return false;
  if (bytes.low > other.bytes.high)
    return true;
  std::vector<StridedSet> both = sets;
  llvm::append_range(both, other.sets);
  return measureUnion(std::move(both)).low > other.bytes.high;
}

bool Region::certainlyEquals(const Region &other) const {
  return isExact && other.isExact && bytes.isExact() && other.bytes.isExact() &&
         bytes.low == other.bytes.low && !certainlyExceeds(other);
}

/// Whether `condition` compares a coordinate, rather than only what is loaded.
static bool testsPosition(Expression condition, llvm::DenseSet<Expression> &seen) {
  if (!condition || !varies(condition) || !seen.insert(condition).second)
    return false;
  if (condition->kind == Kind::Data)
    return condition->operands[0]->indexAxes >> kAnyAxis;
  return condition->kind == Kind::Coordinate ||
         llvm::any_of(condition->operands, [&](Expression e) { return testsPosition(e, seen); });
}

namespace {

/// Puts a launch's numbers into one access, and finds the elements that count.
class Instance {
public:
  Instance(ExpressionBuilder &builder, Partitioner &partitioner, const Launch &launch)
      : builder(builder), partitioner(partitioner), launch(launch) {}

  /// False if `region` may lack some of the bytes.
  bool addTo(Region &region, const SymbolicAccess &access);

private:
  Expression replaceLeaf(Expression node);
  Expression get(Expression symbolic) {
    return rewrite(symbolic, builder, [&](Expression node) { return replaceLeaf(node); }, known);
  }
  bool enterLoops(const SymbolicAccess &access, Domain &domain);

  ExpressionBuilder &builder;
  Partitioner &partitioner;
  const Launch &launch;
  llvm::DenseMap<Expression, Expression> known;
};

} // namespace

Expression Instance::replaceLeaf(Expression node) {
  if (node->kind == Kind::Data)
    return builder.data(builder.constant(0), node->range);
  if (isCoordinate(node, Coordinate::Kind::Argument) || isCoordinate(node, GridSize))
    return builder.constant(readSymbol(node, launch));
  if (isCoordinate(node, Program))
    return builder.coordinate(node->coordinate, launch.grid.size[node->coordinate.number]);
  return nullptr;
}

bool Instance::enterLoops(const SymbolicAccess &access, Domain &domain) {
  for (const LoopModel &loop : access.loops) {
    Expression tripCount = get(loop.tripCount);
    bool isCounted = !tripCount->usesData && tripCount->range.max <= kMaxIterations;
    // Rows that data lists, or retries, can be followed through one iteration. Tiles cannot.
    if (!isCounted &&
        (llvm::any_of(access.guards, [&](auto e) { return contains(e, loop.iteration); }) ||
         contains(access.address, loop.iteration)))
      return false;
    int64_t count = isCounted ? tripCount->range.max : 1;
    known[loop.iteration] = builder.coordinate(loop.coordinate, count);
    domain.extend(loop.coordinate, count);
    if (isCounted)
      domain = partitioner.filter(std::move(domain), get(loop.isRunning));
  }
  return true;
}

bool Instance::addTo(Region &region, const SymbolicAccess &access) {
  Domain domain = {{Piece()}};
  for (unsigned axis = 0; axis < launch.grid.size.size(); ++axis)
    domain.extend({Program, axis}, launch.grid.size[axis]);
  if (domain.pieces.empty())
    return true;
  if (access.address->usesUnknown || !enterLoops(access, domain))
    return false;
  for (unsigned axis = 0; axis < access.shape.size(); ++axis)
    domain.extend({Index, axis}, access.shape[axis]);
  Expression isOn = builder.constant(1);
  for (Expression guard : access.guards)
    if (llvm::DenseSet<Expression> seen; !guard->usesData || testsPosition(guard, seen))
      isOn = builder.both(isOn, get(guard));
  domain = partitioner.filter(std::move(domain), isOn);

  const ridge::Argument &buffer = launch.arguments[*access.origin];
  bool isExact = true, isPlaced = !access.address->usesData && buffer.end > buffer.begin &&
                                  llvm::none_of(access.guards, [](auto e) { return e->usesData; });
  auto add = [&](const Piece &piece, const Affine *form) {
    llvm::SmallVector<StridedSet::Axis> axes;
    for (auto [variable, count] : llvm::enumerate(piece.counts()))
      axes.push_back({form ? (*form)[variable] : 0, count});
    std::optional<StridedSet> set;
    if (form && piece.isCertain)
      set = StridedSet::of(form->constant, access.elementBytes, std::move(axes));
    isExact &= set.has_value();
    if (!set)
      return;
    region.leavesBuffer |= isPlaced && (std::cmp_less(set->start, buffer.begin) ||
                                        std::cmp_greater(set->end(), buffer.end));
    set->start -= static_cast<int64_t>(buffer.bits);
    region.sets.push_back(*set);
  };
  partitioner.linearise(domain, get(access.address), add);
  return isExact;
}

namespace {

/// How a kernel uses one array.
struct Usage {
  bool isWritten = false, holdsSummaries = false, hasTiles = false, hasUnboundedAxis = false;
};

} // namespace

static std::vector<bool> findArraysOfProblem(const AccessModel &model, const Tiling &tiling) {
  std::vector<Usage> usages(model.parameters.size());
  for (const SymbolicAccess &access : model.accesses) {
    if (!access.origin)
      continue;
    Usage &usage = usages[*access.origin];
    usage.isWritten |= !access.isLoad;
    usage.holdsSummaries |= access.writesSummary;
    usage.hasTiles |= !access.shape.empty();
  }
  for (const TiledAxis &axis : tiling.axes)
    if (axis.access->origin)
      usages[*axis.access->origin].hasUnboundedAxis |= !axis.isBounded;

  bool hasTiles = llvm::any_of(usages, std::mem_fn(&Usage::hasTiles));
  bool hasInputs = llvm::any_of(usages, [](auto &u) { return u.hasTiles && !u.isWritten; });
  std::vector<bool> isOfProblem;
  // A scalar beside tiles is a seed or a boundary of its own program. An output whose masks are
  // met, from inputs that agree, can differ only in how many copies of it the programs keep.
  for (const Usage &usage : usages)
    isOfProblem.push_back(!usage.holdsSummaries && usage.hasTiles == hasTiles &&
                          (!usage.isWritten || usage.hasUnboundedAxis || !hasInputs));
  return isOfProblem;
}

Footprints getFootprints(const AccessModel &model, const Tiling &tiling, const Launch &launch) {
  ExpressionBuilder builder;
  Partitioner partitioner;
  Footprints footprints;
  std::vector<bool> isOfProblem = findArraysOfProblem(model, tiling);
  for (const SymbolicAccess &access : model.accesses) {
    if (!access.origin)
      continue;
    auto [entry, isNew] =
        footprints.try_emplace({model.parameters[*access.origin].name, access.isLoad});
    Region &region = entry->second;
    if (isNew) {
      region.isOfProblem = isOfProblem[*access.origin];
      region.place = access.place;
      region.tileElements = mlir::ShapedType::getNumElements(access.shape);
    }
    bool isMaskedByData = llvm::any_of(tiling.axes, [&](const TiledAxis &axis) {
      return axis.access == &access && axis.isMaskedByData;
    });
    region.isExact &=
        !isMaskedByData && Instance(builder, partitioner, launch).addTo(region, access);
  }
  for (auto &[key, region] : footprints) {
    auto parameter = std::ranges::find(model.parameters, key.first, &KernelParameter::name);
    const ridge::Argument &buffer = launch.arguments[parameter - model.parameters.begin()];
    region.bytes = measureUnion(region.sets);
    region.fillsBuffer = !region.leavesBuffer && buffer.end > buffer.begin &&
                         region.bytes.low == static_cast<double>(buffer.end - buffer.begin);
  }
  return footprints;
}

} // namespace ridge::autotune
