#include "autotune/coverage/Guard.h"

#include "autotune/coverage/Pattern.h"

#include "llvm/ADT/StringSet.h"

namespace ridge::autotune {

/// Beyond this many sizes, a guard forgets them and starts again.
static constexpr size_t kMaxRemembered = 1 << 14;

llvm::SmallString<128> Guard::describe(const Terms &own, const Launch &launch,
                                       uint64_t otherGrid) const {
  llvm::SmallString<128> bytes;
  auto append = [&](const auto &value) {
    bytes += llvm::StringRef(reinterpret_cast<const char *>(&value), sizeof value);
  };
  append(launch.grid.size);
  append(isOpen ? otherGrid : 0);
  for (unsigned index : own.sizes)
    append(launch.arguments[index].bits);
  return bytes;
}

bool Guard::admits(llvm::StringRef specialisation, const Launch &launch, uint64_t otherGrid,
                   llvm::function_ref<Device *()> getDevice) const {
  auto found = terms.find(specialisation);
  if (found == terms.end())
    return false;
  const Terms &own = found->second;
  auto suitLengths = [&](llvm::ArrayRef<const Requirement *> requirements) {
    Device *device = requirements.empty() ? nullptr : getDevice();
    return !device || llvm::all_of(requirements, [&](const Requirement *one) {
      auto lengths = readLengths(*one, own.coverage->model.parameters, launch, *device);
      return lengths && !lengths->unsuited;
    });
  };
  if (own.isProven && launch.grid.numPrograms() > 0 &&
      llvm::all_of(own.requirements, [&](auto *one) { return one->holds(launch); }))
    return suitLengths(own.onLengths);
  auto size = own.admitted.find(describe(own, launch, otherGrid));
  return size != own.admitted.end() && suitLengths(size->second);
}

static void addSizeNames(const AccessModel &model, llvm::StringSet<> &names) {
  std::vector<Expression> roots;
  for (const SymbolicAccess &access : model.accesses) {
    roots.push_back(access.address);
    llvm::append_range(roots, access.guards);
    for (const LoopModel &loop : access.loops)
      roots.push_back(loop.tripCount);
  }
  // A footprint does not depend on the value of data, only on its being data.
  auto isNoData = [](Expression part) { return part->kind != ExpressionNode::Kind::Data; };
  for (Expression part : listParts(roots, isNoData))
    if (isCoordinate(part, Coordinate::Kind::Argument))
      names.insert(model.parameters[part->coordinate.number].name);
}

static std::vector<unsigned> findSizes(llvm::ArrayRef<Contender> contenders) {
  llvm::StringSet<> names;
  for (const Contender &contender : contenders)
    addSizeNames(contender.coverage->model, names);
  std::vector<unsigned> sizes;
  for (auto [index, parameter] : llvm::enumerate(contenders.front().coverage->model.parameters))
    if (!parameter.isPointer && names.contains(parameter.name))
      sizes.push_back(index);
  return sizes;
}

/// Whether the winner's requirements, where they hold, make it touch what any other would.
static bool differOnlyInAffineTiles(llvm::ArrayRef<Contender> contenders) {
  auto digest = [](const Contender &contender) {
    return Pattern(contender.coverage->model, contender.coverage->tiling).digestAccesses(false);
  };
  if (!contenders.front().coverage->tiling.isAffine)
    return false;
  std::set<uint64_t> winner = digest(contenders.front());
  return llvm::all_of(contenders.drop_front(),
                      [&](auto &other) { return digest(other) == winner; });
}

/// Whether the grids differ along an axis that nothing in the kernel ends.
static bool differInUnboundedAxes(llvm::ArrayRef<Contender> contenders) {
  const Contender &winner = contenders.front();
  for (unsigned axis = 0; axis < winner.launch.grid.size.size(); ++axis)
    for (const Contender &other : contenders)
      if (!(winner.coverage->tiling.boundedGridAxes >> axis & 1) &&
          other.launch.grid.size[axis] != winner.launch.grid.size[axis])
        return true;
  return false;
}

bool Guard::review(llvm::StringRef specialisation, llvm::ArrayRef<Contender> contenders,
                   uint64_t otherGrid, Device *device, bool isChosen) {
  const Contender &winner = contenders.front();
  const Tiling &tiling = winner.coverage->tiling;
  std::vector<const Requirement *> requirements;
  for (const Requirement &requirement : tiling.requirements) {
    bool holds = requirement.holds(winner.launch);
    // No argument can change the verdict on constants, or on a constant and a loaded length.
    const Relation *loaded = requirement.findLoadedSize();
    if (holds || !llvm::all_of(requirement.alternatives, [](const Relation &one) {
          return one.getTiling()->isConstant() &&
                 (one.getSize()->isConstant() || one.getSize()->usesData);
        }))
      requirements.push_back(&requirement);
    std::pair place(requirement.place.line, requirement.place.column);
    if (holds || loaded || llvm::is_contained(tolerated, place))
      continue;
    // The others here are only a sample, so only a tuning of them all can show this to be harmless.
    if (!isChosen)
      return false;
    tolerated.push_back(place);
  }
  Ruling ruling;
  if (!isChosen || tiling.loadsLengths())
    ruling = judge(contenders, device, isProposed);
  if (!isChosen && (!ruling.doubt.empty() || !ruling.defects.front().reason.empty()))
    return false;

  auto [entry, isNew] = terms.try_emplace(specialisation);
  Terms &own = entry->second;
  bool isUnbounded = differInUnboundedAxes(contenders);
  own.isProven = !isUnbounded && (isNew ? differOnlyInAffineTiles(contenders) : own.isProven);
  own.coverage = winner.coverage;
  own.requirements = std::move(requirements);
  if (isNew)
    own.sizes = findSizes(contenders);
  if (own.admitted.size() == kMaxRemembered)
    own.admitted.clear();
  isOpen |= isUnbounded || !tiling.unmaskedTiles.empty();
  own.admitted[describe(own, winner.launch, otherGrid)] = own.onLengths =
      std::move(ruling.metByLengths);
  return true;
}

} // namespace ridge::autotune
