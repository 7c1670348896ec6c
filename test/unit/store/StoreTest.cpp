#include "autotune/search/Store.h"

#include "test/unit/search/Helpers.h"

#include <sqlite3.h>
#include <thread>

namespace ridge::search {
namespace {

using testing::HasSubstr;

using ResultsStore = WithEmptyCache;

TEST_F(ResultsStore, LeavesANewerFormatAlone) {
  sqlite3 *database = nullptr;
  sqlite3_open(Store::getDefaultPath().c_str(), &database);
  sqlite3_exec(database, "PRAGMA user_version = 99", nullptr, nullptr, nullptr);
  sqlite3_close(database);
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT(errorOf([] { Store(); }), HasSubstr("has format 99"));
}

TEST_F(ResultsStore, OpensTheFirstFormat) {
  Store().write(Record{.key = "old", .timing = {.median = 0.5, .repeats = 1}});
  sqlite3 *database = nullptr;
  sqlite3_open(Store::getDefaultPath().c_str(), &database);
  ASSERT_EQ(sqlite3_exec(database, "ALTER TABLE timings DROP failure; PRAGMA user_version = 1",
                         nullptr, nullptr, nullptr),
            SQLITE_OK);
  sqlite3_close(database);
  Store().write(Record{.key = "new", .failure = "it crashes"});
  std::vector<Record> records = Store().read();
  ASSERT_EQ(records.size(), 2u);
  EXPECT_EQ(records[0].timing.median, 0.5);
  EXPECT_EQ(records[1].failure, "it crashes");
}

TEST_F(ResultsStore, KeepsEveryRecordOfConcurrentWriters) {
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 4; ++writer)
    writers.emplace_back([writer] {
      for (int i = 0; i < 5; ++i)
        Store().write(Record{std::to_string(writer * 5 + i)});
    });
  writers.clear();
  EXPECT_EQ(Store().read().size(), 20u);
}

TEST_F(ResultsStore, ShowsReadersWholeTransactions) {
  std::jthread writer([] {
    Store store;
    for (int i = 0; i < 20; i += 2)
      store.write({Record{std::to_string(i)}, Record{std::to_string(i + 1)}});
  });
  Store store;
  for (int i = 0; i < 50; ++i)
    EXPECT_EQ(store.read().size() % 2, 0u);
}

} // namespace
} // namespace ridge::search
