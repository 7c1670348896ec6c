#pragma once

#include "lib/emulator/machine/Ordering.h"
#include "lib/emulator/machine/Warp.h"

#include <deque>

namespace ridge::emulator {

/// An mbarrier. A phase ends when its arrivals and its expected bytes have all come. Copies that
/// signal it stay in flight until a thread waits for the phase that they end.
class Mbarrier {
public:
  /// An asynchronous operation that signals the barrier when it completes.
  struct Signal {
    int64_t arrivals = 0, bytes = 0;
    /// Completes the operation on behalf of an agent.
    llvm::unique_function<void(unsigned)> complete;
    /// If set, tells whether a wait on another mbarrier has shown the operation to be over.
    llvm::unique_function<bool() const> isOver;
  };

  Mbarrier(Ordering &ordering, int64_t numArrivals)
      : ordering(ordering), agent(ordering.addAgent()), expectedArrivals(numArrivals),
        pendingArrivals(numArrivals) {}

  /// How many phases have ended.
  uint64_t phase() const { return numPhases; }
  unsigned getAgent() const { return agent; }
  bool hasSignalsInFlight() const {
    return !llvm::all_of(signals, [](const Signal &one) { return one.isOver && one.isOver(); });
  }

  /// Raises the bytes that this phase waits for, or with a negative count lowers them.
  void expectBytes(int64_t bytes);
  void expectArrival() { ++pendingArrivals; }
  /// Returns the phase that the arrival belongs to. With `drops`, later phases expect fewer.
  uint64_t arrive(Warp &warp, unsigned lane, int64_t count, int64_t expectedBytes, bool drops);
  /// Orders the end of this phase after what a lane has done so far.
  void follow(Warp &warp, unsigned lane) { ordering.release(warp.id, laneBit(lane), arriving); }
  /// For a signal to pass on more than the end of its own agent's accesses.
  void publish(const Knowledge &known) { arriving.join(known); }
  void publishAgent(unsigned other) { ordering.releaseAgent(other, arriving); }
  void attach(Signal signal) { signals.push_back(std::move(signal)); }

  /// Completes the fewest signals that end the current phase, if any do.
  void settle();
  /// Orders the lanes after the latest phase that has ended.
  void acquire(Warp &warp, LaneMask lanes) { ordering.acquire(warp.id, lanes, completed); }

private:
  void endPhaseIfDue();

  Ordering &ordering;
  unsigned agent;
  int64_t expectedArrivals, pendingArrivals, pendingBytes = 0;
  uint64_t numPhases = 0;
  std::deque<Signal> signals;
  Knowledge arriving, completed;
};

} // namespace ridge::emulator
