ridge_tablegen(Dialect.td Dialect.h.inc -gen-dialect-decls -dialect=rgpu)
ridge_tablegen(Dialect.td Dialect.cpp.inc -gen-dialect-defs -dialect=rgpu)
ridge_tablegen(Dialect.td Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=rgpu)
ridge_tablegen(Dialect.td Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=rgpu)
ridge_tablegen(Dialect.td Types.h.inc -gen-typedef-decls -typedefs-dialect=rgpu)
ridge_tablegen(Dialect.td Types.cpp.inc -gen-typedef-defs -typedefs-dialect=rgpu)
ridge_tablegen(Ops.td Ops.h.inc -gen-op-decls)
ridge_tablegen(Ops.td Ops.cpp.inc -gen-op-defs)
ridge_tablegen(Ops.td rgpu.md -gen-dialect-doc -dialect=rgpu)

ridge_library(RidgeGpuDialect MLIR
  SOURCES Dialect.cpp Fragments.cpp Ops.cpp TensorMemory.cpp
  LINK RidgeDialect RidgeLayout)
