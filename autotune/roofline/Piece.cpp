#include "autotune/roofline/Piece.h"

#include "llvm/ADT/STLExtras.h"

namespace ridge::autotune {

bool Affine::isConstant() const {
  return llvm::all_of(coefficients, [](int64_t coefficient) { return coefficient == 0; });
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
  double volume = 1;
  for (int64_t count : variableCounts)
    volume *= count;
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

} // namespace ridge::autotune
