// `tl.inline_asm_elementwise`. A GPU gets the text. For other devices it is expanded into ordinary
// ops: this file keeps the registers, and library/ptx.py says what each instruction computes.

#include "dialect/ridge/InlineAssembly.h"
#include "lib/emulator/ptx/Parser.h"
#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/Evaluator.h"

using namespace mlir;

namespace ridge::frontend {

namespace ptx = emulator::ptx;
using enum ElementType;

/// The text as the body of a function, with `%operand0` for `$0`.
static std::unique_ptr<const ptx::File> parseAssembly(StringRef text) {
  std::string file = ".version 8.0 .target sm_90 .address_size 64 .entry assembly() {\n";
  for (StringRef before; text.contains('$');) {
    std::tie(before, text) = text.split('$');
    file += before;
    if (text.consume_front("$")) {
      file += '$';
    } else if (!text.consume_front("{:uid}")) {
      bool isBraced = text.consume_front("{");
      StringRef number = text.take_while(llvm::isDigit);
      file += "%operand" + number.str();
      text = text.substr(number.size() + isBraced);
    }
  }
  try {
    return ptx::parse(file + text.str() + "\n}", "inline PTX");
  } catch (const Error &error) {
    reject("{0}", error.message().text);
  }
}

namespace {

/// Runs the statements once, on tiles: each element is a thread.
class Expander {
public:
  Expander(Evaluator &evaluator, const ptx::Function &function, StringRef constraints)
      : evaluator(evaluator), function(function) {
    for (StringRef constraint : llvm::split(constraints, ','))
      if (!constraint.empty() && !constraint.starts_with("~"))
        (constraint.starts_with("=") ? outputs : inputs).push_back(constraint.ltrim("=&"));
  }

  /// Takes the input registers, and gives the output registers.
  Object run(ArrayRef<Object> arguments) {
    if (arguments.size() != inputs.size())
      reject("the constraints must name {0} inputs, not {1}", arguments.size(), inputs.size());
    for (auto [index, code] : llvm::enumerate(outputs))
      declare(getOperandName(index), getWidth(code));
    for (auto [index, code, argument] : llvm::enumerate(inputs, arguments)) {
      Tensor value = evaluator.tiles().materialise(argument);
      declare(getOperandName(outputs.size() + index), value.type.bits()).value = value;
      if (size_t tied = 0; !code.getAsInteger(10, tied) && tied < outputs.size())
        registers[getOperandName(tied)].value = value;
    }
    // The parser ends every function with `ret`.
    for (const ptx::Statement &statement : ArrayRef(function.body).drop_back())
      execute(statement);
    std::vector<Object> results;
    for (size_t index : llvm::seq(outputs.size()))
      results.push_back(registers[getOperandName(index)].value);
    return Object::ofTuple(std::move(results));
  }

private:
  struct Register {
    unsigned bits = 0;
    Object value;
  };

  static std::string getOperandName(size_t index) { return "%operand" + std::to_string(index); }

  static unsigned getWidth(StringRef code) {
    return code == "b"                  ? 1
           : code == "c"                ? 8
           : code == "h"                ? 16
           : code == "l" || code == "d" ? 64
                                        : 32;
  }

  Register &declare(const std::string &key, unsigned bits) {
    if (!DType::ofInteger(bits, /*isSigned=*/false))
      reject("there are no registers of {0} bits here", bits);
    auto [entry, isNew] = registers.try_emplace(key);
    if (isNew)
      entry->second = {bits, evaluator.tiles().constant(0, *DType::ofInteger(bits, false))};
    return entry->second;
  }

  /// Null for a special register.
  Register *find(StringRef name) {
    std::string family = name.rtrim("0123456789").str() + "<>";
    for (std::optional<unsigned> at = scope; at; at = function.scopes[*at].parent)
      for (StringRef declared : {name, StringRef(family)})
        if (auto variable = function.scopes[*at].variables.find(declared);
            variable != function.scopes[*at].variables.end() &&
            variable->second.space == emulator::Space::Register)
          return &declare(std::to_string(*at) + ":" + name.str(), variable->second.type.bits);
    auto operand = registers.find(name);
    return operand == registers.end() ? nullptr : &operand->second;
  }

  /// `bits` is the width that a literal takes.
  Object read(const ptx::Operand &operand, unsigned bits) {
    using Kind = ptx::Operand::Kind;
    if (operand.kind == Kind::Number)
      return evaluator.tiles().constant(operand.number.bitsAtWidth(bits), U64);
    if (operand.kind == Kind::Name) {
      Register *source = find(operand.name);
      if (!source)
        return evaluator.call(kPtx, "read_special", {operand.name.str()});
      return operand.isNegated
                 ? buildUnary(evaluator.tiles(), Operator::Not, *source->value.getIf<Tensor>())
                 : source->value;
    }
    std::vector<Object> parts;
    for (const ptx::Operand &element : operand.elements)
      parts.push_back(read(element, bits));
    if (operand.kind == Kind::Address)
      parts.emplace_back(operand.elements.empty() ? 0 : operand.elements.front().offset);
    return Object::ofTuple(std::move(parts));
  }

  void write(const ptx::Operand &operand, const Object &value, const Object &guard) {
    if (!operand.elements.empty()) {
      std::vector<Object> parts = evaluator.enumerate(
          evaluator.call(kPtx, "split_register", {value, operand.elements.size()}));
      for (auto [element, part] : llvm::zip(operand.elements, parts))
        write(element, part, guard);
    } else if (Register *target = find(operand.name)) {
      target->value =
          evaluator.call(kPtx, "write_register", {target->value, target->bits, value, guard});
    } else if (operand.name != "_") {
      reject("'{0}' is no register", operand.name);
    }
  }

  void execute(const ptx::Statement &statement) {
    scope = statement.scope;
    unsigned bits = 32;
    std::vector<Object> words;
    for (StringRef word : llvm::split(statement.spelling, '.')) {
      words.emplace_back(word.str());
      if (std::optional<emulator::Type> type = emulator::Type::parse(word))
        bits = type->elementBits();
    }
    try {
      Object instruction = Object::ofTuple(std::move(words));
      Object guard = statement.guard ? read(*statement.guard, 1) : Object();
      ArrayRef<ptx::Operand> operands = statement.operands;
      bool hasResult = evaluator.call(kPtx, "has_result", {instruction}) == true;
      if (hasResult && operands.empty())
        reject("it has no operands");
      std::vector<Object> sources;
      for (const ptx::Operand &operand : operands.drop_front(hasResult))
        sources.push_back(read(operand, bits));
      Object result =
          evaluator.call(kPtx, "execute", {instruction, guard, Object::ofTuple(sources)});
      if (hasResult)
        write(operands.front(), result, guard);
    } catch (const Rejection &rejection) {
      reject("in '{0}': {1}", statement.spelling, rejection.what());
    }
  }

  Evaluator &evaluator;
  const ptx::Function &function;
  SmallVector<StringRef> outputs, inputs;
  llvm::StringMap<Register> registers;
  unsigned scope = 0;
};

} // namespace

static Object expand(Call &call, StringRef constraints, ArrayRef<Tensor> inputs, int64_t pack) {
  Evaluator &evaluator = call.evaluator;
  std::unique_ptr<const ptx::File> file = parseAssembly(call.text("asm"));
  Object shape = Object::ofShape(inputs.empty() ? ArrayRef<int64_t>() : inputs[0].shape());
  Object words =
      evaluator.call(kPtx, "pack_inputs", {Object::ofTuple({inputs.begin(), inputs.end()}), pack});
  words = Expander(evaluator, file->functions.front(), constraints).run(*words.getItems());
  return evaluator.call(kPtx, "unpack_outputs",
                        {words, Object::ofTuple(call.items("dtype")), shape, pack});
}

static Object inlineAssembly(Call &call) {
  TileBuilder &tiles = call.tiles();
  SmallVector<Tensor> inputs;
  for (const Object &argument : call.items("args"))
    inputs.push_back(tiles.materialise(argument));
  tiles.broadcastTogether(llvm::to_vector(llvm::make_pointer_range(inputs)));
  ArrayRef<int64_t> shape = inputs.empty() ? ArrayRef<int64_t>() : inputs[0].shape();

  SmallVector<Type> types;
  for (const Object &type : call.items("dtype"))
    if (type.is<DType>())
      types.push_back(tiles.lower(*type.getIf<DType>(), shape));
  if (types.empty() || types.size() != call.items("dtype").size())
    call.rejectArgument("dtype", "a type or a tuple of types");
  int64_t pack = call.integer("pack");
  if (pack < 1 || pack > kMaxTileElements)
    call.rejectArgument("pack", "a positive number of elements");
  std::string constraints = call.text("constraints");
  llvm::erase_if(constraints, llvm::isSpace);

  std::vector<Object> results;
  std::optional<std::string> obstacle;
  if (!call.evaluator.platform().askTarget().isCuda())
    obstacle = call.evaluator.attempt(
        [&] { results = *expand(call, constraints, inputs, pack).getItems(); });
  if (results.empty()) {
    auto values = llvm::map_to_vector(inputs, [](const Tensor &input) { return input.ir; });
    auto op = InlineAsmOp::create(tiles, types, call.text("asm"), constraints,
                                  static_cast<uint32_t>(pack), call.flag("is_pure"), values);
    if (obstacle)
      setHostObstacle(op, *obstacle);
    for (auto [value, type] : llvm::zip_equal(op.getResults(), call.items("dtype")))
      results.emplace_back(Tensor{value, *type.getIf<DType>()});
  }
  return call["dtype"].getItems() ? Object::ofTuple(std::move(results)) : results.front();
}

void addAssemblyBuiltins(Registry &registry) {
  registry.addFunction("tl.inline_asm_elementwise", "asm constraints args dtype is_pure pack",
                       inlineAssembly);
}

} // namespace ridge::frontend
