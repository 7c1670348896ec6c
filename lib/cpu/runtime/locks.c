/* The locks that atomics hold; entry_point.h says how they are used. It is C that also compiles as
 * C++, and comes after that file. */

#include <pthread.h>
#include <sched.h>
#include <string.h>

/* A waiting thread tries this often before it lets the holder have its core. */
enum { RIDGE_TRIES_BEFORE_YIELDING = 256 };

struct ridge_lock {
  __attribute__((aligned(64))) int is_held;
};

/* Weak, so that all the launchers of a program share it. The last lock stands for all the others,
 * which saves taking each: its holder waits until they are free, and they give way to it. */
extern struct ridge_lock ridge_page_locks[RIDGE_NUM_LOCKS + 1];
__attribute__((weak)) struct ridge_lock ridge_page_locks[RIDGE_NUM_LOCKS + 1];

/* The child of a fork has none of the threads that held them. */
static void ridge_reset_locks(void) { memset(ridge_page_locks, 0, sizeof ridge_page_locks); }

__attribute__((constructor)) static void ridge_prepare_locks(void) {
  pthread_atfork(NULL, NULL, ridge_reset_locks);
}

static void ridge_await_lock(int lock) {
  unsigned tries = 0;
  while (__atomic_load_n(&ridge_page_locks[lock].is_held, __ATOMIC_SEQ_CST))
    if (++tries > RIDGE_TRIES_BEFORE_YIELDING)
      sched_yield();
}

static void ridge_take_lock(int lock) {
  while (__atomic_exchange_n(&ridge_page_locks[lock].is_held, 1, __ATOMIC_SEQ_CST))
    ridge_await_lock(lock);
}

static void ridge_release_locks(uint32_t set) {
  /* The set of all locks is held through one further lock, whose bit is the next one up. */
  for (set = set == RIDGE_ALL_LOCKS ? set + 1 : set; set; set &= set - 1)
    __atomic_store_n(&ridge_page_locks[__builtin_ctz(set)].is_held, 0, __ATOMIC_RELEASE);
}

/* All threads take locks in ascending order, so none can wait for another in a circle. */
static void ridge_acquire_locks(uint32_t set) {
  uint32_t left;
  int lock;
  if (set == RIDGE_ALL_LOCKS) {
    ridge_take_lock(RIDGE_NUM_LOCKS);
    for (lock = 0; lock < RIDGE_NUM_LOCKS; ++lock)
      ridge_await_lock(lock);
    return;
  }
  for (;;) {
    for (left = set; left; left &= left - 1)
      ridge_take_lock(__builtin_ctz(left));
    if (!__atomic_load_n(&ridge_page_locks[RIDGE_NUM_LOCKS].is_held, __ATOMIC_SEQ_CST))
      return;
    ridge_release_locks(set);
    ridge_await_lock(RIDGE_NUM_LOCKS);
  }
}
