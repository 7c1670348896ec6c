#pragma once

#include "lib/emulator/ptx/Syntax.h"

namespace ridge::emulator::ptx {

struct Token {
  enum class Kind : uint8_t {
    Word,      ///< `%tid.x`, `ld.shared::cta.b32`, `$L__BB0_1`
    Directive, ///< `.reg`
    Number,
    String,
    Punctuation,
    End,
  };

  Kind kind = Kind::End;
  llvm::StringRef text;
};

/// Cuts a file's text into tokens, one ahead of its reader.
class Lexer {
public:
  explicit Lexer(const File &file) : file(file), rest(file.text) { take(); }

  const Token &peek() const { return ahead; }
  Token take();
  bool takeIf(llvm::StringRef text);
  /// These throw `Error` if something else comes next.
  Token expect(llvm::StringRef text);
  llvm::StringRef expect(Token::Kind kind, llvm::StringRef description);
  [[noreturn]] void rejectNext(const llvm::Twine &expected) const;

  /// The text from the start of `first` to the end of the last token taken.
  llvm::StringRef textSince(llvm::StringRef first) const;
  /// Whether no line break comes before the next token.
  bool continuesLine() const;

private:
  void skipBlanksAndComments();
  Token scan();
  Token cut(Token::Kind kind, size_t length);

  const File &file;
  llvm::StringRef rest;
  Token previous, ahead;
};

} // namespace ridge::emulator::ptx
