#ifndef RIDGE_OPS_TD
#define RIDGE_OPS_TD

include "dialect/ridge/Dialect.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Ridge_Op<string mnemonic, list<Trait> traits = []> : Op<Ridge_Dialect, mnemonic, traits>;

class Ridge_IsAccessedType<string value, string address> : TypesMatchWith<
    value # " has the type that " # address # " points to", address, value,
    "::ridge::getAccessedType($_self)">;
class Ridge_IsOptionalAccessedType<string value, string address> : OptionalTypesMatchWith<
    value # " has the type that " # address # " points to", address, value,
    "::ridge::getAccessedType($_self)">;
class Ridge_IsMaskFor<string address> : OptionalTypesMatchWith<
    "mask has the shape of " # address, address, "mask", "::ridge::getMaskType($_self)">;

//===----------------------------------------------------------------------===//
// The grid
//===----------------------------------------------------------------------===//

class Ridge_GridOp<string mnemonic> : Ridge_Op<mnemonic, [Pure]> {
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<2>]>:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Ridge_ProgramIdOp : Ridge_GridOp<"program_id"> {
  let summary = "This program's position along an axis of the grid";
  let description = [{
    Programs run in no particular order, possibly at the same time.

    ```mlir
    %id = ridge.program_id 0
    ```
  }];
}

def Ridge_NumProgramsOp : Ridge_GridOp<"num_programs"> {
  let summary = "The size of the grid along an axis";
  let description = [{
    ```mlir
    %size = ridge.num_programs 1
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Making and reshaping tiles
//===----------------------------------------------------------------------===//

def Ridge_ArangeOp : Ridge_Op<"arange", [Pure]> {
  let summary = "The integers 0, 1, 2, ...";
  let description = [{
    A range that starts elsewhere is this plus a splat.

    ```mlir
    %i = ridge.arange : tensor<128xi32>
    ```
  }];
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Ridge_SplatOp : Ridge_Op<"splat", [
    Pure, TypesMatchWith<"source is an element of the result", "result", "source",
                         "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A tile filled with one scalar";
  let description = [{
    A splat of a constant folds to `arith.constant dense<...>`, the only kind of constant tile.

    ```mlir
    %tile = ridge.splat %x : tensor<16x64xf32>
    ```
  }];
  let arguments = (ins Ridge_Scalar:$source);
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let hasFolder = 1;
}

class Ridge_ShapeOp<string mnemonic> : Ridge_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = (ins Ridge_Tile:$source);
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Ridge_BroadcastOp : Ridge_ShapeOp<"broadcast"> {
  let summary = "Repeats a tile along its axes of size 1";
  let description = [{
    The rank does not change.

    ```mlir
    %wide = ridge.broadcast %column : tensor<16x1xf32> to tensor<16x64xf32>
    ```
  }];
}

def Ridge_ReshapeOp : Ridge_ShapeOp<"reshape"> {
  let summary = "The same elements, in row-major order, in another shape";
  let description = [{
    Adding an axis of size 1, as `x[:, None]` does, is a reshape too.

    ```mlir
    %column = ridge.reshape %x : tensor<16xf32> to tensor<16x1xf32>
    ```
  }];
  let extraClassDeclaration = [{
    /// If only axes of size 1 come or go: for each result axis, the source axis that it is, or -1
    /// where its size is 1.
    std::optional<::llvm::SmallVector<int>> getSourceAxes();
  }];
}

def Ridge_PermuteOp : Ridge_ShapeOp<"permute"> {
  let summary = "Reorders the axes of a tile";
  let description = [{
    Axis `i` of the result is axis `order[i]` of the source.

    ```mlir
    %t = ridge.permute %x [1, 0] : tensor<16x64xf32> to tensor<64x16xf32>
    ```
  }];
  let arguments = (ins Ridge_Tile:$source, DenseI32ArrayAttr:$order);
  let builders = [OpBuilder<(ins "::mlir::Value":$source, "::llvm::ArrayRef<int32_t>":$order)>];
  let assemblyFormat = "$source $order attr-dict `:` type($source) `to` type($result)";
}

def Ridge_JoinOp : Ridge_Op<"join", [Pure, SameTypeOperands, SameOperandsAndResultElementType]> {
  let summary = "Pairs two tiles along a new last axis";
  let description = [{
    ```mlir
    %pairs = ridge.join %a, %b : tensor<16xf32> to tensor<16x2xf32>
    ```
  }];
  let arguments = (ins Ridge_Tile:$first, Ridge_Tile:$second);
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = "$first `,` $second attr-dict `:` type($first) `to` type($result)";
  let hasVerifier = 1;
}

def Ridge_SplitOp : Ridge_Op<"split", [
    Pure, AllTypesMatch<["first", "second"]>, SameOperandsAndResultElementType]> {
  let summary = "Takes apart a tile whose last axis has size 2";
  let description = [{
    The inverse of `ridge.join`.

    ```mlir
    %a, %b = ridge.split %pairs : tensor<16x2xf32> to tensor<16xf32>
    ```
  }];
  let arguments = (ins Ridge_Tile:$source);
  let results = (outs Ridge_Tile:$first, Ridge_Tile:$second);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($first)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Ridge_GatherOp : Ridge_Op<"gather", [Pure, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Picks elements of a tile along one axis";
  let description = [{
    For axis 1, `result[i, j] = source[i, indices[i, j]]`. The other axes of `source` and `indices`
    have equal sizes. An index is taken modulo the size of the axis, so none is out of range.

    ```mlir
    %picked = ridge.gather %x[%indices] axis 1 : tensor<4x64xf32>, tensor<4x8xi32> to tensor<4x8xf32>
    ```
  }];
  let arguments = (ins Ridge_Tile:$source, Ridge_TileOf<[I32]>:$indices, I32Attr:$axis);
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` `axis` $axis attr-dict `:` type($source) `,` type($indices) `to`
    type($result)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

def Ridge_AddPtrOp : Ridge_Op<"addptr", [Pure, Elementwise, AllTypesMatch<["pointer", "result"]>]> {
  let summary = "Advances pointers by a number of elements";
  let description = [{
    The offset is sign-extended, and the sum is taken in 64 bits.

    ```mlir
    %next = ridge.addptr %p, %i : tensor<64x!ridge.ptr<f32>>, tensor<64xi32>
    ```
  }];
  let arguments = (ins Ridge_Pointers:$pointer, Ridge_Integers:$offset);
  let results = (outs Ridge_Pointers:$result);
  let assemblyFormat = "$pointer `,` $offset attr-dict `:` type($pointer) `,` type($offset)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Ridge_PtrCastOp : Ridge_Op<"ptr_cast", [Pure, Elementwise]> {
  let summary = "Reads an address as another pointer type or as an i64, or the reverse";
  let description = [{
    ```mlir
    %bytes = ridge.ptr_cast %p : !ridge.ptr<f32> to !ridge.ptr<i8>
    ```
  }];
  let arguments = (ins Ridge_ScalarOrTileOf<[I64, Ridge_PointerType]>:$source);
  let results = (outs Ridge_ScalarOrTileOf<[I64, Ridge_PointerType]>:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasFolder = 1;
}

def Ridge_ViewOp : Ridge_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "A tile of addresses as a base, strides and bounds";
  let description = [{
    The element at index `i` has the address `base + sum(strides[a] * i[a]) + offsets[i]`, counted
    in elements and in 64 bits. It is masked off unless `lower[a] <= i[a] < upper[a]` on every axis
    `a`. Each bound lies between 0 and the size of its axis, and `lower` may exceed `upper`.

    `offsets` is optional and holds whatever has no strided form: gathered rows, wrapped columns.
    It is sign-extended. A view goes straight to loads and stores, never through control flow.

    ```mlir
    %view = ridge.view %base strides [%stride, %one] from [%zero, %zero] to [%rows, %columns]
        : !ridge.view<tensor<64x32xf16>>
    ```
  }];
  let arguments = (ins Ridge_PointerType:$base, Variadic<I64>:$strides, Variadic<I32>:$lower,
                       Variadic<I32>:$upper, Optional<Ridge_TileOf<[I32, I64]>>:$offsets);
  let results = (outs Ridge_ViewType:$result);
  let assemblyFormat = [{
    $base `strides` `[` $strides `]` `from` `[` $lower `]` `to` `[` $upper `]`
    (`offsets` $offsets^ `:` type($offsets))? attr-dict `:`
    custom<ViewType>(type($result), type($base))
  }];
  let hasVerifier = 1;
}

def Ridge_AssumeOp : Ridge_Op<"assume", [Pure, Elementwise, SameOperandsAndResultType]> {
  let summary = "Its operand, with a promise about the values";
  let description = [{
    Each array has one power of two for every axis, or one for a scalar:

    - `contiguity`: every aligned run of this many elements counts up in steps of one;
    - `constancy`: every aligned run of this many elements holds one value;
    - `divisibility`: the first value of each contiguous run is a multiple of this (bytes, for
      pointers).

    If the promise is false, the kernel's behaviour is undefined.

    ```mlir
    %aligned = ridge.assume %start {divisibility = array<i64: 64>} : i32
    ```
  }];
  let arguments = (ins Ridge_ScalarOrTileOf<[AnySignlessInteger, Ridge_PointerType]>:$source,
                       OptionalAttr<DenseI64ArrayAttr>:$contiguity,
                       OptionalAttr<DenseI64ArrayAttr>:$constancy,
                       OptionalAttr<DenseI64ArrayAttr>:$divisibility);
  let results = (outs Ridge_ScalarOrTileOf<[AnySignlessInteger, Ridge_PointerType]>:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def Ridge_LoadOp : Ridge_Op<"load", [
    AttrSizedOperandSegments, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    Ridge_IsAccessedType<"result", "address">, Ridge_IsMaskFor<"address">,
    Ridge_IsOptionalAccessedType<"other", "address">]> {
  let summary = "Reads a scalar or a tile from global memory";
  let description = [{
    An element that the mask or the view's bounds turn off is not read, so its address may be
    wild. It takes its value from `other`, or is zero. The whole tile is read before any later
    store of this program takes effect. A `volatile` load is never moved, merged or dropped.

    ```mlir
    %x = ridge.load %p if %mask else %fill : tensor<64x!ridge.ptr<f32>>
    ```
  }];
  let arguments = (ins Ridge_Address:$address, Optional<Ridge_Mask>:$mask,
                       Optional<Ridge_Value>:$other, UnitAttr:$isVolatile);
  let results = (outs Ridge_Value:$result);
  let assemblyFormat = [{
    (`volatile` $isVolatile^)? $address (`if` $mask^)? (`else` $other^)? attr-dict `:`
    type($address)
  }];
  let hasCanonicalizeMethod = 1;
}

def Ridge_StoreOp : Ridge_Op<"store", [
    MemoryEffects<[MemWrite]>, Ridge_IsAccessedType<"value", "address">,
    Ridge_IsMaskFor<"address">]> {
  let summary = "Writes a scalar or a tile to global memory";
  let description = [{
    An element that the mask or the view's bounds turn off is not written. If several elements
    share an address, one of them wins.

    ```mlir
    ridge.store %p, %x if %mask : tensor<64x!ridge.ptr<f32>>
    ```
  }];
  let arguments = (ins Ridge_Address:$address, Ridge_Value:$value, Optional<Ridge_Mask>:$mask);
  let assemblyFormat = "$address `,` $value (`if` $mask^)? attr-dict `:` type($address)";
  let hasCanonicalizeMethod = 1;
}

def Ridge_AtomicRMWOp : Ridge_Op<"atomic_rmw", [
    MemoryEffects<[MemRead, MemWrite]>, Ridge_IsAccessedType<"value", "address">,
    Ridge_IsAccessedType<"result", "address">, Ridge_IsMaskFor<"address">]> {
  let summary = "Updates memory atomically and returns the old values";
  let description = [{
    Each element is applied exactly once, also where addresses repeat. A masked-off element gives
    zero. Integers have 32 or 64 bits. Floats allow `add` and, from 32 bits, `xchg`.

    `load` and `store` do half of an exchange, on integers of 8 bits or more: `load` ignores the
    value and cannot release, and `store` has no defined result and cannot acquire.

    ```mlir
    %old = ridge.atomic_rmw add acq_rel gpu %p, %x if %mask : tensor<64x!ridge.ptr<f32>>
    ```
  }];
  let arguments = (ins Ridge_AtomicKind:$kind, Ridge_MemoryOrder:$order, Ridge_MemoryScope:$scope,
                       Ridge_Pointers:$address, Ridge_Value:$value, Optional<Ridge_Mask>:$mask);
  let results = (outs Ridge_Value:$result);
  let assemblyFormat = [{
    $kind $order $scope $address `,` $value (`if` $mask^)? attr-dict `:` type($address)
  }];
  let hasVerifier = 1;
}

def Ridge_AtomicCASOp : Ridge_Op<"atomic_cas", [
    MemoryEffects<[MemRead, MemWrite]>, Ridge_IsAccessedType<"expected", "address">,
    Ridge_IsAccessedType<"value", "address">, Ridge_IsAccessedType<"result", "address">]> {
  let summary = "Stores a value atomically where memory holds the expected one";
  let description = [{
    Works on integers of 16 bits or more, and returns the old values.

    ```mlir
    %old = ridge.atomic_cas acquire gpu %lock, %free, %taken : !ridge.ptr<i32>
    ```
  }];
  let arguments = (ins Ridge_MemoryOrder:$order, Ridge_MemoryScope:$scope, Ridge_Pointers:$address,
                       Ridge_Integers:$expected, Ridge_Integers:$value);
  let results = (outs Ridge_Integers:$result);
  let assemblyFormat = [{
    $order $scope $address `,` $expected `,` $value attr-dict `:` type($address)
  }];
  let hasVerifier = 1;
}

def Ridge_BarrierOp : Ridge_Op<"barrier", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Orders this program's memory accesses";
  let description = [{
    On a GPU many threads share a program, and one need not see another's store until a barrier.

    ```mlir
    ridge.barrier
    ```
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Computation
//===----------------------------------------------------------------------===//

def Ridge_DotOp : Ridge_Op<"dot", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "A matrix product added to an accumulator";
  let description = [{
    `[M, K] x [K, N] + [M, N]`, with an optional leading batch axis. Any size goes, down to 1.

    | Operands | Accumulator |
    | --- | --- |
    | `i8`, signed | `i32` |
    | `f16` and the 8-bit floats | `f32` or `f16` |
    | `bf16`, `f32` | `f32` |
    | `f64` | `f64` |

    The operands have one type, except that the two 8-bit floats may be mixed. Products are summed
    in any order, in at least the accumulator's precision; only for 8-bit floats may a device keep
    fewer bits. `tf32` permits, but does not oblige, a device to cut `f32` operands to 10 bits of
    mantissa.

    ```mlir
    %c = ridge.dot %a, %b, %acc ieee : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
    ```
  }];
  let arguments = (ins Ridge_Tile:$lhs, Ridge_Tile:$rhs, Ridge_Tile:$accumulator,
                       Ridge_DotPrecision:$precision);
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator $precision attr-dict `:` type($lhs) `,` type($rhs) `to`
    type($result)
  }];
  let extraClassDeclaration = [{
    int64_t getBatch() { return getType().getRank() == 3 ? getType().getDimSize(0) : 1; }
    int64_t getM() { return getType().getShape().drop_back().back(); }
    int64_t getN() { return getType().getShape().back(); }
    int64_t getK() { return getLhs().getType().getShape().back(); }
  }];
  let hasVerifier = 1;
}

def Ridge_MicroscaledOp : Ridge_Op<"microscaled", [
    Pure, OptionalTypesMatchWith<"decoded has the result's type", "result", "decoded", "$_self">]> {
  let summary = "An operand of a dot, as narrow floats with a scale for each block";
  let description = [{
    Each byte of `codes` holds one element of `format`, or two neighbours along `axis`, the first in
    its low half. `axis` is the one that the dot sums over, and `blockSize` elements along it share
    a scale. That axis comes last in `scales`, whose integers are biased exponents (e8m0).

    `decoded` is the same tile, computed by other ops. A back end either uses it in place of this
    op, or drops it and has its matrix instruction apply the scales.

    ```mlir
    %b = ridge.microscaled %codes, %scales, %decoded as f4E2M1FN in 32 along 0
        : tensor<64x16xi8>, tensor<16x4xi8> to tensor<128x16xbf16>
    ```
  }];
  let arguments = (ins Ridge_Tile:$codes, Ridge_Tile:$scales, Optional<Ridge_Tile>:$decoded,
                       TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN]>>:$format,
                       ConfinedAttr<I32Attr, [IntPowerOf2]>:$blockSize, I32Attr:$axis);
  let results = (outs Ridge_Tile:$result);
  let assemblyFormat = [{
    $codes `,` $scales (`,` $decoded^)? `as` $format `in` $blockSize `along` $axis attr-dict `:`
    type($codes) `,` type($scales) `to` type($result)
  }];
  let hasVerifier = 1;
}

class Ridge_CombiningOp<string mnemonic>
    : Ridge_Op<mnemonic, [RecursiveMemoryEffects, RecursivelySpeculatable, SameOperandsShape,
                          SingleBlock]> {
  let regions = (region SizedRegion<1>:$combiner);
  let hasRegionVerifier = 1;
}

def Ridge_ReduceOp : Ridge_CombiningOp<"reduce"> {
  let summary = "Combines the elements along one axis";
  let description = [{
    With N sources, the combiner takes N scalars from one position, then N from another, and
    yields N. It must be associative and commutative: elements are combined in any order, and no
    initial value takes part. The results lack the axis, and are scalars if it was the only one.

    ```mlir
    %sums = ridge.reduce %x axis 1 : tensor<16x64xf32> to tensor<16xf32> {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      ridge.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Ridge_Tile>:$sources, I32Attr:$axis);
  let results = (outs Variadic<Ridge_Value>:$results);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$sources, "int":$axis)>];
  let assemblyFormat = [{
    $sources `axis` $axis attr-dict `:` type($sources) `to` type($results) $combiner
  }];
}

def Ridge_ScanOp : Ridge_CombiningOp<"scan"> {
  let summary = "Running combinations along one axis";
  let description = [{
    Result `i` combines elements 0 to `i`, or with `reverse` the last one down to `i`. The combiner
    is as in `ridge.reduce` but need not be commutative: its first N arguments are the ones met
    earlier.

    ```mlir
    %running = ridge.scan %x axis 0 reverse : tensor<64xi32> to tensor<64xi32> {
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      ridge.yield %sum : i32
    }
    ```
  }];
  let arguments = (ins Variadic<Ridge_Tile>:$sources, I32Attr:$axis, UnitAttr:$reverse);
  let results = (outs Variadic<Ridge_Tile>:$results);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$sources, "int":$axis, "bool":$reverse)>];
  let assemblyFormat = [{
    $sources `axis` $axis (`reverse` $reverse^)? attr-dict `:` type($sources) `to` type($results)
    $combiner
  }];
}

def Ridge_YieldOp : Ridge_Op<"yield", [
    Pure, ReturnLike, Terminator, ParentOneOf<["ReduceOp", "ScanOp"]>]> {
  let summary = "Ends a combiner";
  let arguments = (ins Variadic<Ridge_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Ridge_InlineAsmOp : Ridge_Op<"inline_asm", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Applies PTX to each group of `pack` elements";
  let description = [{
    All operands and results have one shape. Elements narrower than 32 bits are packed into 32-bit
    registers. Only the CUDA targets can compile it.

    ```mlir
    %y = ridge.inline_asm "ex2.approx.f32 $0, $1;", "=r,r" pack 1 pure (%x)
        : (tensor<64xf32>) -> tensor<64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$assembly, StrAttr:$constraints,
                       ConfinedAttr<I32Attr, [IntPositive]>:$pack, UnitAttr:$isPure,
                       Variadic<Ridge_Value>:$inputs);
  let results = (outs Variadic<Ridge_Value>:$results);
  let assemblyFormat = [{
    $assembly `,` $constraints `pack` $pack (`pure` $isPure^)? ` ` `(` $inputs `)` attr-dict `:`
    functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Debugging
//===----------------------------------------------------------------------===//

def Ridge_ClockOp : Ridge_Op<"clock", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "The time in nanoseconds, from an unspecified start";
  let description = [{
    On a GPU each thread reads the timer for itself.

    ```mlir
    %now = ridge.clock
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Ridge_AssertOp : Ridge_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the launch unless every element of the condition is true";
  let description = [{
    ```mlir
    ridge.assert %inside, "index out of range" : tensor<64xi1>
    ```
  }];
  let arguments = (ins Ridge_Mask:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def Ridge_PrintOp : Ridge_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes a line to standard output for each element of its values";
  let description = [{
    A line reads `pid (0, 0, 0) idx (3, 1) <text>`, with `idx ()` for scalars and no `idx` without
    values. Lines come in any order. The values have one shape, and `format` is as for `printf`: it
    takes an `i64` by `lld`, `llu`, `llo`, `llx` or `llX`, and an `f64` by `e`, `f` or `g` in either
    case.

    ```mlir
    ridge.print "%lld has %.2f" %i, %x : tensor<64xi64>, tensor<64xf64>
    ```
  }];
  let arguments = (ins StrAttr:$format, Variadic<Ridge_ScalarOrTileOf<[I64, F64]>>:$values);
  let assemblyFormat = "$format ($values^ `:` type($values))? attr-dict";
  let extraClassDeclaration = [{
    /// The format cut after each conversion, and then what follows the last one.
    ::llvm::SmallVector<::llvm::StringRef> splitFormat();
    /// The whole line's format. The program's id and the element's index come first, as `i32`.
    std::string getLineFormat();
    ::llvm::ArrayRef<int64_t> getValueShape();
  }];
  let hasVerifier = 1;
}

#endif // RIDGE_OPS_TD
