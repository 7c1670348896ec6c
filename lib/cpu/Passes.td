#ifndef RIDGE_CPU_PASSES_TD
#define RIDGE_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def Simplify : Pass<"ridge-cpu-simplify", "::mlir::func::FuncOp"> {
  let summary = "Rewrite roundabout spellings into those that the other passes know";
  let description = [{
    Generated kernels have most of these: minima and maxima made of comparisons, indices that are
    compared in 64 bits, a reduction of two axes through a reshape, and branches that only do a
    little arithmetic on tiles, which become a `where`. A loop over a few taps of a filter is unrolled.

    ```mlir
    %a * (%a <= %b) + %b * (%b < %a)   =>   minsi %a, %b
    ```
  }];
}

def RaiseUpdates : Pass<"ridge-cpu-raise-updates", "::mlir::func::FuncOp"> {
  let summary = "Turn atomics whose results are unused into stores that combine";
  let description = [{
    Such a store gets views, zones and padding as any other does, and runs as vector code under
    locks. The two atomics of a maximum or minimum of floats become one. Declines exchanges, and the
    scope `sys`.

    ```mlir
    atomic_rmw add %p, %x   =>   store %p, %x {rcpu.update = add}
    ```
  }];
  let dependentDialects = ["::ridge::cpu::CpuDialect"];
}

def RaiseHistograms : Pass<"ridge-cpu-raise-histograms", "::mlir::func::FuncOp"> {
  let summary = "Recognise counts that compare every element with every bin";
  let description = [{
    These are the two forms of `tl.histogram`: a sum over a matrix of comparisons, and a loop over
    the bins.

    ```mlir
    sum(%x[:, None] == arange[None, :], axis 0)   =>   rcpu.histogram %x
    ```
  }];
  let dependentDialects = ["::ridge::cpu::CpuDialect"];
}

def SumEarly : Pass<"ridge-cpu-sum-early", "::mlir::func::FuncOp"> {
  let summary = "Carry the column sums of an accumulator that is only summed after its loop";
  let description = [{
    A GPU carries the whole tile, since a sum across threads is slow. Across rows it costs a CPU
    nothing, and what is left stays in the nearest cache. Sums along rows move only if those are long,
    or a matrix times a vector. The order of sums changes. Maxima and the like are treated the same, and
    so is a step that a mask leaves out.

    ```mlir
    for { %all += %x }; reduce(%all) axis 0   =>   for { %sums += reduce(%x) axis 0 }
    ```
  }];
}

def RaiseDots : Pass<"ridge-cpu-raise-dots", "::mlir::func::FuncOp"> {
  let summary = "Turn a loop's sum of matrices times vectors into dots with one row";
  let description = [{
    Such a dot is thin, and reads its matrix in the order of memory. Declines small matrices, those
    with other uses, integers that are not widened bytes, and kernels that may not fuse a multiply
    with an add. The order of sums changes, and a further factor of the products or of their sums
    goes into the matrix. A matrix of packed weights needs no loop, and the sums of a word's fields
    are merged first. The scales of a dot with up to 16 rows and whole weights go into it too.
    A scale moves only into weights that come from integers, fp16 or fp8, which leave it room.

    ```mlir
    for { %sums += reduce(%x[:, None] * %w) axis 0 }   =>   for { %sums = dot %x[None, :], %w, %sums }
    ```
  }];
  let options = [Option<"batchesPrograms", "batch-programs", "bool", "true",
                        "Join programs that each sum one row of packed weights, to make a matrix">];
  let dependentDialects = ["::ridge::cpu::CpuDialect"];
}

def RaiseFields : Pass<"ridge-cpu-raise-fields", "::mlir::func::FuncOp"> {
  let summary = "Give a dot's packed weights one form, however the kernel unpacks them";
  let description = [{
    That form loads a word anew for each of its fields, and shifts it by the field's number. It
    replaces joins and reshapes that unpack words, unless a load would then do more than repeat its
    elements. Dots that each take one field of the same words become one, which
    changes the order of sums. A mask on the words of an aligned block becomes one on its fields.

    ```mlir
    reshape(join(%w & 15, %w >> 4))   =>   load(%words + %k // 2) >> %k % 2 * 4 & 15
    ```
  }];
}

def PeelGroups : Pass<"ridge-cpu-peel-groups", "::mlir::func::FuncOp"> {
  let summary = "Peel the first iterations of a loop, as far as each has weights of one group";
  let description = [{
    A dot's weights may take their scales by a group for each row, which is loaded or divided by an
    argument. A search ahead of the loop finds how far all rows of an iteration have one group, and
    a copy of the loop does those iterations with a scalar in its place. Declines loops that write
    memory, or that hold other loops, branches or reductions.

    ```mlir
    for %k in [0, %end) { load(%scales + %g[:, None] * %n + ...) }
      =>   for %k in [0, %mixed) { load(%scales + %g[0] * %n + ...) }; for %k in [%mixed, %end) ...
    ```
  }];
}

def ExposePadding : Pass<"ridge-cpu-expose-padding", "::mlir::func::FuncOp"> {
  let summary = "Restate as bounds other ways in which kernels pad a tile";
  let description = [{
    Indices that wrap by `% n`, along an axis that every store cuts off at `n`, become plain ranges,
    and their loads get that mask. In a kernel with dots, a store whose rows are masked by loaded
    data also gets a bound at the last row that is on, and a mask `i // d < n` gets `i < n * d`.

    ```mlir
    store %out + %i, load(%x + %i % %n) if %i < %n   =>   ... load(%x + %i if %i < %n) ...
    ```
  }];
}

def TransposeDots : Pass<"ridge-cpu-transpose-dots", "::mlir::func::FuncOp"> {
  let summary = "Compute the transpose of a product that is stored column by column";
  let description = [{
    If the columns of a dot's right operand are contiguous, and its result only goes through
    elementwise ops to a store whose columns are too, both would have to be transposed in memory.
    With the operands swapped, neither has to: `ridge-cpu-orient-accesses` later cancels the permutes.
    A convolution of images with their channels first is such a product. A product whose store
    has one column is transposed too, which makes it thin.

    ```mlir
    dot %a, %b, %c   =>   permute(dot permute(%b), permute(%a), permute(%c))
    ```
  }];
}

def NestDotLoops : Pass<"ridge-cpu-nest-dot-loops", "::mlir::func::FuncOp"> {
  let summary = "Turn a loop of dots that takes its counter apart into two loops";
  let description = [{
    A convolution may count its taps and its blocks of channels in one loop. The iterations of the
    inner one of two loops continue along K, so `ridge-cpu-merge-steps` can merge them.

    ```mlir
    for %i < %n { f(%i / %d, %i % %d) }   =>   for %j < %n step %d { for %k < %d { f(%j / %d, %k) } }
    ```
  }];
}

def MergeReductions : Pass<"ridge-cpu-merge-reductions", "::mlir::func::FuncOp"> {
  let summary = "Reduce long rows at a time in a loop that steps through them in short pieces";
  let description = [{
    Takes a loop that only reduces what it loads, each carried value by one op with a neutral element,
    if every iteration continues along contiguous rows where the last one ended. Its tiles become about
    1,024 wide and its step grows to match. So it is, up to 256, with rows that lie
    across short runs of a flat index. The order of sums changes. As for views, offsets are
    taken not to wrap within a row.

    ```mlir
    for %k = 0 to %n step 8                 for %k = 0 to %n step 1024
      %s += sum(load %x + %k + arange(8))  =>  %s += sum(load %x + %k + arange(1024) if within %n)
    ```
  }];
}

def UnrollAccumulations : Pass<"ridge-cpu-unroll-accumulations", "::mlir::func::FuncOp"> {
  let summary = "Add four loaded rows at a time to a row that a loop carries";
  let description = [{
    A carried row that registers cannot hold is written back in every iteration, and those stores
    limit how many loads can wait for memory at once. So a loop that does little more than load a row
    and combine it with such a one is unrolled, which makes four iterations one nest. A copy of the
    loop does the rest. Results stay the same.
  }];
  let options = [Option<"vectorBits", "vector-bits", "int", "0", "The width to plan for; 0 is the host's">];
}

def JoinPrograms : Pass<"ridge-cpu-join-programs", "::mlir::func::FuncOp"> {
  let summary = "Let one program do the work of its neighbours, in a larger tile";
  let description = [{
    Widens up to two axes along which nothing is combined, except for an update, and whose indices start at the program's
    block: the contiguous one if its rows are short, or those of a dot's result if that is small.
    `rcpu.join_programs` finds out at run time how many of the next programs continue the tile, and
    masks turn the rest off. `rcpu.fastest_axis` orders the grid so that such programs follow each other.
    Where that takes strides which are arguments, `rcpu.any_order` leaves the order to the code.
    Programs that lie one element apart get a new last axis instead (see BatchPrograms.h).
    Declines kernels that wait, print, assert or keep the result of a tile's atomic.

    ```mlir
    %i = %start + arange(32)          %n, %_ = rcpu.join_programs %start
    store %out + %i, ...         =>   %i = %start + arange(512)
                                      store %out + %i, ... if arange(512) < 32 * %n
    ```
  }];
  let dependentDialects = ["::ridge::cpu::CpuDialect"];
}

def FlattenPairs : Pass<"ridge-cpu-flatten-pairs", "::mlir::func::FuncOp"> {
  let summary = "Keep interleaved elements in long rows";
  let description = [{
    Vectors lie along the last axis, so one of size 2 would leave them two lanes. A split becomes a
    load for each half, or else gathers from whole rows, and pairs are stored as whole rows. Two stores of the even
    and of the odd elements become one, of integers twice as wide if they are aligned. A tile that
    is interleaved with itself becomes a gather too. Rows of under a cache line that follow each other
    without gaps are stored as one.

    ```mlir
    store view(%p, strides [2]), %a
    store view(%p + 1, strides [2]), %b   =>   store view(%p, strides [1]), reshape(join %a, %b)
    ```
  }];
}

def WidenAccumulators : Pass<"ridge-cpu-widen-accumulators", "::mlir::func::FuncOp"> {
  let summary = "Accumulate every dot in at least 32 bits";
  let description = [{
    ```mlir
    dot %a, %b, %c : f16   =>   truncf(dot %a, %b, extf(%c) : f32)
    ```
  }];
}

def WidenOperands : Pass<"ridge-cpu-widen-operands", "::mlir::func::FuncOp"> {
  let summary = "Dequantise a dot's 16-bit right operand in f32";
  let description = [{
    Rounding to 16 bits costs more than the arithmetic between. So it is left out where a value is
    a small whole number, and the last one becomes an op that the dot can do by an instruction of
    its own. Every value stays the same. Declines tiles with other uses.

    ```mlir
    mulf(sitofp(%w & 15), %scale) : bf16   =>   truncf(mulf(sitofp(%w & 15), extf(%scale)) : f32)
    ```
  }];
}

def OrientAccesses : Pass<"ridge-cpu-orient-accesses", "::mlir::func::FuncOp"> {
  let summary = "Make the contiguous axis of each view its last";
  let description = [{
    Vectors lie along the last axis, so a column-major access would be a gather or a scatter. It
    becomes a row-major access and a permute. Permutes then sink below elementwise ops, where they
    may cancel, or end at a dot that needs no transposition. They also pass through loops and scans,
    and end at reductions, if no other tile would have to be transposed for that. Declines where the
    last axis is contiguous already, or no other is likely to be, as the pixels of an image are
    within each row. A load of scales that many weights share takes the order of those weights.

    ```mlir
    load view(%p, strides [1, %n])   =>   permute(load view(%p, strides [%n, 1]))
    ```
  }];
}

def MergeSteps : Pass<"ridge-cpu-merge-steps", "::mlir::func::FuncOp"> {
  let summary = "Merge the iterations of a loop over K into fewer dots with a larger K";
  let description = [{
    A tile made for a GPU has so small a K that updating the accumulator costs about as much as the
    arithmetic. Applies to a loop that only sums dots of loads, perhaps converted or permuted, where
    each iteration's view provably continues the last one's along K; another loop of accumulating
    dots gets a remark. The bounds of the larger views mask the iterations that the loop would not
    have made. The order of sums changes. A test before the loop finds out whether an offset or a
    bound wraps on the way, and if so the iterations are made one by one.

    ```mlir
    scf.for %k = 0 to %n step 32 {            scf.for %k = 0 to %n step 128 {
      dot(load <128x32>, load <32x128>)  =>     dot(load <128x128>, load <128x128>)
    }                                         }
    ```
  }];
  let options = [
    Option<"assumeNoWrap", "assume-no-wrap", "bool", "false",
           "Leave out the test for wrapping; for the cost model, which counts as if nothing wraps">,
  ];
}

def HoistInvariants : Pass<"ridge-cpu-hoist-invariants", "::mlir::func::FuncOp"> {
  let summary = "Move what is the same in every iteration out of its loop, divisions included";
  let description = [{
    MLIR's own pass leaves a division where it is, since it might trap. On this back end none does.
  }];
}

def HoistBounds : Pass<"ridge-cpu-hoist-bounds", "::mlir::func::FuncOp"> {
  let summary = "Compute the upper bounds of stores as early as possible";
  let description = [{
    Work on padding can be skipped only where the bounds that make it padding are known. A matmul
    computes the bounds of its store after its loop; this moves them before it. The rest of the view
    moves too if the store may become a dot's direct output, and so does all else between the two
    that does not depend on the dot, such as a bias.
  }];
}

class PlanningPass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let options = [
    Option<"vectorBits", "vector-bits", "int", "0", "128, 256 or 512; 0 for the host's widest">,
    ListOption<"disabled", "disable", "std::string", "Optimisations to leave out">,
  ];
}

def PrintPlan : PlanningPass<"ridge-cpu-print-plan"> {
  let summary = "Print what `ridge-cpu-lower-tiles` would decide, and change nothing";
  let description = [{
    Lists the loop nests and the other work on tiles in the order in which they run. Each has the
    loads that are fused into it, the tiles that it reads from and writes to the arena, their
    padding, its prefetches and its fast paths. Values have the names with which the module prints.
  }];
}

def DelayStores : Pass<"ridge-cpu-delay-stores", "::mlir::func::FuncOp"> {
  let summary = "Moves small stores behind the large one that follows them";
  let description = [{
    A norm stores its statistics and then its result. As the first store might change what was
    loaded, all the tiles would have to wait in the arena. So it moves behind the second, and is
    marked `rcpu.delayed`: the lowering restores the order if the two overlap as the program runs.

    It declines if a load stands between them, or if they go through one parameter.
  }];
  let dependentDialects = ["::ridge::cpu::CpuDialect"];
}

def LowerTiles : PlanningPass<"ridge-cpu-lower-tiles"> {
  let summary = "Turn a kernel on tiles into loop nests on vectors";
  let description = [{
    Needs one kernel, without 8-bit floats or 16-bit accumulators. Replaces it by the function that
    runs one program, in `scf`, `arith`, `math` and LLVM's memory ops, and by the micro-kernels of
    its dots. No vector is longer than a few registers. The module records the size of the arena.

    ```mlir
    %x = load %in : tensor<4096xf32>        scf.for %i = 0 to 4096 step 64 {
    store %out, addf(%x, %x)           =>     %x = llvm.load %in[%i] : vector<64xf32>
                                              llvm.store addf(%x, %x), %out[%i]
                                            }
    ```
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect"];
}

def ExpandArithmetic : Pass<"ridge-cpu-expand-arithmetic", "::mlir::ModuleOp"> {
  let summary = "Expand math functions, and define what LLVM leaves undefined";
  let description = [{
    Runs on the output of `ridge-cpu-lower-tiles`. The common f32 functions become polynomials, which
    changes their rounding; the others call the C library, for each vector if it can. Integer division by zero
    gives zero, shifts by too much shift everything out, and conversions to integers saturate.
  }];
  let options = [
    Option<"vectorMath", "vector-math", "bool", "true", "Call the C library's vector functions">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect"];
}

def ConvertToLLVM : Pass<"ridge-cpu-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Convert what is left to the LLVM dialect";
  let description = [{
    A failed `cf.assert` returns its message from the program's function.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect"];
}

#endif // RIDGE_CPU_PASSES_TD
