#ifndef RIDGE_GPU_PASSES_TD
#define RIDGE_GPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class Gpu_KernelPass<string flag> : Pass<flag, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def Configure : Pass<"rgpu-configure", "::mlir::ModuleOp"> {
  let summary = "Records the options on the module";
  let description = [{
    The other passes read them there, so the IR can be printed after any pass and picked up again.
  }];
  let options = [
    Option<"capability", "capability", "int", "80", "The compute capability: 80 for sm_80">,
    Option<"numWarps", "num-warps", "int", "4", "Warps that share one program">,
    Option<"numStages", "num-stages", "int", "3", "Depth of the load pipeline">,
    ListOption<"disabled", "disable", "std::string", "Optimisations to leave out">,
  ];
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def SplitPrograms : Pass<"rgpu-split-programs", "::mlir::ModuleOp"> {
  let summary = "Shares the rows of a program's tiles between two blocks";
  let description = [{
    Runs ahead of the shared passes, while addresses are tiles. It takes a kernel whose dots have 256
    rows or more, whose only effects are stores of tiles with those rows, and that reads nothing
    which it writes. The kernel then counts blocks along the grid's first axis, and the module has
    `rgpu.split`. If all dots can be those of a pair, each block also keeps half of each rhs, and the
    module has `rgpu.pair`.

    ```
    %rows = arange(256)                  %rows = block % 2 * 128 + arange(128)
    dot(a[%rows], b[arange(256)])        dot(a[%rows], b[block % 2 * 128 + arange(128)]) {ridge.paired}
    ```
  }];
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def ChooseSpecialisation : Pass<"rgpu-choose-specialisation", "::mlir::ModuleOp"> {
  let summary = "Marks the loops that are to get producer warps";
  let description = [{
    A loop with `ridge.warp_specialize` or `ridge.flatten` passes the request on to the innermost
    loops with dots that it is or holds. If one warp group would have 128 accumulators or more for
    each thread, `ridge.warp_specialize` also doubles `rgpu.num_warps`, on any target.
  }];
  let options = [
    Option<"everyLoop", "every-loop", "bool", "false", "Mark all loops with dots">,
  ];
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def FlattenLoops : Gpu_KernelPass<"rgpu-flatten-loops"> {
  let summary = "Makes one loop of a loop with `ridge.flatten` and the loop that it holds";
  let description = [{
    It runs ahead of the layouts, so that the pipeliner copies across tiles. A nest that is to get a
    producer is left until its consumers are planned, and the producer keeps the nest.

    ```
    for tile:                  for _ in range(tiles * steps):
      head; for k: body          body
      tail                       if k is the last: tail
                                 if k is the last, and the tile is not: head of the next
    ```
  }];
}

def HoistUpdates : Gpu_KernelPass<"rgpu-hoist-updates"> {
  let summary = "Updates a loop's tiles ahead of the reductions that they do not need";
  let description = [{
    ptxas moves little across a barrier, so the operands of an update that follows a reduction hold
    registers all through the iteration. The pass moves only the updates of loop-carried tiles whose
    old value has no other use, so it never needs more registers.

    ```
    %s = reduce %x                   %next = add %sums, %x
    ...                              %s = reduce %x
    %next = add %sums, %x            ...
    ```
  }];
}

def ShrinkLoads : Gpu_KernelPass<"rgpu-shrink-loads"> {
  let summary = "Loads once what a run of neighbours all read";
  let description = [{
    Applies to a view whose addresses and mask are constant in runs along an axis, as for a scale
    that a group of columns shares, or a word that packs several weights.

    ```
    %x = load %scales + arange(128) // 32       %few = load %scales + arange(4) * 32 // 32
                                                %x = broadcast each of %few 32 times
    ```

    A scalar that every iteration of a loop with dots would load again moves ahead of the loop.
  }];
}

def ChooseBlockScales : Gpu_KernelPass<"rgpu-choose-block-scales"> {
  let summary = "Decides whether the tensor cores or the threads apply a dot's scales";
  let description = [{
    If an instruction takes both `ridge.microscaled` operands of a dot as they are, they lose their
    decoded tiles. Every other such op is replaced by its decoded tile, with a remark on a target
    that has these instructions.
  }];
}

def BudgetTensorMemory : Gpu_KernelPass<"rgpu-budget-tensor-memory"> {
  let summary = "Marks the dots for which tensor memory has no room";
  let description = [{
    On sm_100 the dots of the innermost loops get their columns first. The rest are marked
    `rgpu.in_registers`, and so use `mma.sync`.
  }];
}

def AssignLayouts : Gpu_KernelPass<"rgpu-assign-layouts"> {
  let summary = "Gives every tile a linear layout and every access a vector length";
  let description = [{
    Layouts are chosen once (see LayoutSolver.h), and an `rgpu.convert_layout` is made only where
    two choices meet. Tiles computed from ranges, scalars and broadcasts are rematerialised in each
    layout that wants them. The operands of a dot keep their own layouts for now.

    A load of a scalar that other programs may change becomes volatile, so that threads agree on it.
    It remarks on an access that is contiguous but cannot be vectorised.
  }];
}

def StageDots : Gpu_KernelPass<"rgpu-stage-dots"> {
  let summary = "Brings the operands of each dot to its instruction";
  let description = [{
    Needs layouts. An operand that is not in the right layout already is written to swizzled shared
    memory, right where it is computed. For `mma.sync` and FMAs the dot is then cut along its depth,
    and each step is read before the step ahead of it is multiplied:

    ```
    %c = ridge.dot %a, %b, %acc      local_store %a; local_store %b
                                     %a0, %b0 = local_load;  %a1, %b1 = local_load
                                     %c0 = mma %a0, %b0, %acc;  %c = mma %a1, %b1, %c0
    ```

    `wgmma` reads shared memory itself. An `f16` accumulator is widened to `f32` around the dot.
  }];
}

def SpecialiseWarps : Gpu_KernelPass<"rgpu-specialise-warps"> {
  let summary = "Warp specialisation: moves the marked loops' loads to a producer role";
  let description = [{
    Runs after `rgpu-stage-dots`. The producer repeats the kernel's control flow and addresses, and
    fills rings of `num_stages` stages (see Rings.h). The rest of the kernel becomes the consumers:

    ```
    for tile:                  role: for tile: for k:
      for k:                     %s = ring_wait %empty; tma_load to stage %s on %full[%s]
        local_store(load(k))   role: for tile:
        ... wgmma ...            for k:
      store                        %s = ring_wait %full; ... wgmma ...; mbarrier_arrive %empty[%s]
                                 store
    ```

    A loop whose loads cannot run ahead of the rest of the kernel stays as it is, with a remark.
  }];
}

def MulticastLoads : Pass<"rgpu-multicast-loads", "::mlir::ModuleOp"> {
  let summary = "Lets the producers of a cluster's programs share their loads by TMA";
  let description = [{
    Runs ahead of `rgpu-allocate-shared`, and adds `rgpu.cluster_join` and `rgpu.cluster_leave`. The
    cluster lies along the axis of the grid on which the most bytes do not depend, or else along the
    first. A kernel without a producer that uses TMA stays as it is, with a remark.
  }];
  let options = [
    Option<"size", "size", "int", "2", "The most programs in a cluster">,
    Option<"isCooperative", "cooperative", "bool", "false", "The launch is cooperative">,
  ];
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def PipelineLoops : Gpu_KernelPass<"rgpu-pipeline-loops"> {
  let summary = "Software pipelining: starts a loop's loads `num_stages - 1` iterations ahead";
  let description = [{
    Runs after `rgpu-stage-dots`. It takes the loads of an innermost `scf.for` that feed a dot, or
    all of them if the loop has its own `ridge.num_stages`. With three stages:

    ```
    for i:                     async_copy(0); commit; async_copy(1); commit; wait 1
      local_store(load(i))     for i:
      ... local_load ...         ... local_load from stage i % 2 ...
                                 async_copy(i + 2) to stage i % 2; commit; wait 1
                               wait 0
    ```

    Each load gets a multi-buffer of `num_stages - 1` stages. Copies beyond the last iteration write
    zeros, so the number of groups in flight stays constant. If the body ends in an `mma`, the first
    fragments of the next iteration are prefetched ahead of it. If nothing but the next iteration
    needs the results of `wgmma`, they stay in flight over the back edge. In a loop with `wgmma` a
    multi-buffer has one more stage, unless the threads have read it before the first `wgmma`.

    On sm_90, TMA copies the loads that it can (see AsyncLoads.h and TmaLoader.h). A load that
    cannot be copied ahead stays where it is, with a remark that says why.
  }];
}

def OverlapStores : Gpu_KernelPass<"rgpu-overlap-stores"> {
  let summary = "Has TMA store the consumers' results while they go on to their next tile";
  let description = [{
    It takes the stores whose tiles would pass through shared memory anyway, if nothing in the kernel
    reads them back or synchronises, and if their buffers fit beside the rings.

    ```
    for tile:                          for tile:
      store convert_layout(%x)           tma_store_wait; local_store %x; tma_store async
                                       tma_store_wait
    ```
  }];
}

def CopyDescriptors : Gpu_KernelPass<"rgpu-copy-descriptors"> {
  let summary = "Uses TMA for the accesses through descriptors that no pipeline has taken";
  let description = [{
    Runs after `rgpu-stage-dots`. It takes the loads that go to shared memory anyway, and the loads
    and stores whose rows the compiler cannot prove aligned. The kernel tests that, and else copies
    in a loop:

    ```
    store %view, %x            local_store %x, %w
                               if guard: tma_store %w  else: fallback_store %view, %w
    ```

    It remarks on those that TMA cannot address.
  }];
}

def SkipMasks : Gpu_KernelPass<"rgpu-skip-masks"> {
  let summary = "Branches around a `select` in the iterations in which its mask is uniform";
  let description = [{
    Runs after `rgpu-stage-dots`, on loops that use tensor cores. If a mask compares sums of ranges
    and scalars, the corners of the tile tell whether it is true throughout. So a causal mask, a
    window or the end of a sequence costs only the iterations that it cuts.

    ```
    %m = %start + arange < %n        %y = if %start + 63 < %n: %x
    %y = select %m, %x, -inf              else: select (%start + arange < %n), %x, -inf
    ```
  }];
}

def AllocateTensorMemory : Pass<"rgpu-allocate-tensor-memory", "::mlir::ModuleOp"> {
  let summary = "On sm_100, gives each asynchronous dot its columns of tensor memory";
  let description = [{
    First, in a kernel with a producer, the dots that need nothing from the threads move to a role of
    their own (see Issuer.h). The others get `rgpu.columns`. The total goes to
    `rgpu.tensor_memory_columns`.
  }];
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def OverlapDots : Gpu_KernelPass<"rgpu-overlap-dots"> {
  let summary = "Lets the threads compute while asynchronous dots run";
  let description = [{
    Runs after `rgpu-pipeline-loops`. Each wait moves down to the first op that reads its result or
    overwrites its operands. Where registers allow, a dot also moves up beside an earlier one whose
    result it does not need.

    If the last dot of a loop only accumulates, the loop is rotated, so that this dot starts after
    the first dots of the next iteration and runs under the arithmetic on their results. The copies
    that feed it are delayed with it, so no multi-buffer needs another stage.

    ```
    for i:                           s = wgmma(q, k[0]); wait 0; p = softmax(s)
      s = wgmma(q, k[i]); wait 0     for i:
      p = softmax(s)                   s = wgmma(q, k[i + 1]); o = wgmma(p, v[i], o)
      o = wgmma(p, v[i], o)            wait 1; p = softmax(s); wait 0
      wait 0                         o = wgmma(p, v[last], o); wait 0
    ```

    In other loops, the wait for the last dot sinks on into the next iteration.
  }];
}

def UseTensorMemory : Gpu_KernelPass<"rgpu-use-tensor-memory"> {
  let summary = "On sm_100, turns each `rgpu.async_dot` into a dot in tensor memory";
  let description = [{
    Needs allocated tensor memory. The accumulator, and a lhs that is in registers, are stored before
    the dot, and the result is loaded just before its first use. A sum that a loop carries stays in
    tensor memory, and if it starts at zero, the first dot overwrites what is there.
  }];
}

def AllocateShared : Pass<"rgpu-allocate-shared", "::mlir::ModuleOp"> {
  let summary = "Gives each buffer and each exchange between threads its shared memory";
  let description = [{
    First fit by live range. An exchange that would need much more than the buffers do anyway gets
    less, and is made in pieces. The total goes to `rgpu.shared_bytes`.
  }];
  let dependentDialects = ["::ridge::gpu::GpuDialect"];
}

def AllocateRegisters : Pass<"rgpu-allocate-registers", "::mlir::ModuleOp"> {
  let summary = "Moves the registers that a producer can spare to its consumers";
  let description = [{
    Needs allocated shared memory. It leaves room for as many programs on an SM as the shared memory
    and the consumers' estimated registers allow.
  }];
}

def SeparateEdges : Gpu_KernelPass<"rgpu-separate-edges"> {
  let summary = "Gives whole tiles code of their own, where an edge would delay loads";
  let description = [{
    Needs layouts. A load whose bound may cut a vector ends in a branch, and ptxas starts no later
    load ahead of that. So where loads of one axis alternate with their uses, the run of ops is
    copied: whole tiles need no mask, and the last tile moves in parts that no bound cuts.

    ```
    %a = load %x to[%n]              if %n == 1024: the same, to[1024]
    %b = mul %a, %a                  else:          the same, one element at a time
    %c = load %y to[%n]; ...
    ```

    It declines if a result is used after the run, or if all programs have the same bound.
  }];
}

def InsertBarriers : Gpu_KernelPass<"rgpu-insert-barriers"> {
  let summary = "Puts a barrier between accesses of different threads that may conflict";
  let description = [{
    Needs allocated shared memory. It carries the accesses made since the last barrier through the
    control flow, and adds a barrier before one that overlaps them if either writes. In global
    memory it orders a load and a store through the same parameter, unless each element stays with
    one thread or the tiles are plainly apart. An atomic is ordered with the other accesses through
    its parameter, unless they commute; if it releases, with all earlier ones; and if it acquires,
    with all later ones. Two accesses that the first thread makes alone need no barrier.
  }];
}

def TakeTurns : Gpu_KernelPass<"rgpu-take-turns"> {
  let summary = "Has two consumer warp groups issue their dots in turns";
  let description = [{
    Needs barriers. It takes the loops without one that have several `wgmma` and much arithmetic
    between two of them. A group passes the turn as it starts that arithmetic, and takes it after.
  }];
}

def LowerToNVVM : Pass<"rgpu-lower-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Rewrites each kernel as the code of one thread";
  let description = [{
    Needs all the passes above. A tile becomes one value for each register. The result has only the
    `llvm` and `nvvm` dialects, and calls libdevice for precise math.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

#endif // RIDGE_GPU_PASSES_TD
