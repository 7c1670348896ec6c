// The ops of sm_100's tensor cores. Ops.td includes this file.
//
// Tensor memory has 128 lanes of 512 columns, each cell a word. A tile there starts at `column` of
// the kernel's allocation, and dialect/gpu/TensorMemory.h says where its elements lie. With a
// `stage`, it starts that many such tiles further right.

def Gpu_TmemAllocOp : Gpu_Op<"tmem_alloc", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Allocates the kernel's tensor memory, and gives its address";
  let description = [{
    The address reaches the threads through `slot`, with a barrier of its own. `mbarriers` will tell
    of the end of each dot, and the op starts their rotation.

    ```mlir
    %memory = rgpu.tmem_alloc 256 through %slot on %mbarriers
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntPowerOf2, IntMinValue<32>, IntMaxValue<512>]>:$columns,
                       Gpu_BufferType:$slot, Gpu_BufferType:$mbarriers);
  let results = (outs Gpu_TensorMemoryType:$result);
  let assemblyFormat = "$columns `through` $slot `on` $mbarriers attr-dict";
}

class Gpu_TmemOp<string mnemonic, list<Trait> traits = [MemoryEffects<[MemRead, MemWrite]>]>
    : Gpu_Op<mnemonic, traits> {
  let extraClassDeclaration = "TmemAllocOp getAlloc();";
  let extraClassDefinition = [{
    TmemAllocOp $cppClass::getAlloc() { return getMemory().getDefiningOp<TmemAllocOp>(); }
  }];
  let hasVerifier = 1;
}

def Gpu_TmemFreeOp : Gpu_TmemOp<"tmem_free"> {
  let summary = "Gives tensor memory back, as every program must before it ends";
  let arguments = (ins Gpu_TensorMemoryType:$memory);
  let assemblyFormat = "$memory attr-dict";
}

def Gpu_TmemStoreOp : Gpu_TmemOp<"tmem_store"> {
  let summary = "Stores an accumulator, or the fragments of a lhs, in tensor memory";
  let description = [{
    ```mlir
    rgpu.tmem_store %zeros, %memory at 0 : tensor<128x128xf32, #c>
    ```
  }];
  let arguments = (ins Gpu_Tile:$value, Gpu_TensorMemoryType:$memory, I32Attr:$column,
                       Optional<I32>:$stage);
  let assemblyFormat = "$value `,` $memory `at` $column (`[` $stage^ `]`)? attr-dict `:` type($value)";
}

def Gpu_TmemLoadOp : Gpu_TmemOp<"tmem_load", [MemoryEffects<[MemRead]>, AttrSizedOperandSegments]> {
  let summary = "Loads an accumulator from tensor memory";
  let description = [{
    `buffers` are those that another role's dots have read for it. They are in use until here.

    ```mlir
    %sum = rgpu.tmem_load %memory at 0 [%stage] for %a, %b : tensor<128x128xf32, #c>
    ```
  }];
  let arguments = (ins Gpu_TensorMemoryType:$memory, I32Attr:$column, Optional<I32>:$stage,
                       Variadic<Gpu_BufferType>:$buffers);
  let results = (outs Gpu_Tile:$result);
  let assemblyFormat = [{
    $memory `at` $column (`[` $stage^ `]`)? (`for` $buffers^)? attr-dict `:` type($result)
  }];
}

def Gpu_Tcgen05MmaOp : Gpu_TmemOp<"tcgen05_mma", [
    MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Has one thread start a dot by `tcgen05.mma`";
  let description = [{
    If `accumulates`, it adds the product to the accumulator at `column`, and else replaces it.
    `sum` is the type with which the threads hold that tile. Memdescs are as for `rgpu.async_dot`. A
    lhs without one lies in tensor memory at `operandColumn`, and has elements of `lhsElement`.

    With `scaling` the operands are bytes, and each has a memdesc of scales in the layout of
    `getScaleLayout`. The op first copies those to `operandColumn`.

    Without a `stage`, the dot is a group for `rgpu.tcgen05_wait`. Its end is also an arrival at each
    of the `mbarriers`, in the stage at the same place in `signalled`.

    ```mlir
    rgpu.tcgen05_mma %memory at 0 if %true += %a : <tensor<128x64xf16>>, %b : <tensor<64x128xf16>>
        to tensor<128x128xf32, #c> from f16
    ```
  }];
  let arguments = (ins Gpu_TensorMemoryType:$memory, I32Attr:$column, Optional<I32>:$stage,
                       I1:$accumulates, Optional<Gpu_MemDescType>:$lhs, Gpu_MemDescType:$rhs,
                       OptionalAttr<I32Attr>:$operandColumn, TypeAttr:$lhsElement,
                       TypeAttrOf<Gpu_Tile>:$sum, Variadic<Gpu_MemDescType>:$scales,
                       OptionalAttr<Gpu_BlockScalingAttr>:$scaling,
                       Variadic<Gpu_BufferType>:$mbarriers, Variadic<I32>:$signalled);
  let assemblyFormat = [{
    $memory `at` $column (`[` $stage^ `]`)? `if` $accumulates `+` `` `=` ($lhs^ `:` type($lhs))?
    (`at` $operandColumn^)? `,` $rhs `:` type($rhs)
    (`scaled` $scaling^ `by` $scales `:` type($scales))? `to` $sum `from` $lhsElement
    (`on` $mbarriers^ `[` $signalled `]`)? attr-dict
  }];
}

def Gpu_Tcgen05CommitOp : Gpu_ArriveOp<"tcgen05_commit"> {
  let summary = "Arrives once at an mbarrier, when all the role's dots so far have ended";
}

def Gpu_Tcgen05WaitOp : Gpu_TmemOp<"tcgen05_wait"> {
  let summary = "Waits until at most `pending` groups of `tcgen05.mma` are in flight";
  let description = [{
    The allocation needs more mbarriers than that. For the placing of barriers, it counts as the
    read of `buffers`.

    ```mlir
    rgpu.tcgen05_wait 1 in %memory for %a, %b
    ```
  }];
  let arguments = (ins I32Attr:$pending, Gpu_TensorMemoryType:$memory,
                       Variadic<Gpu_BufferType>:$buffers);
  let assemblyFormat = "$pending `in` $memory `for` $buffers attr-dict";
}
