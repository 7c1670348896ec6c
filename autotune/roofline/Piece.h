#pragma once

#include "autotune/roofline/Column.h"
#include "autotune/roofline/Expression.h"

#include "llvm/ADT/SmallVector.h"

namespace ridge::autotune {

/// `constant + column[row] + sum(coefficients[v] * x[v])` over the rows and the variables of a
/// piece. Coefficients past the end are zero.
struct Affine {
  int64_t constant = 0;
  llvm::SmallVector<int64_t, 8> coefficients;
  /// Null unless it varies.
  SharedColumn column;

  int64_t operator[](unsigned variable) const {
    return variable < coefficients.size() ? coefficients[variable] : 0;
  }
  bool hasVariables() const;
  bool isConstant() const { return !column && !hasVariables(); }
  /// Its value in a row, where every variable is zero.
  int64_t at(size_t row) const { return constant + (column ? (*column)[row] : 0); }
  /// Replaces the constant and the column.
  void setOffsets(Column offsets);
};

/// One way to make a piece simpler.
struct Split {
  enum class Kind : uint8_t {
    /// Into the values of the variable below `at`, and the rest.
    Cut,
    /// Replaces the variable by `at * quotient + remainder`; `at` divides its count.
    Factor,
    /// Lists the variable's values in the piece's table.
    Tabulate,
    /// Into the rows of the table that have equal `keys`.
    Partition,
  };

  Kind kind = Kind::Cut;
  unsigned variable = 0;
  int64_t at = 0;
  SharedColumn keys;
};

/// A rectangular part of an iteration domain. Each variable runs from 0 to below its count, and the
/// coordinates (program ids, iterations and tile indices) are affine functions of the variables.
/// Distinct values of the variables give distinct points.
///
/// Splitting makes more expressions affine. Over 20 programs `pid / 8` is not, but it is on each of
///
///     counts     pid           pid / 8    pid % 8
///     2 x 8      8 q + r       q          r
///     4          16 + r        2          r
///
/// So sums over a grid or a loop cost as much as there are pieces, however many points they hold.
///
/// An element of an index array is affine on no box. So the variables that choose it are
/// *tabulated*: together they take only the values listed in the rows of a table, and the element
/// is a column beside them. The cost then grows with the indices, and still not with the points.
class Piece {
public:
  /// Gives every point `count` values of a new coordinate.
  void extend(Coordinate coordinate, int64_t count);

  const Affine &get(Coordinate coordinate) const;
  llvm::ArrayRef<int64_t> counts() const { return variableCounts; }
  double volume() const;
  /// Whether changing `variable` changes a coordinate of this kind.
  bool moves(unsigned variable, Coordinate::Kind kind) const;

  /// Keeps only the values of `variable` in [begin, end). Neither takes one that is tabulated.
  void restrict(unsigned variable, int64_t begin, int64_t end);
  void factor(unsigned variable, int64_t divisor);

  /// 1 without a table.
  size_t numRows() const { return rows; }
  bool isTabulated(unsigned variable) const { return variable < table.size() && table[variable]; }
  /// Whether `form` may differ from row to row.
  bool variesByRow(const Affine &form) const;
  /// The same function, with the terms of tabulated variables moved into its column. Its values
  /// must fit 64 bits.
  Affine fold(Affine form) const;
  void tabulate(unsigned variable);
  Piece selectRows(llvm::ArrayRef<uint32_t> chosen) const;
  /// A piece for each distinct key; nothing if they would be more than `maxParts`.
  std::optional<std::vector<Piece>> partition(const Column &keys, size_t maxParts) const;

  /// False if the op may not run at all of the points: a condition depends on loaded values, or the
  /// limit on splits was reached.
  bool isCertain = true;
  /// The share of the points expected to count.
  double share = 1;

private:
  llvm::SmallVector<int64_t, 8> variableCounts;
  llvm::SmallVector<std::pair<Coordinate, Affine>, 0> coordinates;
  /// For each variable, its value in each row; null or missing if it is not tabulated.
  llvm::SmallVector<SharedColumn, 0> table;
  size_t rows = 1;
};

} // namespace ridge::autotune
