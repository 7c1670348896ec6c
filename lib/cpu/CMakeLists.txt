ridge_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
ridge_tablegen(ir/Ops.td ir/Dialect.h.inc -gen-dialect-decls -dialect=rcpu)
ridge_tablegen(ir/Ops.td ir/Dialect.cpp.inc -gen-dialect-defs -dialect=rcpu)
ridge_tablegen(ir/Ops.td ir/Ops.h.inc -gen-op-decls)
ridge_tablegen(ir/Ops.td ir/Ops.cpp.inc -gen-op-defs)

ridge_library(RidgeCpu MLIR
  SOURCES
    Backend.cpp
    CodeGen.cpp
    Machine.cpp
    dots/DirectOutput.cpp
    dots/Dot.cpp
    dots/DotOperands.cpp
    dots/Fields.cpp
    dots/InnerProducts.cpp
    dots/KeptOperand.cpp
    dots/MicroKernel.cpp
    dots/OperandReader.cpp
    dots/RowPrefetcher.cpp
    dots/RowUpdates.cpp
    dots/Scaling.cpp
    dots/ThinDot.cpp
    dots/ThinEmitter.cpp
    dots/TilePrefetcher.cpp
    ir/Ops.cpp
    lowering/Aliasing.cpp
    lowering/Arena.cpp
    lowering/Atomics.cpp
    lowering/ConvertToLLVM.cpp
    lowering/Debugging.cpp
    lowering/Elementwise.cpp
    lowering/ExpandArithmetic.cpp
    lowering/GlobalAccess.cpp
    lowering/Histogram.cpp
    lowering/InlineMath.cpp
    lowering/IterationPoint.cpp
    lowering/LaneAccess.cpp
    lowering/LanePattern.cpp
    lowering/Lines.cpp
    lowering/LowerTiles.cpp
    lowering/Neighbours.cpp
    lowering/Nest.cpp
    lowering/NonTemporalStores.cpp
    lowering/Owners.cpp
    lowering/PrefetchDistance.cpp
    lowering/PrivateCopies.cpp
    lowering/ProgramEmitter.cpp
    lowering/Rearrange.cpp
    lowering/Reduction.cpp
    lowering/RunCutter.cpp
    lowering/RunTable.cpp
    lowering/Scan.cpp
    lowering/SoftHalf.cpp
    lowering/UniformDivision.cpp
    lowering/VectorBuilder.cpp
    lowering/VectorMath.cpp
    lowering/Window.cpp
    lowering/Writes.cpp
    planning/ArenaPlan.cpp
    planning/CopyPlan.cpp
    planning/DotBlocking.cpp
    planning/FastPathPlan.cpp
    planning/FusionPlan.cpp
    planning/KernelPlan.cpp
    planning/NestSchedule.cpp
    planning/PackedWords.cpp
    planning/PaddingPlan.cpp
    planning/PrefetchPlan.cpp
    planning/PrintPlan.cpp
    planning/RunLength.cpp
  planning/TileExpression.cpp
    planning/TileFormat.cpp
    planning/WholeNumbers.cpp
    runtime/CpuDevice.cpp
    runtime/LinkedObject.cpp
    runtime/Traits.cpp
    transforms/Accumulation.cpp
    transforms/DelayStores.cpp
    transforms/ExposePadding.cpp
    transforms/FlattenPairs.cpp
    transforms/GridOrder.cpp
    transforms/HoistBounds.cpp
    transforms/HoistInvariants.cpp
    transforms/JoinPrograms.cpp
    transforms/MergeReductions.cpp
    transforms/MergeSteps.cpp
    transforms/OrientAccesses.cpp
    transforms/ParallelAxis.cpp
    transforms/RaiseIdioms.cpp
    transforms/Simplify.cpp
    transforms/UnrollAccumulations.cpp
    transforms/WidenAccumulators.cpp
  transforms/WidenOperands.cpp
  LINK RidgeRuntime RidgeTransforms MLIRArithToLLVM MLIRBuiltinToLLVMIRTranslation
       MLIRControlFlowToLLVM MLIRLLVMToLLVMIRTranslation MLIRMathToLLVM MLIRSCFToControlFlow
       MLIRTargetLLVMIRExport)
