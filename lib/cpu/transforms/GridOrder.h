// The order in which a grid's programs run. Axis 0 counts up first, unless the kernel has the
// attribute `rcpu.fastest_axis`: then that axis does, and the others follow in their own order.
// With `rcpu.any_order`, the code chooses an order as it runs, since its strides are not known
// before.

#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

unsigned getFastestAxis(mlir::func::FuncOp kernel);
void setFastestAxis(mlir::func::FuncOp kernel, unsigned axis);

bool allowsAnyOrder(mlir::func::FuncOp kernel);
void allowAnyOrder(mlir::func::FuncOp kernel);

/// All three axes, from the fastest to the slowest.
std::array<unsigned, 3> getGridOrder(mlir::func::FuncOp kernel);

/// The axis whose programs lie closest together at `address`, if its factors show that: 1 for
/// `(id0 * heads + id1) * width`. Else 0.
unsigned findInnermostAxis(mlir::Value address);

/// Whether those factors show the programs along `axis` to lie one element apart.
bool isAdjacentAlong(mlir::Value address, unsigned axis);

/// What a loop starts `value` with, if it carries that; else `value` itself.
mlir::Value getFirstValue(mlir::Value value);

/// Whether `op` would show that programs run as one, or lets them wait for each other.
bool tellsProgramsApart(mlir::Operation *op);

/// Renumbers the programs along the axes 0 and 1, so that they come in groups: `size` along `axis`,
/// one of the two, for each id on the other.
void groupPrograms(mlir::func::FuncOp kernel, unsigned axis, int64_t size);

/// Replaces the attribute by arithmetic on the programs' ids, for analyses that know only the usual
/// order.
void spellOutGridOrder(mlir::func::FuncOp kernel);

} // namespace ridge::cpu
