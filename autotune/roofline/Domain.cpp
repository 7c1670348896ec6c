#include "autotune/roofline/Domain.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/xxhash.h"

#include <limits>

namespace ridge::autotune {

/// Enough splits to count a triangular (causal) mask of a hundred tiles a side exactly, and a
/// larger one to about 1%.
static constexpr size_t kMaxSplits = 384;
static constexpr size_t kMaxSplitsWithData = 8192, kSplitsPerPart = 8;
/// The most classes of rows, such as distinct lengths.
static constexpr size_t kMaxParts = 1 << 15;
/// Addresses get fewer rows than conditions, since they are sorted for every footprint, and without
/// them only the distinct bytes are in doubt.
static constexpr double kMaxConditionRows = 1 << 23, kMaxAddressRows = 1 << 19;
/// About a second's work, which only long unrolled expressions on many pieces come near.
static constexpr uint64_t kMaxWork = 1 << 29;
static constexpr int kSamplesPerPiece = 4;

void Domain::extend(Coordinate coordinate, int64_t count) {
  if (count <= 0)
    pieces.clear();
  for (Piece &piece : pieces)
    piece.extend(coordinate, count);
}

Count Domain::count() const {
  Count total;
  for (const Piece &piece : pieces) {
    double volume = piece.volume();
    total += {piece.isCertain ? volume : 0, piece.share * volume, volume};
  }
  if (isUnbounded)
    total.high = std::numeric_limits<double>::infinity();
  return total;
}

Partitioner::Leftovers Partitioner::refine(std::vector<Piece> pieces, double rowsLeft,
                                           llvm::function_ref<bool(Piece &)> settle) {
  struct Pending {
    double volume;
    Piece piece;
    Split split;
    bool operator<(const Pending &other) const { return volume < other.volume; }
  };
  std::vector<Pending> heap;
  Leftovers leftovers;
  auto abandon = [&](Piece piece) {
    leftovers.pieces.push_back(std::move(piece));
    leftovers.isStuck = true;
  };
  uint64_t workLimit = evaluator.getWork() + kMaxWork;
  auto offer = [&](Piece piece) {
    if (evaluator.getWork() > workLimit || (followsData && isLost))
      return abandon(std::move(piece));
    evaluator.reset(piece);
    if (settle(piece))
      return;
    if (const std::optional<Split> &split = evaluator.getSplit()) {
      heap.push_back({piece.volume(), std::move(piece), *split});
      std::push_heap(heap.begin(), heap.end());
    } else {
      abandon(std::move(piece));
    }
  };

  size_t splitsLeft =
      followsData ? kMaxSplitsWithData + kSplitsPerPart * pieces.size() : kMaxSplits;
  size_t partsLeft = kMaxParts;
  for (Piece &piece : pieces)
    offer(std::move(piece));
  for (; splitsLeft > 0 && !heap.empty(); --splitsLeft) {
    std::pop_heap(heap.begin(), heap.end());
    auto [volume, piece, split] = std::move(heap.back());
    heap.pop_back();
    switch (split.kind) {
    case Split::Kind::Cut: {
      Piece upper = piece;
      upper.restrict(split.variable, split.at, piece.counts()[split.variable]);
      offer(std::move(upper));
      piece.restrict(split.variable, 0, split.at);
      offer(std::move(piece));
      break;
    }
    case Split::Kind::Factor:
      piece.factor(split.variable, split.at);
      offer(std::move(piece));
      break;
    case Split::Kind::Tabulate:
      rowsLeft -= (piece.counts()[split.variable] - 1.0) * piece.numRows();
      if (rowsLeft < 0) {
        abandon(std::move(piece));
        break;
      }
      piece.tabulate(split.variable);
      offer(std::move(piece));
      break;
    case Split::Kind::Partition:
      std::optional<std::vector<Piece>> parts = piece.partition(*split.keys, partsLeft);
      if (!parts) {
        abandon(std::move(piece));
        break;
      }
      partsLeft -= parts->size();
      splitsLeft += kSplitsPerPart * parts->size();
      for (Piece &part : *parts)
        offer(std::move(part));
    }
  }
  for (Pending &pending : heap)
    leftovers.pieces.push_back(std::move(pending.piece));
  return leftovers;
}

double Partitioner::sampleShare(const Piece &piece, Expression condition) {
  auto draw = [&](uint64_t count) {
    ++samplesDrawn;
    return llvm::xxh3_64bits(llvm::StringRef(reinterpret_cast<const char *>(&samplesDrawn),
                                             sizeof samplesDrawn)) %
           count;
  };
  int hits = 0;
  for (int sample = 0; sample < kSamplesPerPiece; ++sample) {
    Piece point = piece.numRows() > 1 ? piece.selectRows(draw(piece.numRows())) : piece;
    for (auto [variable, count] : llvm::enumerate(point.counts())) {
      auto value = static_cast<int64_t>(draw(count));
      point.restrict(variable, value, value + 1);
    }
    evaluator.reset(point);
    hits += evaluator.getTruth(condition) != Truth::False;
  }
  return 1.0 * hits / kSamplesPerPiece;
}

Domain Partitioner::filter(Domain domain, Expression condition) {
  if (condition->is(1))
    return domain;
  std::vector<Piece> kept;
  auto [open, isStuck] = refine(std::move(domain.pieces), kMaxConditionRows, [&](Piece &piece) {
    Truth truth = evaluator.getTruth(condition);
    if (truth == Truth::Maybe)
      piece.isCertain = false;
    if (truth == Truth::Maybe || truth == Truth::True)
      kept.push_back(std::move(piece));
    return truth != Truth::Open;
  });
  isLost |= isStuck;
  for (Piece &piece : open) {
    piece.isCertain = false;
    piece.share *= followsData && isLost ? 1 : sampleShare(piece, condition);
    kept.push_back(std::move(piece));
  }
  domain.pieces = std::move(kept);
  return domain;
}

void Partitioner::linearise(Domain &domain, Expression value,
                            llvm::function_ref<void(const Piece &, const Affine *)> visit) {
  std::vector<Piece> kept;
  Leftovers open = refine(std::move(domain.pieces), kMaxAddressRows, [&](Piece &piece) {
    const Affine *form = evaluator.getValue(value);
    if (form) {
      visit(piece, form);
      kept.push_back(std::move(piece));
    }
    return form != nullptr;
  });
  for (Piece &piece : open.pieces) {
    visit(piece, nullptr);
    kept.push_back(std::move(piece));
  }
  domain.pieces = std::move(kept);
}

} // namespace ridge::autotune
