#include "autotune/device/DeviceFile.h"

#include "autotune/device/Cards.h"
#include "autotune/device/Toml.h"
#include "lib/core/Error.h"
#include "lib/core/TextFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <variant>

namespace ridge::autotune {

static constexpr int64_t kFormat = 1;

//===----------------------------------------------------------------------===//
// The keys of each table, shared by the reader and both writers
//===----------------------------------------------------------------------===//

namespace {

struct Field {
  llvm::StringRef key;
  std::variant<std::string *, Target *, bool *, int *, int64_t *, double *> slot;
  /// A required number must be positive; any other may also be zero.
  bool isRequired = false;
};

using Fields = std::vector<Field>;

} // namespace

static constexpr bool kRequired = true;

static Fields getFields(DeviceDescription &device) {
  return {{"name", &device.name, kRequired},
          {"product", &device.product},
          {"source", &device.source},
          {"calibrated", &device.isCalibrated},
          {"target", &device.target, kRequired},
          {"units", &device.units, kRequired},
          {"clock_hz", &device.clockHz, kRequired},
          {"lone_speedup", &device.loneSpeedup},
          {"headroom", &device.headroom},
          {"launch_seconds", &device.launchSeconds}};
}

static Fields getFields(PerPipe<double> &peak) {
  Fields fields;
  for (Pipe pipe : kAllPipes)
    fields.push_back({toString(pipe), &peak[pipe], pipe == Pipe::F32});
  return fields;
}

static Fields getFields(AttainedRates &attained) {
  Fields fields = getFields(attained.peak);
  for (Field &field : fields)
    field.isRequired = false;
  llvm::append_range(fields, Fields{{"l2_bandwidth", &attained.l2.bandwidth},
                                    {"l2_unit_bandwidth", &attained.l2.unitBandwidth},
                                    {"dram_bandwidth", &attained.dram.bandwidth},
                                    {"dram_unit_bandwidth", &attained.dram.unitBandwidth}});
  return fields;
}

static Fields getFields(MemoryLevel &level) {
  return {{"name", &level.name, kRequired},           {"capacity", &level.capacity},
          {"bandwidth", &level.bandwidth, kRequired}, {"unit_bandwidth", &level.unitBandwidth},
          {"read_bandwidth", &level.readBandwidth},   {"private", &level.isPrivate}};
}

static Fields getFields(SmLimits &sm) {
  return {{"max_programs", &sm.maxPrograms, kRequired},
          {"max_warps", &sm.maxWarps, kRequired},
          {"registers", &sm.registers, kRequired},
          {"max_registers_per_thread", &sm.maxRegistersPerThread, kRequired},
          {"shared_bytes", &sm.sharedBytes, kRequired},
          {"max_shared_bytes_per_program", &sm.maxSharedBytesPerProgram, kRequired}};
}

static Fields getFields(CpuCosts &costs) {
  return {{"plain_clocks", &costs.plainClocks},
          {"special_clocks", &costs.specialClocks},
          {"access_clocks", &costs.accessClocks},
          {"transposed_access_clocks", &costs.transposedAccessClocks},
          {"atomic_clocks", &costs.atomicClocks},
          {"row_clocks", &costs.rowClocks},
          {"trip_clocks", &costs.iterationClocks},
          {"program_clocks", &costs.programClocks},
          {"row_reduction_clocks", &costs.rowReductionClocks},
          {"reduction_clocks", &costs.reductionClocks},
          {"block_clocks", &costs.blockClocks},
          {"pack_clocks", &costs.packClocks},
          {"load_run_clocks", &costs.loadRunClocks},
          {"store_run_clocks", &costs.storeRunClocks},
          {"tile_clocks", &costs.tileClocks},
          {"gathered_run_clocks", &costs.gatheredRunClocks},
          {"gathered_tile_clocks", &costs.gatheredTileClocks},
          {"queue_clocks", &costs.queueClocks},
          {"hidden_share", &costs.hiddenShare}};
}

static Fields getFields(GpuCosts &costs) {
  Fields fields;
  for (const auto &constant : GpuCosts::getConstants())
    fields.push_back({constant.key, &(costs.*constant.member)});
  return fields;
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

/// `parseDeviceFile` adds the file's name and the text of the line.
[[noreturn]] static void fail(const toml::source_region &where, const llvm::Twine &message) {
  throw toml::parse_error(message.str().c_str(), where);
}

static void checkFormat(const toml::table &root) {
  const toml::node *format = root.get("format");
  if (!format)
    fail(root.source(), "a device file must state 'format = " + llvm::Twine(kFormat) + "'");
  if (!format->is_integer())
    fail(format->source(), "'format' must be a whole number, with no quotes");
  if (format->value_exact<int64_t>() != kFormat)
    fail(format->source(), "this Ridge reads only device files of format " + llvm::Twine(kFormat));
}

static const toml::table &getTable(const toml::table &root, llvm::StringRef key) {
  const toml::node *node = root.get(std::string_view(key));
  if (!node || !node->is_table())
    fail((node ? *node : root).source(), "expected a table [" + key + "]");
  return *node->as_table();
}

static void readValue(const toml::node &node, const Field &field, std::string &value) {
  if (!node.is_string())
    fail(node.source(), "'" + field.key + "' must be a string");
  value = node.as_string()->get();
  if (field.isRequired && value.empty())
    fail(node.source(), "'" + field.key + "' must not be empty");
}

static void readValue(const toml::node &node, const Field &field, Target &value) {
  std::string name;
  readValue(node, field, name);
  try {
    value = Target::parse(name);
  } catch (const Error &error) {
    fail(node.source(), error.message().text);
  }
  if (value.kind == Target::Kind::Reference)
    fail(node.source(), "the reference interpreter has no speed to describe");
}

static void readValue(const toml::node &node, const Field &field, bool &value) {
  if (!node.is_boolean())
    fail(node.source(), "'" + field.key + "' must be true or false");
  value = node.as_boolean()->get();
}

template <typename Number>
static void readValue(const toml::node &node, const Field &field, Number &value) {
  std::optional<Number> number = node.is_number() ? node.value<Number>() : std::nullopt;
  if (!number || !std::isfinite(*number) || *number < 0 || (field.isRequired && *number == 0))
    fail(node.source(), llvm::formatv("'{0}' must be a {1} {2}", field.key,
                                      field.isRequired ? "positive" : "non-negative",
                                      std::is_integral_v<Number> ? "integer" : "number"));
  value = *number;
}

static void readTable(const toml::table &table, const Fields &fields,
                      std::vector<std::string> otherKeys = {}) {
  std::vector<std::string> known = std::move(otherKeys);
  for (const Field &field : fields)
    known.push_back(field.key.str());
  for (const auto &[key, node] : table)
    if (!llvm::is_contained(known, key.str()))
      fail(key.source(), "unknown key " + quoteWithChoices(key.str(), known));

  for (const Field &field : fields) {
    if (const toml::node *node = table.get(std::string_view(field.key)))
      std::visit([&](auto *slot) { readValue(*node, field, *slot); }, field.slot);
    else if (field.isRequired)
      fail(table.source(), "missing key '" + field.key + "'");
  }
}

static void readMemory(const toml::table &root, DeviceDescription &device) {
  const toml::node *levels = root.get("memory");
  if (!levels || !levels->is_array_of_tables())
    fail((levels ? *levels : root).source(), "expected a table [[memory]] for each level");

  std::vector<std::string> names;
  for (const toml::node &node : *levels->as_array()) {
    MemoryLevel &level = device.memory.emplace_back();
    readTable(*node.as_table(), getFields(level));
    if (llvm::is_contained(names, level.name))
      fail(node.source(), "there are two levels named '" + level.name + "'");
    if (level.name != "dram" && level.capacity == 0)
      fail(node.source(), "level '" + level.name + "' needs a 'capacity'");
    if (level.unitBandwidth == 0)
      level.unitBandwidth = level.bandwidth / (level.isPrivate ? device.units : 1);
    names.push_back(level.name);
  }
  if (names.back() != "dram")
    fail(levels->as_array()->back().source(), "the last level must be named 'dram'");
  if (device.isGpu() && llvm::join(names, " ") != "shared l2 dram")
    fail(levels->source(), "a GPU's levels must be 'shared', 'l2' and 'dram', in that order");
}

/// The built-in card that the table's `like` names, if it has one.
static std::optional<DeviceDescription> findModel(const toml::table &table) {
  const toml::node *like = table.get("like");
  if (!like)
    return std::nullopt;
  std::string name;
  readValue(*like, {"like"}, name);
  std::optional<DeviceDescription> card = findCard(name);
  if (!card)
    fail(like->source(), "unknown card " + quoteWithChoices(name, getCardNames()));
  return card;
}

static void readCosts(const toml::table &table, DeviceDescription &device) {
  Fields fields = getFields(device.costs);
  auto isGiven = [&](const Field &field) { return table.contains(std::string_view(field.key)); };
  if (std::optional<DeviceDescription> card = findModel(table))
    device.costs = card->costs;
  else if (!llvm::all_of(fields, isGiven))
    device.costs = getTypicalCard(device.target.computeCapability).costs;
  for (auto [field, constant] : llvm::zip_equal(fields, GpuCosts::getConstants()))
    field.isRequired = isGiven(field) || (!table.contains("like") && constant.isRequired);
  readTable(table, fields, {"like"});
}

/// Gives a file that is `like` a built-in card each key, table and level that it leaves out. A
/// table that it has stays whole, so that one card's peaks never mix with another's.
static void inherit(toml::table &root) {
  std::optional<DeviceDescription> card = findModel(root);
  if (!card)
    return;
  card->source = "the rest as on " + card->name;
  toml::table model = toml::parse(writeDeviceFile(*card));
  if (toml::array *own = root["memory"].as_array(); own && own->is_array_of_tables()) {
    for (auto &&[index, level] : llvm::enumerate(*model["memory"].as_array())) {
      auto isSame = [&, name = card->memory[index].name](const toml::node &other) {
        return other.at_path("name").value_or("") == name;
      };
      if (llvm::none_of(*own, isSame))
        own->insert(own->cbegin() + std::min(index, own->size()), std::move(*level.as_table()));
    }
  }
  for (auto &&[key, node] : model)
    if (key != "name" && key != "product")
      root.insert(key, std::move(node));
}

static DeviceDescription readDevice(toml::table root) {
  checkFormat(root);
  inherit(root);

  DeviceDescription device;
  readTable(root, getFields(device),
            {"format", "like", "peak", "memory", "sm", "costs", "attained"});
  for (const char *key : {"lone_speedup", "headroom"})
    if (root[key].value_or(1.0) < 1)
      fail(root.get(key)->source(), "'" + llvm::Twine(key) + "' must be at least 1");
  readTable(getTable(root, "peak"), getFields(device.peak));
  readMemory(root, device);

  if (device.isGpu()) {
    readTable(getTable(root, "sm"), getFields(device.sm));
    readCosts(getTable(root, "costs"), device);
    if (root.contains("attained"))
      readTable(getTable(root, "attained"), getFields(device.attained.emplace()));
    return device;
  }
  if (root.contains("costs")) {
    const toml::table &costs = getTable(root, "costs");
    Fields fields = getFields(device.cpuCosts);
    for (Field &field : fields)
      field.isRequired = costs.contains(std::string_view(field.key));
    readTable(costs, fields);
  }
  for (const char *key : {"sm", "attained"})
    if (const toml::node *node = root.get(key))
      fail(node->source(), "[" + llvm::Twine(key) + "] applies only to a GPU");
  return device;
}

DeviceDescription parseDeviceFile(llvm::StringRef text, llvm::StringRef fileName) {
  try {
    return readDevice(parseToml(text, fileName.str()));
  } catch (const toml::parse_error &mistake) {
    auto [line, column] = mistake.source().begin;
    throw Error({fileName.str(), line, column}, mistake.description(), getLine(text, line));
  }
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static llvm::json::Value getValue(const Field &field) {
  return std::visit(llvm::makeVisitor([](Target *slot) { return llvm::json::Value(slot->str()); },
                                      [](auto *slot) { return llvm::json::Value(*slot); }),
                    field.slot);
}

/// Absent pipes, and other numbers that were never given, are left out.
static bool isWritten(const Field &field) { return getValue(field).getAsNumber() != 0.0; }

static std::string writeTable(llvm::StringRef heading, const Fields &fields) {
  std::string text = heading.str() + "\n";
  // JSON's strings, numbers and booleans are TOML's too, except that TOML must escape DEL.
  for (const Field &field : llvm::make_filter_range(fields, isWritten))
    for (char c : llvm::formatv("{0} = {1}\n", field.key, getValue(field)).str())
      text += c == '\x7f' ? "\\u007f" : std::string(1, c);
  return text;
}

std::string writeDeviceFile(const DeviceDescription &description) {
  DeviceDescription device = description;
  std::string text = writeTable("format = " + std::to_string(kFormat), getFields(device));
  text += writeTable("\n[peak]", getFields(device.peak));
  for (MemoryLevel &level : device.memory)
    text += writeTable("\n[[memory]]", getFields(level));
  if (device.isGpu())
    text += writeTable("\n[sm]", getFields(device.sm)) +
            writeTable("\n[costs]", getFields(device.costs));
  if (device.cpuCosts != CpuCosts())
    text += writeTable("\n[costs]", getFields(device.cpuCosts));
  if (device.attained)
    text += writeTable("\n[attained]", getFields(*device.attained));
  return text;
}

static llvm::json::Object toObject(const Fields &fields) {
  llvm::json::Object object;
  for (const Field &field : llvm::make_filter_range(fields, isWritten))
    object[field.key] = getValue(field);
  return object;
}

llvm::json::Value toJSON(const DeviceDescription &description) {
  DeviceDescription device = description;
  llvm::json::Object object = toObject(getFields(device));
  object["peak"] = toObject(getFields(device.peak));
  llvm::json::Array levels;
  for (MemoryLevel &level : device.memory)
    levels.push_back(toObject(getFields(level)));
  object["memory"] = std::move(levels);
  object["costs"] = toObject(device.isGpu() ? getFields(device.costs) : getFields(device.cpuCosts));
  if (device.isGpu())
    object["sm"] = toObject(getFields(device.sm));
  if (device.attained)
    object["attained"] = toObject(getFields(*device.attained));
  return object;
}

} // namespace ridge::autotune
