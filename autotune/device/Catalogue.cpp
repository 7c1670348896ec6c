#include "autotune/device/Catalogue.h"

#include "autotune/device/CpuCalibration.h"
#include "autotune/device/DeviceFile.h"
#include "autotune/device/GpuCalibration.h"
#include "autotune/device/GpuQuery.h"
#include "lib/compiler/Devices.h"
#include "lib/core/Error.h"
#include "lib/core/TextFile.h"
#include "lib/runtime/CacheFolder.h"
#include "lib/runtime/FileLock.h"
#include "lib/runtime/Interrupt.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <thread>
#include <unistd.h>

namespace ridge::autotune {

/// Raised whenever the probes change, so that older results are measured again.
static constexpr int kCalibrationVersion = 5;

/// How long to wait for another process's calibration, and how often to look at another thread's.
static constexpr std::chrono::seconds kPatience{60};
static constexpr std::chrono::milliseconds kRetryInterval{5};

namespace {

/// Held by one thread of a process at a time. Unlike a mutex, the wait can be interrupted, and a
/// child that is forked while it is held finds it free.
class ThreadTurn {
public:
  ThreadTurn() {
    while (owner.exchange(getpid()) == getpid()) {
      throwIfStopped();
      std::this_thread::sleep_for(kRetryInterval);
    }
  }
  ThreadTurn(const ThreadTurn &) = delete;
  ThreadTurn &operator=(const ThreadTurn &) = delete;
  ~ThreadTurn() { owner = 0; }

private:
  static inline std::atomic<pid_t> owner = 0;
};

} // namespace

static DeviceDescription readDeviceFile(const std::string &path) {
  return parseDeviceFile(readTextFile(path, "device file", kMaxHandwrittenBytes), path);
}

/// Empty for a device that is only described. All that the driver says of a GPU names its file, so
/// that equal cards share a calibration.
static std::string getCalibrationPath(const DeviceName &name) {
  bool isGpu = name.kind == DeviceName::Kind::Cuda;
  if (!isGpu && name.kind != DeviceName::Kind::Cpu)
    return "";
  std::string key = isGpu ? writeDeviceFile(describeGpu(cuda::queryDevice(name.ordinal)))
                          : getCpuCalibrationKey(name.target);
  return getCacheFolder() / "calibration" /
         llvm::formatv("{0}-{1:x-16}.toml", kCalibrationVersion, llvm::xxh3_64bits(key)).str();
}

static DeviceDescription measure(const DeviceName &name, Calibration calibration) {
  if (name.kind == DeviceName::Kind::Cpu)
    return calibrateCpu(name.target);
  DeviceDescription gpu = describeGpu(cuda::queryDevice(name.ordinal));
  std::unique_ptr<Device> card = cuda::openDevice(name.ordinal);
  calibrateGpu(*card, gpu);
  // Tuning does not use the attained rates, so only an explicit calibration spends time on them.
  if (calibration == Calibration::Fresh)
    gpu.attained = measureAttainedRates(*card, gpu);
  return gpu;
}

/// Nothing if the file is missing or damaged, which costs only another calibration.
static std::optional<DeviceDescription> findCalibration(const std::string &path) {
  try {
    return readDeviceFile(path);
  } catch (const Error &) {
    return std::nullopt;
  }
}

static DeviceDescription getCalibrated(const DeviceName &name, Calibration calibration) {
  std::string path = getCalibrationPath(name);
  auto findStored = [&] {
    return calibration == Calibration::Cached ? findCalibration(path) : std::nullopt;
  };
  if (std::optional<DeviceDescription> stored = findStored())
    return *stored;

  // Calibrations that ran at once would each allocate their large buffers and measure only a share
  // of the machine, so processes take a file lock. Threads also take turns among themselves, since
  // the cache folder may be read-only and so refuse both the lock and the result.
  ThreadTurn turn;
  static std::map<std::string, DeviceDescription> unstored;
  if (calibration == Calibration::Cached && unstored.contains(path))
    return unstored.at(path);
  FileLock lock(getCacheFolder() / "calibration.lock", kPatience);
  if (std::optional<DeviceDescription> stored = findStored())
    return *stored;
  DeviceDescription device = measure(name, calibration);
  if (!writeFileAtomically(path, writeDeviceFile(device)))
    unstored.insert_or_assign(path, device);
  return device;
}

static bool namesFile(llvm::StringRef name) {
  return name.contains('/') || name.ends_with(".toml") || llvm::sys::fs::is_regular_file(name);
}

std::map<std::string, std::string> findUserDevices() {
  std::map<std::string, std::string> paths;
  const char *folders = std::getenv("RIDGE_DEVICE_PATH");
  for (llvm::StringRef folder : llvm::split(folders ? folders : "", ':')) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder.str(), error), end;
         !error && entry != end; entry.increment(error))
      if (entry->path().extension() == ".toml")
        paths.try_emplace(entry->path().stem(), entry->path());
  }
  std::erase_if(paths, [](const auto &entry) {
    return namesRunnableDevice(entry.first) || llvm::is_contained(getCardNames(), entry.first);
  });
  return paths;
}

DeviceDescription describeDevice(llvm::StringRef name, Calibration calibration) {
  DeviceName parts = DeviceName::parse(name);
  if (parts.kind == DeviceName::Kind::Cpu)
    return getCalibrated(parts, calibration);
  if (parts.kind == DeviceName::Kind::Cuda) {
    DeviceDescription gpu = getCalibrated(parts, calibration);
    gpu.name = "cuda:" + std::to_string(parts.ordinal);
    return gpu;
  }
  if (parts.kind == DeviceName::Kind::Emulator) {
    DeviceDescription card = getTypicalCard(parts.target.computeCapability);
    card.target = parts.target;
    return card;
  }
  if (std::optional<DeviceDescription> card = findCard(name))
    return *card;
  std::map<std::string, std::string> userDevices = findUserDevices();
  if (auto found = userDevices.find(name.str()); found != userDevices.end())
    return readDeviceFile(found->second);
  if (namesFile(name))
    return readDeviceFile(name.str());
  if (name == "reference")
    throw Error("the reference interpreter has no speed to describe; choose another device");

  std::vector<std::string> names = {"cpu", "cuda", "emu:sm_80", "emu:sm_90"};
  llvm::append_range(names, getCardNames());
  llvm::append_range(names, llvm::make_first_range(userDevices));
  throw Error(llvm::formatv("unknown device '{0}' (known: {1}, or a device file){2}", name,
                            llvm::join(names, ", "), suggestName(name, names)));
}

bool needsCalibration(llvm::StringRef name) {
  std::string path = getCalibrationPath(DeviceName::parse(name));
  return !path.empty() && !findCalibration(path);
}

std::string findCalibrationFile(llvm::StringRef name) {
  std::string path = getCalibrationPath(DeviceName::parse(name));
  return findCalibration(path) ? path : "";
}

} // namespace ridge::autotune
