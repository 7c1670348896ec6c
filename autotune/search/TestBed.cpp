#include "autotune/search/TestBed.h"

#include "lib/runtime/Interrupt.h"

#include "llvm/Support/FormatVariadic.h"

#include <csignal>
#include <cstring>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ridge::search {

TestBed::~TestBed() {
  try {
    restore();
  } catch (const Error &) {
    // Only reached while another error, the cause of this one, is on its way out.
  }
}

void TestBed::restore(SavedBuffer &buffer) {
  if (std::exchange(buffer.isChanged, false))
    device.write(buffer.address, buffer.original->data(), buffer.original->size());
}

void TestBed::restore() {
  for (SavedBuffer &buffer : saved)
    restore(buffer);
}

void TestBed::save(const Trial &trial) {
  for (auto [argument, parameter] :
       llvm::zip_equal(getCall(trial).arguments, trial.traits->parameters)) {
    size_t bytes = argument.end - argument.begin;
    if (!parameter.isWritten || llvm::any_of(saved, [&](const SavedBuffer &buffer) {
          return buffer.address == argument.begin && buffer.original->size() == bytes;
        }))
      continue;
    // It may overlap one that is already changed.
    restore();
    auto original = std::make_unique<HostBuffer>(bytes);
    device.read(argument.begin, original->data(), bytes);
    saved.push_back({argument.begin, std::move(original)});
  }
}

void TestBed::runBetweenHooks(const Trial &trial, Reset reset, llvm::function_ref<void()> action) {
  save(trial);
  for (SavedBuffer &buffer : saved) {
    bool isInput = false;
    for (auto [argument, isRead] : llvm::zip_equal(getCall(trial).arguments, trial.traits->isRead))
      isInput |= isRead && argument.begin < buffer.address + buffer.original->size() &&
                 buffer.address < argument.end;
    if (isInput || reset == Reset::Everything)
      restore(buffer);
    buffer.isChanged = true;
  }
  if (job.hooks.beforeLaunch)
    job.hooks.beforeLaunch(trial.candidate);
  action();
  if (job.hooks.afterLaunch)
    job.hooks.afterLaunch(trial.candidate);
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

/// A stray access in CPU code would end this process, so the first launch is made in a child.
void TestBed::probeForCrash(const Trial &trial) {
  static constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  if (device.target().kind != Target::Kind::Cpu)
    return;
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    // A kernel that never ends must not outlive the tuning.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
      _exit(0);
    rlimit noCoreDump = {};
    setrlimit(RLIMIT_CORE, &noCoreDump);
    for (int signal : kFatalSignals)
      std::signal(signal, SIG_DFL);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    try {
      trial.executable->launch(getCall(trial).toLaunch());
    } catch (...) {
      // The parent meets the same exception in its own launch.
    }
    _exit(0);
  }

  // Without a child, or without its status, the launch goes ahead unprobed.
  int status = child > 0 ? waitForChild(child) : 0;
  throwIfStopped();
  if (WIFSIGNALED(status) && llvm::is_contained(kFatalSignals, WTERMSIG(status)))
    throw KernelFault(llvm::formatv("the kernel crashes ({0}); on a small problem, the reference "
                                    "interpreter finds the line",
                                    strsignal(WTERMSIG(status)))
                          .str());
}

std::vector<Output> TestBed::readOutputs(const Trial &trial) {
  std::vector<Output> outputs;
  for (auto [argument, parameter] :
       llvm::zip_equal(getCall(trial).arguments, trial.traits->parameters)) {
    if (!parameter.isWritten)
      continue;
    auto copy = std::make_shared<HostBuffer>(argument.end - argument.begin);
    device.read(argument.begin, copy->data(), copy->size());
    outputs.push_back({parameter.name, parameter.type, copy, {copy->data(), copy->size()}});
  }
  return outputs;
}

Tolerance TestBed::getTolerance(const Trial &trial) const {
  return {job.tolerance.relative.value_or(trial.traits->relativeTolerance), job.tolerance.absolute};
}

Check TestBed::check(const Trial &trial, double seconds) {
  const Call &call = getCall(trial);
  Check check;
  ReferenceRun reference;
  try {
    runBetweenHooks(trial, Reset::Everything, [&] {
      if (!job.hooks.checkOutput)
        reference = runReference(*job.kernel, call, *trial.traits, device, seconds);
      if (!reference.isWholeGrid)
        probeForCrash(trial);
    });
    // The buffers are reset again, since a child's writes to shared mappings stay.
    runBetweenHooks(trial, Reset::Everything, [&] {
      trial.executable->launch(call.toLaunch(job.stream));
      check.outputs = readOutputs(trial);
      if (job.hooks.checkOutput)
        check.failure = job.hooks.checkOutput(trial.candidate);
    });
  } catch (const KernelFault &fault) {
    return {fault.what()};
  }

  check.interpretedPrograms = reference.numPrograms;
  check.obstacle = reference.obstacle;
  if (job.hooks.checkOutput || !check.obstacle.empty())
    return check;
  std::string difference = findDifference(
      check.outputs, reference.outputs,
      reference.isWholeGrid ? Extent::Everything : Extent::WrittenParts, getTolerance(trial));
  if (!difference.empty())
    check.failure = "differs from the reference interpreter: " + difference;
  for (auto [output, expected] : llvm::zip_equal(check.outputs, reference.outputs))
    output.written = std::move(expected.written);
  return check;
}

double TestBed::time(const Trial &trial) {
  double seconds = 0;
  runBetweenHooks(trial, Reset::Inputs,
                  [&] { seconds = trial.executable->time(getCall(trial).toLaunch(job.stream)); });
  return seconds;
}

} // namespace ridge::search
