#include "autotune/report/rendering/TextTable.h"

#include "autotune/report/analysis/Chart.h"

namespace ridge::report {

static size_t countCharacters(llvm::StringRef text) {
  return llvm::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

TextTable::TextTable(std::vector<std::string> titles) {
  for (std::string &title : titles)
    title.erase(0, isLeft.emplace_back(title.starts_with('<')));
  rows.push_back(std::move(titles));
}

void TextTable::addRow(llvm::ArrayRef<std::string> cells) {
  llvm::transform(cells, std::back_inserter(rows.emplace_back()), makePrintable);
}

std::string TextTable::render(const std::string &indent) const {
  std::vector<size_t> widths(isLeft.size());
  for (const std::vector<std::string> &row : rows)
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      width = std::max(width, countCharacters(cell));

  std::string text;
  for (const std::vector<std::string> &row : rows) {
    std::string line = indent;
    for (auto [cell, width, left] : llvm::zip_equal(row, widths, isLeft)) {
      std::string padding(width - countCharacters(cell), ' ');
      if (width > 0)
        line += (left ? cell + padding : padding + cell) + "  ";
    }
    if (llvm::StringRef trimmed = llvm::StringRef(line).rtrim(); !trimmed.empty())
      text += trimmed.str() + "\n";
  }
  return text;
}

} // namespace ridge::report
