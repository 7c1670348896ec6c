#include "lib/emulator/machine/ProgramOrder.h"

namespace ridge::emulator {

/// By row. It ignores control flow, as compilers rarely reuse a PTX register.
static std::vector<bool> findBranchInputs(const Kernel &kernel) {
  std::vector<bool> isInput(kernel.numRows);
  for (const Instruction &instruction : kernel.code)
    if (instruction.guard && instruction.statement->spelling.starts_with("bra"))
      isInput[instruction.guard->row] = true;
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    for (const Instruction &instruction : llvm::reverse(kernel.code)) {
      if (instruction.pipe == Pipe::Memory || instruction.pipe == Pipe::Control ||
          llvm::none_of(instruction.results, [&](Row row) { return isInput[row]; }))
        continue;
      for (Row source : instruction.sources) {
        hasGrown |= !isInput[source];
        isInput[source] = true;
      }
    }
  }
  return isInput;
}

/// By instruction: whether it lies in inline assembly that ends in the comment "per thread".
static std::vector<bool> findPerThreadCode(const Kernel &kernel) {
  static constexpr llvm::StringLiteral kBegin = "// begin inline asm", kEnd = "// per thread\n";
  llvm::StringRef text = kernel.file->text;
  // Where each such block ends, and where it begins.
  std::map<const char *, const char *> blocks;
  for (size_t end = text.find(kEnd); end != text.npos; end = text.find(kEnd, end + 1))
    if (size_t begin = text.take_front(end).rfind(kBegin); begin != text.npos)
      blocks[text.data() + end] = text.data() + begin;

  std::vector<bool> isPerThread;
  for (const Instruction &instruction : kernel.code) {
    const char *place = instruction.statement->spelling.data();
    auto block = blocks.lower_bound(place);
    isPerThread.push_back(block != blocks.end() && std::less()(block->second, place));
  }
  return isPerThread;
}

ProgramOrder::ProgramOrder(const Kernel &kernel, llvm::ArrayRef<Span> variables,
                           const Reporter &reporter, unsigned firstWarp)
    : kernel(kernel), variables(variables), reporter(reporter), firstWarp(firstWarp),
      isPerThread(findPerThreadCode(kernel)) {
  std::vector<bool> isInput = findBranchInputs(kernel);
  for (auto [pc, instruction] : llvm::enumerate(kernel.code))
    if (instruction.sync == Sync::VolatileLoad && !isPerThread[pc] &&
        llvm::any_of(instruction.results, [&](Row row) { return isInput[row]; }))
      decisiveLoads.insert(pc);
}

bool ProgramOrder::concerns(const Kernel &kernel) {
  return llvm::any_of(kernel.code, [](const Instruction &instruction) {
    return instruction.releases || instruction.acquires || instruction.sync == Sync::VolatileLoad;
  });
}

void ProgramOrder::Witnesses::add(Site site) {
  if (sites.empty() || (sites.size() == 1 && sites[0].thread != site.thread))
    sites.push_back(site);
}

void ProgramOrder::Witnesses::add(const Witnesses &others) {
  for (Site site : others.sites)
    add(site);
}

void ProgramOrder::reset(unsigned numWarps) {
  trails.assign(numWarps, {});
  points.clear();
  pollers.clear();
}

void ProgramOrder::meet(uint32_t warps) {
  auto hasMet = [&](unsigned thread) { return warps >> (thread / kWarpSize - firstWarp) & 1; };
  for (auto [warp, trail] : llvm::enumerate(trails))
    if (warps >> warp & 1)
      trail = {};
  std::erase_if(points, [&](const auto &entry) {
    const auto &[actors, earlier, later] = entry.second;
    return llvm::all_of(llvm::concat<const Site>(actors.sites, earlier.sites, later.sites),
                        [&](Site site) { return hasMet(site.thread); });
  });
  std::erase_if(pollers, [&](const auto &entry) { return hasMet(entry.second); });
}

bool ProgramOrder::areOneOperation(Pc a, Pc b) const {
  ptx::DebugLocation one = kernel.code[a].statement->origin;
  ptx::DebugLocation other = kernel.code[b].statement->origin;
  return one.file == other.file && one.line == other.line && one.column == other.column;
}

void ProgramOrder::reach(unsigned warp, Pc pc, LaneMask lanes) {
  if (isPerThread[pc])
    return;
  const Instruction &instruction = kernel.code[pc];
  Trail &trail = trails[warp];
  if (!trail.operation || !areOneOperation(*trail.operation, pc)) {
    trail.accesses.add(std::exchange(trail.accessesOfOperation, {}));
    trail.lastAtomic.reset();
    trail.isFenced = false;
  }
  trail.operation = pc;
  auto acquire = [&](Pc atomic) {
    if (!llvm::is_contained(trail.acquires, atomic))
      trail.acquires.push_back(atomic);
  };

  // A fence makes the atomics before it acquire, and those after it release.
  if (instruction.sync == Sync::Fence) {
    trail.isFenced = true;
    if (trail.lastAtomic)
      acquire(*trail.lastAtomic);
    return;
  }
  trail.lastAtomic = pc;
  Point &point = points[pc];
  for (unsigned lane : EachLane{lanes})
    point.actors.add({pc, (firstWarp + warp) * kWarpSize + lane});
  if (instruction.releases || trail.isFenced)
    point.earlier.add(trail.accesses);
  if (instruction.acquires)
    acquire(pc);
  check(point);
}

void ProgramOrder::noteAccess(Site site, uint64_t address) {
  auto holdsIt = [&](const Span &span) { return span.begin <= address && address < span.end; };
  if (llvm::any_of(variables, holdsIt))
    return;
  if (decisiveLoads.contains(site.pc))
    checkPoll(site, address);

  Trail &trail = trails[site.thread / kWarpSize - firstWarp];
  const Instruction &instruction = kernel.code[site.pc];
  bool isAtomic = instruction.sync == Sync::Atomic && !isPerThread[site.pc];
  // A pipelined copy reads for a later iteration, and a barrier precedes the use of what it read.
  bool readsAhead = instruction.statement->spelling.starts_with("cp.async.c");
  if (isAtomic) {
    trail.accessesOfOperation.add(site);
  } else if (!readsAhead) {
    trail.accesses.add(site);
    trail.operation.reset();
  }
  for (Pc acquire : trail.acquires) {
    if (isAtomic && areOneOperation(acquire, site.pc))
      continue;
    Point &point = points[acquire];
    point.later.add(site);
    check(point);
  }
}

void ProgramOrder::check(const Point &point) const {
  for (Site actor : point.actors.sites) {
    for (Site access : point.earlier.sites)
      if (access.thread != actor.thread)
        reporter.fault(
            actor,
            "incomplete release: no barrier orders it after another thread's earlier "
            "access to global memory",
            Note{access.pc, "the access by " + reporter.nameThread(access.thread) + " is here"});
    for (Site access : point.later.sites)
      if (access.thread != actor.thread)
        reporter.fault(
            access,
            "incomplete acquire: no barrier orders this access to global memory after "
            "another thread's acquire",
            Note{actor.pc, "the acquire by " + reporter.nameThread(actor.thread) + " is here"});
  }
}

/// Compares only each warp's first address, since later iterations may move on to those of another
/// warp.
void ProgramOrder::checkPoll(Site site, uint64_t address) {
  Trail &trail = trails[site.thread / kWarpSize - firstWarp];
  if (llvm::is_contained(trail.polls, site.pc))
    return;
  trail.polls.push_back(site.pc);
  if (auto [first, isNew] = pollers.try_emplace({site.pc, address}, site.thread); !isNew)
    reporter.fault(site,
                   "warps may disagree: each loads this volatile value for itself and branches on "
                   "it, and another program may write between them",
                   Note{site.pc, reporter.nameThread(first->second) + " loads it too"});
}

} // namespace ridge::emulator
