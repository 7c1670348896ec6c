#include "lib/reference/Program.h"

#include "lib/reference/Numbers.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdio>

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

void Program::print(PrintOp op, ArrayRef<SharedTile> values) const {
  auto pieces = llvm::map_to_vector(op.splitFormat(), std::mem_fn(&StringRef::str));
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (size_t lane = 0; lane < (values.empty() ? 1 : values[0]->lanes.size()); ++lane) {
    stream << llvm::formatv("pid ({0}, {1}, {2}) ", id[0], id[1], id[2]);
    if (!values.empty())
      stream << "idx " << describeIndex(op.getValues()[0].getType(), lane) << ' ';
    for (auto [piece, type, value] : llvm::zip(pieces, op->getOperandTypes(), values))
      if (uint64_t bits = value->lanes[lane]; getElementTypeOrSelf(type).isF64())
        stream << llvm::format(piece.c_str(), std::bit_cast<double>(bits));
      else
        stream << llvm::format(piece.c_str(), bits);
    stream << llvm::format((pieces.back() + "%c").c_str(), '\n');
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void Program::watch(func::CallOp call, ArrayRef<SharedTile> tiles) const {
  const Inspection::Watch &watch =
      launch.inspection->watches[call->getAttrOfType<IntegerAttr>("watchpoint").getInt()];
  if (watch.program != id)
    return;
  std::vector<WatchedValue> values;
  size_t next = 0;
  for (auto fields : call->getAttrOfType<ArrayAttr>("variables").getAsRange<ArrayAttr>()) {
    auto getField = [&](unsigned index) { return cast<StringAttr>(fields[index]).str(); };
    WatchedValue &value =
        values.emplace_back(WatchedValue{getField(0), getField(1), {}, getField(2)});
    if (value.type.empty())
      continue;
    Type type = call.getOperand(next).getType();
    value.shape = getShape(type).vec();
    for (uint64_t bits : tiles[next++]->lanes)
      value.bytes.append(reinterpret_cast<const char *>(&bits),
                         llvm::divideCeil(getLaneWidth(type), 8));
  }
  watch.show(values);
}

} // namespace ridge::reference
