#include "lib/core/TensorMapRecipe.h"

#include "lib/core/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge {

namespace json = llvm::json;

static constexpr llvm::StringLiteral kCommentPrefix = "// ridge.tensor_map ";
static constexpr unsigned kAlignment = 16;

/// Below 2^31 the product is what the kernel computes, in whichever width it does.
static std::optional<uint64_t> multiply(const ArgumentProduct &product,
                                        llvm::ArrayRef<uint64_t> arguments) {
  uint64_t value = product.factor;
  for (size_t position : product.arguments) {
    if (position >= arguments.size() || arguments[position] > INT32_MAX || value > INT32_MAX)
      return std::nullopt;
    value *= arguments[position];
  }
  return value > INT32_MAX ? std::nullopt : std::optional(value);
}

std::optional<MappedTensor> TensorMapRecipe::evaluate(llvm::ArrayRef<uint64_t> arguments) const {
  if (static_cast<size_t>(pointer) >= arguments.size() || arguments[pointer] % kAlignment != 0)
    return std::nullopt;
  MappedTensor tensor{arguments[pointer]};
  for (auto [size, product] : llvm::zip_equal(tensor.sizes, sizes)) {
    size = multiply(product, arguments).value_or(0);
    if (size == 0)
      return std::nullopt;
  }
  for (auto [bytes, product] : llvm::zip_equal(tensor.strideBytes, strides)) {
    std::optional<uint64_t> stride = multiply(product, arguments);
    bytes = stride.value_or(0) * elementBytes;
    if (!stride || bytes % kAlignment != 0)
      return std::nullopt;
  }
  return tensor;
}

unsigned TensorMapRecipe::swizzleMode() const {
  return swizzleBytes == 0 ? 0 : llvm::Log2_32(swizzleBytes / kAlignment);
}

static json::Value toJSON(const ArgumentProduct &product) {
  return json::Object{{"factor", product.factor}, {"arguments", product.arguments}};
}

static bool fromJSON(const json::Value &value, ArgumentProduct &product, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("factor", product.factor) &&
         fields.map("arguments", product.arguments);
}

json::Value toJSON(const TensorMapRecipe &recipe) {
  return json::Object{{"pointer", recipe.pointer},
                      {"element_bytes", recipe.elementBytes},
                      {"swizzle_bytes", recipe.swizzleBytes},
                      {"sizes", recipe.sizes},
                      {"strides", recipe.strides},
                      {"box", recipe.box}};
}

static bool fromJSON(const json::Value &value, TensorMapRecipe &recipe, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("pointer", recipe.pointer) &&
         fields.map("element_bytes", recipe.elementBytes) &&
         fields.map("swizzle_bytes", recipe.swizzleBytes) && fields.map("sizes", recipe.sizes) &&
         fields.map("strides", recipe.strides) && fields.map("box", recipe.box) &&
         llvm::is_contained({1, 2, 4, 8}, recipe.elementBytes) &&
         llvm::is_contained({0, 32, 64, 128}, recipe.swizzleBytes) &&
         recipe.sizes.size() == kTensorMapRank && recipe.strides.size() == kTensorMapRank - 1 &&
         recipe.box.size() == kTensorMapRank;
}

std::string toPtxComment(const TensorMapRecipe &recipe) {
  return llvm::formatv("{0}{1}", kCommentPrefix, toJSON(recipe));
}

std::vector<TensorMapRecipe> readTensorMapRecipes(llvm::StringRef ptx) {
  std::vector<TensorMapRecipe> recipes;
  // What follows may quote the kernel's author.
  llvm::StringRef header = ptx.substr(0, ptx.find(".entry"));
  for (llvm::StringRef line : llvm::split(header, '\n')) {
    if (!line.consume_front(kCommentPrefix))
      continue;
    std::optional recipe = llvm::expectedToOptional(json::parse<TensorMapRecipe>(line));
    if (!recipe)
      throw Error("the PTX has a malformed recipe for a tensor map: " + line.str());
    recipes.push_back(std::move(*recipe));
  }
  return recipes;
}

} // namespace ridge
