#include "lib/cpu/runtime/entry_point.h"

#include <gtest/gtest.h>

// NOLINTNEXTLINE(bugprone-suspicious-include)
#include "lib/cpu/runtime/pace.c"

namespace {

/// Laps that seem to take hours, beside which the real time between two calls is nothing.
class PaceTest : public testing::Test {
protected:
  static constexpr int64_t kBytes = int64_t{1} << 44;

  void SetUp() override { ridge_end_lap(&pace); }

  /// Ends a lap with so many nanoseconds for a byte, and gives those that the next one is held to.
  double run(double time) {
    pace.bytes_left = pace.lap_bytes - kBytes;
    pace.lap_start -= static_cast<int64_t>(time * kBytes);
    ridge_end_lap(&pace);
    EXPECT_GT(pace.bytes_left, 0);
    return pace.squares == 0 ? 0 : pace.squares / pace.squares_per_nanosecond / +RIDGE_PACED_BYTES;
  }

  ridge_pace pace{};
};

TEST_F(PaceTest, FollowsTheFasterFreeLapAndThenQuickens) {
  EXPECT_EQ(run(10000), 0);
  EXPECT_NEAR(run(1000), 820, 1);
  EXPECT_NEAR(run(850), 850 * 0.92, 1);
  EXPECT_NEAR(run(5000), 820, 1);
}

TEST_F(PaceTest, LeavesCachedWeightsAlone) {
  for (double time : {0.01, 0.01, 1000.0})
    EXPECT_EQ(run(time), 0);
}

TEST_F(PaceTest, StopsWhereItGainsNothingUntilTheNextRound) {
  for (int lap = 1; lap <= RIDGE_LAPS_OF_ROUND; ++lap)
    EXPECT_EQ(run(1000 + lap) > 0, lap >= 2 && lap <= 4) << lap;
  EXPECT_EQ(run(2000), 0);
  EXPECT_NEAR(run(2000), 1640, 1);
}

} // namespace
