#include "lib/frontend/syntax/Tree.h"

#include <array>

namespace ridge::frontend {

using enum Node::Kind;
using Visitor = llvm::function_ref<void(const Node &)>;

llvm::StringRef spelling(Operator op) {
  static constexpr std::array kSpellings = {
      "+",      "-",  "*",      "/",   "//", "%",   "**", "@",  "<<", ">>",
      "&",      "|",  "^",      "<",   "<=", ">",   ">=", "==", "!=", "is",
      "is not", "in", "not in", "and", "or", "not", "-",  "+",  "~"};
  return kSpellings[static_cast<size_t>(op)];
}

std::optional<Operator> findOperator(llvm::StringRef text, Operator first, Operator last) {
  for (int i = static_cast<int>(first); i <= static_cast<int>(last); ++i)
    if (spelling(static_cast<Operator>(i)) == text)
      return static_cast<Operator>(i);
  return std::nullopt;
}

void forEachTargetName(const Node &target, Visitor visit) {
  if (target.kind == Name)
    visit(target);
  else if (target.kind == Tuple || target.kind == Starred)
    for (const Node *item : target.children)
      forEachTargetName(*item, visit);
}

void forEachAssignedName(const Node &statement, Visitor visit) {
  if (statement.kind == Assign)
    for (const Node *target : llvm::ArrayRef(statement.children).drop_front())
      forEachTargetName(*target, visit);
  if (statement.kind == AnnotatedAssign || statement.kind == For)
    forEachTargetName(statement[1], visit);
  for (const Node *child : statement.children)
    if (child)
      forEachAssignedName(*child, visit);
}

llvm::SmallVector<llvm::StringRef> getDottedName(const Node &node) {
  if (node.kind == Name)
    return {node.text};
  if (node.kind != Attribute)
    return {};
  llvm::SmallVector<llvm::StringRef> parts = getDottedName(node[0]);
  if (!parts.empty())
    parts.push_back(node.text);
  return parts;
}

llvm::StringRef getAnnotationText(const Node &annotation) {
  const auto *quoted = annotation.literal.getIf<std::string>();
  return quoted ? llvm::StringRef(*quoted) : annotation.text;
}

} // namespace ridge::frontend
