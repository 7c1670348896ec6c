#pragma once

#include "lib/emulator/machine/Reporter.h"

namespace ridge::emulator {

/// Tracks which registers of a warp a wgmma still owns.
///
/// Compilers copy accumulators between PTX registers while they are in flight and count on ptxas
/// to remove the copies. So a `mov` passes the ownership on, and only a real use is a fault.
class WgmmaRegisters {
public:
  void reset(Row numRows);

  /// Faults if an instruction other than a wgmma is about to touch such a register.
  void observe(const Instruction &instruction, Site site, const Reporter &reporter);
  /// Hands the registers to a wgmma. Faults if it needs a `wgmma.fence` that did not come.
  void issue(llvm::ArrayRef<Row> accumulators, llvm::ArrayRef<Row> inputs, Site site,
             const Reporter &reporter);

  void fence() { isFenced = true; }
  void commit();
  /// Retires all but the `numKept` latest groups.
  void wait(uint64_t numKept);

  /// Groups count from 1.
  uint64_t openGroup() const { return numCommitted + 1; }
  bool isInFlight(uint64_t group) const { return group > numRetired; }

private:
  struct Claim {
    /// 0 if an ordinary instruction wrote the register last.
    uint64_t group = 0;
    Pc pc = 0;
    bool isWritten = false;
  };

  std::vector<Claim> claims;
  uint64_t numCommitted = 0, numRetired = 0;
  /// Whether a fence came since the last commit.
  bool isFenced = false;
};

} // namespace ridge::emulator
