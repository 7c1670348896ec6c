// Assertions and printing, at compile time and at run time.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/ConstantOperators.h"
#include "lib/frontend/evaluator/Evaluator.h"
#include "lib/frontend/evaluator/Formats.h"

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
  throw FailedAssertion("static assertion failed" + (message.empty() ? "" : ": " + message));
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

namespace {

/// One line of `tl.device_print`, put together from left to right.
class Line {
public:
  Line(TileBuilder &tiles, bool isHex) : tiles(tiles), isHex(isHex) {}

  /// Takes a string, an f-string that holds tensors, a tensor or a number.
  void add(const Object &object) {
    if (const auto *text = object.getIf<std::string>()) {
      for (char c : *text)
        format += c == '%' ? "%%" : std::string(1, c ? c : ' ');
    } else if (const auto *pieces = object.getItems(Aggregate::Kind::Text)) {
      for (const Object &piece : *pieces)
        if (const auto *field = piece.getItems())
          addValue(*field->front().getIf<Tensor>(), field->back().str());
        else
          add(piece);
    } else {
      addValue(tiles.materialise(object), "");
    }
  }

  /// Leaves the line ending in one ": ".
  void endLabel() {
    StringRef label = format;
    label.consume_back(" ");
    label.consume_back(":");
    format = label.str() + ": ";
  }

  void print() {
    // CUDA's `printf` takes 32 arguments, and the program's id and the index are among them.
    static constexpr size_t kMaxArguments = 32 - 3;
    tiles.broadcastTogether(llvm::to_vector(llvm::make_pointer_range(values)));
    if (size_t limit = kMaxArguments - (values.empty() ? 0 : values[0].rank());
        values.size() > limit)
      reject("one line can print at most {0} tensors, not {1}", limit, values.size());
    PrintOp::create(tiles, format,
                    llvm::map_to_vector(values, [](const Tensor &value) { return value.ir; }));
  }

private:
  void addValue(Tensor value, StringRef wanted) {
    DType type = value.type;
    std::string conversion = type.isFloat() ? "%f" : type.isSigned() ? "%lld" : "%llu";
    if (auto asked = getConversion(wanted, type.isFloat(), type.isSigned()))
      conversion = *asked;
    else if (isHex || type.isPointer)
      conversion = llvm::formatv("0x%0{0}llx", llvm::divideCeil(type.bits(), 4));
    // Digits in these bases show the bits, so no sign is extended.
    if (StringRef("oxX").contains(conversion.back()) || type.isPointer)
      value = tiles.bitcast(value, *DType::ofInteger(type.bits(), /*isSigned=*/false));
    values.push_back(tiles.cast(value, StringRef(conversion).contains("ll") ? I64 : F64));
    format += conversion;
  }

  TileBuilder &tiles;
  bool isHex;
  std::string format;
  llvm::SmallVector<Tensor> values;
};

} // namespace

static Object devicePrint(Call &call) {
  Line start(call.tiles(), call.flag("hex"));
  start.add(call["prefix"]);
  std::vector<Object> values = enumerateItems(call["args"]);
  if (values.empty())
    start.print();
  start.endLabel();
  for (auto [index, value] : llvm::enumerate(values)) {
    Line line = start;
    if (values.size() > 1)
      line.add(llvm::formatv("(operand {0}) ", index).str());
    line.add(value);
    line.print();
  }
  return {};
}

void addDebuggingBuiltins(Registry &registry) {
  registry.addFunction("tl.static_assert", "cond msg?", staticAssert);
  registry.addFunction("tl.static_print", "*values sep? end? file? flush?", staticPrint);
  registry.addFunction("tl.device_assert", "cond msg? mask?", deviceAssert);
  for (StringRef name : {"tl.device_print", ".print"})
    registry.addFunction(name, "prefix *args hex?", devicePrint);

  // Only a hint.
  registry.addFunction("tl.assume", "cond", [](Call &) { return Object(); });
}

} // namespace ridge::frontend
