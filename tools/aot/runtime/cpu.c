/* Runs a grid's programs on the calling thread and the pool of thread_pool.c. */

struct ridge_argument {
  uint64_t bits;
  /* The addresses of an array's bytes; equal if they are not known. */
  uint64_t begin, end;
};

struct ridge_code {
  ridge_entry *entry;
  /* Whether its programs may wait for each other. */
  int may_wait;
  int wanted_runs, may_contend, may_form_teams, fastest_axis;
};

static pthread_once_t ridge_once = PTHREAD_ONCE_INIT;
static const char *ridge_missing_feature;

static const char *ridge_find_missing_feature(void);

static void ridge_prepare(void) {
  ridge_open_pool(ridge_count_threads());
  ridge_missing_feature = ridge_find_missing_feature();
}

static int ridge_has_arena(void) { return ridge_get_arena(RIDGE_ARENA_BYTES) != NULL; }

static int ridge_run_share(void *launch, int64_t begin, int64_t end, int thread) {
  return ridge_run_programs((struct ridge_launch *)launch, begin, end, thread,
                            ridge_get_arena(RIDGE_ARENA_BYTES));
}

static int ridge_run(const struct ridge_code *code, const int64_t grid[3],
                     const struct ridge_argument *arguments) {
  struct ridge_launch launch;
  struct ridge_job job = {ridge_run_share,   ridge_has_arena, &launch, 0, 0,
                          code->wanted_runs, !code->may_wait, 0,       0, 0};
  int axis, status = ridge_count_programs(grid, INT32_MAX, &job.count);
  if (status != RIDGE_OK || job.count == 0)
    return status;
  memset(&launch, 0, sizeof launch);
  launch.entry = code->entry;
  launch.arguments = arguments;
  launch.fastest_axis = code->fastest_axis;
  for (axis = 0; axis < 3; ++axis)
    launch.grid[axis] = (int32_t)grid[axis];
  pthread_once(&ridge_once, ridge_prepare);
  if (ridge_missing_feature)
    return ridge_fail(RIDGE_DEVICE_ERROR, "the kernel was compiled for a processor with %s",
                      ridge_missing_feature);
  if (ridge_num_threads == 0)
    return ridge_fail(RIDGE_DEVICE_ERROR, "RIDGE_NUM_THREADS must be a number from 1 to %d",
                      RIDGE_MAX_THREADS);
  if (!ridge_has_arena())
    return ridge_fail(RIDGE_DEVICE_ERROR, "cannot allocate scratch memory");

  if (code->may_contend && !code->may_wait && job.count > 1)
    job.count = ridge_prepare_updates(&launch, job.count, ridge_num_threads,
                                      ridge_get_arena(RIDGE_ARENA_BYTES));
  if (code->may_form_teams)
    job.count =
        ridge_form_teams(&launch, job.count, ridge_num_threads, ridge_get_arena(RIDGE_ARENA_BYTES));
  if (code->may_contend && !launch.slots && !launch.num_owners)
    job.contender = (uintptr_t)code->entry;
  /* While the pool serves one launch, another runs on its caller alone if its programs can. */
  if (code->may_wait && job.count > 1 && job.count <= ridge_num_threads) {
    if (!ridge_run_together(&job))
      return ridge_fail(RIDGE_DEVICE_ERROR, "cannot start a thread for each program");
  } else if (job.count == 1 || ridge_num_threads == 1 || !ridge_run_in_pool(&job, 1)) {
    ridge_run_share(&launch, 0, job.count, 0);
  }
  ridge_finish_updates(&launch, ridge_get_arena(RIDGE_ARENA_BYTES));
  free(launch.teams);
  return launch.failure ? ridge_fail(RIDGE_KERNEL_FAULT, "%s", launch.failure) : RIDGE_OK;
}

/* The threads must also end before a library that holds their code is closed. */
__attribute__((destructor)) static void ridge_release(void) { ridge_stop_workers(); }
