#ifndef RIDGE_DIALECT_TD
#define RIDGE_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Ridge_Dialect : Dialect {
  let name = "ridge";
  let cppNamespace = "::ridge";
  let summary = "Programs that compute on tiles";
  let description = [{
    A kernel is a `func.func` without results that runs once for every point of a grid. Its values
    are scalars and *tiles*: static tensors whose sides are powers of two. Arithmetic and control
    flow come from `arith`, `math` and `scf`; this dialect adds what they lack.

    An integer or pointer parameter may carry `ridge.divisibility = N`, a promise that its value
    (for a pointer, its address in bytes) is a multiple of N. An `scf.for` may carry
    `ridge.num_stages = N`, which overrides the kernel's pipeline depth for that loop.

    A tile's type may have an encoding, which the GPU back end uses for its layout. Tiles of one
    shape in one op share their encoding; ops that change the shape accept any.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect",
  ];
  let hasConstantMaterializer = 1;
  let hasCanonicalizer = 1;
  let useDefaultTypePrinterParser = 1;
  let discardableAttrs = (ins
    "::mlir::IntegerAttr":$divisibility,
    "::mlir::IntegerAttr":$num_stages
  );
}

def Ridge_PointerType : TypeDef<Ridge_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "pointer";
  let description = [{
    The 64-bit address of an integer or a float in global memory: `!ridge.ptr<f16>`. Booleans are
    stored as `i8`.
  }];
  let parameters = (ins "::mlir::Type":$pointee);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::Type":$pointee), [{
      return $_get(pointee.getContext(), pointee);
    }]>
  ];
  let assemblyFormat = "`<` $pointee `>`";
  let genVerifyDecl = 1;
}

def Ridge_ViewType : TypeDef<Ridge_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "view";
  let description = [{
    A tile of addresses in structured form, made by `ridge.view`: `!ridge.view<tensor<64x32xf16>>`.
    The parameter is the type that a load gives.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::RankedTensorType":$tile), [{
      return $_get(tile.getContext(), tile);
    }]>
  ];
  let assemblyFormat = "`<` $tile `>`";
}

def Ridge_HasTileShape : CPred<"::ridge::hasTileShape($_self)">;

class Ridge_TileOf<list<Type> types>
    : RankedTensorOf<types, [Ridge_HasTileShape], "tile (sides are powers of two)">;
class Ridge_ScalarOrTileOf<list<Type> types>
    : AnyTypeOf<!listconcat(types, [Ridge_TileOf<types>])>;

defvar Ridge_Elements = [AnySignlessInteger, AnyFloat, Ridge_PointerType];

def Ridge_Scalar : AnyTypeOf<Ridge_Elements, "scalar">;
def Ridge_Tile : Type<Ridge_TileOf<Ridge_Elements>.predicate, "tile (sides are powers of two)",
                      "::mlir::RankedTensorType">;
def Ridge_Value : AnyTypeOf<[Ridge_Scalar, Ridge_Tile], "scalar or tile">;
def Ridge_Mask : Type<Ridge_ScalarOrTileOf<[I1]>.predicate, "i1 or tile of i1">;
def Ridge_Integers
    : Type<Ridge_ScalarOrTileOf<[AnySignlessInteger]>.predicate, "integer or tile of integers">;
def Ridge_Pointers
    : Type<Ridge_ScalarOrTileOf<[Ridge_PointerType]>.predicate, "pointer or tile of pointers">;
def Ridge_Address : AnyTypeOf<[Ridge_Pointers, Ridge_ViewType]>;

class Ridge_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::ridge";
}

def Ridge_DotPrecision : Ridge_Enum<"DotPrecision", "precision of f32 products", [
  I32EnumAttrCase<"IEEE", 0, "ieee">,
  I32EnumAttrCase<"TF32", 1, "tf32">,
]>;

def Ridge_AtomicKind : Ridge_Enum<"AtomicKind", "atomic update", [
  I32EnumAttrCase<"Add", 0, "add">,
  I32EnumAttrCase<"And", 1, "and">,
  I32EnumAttrCase<"Or", 2, "or">,
  I32EnumAttrCase<"Xor", 3, "xor">,
  I32EnumAttrCase<"MaxSigned", 4, "maxs">,
  I32EnumAttrCase<"MinSigned", 5, "mins">,
  I32EnumAttrCase<"MaxUnsigned", 6, "maxu">,
  I32EnumAttrCase<"MinUnsigned", 7, "minu">,
  I32EnumAttrCase<"Exchange", 8, "xchg">,
  I32EnumAttrCase<"Load", 9, "load">,
  I32EnumAttrCase<"Store", 10, "store">,
]>;

def Ridge_MemoryOrder : Ridge_Enum<"MemoryOrder", "memory order", [
  I32EnumAttrCase<"Relaxed", 0, "relaxed">,
  I32EnumAttrCase<"Acquire", 1, "acquire">,
  I32EnumAttrCase<"Release", 2, "release">,
  I32EnumAttrCase<"AcquireRelease", 3, "acq_rel">,
]>;

def Ridge_MemoryScope : Ridge_Enum<"MemoryScope", "memory scope", [
  I32EnumAttrCase<"Program", 0, "cta">,
  I32EnumAttrCase<"Device", 1, "gpu">,
  I32EnumAttrCase<"System", 2, "sys">,
]>;

#endif // RIDGE_DIALECT_TD
