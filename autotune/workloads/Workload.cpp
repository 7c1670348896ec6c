#include "autotune/workloads/Workload.h"

#include "autotune/device/Toml.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

using llvm::formatv;
using llvm::StringRef;

/// Names are looked up one by one, so the time to read a table grows with the square of this.
static constexpr size_t kMaxTableKeys = 1000;

namespace {

struct Member {
  std::string name;
  SourceLocation location;
  const toml::node *node;
};

class Reader {
public:
  Reader(StringRef text, std::string path)
      : path(std::move(path)), root(autotune::parseToml(text, this->path)) {
    text.split(lines, '\n');
  }

  Workload read() {
    checkFormat();
    checkKeys(root, {"format", "kernel", "grid", "requires", "problem", "arguments", "space",
                     "tolerance"});

    Workload workload{path};
    if (const toml::node *kernel = root.get("kernel"))
      workload.kernelName = readString(*kernel, "the kernel's name");
    for (const Member &member : getMembers(root.get("problem")))
      workload.problem.set(member.name, readScalar(*member.node));
    for (const Member &member : getMembers(root.get("arguments")))
      workload.arguments.push_back(readArgument(member));
    workload.requirements = readConditions(root.get("requires"));
    readSpaces(root.get("space"), workload);
    if (const toml::node *tolerance = root.get("tolerance")) {
      checkKeys(*tolerance, {"relative", "absolute"});
      workload.relativeTolerance = readOptional(*tolerance, "relative");
      workload.absoluteTolerance = readOptional(*tolerance, "absolute");
    }
    if (!root.contains("grid"))
      throw error({path},
                  "no grid; put one above the first table, as in grid = [\"cdiv(n, BLOCK)\"]");
    workload.grid = readExpression(*root.get("grid"));
    return workload;
  }

private:
  SourceLocation locate(const toml::source_region &region) const {
    return {path, region.begin.line, region.begin.column};
  }

  StringRef getLine(unsigned line) const { return line - 1 < lines.size() ? lines[line - 1] : ""; }

  Error error(const SourceLocation &location, const std::string &message) const {
    return Error(location, message, getLine(location.line));
  }

  Error error(const toml::node &node, const std::string &message) const {
    return error(locate(node.source()), message);
  }

  void checkFormat() const {
    const toml::node *format = root.get("format");
    if (!format)
      throw error({path}, formatv("a workload starts with 'format = {0}'", Workload::kFormat));
    if (format->value_exact<int64_t>() != Workload::kFormat)
      throw error(*format, formatv("this version of Ridge reads only workloads of format {0}",
                                   Workload::kFormat));
  }

  /// The members of a table in the file's order; none if `node` is null.
  std::vector<Member> getMembers(const toml::node *node) const {
    if (!node)
      return {};
    if (!node->is_table())
      throw error(*node, "expected a table");
    if (node->as_table()->size() > kMaxTableKeys)
      throw error(*node, formatv("a table can have at most {0} keys", kMaxTableKeys));
    if (const toml::node *stray = node->as_table()->get("requires"); stray && node != &root)
      throw error(*stray, "'requires' belongs above the first table");
    std::vector<Member> members;
    for (const auto &[key, value] : *node->as_table())
      members.push_back({std::string(key.str()), locate(key.source()), &value});
    llvm::sort(members, [](const Member &a, const Member &b) {
      return std::tie(a.location.line, a.location.column) <
             std::tie(b.location.line, b.location.column);
    });
    return members;
  }

  void checkKeys(const toml::node &table, const std::vector<std::string> &known) const {
    for (const Member &member : getMembers(&table))
      if (!llvm::is_contained(known, member.name))
        throw error(member.location,
                    formatv("unknown key '{0}' (known here: {1}){2}", member.name,
                            llvm::join(known, ", "), suggestName(member.name, known)));
  }

  std::string readString(const toml::node &node, StringRef what) const {
    if (!node.is_string())
      throw error(node, formatv("expected {0}, in quotes", what));
    return node.as_string()->get();
  }

  Constant readScalar(const toml::node &node) const {
    if (const auto *string = node.as_string())
      return typeOrString(string->get());
    if (const auto *flag = node.as_boolean())
      return {flag->get()};
    if (const auto *integer = node.as_integer())
      return {integer->get()};
    if (const auto *number = node.as_floating_point())
      return {number->get()};
    throw error(node, "expected a number, a boolean or a string");
  }

  /// Where the text of a string starts, past its quotes.
  SourceLocation locateContents(const toml::node &string) const {
    SourceLocation start = locate(string.source());
    StringRef rest = getLine(start.line).substr(start.column - 1).rtrim("\r");
    if (rest == R"(""")" || rest == "'''")
      return {path, start.line + 1, 1};
    start.column += rest.starts_with(R"(""")") || rest.starts_with("'''") ? 3 : 1;
    return start;
  }

  Formula readExpression(const toml::node &node) const {
    if (const auto *string = node.as_string())
      return Formula::parse(string->get(), locateContents(node));
    if (!node.is_array())
      return {Formula::Kind::Literal, locate(node.source()), "", readScalar(node)};
    Formula tuple{Formula::Kind::Tuple, locate(node.source())};
    for (const toml::node &item : *node.as_array())
      tuple.operands.push_back(readExpression(item));
    return tuple;
  }

  std::optional<Formula> readOptional(const toml::node &table, StringRef key) const {
    const toml::node *node = table.as_table()->get(key);
    return node ? std::optional(readExpression(*node)) : std::nullopt;
  }

  std::vector<Workload::Condition> readConditions(const toml::node *list) const {
    if (!list)
      return {};
    if (!list->is_array())
      throw error(*list, R"(expected a list of conditions, such as ["BLOCK >= n"])");
    std::vector<Workload::Condition> conditions;
    for (const toml::node &item : *list->as_array())
      conditions.push_back({readExpression(item), readString(item, "a condition")});
    return conditions;
  }

  Workload::Argument readArgument(const Member &member) const {
    Workload::Argument argument{member.name, member.location};
    const toml::node &node = *member.node;
    if (!node.is_table()) {
      argument.value = readExpression(node);
      return argument;
    }
    checkKeys(node, {"type", "shape", "strides", "init", "value"});
    argument.type = readOptional(node, "type");
    argument.shape = readOptional(node, "shape");
    argument.strides = readOptional(node, "strides");
    argument.init = readOptional(node, "init");
    argument.value = readOptional(node, "value");
    bool isBuffer = argument.shape || argument.strides || argument.init;
    if (!argument.type || (isBuffer ? !argument.shape || argument.value : !argument.value))
      throw error(member.location,
                  formatv("'{0}' needs a type, and either a shape (for a buffer) or a value (for "
                          "a scalar)",
                          member.name));
    return argument;
  }

  /// Adds `member` to `definitions`, in the place of an earlier one of its name.
  void define(std::vector<Workload::Definition> &definitions, const Member &member) const {
    auto earlier = llvm::find_if(definitions, [&](auto &old) { return old.name == member.name; });
    (earlier == definitions.end() ? definitions.emplace_back() : *earlier) = {
        member.name, member.location, readExpression(*member.node)};
  }

  void addToSpace(const Member &member, Workload::Space &space) const {
    if (member.name == "constraints") {
      llvm::append_range(space.constraints, readConditions(member.node));
    } else if (member.name == "default") {
      for (const Member &knob : getMembers(member.node))
        define(space.defaults, knob);
    } else if (member.node->is_table()) {
      throw error(member.location,
                  formatv("unknown table '{0}' (known here: cpu, gpu, default){1}", member.name,
                          suggestName(member.name, {"cpu", "gpu", "default"})));
    } else {
      define(space.knobs, member);
    }
  }

  void readSpaces(const toml::node *table, Workload &workload) const {
    Workload::Space common;
    for (const Member &member : getMembers(table))
      if (member.name != "cpu" && member.name != "gpu")
        addToSpace(member, common);
    for (auto [key, space] : {std::pair("cpu", &workload.cpuSpace), {"gpu", &workload.gpuSpace}}) {
      *space = common;
      for (const Member &member : getMembers(table ? table->as_table()->get(key) : nullptr))
        addToSpace(member, *space);
    }
  }

  std::string path;
  toml::table root;
  llvm::SmallVector<StringRef> lines;
};

} // namespace

Workload Workload::parse(StringRef text, const std::string &path) {
  return Reader(text, path).read();
}

} // namespace ridge::tuner
