ridge_library(RidgeReference MLIR
  SOURCES Arithmetic.cpp Dot.cpp Interpreter.cpp Memory.cpp Monitor.cpp Numbers.cpp Print.cpp
          Program.cpp ReferenceDevice.cpp Scheduler.cpp Shapes.cpp Watch.cpp
  LINK RidgeDialect RidgeRuntime RidgeTransforms MLIRParser MLIRUBDialect)
