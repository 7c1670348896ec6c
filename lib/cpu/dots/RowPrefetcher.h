#pragma once

#include "lib/cpu/dots/Pacer.h"

namespace ridge::cpu {

/// Prefetches for a loop that reads a few rows of a thin dot's right operand side by side. Each row
/// is fetched a short way ahead, and near its end the row that takes its place next.
class RowPrefetcher {
public:
  /// Prefetches nothing until it is aimed. A word of `operand` has `fields` rows, or as many
  /// columns if `wordAxis` is 1.
  RowPrefetcher(ProgramEmitter &program, mlir::Value operand, int wordAxis, int64_t fields)
      : program(program), code(program.code), operand(operand), wordAxis(wordAxis), fields(fields) {
  }

  /// For loops that take `rows` rows at a time, as far as the column `width`, and then those that
  /// lie `step` rows further on. If they are `brief`, with next to no arithmetic between loads,
  /// long rows are left to the processor.
  void aimAtNextRows(int64_t rows, mlir::Value step, mlir::Value width, bool isBrief);
  /// For `streams` rows that each run through `length` columns in some iterations of a loop, and
  /// are then followed by the next row. The loop's scalars must be those of the first iteration.
  void aimAlongStreams(int64_t streams, mlir::Value length);

  /// Has a `Pacer` time the prefetches that have been aimed, if `dot` suits that. Its loops take a
  /// `step` of columns at a time.
  void pace(DotOp dot, int64_t step);
  /// To be called before each loop along the rows, with the number of its columns.
  void beginRows(mlir::Value columns) {
    if (pacer)
      pacer->begin(columns);
  }
  /// To be called in each of its steps, with the position in the stream.
  void beginStep(mlir::Value position) { delay = pacer ? pacer->brake(position) : mlir::Value(); }

  /// For `lanes` columns from `column + offset` on, in the iteration that begins `start` columns
  /// into the stream. All offsets from one column share the choice of their distance.
  void prefetch(mlir::Value row, mlir::Value column, int64_t lanes, mlir::Value start = {},
                int64_t offset = 0);

private:
  struct Load {
    mlir::Operation *op;
    /// How many columns share an element of memory.
    int64_t columnsPerWord;
    /// In bytes. From the column `turn` on, if there is one, `beyond` leads into the next rows.
    mlir::Value distance, turn, beyond;
    /// If rows are gathered, the prefetch is so many of them ahead instead.
    int64_t rowsAhead = 0;
  };

  /// Calls `aim` for each load of the operand's own shape, with the fields of its words.
  void forEachLoad(llvm::function_ref<void(mlir::Operation *, const Access &, int64_t)> aim);
  /// The bytes from the first row of a load to another.
  mlir::Value getDistanceToRow(mlir::Operation *load, int64_t row);

  ProgramEmitter &program;
  VectorBuilder &code;
  mlir::Value operand;
  int wordAxis;
  int64_t fields;
  llvm::SmallVector<Load, 2> loads;
  /// What a column has in all the rows that are prefetched along their length.
  int64_t streamedBits = 0;
  std::optional<Pacer> pacer;
  /// Null, or the pacer's zero for the current step.
  mlir::Value delay;
};

} // namespace ridge::cpu
