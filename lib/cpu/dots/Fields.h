#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// The length of the aligned runs along the nest's `loop` in which `tile` has one value, as far as
/// they lie within the bounds of its loads.
int64_t getInsideConstancy(ProgramEmitter &program, const TileRef &tile, int loop);

/// How many positions of a row each of so many `lanes` takes, if the words of `operand` lie along
/// its rows and have so many `fields`. A lane may have a part of a word, or several narrow ones.
int64_t chooseFieldsPerLane(ProgramEmitter &program, mlir::Value operand, int64_t fields,
                            int64_t lanes);

/// Brings lanes `fields * i + j` together for each `j`.
mlir::Value sortByFields(VectorBuilder &code, mlir::Value lanes, int64_t fields);
/// Undoes that, given a vector for each `j`.
mlir::Value mergeFields(VectorBuilder &code, llvm::ArrayRef<mlir::Value> byFields);

/// Evaluates an operand that is made from packed words (see `PackedWords.h`) for a vector of words
/// at once, one field after another. The words are loaded once, and each shift is a constant. What
/// is computed from a field of four bits alone is looked up in a register, and any other field
/// becomes a float where it lies.
///
/// If the fields lie along the vectors, lane `i` of field `j` is position `fields * i + j` from the
/// point. `fields` may then be fewer or more than a word has.
class FieldReader {
public:
  /// `point` is at the first field of the first word, and has a lane for each word. All that they
  /// stand for must lie within the bounds of the loads.
  FieldReader(IterationPoint point, int wordAxis, int64_t fields)
      : point(std::move(point)), program(this->point.program), code(program.code),
        wordAxis(wordAxis), fields(fields), isAlongVector(wordAxis == this->point.vectorAxis) {}

  /// The lanes of one field of `operand`, widened to `element`.
  mlir::Value read(mlir::Value operand, int64_t field, mlir::Type element);

  /// Whether `read` takes all of `operand` from a table.
  bool isLookedUp(mlir::Value operand) { return lookUp(TileRef::of(operand)) != nullptr; }

  /// Evaluates the parts of `operand` that so many `rows` have in common, such as zero points.
  void hoist(mlir::Value operand, int64_t rows) { hoist(TileRef::of(operand), rows); }
  /// A reader for one of those rows.
  FieldReader moveTo(mlir::Value row) const;

private:
  /// What picks the entries of a table: the low `width` bits of a tile.
  struct TableIndex {
    TileRef tile;
    int64_t width = 0;
    /// Whether the kernel itself looks them up.
    bool readsMemory = false;
  };

  void selectField(int64_t number);
  void hoist(const TileRef &tile, int64_t rows);
  mlir::Value evaluate(const TileRef &tile);
  mlir::Value compute(const TileRef &tile);
  mlir::Value evaluateByPoint(const TileRef &tile);
  mlir::Value lookUp(const TileRef &tile);
  mlir::Value tabulate(const TileRef &tile, TableIndex &index);
  mlir::Value readAdjacentWords(LoadOp load, const TileRef &tile);
  mlir::Value convertInPlace(TileRef tile);

  int64_t getConstancy(const TileRef &tile) const {
    return getInsideConstancy(program, tile, wordAxis);
  }
  /// The positions along the words' axis that all lanes and fields cover.
  int64_t getSpan() const { return fields * (isAlongVector ? point.lanes : 1); }
  bool isShared(const TileRef &tile) const { return getConstancy(tile) >= getSpan(); }

  IterationPoint point;
  ProgramEmitter &program;
  VectorBuilder &code;
  int wordAxis;
  int64_t fields, field = 0;
  bool isAlongVector;
  /// For the current field.
  llvm::SmallVector<std::pair<TileRef, mlir::Value>> known;
  /// For each field, or for all; none for a tile that differs between the rows.
  llvm::SmallVector<std::pair<TileRef, Values>> hoisted;
};

} // namespace ridge::cpu
