// Loads such as `w[k // 8]`, whose neighbours along an axis share a *word* of memory. The kernel
// then takes a *field* of a few bits from it for each.

#pragma once

#include "lib/analysis/AxisAnalysis.h"

namespace ridge::cpu {

struct KernelPlan;

/// The length of the aligned runs along `axis` in which a view has one address and one mask, its
/// bounds aside.
int64_t countFields(const Access &access, int axis, const AxisAnalysis &facts);

/// Whether there are several fields, and the word of each run follows that of the last in memory.
bool areWordsAdjacent(const Access &access, int axis, const AxisAnalysis &facts);

/// The fields along `axis` of the words that a matrix is computed from, if its vectors can be
/// evaluated a field at a time. Else 1.
int64_t countFieldsOfWords(const KernelPlan &plan, mlir::Value matrix, int axis);

} // namespace ridge::cpu
