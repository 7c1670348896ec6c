// Reads from masks and loop bounds what a kernel's tiles are meant to cover.

#pragma once

#include "autotune/coverage/AccessModel.h"
#include "autotune/coverage/Condition.h"

namespace ridge::autotune {

/// One axis of one access. The position of an element along it is `origin + index`.
struct TiledAxis {
  const SymbolicAccess *access = nullptr;
  int64_t length = 0;
  /// Zero if one tile holds the whole axis.
  Polynomial origin;
  /// Whether a mask or a loop says where the axis ends.
  bool isBounded = false;
  /// Whether that is left to a mask made from values, such as those of a masked load.
  bool isMaskedByData = false;
  /// Whether a clamp or a wrap makes elements past the end repeat others, with no mask on them.
  bool repeats = false;
  /// Whether a loop walks it from its end.
  bool isReversed = false;
  /// Set if the tile is a run of a loop's iterations, as where a program takes several rows in
  /// turn. It then takes the place of the index.
  Expression iteration = nullptr;
};

struct Tiling {
  /// Rows that are just as long as their tile look like the tiles of one axis. `areTilesRows` says
  /// to take them for rows.
  static Tiling of(AccessModel &model, bool areTilesRows = false);

  bool loadsLengths() const {
    return llvm::any_of(requirements, std::mem_fn(&Requirement::findLoadedSize));
  }

  std::vector<Requirement> requirements;
  std::vector<TiledAxis> axes;
  /// Whether `requirements` are enough for the tiles to cover each bounded axis. They are only
  /// necessary where tiles are ordered in a way that is not affine, as in a grouped GEMM.
  bool isAffine = true;
  /// A bit for each axis of the grid along which a mask or a loop ends the work.
  unsigned boundedGridAxes = 0;
  /// The lengths of the tiles that programs lay side by side with no mask, by the grid's axis.
  /// Only the grid says where those end.
  std::vector<std::pair<unsigned, int64_t>> unmaskedTiles;
};

} // namespace ridge::autotune
