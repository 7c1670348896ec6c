#ifndef RIDGE_GPU_OPS_TD
#define RIDGE_GPU_OPS_TD

include "dialect/gpu/Dialect.td"
include "dialect/ridge/Dialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Gpu_Op<string mnemonic, list<Trait> traits = []> : Op<Gpu_Dialect, mnemonic, traits>;

def Gpu_Tile : Type<And<[Ridge_Tile.predicate, CPred<"::ridge::gpu::hasLayout($_self)">]>,
                    "tile with a layout", "::mlir::RankedTensorType">;

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

def Gpu_ConvertLayoutOp : Gpu_Op<"convert_layout", [
    Pure, SameOperandsAndResultShape, SameOperandsAndResultElementType]> {
  let summary = "LinearLayout conversion: the same tile in another linear layout";
  let description = [{
    It becomes shuffles if only lanes trade places, and otherwise goes through shared memory.

    ```mlir
    %y = rgpu.convert_layout %x : tensor<64x64xf16, #fragments> to tensor<64x64xf16, #rows>
    ```
  }];
  let arguments = (ins Gpu_Tile:$source);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def Gpu_SliceOp : Gpu_Op<"slice", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Part of a tile, picked from each thread's registers";
  let description = [{
    `origin` is the row-major index of the first element. No data moves between threads.

    ```mlir
    %half = rgpu.slice %x at 16 : tensor<64x32xf16, #whole> to tensor<64x16xf16, #part>
    ```
  }];
  let arguments = (ins Gpu_Tile:$source, I32Attr:$origin);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = "$source `at` $origin attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

def Gpu_LocalAllocOp : Gpu_Op<"local_alloc", [MemoryEffects<[MemAlloc]>]> {
  let summary = "Reserves shared memory until its last use";
  let description = [{
    A buffer of several stages is the multi-buffer of a software-pipelined loop. Allocation fills
    in `offset`.

    ```mlir
    %buffer = rgpu.local_alloc 2 x 8192 align 128
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$stages,
                       ConfinedAttr<I64Attr, [IntPositive]>:$stageBytes,
                       ConfinedAttr<I64Attr, [IntPowerOf2]>:$alignment,
                       OptionalAttr<I64Attr>:$offset);
  let results = (outs Gpu_BufferType:$result);
  let assemblyFormat = "$stages `x` $stageBytes `align` $alignment (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    /// Every stage is aligned.
    int64_t getStageStride() { return ::llvm::alignTo(getStageBytes(), getAlignment()); }
    int64_t getBytes() { return (getStages() - 1) * getStageStride() + getStageBytes(); }
  }];
}

def Gpu_MemDescOp : Gpu_Op<"memdesc", [Pure]> {
  let summary = "Describes a tile in one stage of a buffer";
  let description = [{
    Element `i` lies at offset `sharedLayout(i) XOR origin`. So a subview or a transposition of a
    tile in shared memory is just another memdesc. Buffers and memdescs never pass through control
    flow.

    ```mlir
    %w = rgpu.memdesc %buffer[%stage] as #swizzled at 16 : <tensor<64x16xf16>>
    ```
  }];
  let arguments = (ins Gpu_BufferType:$buffer, Optional<I32>:$stage,
                       Gpu_SharedLayoutAttr:$sharedLayout, I32Attr:$origin);
  let results = (outs Gpu_MemDescType:$result);
  let assemblyFormat = [{
    $buffer (`[` $stage^ `]`)? `as` qualified($sharedLayout) `at` $origin attr-dict `:`
    type($result)
  }];
  let extraClassDeclaration = [{
    LocalAllocOp getAlloc() { return getBuffer().getDefiningOp<LocalAllocOp>(); }
  }];
  let hasVerifier = 1;
}

class Gpu_FitsMemDesc<string tile> : TypesMatchWith<
    "the memdesc has the shape and elements of " # tile, tile, "memDesc",
    "::ridge::gpu::getMemDescType($_self)">;

def Gpu_LocalStoreOp : Gpu_Op<"local_store", [
    MemoryEffects<[MemWrite]>, Gpu_FitsMemDesc<"value">]> {
  let summary = "Stores a tile in shared memory";
  let description = [{
    ```mlir
    rgpu.local_store %x, %w : tensor<64x32xf16, #rows>
    ```
  }];
  let arguments = (ins Gpu_Tile:$value, Gpu_MemDescType:$memDesc);
  let assemblyFormat = "$value `,` $memDesc attr-dict `:` type($value)";
}

def Gpu_LocalLoadOp : Gpu_Op<"local_load", [MemoryEffects<[MemRead]>, Gpu_FitsMemDesc<"result">]> {
  let summary = "Loads a tile from shared memory, with `ldmatrix` where the layout allows";
  let description = [{
    ```mlir
    %x = rgpu.local_load %w : tensor<64x16xf16, #fragments>
    ```
  }];
  let arguments = (ins Gpu_MemDescType:$memDesc);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = "$memDesc attr-dict `:` type($result)";
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

def Gpu_AsyncCopyOp : Gpu_Op<"async_copy", [
    MemoryEffects<[MemRead, MemWrite]>, Gpu_FitsMemDesc<"address">,
    OptionalTypesMatchWith<"mask has the shape of address", "address", "mask",
                           "::ridge::getMaskType($_self)">]> {
  let summary = "Starts to copy a tile from global to shared memory by `cp.async`";
  let description = [{
    Elements that are masked off become zero, as all do unless `enabled`. The memdesc must be left
    alone until an `rgpu.async_wait` has covered the copy's group.

    ```mlir
    rgpu.async_copy %view to %w when %more <axis = 1, length = 8, uniform = 8>
        : !ridge.view<tensor<64x32xf16, #rows>>
    ```
  }];
  let arguments = (ins Ridge_Address:$address, Gpu_MemDescType:$memDesc, I1:$enabled,
                       Optional<Ridge_Mask>:$mask, Gpu_VectorAttr:$vector);
  let assemblyFormat = [{
    $address (`if` $mask^)? `to` $memDesc `when` $enabled $vector attr-dict `:` type($address)
  }];
  let hasVerifier = 1;
}

def Gpu_AsyncCommitOp : Gpu_Op<"async_commit", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Makes a group of the copies started since the last commit";
  let assemblyFormat = "attr-dict";
}

def Gpu_AsyncWaitOp : Gpu_Op<"async_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until at most `pending` groups of copies are in flight";
  let description = [{
    A thread waits for its own copies only, so this counts as a write to `buffers`, and a barrier
    must come before anyone reads them.

    ```mlir
    rgpu.async_wait 1 for %buffer
    ```
  }];
  let arguments = (ins I32Attr:$pending, Variadic<Gpu_BufferType>:$buffers);
  let assemblyFormat = "$pending `for` $buffers attr-dict";
}

//===----------------------------------------------------------------------===//
// Copies by TMA
//===----------------------------------------------------------------------===//

def Gpu_HasTensorMapsOp : Gpu_Op<"has_tensor_maps", [Pure]> {
  let summary = "Whether the launcher could make all the kernel's tensor maps";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Gpu_MakeTensorMapOp : Gpu_Op<"make_tensor_map", [MemoryEffects<[MemWrite]>]> {
  let summary = "Describes a matrix to TMA, for the copies that follow with this late map";
  let description = [{
    The result says whether TMA can take the matrix. Copies that have started keep their own. The
    map is put together in `draft`, a buffer of its size that serves nothing else.

    ```mlir
    %exists = rgpu.make_tensor_map #a at %address [%columns, %rows] stride %stride in %draft
    ```
  }];
  let arguments = (ins Gpu_TensorMapAttr:$map, I64:$address, I64:$columns, I64:$rows, I64:$stride,
                       Gpu_BufferType:$draft);
  let results = (outs I1:$result);
  let assemblyFormat = [{
    qualified($map) `at` $address ` ` `[` $columns `,` $rows `]` `stride` $stride `in` $draft
    attr-dict
  }];
}

def Gpu_MbarrierInitOp : Gpu_Op<"mbarrier_init", [MemoryEffects<[MemWrite]>]> {
  let summary = "Makes each stage of a buffer an mbarrier, at the start of its first phase";
  let description = [{
    Each phase waits for `arrivals`. The op also orders what the threads have done in shared memory
    before later copies by TMA, and with `global` what they have done or seen in global memory.

    ```mlir
    %mbarriers = rgpu.local_alloc 3 x 8 align 8
    rgpu.mbarrier_init %mbarriers
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers, UnitAttr:$global,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$arrivals);
  let assemblyFormat = "$mbarriers (`global` $global^)? attr-dict";
}

def Gpu_MbarrierInvalOp : Gpu_Op<"mbarrier_inval", [MemoryEffects<[MemWrite]>]> {
  let summary = "Frees the memory of mbarriers whose copies have all been waited for";
  let arguments = (ins Gpu_BufferType:$mbarriers);
  let assemblyFormat = "$mbarriers attr-dict";
}

def Gpu_TmaLoadOp : Gpu_Op<"tma_load", [
    MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Starts to copy tiles to shared memory by TMA";
  let description = [{
    Each memdesc has a map and three coordinates, and its shared layout has the map's swizzle.
    Elements beyond the matrix become zero. The mbarrier's phase ends when all the tiles have
    arrived. Unless `enabled`, it does nothing.

    ```mlir
    rgpu.tma_load [#a] at [%k, %top, %zero] to %w on %mbarriers[%stage] when %more
        : !rgpu.memdesc<tensor<128x64xf16>>
    ```
  }];
  let arguments = (ins TypedArrayAttrBase<Gpu_TensorMapAttr, "tensor maps">:$maps,
                       Variadic<I32>:$coordinates, Variadic<Gpu_MemDescType>:$memDescs,
                       Gpu_BufferType:$mbarriers, I32:$stage, I1:$enabled);
  let assemblyFormat = [{
    $maps `at` ` ` `[` $coordinates `]` `to` $memDescs `on` $mbarriers `[` $stage `]` `when`
    $enabled attr-dict `:` type($memDescs)
  }];
  let hasVerifier = 1;
}

def Gpu_TmaGatherOp : Gpu_Op<"tma_gather", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Starts to copy the rows with these numbers to shared memory by TMA";
  let description = [{
    The map's box has one row. Each owner in the layout of `rows`, which is that of `getRowLayout`,
    copies four at a time. The op does not arrive at the mbarrier: an `rgpu.tma_load` must follow.

    ```mlir
    rgpu.tma_gather #a at %k, %rows to %w on %mbarriers[%stage] when %more
        : tensor<128xi32, #fours>, <tensor<128x64xf16>>
    ```
  }];
  let arguments = (ins Gpu_TensorMapAttr:$map, I32:$column, Gpu_Tile:$rows, Gpu_MemDescType:$memDesc,
                       Gpu_BufferType:$mbarriers, I32:$stage, I1:$enabled);
  let assemblyFormat = [{
    qualified($map) `at` $column `,` $rows `to` $memDesc `on` $mbarriers `[` $stage `]` `when`
    $enabled attr-dict `:` type($rows) `,` type($memDesc)
  }];
  let hasVerifier = 1;
}

def Gpu_MbarrierWaitOp : Gpu_Op<"mbarrier_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for the end of an mbarrier's phase whose number has this parity";
  let description = [{
    Every thread waits for the whole copy, so no barrier need follow.

    ```mlir
    rgpu.mbarrier_wait %mbarriers[%stage] parity %parity
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers, I32:$stage, I32:$parity);
  let assemblyFormat = "$mbarriers `[` $stage `]` `parity` $parity attr-dict";
}

def Gpu_TmaStoreOp : Gpu_Op<"tma_store", [
    MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Copies a tile from shared memory by TMA";
  let description = [{
    It has a barrier of its own, after which one thread starts the copy and waits for it. Elements
    beyond the matrix are left out. No coordinate may be negative. With `rows`, as for
    `rgpu.tma_gather`, it scatters, and leaves out the rows with negative numbers.

    With `async` nobody waits, and the copy is not ordered with other accesses to global memory. The
    memdesc must be left alone until an `rgpu.tma_store_wait`.

    ```mlir
    rgpu.tma_store %w to #c at [%left, %top, %zero] : <tensor<128x64xf16>>
    ```
  }];
  let arguments = (ins Gpu_TensorMapAttr:$map, Variadic<I32>:$coordinates,
                       Gpu_MemDescType:$memDesc, UnitAttr:$isAsync, Optional<Gpu_Tile>:$rows);
  let assemblyFormat = [{
    (`async` $isAsync^)? $memDesc `to` qualified($map) `at` ` ` `[` $coordinates `]`
    (`rows` $rows^ `:` type($rows))? attr-dict `:` type($memDesc)
  }];
  let hasVerifier = 1;
}

def Gpu_TmaStoreWaitOp : Gpu_Op<"tma_store_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for all asynchronous stores by TMA";
  let description = [{
    Only the thread that started them waits, so for the placing of barriers this counts as the read
    of `buffers`.

    ```mlir
    rgpu.tma_store_wait for %buffer
    ```
  }];
  let arguments = (ins Variadic<Gpu_BufferType>:$buffers);
  let assemblyFormat = "`for` $buffers attr-dict";
}

class Gpu_FallbackCopyOp<string mnemonic> : Gpu_Op<mnemonic, [
    MemoryEffects<[MemRead, MemWrite]>, Gpu_FitsMemDesc<"address">]> {
  let arguments = (ins Ridge_ViewType:$address, Gpu_MemDescType:$memDesc, Gpu_VectorAttr:$vector,
                       Optional<Gpu_Tile>:$rows);
  let builders = [OpBuilder<(ins "::mlir::Value":$address, "::mlir::Value":$memDesc,
                                 "VectorAttr":$vector), [{
    build($_builder, $_state, address, memDesc, vector, /*rows=*/nullptr);
  }]>];
  let assemblyFormat = [{
    $address `,` $memDesc $vector (`rows` $rows^ `:` type($rows))? attr-dict `:`
    qualified(type($address))
  }];
  let hasVerifier = 1;
}

def Gpu_FallbackLoadOp : Gpu_FallbackCopyOp<"fallback_load"> {
  let summary = "Copies a view to shared memory in a loop, and waits for it";
  let description = [{
    A kernel runs it when it finds that it cannot use TMA. The loop is not unrolled, so that it
    takes little code and few registers. The view has no offsets, and no bound cuts a vector. With
    `rows`, their numbers take the place of the view's first index, and negative ones are off.

    ```mlir
    rgpu.fallback_load %view, %w <axis = 1, length = 8, uniform = 8>
        : !ridge.view<tensor<64x32xf16, #rows>>
    ```
  }];
}

def Gpu_FallbackStoreOp : Gpu_FallbackCopyOp<"fallback_store"> {
  let summary = "The reverse of `rgpu.fallback_load`";
}

//===----------------------------------------------------------------------===//
// Warp specialisation
//===----------------------------------------------------------------------===//

def Gpu_RoleOp : Gpu_Op<"role", [
    HasParent<"::mlir::func::FuncOp">, RecursiveMemoryEffects, NoRegionArguments,
    SingleBlockImplicitTerminator<"ExitOp">]> {
  let summary = "Code that only some of the program's warps run";
  let description = [{
    Roles are the last ops of a kernel, and run side by side. Each takes whole warp groups, of which
    the warps beyond `numWarps` stay idle. Within a role, layouts are for its own warps, and a
    barrier waits for them alone. Only the last role may start at warp 0.

    With `registers`, which all roles have or none, each thread gives up or takes registers until it
    has that many. The kernel is launched with their average.

    ```mlir
    rgpu.role warps 1 from 8 registers 40 { ... }
    rgpu.role warps 8 from 0 registers 232 { ... }
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<28>]>:$firstWarp,
                       ConfinedAttr<I32Attr, [IntPowerOf2, IntMaxValue<16>]>:$numWarps,
                       OptionalAttr<I32Attr>:$registers);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "unsigned":$firstWarp, "unsigned":$numWarps), [{
    build($_builder, $_state, firstWarp, numWarps, /*registers=*/nullptr);
    ensureTerminator(*$_state.regions.front(), $_builder, $_state.location);
  }]>];
  let assemblyFormat = [{
    `warps` $numWarps `from` $firstWarp (`registers` $registers^)? $region attr-dict
  }];
  let extraClassDeclaration = [{
    /// With the idle ones.
    int getReservedWarps() { return ::llvm::alignTo(getNumWarps(), kWarpsPerGroup); }
  }];
  let hasVerifier = 1;
}

def Gpu_ExitOp : Gpu_Op<"exit", [Pure, Terminator, HasParent<"RoleOp">]> {
  let summary = "Ends a role";
  let assemblyFormat = "attr-dict";
}

def Gpu_RingWaitOp : Gpu_Op<"ring_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for the next of a buffer's mbarriers in rotation, and gives its stage";
  let description = [{
    A role keeps its place in the rotation, and the parity of the phase, from its start to its end.
    With `starts_open` the first round does not wait, as a producer needs for stages that nothing has
    filled yet. `buffers` are those that `cp.async` has written by the end of the phase.

    ```mlir
    %stage = rgpu.ring_wait %empty starts_open
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers, Variadic<Gpu_BufferType>:$buffers,
                       UnitAttr:$startsOpen);
  let results = (outs I32:$stage);
  let assemblyFormat = "$mbarriers (`for` $buffers^)? (`starts_open` $startsOpen^)? attr-dict";
}

def Gpu_MbarrierArriveOp : Gpu_Op<"mbarrier_arrive", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Each warp arrives once at an mbarrier, after all that its lanes have done";
  let description = [{
    ```mlir
    rgpu.mbarrier_arrive %empty[%stage] when %held
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers, I32:$stage, Optional<I1>:$enabled);
  let assemblyFormat = "$mbarriers `[` $stage `]` (`when` $enabled^)? attr-dict";
}

class Gpu_ArriveOp<string mnemonic> : Gpu_Op<mnemonic, [MemoryEffects<[MemRead, MemWrite]>]> {
  let arguments = (ins Gpu_BufferType:$mbarriers, I32:$stage);
  let assemblyFormat = "$mbarriers `[` $stage `]` attr-dict";
}

def Gpu_AsyncArriveOp : Gpu_ArriveOp<"async_arrive"> {
  let summary = "Each thread arrives at an mbarrier once its copies by `cp.async` have landed";
}

def Gpu_FallbackArriveOp : Gpu_ArriveOp<"fallback_arrive"> {
  let summary = "Arrives once at an mbarrier, in place of an `rgpu.tma_load`";
  let description = [{
    It has a proxy fence and a barrier of its own, so the arrival covers all the threads' copies.
  }];
}

def Gpu_TakeTurnOp : Gpu_Op<"take_turn", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until it is this warp group's turn";
  let description = [{
    It needs a role of two warp groups, of which the first has the first turn. Each must pass its
    turn before it takes another, comes to a barrier or ends.
  }];
  let assemblyFormat = "attr-dict";
}

def Gpu_PassTurnOp : Gpu_Op<"pass_turn", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Gives the turn to the role's other warp group";
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

def Gpu_MmaOp : Gpu_Op<"mma", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "A dot by `mma.sync`";
  let description = [{
    The operands are 32 bytes deep, as one instruction takes them, and their layouts are the
    fragments that go with the accumulator's (see dialect/gpu/Fragments.h). `f32` is read as tf32.

    With `scaling` the operands are bytes, and one of 4 bits beside one of 8 is only 16 deep. Each
    has a tile of scales, whose columns from `firstScale` on belong to this step.

    ```mlir
    %c = rgpu.mma %a, %b, %acc
        : tensor<64x16xf16, #a>, tensor<16x64xf16, #b> to tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins Gpu_Tile:$lhs, Gpu_Tile:$rhs, Gpu_Tile:$accumulator,
                       Variadic<Gpu_Tile>:$scales, OptionalAttr<Gpu_BlockScalingAttr>:$scaling,
                       DefaultValuedAttr<I32Attr, "0">:$firstScale);
  let results = (outs Gpu_Tile:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$lhs, "::mlir::Value":$rhs, "::mlir::Value":$sum), [{
    build($_builder, $_state, lhs, rhs, sum, ::mlir::ValueRange(), /*scaling=*/nullptr);
  }]>];
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator (`scaled` $scaling^ `by` $scales `:` type($scales))? attr-dict `:`
    type($lhs) `,` type($rhs) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Gpu_AsyncDotOp : Gpu_Op<"async_dot", [
    MemoryEffects<[MemRead, MemWrite]>, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Starts a dot by `wgmma` or `tcgen05.mma`, as one group";
  let description = [{
    Memdescs have the shared layout of `layout::getPanelLayout`. Until an `rgpu.dot_wait` has
    covered the group, the operands must be left alone, and only another `rgpu.async_dot` may take the
    result, as its accumulator. Scales are as for `rgpu.tcgen05_mma`.

    ```mlir
    %c = rgpu.async_dot %a, %b, %acc : !rgpu.memdesc<tensor<64x32xf16>>, <tensor<32x64xf16>>
        to tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins AnyTypeOf<[Gpu_Tile, Gpu_MemDescType]>:$lhs, Gpu_MemDescType:$rhs,
                       Gpu_Tile:$accumulator, Variadic<Gpu_MemDescType>:$scales,
                       OptionalAttr<Gpu_BlockScalingAttr>:$scaling);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator (`scaled` $scaling^ `by` $scales `:` type($scales))? attr-dict `:`
    type($lhs) `,` type($rhs) `to` type($result)
  }];
}

def Gpu_DotWaitOp : Gpu_Op<"dot_wait", [
    MemoryEffects<[MemRead, MemWrite]>, AllTypesMatch<["value", "result"]>]> {
  let summary = "Waits until at most `pending` asynchronous dots are in flight";
  let description = [{
    Its result is `value`, so that no use of the accumulator can move ahead of the wait. For the
    placing of barriers, it counts as the read of `buffers`.

    ```mlir
    %done = rgpu.dot_wait 0 %c for %a, %b : tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins I32Attr:$pending, Gpu_Tile:$value, Variadic<Gpu_BufferType>:$buffers);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = "$pending $value `for` $buffers attr-dict `:` type($result)";
}

include "dialect/gpu/ClusterOps.td"
include "dialect/gpu/TensorMemoryOps.td"

#endif // RIDGE_GPU_OPS_TD
