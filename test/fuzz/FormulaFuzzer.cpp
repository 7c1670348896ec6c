#include "autotune/workloads/Formula.h"
#include "test/fuzz/Fuzzer.h"

namespace ridge::fuzz {

static tuner::Config makeNames() {
  auto buffer = std::make_shared<tuner::BufferLayout>();
  buffer->shape = {3, 5};
  buffer->strides = {5, 1};
  return {{"M", {int64_t{1000}}},
          {"N", {INT64_MAX}},
          {"K", {INT64_MIN}},
          {"U", {UINT64_MAX}},
          {"f", {0.5}},
          {"t", {Constant::Tuple{{true}, {std::string("relu")}}}},
          {"dtype", {ElementType::F16}},
          {"a", {Constant::Object(buffer)}}};
}

void read(llvm::StringRef text) {
  static const tuner::Config names = makeNames();
  auto formula = tuner::Formula::parse(text, {"", 1, 1});
  formula.getNames();
  formula.str();
  tuner::spell(formula.evaluate(names));
  formula.evaluateExtents(names, "size");
}

} // namespace ridge::fuzz
