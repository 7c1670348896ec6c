// The exceptions that Ridge's libraries throw. LLVM and MLIR are built without exceptions, so
// code that they call (passes, patterns, walks) reports through MLIR diagnostics instead.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

#include <stdexcept>
#include <string>

namespace ridge {

/// A place in a text file. Lines and columns count from 1; 0 means unknown.
struct SourceLocation {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
};

/// The parts of an error, a remark or a note.
struct Message {
  SourceLocation place;
  std::string text;
  /// The line at `place`. If it is empty, rendering reads it from the file.
  std::string sourceLine;
  std::vector<Message> notes;

  bool hasPlace() const { return !place.file.empty(); }
  /// `file:line:column: severity: text`, without the parts that are unknown.
  std::string headline(llvm::StringRef severity) const;
  /// The headline, the source line with a caret under it, and the notes.
  std::string render(llvm::StringRef severity) const;
};

/// Bad input or a failed check. Code that needs a part of an error reads `kind()` or `message()`;
/// the rendered text is only for showing.
class Error : public std::exception {
public:
  enum class Kind { Input, Compilation, OutOfResources, KernelFault, Internal };

  explicit Error(Message message, Kind kind = Kind::Input);
  explicit Error(const llvm::Twine &text) : Error(Message{.text = text.str()}) {}
  Error(SourceLocation place, const llvm::Twine &text, llvm::StringRef sourceLine = {})
      : Error(Message{std::move(place), text.str(), sourceLine.str()}) {}

  Kind kind() const { return errorKind; }
  const Message &message() const { return parts; }
  /// Adds context on the way up: catch by reference, call this, and rethrow.
  void addNote(const llvm::Twine &text);

  /// The text for a terminal. The name of `program` stands in for an unknown place.
  std::string render(llvm::StringRef program) const;
  /// The text for a host language, which has its own way to say "error" where there is no place.
  const char *what() const noexcept override { return rendered.c_str(); }

  /// The kind and the parts as JSON, to be kept in a kernel's code, a store or another process.
  std::string serialise() const;
  /// Any other text than such JSON becomes the text of an error with no place.
  static Error deserialise(llvm::StringRef text);

private:
  Kind errorKind;
  Message parts;
  std::string rendered;
};

/// An error that can be caught by its kind.
template <Error::Kind ErrorKind>
class ErrorOf : public Error {
public:
  explicit ErrorOf(Message message) : Error(std::move(message), ErrorKind) {}
  explicit ErrorOf(const llvm::Twine &text) : ErrorOf(Message{.text = text.str()}) {}
};

/// The kernel's source is wrong, or uses something that Ridge does not support.
using CompilationError = ErrorOf<Error::Kind::Compilation>;
/// The kernel did something illegal while it ran.
using KernelFault = ErrorOf<Error::Kind::KernelFault>;
/// A bug in Ridge: a pass or a verifier failed on a kernel that the front end had accepted.
using InternalError = ErrorOf<Error::Kind::Internal>;

/// The kernel is valid, but this configuration needs more than the device has.
class OutOfResources : public ErrorOf<Error::Kind::OutOfResources> {
public:
  OutOfResources(llvm::StringRef resource, int64_t required, int64_t limit);

  std::string resource;
  int64_t required;
  int64_t limit;
};

/// Returns "; did you mean 'x'?" for the candidate closest to `name`, or "" if none is close.
std::string suggestName(llvm::StringRef name, llvm::ArrayRef<std::string> candidates);

/// Returns "'name'; did you mean 'x'?", or "'name' (known: a, b)" if no choice is close.
std::string quoteWithChoices(llvm::StringRef name, llvm::ArrayRef<std::string> choices);

} // namespace ridge
