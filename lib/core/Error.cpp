#include "lib/core/Error.h"

#include "lib/core/TextFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace ridge {

namespace json = llvm::json;

OutOfResources::OutOfResources(llvm::StringRef resource, int64_t required, int64_t limit)
    : ErrorOf(llvm::formatv("out of {0}: the kernel needs {1} and the limit is {2}", resource,
                            required, limit)),
      resource(resource), required(required), limit(limit) {}

static std::string readLine(const SourceLocation &location) {
  if (location.line == 0 || !llvm::sys::fs::is_regular_file(location.file))
    return "";
  try {
    return getLine(readTextFile(location.file, "file"), location.line).str();
  } catch (const Error &) {
    return "";
  }
}

static bool continuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

/// White space as wide as `text`: tabs stay tabs, and a UTF-8 character takes one column.
static std::string blankOut(llvm::StringRef text) {
  std::string blanks;
  for (char c : text)
    if (!continuesCharacter(c))
      blanks += c == '\t' ? '\t' : ' ';
  return blanks;
}

/// The line, and under it a caret if there is a column. A generated line may be megabytes long, so
/// only the part around the caret is shown.
static std::string showLine(llvm::StringRef line, unsigned column) {
  static constexpr size_t kContext = 200;
  size_t caret = std::min<size_t>(column ? column - 1 : 0, line.size());
  size_t begin = caret - std::min(caret, kContext), end = std::min(line.size(), caret + kContext);
  while (begin < caret && continuesCharacter(line[begin]))
    ++begin;
  while (end > caret && end < line.size() && continuesCharacter(line[end]))
    --end;
  std::string before = (begin ? "..." : "") + line.slice(begin, caret).str();
  return before + line.slice(caret, end).str() + (end < line.size() ? "..." : "") +
         (column ? "\n" + blankOut(before) + "^" : "");
}

std::string Message::headline(llvm::StringRef severity) const {
  std::string prefix = place.file;
  if (place.line)
    prefix += ":" + std::to_string(place.line);
  if (place.line && place.column)
    prefix += ":" + std::to_string(place.column);
  for (llvm::StringRef part : {severity, llvm::StringRef(text)})
    prefix += (prefix.empty() ? "" : ": ") + part.str();
  return prefix;
}

std::string Message::render(llvm::StringRef severity) const {
  std::string result = headline(severity);
  std::string stored = sourceLine.empty() ? readLine(place) : sourceLine;
  if (llvm::StringRef line = llvm::StringRef(stored).rtrim(); !line.empty())
    result += "\n" + showLine(line, place.column);
  for (const Message &note : notes)
    result += "\n" + note.render("note");
  return result;
}

Error::Error(Message message, Kind kind)
    : errorKind(kind), parts(std::move(message)), rendered(render("")) {}

void Error::addNote(const llvm::Twine &text) {
  parts.notes.push_back({.text = text.str()});
  rendered = render("");
}

std::string Error::render(llvm::StringRef program) const {
  std::string prefix = parts.hasPlace() || program.empty() ? "" : program.str() + ": ";
  if (errorKind == Kind::Internal)
    return prefix + parts.render("internal error") +
           "\nnote: this is a bug in Ridge, not in the kernel; please report it";
  return prefix + parts.render(parts.hasPlace() || !program.empty() ? "error" : "");
}

static json::Value toJSON(const Message &message) {
  return json::Object{{"file", json::fixUTF8(message.place.file)},
                      {"line", message.place.line},
                      {"column", message.place.column},
                      {"text", json::fixUTF8(message.text)},
                      {"source_line", json::fixUTF8(message.sourceLine)},
                      {"notes", message.notes}};
}

static bool fromJSON(const json::Value &value, Message &message, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("file", message.place.file) &&
         fields.map("line", message.place.line) && fields.map("column", message.place.column) &&
         fields.map("text", message.text) && fields.map("source_line", message.sourceLine) &&
         fields.map("notes", message.notes);
}

std::string Error::serialise() const {
  return llvm::formatv("{0}", json::Value({llvm::to_underlying(errorKind), parts}));
}

Error Error::deserialise(llvm::StringRef text) {
  std::optional pair = llvm::expectedToOptional(json::parse(text));
  const json::Array *items = pair ? pair->getAsArray() : nullptr;
  Message message;
  json::Path::Root root;
  if (!items || items->size() != 2 || !fromJSON(items->back(), message, root))
    return Error(text);
  return Error(message, static_cast<Kind>(items->front().getAsInteger().value_or(0)));
}

/// Whether two neighbouring letters have changed places: one slip, though it takes two edits.
static bool differsBySwap(llvm::StringRef a, llvm::StringRef b) {
  size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  return a.size() == b.size() && at + 1 < a.size() && a[at] == b[at + 1] && a[at + 1] == b[at] &&
         a.substr(at + 2) == b.substr(at + 2);
}

std::string suggestName(llvm::StringRef name, llvm::ArrayRef<std::string> candidates) {
  unsigned bestDistance = (name.size() + 1) / 3 + 1;
  const std::string *best = nullptr;
  for (const std::string &candidate : candidates) {
    unsigned distance = differsBySwap(name, candidate)
                            ? 1
                            : name.edit_distance_insensitive(candidate, true, bestDistance);
    if (distance < bestDistance && candidate != name) {
      bestDistance = distance;
      best = &candidate;
    }
  }
  return best ? "; did you mean '" + *best + "'?" : "";
}

std::string quoteWithChoices(llvm::StringRef name, llvm::ArrayRef<std::string> choices) {
  std::string hint = suggestName(name, choices);
  if (hint.empty())
    hint = " (known: " + (choices.empty() ? "none" : llvm::join(choices, ", ")) + ")";
  return "'" + name.str() + "'" + hint;
}

} // namespace ridge
