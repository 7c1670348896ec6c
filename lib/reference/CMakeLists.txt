ridge_library(RidgeReference MLIR
  SOURCES Arithmetic.cpp Dot.cpp Interpreter.cpp Memory.cpp Numbers.cpp Print.cpp Program.cpp
          ReferenceDevice.cpp Scheduler.cpp Shapes.cpp
  LINK RidgeDialect RidgeRuntime RidgeTransforms MLIRArithAttrToLLVMConversion MLIRParser MLIRUBDialect)
