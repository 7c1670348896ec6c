#ifndef RIDGE_GPU_DIALECT_TD
#define RIDGE_GPU_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/TensorEncoding.td"

def Gpu_Dialect : Dialect {
  let name = "rgpu";
  let cppNamespace = "::ridge::gpu";
  let summary = "How the threads of a GPU share the work of one program";
  let description = [{
    Ops here still act on whole tiles. They record what the GPU back end has decided: who holds each
    element, what goes through shared memory, and what runs asynchronously.

    The module carries the options as `rgpu.capability`, `rgpu.num_warps`, `rgpu.num_stages` and
    `rgpu.disabled`, after allocation `rgpu.shared_bytes` and any `rgpu.tensor_memory_columns`, and
    after lowering what its instructions need of the PTX: `rgpu.min_ptx_version`, and
    `rgpu.arch_specific` for `sm_90a`. A kernel that may run in clusters has `rgpu.cluster_size` and
    `rgpu.cluster_axis`. It has `rgpu.split` if two blocks share each program, and `rgpu.pair` if they
    also share its dots.
  }];
  let dependentDialects = ["::ridge::RidgeDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let discardableAttrs = (ins
    "::mlir::IntegerAttr":$capability,
    "::mlir::IntegerAttr":$num_warps,
    "::mlir::IntegerAttr":$num_stages,
    "::mlir::ArrayAttr":$disabled,
    "::mlir::IntegerAttr":$shared_bytes,
    "::mlir::IntegerAttr":$tensor_memory_columns,
    "::mlir::IntegerAttr":$cluster_size,
    "::mlir::IntegerAttr":$cluster_axis,
    "::mlir::IntegerAttr":$min_ptx_version,
    "::mlir::UnitAttr":$arch_specific
  );
}

class Gpu_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Gpu_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

def Gpu_LinearLayoutAttr : Gpu_Attr<"LinearLayout", "linear",
                              [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let summary = "Linear layout: which thread holds each element of a tile in registers";
  let description = [{
    For each bit of a lane's and a warp's number, the bit of the row-major index that it stands for,
    or 0 for replication. The index bits left over number a thread's registers. See
    dialect/layout/LinearLayout.h.

    ```mlir
    tensor<256xf32, #rgpu.linear<lanes = [2, 4, 8, 16, 32], warps = [64]>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"uint32_t">:$lanes,
                        OptionalArrayRefParameter<"uint32_t">:$warps);
  let assemblyFormat = "`<` `lanes` `=` `[` $lanes `]` (`,` `warps` `=` `[` $warps^ `]`)? `>`";
}

def Gpu_SharedLayoutAttr : Gpu_Attr<"SharedLayout", "shared"> {
  let summary = "Shared-memory layout: where the elements of a tile lie in a buffer";
  let description = [{
    For each bit of the row-major index, an offset in elements. An element lies at the XOR of those
    of its bits, so a swizzle is a column with more than one bit set. See
    dialect/layout/SharedLayout.h.

    ```mlir
    #rgpu.shared<[1, 2, 4, 8, 16, 32, 72, 144, 288]>
    ```
  }];
  let parameters = (ins OptionalArrayRefParameter<"uint32_t">:$columns);
  let assemblyFormat = "`<` `[` (`]`) : ($columns^ `]`)? `>`";
  let extraClassDeclaration = [{
    layout::BitMatrix getMatrix() const { return layout::BitMatrix(getColumns()); }
  }];
}

def Gpu_VectorAttr : Gpu_Attr<"Vector", "vector"> {
  let summary = "How many elements one instruction moves to or from global memory";
  let description = [{
    Runs of `length` along `axis` are adjacent and aligned in memory, and each lies in one thread.
    Runs of `uniform` are all on or all off. If that is less than `length`, a bound of the view may
    cut through a vector. Loads and stores carry it as `rgpu.vector`, and move single elements
    without it.
  }];
  let parameters = (ins "unsigned":$axis, "unsigned":$length, "unsigned":$uniform);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Gpu_ScratchAttr : Gpu_Attr<"Scratch", "scratch"> {
  let summary = "Shared memory that an op uses while it runs";
  let description = [{
    An op whose threads exchange values carries it as `rgpu.scratch`. The op writes the memory,
    passes a barrier of its own, and reads it.
  }];
  let parameters = (ins "int64_t":$offset, "int64_t":$bytes);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Gpu_ProductAttr : Gpu_Attr<"Product", "product"> {
  let summary = "A constant times some of the kernel's arguments, named by their positions";
  let parameters = (ins "int64_t":$factor, OptionalArrayRefParameter<"int">:$arguments);
  let assemblyFormat = "`<` $factor (`times` `[` $arguments^ `]`)? `>`";
}

def Gpu_TensorMapAttr : Gpu_Attr<"TensorMap", "tensor_map"> {
  let summary = "A matrix as TMA knows it";
  let description = [{
    It starts at the argument `pointer`, and its rows are `stride` elements apart. One instruction
    copies a box, whose rows make one panel (see `layout::getPanelLayout`). A place in the matrix
    has three coordinates: the column, the row, and a shift of the whole in units of 16 bytes.

    ```mlir
    #rgpu.tensor_map<pointer = 0, elementBytes = 2, columns = <1 times [5]>, rows = <4096>,
                     stride = <1 times [5]>, boxColumns = 64, boxRows = 128>
    ```

    A *late* map has a name in place of the pointer, the sizes and the stride, which only the
    running kernel knows. `rgpu.make_tensor_map` gives it those.

    ```mlir
    #rgpu.tensor_map<elementBytes = 2, boxColumns = 64, boxRows = 128, late = distinct[0]<>>
    ```
  }];
  let parameters = (ins DefaultValuedParameter<"int", "-1">:$pointer, "int":$elementBytes,
                        OptionalParameter<"ProductAttr">:$columns,
                        OptionalParameter<"ProductAttr">:$rows,
                        OptionalParameter<"ProductAttr">:$stride, "int":$boxColumns, "int":$boxRows,
                        OptionalParameter<"::mlir::DistinctAttr">:$late);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    static constexpr int64_t kBytes = 128, kShiftBytes = 16;
    /// Coordinates are signed. Triton's ragged descriptors run with axes of this size.
    static constexpr int64_t kNumShifts = 0x7fff0000;
  }];
  let genVerifyDecl = 1;
}

def Gpu_BlockScalingAttr : Gpu_Attr<"BlockScaling", "block_scaling"> {
  let summary = "The formats of a dot whose instruction applies a scale to each block";
  let description = [{
    Blocks of 32 elements have scales in e8m0, and blocks of 16 in e4m3.

    ```mlir
    #rgpu.block_scaling<f8E4M3FN, f4E2M1FN in 32>
    ```
  }];
  let parameters = (ins "::mlir::FloatType":$lhs, "::mlir::FloatType":$rhs, "int":$blockSize);
  let assemblyFormat = "`<` $lhs `,` $rhs `in` $blockSize `>`";
  let extraClassDeclaration = [{
    /// Whether both operands have 4 bits. Otherwise an instruction gives each element a byte.
    bool isPacked() const { return getLhs().getWidth() == 4 && getRhs().getWidth() == 4; }
    /// The scales of each row or column that one instruction takes.
    int getScalesPerStep() const { return (isPacked() ? 64 : 32) / getBlockSize(); }
  }];
  let genVerifyDecl = 1;
}

def Gpu_BufferType : TypeDef<Gpu_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "buffer in shared memory";
}

def Gpu_TensorMemoryType : TypeDef<Gpu_Dialect, "TensorMemory"> {
  let mnemonic = "tmem";
  let summary = "allocation in tensor memory";
}

def Gpu_MemDescType : TypeDef<Gpu_Dialect, "MemDesc"> {
  let mnemonic = "memdesc";
  let summary = "memory descriptor of a tile in shared memory";
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

#endif // RIDGE_GPU_DIALECT_TD
