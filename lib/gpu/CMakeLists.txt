ridge_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Gpu)

if(RIDGE_LIBDEVICE)
  set(libdevice "${RIDGE_LIBDEVICE}")
endif()
if(RIDGE_PTXAS)
  set(ptxas "${RIDGE_PTXAS}")
endif()
configure_file(Toolkit.h.in "${PROJECT_BINARY_DIR}/generated/lib/gpu/Toolkit.h" @ONLY)

ridge_library(RidgeGpu MLIR
  SOURCES Assembler.cpp Backend.cpp CodeGen.cpp Configure.cpp
          lowering/Arithmetic.cpp lowering/Collectives.cpp lowering/ControlFlow.cpp
          lowering/Debugging.cpp lowering/Dots.cpp lowering/GlobalMemory.cpp lowering/GlobalTile.cpp
          lowering/GroupMma.cpp lowering/InlineAssembly.cpp lowering/KernelLowering.cpp
          lowering/Math.cpp lowering/Registers.cpp lowering/Shapes.cpp lowering/SharedMemory.cpp
          lowering/ThreadBuilder.cpp
          planning/AllocateShared.cpp planning/AssignLayouts.cpp planning/Coalescing.cpp
          planning/DotPlan.cpp planning/Exchange.cpp planning/InsertBarriers.cpp
          planning/LayoutSolver.cpp planning/Liveness.cpp planning/PipelineLoops.cpp
          planning/RunAhead.cpp planning/StageDots.cpp planning/Staging.cpp planning/Streams.cpp
  LINK RidgeGpuDialect RidgeTransforms MLIRBuiltinToLLVMIRTranslation MLIRLLVMIRTransforms
       MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation RidgeStaticLLVM)
