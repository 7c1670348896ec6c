#include "lib/core/TensorMapRecipe.h"

#include "lib/core/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge {

namespace json = llvm::json;

static constexpr llvm::StringLiteral kCommentPrefix = "// ridge.tensor_map ";
static constexpr unsigned kAlignment = 16;

// tensor_map.c declares it again.
static_assert(kTensorMapRank == 3);

std::vector<int64_t> TensorMapRecipe::toWords(size_t numArguments) const {
  auto check = [&](size_t position) -> int64_t {
    if (position >= numArguments)
      throw Error("the PTX has a recipe for a tensor map that names a missing argument");
    return position;
  };
  std::vector<int64_t> words = {check(pointer), elementBytes, swizzleMode(), std::ssize(sizes)};
  auto addProduct = [&](const ArgumentProduct &product) {
    words.insert(words.end(), {product.factor, std::ssize(product.arguments)});
    llvm::transform(product.arguments, std::back_inserter(words), check);
  };
  for (auto [boxSize, size] : llvm::zip_equal(box, sizes)) {
    words.push_back(boxSize);
    addProduct(size);
  }
  llvm::for_each(strides, addProduct);
  return words;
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
         llvm::is_contained({0, 32, 64, 128}, recipe.swizzleBytes) && recipe.sizes.size() >= 2 &&
         recipe.sizes.size() <= kTensorMapRank &&
         recipe.strides.size() + 1 == recipe.sizes.size() &&
         recipe.box.size() == recipe.sizes.size();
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
