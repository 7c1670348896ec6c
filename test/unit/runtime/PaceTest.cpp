#include "lib/cpu/runtime/entry_point.h"

#include <gtest/gtest.h>

// NOLINTNEXTLINE(bugprone-suspicious-include)
#include "lib/cpu/runtime/pace.c"

namespace {

/// Laps that seem to take days, beside which the real time between two calls is nothing.
class PaceTest : public testing::Test {
protected:
  static constexpr int64_t kBytes = int64_t{1} << 54;
  static constexpr double kSquaresPerNanosecond = 1000;

  void SetUp() override { ridge_end_lap(&pace); }

  /// Ends a lap with so many picoseconds for a byte, and tells whether the next one is paced.
  bool run(double time) {
    if (pace.squares_per_nanosecond > 0)
      pace.squares_per_nanosecond = kSquaresPerNanosecond;
    pace.bytes_left = pace.lap_bytes - kBytes;
    pace.lap_start -= static_cast<int64_t>(time / 1000 * kBytes);
    ridge_end_lap(&pace);
    EXPECT_GT(pace.bytes_left, 0);
    EXPECT_TRUE(pace.squares_per_nanosecond > 0 || pace.squares == 0);
    return pace.squares_per_nanosecond > 0;
  }
  /// The same, giving the picoseconds that it is held to. Some lap must have been paced before.
  double follow(double time) {
    run(time);
    return pace.squares / kSquaresPerNanosecond * 1000 / +RIDGE_PACED_BYTES;
  }

  ridge_pace pace{};
};

TEST_F(PaceTest, FollowsTheFasterFreeLapAndThenQuickens) {
  EXPECT_FALSE(run(1000));
  EXPECT_TRUE(run(100));
  EXPECT_NEAR(follow(85), 85 * 0.92, 0.1);
  EXPECT_NEAR(follow(500), 82, 0.1);
}

TEST_F(PaceTest, LeavesCachedWeightsAlone) {
  for (double time : {10, 10, 100})
    EXPECT_FALSE(run(time));
}

TEST_F(PaceTest, LearnsNothingFromLapsThatWereHeldUp) {
  for (double time : {1000, 1000, 100})
    EXPECT_FALSE(run(time));
}

TEST_F(PaceTest, StopsWhereItGainsNothingUntilTheNextRound) {
  for (int lap = 1; lap <= RIDGE_LAPS_OF_ROUND; ++lap)
    EXPECT_EQ(run(30 + lap), lap >= 2 && lap <= 4) << lap;
  EXPECT_FALSE(run(50));
  EXPECT_TRUE(run(50));
  EXPECT_NEAR(follow(50), 41, 0.1);
}

} // namespace
