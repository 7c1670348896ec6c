#pragma once

#include "lib/core/Target.h"
#include "lib/cpu/ir/Ops.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ridge::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lib/cpu/Passes.h.inc"

/// The passes between the shared ones and `ridge-cpu-lower-tiles`. `assumeNoWrap` is as for
/// `ridge-cpu-merge-steps`.
void buildTilePipeline(mlir::OpPassManager &passes, const CompileOptions &options,
                       bool assumeNoWrap = false);

/// The target that `ridge-cpu-lower-tiles` planned a module for.
Target getPlannedTarget(mlir::ModuleOp lowered);

} // namespace ridge::cpu
