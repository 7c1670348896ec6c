#pragma once

#include "lib/frontend/syntax/Lexer.h"

#include "llvm/ADT/SmallVector.h"

namespace ridge::frontend {

/// A place in a list of tokens; copy it to look ahead. What it expects and does not find is a
/// `CompilationError`.
class TokenStream {
public:
  TokenStream(const Source &source, llvm::ArrayRef<Token> tokens) : origin(&source), rest(tokens) {}

  const Source &source() const { return *origin; }
  const Token &peek(size_t ahead = 0) const { return rest[std::min(ahead, rest.size() - 1)]; }
  const Token &take();

  bool at(Token::Kind kind) const { return peek().kind == kind; }
  /// Whether the next token is this keyword or symbol.
  bool at(llvm::StringRef text) const { return peek().text == text; }
  bool atAny(std::initializer_list<llvm::StringRef> texts) const;
  bool atStatementEnd() const { return at(Token::Kind::Newline) || at(";"); }
  /// Whether the next token is a name other than a keyword.
  bool atIdentifier() const;
  /// Whether a block is indented under this line. Only that tells `match` and `case` from names.
  bool atBlockHeader() const;

  template <typename KindOrText>
  bool accept(KindOrText wanted) {
    if (!at(wanted))
      return false;
    take();
    return true;
  }

  void expect(llvm::StringRef text);
  const Token &expectIdentifier();
  llvm::SmallVector<llvm::StringRef> expectDottedName();
  [[noreturn]] void failExpecting(const llvm::Twine &what) const;

  /// Skips to the first of `stops` outside brackets, or to the end of the line.
  void skipTo(std::initializer_list<llvm::StringRef> stops);
  /// Skips the rest of the line, and the block indented under it.
  void skipLineAndBlock();

private:
  const Source *origin;
  /// Never empty: the `End` token stays.
  llvm::ArrayRef<Token> rest;
};

} // namespace ridge::frontend
