#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <string>
#include <vector>

namespace ridge::report {

/// Columns of text, each as wide as its widest cell.
class TextTable {
public:
  /// A title that starts with `<` is that of a column aligned left.
  explicit TextTable(std::vector<std::string> titles);

  /// Takes one cell for each column.
  void addRow(llvm::ArrayRef<std::string> cells);

  /// The titles, unless all are empty, and the rows. Control characters are shown as `?`.
  std::string render(const std::string &indent = "") const;

private:
  std::vector<bool> isLeft;
  std::vector<std::vector<std::string>> rows;
};

} // namespace ridge::report
