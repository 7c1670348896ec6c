// On sm_100 one thread starts a dot for the whole program. If its operands come from the producer
// and its sum starts at zero, it needs nothing that the consumers compute. So a third role, the
// *issuer*, starts it, and passes the sum to the consumers through a ring of *accumulators* in
// tensor memory. With two of them, the tensor cores work on one while the consumers use the other.
//
//     issuer                                     consumers
//     for tile:                                  for tile:
//       %a = ring_wait %free starts_open           %a = ring_wait %done
//       for k:                                     %sum = tmem_load [%a]
//         %s = ring_wait %full                     mbarrier_arrive %free[%a]
//         tcgen05_mma [%a] ... on %empty[%s]       store %sum
//       tcgen05_commit %done[%a]
//
// A sum that each iteration reads, such as attention's scores, takes an accumulator each time.

#pragma once

#include "dialect/gpu/Ops.h"

namespace ridge::gpu {

/// Moves the dots that it can from `consumers` to a new role, and returns the columns that they
/// take, from 0 on. `getRoom` gives the columns that are free if the consumers lose these dots.
int64_t buildIssuer(RoleOp consumers, mlir::Value memory,
                    llvm::function_ref<int64_t(llvm::ArrayRef<AsyncDotOp>)> getRoom);

} // namespace ridge::gpu
