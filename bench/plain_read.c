/* Reads memory and does nothing with it, as calibration does. cpu_decoding.py compiles this for the
 * device's vectors, and lets it take turns with the kernels. */

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <time.h>

typedef int Vector __attribute__((vector_size(VECTOR_BYTES)));

enum { kSliceVectors = (1 << 20) / VECTOR_BYTES, kStreams = 4 };

struct Part {
  pthread_t thread;
  const volatile Vector *data;
  size_t slices;
  int hasStreams, threads, *ready;
  double seconds;
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline void readSlices(const struct Part *part, size_t streams) {
  const volatile Vector *end = part->data + part->slices * kSliceVectors;
  for (const volatile Vector *slice = part->data; slice < end; slice += kSliceVectors)
#pragma GCC unroll 4
    for (size_t i = 0; i < kSliceVectors / streams; ++i)
#pragma GCC unroll 4
      for (size_t stream = 0; stream < streams; ++stream)
        (void)slice[stream * (kSliceVectors / streams) + i];
}

static void *readPart(void *argument) {
  struct Part *part = argument;
  __atomic_add_fetch(part->ready, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(part->ready, __ATOMIC_RELAXED) < part->threads)
    sched_yield();
  double start = now();
  if (part->hasStreams)
    readSlices(part, kStreams);
  else
    readSlices(part, 1);
  part->seconds = now() - start;
  return NULL;
}

/* The bytes in a second of all threads together, each on its core of `cores` and in its own part
 * of the data, with one stream or several. 0 if the threads cannot start. */
double measureReading(const Vector *data, size_t bytes, const int *cores, int threads,
                      int hasStreams) {
  struct Part parts[threads];
  size_t slices = bytes / sizeof(Vector) / kSliceVectors / (size_t)threads;
  int ready = 0, started = 0;
  for (int failed = 0; started < threads && !failed; started += !failed) {
    struct Part *part = &parts[started];
    *part = (struct Part){
        0, data + started * slices * kSliceVectors, slices, hasStreams, threads, &ready, 0};
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(cores[started], &core);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof core, &core);
    failed = pthread_create(&part->thread, &attributes, readPart, part);
    pthread_attr_destroy(&attributes);
  }
  __atomic_add_fetch(&ready, threads - started, __ATOMIC_RELAXED);
  double rate = 0;
  for (int thread = 0; thread < started; ++thread) {
    pthread_join(parts[thread].thread, NULL);
    rate += (double)(slices * kSliceVectors * sizeof(Vector)) / parts[thread].seconds;
  }
  return started == threads ? rate : 0;
}
