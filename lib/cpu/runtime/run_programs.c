/* Runs some of a grid's programs on the calling thread. It is C that also compiles as C++: the
 * library includes it in CpuDevice.cpp, and `--emit c` copies it into each launcher. It comes after
 * entry_point.h and locks.c. */

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { RIDGE_HUGE_PAGE_BYTES = 2 << 20 };

/* A launch that is under way. */
struct ridge_launch {
  ridge_entry *entry;
  const void *arguments;
  int32_t grid[3];
  /* Null, or a byte that ends the launch once it is not 0. */
  const void *stop_flag;
  /* The first program to fail sets these. */
  char has_failed;
  const char *failure;
  int32_t failed_id[3];
  /* 0 until its first run, and then unlike that of any other launch. */
  uint64_t number;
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
    /* Accesses to masked-off rows are redirected here, and would be slow on a page that has never
     * been touched. */
    memset(larger, 0, margins);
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

/* Runs the programs from `begin` up to `end`. Returns whether one was the launch's first to fail:
 * a later failure may only be the end of a wait for that one. */
static int ridge_run_programs(struct ridge_launch *launch, int64_t begin, int64_t end,
                              char *arena) {
  struct ridge_program_info info = {{0},
                                    {0},
                                    {0},
                                    0,
                                    1,
                                    launch->stop_flag,
                                    &launch->has_failed,
                                    ridge_acquire_locks,
                                    ridge_release_locks,
                                    ridge_join_launch(launch)};
  const char *failure = NULL, *stop = (const char *)launch->stop_flag;
  int64_t index = begin;
  int axis;
  for (axis = 0; axis < 3; index /= launch->grid[axis++]) {
    info.grid[axis] = launch->grid[axis];
    info.next_id[axis] = (int32_t)(index % launch->grid[axis]);
  }
  for (index = begin; index < end && !failure; index += info.num_run) {
    if (stop && __atomic_load_n(stop, __ATOMIC_RELAXED))
      break;
    memcpy(info.id, info.next_id, sizeof info.id);
    for (axis = 0; axis < 3 && ++info.next_id[axis] == info.grid[axis]; ++axis)
      info.next_id[axis] = 0;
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
