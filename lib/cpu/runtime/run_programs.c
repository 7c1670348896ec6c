/* Runs some of a grid's programs on the calling thread. It is C that also compiles as C++: the
 * library includes it in CpuDevice.cpp, and `--emit c` copies it into each launcher. It comes after
 * entry_point.h, locks.c and pace.c. */

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { RIDGE_HUGE_PAGE_BYTES = 2 << 20, RIDGE_SLOT_HEADER_BYTES = 128, RIDGE_MAX_TEAM_SIZE = 8 };

/* A launch that is under way. */
struct ridge_launch {
  ridge_entry *entry;
  const void *arguments;
  int32_t grid[3];
  /* Null, or a byte that ends the launch once it is not 0. */
  const void *stop_flag;
  /* The axis of the grid that counts up first. The others follow in their own order. */
  int fastest_axis;
  /* The first program to fail sets these. */
  char has_failed;
  const char *failure;
  int32_t failed_id[3];
  /* 0 until its first run, and then unlike that of any other launch. */
  uint64_t number;
  /* Null, or a slot for each thread: a header, whose first byte says if the thread has cleared its
   * private copies, and then those. */
  char *slots;
  size_t slot_bytes;
  int num_slots;
  /* 0, or into how many parts the buffer that it updates is cut. Each part has an *owner*, who runs
   * all programs for it. The launch then holds all locks throughout. */
  int num_owners;
  int64_t num_programs, buffer_begin, buffer_end;
  /* Null, or the memory of each team, which the caller frees. Each team has an even part of the
   * programs. */
  char *teams;
  size_t team_bytes;
  int num_teams, team_size;
};

/* It only frees a thread's arena when the thread ends. */
static pthread_key_t ridge_arena_key;
static int ridge_has_arena_key;

static void ridge_make_arena_key(void) {
  ridge_has_arena_key = pthread_key_create(&ridge_arena_key, free) == 0;
}

/* This thread's scratch memory, which grows to the largest size asked for; or null. */
static char *ridge_get_arena(size_t bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static __thread void *start;
  static __thread size_t size;
  size_t margins = (size_t)2 * RIDGE_ARENA_MARGIN_BYTES;
  if (bytes + margins > size) {
    /* On huge pages, packed tiles spread evenly over the sets of the cache. */
    size_t wanted = ((bytes + margins - 1) / RIDGE_HUGE_PAGE_BYTES + 1) * RIDGE_HUGE_PAGE_BYTES;
    void *larger;
    pthread_once(&once, ridge_make_arena_key);
    if (!ridge_has_arena_key || posix_memalign(&larger, RIDGE_HUGE_PAGE_BYTES, wanted) != 0)
      return NULL;
    madvise(larger, wanted, MADV_HUGEPAGE);
    free(start);
    pthread_setspecific(ridge_arena_key, start = larger);
    size = wanted;
  }
  return (char *)start + RIDGE_ARENA_MARGIN_BYTES;
}

/* Notes that this thread works on `launch`, and returns whether its last run was of another. */
static int ridge_join_launch(struct ridge_launch *launch) {
  static uint64_t count;
  static __thread uint64_t current;
  uint64_t last = current, none = 0;
  if (!__atomic_load_n(&launch->number, __ATOMIC_RELAXED))
    __atomic_compare_exchange_n(&launch->number, &none,
                                __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED), 0,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  current = __atomic_load_n(&launch->number, __ATOMIC_RELAXED);
  return current != last;
}

static struct ridge_program_info ridge_describe_task(struct ridge_launch *launch, int32_t task) {
  struct ridge_program_info info;
  memset(&info, 0, sizeof info);
  info.num_run = info.team_size = 1;
  info.stop_flag = launch->stop_flag;
  info.failure_flag = &launch->has_failed;
  info.acquire_locks = ridge_acquire_locks;
  info.release_locks = ridge_release_locks;
  info.end_lap = ridge_end_lap;
  info.task = task;
  info.owned_end = INT64_MAX;
  return info;
}

/* Without memory for the copies, the launch does without. */
static void ridge_make_copies(struct ridge_launch *launch, int64_t bytes, int num_threads) {
  void *slots;
  int thread;
  launch->slot_bytes = (size_t)bytes + RIDGE_SLOT_HEADER_BYTES;
  if (posix_memalign(&slots, RIDGE_SLOT_HEADER_BYTES, launch->slot_bytes * (size_t)num_threads) !=
      0)
    return;
  launch->slots = (char *)slots;
  launch->num_slots = num_threads;
  for (thread = 0; thread < num_threads; ++thread)
    launch->slots[launch->slot_bytes * (size_t)thread] = 0;
}

/* For code that may contend, but not wait: spares its updates their locks, if that pays. Returns
 * how many indices the launch then has for `ridge_run_programs`. */
static int64_t ridge_prepare_updates(struct ridge_launch *launch, int64_t count, int num_threads,
                                     char *arena) {
  struct ridge_program_info info = ridge_describe_task(launch, RIDGE_MEASURE_COPIES);
  int may_own;
  info.num_threads = num_threads;
  info.num_left = count / num_threads < INT32_MAX ? (int32_t)(count / num_threads) : INT32_MAX;
  info.owned_begin = info.owned_end = 0;
  launch->entry(launch->arguments, &info, arena);
  may_own = info.owned_begin < info.owned_end;
  if (info.copy_bytes != 0 && !(may_own && num_threads == 1))
    ridge_make_copies(launch, info.copy_bytes, num_threads);
  if (launch->slots || !may_own)
    return count;
  launch->num_programs = count;
  launch->buffer_begin = info.owned_begin;
  launch->buffer_end = info.owned_end;
  ridge_acquire_locks(RIDGE_ALL_LOCKS);
  return launch->num_owners = num_threads;
}

/* Does a task on one thread's copies: clearing unless that has been done, or merging if it has.
 * Returns the copies. */
static void *ridge_work_on_copies(struct ridge_launch *launch, int32_t task, int thread,
                                  char *arena) {
  struct ridge_program_info info = ridge_describe_task(launch, task);
  char *slot = launch->slots + launch->slot_bytes * (size_t)thread;
  info.copies = slot + RIDGE_SLOT_HEADER_BYTES;
  if (*slot == (task == RIDGE_MERGE_COPIES)) {
    launch->entry(launch->arguments, &info, arena);
    *slot = 1;
  }
  return info.copies;
}

/* To be called once no thread runs any of the launch's programs. */
static void ridge_finish_updates(struct ridge_launch *launch, char *arena) {
  int thread;
  if (launch->num_owners)
    ridge_release_locks(RIDGE_ALL_LOCKS);
  if (!launch->slots)
    return;
  ridge_acquire_locks(RIDGE_ALL_LOCKS);
  for (thread = 0; thread < launch->num_slots; ++thread)
    ridge_work_on_copies(launch, RIDGE_MERGE_COPIES, thread, arena);
  ridge_release_locks(RIDGE_ALL_LOCKS);
  free(launch->slots);
}

static int ridge_run_range(struct ridge_launch *launch, struct ridge_program_info info,
                           int64_t begin, int64_t end, char *arena) {
  const char *failure = NULL, *stop = (const char *)launch->stop_flag;
  int64_t index = begin;
  const int fastest = launch->fastest_axis;
  const int order[3] = {fastest, fastest == 0 ? 1 : 0, fastest == 2 ? 1 : 2};
  int turn;
  info.is_first = ridge_join_launch(launch);
  for (turn = 0; turn < 3; index /= launch->grid[order[turn++]]) {
    int axis = order[turn];
    info.grid[axis] = launch->grid[axis];
    info.next_id[axis] = (int32_t)(index % launch->grid[axis]);
  }
  for (index = begin; index < end && !failure; index += info.num_run) {
    if (stop && __atomic_load_n(stop, __ATOMIC_RELAXED))
      break;
    /* A wider load would wait for the stores that have just written these. */
    for (turn = 0; turn < 3; ++turn)
      info.id[turn] = __atomic_load_n(&info.next_id[turn], __ATOMIC_RELAXED);
    for (turn = 0; turn < 3 && ++info.next_id[order[turn]] == info.grid[order[turn]]; ++turn)
      info.next_id[order[turn]] = 0;
    info.num_left = end - index < INT32_MAX ? (int32_t)(end - index) : INT32_MAX;
    failure = launch->entry(launch->arguments, &info, arena);
    info.is_first = 0;
  }
#ifdef __x86_64__
  __builtin_ia32_sfence(); /* Kernels may use non-temporal stores. */
#endif
  if (!failure || __atomic_exchange_n(&launch->has_failed, 1, __ATOMIC_SEQ_CST))
    return 0;
  launch->failure = failure;
  memcpy(launch->failed_id, info.id, sizeof info.id);
  return 1;
}

static int ridge_run_member(struct ridge_launch *launch, int team, int member,
                            struct ridge_team_sums *memory, char *arena) {
  struct ridge_program_info info = ridge_describe_task(launch, RIDGE_RUN_PROGRAM);
  info.team_size = launch->team_size;
  info.member = member;
  info.team = memory;
  return ridge_run_range(launch, info, launch->num_programs * team / launch->num_teams,
                         launch->num_programs * (team + 1) / launch->num_teams, arena);
}

/* The bytes of a member's sums, or 0 unless each of the launch's teams pays. */
static size_t ridge_measure_teams(struct ridge_launch *launch, char *arena) {
  struct ridge_team_sums answer = {1, 0};
  int team;
  for (team = 0; team < launch->num_teams && answer.member_bytes != 0; ++team) {
    answer.member_bytes = 0;
    ridge_run_member(launch, team, -1, &answer, arena);
  }
  return (size_t)answer.member_bytes;
}

static struct ridge_team_sums *ridge_get_team(struct ridge_launch *launch, int team) {
  return (struct ridge_team_sums *)(void *)(launch->teams + launch->team_bytes * (size_t)team);
}

/* For code that may have teams: divides the threads into the largest that pay, if any do. Returns
 * how many indices the launch then has for `ridge_run_programs`. */
static int64_t ridge_form_teams(struct ridge_launch *launch, int64_t count, int num_threads,
                                char *arena) {
  size_t bytes = 0;
  void *teams;
  int size, team;
  launch->num_programs = count;
  for (size = RIDGE_MAX_TEAM_SIZE; size > 1 && bytes == 0 && count > 1 && count <= INT32_MAX;
       --size) {
    launch->team_size = size;
    launch->num_teams = num_threads / size;
    if (num_threads % size == 0)
      bytes = ridge_measure_teams(launch, arena);
  }
  launch->team_bytes = RIDGE_TEAM_HEADER_BYTES + bytes * (size_t)launch->team_size;
  if (bytes == 0 || posix_memalign(&teams, RIDGE_TEAM_HEADER_BYTES,
                                   launch->team_bytes * (size_t)launch->num_teams) != 0)
    return count;
  launch->teams = (char *)teams;
  for (team = 0; team < launch->num_teams; ++team)
    ridge_get_team(launch, team)->num_done = 0;
  return num_threads;
}

/* Runs the programs from `begin` up to `end`, or those of each such owner or member. Returns
 * whether one was the launch's first to fail: a later failure may only be the end of a wait for
 * that one.
 */
static int ridge_run_programs(struct ridge_launch *launch, int64_t begin, int64_t end, int thread,
                              char *arena) {
  struct ridge_program_info info = ridge_describe_task(launch, RIDGE_RUN_PROGRAM);
  int64_t owner, part;
  int index;
  if (launch->teams) {
    for (index = (int)begin; index < end; ++index) {
      int team = index / launch->team_size;
      if (ridge_run_member(launch, team, index % launch->team_size, ridge_get_team(launch, team),
                           arena))
        return 1;
    }
    return 0;
  }
  if (launch->slots)
    info.copies = ridge_work_on_copies(launch, RIDGE_CLEAR_COPIES, thread, arena);
  if (!launch->num_owners)
    return ridge_run_range(launch, info, begin, end, arena);
  part = (launch->buffer_end - launch->buffer_begin) / launch->num_owners;
  info.is_owner = 1;
  /* The outer parts include whatever strays from the buffer. */
  for (owner = begin; owner < end; ++owner) {
    info.owned_begin = owner == 0 ? 0 : launch->buffer_begin + owner * part;
    info.owned_end =
        owner + 1 == launch->num_owners ? INT64_MAX : launch->buffer_begin + (owner + 1) * part;
    if (ridge_run_range(launch, info, 0, launch->num_programs, arena))
      return 1;
  }
  return 0;
}
