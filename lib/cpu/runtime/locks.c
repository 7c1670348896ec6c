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

/* Weak, so that all the launchers of a program share it. */
extern struct ridge_lock ridge_locks[RIDGE_NUM_LOCKS];
__attribute__((weak)) struct ridge_lock ridge_locks[RIDGE_NUM_LOCKS];

/* The child of a fork has none of the threads that held them. */
static void ridge_reset_locks(void) { memset(ridge_locks, 0, sizeof ridge_locks); }

__attribute__((constructor)) static void ridge_prepare_locks(void) {
  pthread_atfork(NULL, NULL, ridge_reset_locks);
}

/* All threads take locks in ascending order, so none can wait for another in a circle. */
static void ridge_acquire_locks(uint32_t set) {
  for (; set; set &= set - 1) {
    int *is_held = &ridge_locks[__builtin_ctz(set)].is_held;
    unsigned tries = 0;
    while (__atomic_exchange_n(is_held, 1, __ATOMIC_ACQUIRE))
      while (__atomic_load_n(is_held, __ATOMIC_RELAXED))
        if (++tries > RIDGE_TRIES_BEFORE_YIELDING)
          sched_yield();
  }
}

static void ridge_release_locks(uint32_t set) {
  for (; set; set &= set - 1)
    __atomic_store_n(&ridge_locks[__builtin_ctz(set)].is_held, 0, __ATOMIC_RELEASE);
}
