// The ops with which the blocks of a cluster share their loads and their dots. Ops.td includes this
// file.

def Gpu_ClusterJoinOp : Gpu_Op<"cluster_join", [
    MemoryEffects<[MemRead, MemWrite]>, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Sets up a program's mailbox, and waits until its whole cluster has";
  let description = [{
    A launch may make clusters of up to `size` programs along `axis` of the grid. In a role that ends
    with `rgpu.cluster_leave`, each `rgpu.tma_load` then sends the coordinates of its tiles to the
    mailboxes of the other programs, and waits for theirs. Of the programs that want the same tile
    in the same stage, the first copies it for all. A load has at most `tiles` memdescs.

    ```mlir
    rgpu.cluster_join 2 along 0 through %mailbox for 2
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntPowerOf2, IntMinValue<2>, IntMaxValue<8>]>:$size,
                       ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<2>]>:$axis,
                       Gpu_BufferType:$mailbox, ConfinedAttr<I32Attr, [IntPositive]>:$tiles);
  let assemblyFormat = "$size `along` $axis `through` $mailbox `for` $tiles attr-dict";
  let extraClassDeclaration = [{
    /// Each half of a mailbox has an mbarrier, and an entry for each program and tile.
    static constexpr int64_t kEntryBytes = 16;
    static int64_t getMailboxBytes(int64_t size, int64_t tiles) {
      return 2 * (1 + size * tiles) * kEntryBytes;
    }
  }];
}

def Gpu_ClusterLeaveOp : Gpu_Op<"cluster_leave", [
    MemoryEffects<[MemRead, MemWrite]>, HasParent<"RoleOp">]> {
  let summary = "Tells the cluster that this program wants no more tiles";
  let description = [{
    It waits for the last messages of the others, so none of them reaches a program that has ended.
  }];
  let arguments = (ins Gpu_BufferType:$mailbox);
  let assemblyFormat = "$mailbox attr-dict";
}

def Gpu_PairJoinOp : Gpu_Op<"pair_join", [
    MemoryEffects<[MemRead, MemWrite]>, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Sets up the mbarriers at which a pair of blocks meets, and waits until both have";
  let description = [{
    The two blocks must run the same `rgpu.tcgen05_mma` in the same order and on the same stages, each
    with half of the columns of the rhs. Each dot then multiplies a block's own lhs by both halves.

    ```mlir
    rgpu.pair_join %mbarriers
    ```
  }];
  let arguments = (ins Gpu_BufferType:$mbarriers);
  let assemblyFormat = "$mbarriers attr-dict";
  let extraClassDeclaration = [{
    /// The consumers and the issuer have a ring each, and the last is for the end of the kernel.
    static constexpr int kRingLength = 4, kNumMbarriers = 2 * kRingLength + 1;
  }];
}
