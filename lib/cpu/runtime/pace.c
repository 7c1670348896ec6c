/* Finds the pace of a loop that streams weights from memory; dots/Pacer.h says why it has one. It
 * is C that also compiles as C++, and comes after entry_point.h.
 *
 * The loop runs in *laps*. The first two of each round are free. Each of the others is held to a
 * share of the faster one's time, or of the last lap's if that is less, so the pace quickens for as
 * long as memory keeps up. A round ends its pacing early if that gains nothing. */

#include <time.h>

enum {
  RIDGE_FREE_LAP_BYTES = 192 << 10,
  RIDGE_PACED_LAP_BYTES = 512 << 10,
  RIDGE_FREE_LAPS = 2,
  RIDGE_LAPS_OF_ROUND = 32,
  RIDGE_MAX_SLOW_LAPS = 2,
  /* Slower weights wait for something else than DRAM, and faster ones come from a cache. */
  RIDGE_MIN_BYTES_PER_NANOSECOND = 8,
  RIDGE_MAX_BYTES_PER_NANOSECOND = 64,
  RIDGE_TIMED_SQUARES = 1024
};

static int64_t ridge_read_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* How many squares, each of the last one's result, this core makes in a nanosecond. */
static double ridge_measure_squares(void) {
  int64_t start = ridge_read_nanoseconds(), elapsed;
  volatile uint64_t result = (uint64_t)start;
  uint64_t value = result;
  int count;
  for (count = 0; count < RIDGE_TIMED_SQUARES; ++count)
    value *= value;
  result = value;
  elapsed = ridge_read_nanoseconds() - start;
  return elapsed > 0 ? (double)RIDGE_TIMED_SQUARES / (double)elapsed : 0;
}

static void ridge_end_lap(struct ridge_pace *pace) {
  /* Dropped prefetches cost a free loop a fifth of its time or more. */
  const double share_of_free = 0.82, share_of_last = 0.92;
  int64_t now = ridge_read_nanoseconds();
  int ended = pace->lap;
  /* The first call only starts the clock. */
  double time =
      ended ? (double)(now - pace->lap_start) / (double)(pace->lap_bytes - pace->bytes_left) : 0;
  double wanted;
  pace->lap = ended % RIDGE_LAPS_OF_ROUND + 1;
  if (ended == 1 || (ended == RIDGE_FREE_LAPS && time < pace->free_time))
    pace->free_time = time;
  if (ended == RIDGE_FREE_LAPS && pace->free_time * (int)RIDGE_MIN_BYTES_PER_NANOSECOND < 1 &&
      pace->free_time * (int)RIDGE_MAX_BYTES_PER_NANOSECOND > 1) {
    pace->squares_per_nanosecond = ridge_measure_squares();
    now = ridge_read_nanoseconds();
  }
  /* A few slow laps may be chance. */
  pace->slow_laps = ended > RIDGE_FREE_LAPS && time > pace->free_time ? pace->slow_laps + 1 : 0;
  if (pace->slow_laps > RIDGE_MAX_SLOW_LAPS || pace->lap == 1)
    pace->squares_per_nanosecond = 0;

  wanted = pace->free_time * share_of_free;
  if (time * share_of_last < wanted)
    wanted = time * share_of_last;
  pace->squares = (int64_t)(wanted * (int)RIDGE_PACED_BYTES * pace->squares_per_nanosecond + 0.5);
  pace->lap_start = now;
  pace->lap_bytes = pace->lap <= RIDGE_FREE_LAPS ? RIDGE_FREE_LAP_BYTES : RIDGE_PACED_LAP_BYTES;
  pace->bytes_left = pace->lap_bytes;
}
