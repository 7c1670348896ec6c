// Assertions and printing, at compile time and at run time.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/ConstantOperators.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include <cstdio>

namespace ridge::frontend {

using llvm::StringRef;
using enum ElementType;

static Object staticAssert(Call &call) {
  if (call.flag("cond"))
    return {};
  std::string message = call.has("msg") ? call["msg"].str() : "";
  if (call.evaluator.isInLibrary())
    reject("{0}", message);
  reject("static assertion failed{0}{1}", message.empty() ? "" : ": ", message);
}

static Object staticPrint(Call &call) {
  auto pieces = llvm::map_to_vector(enumerateItems(call["values"]), std::mem_fn(&Object::str));
  std::string line = llvm::join(pieces, call.has("sep") ? call.text("sep") : " ") +
                     (call.has("end") ? call.text("end") : "\n");
  // Standard output may be carrying the compiled code.
  std::fputs(line.c_str(), stderr);
  return {};
}

static Object deviceAssert(Call &call) {
  bool isKnown = !call["cond"].is<Tensor>();
  if (isKnown && (call.flag("cond") || (call.evaluator.isUnconditional() && !call.has("mask"))))
    return staticAssert(call);
  TileBuilder &tiles = call.tiles();
  Tensor holds = tiles.cast(isKnown ? false : call["cond"], I1);
  if (call.has("mask"))
    holds = buildBinary(tiles, Operator::BitOr, holds,
                        buildUnary(tiles, Operator::Not, call.tensor("mask")));
  AssertOp::create(tiles, holds.ir, call.text("msg"));
  return {};
}

static std::string escapePercents(StringRef text) {
  std::string escaped;
  for (char c : text)
    escaped += c == '%' ? "%%" : std::string(1, c ? c : ' ');
  return escaped;
}

/// A tensor as `printf` takes it, and its conversion.
static std::pair<Tensor, std::string> preparePrinted(TileBuilder &tiles, Tensor value, bool isHex) {
  if (isHex || value.type.isPointer) {
    unsigned bits = value.type.bits();
    return {tiles.cast(tiles.bitcast(value, *DType::ofInteger(bits, /*isSigned=*/false)), U64),
            llvm::formatv("0x%0{0}llx", llvm::divideCeil(bits, 4))};
  }
  if (value.type.isFloat())
    return {tiles.cast(value, F64), "%f"};
  return {tiles.cast(value, I64), value.type.isSigned() ? "%lld" : "%llu"};
}

static Object devicePrint(Call &call) {
  TileBuilder &tiles = call.tiles();
  std::string prefix = escapePercents(call.text("prefix"));
  std::vector<Object> values = enumerateItems(call["args"]);
  if (values.empty())
    PrintOp::create(tiles, prefix, mlir::ValueRange());
  StringRef label = prefix;
  label.consume_back(" ");
  label.consume_back(":");
  for (auto [index, object] : llvm::enumerate(values)) {
    auto [value, conversion] = preparePrinted(tiles, tiles.materialise(object), call.flag("hex"));
    std::string operand = values.size() > 1 ? llvm::formatv("(operand {0}) ", index).str() : "";
    PrintOp::create(tiles, label.str() + ": " + operand + conversion, value.ir);
  }
  return {};
}

void addDebuggingBuiltins(Registry &registry) {
  registry.addFunction("tl.static_assert", "cond msg?", staticAssert);
  registry.addFunction("tl.static_print", "*values sep? end? file? flush?", staticPrint);
  registry.addFunction("tl.device_assert", "cond msg? mask?", deviceAssert);
  for (StringRef name : {"tl.device_print", ".print"})
    registry.addFunction(name, "prefix *args hex?", devicePrint);

  // These are safe to ignore. `tl.assume` is only a hint, and the other two control programmatic
  // dependent launch, which Ridge does not use: its launches never overlap.
  auto ignore = [](Call &) { return Object(); };
  registry.addFunction("tl.assume", "cond", ignore);
  registry.addFunction("tl.extra.cuda.gdc_wait", "", ignore);
  registry.addFunction("tl.extra.cuda.gdc_launch_dependents", "", ignore);
}

} // namespace ridge::frontend
