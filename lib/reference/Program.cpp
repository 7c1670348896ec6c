#include "lib/reference/Program.h"

#include "lib/transforms/RunPasses.h"

#include "dialect/ridge/Dialect.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ridge::reference {

std::string describeIndex(Type type, int64_t lane) {
  SmallVector<std::string> index;
  for (int64_t size : llvm::reverse(getShape(type))) {
    index.push_back(std::to_string(lane % size));
    lane /= size;
  }
  return "(" + llvm::join(llvm::reverse(index), ", ") + ")";
}

Message Program::describe(Operation *op, const Twine &message) const {
  return describeAt(op->getLoc(), message + ", in " + describeProgram(id));
}

void Program::fault(Operation *op, const Twine &message) const {
  throw KernelFault(describe(op, message));
}

} // namespace ridge::reference
