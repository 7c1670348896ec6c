ridge_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Gpu)

set_source_files_properties(nvidia/Toolkit.cpp PROPERTIES
  COMPILE_DEFINITIONS "RIDGE_BUILT_TOOLKIT=\"${RIDGE_TOOLKIT}\"")

ridge_library(RidgeGpu MLIR
  SOURCES Backend.cpp BlockSummary.cpp Configure.cpp ResourcePlanner.cpp
          planning/AddressSlice.cpp planning/AlignmentRemarks.cpp planning/AllocateShared.cpp
          planning/AssignLayouts.cpp planning/AsyncLoads.cpp planning/Coalescing.cpp
          planning/CopyDescriptors.cpp planning/DotInstructions.cpp planning/Exchange.cpp
          planning/HoistUpdates.cpp planning/InsertBarriers.cpp planning/LayoutSolver.cpp
          planning/Liveness.cpp planning/PipelineLoops.cpp
          planning/OverlapDots.cpp planning/RotateLoop.cpp planning/SkipMasks.cpp
          planning/DotMotion.cpp planning/IndexCopies.cpp planning/ShrinkLoads.cpp
          planning/Widening.cpp
          planning/SeparateEdges.cpp planning/SharedBuffers.cpp planning/StageDots.cpp
          planning/AllocateTensorMemory.cpp planning/ChooseBlockScales.cpp planning/Issuer.cpp
          planning/UseTensorMemory.cpp
          planning/TmaBox.cpp planning/TmaLoader.cpp
          planning/AllocateRegisters.cpp planning/ChooseSpecialisation.cpp planning/KernelSlice.cpp
          planning/FlattenLoops.cpp planning/LoopCarried.cpp planning/Producer.cpp planning/SpecialiseWarps.cpp
          planning/TakeTurns.cpp planning/TmaStores.cpp nvidia/Roles.cpp
          planning/Halves.cpp planning/MulticastLoads.cpp planning/SplitPrograms.cpp
          nvidia/Clusters.cpp nvidia/MapPool.cpp nvidia/Pairs.cpp
          lowering/Arithmetic.cpp lowering/Collectives.cpp lowering/ControlFlow.cpp
          lowering/ConvertLayout.cpp lowering/FmaDots.cpp lowering/GlobalMemory.cpp
          lowering/GlobalTile.cpp lowering/KernelLowering.cpp lowering/Preconditions.cpp
          lowering/Registers.cpp lowering/Shapes.cpp lowering/SharedMemory.cpp
          lowering/ThreadBuilder.cpp lowering/PackedIntegers.cpp
          nvidia/Assembler.cpp nvidia/Atomics.cpp nvidia/CodeGen.cpp nvidia/Debugging.cpp
          nvidia/FallbackCopies.cpp nvidia/Float8.cpp nvidia/GlobalAccesses.cpp
          nvidia/InlineAssembly.cpp nvidia/LowerToNVVM.cpp nvidia/Math.cpp
          nvidia/MemoryInstruction.cpp nvidia/Mma.cpp nvidia/NvidiaLowering.cpp
          nvidia/RegisterCap.cpp nvidia/RegisterPressure.cpp nvidia/TensorMaps.cpp nvidia/Tma.cpp
          nvidia/Panels.cpp nvidia/Tcgen05.cpp nvidia/Toolkit.cpp nvidia/Wgmma.cpp
  LINK RidgeGpuDialect RidgeTransforms MLIRArithToLLVM MLIRMathToLLVM
       MLIRBuiltinToLLVMIRTranslation MLIRLLVMIRTransforms
       MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation RidgeStaticLLVM)
