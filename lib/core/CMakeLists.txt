ridge_library(RidgeCore
  SOURCES Constant.cpp ElementType.cpp Error.cpp Signature.cpp Target.cpp TensorMapRecipe.cpp
          TextFile.cpp
  LINK LLVMSupport)
