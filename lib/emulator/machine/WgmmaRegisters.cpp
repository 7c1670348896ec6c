#include "lib/emulator/machine/WgmmaRegisters.h"

#include "llvm/ADT/STLExtras.h"

namespace ridge::emulator {

[[noreturn]] static void reportEarlyUse(llvm::StringRef use, Pc wgmma, Site site,
                                        const Reporter &reporter) {
  reporter.fault(site, use + " before the wgmma.wait_group that covers it",
                 Note{wgmma, "still in flight: issued here"});
}

void WgmmaRegisters::reset(Row numRows) {
  claims.assign(numRows, {});
  numCommitted = numRetired = 0;
  isFenced = false;
}

void WgmmaRegisters::observe(const Instruction &instruction, Site site, const Reporter &reporter) {
  if (instruction.flow == Flow::Wgmma)
    return;
  bool isMove = instruction.flow == Flow::Move;
  Claim passedOn;
  for (Row source : instruction.sources) {
    const Claim &claim = claims[source];
    if (claim.isWritten && isMove && claim.group > passedOn.group)
      passedOn = claim;
    if (claim.isWritten && !isMove && isInFlight(claim.group))
      reportEarlyUse("use of a wgmma's result", claim.pc, site, reporter);
  }
  for (Row result : instruction.results) {
    if (!isMove && isInFlight(claims[result].group))
      reportEarlyUse("write to a wgmma's register", claims[result].pc, site, reporter);
    claims[result] = passedOn;
  }
}

void WgmmaRegisters::issue(llvm::ArrayRef<Row> accumulators, llvm::ArrayRef<Row> inputs, Site site,
                           const Reporter &reporter) {
  for (Row input : inputs)
    if (claims[input].isWritten && isInFlight(claims[input].group))
      reportEarlyUse("use of a wgmma's result", claims[input].pc, site, reporter);

  auto isOrdinary = [&](Row row) { return claims[row].group == 0; };
  if (!isFenced && (llvm::any_of(accumulators, isOrdinary) || llvm::any_of(inputs, isOrdinary)))
    reporter.fault(site, "missing wgmma.fence: other instructions wrote this wgmma's registers");

  for (Row input : inputs)
    claims[input] = {openGroup(), site.pc, false};
  for (Row accumulator : accumulators)
    claims[accumulator] = {openGroup(), site.pc, true};
}

void WgmmaRegisters::commit() {
  ++numCommitted;
  isFenced = false;
}

void WgmmaRegisters::wait(uint64_t numKept) {
  numRetired = std::max(numRetired, numCommitted - std::min(numKept, numCommitted));
}

} // namespace ridge::emulator
