// A PTX file as written: names are unresolved and instructions have no meaning yet.

#pragma once

#include "lib/core/Error.h"
#include "lib/emulator/ptx/Type.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/Twine.h"

#include <array>
#include <map>
#include <vector>

namespace ridge::emulator::ptx {

struct Literal {
  enum class Kind : uint8_t { Integer, Single, Double };

  Kind kind = Kind::Integer;
  uint64_t bits = 0;

  /// The bit pattern as an operand that is `width` bits wide.
  uint64_t bitsAtWidth(unsigned width) const;
};

struct Operand {
  enum class Kind : uint8_t {
    Name,    ///< `%r1`, `!%p1`, `table+4`
    Number,  ///< `-1`, `0f3F800000`
    Vector,  ///< `{a, b}`
    List,    ///< `(a, b)`
    Address, ///< `[a+4]`, `[map, {x, y}]`
    Pair,    ///< `a|b`
  };

  Kind kind = Kind::Name;
  bool isNegated = false;
  llvm::StringRef name;
  int64_t offset = 0;
  Literal number;
  std::vector<Operand> elements;
};

/// What the last `.loc` said. File 0 with line 0 is nowhere.
struct DebugLocation {
  unsigned file = 0, line = 0, column = 0;
};

struct Statement {
  /// From the opcode to the last operand.
  llvm::StringRef text;
  /// The opcode with its modifiers: `ld.global.f32`.
  llvm::StringRef spelling;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  DebugLocation origin;
  unsigned scope = 0;
};

struct Variable {
  llvm::StringRef name;
  Space space = Space::Register;
  Type type;
  /// For `%r<8>`, which declares `%r0` to `%r7`.
  std::optional<unsigned> numRegisters;
  uint64_t bytes = 0;
  unsigned alignment = 1;
  bool isExternal = false;
  /// The leading elements, flattened.
  std::vector<Operand> initialiser;
};

/// A pair of braces.
struct Scope {
  std::optional<unsigned> parent;
  llvm::StringMap<Variable> variables;
  /// The index of the statement that follows each label.
  llvm::StringMap<unsigned> labels;
  llvm::StringMap<std::vector<llvm::StringRef>> branchTargets;
};

struct Function {
  llvm::StringRef name;
  bool isEntry = false;
  bool isDefined = false;
  /// Variables of scope 0.
  std::vector<llvm::StringRef> parameters, results;
  std::optional<std::array<uint32_t, 3>> requiredBlock, requiredCluster;
  /// Whether a launch must give the size of its clusters.
  bool isExplicitCluster = false;
  std::optional<uint64_t> maxThreads;
  std::optional<unsigned> maxRegisters;
  std::vector<Scope> scopes;
  std::vector<Statement> body;
};

/// Every `StringRef` in a file points into its text.
struct File {
  /// What messages call the text.
  std::string name;
  std::string text;
  /// 90 for `.target sm_90a`, which also sets `isArchitectureSpecific`.
  int computeCapability = 0;
  bool isArchitectureSpecific = false;
  std::map<unsigned, std::string> sourceFiles;
  llvm::StringMap<Variable> variables;
  std::vector<Function> functions;

  /// Where a piece of the text lies.
  SourceLocation locate(llvm::StringRef piece) const;
  /// The line of the kernel's source that a statement came from, if the file says.
  std::optional<SourceLocation> originOf(const Statement &statement) const;
  /// A diagnostic that points at a piece of the text.
  Message describe(llvm::StringRef piece, const llvm::Twine &message) const;
  /// Throws `Error`.
  [[noreturn]] void reject(llvm::StringRef piece, const llvm::Twine &message) const;

  std::optional<unsigned> findFunction(llvm::StringRef functionName) const;
};

} // namespace ridge::emulator::ptx
