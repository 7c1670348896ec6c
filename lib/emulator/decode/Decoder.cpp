#include "lib/emulator/decode/Decoder.h"

#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/InstructionSet.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace ridge::emulator {

using llvm::StringRef;
using OperandKind = ptx::Operand::Kind;

Decoder::Decoder(KernelBuilder &builder, const ptx::Statement &statement)
    : builder(builder), statement(statement) {
  statement.spelling.split(modifiers, '.');
  opcode = modifiers.front();
  modifiers.erase(modifiers.begin());
  instruction.statement = &statement;
}

Instruction Decoder::decode() && {
  DecodeFunction decodeOpcode = findDecodeFunction(*this);
  if (!decodeOpcode)
    builder.getFile().reject(statement.text, "unknown instruction '" + statement.spelling + "'");
  instruction.run = decodeOpcode(*this);
  if (!modifiers.empty())
    reject("'." + modifiers.front() + "' is unknown or does not belong here");
  if (hasOperand())
    reject(peekOperand(), "too many operands");
  if (statement.guard) {
    instruction.guard = predicate(*statement.guard);
    instruction.sources.pop_back();
  }
  return std::move(instruction);
}

void Decoder::reject(const llvm::Twine &message) const {
  builder.getFile().reject(statement.text, "in '" + statement.spelling + "': " + message);
}

void Decoder::reject(const ptx::Operand &operand, const llvm::Twine &message) const {
  builder.getFile().reject(operand.name, "in '" + statement.spelling + "': " + message);
}

void Decoder::requireTarget(int computeCapability) const {
  if (builder.getFile().computeCapability < computeCapability)
    reject("it needs '.target sm_" + llvm::Twine(computeCapability) + "' or later");
}

StringRef Decoder::takeIf(llvm::function_ref<bool(StringRef)> matches) {
  auto *found = llvm::find_if(modifiers, matches);
  if (found == modifiers.end())
    return "";
  StringRef modifier = *found;
  modifiers.erase(found);
  return modifier;
}

bool Decoder::take(StringRef modifier) { return !takeAny({modifier}).empty(); }

StringRef Decoder::takeAny(Names choices) {
  return takeIf([&](StringRef modifier) { return llvm::is_contained(choices, modifier); });
}

StringRef Decoder::expectAny(Names choices) {
  StringRef choice = takeAny(choices);
  if (choice.empty())
    reject("expected ." + llvm::join(choices, " or ."));
  return choice;
}

Type Decoder::peekType() const {
  for (StringRef modifier : modifiers)
    if (std::optional<Type> type = Type::parse(modifier))
      return *type;
  reject("a type is missing or unknown");
}

Type Decoder::takeType(Names allowed) {
  Type type = peekType();
  if (allowed.size() && !llvm::is_contained(allowed, type.name))
    reject("the type must be ." + llvm::join(allowed, " or ."));
  take(type.name);
  return type;
}

Space Decoder::takeSpace() {
  StringRef name =
      takeIf([](StringRef modifier) { return modifier != "reg" && parseSpace(modifier); });
  return parseSpace(name).value_or(Space::Generic);
}

std::optional<Rounding> Decoder::takeRounding() {
  return llvm::StringSwitch<std::optional<Rounding>>(takeAny({"rn", "rz", "rm", "rp"}))
      .Case("rn", Rounding::NearestEven)
      .Case("rz", Rounding::TowardZero)
      .Case("rm", Rounding::Down)
      .Case("rp", Rounding::Up)
      .Default(std::nullopt);
}

unsigned Decoder::takeVectorLength() {
  StringRef name = takeAny({"v2", "v4", "v8"});
  return name.empty() ? 1 : name[1] - '0';
}

const ptx::Operand &Decoder::peekOperand(unsigned ahead) const {
  if (ahead >= numOperandsLeft())
    reject("too few operands");
  return statement.operands[nextOperand + ahead];
}

const ptx::Operand &Decoder::takeOperand() {
  const ptx::Operand &operand = peekOperand();
  ++nextOperand;
  return operand;
}

void Decoder::checkWidth(const ptx::Operand &operand, const ptx::Variable &variable, unsigned bits,
                         Fit fit) const {
  unsigned declared = variable.type.bits;
  if (declared == bits || (fit == Fit::Wider && declared > bits))
    return;
  std::string wanted = bits == 1 ? "a predicate" : std::to_string(bits) + " bits";
  reject(operand, "'" + operand.name + "' is ." + variable.type.name + "; expected " + wanted);
}

Row Decoder::result(const ptx::Operand &operand, unsigned bits, Fit fit) {
  if (operand.kind == OperandKind::Vector)
    return result(elementsOf(operand, 1).front(), bits, fit);
  if (operand.kind != OperandKind::Name || operand.isNegated || operand.offset)
    reject(operand, "expected a register");
  if (operand.name == "_")
    return instruction.results.emplace_back(builder.sink());
  Symbol symbol = builder.lookUp(operand.name);
  if (symbol.space != Space::Register || !symbol.variable)
    reject(operand, "'" + operand.name + "' cannot be written");
  checkWidth(operand, *symbol.variable, bits, fit);
  return instruction.results.emplace_back(symbol.row);
}

Row Decoder::valueOf(const ptx::Operand &operand, unsigned bits, Fit fit) {
  if (operand.kind == OperandKind::Number)
    return builder.constant(operand.number.bitsAtWidth(bits));
  if (operand.kind == OperandKind::Vector)
    return valueOf(elementsOf(operand, 1).front(), bits, fit);
  if (operand.kind != OperandKind::Name || operand.offset)
    reject(operand, "expected a register, a number or a variable");
  Symbol symbol = builder.lookUp(operand.name);
  if (symbol.space == Space::Register && symbol.variable)
    checkWidth(operand, *symbol.variable, bits, fit);
  return symbol.row;
}

Row Decoder::source(const ptx::Operand &operand, unsigned bits, Fit fit) {
  if (operand.isNegated)
    reject(operand, "this operand cannot be negated");
  return instruction.sources.emplace_back(valueOf(operand, bits, fit));
}

Predicate Decoder::predicate(const ptx::Operand &operand) {
  return {instruction.sources.emplace_back(valueOf(operand, 1, Fit::Exact)), operand.isNegated};
}

bool Decoder::isPredicateNext() {
  if (!hasOperand() || peekOperand().kind != OperandKind::Name)
    return false;
  const ptx::Variable *variable = builder.lookUp(peekOperand().name).variable;
  return variable && variable->type.kind == Type::Kind::Predicate;
}

llvm::ArrayRef<ptx::Operand> Decoder::elementsOf(const ptx::Operand &operand,
                                                 unsigned count) const {
  llvm::ArrayRef<ptx::Operand> elements = operand;
  if (operand.kind == OperandKind::Vector)
    elements = operand.elements;
  if (elements.size() != count)
    reject(operand,
           "expected " + llvm::Twine(count) + " elements, found " + llvm::Twine(elements.size()));
  return elements;
}

Rows Decoder::results(unsigned count, unsigned bits, Fit fit) {
  Rows rows;
  for (const ptx::Operand &element : elementsOf(takeOperand(), count))
    rows.push_back(result(element, bits, fit));
  return rows;
}

Rows Decoder::sources(unsigned count, unsigned bits, Fit fit) {
  Rows rows;
  for (const ptx::Operand &element : elementsOf(takeOperand(), count))
    rows.push_back(source(element, bits, fit));
  return rows;
}

std::pair<Row, Row> Decoder::resultAndPredicate(unsigned bits) {
  const ptx::Operand &operand = takeOperand();
  if (operand.kind != OperandKind::Pair)
    return {result(operand, bits, Fit::Exact), builder.sink()};
  return {result(operand.elements[0], bits, Fit::Exact),
          result(operand.elements[1], 1, Fit::Exact)};
}

int64_t Decoder::immediate() {
  const ptx::Operand &operand = takeOperand();
  if (operand.kind != OperandKind::Number || operand.number.kind != ptx::Literal::Kind::Integer)
    reject(operand, "expected an integer constant");
  return operand.number.bits;
}

Address Decoder::address(const ptx::Operand &base, Space space) {
  if (base.kind == OperandKind::Number)
    return {space, builder.constant(base.number.bits)};
  if (base.kind != OperandKind::Name)
    reject(base, "expected a register, a number or a variable");
  Symbol symbol = builder.lookUp(base.name);
  if (symbol.space != Space::Register) {
    if (space != Space::Generic && space != symbol.space)
      reject(base, "'" + base.name + "' is in another state space");
    if (base.offset == 0)
      instruction.parameter = symbol.parameter;
    return {symbol.space, symbol.row, base.offset};
  }
  bool isWide = space == Space::Generic || space == Space::Global || space == Space::Constant;
  if (symbol.variable)
    checkWidth(base, *symbol.variable, isWide ? 64 : 32, Fit::Wider);
  return {space, instruction.sources.emplace_back(symbol.row), base.offset};
}

Address Decoder::address(Space space) {
  const ptx::Operand &operand = takeOperand();
  if (operand.kind != OperandKind::Address || operand.elements.size() != 1)
    reject(operand, "expected an address in square brackets");
  Address found = address(operand.elements.front(), space);
  found.reachesCluster = space == Space::Generic || statement.spelling.contains("shared::cluster");
  return found;
}

std::pair<Address, Rows> Decoder::tensorAddress(unsigned rank) {
  const ptx::Operand &operand = takeOperand();
  if (operand.kind != OperandKind::Address || operand.elements.size() != 2)
    reject(operand, "expected [tensor map, {coordinates}]");
  Rows coordinates;
  for (const ptx::Operand &element : elementsOf(operand.elements[1], rank))
    coordinates.push_back(source(element, 32, Fit::Exact));
  return {address(operand.elements[0], Space::Generic), coordinates};
}

} // namespace ridge::emulator
