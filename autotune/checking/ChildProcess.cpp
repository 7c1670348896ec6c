#include "autotune/checking/ChildProcess.h"

#include "lib/runtime/HostBuffer.h"
#include "lib/runtime/Interrupt.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <csignal>
#include <cstring>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ridge::tuner {

static constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

namespace {

/// What the child leaves in the memory that it shares with its parent.
struct Reply {
  std::optional<double> result;
  std::array<char, 1 << 15> fault = {};
  uint64_t crashAddress = 0;
};

} // namespace

/// Set only in the child.
static Reply *childsReply = nullptr;

/// The handler is reset on entry, so the access is then repeated and ends the process.
static void noteCrash(int, siginfo_t *crash, void *) {
  childsReply->crashAddress = reinterpret_cast<uint64_t>(crash->si_addr);
}

/// A write to a shared mapping would reach the parent, or a file. Returns whether all but `reply`'s
/// are now read-only.
static bool protectSharedMappings(const Reply &reply) {
  std::vector<HostMapping> mappings = listHostMappings();
  return !mappings.empty() && llvm::all_of(mappings, [&](HostMapping mapping) {
    auto *start = reinterpret_cast<void *>(mapping.place.begin);
    return !mapping.isWritable || !mapping.isShared || start == &reply ||
           mprotect(start, mapping.place.size(), PROT_READ) == 0;
  });
}

[[noreturn]] static void serve(llvm::function_ref<double()> launch, Reply &reply, pid_t parent) {
  // A kernel that never ends must not outlive the tuning.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent)
    _exit(0);
  rlimit noCoreDump = {};
  setrlimit(RLIMIT_CORE, &noCoreDump);
  for (int signal : kFatalSignals)
    std::signal(signal, SIG_DFL);
  childsReply = &reply;
  struct sigaction onCrash = {};
  onCrash.sa_sigaction = noteCrash;
  onCrash.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &onCrash, nullptr);
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  try {
    if (protectSharedMappings(reply))
      reply.result = launch();
  } catch (const KernelFault &fault) {
    std::strncpy(reply.fault.data(), fault.serialise().c_str(), reply.fault.size() - 1);
  } catch (...) {
    // Nothing may unwind into the copy of the parent's stack.
  }
  _exit(0);
}

/// Returns its status, or 0 if that is not to be had. A request to stop kills it.
static int waitForChild(pid_t child) {
  static constexpr int kPollMilliseconds = 10;
  // It ends a wait early. On a kernel too old to give one, each wait runs its length.
  pollfd end{.fd = static_cast<int>(syscall(SYS_pidfd_open, child, 0)), .events = POLLIN};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (getStopFlag())
      kill(child, SIGKILL);
    poll(&end, 1, kPollMilliseconds);
  }
  if (end.fd >= 0)
    close(end.fd);
  return status;
}

ChildResult runInChild(llvm::function_ref<double()> launch) {
  void *memory =
      mmap(nullptr, sizeof(Reply), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return {};
  auto unmap = [](Reply *reply) { munmap(reply, sizeof(Reply)); };
  std::unique_ptr<Reply, decltype(unmap)> reply(new (memory) Reply);

  pid_t parent = getpid(), child = fork();
  if (child == 0)
    serve(launch, *reply, parent);
  int status = child > 0 ? waitForChild(child) : 0;
  throwIfStopped();
  if (WIFSIGNALED(status) && llvm::is_contained(kFatalSignals, WTERMSIG(status)))
    return {.fault = {.text = llvm::formatv(
                          "the kernel crashes ({0}); on a small problem, the reference "
                          "interpreter finds the line",
                          strsignal(WTERMSIG(status)))},
            .lacksMemory = isMapped(reply->crashAddress)};
  return {reply->result, Error::deserialise(reply->fault.data()).message()};
}

} // namespace ridge::tuner
