#pragma once

#include "autotune/workloads/Workload.h"

#include <map>

namespace ridge::aot {

/// Turns a workload's formulas into C, in terms of what the caller of a launcher passes.
///
/// A workload gives arguments and grid in terms of the problem's sizes, but a launcher gets only
/// the arguments. So a formula that an argument is defined by stands for that argument:
///
///     n = "rows * cols"; grid = ["cdiv(rows * cols, BLOCK)"]   ->   ridge_cdiv(&fault, arg_n, 256)
///
/// All that depends on no variable is evaluated at once. The C may set the local `fault`.
class Formulas {
public:
  /// A part of a formula whose value is a C variable.
  struct Input {
    tuner::Formula formula;
    std::string variable;
  };

  /// `scope` gives every name its value in one problem and configuration. `buffers` must outlive
  /// this.
  Formulas(tuner::Config scope, llvm::ArrayRef<tuner::Workload::Argument> buffers = {})
      : scope(std::move(scope)), buffers(buffers) {}

  /// From now on `formula` stands for `variable`. With `isCertain` it stands for no other.
  void define(const tuner::Formula &formula, const std::string &variable, bool isCertain);

  std::vector<Input> findInputs(const tuner::Formula &formula) const;

  /// An integer or a truth value. Throws `Error` where it depends on inputs through floats.
  std::string write(const tuner::Formula &formula);
  /// Three sizes.
  std::array<std::string, 3> writeGrid(const tuner::Formula &grid);

  /// These add run-time checks: that `test` holds, and that `formula` has the same value as in the
  /// scope. If C cannot compute the formula, the check is that its inputs are unchanged.
  void require(const tuner::Formula &test);
  void requireUnchanged(const tuner::Formula &formula);

  /// What the caller's arguments must meet, and the variables that the C so far has used.
  std::vector<std::string> conditions;
  std::set<std::string> usedVariables;

private:
  struct Definition {
    std::vector<std::string> variables;
    bool isCertain = false;
  };

  tuner::Formula expandSizes(tuner::Formula formula) const;
  tuner::Formula expandCall(const tuner::Formula &call) const;
  const tuner::Workload::Argument *findBuffer(const tuner::Formula &call) const;
  int64_t countItems(const tuner::Formula &list) const;
  tuner::Formula pick(const tuner::Formula &list, int64_t index) const;
  const Definition *findDefinition(const tuner::Formula &formula) const;

  std::string use(const Definition &definition);
  std::string writeOperation(const tuner::Formula &formula);
  std::string writeOperator(const tuner::Formula &formula);
  void addCondition(std::string condition);

  tuner::Config scope;
  llvm::ArrayRef<tuner::Workload::Argument> buffers;
  /// By the spelling of the formula.
  std::map<std::string, Definition> definitions;
};

tuner::Formula makeName(const std::string &name);
tuner::Formula makeNumber(int64_t value);
tuner::Formula makeOperator(const std::string &op, std::vector<tuner::Formula> operands);

} // namespace ridge::aot
