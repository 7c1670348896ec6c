#include "autotune/job/Config.h"

#include "autotune/job/CompilerKnobs.h"
#include "autotune/job/JsonFile.h"
#include "lib/core/Error.h"
#include "lib/frontend/syntax/Literals.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace ridge::tuner {

using llvm::formatv;
using llvm::StringRef;
namespace json = llvm::json;

/// Room for the largest space, written out.
static constexpr size_t kMaxConfigsFileBytes = 32 << 20;

std::string spell(const Constant &value) {
  const auto *type = value.getIf<ElementType>();
  return type ? toString(*type).str() : value.str();
}

Constant typeOrString(StringRef text) {
  std::optional<Constant> literal = parseConstant(text);
  return literal && literal->getIf<ElementType>() ? *literal : Constant{text.str()};
}

Config Config::parse(StringRef text) {
  Config config;
  for (StringRef assignment : splitAtCommas(text)) {
    StringRef name = assignment.split('=').first.trim();
    StringRef value = assignment.split('=').second.trim();
    if (name.empty() || value.empty())
      throw Error(formatv("expected NAME=VALUE, but found '{0}'", assignment));
    if (value == "true" || value == "false")
      config.set(name, {value == "true"});
    else
      config.set(name, parseLiteral(value).value_or(Constant{value.str()}));
  }
  return config;
}

const Constant *Config::find(StringRef name) const {
  for (const auto &[key, value] : entries)
    if (key == name)
      return &value;
  return nullptr;
}

void Config::set(StringRef name, Constant value) {
  auto entry = llvm::find_if(entries, [&](const Entry &entry) { return entry.first == name; });
  if (entry == entries.end())
    entries.emplace_back(name, std::move(value));
  else
    entry->second = std::move(value);
}

void Config::update(const Config &other) {
  for (const auto &[name, value] : other)
    set(name, value);
}

std::vector<std::string> Config::names() const {
  auto keys = llvm::make_first_range(entries);
  return {keys.begin(), keys.end()};
}

std::string Config::str() const {
  std::vector<std::string> assignments;
  for (const auto &[name, value] : entries)
    assignments.push_back(name + "=" + spell(value));
  return llvm::join(assignments, ",");
}

static json::Value toJson(const Constant &value) {
  if (value.getIf<Constant::None>())
    return nullptr;
  if (const auto *flag = value.getIf<bool>())
    return *flag;
  if (const auto *integer = value.getIf<int64_t>())
    return *integer;
  if (const auto *integer = value.getIf<uint64_t>())
    return *integer;
  if (const auto *number = value.getIf<double>(); number && std::isfinite(*number))
    return *number;
  if (const auto *items = value.getIf<Constant::Tuple>())
    return json::Array(llvm::map_range(*items, toJson));
  const auto *string = value.getIf<std::string>();
  std::string text = string ? *string : spell(value);
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

void Config::writeJson(json::OStream &json) const {
  json.object([&] {
    for (const auto &[name, value] : entries)
      json.attribute(name, toJson(value));
  });
}

CompileOptions Config::applyTo(CompileOptions options) const {
  for (auto [name, field] :
       {std::pair(kNumWarps, &options.numWarps), std::pair(kNumStages, &options.numStages),
        std::pair(kNumCtas, &options.numCtas)}) {
    const Constant *value = find(name);
    if (!value)
      continue;
    const auto *integer = value->getIf<int64_t>();
    if (!integer || !llvm::isInt<32>(*integer))
      throw Error(formatv("{0} is {1}; it must be a small integer", name, spell(*value)));
    *field = static_cast<int>(*integer);
  }
  if (const Constant *value = find(kSpecialiseWarps)) {
    auto is = [&](bool flag) {
      return *value == Constant{flag} || *value == Constant{int64_t{flag}};
    };
    if (!is(true) && !is(false))
      throw Error(formatv("{0} is {1}; it must be 0 or 1", kSpecialiseWarps, spell(*value)).str());
    options.specialisesWarps = is(true);
  }
  options.validate();
  return options;
}

static std::optional<Constant> fromJson(const json::Value &value) {
  if (value.getAsNull())
    return Constant{};
  if (std::optional<bool> flag = value.getAsBoolean())
    return Constant{*flag};
  if (std::optional<int64_t> integer = value.getAsInteger())
    return Constant{*integer};
  if (std::optional<double> number = value.getAsNumber())
    return Constant{*number};
  if (std::optional<StringRef> text = value.getAsString())
    return typeOrString(*text);
  const json::Array *array = value.getAsArray();
  if (!array)
    return std::nullopt;
  Constant::Tuple items;
  for (const json::Value &element : *array) {
    std::optional<Constant> item = fromJson(element);
    if (!item)
      return std::nullopt;
    items.push_back(std::move(*item));
  }
  return Constant{std::move(items)};
}

std::vector<Config> readConfigsFile(const std::string &path) {
  auto fail = [&](const std::string &cause) { return Error({path}, cause); };
  json::Value root = readJsonFile(path, "configurations", kMaxConfigsFileBytes);
  const json::Array *list = root.getAsArray();
  if (!list || list->empty())
    throw fail(R"(expected a list of configurations, such as [{"BLOCK": 128, "num_warps": 4}])");

  std::vector<Config> configs;
  for (const json::Value &entry : *list) {
    const json::Object *object = entry.getAsObject();
    if (!object)
      throw fail(formatv("configuration {0} is not an object", configs.size() + 1));
    Config &config = configs.emplace_back();
    for (const auto *member : json::sortedElements(*object)) {
      std::optional<Constant> value = fromJson(member->second);
      if (!value)
        throw fail(formatv("in configuration {0}, '{1}' holds an object, which no knob can",
                           configs.size(), StringRef(member->first)));
      config.set(member->first, std::move(*value));
    }
  }
  return configs;
}

} // namespace ridge::tuner
