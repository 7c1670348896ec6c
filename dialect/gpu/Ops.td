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

def Gpu_ConvertOp : Gpu_Op<"convert", [
    Pure, SameOperandsAndResultShape, SameOperandsAndResultElementType]> {
  let summary = "The same tile in another layout";
  let description = [{
    It becomes shuffles if only lanes trade places, and a trip through shared memory otherwise.

    ```mlir
    %y = rgpu.convert %x : tensor<64x64xf16, #fragments> to tensor<64x64xf16, #rows>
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

def Gpu_AllocOp : Gpu_Op<"alloc", [MemoryEffects<[MemAlloc]>]> {
  let summary = "Reserves shared memory until its last use";
  let description = [{
    A buffer of several slots is the ring of a pipelined loop. Allocation fills in `offset`.

    ```mlir
    %ring = rgpu.alloc 2 x 8192 align 128
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$slots,
                       ConfinedAttr<I64Attr, [IntPositive]>:$slotBytes,
                       ConfinedAttr<I64Attr, [IntPowerOf2]>:$alignment,
                       OptionalAttr<I64Attr>:$offset);
  let results = (outs Gpu_BufferType:$result);
  let assemblyFormat = "$slots `x` $slotBytes `align` $alignment (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    /// Every slot is aligned.
    int64_t getSlotStride() { return ::llvm::alignTo(getSlotBytes(), getAlignment()); }
    int64_t getBytes() { return (getSlots() - 1) * getSlotStride() + getSlotBytes(); }
  }];
}

def Gpu_WindowOp : Gpu_Op<"window", [Pure]> {
  let summary = "A tile in one slot of a buffer";
  let description = [{
    Element `i` lies at offset `placement(i) XOR origin`. Transposing or slicing a tile in shared
    memory is just another window. Buffers and windows never pass through control flow.

    ```mlir
    %w = rgpu.window %ring[%slot] as #swizzled at 16 : <tensor<64x16xf16>>
    ```
  }];
  let arguments = (ins Gpu_BufferType:$buffer, Optional<I32>:$slot, Gpu_PlacementAttr:$placement,
                       I32Attr:$origin);
  let results = (outs Gpu_WindowType:$result);
  let assemblyFormat = [{
    $buffer (`[` $slot^ `]`)? `as` qualified($placement) `at` $origin attr-dict `:` type($result)
  }];
  let extraClassDeclaration = [{
    AllocOp getAlloc() { return getBuffer().getDefiningOp<AllocOp>(); }
  }];
  let hasVerifier = 1;
}

class Gpu_FitsWindow<string tile> : TypesMatchWith<
    "the window has the shape and elements of " # tile, tile, "window",
    "::ridge::gpu::getWindowType($_self)">;

def Gpu_WriteOp : Gpu_Op<"write", [MemoryEffects<[MemWrite]>, Gpu_FitsWindow<"value">]> {
  let summary = "Stores a tile in shared memory";
  let description = [{
    ```mlir
    rgpu.write %x, %w : tensor<64x32xf16, #rows>
    ```
  }];
  let arguments = (ins Gpu_Tile:$value, Gpu_WindowType:$window);
  let assemblyFormat = "$value `,` $window attr-dict `:` type($value)";
}

def Gpu_ReadOp : Gpu_Op<"read", [MemoryEffects<[MemRead]>, Gpu_FitsWindow<"result">]> {
  let summary = "Loads a tile from shared memory, with `ldmatrix` where the layout allows";
  let description = [{
    ```mlir
    %x = rgpu.read %w : tensor<64x16xf16, #fragments>
    ```
  }];
  let arguments = (ins Gpu_WindowType:$window);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = "$window attr-dict `:` type($result)";
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

def Gpu_CopyOp : Gpu_Op<"copy", [
    MemoryEffects<[MemRead, MemWrite]>, Gpu_FitsWindow<"address">,
    OptionalTypesMatchWith<"mask has the shape of address", "address", "mask",
                           "::ridge::getMaskType($_self)">]> {
  let summary = "Starts to copy a tile from global to shared memory";
  let description = [{
    Elements that are masked off become zero, as all do unless `enabled`. The window must be left
    alone until an `rgpu.wait` has covered the copy's group.

    ```mlir
    rgpu.copy %view to %w when %more <axis = 1, length = 8, uniform = 8>
        : !ridge.view<tensor<64x32xf16, #rows>>
    ```
  }];
  let arguments = (ins Ridge_Address:$address, Gpu_WindowType:$window, I1:$enabled,
                       Optional<Ridge_Mask>:$mask, Gpu_VectorAttr:$vector);
  let assemblyFormat = [{
    $address (`if` $mask^)? `to` $window `when` $enabled $vector attr-dict `:` type($address)
  }];
  let hasVerifier = 1;
}

def Gpu_CommitOp : Gpu_Op<"commit", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Makes a group of the copies started since the last commit";
  let assemblyFormat = "attr-dict";
}

def Gpu_WaitOp : Gpu_Op<"wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until at most `pending` groups of copies are in flight";
  let description = [{
    A thread waits for its own copies only, so this counts as a write to `buffers`, and a barrier
    must come before anyone reads them.

    ```mlir
    rgpu.wait 1 for %ring
    ```
  }];
  let arguments = (ins I32Attr:$pending, Variadic<Gpu_BufferType>:$buffers);
  let assemblyFormat = "$pending `for` $buffers attr-dict";
}

//===----------------------------------------------------------------------===//
// Copies by TMA
//===----------------------------------------------------------------------===//

def Gpu_HasMapsOp : Gpu_Op<"has_maps", [Pure]> {
  let summary = "Whether the launcher could make all the kernel's tensor maps";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Gpu_MbarrierInitOp : Gpu_Op<"mbarrier_init", [MemoryEffects<[MemWrite]>]> {
  let summary = "Makes each slot of a buffer an mbarrier, at the start of its first phase";
  let description = [{
    It also orders what the threads have done in shared memory before later copies by TMA, and with
    `global` what they have done or seen in global memory.

    ```mlir
    %mbarriers = rgpu.alloc 3 x 8 align 8
    rgpu.mbarrier_init %mbarriers
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers, UnitAttr:$global);
  let assemblyFormat = "$mbarriers (`global` $global^)? attr-dict";
}

def Gpu_MbarrierInvalOp : Gpu_Op<"mbarrier_inval", [MemoryEffects<[MemWrite]>]> {
  let summary = "Frees the memory of mbarriers whose copies have all been waited for";
  let arguments = (ins Gpu_BufferType:$mbarriers);
  let assemblyFormat = "$mbarriers attr-dict";
}

def Gpu_BulkLoadOp : Gpu_Op<"bulk_load", [
    MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Starts to copy tiles to shared memory by TMA";
  let description = [{
    Each window has a map and three coordinates, and is placed in the map's panels. Elements beyond
    the matrix become zero. The mbarrier's phase ends when all have landed. Unless `enabled`, it
    does nothing.

    ```mlir
    rgpu.bulk_load [#a] at [%k, %top, %zero] to %w on %mbarriers[%slot] when %more
        : !rgpu.window<tensor<128x64xf16>>
    ```
  }];
  let arguments = (ins TypedArrayAttrBase<Gpu_TensorMapAttr, "tensor maps">:$maps,
                       Variadic<I32>:$coordinates, Variadic<Gpu_WindowType>:$windows,
                       Gpu_BufferType:$mbarriers, I32:$slot, I1:$enabled);
  let assemblyFormat = [{
    $maps `at` ` ` `[` $coordinates `]` `to` $windows `on` $mbarriers `[` $slot `]` `when` $enabled
    attr-dict `:` type($windows)
  }];
  let hasVerifier = 1;
}

def Gpu_MbarrierWaitOp : Gpu_Op<"mbarrier_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for the end of an mbarrier's phase whose number has this parity";
  let description = [{
    Every thread waits for the whole copy, so no barrier need follow.

    ```mlir
    rgpu.mbarrier_wait %mbarriers[%slot] parity %parity
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers, I32:$slot, I32:$parity);
  let assemblyFormat = "$mbarriers `[` $slot `]` `parity` $parity attr-dict";
}

def Gpu_BulkStoreOp : Gpu_Op<"bulk_store", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Copies a tile from shared memory by TMA";
  let description = [{
    It has a barrier of its own, after which one thread starts the copy and waits for it. Elements
    beyond the matrix are left out. No coordinate may be negative.

    ```mlir
    rgpu.bulk_store %w to #c at [%left, %top, %zero] : <tensor<128x64xf16>>
    ```
  }];
  let arguments = (ins Gpu_TensorMapAttr:$map, Variadic<I32>:$coordinates, Gpu_WindowType:$window);
  let assemblyFormat = [{
    $window `to` qualified($map) `at` ` ` `[` $coordinates `]` attr-dict `:` type($window)
  }];
  let hasVerifier = 1;
}

class Gpu_RolledCopyOp<string mnemonic> : Gpu_Op<mnemonic, [
    MemoryEffects<[MemRead, MemWrite]>, Gpu_FitsWindow<"address">]> {
  let arguments = (ins Ridge_ViewType:$address, Gpu_WindowType:$window, Gpu_VectorAttr:$vector);
  let assemblyFormat = "$address `,` $window $vector attr-dict `:` qualified(type($address))";
  let hasVerifier = 1;
}

def Gpu_RolledLoadOp : Gpu_RolledCopyOp<"rolled_load"> {
  let summary = "Copies a view to shared memory in a loop, and waits for it";
  let description = [{
    It stands in for TMA, and spends as little code and as few registers as it can. The view has no
    offsets, and no bound cuts a vector.

    ```mlir
    rgpu.rolled_load %view, %w <axis = 1, length = 8, uniform = 8>
        : !ridge.view<tensor<64x32xf16, #rows>>
    ```
  }];
}

def Gpu_RolledStoreOp : Gpu_RolledCopyOp<"rolled_store"> {
  let summary = "The reverse of `rgpu.rolled_load`";
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

def Gpu_MmaOp : Gpu_Op<"mma", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "A dot by `mma.sync`";
  let description = [{
    The operands are 32 bytes deep, as one instruction takes them, and their layouts are the
    fragments that go with the accumulator's (see dialect/gpu/Fragments.h). `f32` is read as tf32.

    ```mlir
    %c = rgpu.mma %a, %b, %acc
        : tensor<64x16xf16, #a>, tensor<16x64xf16, #b> to tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins Gpu_Tile:$lhs, Gpu_Tile:$rhs, Gpu_Tile:$accumulator);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator attr-dict `:` type($lhs) `,` type($rhs) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Gpu_GroupMmaOp : Gpu_Op<"group_mma", [
    MemoryEffects<[MemRead, MemWrite]>, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Starts a dot by `wgmma`, as one group";
  let description = [{
    Windows have the placement of `layout::getPanelPlacement`. Until an `rgpu.group_wait` has covered
    the group, the operands must be left alone, and only another `rgpu.group_mma` may take the
    result, as its accumulator.

    ```mlir
    %c = rgpu.group_mma %a, %b, %acc : !rgpu.window<tensor<64x32xf16>>, <tensor<32x64xf16>>
        to tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins AnyTypeOf<[Gpu_Tile, Gpu_WindowType]>:$lhs, Gpu_WindowType:$rhs,
                       Gpu_Tile:$accumulator);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator attr-dict `:` type($lhs) `,` type($rhs) `to` type($result)
  }];
}

def Gpu_GroupWaitOp : Gpu_Op<"group_wait", [
    MemoryEffects<[MemRead, MemWrite]>, AllTypesMatch<["value", "result"]>]> {
  let summary = "Waits until at most `pending` groups of `wgmma` are in flight";
  let description = [{
    It hands `value` on, so that no use can move ahead of it, and counts as the read of `buffers`.

    ```mlir
    %done = rgpu.group_wait 0 %c for %a, %b : tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins I32Attr:$pending, Gpu_Tile:$value, Variadic<Gpu_BufferType>:$buffers);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = "$pending $value `for` $buffers attr-dict `:` type($result)";
}

#endif // RIDGE_GPU_OPS_TD
