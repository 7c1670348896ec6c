// Loads such as `w[k // 8]`, whose neighbours along an axis share a *word* of memory. The kernel
// then takes a *field* of a few bits from it for each.

#pragma once

#include "lib/analysis/AxisAnalysis.h"

namespace ridge::cpu {

struct KernelPlan;

/// The code for a word has a copy for each field.
inline constexpr int64_t kMaxFields = 16;

/// The length of the aligned runs along `axis` in which a view has one address and one mask, its
/// bounds aside.
int64_t countFields(const Access &access, int axis, const AxisAnalysis &facts);

/// Whether there are several fields, and the word of each run follows that of the last in memory.
bool areWordsAdjacent(const Access &access, int axis, const AxisAnalysis &facts);

/// The elements that a load such as `table[fields]` may reach, if they are 16 at most. Else 0.
int64_t countTableEntries(const Access &access);

/// The fields along `axis` of the words that a matrix is computed from, if its vectors can be
/// evaluated a field at a time. Else 1.
int64_t countFieldsOfWords(const KernelPlan &plan, mlir::Value matrix, int axis);

} // namespace ridge::cpu
