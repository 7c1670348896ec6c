// The results store: every timing that the tuner has taken, in one SQLite file in the cache folder.

#pragma once

#include "autotune/job/Timing.h"
#include "lib/core/Error.h"

#include "llvm/Support/JSON.h"

#include <filesystem>

struct sqlite3;

namespace ridge::tuner {

/// What is known of one candidate on one problem and device.
struct Record {
  /// A digest of the kernel, the problem, the device, the compiler and the call.
  std::string key;
  /// The same without the call: records with one `tuning` competed with each other.
  std::string tuning;
  /// The kernel's, which tells it from others of its name. Records of format 1 have none.
  std::string fingerprint;
  /// For people; `problem` and `config` are in the form that `Config::parse` reads.
  std::string kernel, device, problem, config;
  /// A digest of the compiled code and its launch.
  std::string code;
  /// Whether its output agreed with the reference interpreter.
  bool isChecked = false;
  /// It has no repeats unless the candidate passed its check and was timed.
  Timing timing;
  /// Why it does not compile or load, if `code` is empty; else how it faults or fails its check.
  std::string failure;

  /// The same for all problems of one kernel on one device, whose timings can guide each other.
  std::string family;
  /// What the cost model expected, in seconds; 0 in a record from before format 3.
  double estimate = 0;
  /// A digest of the candidates and the budget of the last search that kept it and ran to its end.
  std::string search;

  /// Only in records of format 1, where outputs were compared: candidates that agreed have one
  /// `answer`, and those whose answer was not accepted may have been timed all the same.
  struct Vote {
    std::string answer;
    bool isAccepted = false;
  } vote;

  bool hasFormat1() const { return fingerprint.empty(); }
  bool canWin() const {
    return timing.repeats > 0 && (hasFormat1() ? vote.isAccepted : failure.empty());
  }
};

llvm::json::Value toJSON(const Record &record);
bool fromJSON(const llvm::json::Value &value, Record &record, llvm::json::Path path);

class DamagedStore : public Error {
public:
  using Error::Error;
};

/// Several processes may use one store at a time. Every change is a transaction, so neither a kill
/// nor a full disk leaves a part of one. Every function throws `Error`, naming the file; a file
/// that is damaged, or that a newer version wrote, is left as it is.
class Store {
public:
  /// As a path, it gives a store that has no file.
  static constexpr char kInMemory[] = ":memory:";

  static std::filesystem::path getDefaultPath();

  /// Makes the file if there is none, and brings one of an older format up to date.
  explicit Store(std::filesystem::path path = getDefaultPath());

  /// The records of one tuning, or of all, ordered by kernel, device, problem and time.
  std::vector<Record> read(std::optional<std::string> tuning = std::nullopt);
  /// The newest timings of one family, up to `limit` of them.
  std::vector<Record> readFamily(const std::string &family, int64_t limit);
  /// Adds records, or replaces those with their keys.
  void write(llvm::ArrayRef<Record> records);
  /// Removes the records of one kernel, or all, and returns how many there were.
  int64_t clear(std::optional<std::string> kernel = std::nullopt);
  /// Reads the whole file, and throws `DamagedStore` if any part of it is.
  void verify();

  /// Renames a store, so that a new one starts in its place, and returns the new name.
  static std::filesystem::path setAside(const std::filesystem::path &path);

private:
  class Statement;

  template <typename... Values>
  std::vector<Record> select(const std::string &clauses, const Values &...values);
  void migrate();
  [[noreturn]] void throwLastError() const;
  [[noreturn]] void throwDamaged(const std::string &cause) const;
  int64_t execute(const char *sql);
  void transact(llvm::function_ref<void()> change);

  std::filesystem::path path;
  std::unique_ptr<sqlite3, int (*)(sqlite3 *)> database;
};

} // namespace ridge::tuner
