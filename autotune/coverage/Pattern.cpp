#include "autotune/coverage/Pattern.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;

/// Positions are indices from this number on.
static constexpr unsigned kFirstPosition = 16, kFoundPosition = 23, kFirstRunPosition = 24;

static bool isOpaque(Expression atom) { return atom->kind == Kind::Data && atom->usesUnknown; }

/// How often program ids and iterations occur.
uint64_t Pattern::countCoordinates(const Polynomial &polynomial) {
  uint64_t total = 0;
  for (Expression atom : polynomial.getAtoms()) {
    if ((!atom->usesProgram && atom->loopDepth == 0) || isOpaque(atom))
      continue;
    if (!counts.contains(atom)) {
      uint64_t count = 1;
      for (Expression operand : atom->operands)
        if (operand)
          count = llvm::SaturatingAdd(count, countCoordinates(algebra.expand(operand)));
      counts[atom] = count;
    }
    total = llvm::SaturatingAdd(total, counts[atom]);
  }
  return total;
}

Polynomial Pattern::withoutTiles(Polynomial polynomial, llvm::ArrayRef<Expression> index) {
  for (auto [number, coordinate] : llvm::enumerate(index)) {
    if (coordinate->isConstant())
      continue;
    Polynomial position = Polynomial::of({model.builder.coordinate(
        {Coordinate::Kind::Index, static_cast<unsigned>(kFirstPosition + number)}, INT32_MAX)});
    Polynomial best = algebra.substitute(polynomial, coordinate, position);
    std::vector<Polynomial> tried = {0};
    for (const TiledAxis &axis : tiling.axes) {
      if (axis.iteration || axis.length != coordinate->range.max + 1 ||
          llvm::is_contained(tried, axis.origin) || countCoordinates(best) == 0)
        continue;
      tried.push_back(axis.origin);
      Polynomial moved = algebra.substitute(polynomial, coordinate, position - axis.origin);
      if (countCoordinates(moved) < countCoordinates(best))
        best = std::move(moved);
    }
    polynomial = std::move(best);
  }
  for (const TiledAxis &axis : tiling.axes) {
    if (!axis.iteration)
      continue;
    Expression position = model.builder.coordinate(
        {Coordinate::Kind::Index, kFirstRunPosition + axis.iteration->coordinate.number},
        INT32_MAX);
    polynomial =
        algebra.substitute(polynomial, axis.iteration, Polynomial::of({position}) - axis.origin);
  }
  return polynomial;
}

/// An index that was found in a tile, plus that tile's origin, is a position.
Polynomial Pattern::withFoundPositions(Polynomial polynomial) {
  for (Expression atom : polynomial.getAtoms()) {
    if (atom->kind != Kind::FloorMod || !isOpaque(atom->operands[0]) ||
        !atom->operands[1]->isConstant() || !foundLengths.contains(atom->operands[1]->range.min))
      continue;
    Polynomial weight = polynomial.getCoefficient(atom);
    Polynomial position = Polynomial::of(
        {model.builder.coordinate({Coordinate::Kind::Index, kFoundPosition}, INT32_MAX)});
    Polynomial replaced = polynomial + weight * (position - Polynomial::of({atom}));
    bool isOneTile = true;
    for (const TiledAxis &axis : tiling.axes) {
      if (axis.length != atom->operands[1]->range.min || axis.origin == 0 || !axis.access->isLoad)
        continue;
      isOneTile = false;
      Polynomial moved = replaced - weight * axis.origin;
      if (countCoordinates(moved) < countCoordinates(replaced)) {
        polynomial = std::move(moved);
        break;
      }
    }
    if (isOneTile)
      polynomial = std::move(replaced);
  }
  return polynomial;
}

bool Pattern::isInOrigin(Expression part) const {
  return llvm::any_of(tiling.axes, [&](const TiledAxis &axis) {
    return llvm::any_of(axis.origin.getAtoms(), [&](auto atom) { return contains(atom, part); });
  });
}

/// Sums and products of hashes do not depend on the order of the terms.
uint64_t Pattern::hash(const Polynomial &polynomial) {
  uint64_t sum = 0;
  for (const auto &[monomial, coefficient] : withFoundPositions(polynomial)) {
    uint64_t atoms = 0;
    for (Expression atom : monomial)
      atoms += hash(atom);
    sum += llvm::hash_combine(atoms, coefficient);
  }
  return sum;
}

uint64_t Pattern::hash(Expression atom) {
  if (auto found = hashes.find(atom); found != hashes.end())
    return found->second;
  auto [a, b, c] = atom->operands;
  llvm::hash_code code = llvm::hash_value(atom->kind);
  // Where `pid % tiles` numbers the tiles, `pid / tiles` numbers the batches for any tile size.
  bool isBatch = (atom->kind == Kind::FloorDiv || atom->kind == Kind::FloorMod) && varies(atom) &&
                 isInOrigin(atom->kind == Kind::FloorDiv ? model.builder.floorMod(a, b)
                                                         : model.builder.floorDiv(a, b));
  if (isCoordinate(atom, Coordinate::Kind::Argument)) {
    code = llvm::hash_value(model.parameters[atom->coordinate.number].name);
  } else if (atom->kind == Kind::Coordinate) {
    code = llvm::hash_combine(atom->coordinate.kind, atom->coordinate.number);
  } else if (atom->kind == Kind::Less) {
    code = llvm::hash_combine(code, hash(algebra.expand(a) - algebra.expand(b)));
  } else if (!isBatch && !isOpaque(atom)) {
    for (Expression operand : {a, b, c})
      if (operand)
        code = llvm::hash_combine(code, hash(algebra.expand(operand)));
  }
  return hashes[atom] = code;
}

uint64_t Pattern::digest(Expression expression, llvm::ArrayRef<Expression> index) {
  if (expression->kind == Kind::Not)
    return llvm::hash_combine(Kind::Not, digest(expression->operands[0], index));
  if (expression->kind == Kind::And || expression->kind == Kind::Or)
    return llvm::hash_combine(expression->kind, digest(expression->operands[0], index) +
                                                    digest(expression->operands[1], index));
  // A view's bound has the origin on the other side of the comparison.
  if (expression->kind == Kind::Less)
    return llvm::hash_combine(
        Kind::Less,
        digest(model.builder.sub(expression->operands[0], expression->operands[1]), index));
  Polynomial polynomial = withoutTiles(algebra.expand(expression), index);
  return hash(standIn.first ? algebra.substitute(polynomial, standIn.first, standIn.second)
                            : polynomial);
}

uint64_t Pattern::digest(const LoopModel &loop) {
  if (!loop.step || isInOrigin(loop.iteration))
    return 0;
  auto run = std::ranges::find(tiling.axes, loop.iteration, &TiledAxis::iteration);
  if (run != tiling.axes.end()) {
    // Of its bounds, only one that may cut the run short is no part of the tiling.
    Expression upper = algebra.toExpression(algebra.expand(loop.upper));
    if (upper->kind != Kind::Min)
      return 0;
    bool isFirst = algebra.expand(upper->operands[0]) - algebra.expand(loop.lower) == run->length;
    return digest(upper->operands[isFirst ? 1 : 0], {});
  }
  return llvm::hash_combine(digest(loop.lower, {}), digest(loop.upper, {}), digest(loop.step, {}));
}

std::set<uint64_t> Pattern::digestAccesses(bool withSummaries) {
  auto skipsTiles = [&](Expression guard) {
    return guard->indexAxes == 0 && llvm::any_of(tiling.axes, [&](const TiledAxis &axis) {
             return !axis.iteration && llvm::any_of(axis.origin.getAtoms(), [&](Expression atom) {
               return varies(atom) && contains(algebra.toExpression(algebra.expand(guard)), atom);
             });
           });
  };
  std::set<uint64_t> digests;
  for (const SymbolicAccess &access : model.accesses) {
    if (access.writesSummary && !withSummaries)
      continue;
    uint64_t conditions = 0;
    for (Expression guard : access.guards)
      conditions += skipsTiles(guard) ? 0 : digest(guard, access.index);
    for (const LoopModel &loop : access.loops)
      conditions += digest(loop);
    digests.insert(
        llvm::hash_combine(access.isLoad, digest(access.address, access.index), conditions));
  }
  // Nothing says what an axis without a bound is meant to cover, so its length counts.
  for (const TiledAxis &axis : tiling.axes)
    if (!axis.isBounded && axis.origin == 0 && (withSummaries || !axis.access->writesSummary))
      digests.insert(llvm::hash_combine(axis.access->place.line, axis.length));
  return digests;
}

bool Pattern::exposes(const TiledAxis &axis) const {
  return llvm::any_of(axis.origin.getAtoms(), [&](Expression atom) {
    return atom->usesProgram && !atom->usesData && hashes.contains(atom);
  });
}

} // namespace ridge::autotune
