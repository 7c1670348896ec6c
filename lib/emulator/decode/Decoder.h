#pragma once

#include "lib/emulator/Kernel.h"

namespace ridge::emulator {

class KernelBuilder;

/// `[base + offset]` in a state space.
struct Address {
  Space space = Space::Generic;
  Row base = 0;
  int64_t offset = 0;
  /// Whether it may lie in the shared memory of another block.
  bool reachesCluster = false;
};

using Rows = llvm::SmallVector<Row, 4>;

/// Loads, stores and conversions may use a register that is wider than their type.
enum class Fit : uint8_t { Exact, Wider };

/// Hands one statement, piece by piece, to the function that knows its opcode. That function takes
/// the modifiers it understands and the operands in order. Whatever it leaves is an error, so
/// nothing in an instruction is ever ignored by accident.
class Decoder {
public:
  using Names = std::initializer_list<llvm::StringRef>;

  Decoder(KernelBuilder &builder, const ptx::Statement &statement);

  Instruction decode() &&;

  /// Takes a modifier wherever it stands.
  bool take(llvm::StringRef modifier);
  /// The first of the remaining modifiers that satisfies `matches`, or "".
  llvm::StringRef takeIf(llvm::function_ref<bool(llvm::StringRef)> matches);
  llvm::StringRef takeAny(Names choices);
  llvm::StringRef expectAny(Names choices);
  void expect(llvm::StringRef modifier) { expectAny({modifier}); }
  void expectSyncAligned() {
    expect("sync");
    expect("aligned");
  }
  /// The first type that remains, which must be one of `allowed` if any are given.
  Type takeType(Names allowed = {});
  /// The first type that remains, left in place.
  Type peekType() const;
  Space takeSpace();
  std::optional<Rounding> takeRounding();
  /// 1 if there is no `.v2`, `.v4` or `.v8`.
  unsigned takeVectorLength();

  bool hasOperand() const { return nextOperand < statement.operands.size(); }
  const ptx::Operand &peekOperand(unsigned ahead = 0) const;
  const ptx::Operand &takeOperand();
  size_t numOperandsLeft() const { return statement.operands.size() - nextOperand; }

  /// A width of 1 bit asks for a predicate.
  Row result(unsigned bits, Fit fit = Fit::Exact) { return result(takeOperand(), bits, fit); }
  Row source(unsigned bits, Fit fit = Fit::Exact) { return source(takeOperand(), bits, fit); }
  /// `{a, b}`; the braces around a single element are optional.
  Rows results(unsigned count, unsigned bits, Fit fit = Fit::Exact);
  Rows sources(unsigned count, unsigned bits, Fit fit = Fit::Exact);
  /// `d` or `d|p`. Without `p`, its row is one that nobody reads.
  std::pair<Row, Row> resultAndPredicate(unsigned bits);
  /// `p` or `!p`.
  Predicate predicate() { return predicate(takeOperand()); }
  int64_t immediate();
  Address address(Space space);
  /// `[map, {x, y}]`
  std::pair<Address, Rows> tensorAddress(unsigned rank);
  /// Whether the next operand names a predicate register.
  bool isPredicateNext();

  /// Rejects the statement unless the file's `.target` is at least this.
  void requireTarget(int computeCapability) const;
  /// Throws `Error`, pointing at the statement.
  [[noreturn]] void reject(const llvm::Twine &message) const;

  KernelBuilder &builder;
  const ptx::Statement &statement;
  llvm::StringRef opcode;
  /// The opcode's function fills in what the counters and checks need to know.
  Instruction instruction;

private:
  Row result(const ptx::Operand &operand, unsigned bits, Fit fit);
  Row source(const ptx::Operand &operand, unsigned bits, Fit fit);
  Row valueOf(const ptx::Operand &operand, unsigned bits, Fit fit);
  Predicate predicate(const ptx::Operand &operand);
  Address address(const ptx::Operand &base, Space space);
  llvm::ArrayRef<ptx::Operand> elementsOf(const ptx::Operand &operand, unsigned count) const;
  void checkWidth(const ptx::Operand &operand, const ptx::Variable &variable, unsigned bits,
                  Fit fit) const;
  [[noreturn]] void reject(const ptx::Operand &operand, const llvm::Twine &message) const;

  llvm::SmallVector<llvm::StringRef, 8> modifiers;
  size_t nextOperand = 0;
};

} // namespace ridge::emulator
