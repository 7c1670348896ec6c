// The state behind the stand-in driver: two GPUs that run kernels in the emulator.
//
// It is as strict as the driver's documentation allows. The host cannot touch GPU memory, work runs
// only when something waits for it, and every object belongs to the context that made it.

#pragma once

#include "lib/emulator/Launch.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <deque>
#include <functional>
#include <list>

struct CUctx_st {
  CUdevice device = 0;
  /// A primary context works only while somebody holds it.
  int numHolders = 0;
};

struct CUfunc_st {
  CUmodule module = nullptr;
  const ridge::emulator::Kernel *kernel = nullptr;
  int maxDynamicSharedBytes = 0;
};

struct CUmod_st {
  CUcontext context = nullptr;
  std::shared_ptr<ridge::emulator::Module> code;
  std::map<std::string, CUfunc_st> functions;
};

struct CUstream_st {
  CUcontext context = nullptr;
  /// Does not wait for the default stream, nor that for it.
  bool isNonBlocking = false;
};

struct CUevent_st {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  /// Has a value once the stream has reached the event.
  std::shared_ptr<std::optional<double>> seconds;
};

namespace ridge::standin {

/// How a call fails; each entry point turns it into its result.
struct Failure {
  CUresult result;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition)
    throw Failure{otherwise};
}

struct Card {
  const char *name;
  std::map<CUdevice_attribute, int> attributes;

  int computeCapability() const;
};

/// The machine's clock is a fiction, but one that tests can predict. It runs no faster than the
/// emulator, so that a program which repeats a launch until some time has passed soon stops.
inline constexpr double kSecondsPerInstruction = 4e-6, kClearSeconds = 100;
inline constexpr size_t kMemoryBytes = size_t{1} << 30, kGranuleBytes = 2 << 20;

class Machine {
public:
  Machine();

  const Card &card(CUdevice device) const;
  /// The calling thread's contexts, the current one last.
  static std::vector<CUcontext> &contextStack();
  /// Fails without a live current context, and ever after a kernel has faulted.
  CUcontext current() const;

  /// Fails unless `handle` is one of `objects` and belongs to the current context.
  template <typename Object>
  Object &own(std::list<Object> &objects, const Object *handle) const {
    auto found = llvm::find_if(objects, [&](const Object &object) { return &object == handle; });
    require(found != objects.end() && found->context == current(), CUDA_ERROR_INVALID_HANDLE);
    return *found;
  }
  template <typename Object>
  void destroy(std::list<Object> &objects, const Object *handle) {
    own(objects, handle);
    objects.remove_if([&](const Object &object) { return &object == handle; });
  }

  CUdeviceptr allocate(size_t bytes);
  void free(CUdeviceptr address);
  size_t numAllocations() const { return allocations.size() + reservations.size() + pieces.size(); }

  /// Virtual memory management: addresses, pieces of memory, and mappings from one to the other.
  CUdeviceptr reserve(size_t bytes);
  void unreserve(CUdeviceptr address, size_t bytes);
  CUmemGenericAllocationHandle createPiece(size_t bytes);
  void releasePiece(CUmemGenericAllocationHandle piece);
  void map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle piece);
  void unmap(CUdeviceptr address, size_t bytes);
  void grantAccess(CUdeviceptr address, size_t bytes);

  /// Fails unless the range lies in one allocation.
  void checkRange(CUdeviceptr address, size_t bytes) const;
  /// Runs `use` with the GPUs' memory within the host's reach.
  void withMemory(llvm::function_ref<void()> use);

  void enqueue(CUstream stream, std::function<void()> work);
  void enqueueKernel(CUstream stream, const CUfunc_st &function, emulator::LaunchConfig config);
  /// Runs the work that `stream` has to wait for, or with no value all work.
  void finish(std::optional<CUstream> stream);

  std::vector<Card> cards;
  bool isInitialised = false;
  double seconds = 0;
  /// The first of them are the GPUs' primary contexts.
  std::deque<CUctx_st> contexts;
  std::list<CUmod_st> modules;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;

private:
  struct Allocation {
    CUcontext context;
    size_t bytes;
    /// Null for mapped memory.
    std::unique_ptr<HostBuffer> pages;
  };
  struct Work {
    CUstream stream;
    std::function<void()> run;
  };

  void requireRoom(size_t bytes) const;
  void protectAll(int protection) const;

  std::map<CUdeviceptr, Allocation> allocations;
  /// The sizes of each, by address. A piece is a file in memory, and its handle the descriptor.
  std::map<uint64_t, size_t> reservations, mappings, pieces;
  std::vector<Work> queue;
  CUresult stickyError = CUDA_SUCCESS;
};

} // namespace ridge::standin

// For tests, beyond the driver's own interface.
#pragma GCC visibility push(default)
/// How many allocations, modules and events exist.
extern "C" size_t standInCountObjects();
extern "C" size_t standInCountCooperativeLaunches();
/// The size of the clusters of the latest launch that gave one.
extern "C" size_t standInGetClusterBlocks();
/// A context that is not a primary one. `cuCtxCreate` has a new signature in every other Toolkit.
extern "C" CUcontext standInCreateContext(CUdevice device);
#pragma GCC visibility pop
