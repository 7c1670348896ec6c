#include "lib/reference/Print.h"

#include "lib/reference/Numbers.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdio>

namespace ridge::reference {

void print(const Program &program, PrintOp op, llvm::ArrayRef<SharedTile> values) {
  auto pieces = llvm::map_to_vector(op.splitFormat(), std::mem_fn(&llvm::StringRef::str));
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (size_t lane = 0; lane < (values.empty() ? 1 : values[0]->lanes.size()); ++lane) {
    stream << llvm::formatv("pid ({0}, {1}, {2}) ", program.id[0], program.id[1], program.id[2]);
    if (!values.empty())
      stream << "idx " << describeIndex(op.getValues()[0].getType(), lane) << ' ';
    for (auto [piece, type, value] : llvm::zip(pieces, op->getOperandTypes(), values))
      if (uint64_t bits = value->lanes[lane]; mlir::getElementTypeOrSelf(type).isF64())
        stream << llvm::format(piece.c_str(), std::bit_cast<double>(bits));
      else
        stream << llvm::format(piece.c_str(), bits);
    stream << llvm::format((pieces.back() + "%c").c_str(), '\n');
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

} // namespace ridge::reference
