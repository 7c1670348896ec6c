#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// Evaluates an operand that is made from packed words (see `PackedWords.h`) for a vector of words
/// at once, one field after another. The words are loaded once, each shift is a constant, and what
/// is computed from a field of four bits alone is looked up in a register.
///
/// If the vectors lie along K, lane `i` of field `j` is position `fields * i + j` from the point.
class FieldReader {
public:
  /// `point` is at the first field of the first word, and has a lane for each word. All that they
  /// stand for must lie within the bounds of the loads.
  FieldReader(IterationPoint point, int depthAxis, int64_t fields)
      : point(std::move(point)), program(this->point.program), code(program.code),
        depthAxis(depthAxis), fields(fields), isAlongDepth(depthAxis == this->point.vectorAxis) {}

  /// The lanes of one field of `operand`, widened to `element`.
  mlir::Value read(mlir::Value operand, int64_t field, mlir::Type element);

private:
  mlir::Value evaluate(const TileRef &tile);
  mlir::Value compute(const TileRef &tile);
  mlir::Value evaluateByPoint(const TileRef &tile);
  mlir::Value lookUp(const TileRef &tile);
  mlir::Value tabulate(const TileRef &tile, std::optional<TileRef> &bits);

  /// The op that defines `tile`, if it can be computed here from its operands. Else null.
  mlir::Operation *getOpenOp(const TileRef &tile) const;
  AxisFacts getFactsAlongDepth(const TileRef &tile) const;
  /// Whether all fields of the words have the same value, and along K all lanes too.
  bool isShared(const TileRef &tile) const;

  IterationPoint point;
  ProgramEmitter &program;
  VectorBuilder &code;
  int depthAxis;
  int64_t fields, field = 0;
  bool isAlongDepth;
  /// For the current field.
  llvm::SmallVector<std::pair<TileRef, mlir::Value>> known;
};

} // namespace ridge::cpu
