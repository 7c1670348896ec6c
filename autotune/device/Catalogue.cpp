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

static std::filesystem::path getCalibrationPath(llvm::StringRef key) {
  return getCacheFolder() / "calibration" /
         llvm::formatv("{0}-{1:x-16}.toml", kCalibrationVersion, llvm::xxh3_64bits(key)).str();
}

/// Nothing if the file is missing or damaged, which costs only another calibration.
static std::optional<DeviceDescription> findCalibration(llvm::StringRef key) {
  try {
    return readDeviceFile(getCalibrationPath(key));
  } catch (const Error &) {
    return std::nullopt;
  }
}

static DeviceDescription getCalibrated(llvm::StringRef key, Calibration calibration,
                                       llvm::function_ref<DeviceDescription()> measure) {
  auto findStored = [&] {
    return calibration == Calibration::Cached ? findCalibration(key) : std::nullopt;
  };
  if (std::optional<DeviceDescription> stored = findStored())
    return *stored;

  // Calibrations that ran at once would each allocate their large buffers and measure only a share
  // of the machine, so processes take a file lock. Threads also take turns among themselves, since
  // the cache folder may be read-only and so refuse both the lock and the result.
  ThreadTurn turn;
  static std::map<std::filesystem::path, DeviceDescription> unstored;
  std::filesystem::path path = getCalibrationPath(key);
  if (calibration == Calibration::Cached && unstored.contains(path))
    return unstored.at(path);
  FileLock lock(getCacheFolder() / "calibration.lock", kPatience);
  if (std::optional<DeviceDescription> stored = findStored())
    return *stored;
  DeviceDescription device = measure();
  if (!writeFileAtomically(path, writeDeviceFile(device)))
    unstored.insert_or_assign(path, device);
  return device;
}

/// All that the driver says of a card, so that equal cards share a calibration.
static std::string getGpuCalibrationKey(int ordinal) {
  return writeDeviceFile(describeGpu(cuda::queryDevice(ordinal)));
}

static DeviceDescription describePresentGpu(int ordinal, Calibration calibration) {
  DeviceDescription device = getCalibrated(getGpuCalibrationKey(ordinal), calibration, [&] {
    DeviceDescription gpu = describeGpu(cuda::queryDevice(ordinal));
    std::unique_ptr<Device> card = cuda::openDevice(ordinal);
    calibrateGpu(*card, gpu);
    // Tuning does not use the attained rates, so only an explicit calibration spends time on them.
    if (calibration == Calibration::Fresh)
      gpu.attained = measureAttainedRates(*card, gpu);
    return gpu;
  });
  device.name = "cuda:" + std::to_string(ordinal);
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
  const Target &target = parts.target;
  if (parts.kind == DeviceName::Kind::Cpu)
    return getCalibrated(getCpuCalibrationKey(target), calibration,
                         [&] { return calibrateCpu(target); });
  if (parts.kind == DeviceName::Kind::Cuda)
    return describePresentGpu(parts.ordinal, calibration);
  if (parts.kind == DeviceName::Kind::Emulator) {
    DeviceDescription card = getTypicalCard(target.computeCapability);
    card.target = target;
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

/// Nothing for a device that is only described.
static std::optional<std::string> getCalibrationKey(llvm::StringRef name) {
  auto [kind, target, ordinal] = DeviceName::parse(name);
  if (kind == DeviceName::Kind::Cuda)
    return getGpuCalibrationKey(ordinal);
  return kind == DeviceName::Kind::Cpu ? std::optional(getCpuCalibrationKey(target)) : std::nullopt;
}

bool needsCalibration(llvm::StringRef name) {
  std::optional<std::string> key = getCalibrationKey(name);
  return key && !findCalibration(*key);
}

std::string findCalibrationFile(llvm::StringRef name) {
  std::optional<std::string> key = getCalibrationKey(name);
  return key && findCalibration(*key) ? getCalibrationPath(*key).string() : "";
}

} // namespace ridge::autotune
