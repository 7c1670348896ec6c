# The files of library/ are compiled in as strings, each with the module that it adds to.
set(library
  tl:standard tl:atomics tl:elementwise tl:philox tl:microscaling
  libdevice:libdevice libdevice:special_functions libdevice:bessel libdevice:rounding
  tl.target_info:target_info tl.extra.cuda:cuda ptx:ptx triton:triton_helpers)
set(library_sources "")
foreach(entry IN LISTS library)
  string(REPLACE ":" ";" entry "${entry}")
  list(POP_FRONT entry module name)
  file(READ "library/${name}.py" text)
  string(APPEND library_sources "{\"${module}\", R\"py(${text})py\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "library/${name}.py")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/lib/frontend/library/Sources.inc"
     CONTENT "@library_sources@" @ONLY)

ridge_library(RidgeSyntax
  SOURCES syntax/Lexer.cpp syntax/Literals.cpp syntax/Parser.cpp syntax/Source.cpp syntax/Strings.cpp
          syntax/TokenStream.cpp syntax/Tree.cpp
  LINK RidgeCore)

ridge_library(RidgeFrontend MLIR
  SOURCES Frontend.cpp KernelFile.cpp ParsedFunction.cpp
          builtins/Assembly.cpp builtins/Builtin.cpp builtins/Combiners.cpp builtins/Debugging.cpp
          builtins/Elementwise.cpp builtins/Library.cpp builtins/Mapping.cpp builtins/Memory.cpp
          builtins/Platform.cpp builtins/Python.cpp builtins/Reductions.cpp builtins/Shapes.cpp
          builtins/Types.cpp builtins/Windows.cpp
          evaluator/Arguments.cpp evaluator/Arithmetic.cpp evaluator/Attributes.cpp
          evaluator/Branches.cpp evaluator/Classes.cpp evaluator/ConstantOperators.cpp
          evaluator/Evaluator.cpp evaluator/Expressions.cpp evaluator/Formats.cpp
          evaluator/Loops.cpp evaluator/Object.cpp evaluator/Statements.cpp
          evaluator/TileBuilder.cpp evaluator/Watchpoints.cpp
  LINK RidgeSyntax RidgeDialect RidgeEmulator MLIRDialect)
