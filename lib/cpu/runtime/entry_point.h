/* How compiled code is called. An object file defines one function, which runs one program. This is
 * C that also compiles as C++, since `--emit c` copies it into each launcher. */

#ifndef RIDGE_ENTRY_POINT_H
#define RIDGE_ENTRY_POINT_H

#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

/* An atomic holds a lock for each page that it changes: number `page % RIDGE_NUM_LOCKS`. A set of
 * locks has a bit for each. */
enum {
  RIDGE_NUM_LOCKS = 16,
  RIDGE_ALL_LOCKS = (1 << RIDGE_NUM_LOCKS) - 1,
  RIDGE_LOCKED_PAGE_BYTES = 4096
};

/* Code that may contend can be asked for other things than to run a program. They concern the
 * private copies of the buffers that its atomics change. */
enum {
  RIDGE_RUN_PROGRAM,
  /* Sets `copy_bytes`, if copies pay for `num_threads` threads with `num_left` programs each. Sets
   * `owned_begin` and `owned_end` to the buffer, if they could share that out instead. */
  RIDGE_MEASURE_COPIES,
  RIDGE_CLEAR_COPIES,
  /* Applies the copies to the real buffers. The caller holds all locks. */
  RIDGE_MERGE_COPIES
};

/* NOLINTBEGIN(readability-identifier-naming): these are C names, like the launcher's others. */
enum { RIDGE_PACED_BYTES = 1024 };

/* The pace of the loops that stream weights. It starts as zeros. */
struct ridge_pace {
  /* The loops count this down, and call `end_lap` once it is not positive. */
  int64_t bytes_left;
  /* They square a number so often for each `RIDGE_PACED_BYTES`. */
  int64_t squares;
  /* The rest is for pace.c. Times are in nanoseconds, and `free_time` is that of a byte. */
  int64_t lap_bytes, lap_start;
  double free_time, squares_per_nanosecond;
  int lap, slow_laps;
};

/* Some threads that run one program together; dots/Team.h shows how. The sums of one member after
 * another follow this header. */
struct ridge_team_sums {
  int64_t member_bytes, num_done;
};
enum { RIDGE_TEAM_HEADER_BYTES = 128 };

/* Which program is to run, and which is likely to follow it on this thread. */
struct ridge_program_info {
  int32_t id[3], next_id[3], grid[3];
  /* How many programs this thread has left, from this one on. Code that takes on some of them puts
   * the number that it has run in `num_run`, which starts as 1, and moves `next_id` past them. */
  int32_t num_left, num_run;
  /* Each iteration of a loop reads this byte, if there is one, and fails unless it is 0. */
  const void *stop_flag;
  /* The same for `while` loops alone. It is set once a program has failed, since others may be
   * waiting for that one. */
  const void *failure_flag;
  /* These take a set. No program asks for more locks while it holds some. */
  void (*acquire_locks)(uint32_t), (*release_locks)(uint32_t);
  /* 0 if the arena is as an earlier program of this launch left it, and else 1. */
  int32_t is_first;
  int32_t task, num_threads;
  /* Null, or this thread's private copies, which are aligned to a cache line. */
  void *copies;
  int64_t copy_bytes;
  /* A thread leaves out the updates of elements outside these addresses. If it `is_owner`, no other
   * thread updates those within them, and it takes no locks. */
  int64_t owned_begin, owned_end;
  int32_t is_owner;
  /* How many threads run this program, and which of them this is. A `member` of -1 runs nothing,
   * but sets `member_bytes` if such a team pays for the `num_left` programs from this one on. */
  int32_t team_size, member;
  struct ridge_team_sums *team;
  struct ridge_pace pace;
  void (*end_lap)(struct ridge_pace *);
};
/* NOLINTEND(readability-identifier-naming) */

/* A vector that overhangs a tile may read this far before or after the arena. */
enum { RIDGE_ARENA_MARGIN_BYTES = 1024 };

/* `arena` is aligned to a cache line and has the kernel's scratch bytes. The result is null, or the
 * message of an assertion that failed. The caller must fence non-temporal stores. */
typedef const char *ridge_entry(const void *arguments, struct ridge_program_info *info,
                                void *arena);

#endif
