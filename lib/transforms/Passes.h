// The optimisations that all back ends and the cost model share.

#pragma once

#include "dialect/ridge/Dialect.h"
#include "lib/core/Target.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace ridge {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lib/transforms/Passes.h.inc"

/// Takes the front end's IR to the form that back ends and the cost model read. It depends on no
/// option but `disabled`, and running it twice changes nothing. Afterwards:
///
/// - a loop carries no tile that merely advances by a uniform step, but a scalar offset instead;
/// - loads and stores of tiles go through a `ridge.view` wherever one base pointer can be found;
/// - invariant values are out of their loops.
///
/// Back ends may count on none of this, since `carry-offsets`, `views` and `licm` switch it off.
void buildOptimisationPipeline(mlir::OpPassManager &passes, const CompileOptions &options);

} // namespace ridge
