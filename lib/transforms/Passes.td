#ifndef RIDGE_TRANSFORMS_PASSES_TD
#define RIDGE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExpandFloat8 : Pass<"ridge-expand-float8", "::mlir::func::FuncOp"> {
  let summary = "Replace 8-bit floats by bytes and integer arithmetic";
  let description = [{
    For targets that have no instructions for them. Values and pointees become `i8`, and dots take
    `f16` operands. Narrowing rounds to nearest even and saturates at the largest finite value.
    Fails on another rounding mode, and on any other arithmetic in an 8-bit float.
  }];
  let dependentDialects = ["::mlir::math::MathDialect"];
}

def CarryOffsets : Pass<"ridge-carry-offsets", "::mlir::func::FuncOp"> {
  let summary = "Carry a scalar offset through control flow in place of a tile";
  let description = [{
    Applies to a tile of pointers or integers that a `for`, a `while` or an `if` only advances by
    the same amount in every element. The tile's structure then stays visible inside the loop.

    ```mlir
    scf.for ... iter_args(%p = %tile) {       scf.for ... iter_args(%offset = %c0) {
                                                %p = addptr %tile, splat(%offset)
      load %p                            =>     load %p
      yield addptr %p, splat(%step)             yield %offset + %step
    }                                         }
    ```
  }];
}

def RaiseViews : Pass<"ridge-raise-views", "::mlir::func::FuncOp"> {
  let summary = "Turn pointer arithmetic and range masks into views";
  let description = [{
    Every load and store of a tile whose pointers share one base goes through a `ridge.view`. What
    has no strided form stays in the view's `offsets`, and what is no range stays in the mask. An
    access without a single base is left alone, with a remark.

    Sums of 32 bits wrap, so one is split into strides only where that is proven harmless, or where
    a wrap would put an element that is accessed 2^31 or more from its neighbour.

    ```mlir
    load addptr(splat %x, splat %s + arange)    =>   load view(addptr(%x, %s), strides [1],
      if splat %s + arange < splat %n                          from [0], to [clamp(%n - %s)])
    ```
  }];
  let options = [
    Option<"narrowStrides", "narrow-strides", "bool", "true",
           "Take neighbouring elements with 32-bit offsets to lie less than 2^31 apart">,
  ];
}

def PrintAxisFacts : Pass<"ridge-print-axis-facts", "::mlir::func::FuncOp"> {
  let summary = "Report, as a remark on each access, its runs along every axis";
}

#endif // RIDGE_TRANSFORMS_PASSES_TD
