#include "lib/reference/Scheduler.h"

#include "lib/runtime/Interrupt.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace ridge::reference {

static constexpr size_t kMaxRunningPrograms = 1024;

namespace {

/// A program that is set aside needs its stack, so it keeps its thread, and a new thread takes the
/// next programs. The threads take turns: the first in `turns` runs, and holds the mutex.
class Scheduler {
public:
  Scheduler(mlir::func::FuncOp kernel, const Launch &launch, const GridObserver &observer)
      : kernel(kernel), launch(launch), observer(observer) {}

  void run() {
    turns.push_back(&bells.emplace_back());
    work(bells.front());
    {
      std::unique_lock lock(mutex);
      bells.front().wait(lock, [&] { return turns.empty(); });
    }
    for (std::thread &thread : threads)
      thread.join();
    if (failure)
      std::rethrow_exception(failure);
  }

private:
  using Bell = std::condition_variable;

  bool hasProgramsLeft() const { return next < launch.grid.numPrograms() && !failure; }

  void work(Bell &bell) {
    StopScope scope(&stopFlag);
    std::unique_lock lock(mutex);
    bell.wait(lock, [&] { return turns.front() == &bell; });
    try {
      while (hasProgramsLeft()) {
        if (observer.onStart)
          observer.onStart(next);
        numWaits = 0;
        runProgram(
            kernel, launch, next++, observer.onAccess,
            [&](bool isStuck) { wait(isStuck, bell, lock); }, observer.monitor);
        numStuck = 0;
      }
    } catch (...) {
      failure = std::current_exception();
    }
    turns.pop_front();
    (turns.empty() ? bells.front() : *turns.front()).notify_one();
  }

  void wait(bool isStuck, Bell &bell, std::unique_lock<std::mutex> &lock) {
    numStuck = isStuck ? numStuck + 1 : 0;
    bool canStart = hasProgramsLeft() && turns.size() < kMaxRunningPrograms;
    if (!canStart && numStuck >= turns.size() && observer.onDeadlock)
      observer.onDeadlock();
    if (canStart && ++numWaits >= turns.size()) {
      Bell &newcomer = bells.emplace_back();
      threads.emplace_back([this, &newcomer] { work(newcomer); });
      turns.insert(turns.begin() + 1, &newcomer);
      numStuck = 0;
    }
    turns.pop_front();
    turns.push_back(&bell);
    turns.front()->notify_one();
    bell.wait(lock, [&] { return turns.front() == &bell; });
    if (failure)
      std::rethrow_exception(failure);
  }

  mlir::func::FuncOp kernel;
  const Launch &launch;
  const GridObserver &observer;
  const StopFlag &stopFlag = getStopFlag();

  std::mutex mutex;
  /// One for each thread, the caller's first.
  std::deque<Bell> bells;
  std::deque<Bell *> turns;
  std::vector<std::thread> threads;
  int64_t next = 0;
  /// The waits since a program last started, and how many of the latest were stuck.
  size_t numWaits = 0, numStuck = 0;
  std::exception_ptr failure;
};

} // namespace

void runGrid(mlir::func::FuncOp kernel, const Launch &launch, const GridObserver &observer) {
  Scheduler(kernel, launch, observer).run();
}

} // namespace ridge::reference
