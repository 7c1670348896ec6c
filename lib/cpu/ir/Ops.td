#ifndef RIDGE_CPU_OPS_TD
#define RIDGE_CPU_OPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cpu_Dialect : Dialect {
  let name = "rcpu";
  let cppNamespace = "::ridge::cpu";
  let summary = "What a CPU does otherwise than the kernel spells it";
  let description = [{
    The CPU back end's passes make these ops, and `ridge-cpu-lower-tiles` removes them.

    A `ridge.store` with the attribute `rcpu.update`, an `AtomicKind`, is an *update*: an atomic
    whose old values nobody reads. It combines each element with what memory holds. With
    `rcpu.float_bits` too, a signed maximum or minimum orders its integers as the floats that they are.

    One with the attribute `rcpu.delayed` takes effect *before* the nearest store above it that has
    none, though after the loads above that. Nothing else stands between the two.
  }];
  let dependentDialects = ["::ridge::RidgeDialect"];
}

def Cpu_HistogramOp : Op<Cpu_Dialect, "histogram", [Pure]> {
  let summary = "Counts how many elements equal each of 0, 1, 2, ...";
  let description = [{
    Elements that fall in no bin are left out.

    ```mlir
    %counts = rcpu.histogram %x : tensor<4096xi32> to tensor<256xi32>
    ```
  }];
  let arguments = (ins 1DTensorOf<[I32, I64]>:$source);
  let results = (outs 1DTensorOf<[I32]>:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def Cpu_JoinProgramsOp : Op<Cpu_Dialect, "join_programs", [MemoryEffects<[MemWrite]>]> {
  let summary = "Takes on the programs after this one, as far as their tiles continue its own";
  let description = [{
    The programs that are taken form a line or a rectangle of at most `limits` blocks, and the
    results give its sides. The runtime then skips them.

    `scalars` are all that the kernel computes from its program's id alone. In the program at
    (i, j) of the rectangle, scalar `n` must be larger by `i * firstSteps[n] + j * secondSteps[n]`
    than in this one. Pointers count bytes.

    ```mlir
    %rows, %columns = rcpu.join_programs %m, %n : i32, i32
        {firstSteps = array<i64: 32, 0>, secondSteps = array<i64: 0, 32>, limits = array<i64: 8, 4>}
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$scalars, DenseI64ArrayAttr:$firstSteps,
                       DenseI64ArrayAttr:$secondSteps, DenseI64ArrayAttr:$limits);
  let results = (outs I32:$first, I32:$second);
  let assemblyFormat = "$scalars `:` type($scalars) attr-dict";
  let hasVerifier = 1;
}

#endif // RIDGE_CPU_OPS_TD
