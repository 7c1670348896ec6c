// A recursive-descent parser. Each entry point advances `tokens` and throws `CompilationError`.

#pragma once

#include "lib/frontend/syntax/TokenStream.h"
#include "lib/frontend/syntax/Tree.h"

namespace ridge::frontend {

/// Parses a `def`, after its decorators.
FunctionSyntax parseFunction(TokenStream &tokens);

/// Parses a statement without a block, such as an assignment, up to its `;` or the line's end.
const Node &parseSimpleStatement(TokenStream &tokens, Tree &tree);

/// Parses one expression, or several with commas as a tuple.
const Node &parseExpressions(TokenStream &tokens, Tree &tree);

} // namespace ridge::frontend
