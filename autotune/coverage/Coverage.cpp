#include "autotune/coverage/Coverage.h"

#include "lib/runtime/Device.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace ridge::autotune {

using llvm::formatv;

static constexpr size_t kMaxContendersShown = 6;
static constexpr llvm::StringLiteral kWaysOutOfDoubt =
    "Add a mask or a loop, list only configurations that suit this call, or pass reference= to "
    "autotune.";
static constexpr llvm::StringLiteral kWaysToComplete =
    "Add a mask or a loop, or list a configuration that suits this call; reference= cannot "
    "overrule the kernel's own bounds.";

Coverage::Coverage(const KernelModule &kernel) {
  Slicer slicer(model.builder);
  model.read(kernel, slicer);
  tiling = Tiling::of(model);
}

Contender::Contender(std::string name, std::shared_ptr<Coverage> given, const Launch &launch)
    : name(std::move(name)), coverage(std::move(given)), launch(launch),
      footprints(getFootprints(coverage->model, coverage->tiling, launch)) {}

namespace {

/// A requirement that a contender does not meet, or that cannot be tested.
struct Miss {
  const Requirement *requirement = nullptr;
  /// Of the relation that counts.
  const Relation *relation = nullptr;
  int64_t tiling = 0;
  std::optional<int64_t> size;

  /// Whether a single tile is too short for its axis.
  bool isShort() const {
    return relation->kind == Relation::Kind::AtLeast && tiling == requirement->tileLength;
  }
  bool isAbout(const Miss &other) const {
    const SourceLocation &a = requirement->place, &b = other.requirement->place;
    return a.line == b.line && a.column == b.column && relation->kind == other.relation->kind &&
           size == other.size && rank == other.rank;
  }
  /// How many of the contender's earlier requirements are about the same.
  int rank = 0;
  /// A length in memory that breaks the requirement.
  std::optional<int64_t> loadedLength;
};

class Judge {
public:
  Judge(llvm::ArrayRef<Contender> contenders, Device *device, bool areProposed);
  Ruling rule();

private:
  using Key = Footprints::key_type;

  bool isEmpty(size_t index) const { return contenders[index].launch.grid.numPrograms() == 0; }
  const Region &getRegion(size_t index, const Key &key) const;
  std::vector<Miss> listRivals(const Miss &miss) const;
  bool isSharedByAll(const Miss &miss) const;
  bool followsTile(const Miss &miss) const;
  bool suitsMostLengths(const Miss &miss) const;
  bool isHarmful(size_t index, Miss &miss);
  std::string describe(size_t index) const;
  bool touchSame(size_t a, size_t b) const;
  std::vector<Key> findDisagreements() const;

  void dropIncomplete(size_t complete);
  bool isAnyShort() const;
  void dropStrays();
  void dropPartial(llvm::ArrayRef<Key> disagreements);
  std::string explain(const std::string &headline, llvm::StringRef waysOut,
                      llvm::function_ref<std::string(size_t)> describeOne) const;
  void drop(llvm::function_ref<Ruling::Defect(size_t)> findDefect);

  llvm::ArrayRef<Contender> contenders;
  Device *device;
  bool areProposed;
  std::vector<std::vector<Miss>> misses;
  std::set<Key> keys;
  std::vector<size_t> remaining;
  Ruling ruling;
};

} // namespace

Judge::Judge(llvm::ArrayRef<Contender> contenders, Device *device, bool areProposed)
    : contenders(contenders), device(device), areProposed(areProposed) {
  for (const Contender &contender : contenders) {
    remaining.push_back(misses.size());
    std::vector<Miss> &own = misses.emplace_back();
    for (const Key &key : llvm::make_first_range(contender.footprints))
      keys.insert(key);
    for (const Requirement &requirement : contender.coverage->tiling.requirements) {
      const Relation *loaded = requirement.findLoadedSize();
      if (!loaded && requirement.holds(contender.launch))
        continue;
      const Relation *relation = loaded ? loaded : &requirement.alternatives.front();
      Miss miss{&requirement, relation,
                evaluate(relation->getTiling(), contender.launch).value_or(0),
                evaluate(relation->getSize(), contender.launch)};
      while (llvm::any_of(own, [&](const Miss &other) { return other.isAbout(miss); }))
        ++miss.rank;
      own.push_back(miss);
    }
  }
  std::vector<std::vector<Miss>> harmful(contenders.size());
  for (size_t index : remaining)
    for (Miss &miss : misses[index])
      if (isHarmful(index, miss))
        harmful[index].push_back(miss);
  misses = std::move(harmful);
  ruling.defects.resize(contenders.size());
}

std::vector<Miss> Judge::listRivals(const Miss &miss) const {
  std::vector<Miss> rivals;
  for (const std::vector<Miss> &own : misses)
    llvm::copy_if(own, std::back_inserter(rivals), [&](auto &one) { return one.isAbout(miss); });
  return rivals;
}

bool Judge::isSharedByAll(const Miss &miss) const {
  std::vector<Miss> rivals = listRivals(miss);
  return rivals.size() == contenders.size() &&
         llvm::all_of(rivals, [&](const Miss &rival) { return rival.tiling == miss.tiling; });
}

/// A grid that follows the tile says that the longest length ends within each one's last tile.
bool Judge::followsTile(const Miss &miss) const {
  auto countTiles = [](const Miss &one) { return one.tiling / one.requirement->tileLength; };
  return miss.relation->kind == Relation::Kind::AtLeast &&
         llvm::any_of(listRivals(miss),
                      [&](const Miss &rival) { return countTiles(rival) != countTiles(miss); });
}

bool Judge::suitsMostLengths(const Miss &miss) const {
  bool isRounded = followsTile(miss);
  return llvm::all_of(listRivals(miss), [&](const Miss &rival) {
    return miss.relation->kind == Relation::Kind::MultipleOf
               ? rival.tiling >= miss.tiling
               : miss.tiling > rival.tiling - (isRounded ? rival.requirement->tileLength : 1);
  });
}

bool Judge::isHarmful(size_t index, Miss &miss) {
  const Contender &contender = contenders[index];
  if (miss.requirement->holds(contender.launch))
    return false;
  if (!miss.relation->getSize()->usesData)
    return !isSharedByAll(miss);
  if (!areProposed && isSharedByAll(miss))
    return false;
  // Reading a GPU's memory waits for its queue, so there the grid is trusted where it says enough.
  bool isSafest = suitsMostLengths(miss);
  if (!device || (!device->usesHostMemory() && isSafest && followsTile(miss)))
    return !isSafest;
  std::optional<LoadedLengths> lengths = readLengths(
      *miss.requirement, contender.coverage->model.parameters, contender.launch, *device);
  if (!lengths)
    return !isSafest;
  if (index == 0 && !lengths->unsuited)
    ruling.metByLengths.push_back(miss.requirement);
  miss.loadedLength = lengths->unsuited;
  return miss.loadedLength.has_value();
}

std::string Judge::describe(size_t index) const {
  const Contender &contender = contenders[index];
  if (isEmpty(index))
    return "its grid is empty, but those of others are not";
  const Miss &miss = misses[index].front();
  return miss.requirement->describe(contender.coverage->model.parameters, contender.launch,
                                    miss.loadedLength);
}

const Region &Judge::getRegion(size_t index, const Key &key) const {
  static const Region kUntouched;
  auto found = contenders[index].footprints.find(key);
  return found == contenders[index].footprints.end() ? kUntouched : found->second;
}

bool Judge::touchSame(size_t a, size_t b) const {
  return llvm::all_of(
      keys, [&](const Key &key) { return getRegion(a, key).certainlyEquals(getRegion(b, key)); });
}

/// Reads come first.
std::vector<Judge::Key> Judge::findDisagreements() const {
  std::vector<Key> found;
  for (const Key &key : keys) {
    auto exact = llvm::find_if(remaining, [&](size_t i) { return getRegion(i, key).isExact; });
    if (exact == remaining.end() ||
        !llvm::all_of(remaining, [&](size_t i) { return getRegion(i, key).isOfProblem; }))
      continue;
    const Region &first = getRegion(*exact, key);
    if (llvm::any_of(remaining, [&](size_t index) {
          const Region &other = getRegion(index, key);
          return index != *exact &&
                 (other.certainlyExceeds(first) ||
                  (other.bytes.high < first.bytes.low && first.certainlyExceeds(other)));
        }))
      found.push_back(key);
  }
  std::ranges::stable_partition(found, [](const Key &key) { return key.second; });
  return found;
}

void Judge::drop(llvm::function_ref<Ruling::Defect(size_t)> findDefect) {
  llvm::erase_if(remaining, [&](size_t index) {
    return !(ruling.defects[index] = findDefect(index)).reason.empty();
  });
}

void Judge::dropIncomplete(size_t complete) {
  drop([&](size_t index) -> Ruling::Defect {
    // Other accesses may hide what a short tile skips, or that tiles run into their neighbours.
    bool mayBeHidden = llvm::any_of(misses[index], [](const Miss &miss) {
      return miss.isShort() || miss.loadedLength ||
             miss.requirement->breach == Requirement::Breach::Overrun;
    });
    if (!isEmpty(index) && (misses[index].empty() || (!mayBeHidden && touchSame(index, complete))))
      return {};
    return {describe(index)};
  });
}

/// Whether a shortfall is certain even where the footprints depend on data.
bool Judge::isAnyShort() const {
  return llvm::any_of(remaining, [&](size_t index) {
    return isEmpty(index) || llvm::any_of(misses[index], [&](const Miss &miss) {
             const Key &key = miss.requirement->region;
             if (miss.loadedLength)
               return true;
             return miss.isShort() && llvm::any_of(remaining, [&](size_t other) {
                      return key.first.empty() ||
                             !getRegion(index, key).certainlyEquals(getRegion(other, key));
                    });
           });
  });
}

void Judge::dropStrays() {
  auto findStray = [&](size_t index) -> Ruling::Defect {
    for (const auto &[key, region] : contenders[index].footprints)
      if (region.leavesBuffer)
        return {formatv("{0}:{1}: out-of-bounds {2} '{3}'", region.place.file, region.place.line,
                        key.second ? "load from" : "store to", key.first),
                true};
    return {};
  };
  if (llvm::any_of(remaining, [&](size_t index) { return !findStray(index).isFault; }))
    drop(findStray);
}

/// Where the smallest tiles cover whole arrays, larger ones that cover less drop a remainder.
void Judge::dropPartial(llvm::ArrayRef<Key> disagreements) {
  for (const Key &key : disagreements) {
    size_t finest = *llvm::min_element(remaining, [&](size_t a, size_t b) {
      return getRegion(a, key).tileElements < getRegion(b, key).tileElements;
    });
    const Region &whole = getRegion(finest, key);
    if (!whole.fillsBuffer)
      continue;
    drop([&](size_t index) -> Ruling::Defect {
      const Region &region = getRegion(index, key);
      if (region.tileElements == whole.tileElements || !whole.certainlyExceeds(region))
        return {};
      return {formatv("{0}:{1} covers {2:f0} of the {3:f0} bytes of '{4}'", whole.place.file,
                      whole.place.line, region.bytes.low, whole.bytes.low, key.first)};
    });
  }
}

std::string Judge::explain(const std::string &headline, llvm::StringRef waysOut,
                           llvm::function_ref<std::string(size_t)> describeOne) const {
  std::string message = headline;
  std::set<std::string> shown;
  for (size_t index : remaining)
    if (std::string text = describeOne(index);
        shown.size() < kMaxContendersShown && shown.insert(text).second)
      message += "\n  " + contenders[index].name + ": " + text;
  return message + "\n" + waysOut.str();
}

Ruling Judge::rule() {
  if (llvm::all_of(remaining, [&](size_t index) { return isEmpty(index); }))
    return ruling;
  auto complete = llvm::find_if(
      remaining, [&](size_t index) { return !isEmpty(index) && misses[index].empty(); });
  if (complete != remaining.end()) {
    dropIncomplete(*complete);
  } else if (isAnyShort() || !findDisagreements().empty()) {
    ruling.doubt = explain("no configuration does the whole job:", kWaysToComplete,
                           [&](size_t i) { return describe(i); });
    ruling.areAllIncomplete = true;
    return ruling;
  }

  std::vector<Key> disagreements = findDisagreements();
  if (disagreements.empty())
    return ruling;
  dropStrays();
  dropPartial(disagreements);
  if (disagreements = findDisagreements(); disagreements.empty())
    return ruling;
  const Key &key = disagreements.front();
  ruling.doubt = explain(
      formatv("the configurations {0} different parts of '{1}', and nothing shows which is meant:",
              key.second ? "read" : "write", key.first),
      kWaysOutOfDoubt, [&](size_t index) -> std::string {
        const Region &region = getRegion(index, key);
        if (region.sets.empty())
          return "none";
        int64_t end = llvm::max_element(region.sets, [](auto &a, auto &b) {
                        return a.end() < b.end();
                      })->end();
        return formatv("{0}:{1} covers {2:f0} bytes, up to byte {3}", region.place.file,
                       region.place.line, region.bytes.low, end);
      });
  return ruling;
}

Ruling judge(llvm::ArrayRef<Contender> contenders, Device *device, bool areProposed) {
  return Judge(contenders, device, areProposed).rule();
}

} // namespace ridge::autotune
