#include "lib/frontend/evaluator/Evaluator.h"

using namespace mlir;

namespace ridge::frontend {

static void listVariable(TileBuilder &builder, const std::string &name, const Object &value,
                         SmallVectorImpl<Attribute> &variables, SmallVectorImpl<Value> &tensors) {
  if (const auto *record = value.getIf<Aggregate>(); record && !record->fields.empty()) {
    for (auto [field, item] : llvm::zip(record->fields, record->items))
      listVariable(builder, name + "." + field, item, variables, tensors);
  } else if (const auto *items = value.getItems(); items && !items->empty()) {
    for (auto [index, item] : llvm::enumerate(*items))
      listVariable(builder, name + "." + std::to_string(index), item, variables, tensors);
  } else if (const auto *tensor = value.getIf<Tensor>()) {
    if (tensor->type.isFloat() && tensor->type.bias)
      return listVariable(builder, name, builder.cast(value, ElementType::F32), variables, tensors);
    ElementType type = tensor->type.isPointer ? ElementType::U64 : tensor->type.element;
    variables.push_back(builder.getStrArrayAttr({name, ridge::toString(type), ""}));
    tensors.push_back(tensor->ir);
  } else if (!value.is<Unbound>()) {
    std::string text = value.is<std::string>() ? Constant{value.str()}.str() : value.str();
    variables.push_back(builder.getStrArrayAttr({name, "", text}));
  }
}

void Evaluator::visitWatchpoints(const Node &statement) {
  for (auto [index, watchpoint] : llvm::enumerate(watchpoints)) {
    unsigned line = statement.position.line;
    if (isCompileTime() || frame().scope.source.file() != watchpoint.file ||
        line < watchpoint.firstLine || line > watchpoint.lastLine)
      continue;
    SmallVector<Attribute> variables;
    SmallVector<Value> tensors;
    for (auto [name, variable] : llvm::zip(frame().scope.tree.names, frame().path.variables))
      listVariable(tiles(), name.str(), variable.value, variables, tensors);

    auto module = entryBlock->getParent()->getParentOfType<ModuleOp>();
    auto callee = func::FuncOp::create(tiles().getLoc(), "watch." + std::to_string(++numWatchCalls),
                                       tiles().getFunctionType(ValueRange(tensors).getTypes(), {}));
    callee.setPrivate();
    module.push_back(callee);
    auto call = func::CallOp::create(tiles(), callee, tensors);
    call->setAttr("watchpoint", tiles().getI64IntegerAttr(index));
    call->setAttr("variables", tiles().getArrayAttr(variables));
  }
}

} // namespace ridge::frontend
