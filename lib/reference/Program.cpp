#include "lib/reference/Program.h"

#include "lib/transforms/RunPasses.h"

#include "dialect/ridge/Dialect.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ridge::reference {

std::string describeIndex(Type type, int64_t lane) {
  SmallVector<int64_t> index = delinearize(lane, computeSuffixProduct(getShape(type)));
  return llvm::formatv("({0})", llvm::iterator_range(index));
}

Message Program::describe(Operation *op, const Twine &message) const {
  return describeAt(op->getLoc(), message + ", in " + describeProgram(id));
}

void Program::fault(Operation *op, const Twine &message) const {
  throw KernelFault(describe(op, message));
}

} // namespace ridge::reference
