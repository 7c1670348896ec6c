/* The pool of threads that runs a grid's programs. It is C that also compiles as C++: the library
 * includes it in ThreadPool.cpp, and `--emit c` copies it into each launcher. It comes after
 * thread_count.c. */

#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define RIDGE_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define RIDGE_EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)
#define RIDGE_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define RIDGE_ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_SEQ_CST)
#define RIDGE_OWN_CACHE_LINE __attribute__((aligned(64)))
/* Times that differ by this factor do not differ by chance. */
#define RIDGE_WORSE 1.25

enum {
  /* A thread takes this fraction of its fair share of the indices that are left. */
  RIDGE_RUNS_PER_SHARE = 4,
  RIDGE_LONG_RUN = 64,
  RIDGE_LONGEST_EVEN_RUN = 256,
  /* With more threads, neighbours have a part together, since each thread looks at all in the end.
   */
  RIDGE_MAX_PARTS = 16,
  /* After its workers were dismissed, a job of that kind and size runs alone this many times. */
  RIDGE_JOBS_ALONE = 15,
  RIDGE_REMEMBERED_JOBS = 8,
  /* A job that may contend has this many runs for each thread, unless they would be shorter than
   * `RIDGE_SHORTEST_RUN_NANOSECONDS`; and is not watched if it has under `RIDGE_MIN_WATCHED_RUNS`.
   */
  RIDGE_WATCHED_RUNS = 64,
  RIDGE_MIN_WATCHED_RUNS = 16,
  RIDGE_SHORTEST_RUN_NANOSECONDS = 3000,
  RIDGE_MAX_RUNS_ALONE = 8,
  /* In less time, sharing it could gain little, and would be over before it was judged. */
  RIDGE_SHORTEST_WATCHED_NANOSECONDS = 50000,
  /* A waiting thread spins long enough to bridge back-to-back launches, and then sleeps. */
  RIDGE_SPIN_NANOSECONDS = 100000,
  /* After this long, an idle worker spins only while no other thread wants its core. */
  RIDGE_SELFISH_NANOSECONDS = 10000
};

/* As `RunLength` in ThreadPool.h. */
enum { RIDGE_SHORT_RUNS, RIDGE_LONG_RUNS, RIDGE_EVEN_RUNS };

/* Work on the indices from 0 up to `count`. */
struct ridge_job {
  /* Does a run of them on the thread of this number. A result other than 0 cancels the rest. */
  int (*run)(void *context, int64_t begin, int64_t end, int thread);
  /* Null, or what says whether the calling thread has what it needs to take part. */
  int (*prepare_thread)(void);
  void *context;
  int64_t count, next;
  int wanted_runs;
  /* Whether the indices may be taken in any order. Each thread then begins with its own part of
   * them, and so finds in its caches what it left there in the last job. */
  int is_unordered;
  /* 0, or if threads may hinder each other, as with atomics, what tells the job from other kinds.
   */
  uintptr_t contender;
  /* These start as 0. While such a job is watched, all runs have one length, and the threads with
   * the highest numbers may be dismissed. */
  int num_dismissed;
  int64_t run_length;
};

struct ridge_part {
  RIDGE_OWN_CACHE_LINE int64_t next;
  int64_t end;
};

/* Threads that wait for one condition. */
struct ridge_waiters {
  pthread_mutex_t mutex;
  pthread_cond_t condition;
  int num_sleepers;
};

static int ridge_num_threads;

static struct {
  RIDGE_OWN_CACHE_LINE unsigned epoch;
  struct ridge_job *job;
  int is_closing;
  /* The workers that may be looking at the job. */
  RIDGE_OWN_CACHE_LINE int num_visitors;
  RIDGE_OWN_CACHE_LINE struct ridge_waiters idle;
  struct ridge_waiters finishing;
  /* The rest belongs to the thread that has set `is_taken`. */
  RIDGE_OWN_CACHE_LINE int is_taken;
  int num_workers, caller_core;
  cpu_set_t cores;
  struct {
    uintptr_t contender;
    int64_t count;
    int jobs_left;
  } alone[RIDGE_REMEMBERED_JOBS];
  pthread_t workers[RIDGE_MAX_THREADS];
  /* It sets these before it shares a job, and then all threads take from them. */
  struct ridge_part parts[RIDGE_MAX_PARTS];
} ridge_pool;

/* Also for the child of a fork, which has none of the workers. */
static void ridge_reset_pool(void) {
  memset(&ridge_pool, 0, sizeof ridge_pool);
  pthread_mutex_init(&ridge_pool.idle.mutex, NULL);
  pthread_cond_init(&ridge_pool.idle.condition, NULL);
  pthread_mutex_init(&ridge_pool.finishing.mutex, NULL);
  pthread_cond_init(&ridge_pool.finishing.condition, NULL);
}

/* To be called once, before anything else here. Workers start with the first job. */
static void ridge_open_pool(int num_threads) {
  ridge_num_threads = num_threads;
  ridge_reset_pool();
  pthread_atfork(NULL, NULL, ridge_reset_pool);
}

/* What the length of each run is a multiple of, if there are to be `num_runs` or more. */
static int64_t ridge_get_unit(const struct ridge_job *job, int64_t num_runs) {
  int64_t unit = job->wanted_runs != RIDGE_SHORT_RUNS ? RIDGE_LONG_RUN : 1;
  while (unit > 1 && unit * num_runs > job->count)
    unit /= 2;
  return unit;
}

/* The length of a run, if `left` indices are left for `num_sharers` of the `num_threads`. Unless
 * the job sets it, runs shrink towards the end, which balances uneven work (guided
 * self-scheduling). */
static int64_t ridge_get_run_length(const struct ridge_job *job, int64_t left, int num_sharers,
                                    int num_threads) {
  int64_t unit = ridge_get_unit(job, (int64_t)RIDGE_RUNS_PER_SHARE * num_threads);
  int64_t share = left / ((int64_t)RIDGE_RUNS_PER_SHARE * num_sharers) & -unit;
  if (job->wanted_runs == RIDGE_EVEN_RUNS && !job->run_length) {
    int64_t rounds = (job->count - 1) / ((int64_t)RIDGE_LONGEST_EVEN_RUN * num_threads) + 1;
    return (job->count - 1) / (rounds * num_threads) + 1;
  }
  return job->run_length ? job->run_length : share > unit ? share : unit;
}

/* Does one run of the indices from `*next` up to `limit`, and returns its length: 0 once none is
 * left, or the job has been cancelled. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the atomic changes it. */
static int64_t ridge_take_run_from(struct ridge_job *job, int64_t *next, int64_t limit,
                                   int num_sharers, int thread) {
  int64_t begin;
  while ((begin = RIDGE_LOAD(*next)) < limit && RIDGE_LOAD(job->next) < job->count) {
    int64_t end = begin + ridge_get_run_length(job, limit - begin, num_sharers, ridge_num_threads);
    end = end < limit ? end : limit;
    if (!__atomic_compare_exchange_n(next, &begin, end, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      continue;
    if (job->run(job->context, begin, end, thread))
      RIDGE_STORE(job->next, job->count);
    return end - begin;
  }
  return 0;
}

static int64_t ridge_take_run(struct ridge_job *job, int thread) {
  return ridge_take_run_from(job, &job->next, job->count, ridge_num_threads, thread);
}

static int ridge_count_parts(void) {
  return ridge_num_threads < RIDGE_MAX_PARTS ? ridge_num_threads : RIDGE_MAX_PARTS;
}

static void ridge_make_parts(const struct ridge_job *job) {
  int part, count = ridge_count_parts();
  int64_t begin = 0, unit = ridge_get_unit(job, (int64_t)RIDGE_RUNS_PER_SHARE * ridge_num_threads);
  unit = job->wanted_runs == RIDGE_EVEN_RUNS ? 1 : unit;
  for (part = 0; part < count; ++part) {
    int64_t end = job->count / count * (part + 1) + job->count % count * (part + 1) / count;
    ridge_pool.parts[part].next = begin;
    ridge_pool.parts[part].end = begin = part + 1 < count ? (end + unit / 2) & -unit : end;
  }
}

/* Does the thread's own part, and then helps with the others. */
static void ridge_work_on_parts(struct ridge_job *job, int thread) {
  int turn, count = ridge_count_parts();
  int own = thread * count / ridge_num_threads, num_sharers = (ridge_num_threads - 1) / count + 1;
  for (turn = 0; turn < count; ++turn) {
    struct ridge_part *part = &ridge_pool.parts[(own + turn) % count];
    while (ridge_take_run_from(job, &part->next, part->end, num_sharers, thread))
      ;
  }
}

static void ridge_work(struct ridge_job *job, int thread) {
  if (job->is_unordered)
    ridge_work_on_parts(job, thread);
  else
    while (thread < ridge_num_threads - RIDGE_LOAD(job->num_dismissed) &&
           ridge_take_run(job, thread))
      ;
}

static int ridge_prepare_thread(const struct ridge_job *job) {
  return !job->prepare_thread || job->prepare_thread();
}

static int64_t ridge_read_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Does one run on the caller. Returns the nanoseconds for each index, or 0 once none is left. */
static double ridge_time_run(struct ridge_job *job) {
  int64_t start = ridge_read_clock(), length = ridge_take_run(job, 0);
  return length ? (double)(ridge_read_clock() - start + 1) / (double)length : 0;
}

/* Times the first runs of a job that may contend, before any worker knows of it, until the caches
 * are warm. Returns the nanoseconds for each index, or 0 if the job is not to be watched. */
static double ridge_time_alone(struct ridge_job *job) {
  int64_t fewest = (int64_t)RIDGE_MIN_WATCHED_RUNS * ridge_num_threads;
  int64_t unit = ridge_get_unit(job, fewest);
  double alone, next;
  int runs = 1;
  if (!job->contender || job->count < fewest)
    return 0;
  job->run_length = (job->count / RIDGE_WATCHED_RUNS / ridge_num_threads & -unit) + unit;
  alone = ridge_time_run(job);
  while (alone * (double)job->run_length < (double)RIDGE_SHORTEST_RUN_NANOSECONDS)
    job->run_length *= 2;
  while ((next = ridge_time_run(job)) > 0 && next < 0.9 * alone && ++runs < RIDGE_MAX_RUNS_ALONE)
    alone = next;
  return alone;
}

static void ridge_relax_core(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* Spins, giving way to other threads after `selfish_time`, and then sleeps. */
static void ridge_wait_until(struct ridge_waiters *waiters, int64_t selfish_time,
                             int (*is_ready)(unsigned), unsigned argument) {
  int64_t start, waited;
  if (is_ready(argument))
    return;
  start = ridge_read_clock();
  for (waited = 0; waited < RIDGE_SPIN_NANOSECONDS; waited = ridge_read_clock() - start) {
    if (is_ready(argument))
      return;
    if (waited < selfish_time)
      ridge_relax_core();
    else
      sched_yield();
  }
  pthread_mutex_lock(&waiters->mutex);
  RIDGE_ADD(waiters->num_sleepers, 1);
  while (!is_ready(argument))
    pthread_cond_wait(&waiters->condition, &waiters->mutex);
  RIDGE_ADD(waiters->num_sleepers, -1);
  pthread_mutex_unlock(&waiters->mutex);
}

/* To be called after the condition has become true. */
static void ridge_wake_all(struct ridge_waiters *waiters) {
  if (RIDGE_LOAD(waiters->num_sleepers) == 0)
    return;
  /* A sleeper holds the mutex from its last look at the condition until it can be woken. */
  pthread_mutex_lock(&waiters->mutex);
  pthread_mutex_unlock(&waiters->mutex);
  pthread_cond_broadcast(&waiters->condition);
}

static int ridge_has_news(unsigned seen) { return RIDGE_LOAD(ridge_pool.epoch) != seen; }

static int ridge_has_no_visitors(unsigned unused) {
  (void)unused;
  return RIDGE_LOAD(ridge_pool.num_visitors) == 0;
}

static void *ridge_serve(void *number) {
  int thread = (int)(intptr_t)number;
  pthread_setname_np(pthread_self(), "ridge-worker");
  for (;;) {
    unsigned seen = RIDGE_LOAD(ridge_pool.epoch);
    struct ridge_job *job;
    if (RIDGE_LOAD(ridge_pool.is_closing))
      return NULL;
    /* Announcing the visit before looking keeps the job alive for as long as it is in use. */
    RIDGE_ADD(ridge_pool.num_visitors, 1);
    if ((job = RIDGE_LOAD(ridge_pool.job)) && ridge_prepare_thread(job))
      ridge_work(job, thread);
    if (RIDGE_ADD(ridge_pool.num_visitors, -1) == 0)
      ridge_wake_all(&ridge_pool.finishing);
    ridge_wait_until(&ridge_pool.idle, RIDGE_SELFISH_NANOSECONDS, ridge_has_news, seen);
  }
}

/* If the system allows no more threads, those that exist do the work. */
static void ridge_start_workers(void) {
  sched_getaffinity(0, sizeof ridge_pool.cores, &ridge_pool.cores);
  ridge_pool.caller_core = -1;
  for (; ridge_pool.num_workers < ridge_num_threads - 1; ++ridge_pool.num_workers) {
    intptr_t thread = ridge_pool.num_workers + 1;
    if (pthread_create(&ridge_pool.workers[thread - 1], NULL, ridge_serve, (void *)thread) != 0)
      return;
  }
}

/* Linux tends to wake a thread on its waker's core, above all in a virtual machine, and may leave
 * the two sharing it for many launches while another core idles. */
static void ridge_keep_workers_off(int core) {
  cpu_set_t others;
  int worker;
  if (core == ridge_pool.caller_core || core < 0 ||
      CPU_COUNT(&ridge_pool.cores) < ridge_num_threads)
    return;
  ridge_pool.caller_core = core;
  others = ridge_pool.cores;
  CPU_CLR((size_t)core, &others);
  for (worker = 0; worker < ridge_pool.num_workers; ++worker)
    pthread_setaffinity_np(ridge_pool.workers[worker], sizeof others, &others);
}

static void ridge_call_workers(void) {
  RIDGE_ADD(ridge_pool.epoch, 1);
  ridge_wake_all(&ridge_pool.idle);
}

/* Works on the job with `num_threads`, until they are found to need over `limit` nanoseconds for
 * each index. Returns what they need, or 0 once no index is left. */
static double ridge_work_until_slow(struct ridge_job *job, int num_threads, double limit) {
  int own_runs = 0;
  int64_t start = ridge_read_clock(), first = RIDGE_LOAD(job->next);
  while (ridge_take_run(job, 0)) {
    int64_t now = ridge_read_clock(), taken = RIDGE_LOAD(job->next) - first;
    /* The workers are, on average, in the middle of their runs. */
    int64_t done = taken - job->run_length * (num_threads - 1) / 2;
    if (num_threads > 1 && taken == job->run_length) {
      /* No worker has arrived yet. */
      start = now;
      first += taken;
    } else if (++own_runs > 1 && done > 0 && (double)(now - start) > limit * (double)done) {
      return (double)(now - start) / (double)done;
    }
  }
  return 0;
}

/* Works on until only `num_threads` are left, and the caches have followed. */
static void ridge_dismiss(struct ridge_job *job, int num_threads) {
  RIDGE_STORE(job->num_dismissed, ridge_num_threads - num_threads);
  while (RIDGE_LOAD(ridge_pool.num_visitors) >= num_threads && ridge_take_run(job, 0))
    ;
  ridge_take_run(job, 0);
}

/* Dismisses half of the threads whenever all together get on no faster than one did alone. If that
 * makes it worse, the later indices just have more work, so all threads are called back. */
static void ridge_work_and_watch(struct ridge_job *job, double alone) {
  int num_threads = ridge_num_threads;
  double before = 0, pace;
  while ((pace = ridge_work_until_slow(job, num_threads,
                                       num_threads > 1 ? alone : RIDGE_WORSE * before)) > 0) {
    if (num_threads == ridge_num_threads || pace < RIDGE_WORSE * before) {
      before = pace;
      ridge_dismiss(job, num_threads = (num_threads + 1) / 2);
    } else {
      alone = pace * num_threads;
      num_threads = ridge_num_threads;
      RIDGE_STORE(job->num_dismissed, 0);
      ridge_call_workers();
    }
  }
}

/* `alone` is what `ridge_time_alone` has returned. */
static void ridge_share(struct ridge_job *job, double alone) {
  if (job->is_unordered)
    ridge_make_parts(job);
  ridge_keep_workers_off(sched_getcpu());
  RIDGE_STORE(ridge_pool.job, job);
  ridge_call_workers();
  if (alone > 0)
    ridge_work_and_watch(job, alone);
  ridge_work(job, 0);
  RIDGE_STORE(ridge_pool.job, (struct ridge_job *)NULL);
  ridge_wait_until(&ridge_pool.finishing, RIDGE_SPIN_NANOSECONDS, ridge_has_no_visitors, 0);
}

/* For a job that may contend. Finding out that it does takes time, so that is remembered. */
static void ridge_share_if_it_pays(struct ridge_job *job) {
  uint64_t hash = (job->contender + (uint64_t)job->count) * UINT64_C(0x9e3779b97f4a7c15);
  int slot = (int)(hash >> 32 & (RIDGE_REMEMBERED_JOBS - 1));
  double alone;
  job->is_unordered = 0;
  if (ridge_pool.alone[slot].contender == job->contender &&
      ridge_pool.alone[slot].count == job->count && ridge_pool.alone[slot].jobs_left > 0) {
    --ridge_pool.alone[slot].jobs_left;
    job->run_length = job->count;
    ridge_work(job, 0);
    return;
  }
  alone = ridge_time_alone(job);
  if (alone > 0 && alone * (double)job->count < (double)RIDGE_SHORTEST_WATCHED_NANOSECONDS)
    ridge_work(job, 0);
  else
    ridge_share(job, alone);
  if (job->num_dismissed == ridge_num_threads - 1) {
    ridge_pool.alone[slot].contender = job->contender;
    ridge_pool.alone[slot].count = job->count;
    ridge_pool.alone[slot].jobs_left = RIDGE_JOBS_ALONE;
  }
}

/* Runs the job on the caller, as thread 0, and on whichever workers arrive in time. Returns 0,
 * having done nothing, unless the pool is free and has `min_threads`, the caller included. */
static int ridge_run_in_pool(struct ridge_job *job, int64_t min_threads) {
  int is_large_enough;
  if (RIDGE_EXCHANGE(ridge_pool.is_taken, 1))
    return 0;
  if (ridge_pool.num_workers == 0)
    ridge_start_workers();
  is_large_enough = ridge_pool.num_workers + 1 >= min_threads;
  if (is_large_enough && job->contender && min_threads <= 1)
    ridge_share_if_it_pays(job);
  else if (is_large_enough)
    ridge_share(job, 0);
  RIDGE_STORE(ridge_pool.is_taken, 0);
  return is_large_enough;
}

/* Threads of one job. None starts before all are ready, or it might wait for a missing one. */
struct ridge_team {
  struct ridge_job *job;
  int num_ready, has_failed;
};

static void *ridge_join_team(void *argument) {
  struct ridge_team *team = (struct ridge_team *)argument;
  int thread = 0;
  if (ridge_prepare_thread(team->job))
    thread = RIDGE_ADD(team->num_ready, 1) - 1;
  else
    RIDGE_STORE(team->has_failed, 1);
  while (RIDGE_LOAD(team->num_ready) < team->job->count) {
    if (RIDGE_LOAD(team->has_failed))
      return NULL;
    sched_yield();
  }
  ridge_work(team->job, thread);
  return NULL;
}

/* Runs all indices at once, so that they may wait for each other: in the pool, or on new threads if
 * it is busy. There are at most `ridge_num_threads`. Returns 0 if the system lacks the threads. */
static int ridge_run_together(struct ridge_job *job) {
  struct ridge_team team = {job, 0, 0};
  pthread_t threads[RIDGE_MAX_THREADS];
  int count = 0;
  if (job->count > 1 && ridge_run_in_pool(job, job->count))
    return 1;
  while (count < job->count - 1 &&
         pthread_create(&threads[count], NULL, ridge_join_team, &team) == 0)
    ++count;
  if (count < job->count - 1)
    RIDGE_STORE(team.has_failed, 1);
  ridge_join_team(&team);
  while (count > 0)
    pthread_join(threads[--count], NULL);
  return !team.has_failed;
}

/* Ends the workers, unless they are busy. The next job starts new ones. */
__attribute__((unused)) static void ridge_stop_workers(void) {
  if (RIDGE_EXCHANGE(ridge_pool.is_taken, 1))
    return;
  RIDGE_STORE(ridge_pool.is_closing, 1);
  ridge_call_workers();
  while (ridge_pool.num_workers > 0)
    pthread_join(ridge_pool.workers[--ridge_pool.num_workers], NULL);
  RIDGE_STORE(ridge_pool.is_closing, 0);
  RIDGE_STORE(ridge_pool.is_taken, 0);
}
