#include "lib/reference/Print.h"

#include "lib/reference/Numbers.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdio>

namespace ridge::reference {

static void printElement(llvm::raw_ostream &stream, PrintOp op, uint64_t bits) {
  mlir::Type type = mlir::getElementTypeOrSelf(op.getValue().getType());
  unsigned width = getLaneWidth(type);
  if (op.getHex() || mlir::isa<PointerType>(type))
    stream << llvm::format_hex(bits, 2 + llvm::divideCeil(width, 4));
  else if (mlir::isa<mlir::FloatType>(type))
    stream << llvm::format("%f", FloatFormat(type).decode(bits));
  else if (op.getIsUnsigned() || width == 1)
    stream << bits;
  else
    stream << Integer(bits, width).s;
}

void print(const Program &program, PrintOp op, const Tile *value) {
  std::string id =
      llvm::formatv("pid ({0}, {1}, {2}) ", program.id[0], program.id[1], program.id[2]);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (!value)
    stream << id << op.getPrefix() << '\n';
  for (size_t lane = 0; value && lane < value->lanes.size(); ++lane) {
    stream << id << "idx " << describeIndex(op.getValue().getType(), lane) << ' ' << op.getPrefix();
    printElement(stream, op, value->lanes[lane]);
    stream << '\n';
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

} // namespace ridge::reference
