/* Runs the ahead-of-time GEMM on each "M N K OFFSET TRANS_B" among its arguments, and prints the
   variant and how many elements differ from a plain loop's. With GPU defined it uses the driver,
   and also prints the launch's milliseconds. */

#include "matmul.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef GPU
#include <cuda.h>

static CUstream stream;
static CUevent before, after;
#define LAUNCH(...) (cuEventRecord(before, stream), matmul_launch(stream, __VA_ARGS__))

static void start(void) {
  CUcontext context;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, GPU);
  cuCtxSetCurrent(context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuEventCreate(&before, CU_EVENT_DEFAULT);
  cuEventCreate(&after, CU_EVENT_DEFAULT);
}

/* The stand-in has only the first version of this function. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

static float stop_clock(void) {
  float milliseconds;
  if (cuEventRecord(after, stream) || cuCtxSynchronize() ||
      cuEventElapsedTime(&milliseconds, before, after))
    exit(1);
  return milliseconds;
}

static ELEMENT *upload(ELEMENT *host, size_t count) {
  CUdeviceptr address;
  cuMemAlloc(&address, count * sizeof *host);
  cuMemcpyHtoD(address, host, count * sizeof *host);
  cuCtxSynchronize();
  return (ELEMENT *)address;
}

static void download(ELEMENT *host, ELEMENT *device, size_t count) {
  if (cuCtxSynchronize() || cuMemcpyDtoH(host, (CUdeviceptr)device, count * sizeof *host))
    exit(1);
}
#else
#define LAUNCH matmul_launch
#define start()
#define stop_clock() 0
#define upload(host, count) (host)
#define download(host, device, count)
#endif

/* Small integers, whose sums every type holds exactly. */
static ELEMENT *fill(size_t count) {
  ELEMENT *elements = malloc(count * sizeof *elements);
  for (size_t i = 0; i < count; ++i)
    elements[i] = (ELEMENT)(rand() % 5 - 2);
  return elements;
}

static void multiply(int m, int n, int k, int offset, int trans_b) {
  size_t size_a = m * k + offset + 1, size_b = k * n + 1, size_c = m * n + 1;
  int stride_bk = trans_b ? 1 : n, stride_bn = trans_b ? k : 1, wrong = 0;
  ELEMENT *a = fill(size_a), *b = fill(size_b), *c = fill(size_c), guard = c[m * n];
  ELEMENT *on_a = upload(a, size_a), *on_b = upload(b, size_b), *on_c = upload(c, size_c);

#define ARGUMENTS on_a + offset, on_b, on_c, m, n, k, k, 1, stride_bk, stride_bn, n, 1
  int status = LAUNCH(ARGUMENTS);
  if (status != RIDGE_OK) {
    fprintf(stderr, "error %d: %s\n", status, matmul_last_error());
    exit(1);
  }
  float milliseconds = stop_clock();
  download(c, on_c, size_c);
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int j = 0; j < k; ++j)
      sum += (float)a[offset + i / n * k + j] * (float)b[j * stride_bk + i % n * stride_bn];
    wrong += (float)c[i] != sum;
  }
  printf("%d %d %g\n", matmul_choose(ARGUMENTS), wrong + (c[m * n] != guard), milliseconds);
  free(a);
  free(b);
  free(c);
}

int main(int argc, char **argv) {
  start();
  for (int i = 1; i < argc; ++i) {
    int m, n, k, offset, trans_b;
    if (sscanf(argv[i], "%d %d %d %d %d", &m, &n, &k, &offset, &trans_b) == 5)
      multiply(m, n, k, offset, trans_b);
    else
      matmul_unload();
  }
  return 0;
}
