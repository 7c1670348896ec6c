#include "autotune/device/HostTopology.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Host.h"

#include <fstream>
#include <set>

#include <sched.h>

namespace ridge::autotune {

static std::string readCpuFile(int cpu, const std::string &path) {
  std::ifstream file(llvm::formatv("/sys/devices/system/cpu/cpu{0}/{1}", cpu, path).str());
  std::string line;
  std::getline(file, line);
  return line;
}

static std::string getProduct() {
  std::string architecture = llvm::sys::getHostCPUName().str();
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);)
    if (line.starts_with("model name"))
      return llvm::StringRef(line).split(':').second.trim().str() + " (" + architecture + ")";
  return architecture;
}

static std::vector<int> getAllowedCpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed))
      cpus.push_back(cpu);
  return cpus;
}

void bindThread(int index, int count) {
  std::vector<int> cpus = getAllowedCpus();
  if (std::ssize(cpus) != count)
    return;
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(cpus[index], &own);
  sched_setaffinity(0, sizeof own, &own);
}

static std::vector<HostTopology::Cache> getCaches() {
  std::vector<int> cpus = getAllowedCpus();
  std::string core = readCpuFile(cpus.front(), "topology/thread_siblings_list");
  std::vector<HostTopology::Cache> caches;
  for (int index = 0;; ++index) {
    auto read = [&](int cpu, const char *name) {
      return readCpuFile(cpu, llvm::formatv("cache/index{0}/{1}", index, name));
    };
    HostTopology::Cache cache;
    int64_t kibibytes = 0;
    if (!llvm::to_integer(read(cpus.front(), "level"), cache.level) ||
        !llvm::to_integer(llvm::StringRef(read(cpus.front(), "size")).rtrim('K'), kibibytes))
      return caches;
    if (read(cpus.front(), "type") == "Instruction" || kibibytes == 0)
      continue;

    std::set<std::string> sharers;
    for (int cpu : cpus)
      sharers.insert(read(cpu, "shared_cpu_list"));
    cache.bytes = kibibytes << 10;
    cache.copies = sharers.size();
    cache.isPrivate = read(cpus.front(), "shared_cpu_list") == core;
    caches.push_back(cache);
  }
}

HostTopology getHostTopology() {
  HostTopology host = {getProduct(), getCaches()};
  if (host.caches.empty()) {
    int cores = getAllowedCpus().size();
    host.caches = {{1, 32 << 10, cores, true}, {2, 1 << 20, cores, true}, {3, 32 << 20, 1, false}};
  }
  return host;
}

} // namespace ridge::autotune
