// What a launch must meet for an access's tiles to reach their bounds, and not to pass them.

#include "autotune/coverage/AccessReader.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;
using enum Coordinate::Kind;

/// Whether it varies only through what is loaded, as the lengths of a tile's rows do.
static bool isSize(const Polynomial &polynomial) {
  return llvm::all_of(polynomial.getAtoms(),
                      [](Expression atom) { return atom->usesData || !varies(atom); });
}

/// A loop that walks tiles from the end must start with the one that reaches the limit.
void AccessReader::requireReversedStart(const Polynomial &position, const Polynomial &limit) {
  llvm::SmallVector<Expression> digits = llvm::filter_to_vector(position.getAtoms(), isDigit);
  if (digits.size() != 2)
    return;
  Expression index = digits[0], iteration = digits[1];
  if (index->indexAxes == 0)
    std::swap(index, iteration);
  int64_t length = index->range.max + 1;
  if (!isCoordinate(index, Index) || !findLoop(iteration) || position.getCoefficient(index) != 1 ||
      position.getCoefficient(iteration) != -length)
    return;
  Polynomial start = position - Polynomial::of({index}) + Polynomial::of({iteration}, length);
  require(Requirement::Breach::Shortfall, length, atLeast(start + length, limit));
}

/// An axis of one element has no index, so its mask does not look like a bound.
void AccessReader::requireSingleElementsSuffice(AccessModel &model) {
  if (!access.widened)
    return;
  Tiling unused;
  AccessReader widened(*access.widened, model, unused);
  for (auto [length, index] : llvm::zip_equal(access.shape, access.widened->index)) {
    if (length > 1)
      continue;
    auto bound = llvm::find_if(widened.bounds, [&](auto &one) { return one.find(index); });
    llvm::SmallVector<Relation> alternatives;
    if (bound != widened.bounds.end() && bound->digits.size() == 1)
      for (const Polynomial &limit : bound->limits)
        alternatives.push_back(atLeast(bound->digits.front().weight, limit));
    if (bound == widened.bounds.end() && llvm::any_of(widened.otherGuards, [&](Expression guard) {
          return guard->kind == Kind::Data && guard->indexAxes == index->indexAxes;
        }))
      alternatives.push_back(atLeast(1, getHiddenLength()));
    // A reshape may lose even the wider index, which leaves `0 < length` of `index < length`.
    if (!contains(access.widened->address, index))
      for (Expression guard : access.guards)
        if (guard->kind == Kind::Less && guard->usesData && !guard->usesUnknown)
          if (Polynomial margin =
                  algebra.expand(guard->operands[1]) - algebra.expand(guard->operands[0]);
              isSize(margin))
            alternatives.push_back(atLeast(1, margin));
    if (!alternatives.empty())
      require(Requirement::Breach::Shortfall, 1, alternatives);
  }
}

Polynomial AccessReader::getGridSize(unsigned axis) {
  return algebra.expand(Slicer(builder).getGridSize(axis));
}

Polynomial AccessReader::atProgram(const Polynomial &polynomial, bool isLast) {
  // Each program loads a length of its own, so addresses keep their programs.
  auto replace = [&](Expression node) -> Expression {
    if (!node->usesProgram || node->kind == Kind::Data)
      return node;
    if (!isCoordinate(node, Program))
      return nullptr;
    return algebra.toExpression(isLast ? getGridSize(node->coordinate.number) - 1 : 0);
  };
  llvm::DenseMap<Expression, Expression> known;
  return algebra.expand(rewrite(algebra.toExpression(polynomial), builder, replace, known));
}

/// The largest value of a sum of digits. If it `isWhole`, the last program reaches it; the lower
/// digits alone are measured in the first, whose share of the work is a full one.
std::optional<Polynomial> AccessReader::getLargest(Polynomial position, bool isWhole) {
  Polynomial fixed;
  auto settle = [&](Expression atom, const Polynomial &value) {
    Polynomial weight = position.getCoefficient(atom);
    position = position - weight * Polynomial::of({atom});
    fixed = fixed + weight * value;
  };

  for (const LoopModel &loop : llvm::reverse(access.loops)) {
    Polynomial weight = position.getCoefficient(loop.iteration);
    if (weight == 0)
      continue;
    if (!loop.step || !weight.isPositive())
      return std::nullopt;
    Polynomial lower = algebra.expand(loop.lower), upper = algebra.expand(loop.upper);
    Polynomial step = algebra.expand(loop.step), iteration = Polynomial::of({loop.iteration});
    Polynomial last = algebra.floorDiv(upper - lower - 1, step);
    // Programs that take turns, as in `range(pid, n, num_programs)`, together run to the bound.
    std::optional<Polynomial> scale = weight.divide(step);
    if (scale && isWhole && lower.size() == 1 && lower.isPositive() && !hasDigits(upper) &&
        lower.getAtoms().size() == 1 && isCoordinate(lower.getAtoms()[0], Program) && step != 1) {
      int64_t turn = lower.begin()->second;
      position = position - *scale * (lower + step * iteration);
      fixed = fixed + *scale * algebra.floorDiv(upper - 1, turn) * turn;
    } else {
      position = position + weight * (last - iteration);
    }
  }

  for (Expression atom : position.getAtoms()) {
    Polynomial weight = position.getCoefficient(atom);
    if (isCoordinate(atom, Index)) {
      settle(atom, weight.isPositive() ? atom->range.max : 0);
    } else if (isCoordinate(atom, Program) && !isWhole && weight.isPositive()) {
      settle(atom, getGridSize(atom->coordinate.number) - 1);
    } else if (atom->kind == Kind::FloorMod && isDigit(atom)) {
      std::optional<Polynomial> dividend = getLargest(algebra.expand(atom->operands[0]), true);
      if (!dividend || varies(atom->operands[1]))
        return std::nullopt;
      settle(atom,
             algebra.expand(builder.min(algebra.toExpression(*dividend),
                                        builder.sub(atom->operands[1], builder.constant(1)))));
    }
  }
  position = atProgram(position + fixed, isWhole);
  return hasDigits(position) ? std::nullopt : std::optional(position);
}

/// Whether the largest value of `atom` is found by making each of its coordinates largest.
static bool isMonotonic(Expression atom) {
  if (atom->kind != Kind::FloorDiv && atom->kind != Kind::FloorMod)
    return atom->kind == Kind::Coordinate;
  return isMonotonic(atom->operands[0]) && !varies(atom->operands[1]) &&
         (atom->kind == Kind::FloorMod || atom->operands[0]->kind == Kind::Coordinate);
}

void AccessReader::require(Requirement::Breach breach, int64_t length,
                           llvm::ArrayRef<Relation> alternatives) {
  Requirement requirement{breach, access.place, length, {array, access.isLoad}, {}, &access};
  std::vector<Polynomial> margins;
  bool isTestable = true;
  for (const Relation &relation : alternatives) {
    Polynomial left = algebra.expand(relation.left), right = algebra.expand(relation.right);
    if (relation.kind == Relation::Kind::AtLeast)
      margins.push_back(left - right);
    else if (left.divide(right))
      return;
    isTestable &= !relation.getTiling()->usesData && isSize(left) && isSize(right) &&
                  (relation.kind == Relation::Kind::AtLeast || !relation.getSize()->usesUnknown);
    requirement.alternatives.push_back(relation);
  }
  if (takesOtherBranch)
    requirement.alternatives.push_back(
        {Relation::Kind::AtLeast, takesOtherBranch, builder.constant(1)});
  if (isTestable && !algebra.provesAnyNonNegative(margins) &&
      llvm::none_of(tiling.requirements, [&](const Requirement &other) {
        return other.alternatives == requirement.alternatives;
      }))
    tiling.requirements.push_back(std::move(requirement));
}

/// Whether an access like this one lies `offset` further along, as those of an unrolled loop do.
bool AccessReader::hasCopy(const UpperBound &bound, const Polynomial &offset,
                           llvm::ArrayRef<AccessReader> others) const {
  bool isTile = bound.digits.front().atom->indexAxes != 0;
  return llvm::any_of(others, [&](const AccessReader &other) {
    return other.access.origin == access.origin && other.access.isLoad == access.isLoad &&
           (isTile || other.access.place.line == access.place.line) &&
           llvm::any_of(other.bounds, [&](const UpperBound &theirs) {
             return theirs.digits == bound.digits &&
                    llvm::is_contained(theirs.limits, bound.limits.front() - offset);
           });
  });
}

void AccessReader::requireBoundsReached(llvm::ArrayRef<AccessReader> others) {
  for (const UpperBound &bound : bounds) {
    const Digit &lowest = bound.digits.front();
    int64_t length = isCoordinate(lowest.atom, Index) ? lowest.atom->range.max + 1 : 1;
    for (const Digit &digit : bound.digits) {
      tiling.isAffine &= digit.atom->kind == Kind::Coordinate;
      tiling.boundedGridAxes |= getProgramAxes(digit.atom);
    }
    // A tile whose number is loaded may lie anywhere.
    bool isPlacedByData = length > 1 && llvm::any_of(bound.limits, [&](const Polynomial &limit) {
                            return llvm::any_of(limit.getAtoms(), [&](Expression atom) {
                              return atom->usesData &&
                                     (limit.getCoefficient(atom) * -1).isPositive() &&
                                     limit.getCoefficient(atom).divide(length);
                            });
                          });
    if (isPlacedByData || !llvm::all_of(bound.digits, [](auto &d) { return isMonotonic(d.atom); }))
      continue;

    // An unrolled loop leaves a run of copies of one access, and only the first makes requirements.
    // `extent` is the distance from its last element to the end of the run.
    Polynomial unit = length > 1 ? lowest.weight : 1, step = unit * length, copies;
    if (hasCopy(bound, step * -1, others))
      continue;
    while (hasCopy(bound, copies + step, others))
      copies = copies + step;
    Polynomial extent = copies == 0 ? lowest.weight : copies + unit;

    for (size_t count = 1; count <= bound.digits.size(); ++count) {
      bool isWhole = count == bound.digits.size();
      std::optional<Polynomial> largest = getLargest(bound.getPosition(count), isWhole);
      tiling.isAffine &= largest.has_value();
      if (!largest)
        continue;
      llvm::SmallVector<Relation> alternatives;
      for (const Polynomial &limit : bound.limits)
        alternatives.push_back(atLeast(*largest + extent, atProgram(limit, true)));
      if (!isWhole)
        alternatives.push_back(atLeast(*largest + extent, bound.digits[count].weight));
      require(Requirement::Breach::Shortfall, length, alternatives);
    }
  }
}

void AccessReader::requireWholeTiles(const LoopModel &loop, const Polynomial &origin, unsigned axis,
                                     llvm::ArrayRef<AccessReader> others) {
  Polynomial weight = origin.getCoefficient(loop.iteration);
  std::optional<Polynomial> scale = weight.divide(algebra.expand(loop.step));
  // A mask such as a causal one may discard what lies past the loop's end, in all that meets it.
  bool mayBeMasked = llvm::any_of(others, [&](const AccessReader &other) {
    return other.findLoop(loop.iteration) && llvm::any_of(other.otherGuards, [&](Expression guard) {
             return contains(guard, loop.iteration);
           });
  });
  if (!scale || !scale->isPositive() || mayBeMasked) {
    tiling.isAffine = false;
    return;
  }

  llvm::SmallVector<Expression> ends = {algebra.toExpression(algebra.expand(loop.upper))};
  while (!ends.empty()) {
    Expression end = ends.pop_back_val();
    if (end->kind == Kind::Min) {
      llvm::append_values(ends, end->operands[0], end->operands[1]);
      continue;
    }
    // Undo the rounding of the length to whole tiles.
    int64_t divisor = access.shape[axis];
    Polynomial length = (algebra.expand(end) - algebra.expand(loop.lower)) * *scale;
    bool isRoundedDown = false;
    for (Expression atom : (algebra.expand(end) * *scale).getAtoms()) {
      std::optional<int64_t> factor = length.getCoefficient(atom).asConstant();
      if (atom->kind != Kind::FloorDiv || factor.value_or(0) < divisor ||
          !atom->operands[1]->is(*factor))
        continue;
      divisor = *factor;
      length = length - Polynomial::of({atom}, divisor) + algebra.expand(atom->operands[0]);
      isRoundedDown = llvm::mod(length.getConstantTerm() + 1, divisor) != 0;
      length = length - (isRoundedDown ? 0 : divisor - 1);
    }
    if (!length.asConstant() && length.getConstantTerm() == 1 - divisor) {
      length = length + (divisor - 1);
      isRoundedDown = true;
    }

    llvm::SmallVector<Relation> maskEnds;
    for (const UpperBound &bound : bounds) {
      const Digit *index = bound.find(access.index[axis]), *iteration = bound.find(loop.iteration);
      if (!index || !iteration)
        continue;
      Polynomial past =
          bound.getPosition() - index->getTerm() - iteration->getTerm() + index->weight * length;
      for (const Polynomial &limit : bound.limits)
        maskEnds.push_back(atLeast(atProgram(past, false), atProgram(limit, false)));
    }
    // A remainder may be left to the mask's own requirement, or to a masked access after the loop.
    bool hasTail = llvm::any_of(others, [&](const AccessReader &other) {
      return other.access.origin == access.origin && other.access.isLoad == access.isLoad &&
             (other.access.loops.size() < access.loops.size() ||
              other.access.loops.back().lower != access.loops.back().lower) &&
             llvm::any_of(other.access.guards, [](Expression guard) { return varies(guard); });
    });
    if (isRoundedDown && (hasTail || !maskEnds.empty())) {
      tiling.isAffine &= !hasTail;
      continue;
    }
    // In a padded batch, the loop runs to the longest length and the mask ends each row at its own.
    if (Expression span = algebra.toExpression(length);
        !span->usesData && !span->usesProgram &&
        llvm::any_of(maskEnds, [](const Relation &one) { return one.right->usesData; }))
      continue;
    // The length must suit every program, which the first and the second stand for.
    Polynomial second = length;
    for (unsigned gridAxis = 0; gridAxis < 3; ++gridAxis)
      if (!algebra.toExpression(length)->usesData)
        second = algebra.substitute(second, Slicer(builder).getProgramId(gridAxis), 1);
    for (const Polynomial &sample : {atProgram(length, false), second}) {
      Polynomial rest = sample;
      if (!sample.asConstant() && sample.getConstantTerm() % divisor == 0)
        rest = sample - sample.getConstantTerm();
      llvm::SmallVector<Relation> alternatives = {
          {Relation::Kind::MultipleOf, algebra.toExpression(rest), builder.constant(divisor)}};
      std::vector<Polynomial> margins;
      for (const Relation &relation : maskEnds) {
        margins.push_back(algebra.expand(relation.left) - algebra.expand(relation.right));
        if (!relation.left->usesData && !relation.right->usesData)
          alternatives.push_back(relation);
      }
      if (!algebra.provesAnyNonNegative(margins))
        require(isRoundedDown ? Requirement::Breach::Shortfall : Requirement::Breach::Overrun,
                access.shape[axis], alternatives);
    }
  }
}

/// A mask that cannot be followed, such as a comparison of floats, may be all that ends an axis.
/// It then stands for a length that nothing tells.
void AccessReader::requireHiddenBoundReached(const TiledAxis &axis) {
  if (!axis.isMaskedByData || algebra.toExpression(axis.origin)->loopDepth > 0 ||
      llvm::any_of(tiling.axes, [&](const TiledAxis &other) {
        return !other.isMaskedByData && other.length == axis.length && other.origin == axis.origin;
      }))
    return;
  require(Requirement::Breach::Shortfall, axis.length,
          atLeast(atProgram(axis.origin, true) + axis.length, getHiddenLength()));
}

} // namespace ridge::autotune
