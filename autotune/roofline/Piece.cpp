#include "autotune/roofline/Piece.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"

namespace ridge::autotune {

bool Affine::hasVariables() const {
  return llvm::any_of(coefficients, [](int64_t coefficient) { return coefficient != 0; });
}

void Affine::setOffsets(Column offsets) {
  bool varies = offsets.min != offsets.max;
  constant = varies ? 0 : offsets.min;
  column = varies ? std::make_shared<Column>(std::move(offsets)) : nullptr;
}

void Piece::extend(Coordinate coordinate, int64_t count) {
  Affine &form = coordinates.emplace_back(coordinate, Affine()).second;
  if (count == 1)
    return;
  variableCounts.push_back(count);
  form.coefficients.resize(variableCounts.size());
  form.coefficients.back() = 1;
}

const Affine &Piece::get(Coordinate coordinate) const {
  return llvm::find_if(coordinates, [&](const auto &entry) { return entry.first == coordinate; })
      ->second;
}

double Piece::volume() const {
  double volume = rows;
  for (auto [variable, count] : llvm::enumerate(variableCounts))
    volume *= isTabulated(variable) ? 1 : count;
  return volume;
}

bool Piece::moves(unsigned variable, Coordinate::Kind kind) const {
  return llvm::any_of(coordinates, [&](const auto &entry) {
    return entry.first.kind == kind && entry.second[variable] != 0;
  });
}

void Piece::restrict(unsigned variable, int64_t begin, int64_t end) {
  variableCounts[variable] = end - begin;
  for (Affine &form : llvm::make_second_range(coordinates)) {
    form.constant += form[variable] * begin;
    // A variable with one value is a constant, and must not make a product look non-linear.
    if (end - begin == 1 && form[variable] != 0)
      form.coefficients[variable] = 0;
  }
}

void Piece::factor(unsigned variable, int64_t divisor) {
  variableCounts.push_back(variableCounts[variable] / divisor);
  variableCounts[variable] = divisor;
  for (Affine &form : llvm::make_second_range(coordinates)) {
    if (form[variable] == 0)
      continue;
    form.coefficients.resize(variableCounts.size());
    form.coefficients.back() = form[variable] * divisor;
  }
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

bool Piece::variesByRow(const Affine &form) const {
  for (auto [values, coefficient] : llvm::zip(table, form.coefficients))
    if (values && coefficient != 0)
      return true;
  return form.column != nullptr;
}

Affine Piece::fold(Affine form) const {
  llvm::SmallVector<std::pair<const int64_t *, uint64_t>, 4> terms;
  for (auto [values, coefficient] : llvm::zip(table, form.coefficients))
    if (values && coefficient != 0)
      terms.emplace_back(values->values.data(), std::exchange(coefficient, 0));
  if (!terms.empty())
    form.setOffsets(Column::generate(rows, [&](size_t row) {
      uint64_t sum = form.at(row);
      for (auto [values, coefficient] : terms)
        sum += values[row] * coefficient;
      return static_cast<int64_t>(sum);
    }));
  return form;
}

void Piece::tabulate(unsigned variable) {
  int64_t count = variableCounts[variable];
  table.resize(variableCounts.size());
  for (SharedColumn &values : table) {
    if (!values)
      continue;
    Column repeated = {{}, values->min, values->max};
    repeated.values.reserve(rows * count);
    for (int64_t value : values->values)
      repeated.values.insert(repeated.values.end(), count, value);
    values = std::make_shared<Column>(std::move(repeated));
  }
  rows *= count;
  table[variable] =
      std::make_shared<Column>(Column::generate(rows, [count, value = int64_t{-1}](size_t) mutable {
        return value = value + 1 < count ? value + 1 : 0;
      }));
}

Piece Piece::selectRows(llvm::ArrayRef<uint32_t> chosen) const {
  Piece part = *this;
  part.rows = chosen.size();
  for (auto [variable, values] : llvm::enumerate(part.table)) {
    if (!values)
      continue;
    const Column &all = *table[variable];
    Column kept = Column::generate(chosen.size(), [&](size_t row) { return all[chosen[row]]; });
    if (kept.min == kept.max) {
      values = nullptr;
      part.restrict(variable, kept.min, kept.min + 1);
    } else {
      values = std::make_shared<Column>(std::move(kept));
    }
  }
  return part;
}

std::optional<std::vector<Piece>> Piece::partition(const Column &keys, size_t maxParts) const {
  llvm::MapVector<int64_t, std::vector<uint32_t>> groups;
  std::vector<uint32_t> *group = nullptr;
  for (uint32_t row = 0; row < rows; ++row) {
    if (row == 0 || keys[row] != keys[row - 1])
      group = &groups[keys[row]];
    if (groups.size() > maxParts)
      return std::nullopt;
    group->push_back(row);
  }
  std::vector<Piece> parts;
  for (const std::vector<uint32_t> &members : llvm::make_second_range(groups))
    parts.push_back(selectRows(members));
  return parts;
}

} // namespace ridge::autotune
