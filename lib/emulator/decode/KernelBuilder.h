#pragma once

#include "lib/emulator/Module.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"

#include <unordered_map>

namespace ridge::emulator {

/// What a name stands for.
struct Symbol {
  /// Holds a register's value, or a variable's address in its own space.
  Row row = 0;
  Space space = Space::Register;
  /// Null for a special register or a function.
  const ptx::Variable *variable = nullptr;
  /// The index of a kernel parameter.
  std::optional<unsigned> parameter;
};

/// Decodes an entry and everything it calls. It resolves the names in the statement at hand, and
/// gives a row or an address only to what is used.
class KernelBuilder {
public:
  explicit KernelBuilder(const Module &module) : module(module), file(module.file()) {}

  Kernel build(unsigned entryIndex) &&;

  const ptx::File &getFile() const { return file; }
  void noteWgmma() { kernel.usesWgmma = true; }
  /// Returns whether all `tcgen05` instructions so far are for groups of this many blocks.
  bool noteCtaGroup(unsigned size) { return std::exchange(ctaGroup, size).value_or(size) == size; }

  Row constant(uint64_t bits);
  /// A row for results that nobody reads.
  Row sink();
  /// These throw `Error` for a name that is not declared.
  Symbol lookUp(llvm::StringRef name);
  Pc lookUpLabel(llvm::StringRef name) const;
  std::vector<Pc> lookUpBranchTargets(llvm::StringRef name) const;

  /// Makes a function part of the kernel, or with no index every function.
  void require(std::optional<unsigned> functionIndex);
  /// Where a call's argument or result lies.
  Slot slotOf(llvm::StringRef name);

private:
  void layOutParameters();
  void decodeFunction(unsigned index);
  void placeDynamicShared();

  /// Searches a member of the current scope, then of those around it.
  template <typename T>
  const T *find(llvm::StringMap<T> ptx::Scope::*member, llvm::StringRef name) const;
  std::pair<const ptx::Variable *, unsigned> findVariable(llvm::StringRef name) const;
  Symbol define(const ptx::Variable &variable);
  Row defineShared(const ptx::Variable &variable);
  Row defineLocal(const ptx::Variable &variable);

  const Module &module;
  const ptx::File &file;
  Kernel kernel;
  llvm::SetVector<unsigned> requiredFunctions;

  const ptx::Function *syntax = nullptr;
  Function *function = nullptr;
  unsigned scope = 0;

  /// By declaration and, for `%r<8>`, index.
  llvm::DenseMap<std::pair<const ptx::Variable *, unsigned>, Symbol> symbols;
  llvm::StringMap<Row> specialRows;
  std::unordered_map<uint64_t, Row> constantRows;
  std::optional<Row> sinkRow, dynamicSharedRow;
  unsigned dynamicSharedAlignment = 1;
  std::optional<unsigned> ctaGroup;
};

} // namespace ridge::emulator
