#include "autotune/coverage/Tiling.h"

#include "autotune/coverage/AccessReader.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;
using enum Coordinate::Kind;

/// The terms of `position` that move it by whole tiles, in units of the weight of `index`.
Polynomial AccessReader::findOrigin(const Polynomial &position, Expression index,
                                    int64_t length) const {
  Polynomial unit = position.getCoefficient(index), origin;
  std::vector<Digit> digits;
  for (Expression atom : position.getAtoms())
    if (std::optional<Polynomial> weight = position.getCoefficient(atom).divide(unit);
        weight && isDigit(atom) && atom->indexAxes == 0)
      digits.push_back({atom, *weight});
  auto isAdjacent = [&](const Digit &digit) {
    return digit.weight == length || digit.weight == -length;
  };
  bool isSplit = llvm::any_of(digits, [&](const Digit &digit) {
    return isAdjacent(digit) && !isCoordinate(digit.atom, Iteration);
  });
  for (const Digit &digit : digits) {
    // Iterations skip the tiles of other programs by a count of programs, not by a row's stride.
    bool isInterleaved = isSplit && isCoordinate(digit.atom, Iteration) &&
                         digit.weight.divide(length) &&
                         llvm::none_of(digit.weight.getAtoms(), [](Expression atom) {
                           return isCoordinate(atom, Coordinate::Kind::Argument);
                         });
    if (isAdjacent(digit) || isInterleaved)
      origin = origin + digit.getTerm();
  }
  return origin;
}

void AccessReader::readAxis(unsigned axis, llvm::ArrayRef<AccessReader> others) {
  Expression index = access.index[axis];
  int64_t length = access.shape[axis];
  if (length == 1)
    return;
  auto bound = llvm::find_if(bounds, [&](const UpperBound &one) { return one.find(index); });
  bool isMasked = bound != bounds.end();
  Polynomial position = isMasked ? bound->getPosition() : algebra.expand(access.address);
  // Look through a wrap or a clamp, as in `rows % M`.
  bool isWrapped = position.getCoefficient(index) == 0;
  bool repeats = false;
  for (Expression atom : algebra.expand(access.address).getAtoms())
    repeats |= (atom->indexAxes & index->indexAxes) && !atom->usesData &&
               llvm::is_contained({Kind::FloorMod, Kind::Min, Kind::Max, Kind::Select}, atom->kind);
  while (position.getCoefficient(index) == 0) {
    llvm::SmallVector<Expression> atoms = position.getAtoms();
    const auto *wrap = llvm::find_if(atoms, [&](Expression atom) {
      return (atom->indexAxes & index->indexAxes) && !atom->usesData &&
             llvm::is_contained({Kind::FloorMod, Kind::FloorDiv, Kind::Min, Kind::Max}, atom->kind);
    });
    if (wrap == atoms.end()) {
      tiling.isAffine &= llvm::none_of(atoms, [&](Expression atom) {
        return (atom->indexAxes & index->indexAxes) && !atom->usesData;
      });
      return;
    }
    position = algebra.expand((*wrap)->operands[contains((*wrap)->operands[0], index) ? 0 : 1]);
  }

  TiledAxis tiled{&access, length, findOrigin(position, index, length), isMasked};
  if (isMasked) {
    // All that a mask compares along with the index moves the tile.
    Polynomial others = position - bound->find(index)->getTerm();
    if (std::optional<Polynomial> origin = others.divide(bound->find(index)->weight);
        origin && tiled.origin != 0 && algebra.toExpression(*origin)->indexAxes == 0)
      tiled.origin = *origin;
  }
  tiled.repeats = repeats && llvm::none_of(access.guards, [&](Expression guard) {
                    return guard->indexAxes & index->indexAxes;
                  });
  tiled.isReversed = llvm::any_of(tiled.origin.getAtoms(), [&](Expression atom) {
    return findLoop(atom) && tiled.origin.getCoefficient(atom) == -length;
  });
  // The tile that it starts from is a part of the origin.
  if (std::optional<int64_t> unit = position.getCoefficient(index).asConstant();
      tiled.isReversed && !isMasked && unit)
    for (const auto &[monomial, coefficient] : position)
      if (coefficient % (*unit * length) == 0 &&
          (monomial.empty() ||
           (monomial.size() == 1 && monomial[0]->kind == Kind::FloorDiv && !isDigit(monomial[0]))))
        tiled.origin = tiled.origin + Polynomial::of(monomial, coefficient / *unit);
  tiled.isMaskedByData = !isMasked && llvm::any_of(access.guards, [&](Expression guard) {
    return guard->usesData && (guard->indexAxes & index->indexAxes);
  });
  tiled.isBounded |= tiled.isMaskedByData;
  for (Expression atom : tiled.origin.getAtoms()) {
    if (const LoopModel *loop = findLoop(atom); loop && !tiled.isMaskedByData) {
      tiled.isBounded = true;
      requireWholeTiles(*loop, tiled.origin, axis, others);
    }
  }
  for (Expression atom : llvm::filter_to_vector(tiled.origin.getAtoms(), isDigit)) {
    tiling.isAffine &= atom->kind == Kind::Coordinate && tiled.isBounded &&
                       (isMasked || tiled.isMaskedByData || !atom->usesProgram);
    for (unsigned gridAxis = 0; gridAxis < 3; ++gridAxis)
      if (!tiled.isBounded && !isWrapped && !access.writesSummary &&
          getProgramAxes(atom) >> gridAxis & 1)
        tiling.unmaskedTiles.emplace_back(gridAxis, length);
  }
  tiling.axes.push_back(std::move(tiled));
}

/// Finds `for r in range(ROWS)` at `pid * ROWS + r`, and the same with the sum in its bounds.
void AccessReader::readRunOfIterations(const LoopModel &loop) {
  if (!loop.step || !loop.step->is(1) || llvm::any_of(tiling.axes, [&](const TiledAxis &axis) {
        return axis.origin.getCoefficient(loop.iteration) != 0;
      }))
    return;
  Polynomial lower = algebra.expand(loop.lower);
  auto measure = [&](Expression end) { return (algebra.expand(end) - lower).asConstant(); };
  Expression end = algebra.toExpression(algebra.expand(loop.upper)), limit = nullptr;
  if (end->kind == Kind::Min) {
    bool isFirst = measure(end->operands[0]).has_value();
    limit = end->operands[isFirst ? 1 : 0];
    end = end->operands[isFirst ? 0 : 1];
  }
  int64_t length = measure(end).value_or(0);
  if (length < 2)
    return;
  Polynomial origin = findOrigin(algebra.expand(access.address), loop.iteration, length);
  if (origin.size() != 1 || !isCoordinate(origin.getAtoms().front(), Program))
    return;

  unsigned gridAxis = origin.getAtoms().front()->coordinate.number;
  if (limit) {
    require(Requirement::Breach::Shortfall, length,
            atLeast(atProgram(lower + length, true), algebra.expand(limit)));
    tiling.boundedGridAxes |= 1U << gridAxis;
  }
  bool isBounded = limit || llvm::any_of(bounds, [&](const UpperBound &one) {
                     return one.find(loop.iteration);
                   });
  tiling.isAffine &= isBounded;
  if (!isBounded)
    tiling.unmaskedTiles.emplace_back(gridAxis, length);
  tiling.axes.push_back({.access = &access,
                         .length = length,
                         .origin = origin,
                         .isBounded = isBounded,
                         .iteration = loop.iteration});
}

Tiling Tiling::of(AccessModel &model, bool areTilesRows) {
  Tiling tiling;
  std::vector<AccessReader> readers;
  for (const SymbolicAccess &access : model.accesses) {
    readers.emplace_back(access, model, tiling);
    tiling.isAffine &= !access.address->usesUnknown || !access.isLoad;
    // Programs that take turns stop at the loop's bound, however many they are.
    for (const LoopModel &loop : access.loops)
      for (unsigned axis = 0; axis < 3 && loop.step; ++axis)
        if (contains(loop.step, Slicer(model.builder).getGridSize(axis)))
          tiling.boundedGridAxes |= 1U << axis;
  }
  for (auto [reader, access] : llvm::zip(readers, model.accesses)) {
    reader.requireBoundsReached(readers);
    for (unsigned axis = 0; axis < access.shape.size(); ++axis)
      reader.readAxis(axis, readers);
    reader.requireSingleElementsSuffice(model);
  }
  for (const TiledAxis &axis : tiling.axes)
    readers[axis.access - model.accesses.data()].requireHiddenBoundReached(axis);
  if (areTilesRows)
    for (TiledAxis &axis : tiling.axes)
      axis.origin = 0;
  for (auto [reader, access] : llvm::zip(readers, model.accesses))
    for (const LoopModel &loop : access.loops)
      reader.readRunOfIterations(loop);
  return tiling;
}

} // namespace ridge::autotune
