#include "autotune/roofline/Assessment.h"

#include "llvm/Support/FormatVariadic.h"

#include <algorithm>

namespace ridge::autotune {

Estimate Estimate::of(double seconds, std::vector<Term> terms) {
  Term longest = std::ranges::max(terms, {}, &Term::seconds);
  std::erase_if(terms, [](const Term &term) { return term.seconds == 0; });
  return {seconds, std::move(longest.resource), longest.seconds, std::move(terms)};
}

std::string Shortfall::str() const {
  return llvm::formatv("needs {0} {1}, but the limit is {2}", required, resource, limit);
}

} // namespace ridge::autotune
