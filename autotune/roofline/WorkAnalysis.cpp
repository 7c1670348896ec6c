#include "autotune/roofline/WorkAnalysis.h"

#include "autotune/roofline/StridedSet.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/transforms/RunPasses.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ridge::autotune {

/// The size of a page. Alignment beyond this makes no difference to any cache.
static constexpr int64_t kMaxAlignment = 4096;
/// The most gathered addresses of one access whose union is worth finding.
static constexpr size_t kMaxSortedRows = 1 << 20;

WorkAnalysis::WorkAnalysis(func::FuncOp kernel, const Launch &original, IndexArrays *atHand)
    : kernel(kernel), arguments(original.arguments.vec()), launch{original.grid, arguments},
      axes(kernel) {
  if (arguments.size() != kernel.getNumArguments())
    throw Error(llvm::formatv("'{0}' takes {1} arguments at launch, but {2} were given",
                              kernel.getName(), kernel.getNumArguments(), arguments.size())
                    .str());

  countOps();
  if (atHand && !counts.assumptions.empty()) {
    // Trials rely on what a launch can reach, so that must hold whatever the arrays contain.
    WorkCounts forAnyData = std::move(counts);
    arrays = atHand;
    countOps();
    if (partitioner.hasGivenUp()) {
      arrays = nullptr;
      countOps();
    }
    counts.staysInBuffers = forAnyData.staysInBuffers;
    counts.reaches = std::move(forAnyData.reaches);
  }

  for (const ComputeWork &work : computeWork) {
    counts.issued[work.pipe] += work.issued();
    counts.useful[work.pipe] += work.useful;
  }
  for (const AccessWork &work : accessWork) {
    counts.loadedBytes += work.bytes * work.reads;
    counts.storedBytes += work.bytes * work.writes;
  }
  const Footprint &all = getFootprint(counts.programs);
  counts.uniqueBytes = all.read + all.written;
}

void WorkAnalysis::countOps() {
  if (arrays)
    slicer.emplace(builder, launch, kernel, *arrays);
  else
    slicer.emplace(builder, launch);
  padding.emplace(*slicer);
  partitioner = Partitioner(/*followsData=*/arrays != nullptr);
  counts = {};
  computeWork.clear();
  combiningOps.clear();
  accessWork.clear();
  accessDomains.clear();
  scopes.clear();

  Scope grid = {.domain = {{Piece()}}};
  for (unsigned axis = 0; axis < launch.grid.size.size(); ++axis)
    grid.domain.extend({Coordinate::Kind::Program, axis}, launch.grid.size[axis]);
  counts.programs = std::min(grid.domain.count().high, 0x1p62);
  counts.reaches.resize(arguments.size());
  visit(kernel.front(), std::move(grid));
}

void WorkAnalysis::assume(Operation *op, const Twine &sentence) {
  SourceLocation place = getSourceLocation(op->getLoc());
  std::string text = llvm::formatv("{0}:{1}: {2}", place.file, place.line, sentence.str());
  if (!llvm::is_contained(counts.assumptions, text))
    counts.assumptions.push_back(text);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

WorkAnalysis::Scope WorkAnalysis::narrow(Scope scope, Expression condition) {
  return {partitioner.filter(std::move(scope.domain), condition),
          scope.isUniform && !condition->usesProgram && !condition->usesData};
}

Domain WorkAnalysis::getElements(const Scope &scope, ArrayRef<int64_t> shape,
                                 Expression condition) {
  Domain domain = scope.domain;
  for (unsigned axis = 0; axis < shape.size(); ++axis)
    domain.extend({Coordinate::Kind::Index, axis}, shape[axis]);
  return partitioner.filter(std::move(domain), condition);
}

void WorkAnalysis::visit(Block &block, Scope entry) {
  if (entry.domain.pieces.empty())
    return;
  Scope &scope = scopes[&block] = std::move(entry);
  for (Operation &op : block) {
    if (isa<scf::ForOp, scf::WhileOp>(op))
      visitLoop(&op, scope);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      visitIf(branch, scope);
    else if (std::optional<Access> access = Access::of(&op))
      visitAccess(&op, *access, scope);
    else
      visitCompute(&op, scope);
  }
}

double WorkAnalysis::getExecutions(Block *block) const {
  auto found = scopes.find(block);
  return found == scopes.end() ? 0 : found->second.domain.count().expected;
}

void WorkAnalysis::visitLoop(Operation *loop, const Scope &outer) {
  LoopModel model = slicer->getLoop(loop);
  if (model.tripCount->usesData)
    assume(loop, llvm::formatv("the number of iterations depends on data; assumed {0}",
                               model.maxTripCount));

  auto enter = [&](int64_t iterations, Expression condition) {
    Scope scope = {outer.domain, outer.isUniform};
    scope.domain.extend(model.coordinate, iterations);
    scope.domain.isUnbounded |= model.isUnbounded;
    return narrow(std::move(scope), condition);
  };
  if (auto whileLoop = dyn_cast<scf::WhileOp>(loop))
    visit(*whileLoop.getBeforeBody(),
          enter(model.maxTripCount + 1,
                builder.negate(builder.less(model.tripCount, model.iteration))));
  visit(loop->getRegions().back().front(), enter(model.maxTripCount, model.isRunning));
}

void WorkAnalysis::visitIf(scf::IfOp branch, const Scope &outer) {
  Expression condition = slicer->get(branch.getCondition());
  if (condition->usesData)
    assume(branch, "the branch depends on data; assumed that both sides run");
  visit(*branch.thenBlock(), narrow(outer, condition));
  if (branch.elseBlock())
    visit(*branch.elseBlock(), narrow(outer, builder.negate(condition)));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// Whether `op` only decodes operands whose scales the tensor cores can apply themselves.
static bool onlyDecodes(Operation *op, int reach = 32) {
  return reach > 0 && isMemoryEffectFree(op) && !op->use_empty() &&
         llvm::all_of(op->getUses(), [&](OpOperand &use) {
           auto operand = dyn_cast<MicroscaledOp>(use.getOwner());
           return operand ? use.get() == operand.getDecoded() &&
                                llvm::all_of(operand->getUsers(),
                                             [](Operation *dot) {
                                               return isa<DotOp>(dot) &&
                                                      gpu::getBlockScaling(cast<DotOp>(dot));
                                             })
                          : !isa<DotOp>(use.getOwner()) && onlyDecodes(use.getOwner(), reach - 1);
         });
}

static Pipe getPipe(DotOp dot) {
  if (gpu::BlockScalingAttr scaling = gpu::getBlockScaling(dot))
    return scaling.isPacked() ? Pipe::TensorF4 : Pipe::TensorF8;
  Type operand = getElementTypeOrSelf(dot.getLhs());
  if (operand.isF16())
    return dot.getType().getElementType().isF16() ? Pipe::TensorF16Acc16 : Pipe::TensorF16;
  if (operand.isBF16())
    return Pipe::TensorBF16;
  if (operand.isF32())
    return dot.getPrecision() == DotPrecision::TF32 ? Pipe::TensorTF32 : Pipe::F32;
  if (operand.isF64())
    return Pipe::TensorF64;
  return operand.isInteger() ? Pipe::TensorI8 : Pipe::TensorF8;
}

/// Nothing for an op that computes nothing.
static std::optional<Pipe> getPipe(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    return getPipe(dot);
  if (!op->hasTrait<OpTrait::Elementwise>() || isa<AssumeOp, PtrCastOp, arith::BitcastOp>(op))
    return std::nullopt;

  Type type = getElementTypeOrSelf(op->getResult(0));
  if (!isa<FloatType>(type) ||
      isa<CastOpInterface, arith::SelectOp, arith::NegFOp, math::AbsFOp, math::CopySignOp>(op))
    return Pipe::Integer;
  bool isPlain = isa<arith::ArithDialect>(op->getDialect())
                     ? !isa<arith::DivFOp, arith::RemFOp>(op)
                     : isa<math::FmaOp, math::FloorOp, math::CeilOp, math::TruncOp, math::RoundOp,
                           math::RoundEvenOp>(op);
  return !isPlain ? Pipe::Special : type.isF64() ? Pipe::F64 : Pipe::F32;
}

Count WorkAnalysis::weigh(Scope &scope, ArrayRef<int64_t> shape, Expression condition) {
  auto [entry, isNew] = scope.shares.try_emplace(condition);
  if (isNew)
    entry->second =
        getElements(scope, shape, condition).count() * (1.0 / ShapedType::getNumElements(shape));
  return entry->second;
}

double WorkAnalysis::getUsefulShare(Value tile, unsigned axis, std::optional<int64_t> position) {
  Scope &scope = scopes.at(tile.getParentBlock());
  ArrayRef<int64_t> shape = getShape(tile.getType());
  double all = weigh(scope, {}, builder.constant(1)).expected;
  TileIndex index(shape.size(), builder.constant(0));
  index[axis] = position ? builder.constant(*position) : slicer->getIndex(shape)[axis];
  return all > 0 ? weigh(scope, shape, padding->isUseful(tile, index)).expected / all : 1;
}

Extent WorkAnalysis::getExtent(Value tile, unsigned axis) {
  int64_t size = getShape(tile.getType())[axis];
  double length = size, mean = length * getUsefulShare(tile, axis, std::nullopt);
  double fullShare = std::min(getUsefulShare(tile, axis, size - 1), mean / length);
  return {length, fullShare, fullShare < 1 ? (mean - fullShare * length) / (1 - fullShare) : 0};
}

void WorkAnalysis::visitCompute(Operation *op, Scope &scope) {
  bool combines = isa<ReduceOp, ScanOp>(op);
  if ((!combines && !getPipe(op)) || onlyDecodes(op))
    return;

  // The op runs once for each element of this shape; a dot, once for each product.
  Value tile = combines ? op->getOperand(0) : op->getResult(0);
  SmallVector<int64_t> shape(getShape(tile.getType()));
  Expression isUseful = builder.constant(1);
  if (auto dot = dyn_cast<DotOp>(op)) {
    shape.push_back(dot.getK());
    isUseful = padding->isUsefulProduct(dot, slicer->getIndex(shape));
  } else if (!shape.empty() && (combines || getPipe(op) != Pipe::Integer)) {
    isUseful = padding->isUseful(tile, slicer->getIndex(shape));
  }
  Count all = weigh(scope, {}, builder.constant(1)), useful = weigh(scope, shape, isUseful);

  auto record = [&](Operation *counted) {
    double operations =
        ShapedType::getNumElements(shape) * (isa<DotOp, math::FmaOp>(counted) ? 2 : 1);
    if (std::optional<Pipe> pipe = getPipe(counted))
      computeWork.push_back(
          {counted, *pipe, operations, all, useful * operations, scope.isUniform});
  };
  if (!combines)
    return record(op);
  combiningOps.push_back(op);
  op->getRegion(0).walk(record);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// The bytes that `piece` accesses as the variables that `isFree` accepts vary.
static std::optional<StridedSet> getBytes(const Piece &piece, const Affine &address,
                                          int64_t elementBytes,
                                          function_ref<bool(unsigned)> isFree) {
  SmallVector<StridedSet::Axis> axes;
  for (auto [variable, count] : llvm::enumerate(piece.counts()))
    if (isFree(variable))
      axes.push_back({address[variable], count});
  return StridedSet::of(address.constant, elementBytes, std::move(axes));
}

/// Appends all the bytes that `piece` accesses. False if they lie beyond any address.
static bool appendBytes(const Piece &piece, const Affine &address, int64_t elementBytes,
                        std::vector<StridedSet> &sets) {
  Affine form = piece.fold(address);
  std::optional<StridedSet> set = getBytes(piece, form, elementBytes, [](auto) { return true; });
  if (!set ||
      (form.column && !(llvm::isInt<61>(form.column->min) && llvm::isInt<61>(form.column->max))))
    return false;
  std::vector<int64_t> offsets = form.column ? form.column->values : std::vector<int64_t>(1);
  std::ranges::sort(offsets);
  for (auto [row, offset] : llvm::enumerate(offsets)) {
    int64_t step = row > 0 ? offset - offsets[row - 1] : INT64_MAX;
    if (step == 0 || (set->axes.empty() && step <= set->run))
      sets.back().run += step;
    else
      sets.emplace_back(*set).start += offset;
  }
  return true;
}

/// Takes the layout of `work`'s tiles from those of one piece.
static void describeTile(const Piece &piece, const Affine &address, unsigned rank,
                         AccessWork &work) {
  auto isInTile = [&](unsigned variable) { return piece.moves(variable, Coordinate::Kind::Index); };
  if (std::optional<StridedSet> tile = getBytes(piece, address, work.elementBytes, isInTile)) {
    work.runBytes = tile->run;
    work.pitchBytes = tile->axes.empty() ? 0 : tile->axes.front().stride;
    uint64_t bits = tile->start | kMaxAlignment;
    if (address.column) {
      work.isGathered = true;
      bits = kMaxAlignment;
      for (int64_t offset : address.column->values)
        bits |= tile->start + offset;
    }
    for (const StridedSet::Axis &axis : tile->axes)
      bits |= axis.stride;
    for (auto [variable, count] : llvm::enumerate(piece.counts()))
      bits |= count > 1 && !isInTile(variable) ? address[variable] : 0;
    work.alignment = int64_t{1} << std::countr_zero(bits);
  }
  for (unsigned axis = 0; axis < rank; ++axis)
    for (auto [step, stride] :
         llvm::zip(piece.get({Coordinate::Kind::Index, axis}).coefficients, address.coefficients))
      if (step == 1 && stride == work.elementBytes)
        work.contiguousAxis = axis;
}

/// Holds all that `piece` accesses. Where the address has no affine `form`, its range serves.
static std::optional<StridedSet> enclose(const Piece &piece, Expression address, const Affine *form,
                                         int64_t elementBytes) {
  if (form)
    return getBytes(piece, *form, elementBytes, [](auto) { return true; });
  auto [min, max] = address->range;
  if (min < 0 || !llvm::isUInt<60>(max))
    return std::nullopt;
  return StridedSet{min, max - min + elementBytes};
}

/// Whether `set` is so near to `pointer` that no offset of 32 bits wraps on the way there.
static bool isNear(const StridedSet &set, const Argument &pointer, int64_t elementBytes) {
  auto base = static_cast<int64_t>(pointer.bits);
  return llvm::isInt<32>((set.start - base) / elementBytes) &&
         llvm::isInt<32>((set.end() - base) / elementBytes - 1);
}

static bool liesWithin(const StridedSet &set, const Argument &buffer) {
  return std::cmp_greater_equal(set.start, buffer.begin) &&
         std::cmp_less_equal(set.end(), buffer.end);
}

static void add(Reach &reach, const Reach &more) {
  llvm::append_range(reach.sets, more.sets);
  reach.isKnown &= more.isKnown;
}

void WorkAnalysis::visitAccess(Operation *op, const Access &access, const Scope &scope) {
  ArrayRef<int64_t> shape = access.shape();
  TileIndex index = slicer->getIndex(shape);
  Expression mask = slicer->getMask(access, index), address = slicer->getAddress(access, index);
  if (mask->usesData)
    assume(op, "the mask depends on data; assumed that data turns no element off");
  if (address->usesData)
    assume(op, "the address depends on data; assumed that distinct indices reach distinct bytes");

  Domain domain = getElements(scope, shape, mask);
  int64_t elementBytes = getElementBytes(access.type);
  AccessWork work = {.op = op,
                     .reads = !isa<StoreOp>(op),
                     .writes = !isa<LoadOp>(op),
                     .elementBytes = elementBytes,
                     .elements = ShapedType::getNumElements(shape),
                     .executions = scope.domain.count(),
                     .bytes = domain.count() * elementBytes,
                     .runBytes = elementBytes,
                     .isGathered = address->usesData,
                     .alignment = kMaxAlignment,
                     .vectorBytes = elementBytes};

  llvm::SmallBitVector origins = getOrigins(access.base);
  bool isKnown =
      !arrays && !address->usesData && !domain.isUnbounded && !mayComeFromInteger(access.base);
  Reach reach = {.isKnown = isKnown || domain.pieces.empty()};
  double largest = 0;
  size_t rows = 0;
  bool isAffine = true;
  partitioner.linearise(domain, address, [&](const Piece &piece, const Affine *form) {
    rows += piece.numRows();
    isAffine &= form != nullptr;
    std::optional<StridedSet> set = enclose(piece, address, form, elementBytes);
    if (isKnown && set && llvm::any_of(origins.set_bits(), [&](unsigned origin) {
          return isNear(*set, arguments[origin], elementBytes);
        }))
      reach.sets.push_back(*set);
    else
      reach.isKnown = false;
    if (form && !address->usesData && piece.volume() > largest) {
      largest = piece.volume();
      describeTile(piece, *form, shape.size(), work);
    }
  });
  counts.staysInBuffers = counts.staysInBuffers && reach.isKnown && origins.count() == 1 &&
                          llvm::all_of(reach.sets, [&](const StridedSet &set) {
                            return liesWithin(set, arguments[origins.find_first()]);
                          });
  for (unsigned origin : origins.set_bits()) {
    if (work.reads)
      add(counts.reaches[origin].read, reach);
    if (work.writes)
      add(counts.reaches[origin].written, reach);
  }
  for (unsigned axis = 0; axis < shape.size(); ++axis) {
    AccessRuns runs = axes.getRuns(access, axis);
    work.vectorBytes = std::max(work.vectorBytes, runs.vectorLength() * elementBytes);
    if (runs.contiguous > 1)
      work.contiguousAxis = axis;
    if (largest == 0)
      work.runBytes = std::max(work.runBytes, runs.contiguous * elementBytes);
  }
  if (arrays && !address->usesData && (!isAffine || rows > kMaxSortedRows)) {
    assume(op, "the addresses are too scattered to follow; assumed that they are distinct");
    address = nullptr;
  }
  if (mayComeFromInteger(access.base))
    origins.reset();
  accessWork.push_back(work);
  accessDomains.push_back({std::move(domain), address, std::move(origins)});
}

double WorkAnalysis::getBufferBytes(const llvm::SmallBitVector &origins) const {
  double bytes = 0;
  for (unsigned origin : origins.set_bits()) {
    const Argument &buffer = arguments[origin];
    bytes += buffer.end > buffer.begin ? buffer.end - buffer.begin : HUGE_VAL;
  }
  return origins.any() ? bytes : HUGE_VAL;
}

std::pair<Count, double> WorkAnalysis::measure(function_ref<bool(const AccessWork &)> isChosen,
                                               int64_t programs) {
  Expression position = builder.constant(0);
  for (unsigned axis : {2, 1, 0})
    position =
        builder.add(builder.scale(position, launch.grid.size[axis]), slicer->getProgramId(axis));
  Expression isIncluded = builder.less(position, builder.constant(programs));

  /// The accesses through one pointer.
  struct Group {
    std::vector<StridedSet> sets;
    /// The bytes of accesses whose addresses are not affine and so are in no set: the expected
    /// number, and an upper bound.
    double scattered = 0, mostScattered = 0;
  };
  llvm::SmallMapVector<llvm::SmallBitVector, Group, 4> groups;
  std::vector<StridedSet> certain;
  bool isAllCertain = true;
  double requested = 0;

  for (auto &&[work, access] : llvm::zip(accessWork, accessDomains)) {
    if (!isChosen(work))
      continue;
    Domain domain = partitioner.filter(access.domain, isIncluded);
    Count bytes = domain.count() * work.elementBytes;
    requested += bytes.expected;
    Group &group = groups[access.origins];
    if (!access.address) {
      group.scattered += bytes.expected;
      group.mostScattered += bytes.high;
      isAllCertain = false;
      continue;
    }
    bool isGuessed = access.address->usesData;
    bool isConfined = !isGuessed && !domain.isUnbounded;
    partitioner.linearise(domain, access.address, [&](const Piece &piece, const Affine *form) {
      size_t first = group.sets.size();
      if (!form || !appendBytes(piece, *form, work.elementBytes, group.sets)) {
        group.scattered += piece.share * piece.volume() * work.elementBytes;
        isConfined = false;
        return;
      }
      if (piece.isCertain && !isGuessed)
        llvm::append_range(certain, llvm::drop_begin(group.sets, first));
      else
        isAllCertain = false;
    });
    group.mostScattered += isConfined ? 0 : bytes.high;
    isAllCertain &= isConfined;
  }

  // Pointer arguments may alias, so the lower bound is the union of the certain accesses of all of
  // them.
  Count distinct = measureUnion(std::move(certain));
  if (isAllCertain)
    return {distinct, requested};
  Count possible = {distinct.low, 0, 0};
  for (auto &[origins, group] : groups) {
    Count inSets = measureUnion(std::move(group.sets));
    double bufferBytes = getBufferBytes(origins);
    possible.expected += std::min(bufferBytes, inSets.expected + group.scattered);
    possible.high += std::min(bufferBytes, inSets.high + group.mostScattered);
  }
  possible.expected = std::max(possible.low, std::min(possible.expected, requested));
  possible.high = std::max(possible.high, possible.expected);
  return {possible, requested};
}

const Footprint &WorkAnalysis::getFootprint(int64_t programs) {
  programs = std::min(programs, counts.programs);
  auto [entry, isNew] = footprints.try_emplace(programs);
  Footprint &footprint = entry->second;
  if (!isNew)
    return footprint;

  std::tie(footprint.read, footprint.loaded) = measure(std::mem_fn(&AccessWork::reads), programs);
  std::tie(footprint.written, footprint.stored) =
      measure(std::mem_fn(&AccessWork::writes), programs);
  return footprint;
}

double WorkAnalysis::getDistinctBytes(Operation *access, int64_t programs) {
  return measure([&](const AccessWork &work) { return work.op == access; }, programs)
      .first.expected;
}

} // namespace ridge::autotune
