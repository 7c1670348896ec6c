#include "autotune/store/Store.h"

#include "lib/runtime/CacheFolder.h"
#include "lib/runtime/Interrupt.h"

#include "llvm/Support/FormatVariadic.h"

#include <sqlite3.h>
#include <thread>

namespace ridge::tuner {

namespace json = llvm::json;

/// How long to wait for other processes' transactions, and how long between tries.
static constexpr std::chrono::seconds kPatience{20};
static constexpr std::chrono::milliseconds kRetryInterval{2};

/// Entry i takes a file from format i to the next, and an empty file has format 0. So a new format
/// is one more entry, and none that has been released may change.
static constexpr std::array kMigrations = {R"(
  CREATE TABLE timings (
    key TEXT PRIMARY KEY, tuning TEXT NOT NULL,
    kernel TEXT NOT NULL, device TEXT NOT NULL, problem TEXT NOT NULL, config TEXT NOT NULL,
    code TEXT NOT NULL, answer TEXT NOT NULL, checked INTEGER NOT NULL, accepted INTEGER NOT NULL,
    median_s REAL NOT NULL, lower_quartile_s REAL NOT NULL, upper_quartile_s REAL NOT NULL,
    repeats INTEGER NOT NULL, failure TEXT NOT NULL);
  CREATE INDEX timings_by_tuning ON timings (tuning))",
                                           R"(
  ALTER TABLE timings ADD COLUMN fingerprint TEXT NOT NULL DEFAULT '')",
                                           R"(
  ALTER TABLE timings ADD COLUMN family TEXT NOT NULL DEFAULT '';
  ALTER TABLE timings ADD COLUMN estimate_s REAL NOT NULL DEFAULT 0;
  ALTER TABLE timings ADD COLUMN search TEXT NOT NULL DEFAULT '';
  CREATE INDEX timings_by_family ON timings (family))"};
static constexpr int64_t kFormat = std::ssize(kMigrations);

static constexpr char kInsert[] =
    "REPLACE INTO timings VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";

/// Calls `visit(name, field)` for each column of the schema, in its order.
template <typename SomeRecord, typename Visitor>
static void forEachColumn(SomeRecord &record, Visitor visit) {
  using Name = llvm::StringLiteral;
  visit(Name("key"), record.key);
  visit(Name("tuning"), record.tuning);
  visit(Name("kernel"), record.kernel);
  visit(Name("device"), record.device);
  visit(Name("problem"), record.problem);
  visit(Name("config"), record.config);
  visit(Name("code"), record.code);
  visit(Name("answer"), record.vote.answer);
  visit(Name("checked"), record.isChecked);
  visit(Name("accepted"), record.vote.isAccepted);
  visit(Name("median_s"), record.timing.median);
  visit(Name("lower_quartile_s"), record.timing.lowerQuartile);
  visit(Name("upper_quartile_s"), record.timing.upperQuartile);
  visit(Name("repeats"), record.timing.repeats);
  visit(Name("failure"), record.failure);
  visit(Name("fingerprint"), record.fingerprint);
  visit(Name("family"), record.family);
  visit(Name("estimate_s"), record.estimate);
  visit(Name("search"), record.search);
}

/// The table has the columns of all formats, and JSON only those of the record's own.
static bool isInJson(llvm::StringRef column, const Record &record) {
  if (llvm::is_contained({"family", "estimate_s", "search"}, column))
    return !record.family.empty();
  return record.hasFormat1() ? column != "fingerprint" : column != "answer" && column != "accepted";
}

json::Value toJSON(const Record &record) {
  json::Object object;
  forEachColumn(record, [&](llvm::StringRef name, const auto &field) {
    if (isInJson(name, record))
      object[name] = field;
  });
  return object;
}

bool fromJSON(const json::Value &value, Record &record, json::Path path) {
  json::ObjectMapper mapper(value, path);
  bool isWhole = mapper && mapper.mapOptional("fingerprint", record.fingerprint) &&
                 mapper.mapOptional("family", record.family);
  forEachColumn(record, [&](llvm::StringLiteral name, auto &field) {
    isWhole = isWhole && (!isInJson(name, record) || mapper.map(name, field));
  });
  const Timing &timing = record.timing;
  if (isWhole && timing.repeats != 0 &&
      !(timing.repeats > 0 && timing.median > 0 && timing.lowerQuartile > 0)) {
    path.report("expected a positive time and count");
    return false;
  }
  return isWhole;
}

/// A prepared statement. Parameters are bound, and columns read, from left to right.
class Store::Statement {
public:
  Statement(Store &store, const char *sql) : store(store) {
    check(sqlite3_prepare_v2(store.database.get(), sql, -1, &handle, nullptr));
  }
  Statement(const Statement &) = delete;
  Statement &operator=(const Statement &) = delete;
  ~Statement() { sqlite3_finalize(handle); }

  template <typename T>
  void bind(const T &value) {
    if constexpr (std::is_same_v<T, std::string>)
      check(sqlite3_bind_text64(handle, ++parameter, value.data(), value.size(), SQLITE_TRANSIENT,
                                SQLITE_UTF8));
    else if constexpr (std::is_same_v<T, double>)
      check(sqlite3_bind_double(handle, ++parameter, value));
    else
      check(sqlite3_bind_int64(handle, ++parameter, value));
  }

  /// Returns whether there is a row to read.
  bool step() {
    column = 0;
    int status = sqlite3_step(handle);
    check(status);
    return status == SQLITE_ROW;
  }

  template <typename T>
  void read(T &value) {
    if constexpr (std::is_same_v<T, std::string>) {
      const auto *text = reinterpret_cast<const char *>(sqlite3_column_text(handle, column++));
      value = text && json::isUTF8(text) ? text : "";
    } else if constexpr (std::is_same_v<T, double>) {
      value = sqlite3_column_double(handle, column++);
    } else {
      value = sqlite3_column_int64(handle, column++);
    }
  }

private:
  void check(int status) const {
    if (status == SQLITE_BUSY)
      throwIfStopped();
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
      store.throwLastError();
  }

  Store &store;
  sqlite3_stmt *handle = nullptr;
  int parameter = 0, column = 0;
};

/// SQLite's own handler sleeps ever longer, which starves whoever has waited most, and cannot be
/// interrupted.
static int waitToRetry(void *, int tries) {
  std::this_thread::sleep_for(kRetryInterval);
  return tries < kPatience / kRetryInterval && !getStopFlag();
}

std::filesystem::path Store::getDefaultPath() { return getCacheFolder() / "timings.sqlite"; }

Store::Store(std::filesystem::path file) : path(std::move(file)), database(nullptr, sqlite3_close) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  sqlite3 *handle = nullptr;
  int status = sqlite3_open(path.c_str(), &handle);
  database.reset(handle);
  if (status != SQLITE_OK)
    throwLastError();
  sqlite3_busy_handler(handle, waitToRetry, nullptr);

  if (execute("PRAGMA user_version") < kFormat)
    transact([&] { migrate(); });
  if (int64_t format = execute("PRAGMA user_version"); format != kFormat)
    throw Error(llvm::formatv("the results store {0} has format {1}, and this version of Ridge "
                              "reads only format {2}; it is left as it is",
                              path.string(), format, kFormat));
}

void Store::migrate() {
  // Another process may have come first, and tables that no format owns are not ours to change.
  int64_t format = execute("PRAGMA user_version");
  if (format < 0 || format >= kFormat ||
      (format == 0 && execute("SELECT count(*) FROM sqlite_master") > 0))
    return;
  for (const char *script : llvm::drop_begin(kMigrations, format))
    if (sqlite3_exec(database.get(), script, nullptr, nullptr, nullptr) != SQLITE_OK)
      throwLastError();
  execute(("PRAGMA user_version = " + std::to_string(kFormat)).c_str());
}

void Store::throwDamaged(const std::string &cause) const {
  throw DamagedStore(llvm::formatv("the results store {0} is damaged ({1}); it is left as it is, "
                                   "and 'ridge cache clear' sets it aside to start a new one",
                                   path.string(), cause));
}

void Store::throwLastError() const {
  // The statements are fixed, so a plain error means that a table or a column has gone.
  int code = sqlite3_errcode(database.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
    throwDamaged(sqlite3_errmsg(database.get()));
  throw Error(llvm::formatv("cannot use the results store {0}: {1}", path.string(),
                            sqlite3_errmsg(database.get())));
}

/// Returns the first value that the statement gives, or 0.
int64_t Store::execute(const char *sql) {
  Statement statement(*this, sql);
  int64_t result = 0;
  if (statement.step())
    statement.read(result);
  return result;
}

void Store::transact(llvm::function_ref<void()> change) {
  execute("BEGIN IMMEDIATE");
  try {
    change();
    execute("COMMIT");
  } catch (...) {
    sqlite3_exec(database.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

/// `values` are the parameters of `clauses`.
template <typename... Values>
std::vector<Record> Store::select(const std::string &clauses, const Values &...values) {
  Statement query(*this, ("SELECT * FROM timings " + clauses).c_str());
  (query.bind(values), ...);
  std::vector<Record> records;
  while (query.step())
    forEachColumn(records.emplace_back(), [&](llvm::StringRef, auto &field) { query.read(field); });
  return records;
}

std::vector<Record> Store::read(std::optional<std::string> tuning) {
  std::string order = "ORDER BY kernel, device, problem, tuning, repeats = 0, median_s";
  return tuning ? select("WHERE tuning = ? " + order, *tuning) : select(order);
}

std::vector<Record> Store::readFamily(const std::string &family, int64_t limit) {
  return select("WHERE family = ? AND repeats > 0 AND estimate_s > 0 ORDER BY rowid DESC LIMIT ?",
                family, limit);
}

void Store::write(llvm::ArrayRef<Record> records) {
  transact([&] {
    for (const Record &record : records) {
      Statement insert(*this, kInsert);
      forEachColumn(record, [&](llvm::StringRef, const auto &field) { insert.bind(field); });
      insert.step();
    }
  });
}

int64_t Store::clear(std::optional<std::string> kernel) {
  Statement remove(*this, "DELETE FROM timings WHERE ?1 IS NULL OR kernel = ?1");
  if (kernel)
    remove.bind(*kernel);
  remove.step();
  return sqlite3_changes(database.get());
}

void Store::verify() {
  if (execute("SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'") > 0)
    throwDamaged("its integrity check fails");
  Statement columns(*this, kInsert);
}

std::filesystem::path Store::setAside(const std::filesystem::path &path) {
  std::string name = path.string() + ".damaged";
  for (int number = 2; std::filesystem::exists(name); ++number)
    name = llvm::formatv("{0}.damaged-{1}", path.string(), number);
  // A journal that stayed behind would be played back into the new store.
  std::error_code noJournal;
  std::filesystem::rename(path.string() + "-journal", name + "-journal", noJournal);
  std::filesystem::rename(path, name);
  return name;
}

} // namespace ridge::tuner
