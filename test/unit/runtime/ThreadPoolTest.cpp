#include "lib/runtime/ThreadPool.h"

#include "lib/core/Error.h"
#include "lib/runtime/thread_count.c" // NOLINT(bugprone-suspicious-include)

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ridge {
namespace {

int64_t sumBelow(int64_t count) {
  std::atomic<int64_t> sum = 0;
  parallelFor(count, [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t i = begin; i < end; ++i)
      sum += i;
  });
  return sum;
}

/// Whether two runs are in progress at once within a few seconds.
bool twoThreadsMeet() {
  std::atomic<int> arrived = 0, met = 0;
  auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  parallelFor(2, [&](int64_t, int64_t, unsigned) {
    ++arrived;
    while (arrived < 2 && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    met += arrived == 2;
  });
  return met == 2;
}

TEST(ThreadPool, CoversEveryIndexOnceWithoutSharingAThreadNumber) {
  for (int64_t count : {0, 1, 2, 7, 1009}) {
    std::vector<std::atomic<int>> visits(count), busy(numThreads());
    parallelFor(count, [&](int64_t begin, int64_t end, unsigned thread) {
      EXPECT_EQ(busy.at(thread)++, 0);
      for (int64_t i = begin; i < end; ++i)
        ++visits.at(i);
      --busy[thread];
    });
    EXPECT_EQ(llvm::count(visits, 1), count);
  }
}

TEST(ThreadPool, CoversEveryIndexOnceWhileItDismissesThreads) {
  for (int64_t count : {3, 100, 5003}) {
    std::vector<std::atomic<int>> visits(count);
    auto visit = [&](int64_t begin, int64_t end, unsigned) {
      // The later runs are slower, as if the threads hindered each other.
      std::this_thread::sleep_for(std::chrono::microseconds(begin < count / 8 ? 1 : 200));
      for (int64_t i = begin; i < end; ++i)
        ++visits.at(i);
    };
    // The second call may run alone, by what the first has found.
    for (int call : {1, 2}) {
      parallelFor(count, visit,
                  {.runs = count > 100 ? RunLength::Long : RunLength::Short,
                   .isUnordered = true,
                   .contender = 1});
      EXPECT_EQ(llvm::count(visits, call), count);
    }
  }
}

TEST(ThreadPool, CoversEveryIndexOnceInParts) {
  for (int64_t count : {2, 3, 17, 511, 5003}) {
    for (RunLength runs : {RunLength::Short, RunLength::Long, RunLength::Even}) {
      std::vector<std::atomic<int>> visits(count);
      auto visit = [&](int64_t begin, int64_t end, unsigned) {
        for (int64_t i = begin; i < end; ++i)
          ++visits.at(i);
      };
      parallelFor(count, visit, {.runs = runs, .isUnordered = true});
      EXPECT_EQ(llvm::count(visits, 1), count);
    }
  }
}

TEST(ThreadPool, CoversEveryIndexOnceInEvenRuns) {
  for (int64_t count : {2, 3, 64, 172, 5003}) {
    std::vector<std::atomic<int>> visits(count);
    auto visit = [&](int64_t begin, int64_t end, unsigned) {
      for (int64_t i = begin; i < end; ++i)
        ++visits.at(i);
    };
    parallelFor(count, visit, {.runs = RunLength::Even});
    EXPECT_EQ(llvm::count(visits, 1), count);
  }
  EXPECT_EQ(getTypicalRun(64, RunLength::Even, 2), 32);
  EXPECT_EQ(getTypicalRun(688, RunLength::Even, 2), 172);
}

TEST(ThreadPool, WakesSleepingWorkers) {
  if (numThreads() == 1)
    GTEST_SKIP() << "one thread";
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(twoThreadsMeet());
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  auto failAt50 = [](int64_t begin, int64_t end, unsigned) {
    if (begin <= 50 && 50 < end)
      throw KernelFault("50");
  };
  EXPECT_THROW(parallelFor(100, failAt50), KernelFault);
  EXPECT_EQ(sumBelow(100), 4950);
}

TEST(ThreadPool, ServesNestedAndConcurrentCallers) {
  std::atomic<int64_t> total = 0;
  auto nest = [&] {
    for (int round = 0; round < 50; ++round)
      parallelFor(
          4, [&](int64_t begin, int64_t end, unsigned) { total += (end - begin) * sumBelow(10); });
  };
  std::thread other(nest);
  nest();
  other.join();
  EXPECT_EQ(total, 2 * 50 * 4 * 45);
}

TEST(ThreadPool, RunsCallsTogetherEvenWhenBusy) {
  auto meet = [] {
    std::atomic<unsigned> arrived = 0, met = 0;
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    runTogether(numThreads(), [&](unsigned) {
      ++arrived;
      while (arrived < numThreads() && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      met += arrived == numThreads();
    });
    EXPECT_EQ(met, numThreads());
  };
  meet();
  parallelFor(2, [&](int64_t, int64_t, unsigned) { meet(); });
  auto fail = [](int64_t, int64_t, unsigned) {
    runTogether(numThreads(), [](unsigned) { throw KernelFault("any"); });
  };
  EXPECT_THROW(parallelFor(2, fail), KernelFault);
}

TEST(ThreadPool, WorksInAForkedChild) {
  ASSERT_EQ(sumBelow(100), 4950);
  pid_t child = fork();
  if (child == 0)
    _exit(sumBelow(100) == 4950 && (numThreads() == 1 || twoThreadsMeet()) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, TakesTheTightestQuotaOfAGroupAndItsParents) {
  std::filesystem::path mount = testing::TempDir() + "ridge-quota-" + std::to_string(getpid());
  auto write = [&](const std::string &file, const std::string &text) {
    std::filesystem::create_directories((mount / file).parent_path());
    std::ofstream(mount / file) << text << "\n";
  };
  write("pod/job/cpu.max", "max 100000");
  EXPECT_EQ(ridge_read_cpu_quota(mount.c_str(), "/pod/job"), RIDGE_MAX_THREADS);
  write("pod/cpu.max", "250000 100000");
  write("cpu.max", "800000 100000");
  EXPECT_EQ(ridge_read_cpu_quota(mount.c_str(), "/pod/job"), 3);
  write("cpu/old/cpu.cfs_quota_us", "50000");
  write("cpu/old/cpu.cfs_period_us", "100000");
  EXPECT_EQ(ridge_read_cpu_quota(mount.c_str(), "/old"), 1);
  std::filesystem::remove_all(mount);
}

TEST(ThreadPoolDeathTest, TakesOnlyAWholeNumberOfThreadsFromTheEnvironment) {
  auto countAndExit = [](const char *text) {
    setenv("RIDGE_NUM_THREADS", text, /*overwrite=*/1);
    _exit(ridge_count_threads());
  };
  EXPECT_EXIT(countAndExit("3"), testing::ExitedWithCode(3), "");
  for (const char *text : {"0", "-2", "3x", " 3", "1025", "99999999999999999999"})
    EXPECT_EXIT(countAndExit(text), testing::ExitedWithCode(0), "") << text;
}

} // namespace
} // namespace ridge
