#include "test/driver/StandInMachine.h"

#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

namespace ridge::standin {

int Card::computeCapability() const {
  return 10 * attributes.at(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attributes.at(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/// The small L2 cache keeps the clearing before each timed launch quick.
static Card makeCard(const char *name, int major, int numSms) {
  int maxSharedBytes = emulator::maxSharedBytes(10 * major);
  return {name,
          {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, major},
           {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
           {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, numSms},
           {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'410'000},
           {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'593'000},
           {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
           {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
           {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, maxSharedBytes + 1024},
           {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, maxSharedBytes},
           {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
           {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
           {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
           {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
           {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
           {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535}}};
}

Machine::Machine()
    : cards{makeCard("Stand-in sm_80", 8, 108), std::getenv("STAND_IN_HAS_BLACKWELL")
                                                    ? makeCard("Stand-in sm_100", 10, 148)
                                                    : makeCard("Stand-in sm_90", 9, 132)},
      contexts{{0}, {1}} {}

const Card &Machine::card(CUdevice device) const {
  require(static_cast<size_t>(device) < cards.size(), CUDA_ERROR_INVALID_DEVICE);
  return cards[device];
}

std::vector<CUcontext> &Machine::contextStack() {
  // Never destroyed, since static destructors may call the driver.
  static auto &stacks = *new std::deque<std::vector<CUcontext>>;
  thread_local auto &stack = stacks.emplace_back();
  return stack;
}

CUcontext Machine::current() const {
  require(stickyError == CUDA_SUCCESS, stickyError);
  require(!contextStack().empty(), CUDA_ERROR_INVALID_CONTEXT);
  require(contextStack().back()->numHolders > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return contextStack().back();
}

void Machine::requireRoom(size_t bytes) const {
  require(bytes > 0);
  size_t used = llvm::sum_of(llvm::make_second_range(pieces), size_t{0});
  for (const auto &[address, allocation] : allocations)
    used += allocation.pages ? allocation.bytes : 0;
  const char *limit = std::getenv("STAND_IN_MEMORY_MIB");
  require(bytes <= (limit ? std::stoull(limit) << 20 : kMemoryBytes) - used,
          CUDA_ERROR_OUT_OF_MEMORY);
}

CUdeviceptr Machine::allocate(size_t bytes) {
  requireRoom(bytes);
  auto pages = std::make_unique<HostBuffer>(llvm::alignTo(bytes, sysconf(_SC_PAGESIZE)));
  // The driver promises nothing about new memory.
  std::fill_n(pages->data(), bytes, std::byte{0xCD});
  CUdeviceptr address = pages->address();
  allocations.emplace(address, Allocation{current(), bytes, std::move(pages)});
  protectAll(PROT_NONE);
  return address;
}

void Machine::free(CUdeviceptr address) {
  finish(std::nullopt);
  require(allocations.erase(address));
}

static void *mapNothing(CUdeviceptr address, size_t bytes) {
  return mmap(reinterpret_cast<void *>(address), bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

static bool has(const std::map<uint64_t, size_t> &sizes, uint64_t key, size_t bytes) {
  return sizes.contains(key) && sizes.at(key) == bytes;
}

CUdeviceptr Machine::reserve(size_t bytes) {
  require(bytes > 0 && bytes % kGranuleBytes == 0);
  void *start = mapNothing(0, bytes);
  require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return reservations.emplace(reinterpret_cast<CUdeviceptr>(start), bytes).first->first;
}

void Machine::unreserve(CUdeviceptr address, size_t bytes) {
  require(has(reservations, address, bytes) &&
          mappings.lower_bound(address) == mappings.lower_bound(address + bytes));
  reservations.erase(address);
  munmap(reinterpret_cast<void *>(address), bytes);
}

CUmemGenericAllocationHandle Machine::createPiece(size_t bytes) {
  require(bytes % kGranuleBytes == 0);
  requireRoom(bytes);
  int file = memfd_create("gpu-memory", MFD_CLOEXEC);
  require(file >= 0 && ftruncate(file, bytes) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  return pieces.emplace(file, bytes).first->first;
}

void Machine::releasePiece(CUmemGenericAllocationHandle piece) {
  require(pieces.erase(piece));
  close(piece);
}

void Machine::map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle piece) {
  auto after = reservations.upper_bound(address);
  require(after != reservations.begin() && has(pieces, piece, bytes));
  auto [begin, size] = *std::prev(after);
  require(address + bytes <= begin + size && (address - begin) % kGranuleBytes == 0);
  if (auto next = mappings.lower_bound(address + bytes); next != mappings.begin())
    require(std::prev(next)->first + std::prev(next)->second <= address);
  require(mmap(reinterpret_cast<void *>(address), bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, piece,
               0) != MAP_FAILED,
          CUDA_ERROR_OUT_OF_MEMORY);
  mappings.emplace(address, bytes);
}

void Machine::unmap(CUdeviceptr address, size_t bytes) {
  require(has(mappings, address, bytes));
  mappings.erase(address);
  std::erase_if(allocations, [&](const auto &entry) {
    return entry.first <= address && address < entry.first + entry.second.bytes;
  });
  mapNothing(address, bytes);
}

void Machine::grantAccess(CUdeviceptr address, size_t bytes) {
  for (CUdeviceptr at = address; at != address + bytes; at += mappings.at(at))
    require(mappings.contains(at));
  allocations.emplace(address, Allocation{current(), bytes});
}

void Machine::checkRange(CUdeviceptr address, size_t bytes) const {
  auto after = allocations.upper_bound(address);
  require(after != allocations.begin());
  const auto &[begin, allocation] = *std::prev(after);
  require(address + bytes <= begin + allocation.bytes);
}

void Machine::protectAll(int protection) const {
  for (const auto &[address, allocation] : allocations)
    mprotect(reinterpret_cast<void *>(address), allocation.bytes, protection);
}

void Machine::withMemory(llvm::function_ref<void()> use) {
  protectAll(PROT_READ | PROT_WRITE);
  use();
  protectAll(PROT_NONE);
}

void Machine::enqueue(CUstream stream, std::function<void()> work) {
  current();
  if (stream)
    own(streams, stream);
  queue.push_back({stream, std::move(work)});
}

void Machine::enqueueKernel(CUstream stream, const CUfunc_st &function,
                            emulator::LaunchConfig config) {
  for (const auto &[address, allocation] : allocations)
    if (allocation.context->device == current()->device)
      config.otherSpans.push_back({"an allocation", address, address + allocation.bytes, address});
  enqueue(stream, [this, code = function.module->code, entry = function.kernel->syntax->name,
                   config = std::move(config)] {
    try {
      emulator::Counters counters = emulator::launch(*code, entry, config).total;
      seconds += counters.instructions * kSecondsPerInstruction;
    } catch (const Error &error) {
      llvm::errs() << "stand-in driver: " << error.what() << "\n";
      llvm::StringRef report = error.what();
      bool isTrap = report.contains("the kernel trapped") || report.contains("[trap,");
      stickyError = isTrap ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ILLEGAL_ADDRESS;
    }
  });
}

void Machine::finish(std::optional<CUstream> stream) {
  auto isBlocking = [](CUstream other) { return !other || !other->isNonBlocking; };
  withMemory([&] {
    std::erase_if(queue, [&](const Work &work) {
      bool isDue =
          !stream || work.stream == *stream || (isBlocking(work.stream) && isBlocking(*stream));
      if (isDue && stickyError == CUDA_SUCCESS)
        work.run();
      return isDue;
    });
  });
  current();
}

} // namespace ridge::standin
