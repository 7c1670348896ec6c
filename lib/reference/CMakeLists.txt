ridge_library(RidgeReference MLIR
  SOURCES Arithmetic.cpp Dot.cpp Interpreter.cpp Memory.cpp Monitor.cpp Numbers.cpp Program.cpp
          ReferenceDevice.cpp Scheduler.cpp Shapes.cpp
  LINK RidgeDialect RidgeRuntime RidgeTransforms MLIRParser MLIRUBDialect)
