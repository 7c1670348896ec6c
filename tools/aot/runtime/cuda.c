/* Launches through the CUDA driver. It is opened at run time, so a build does not link to it. */

#include <dlfcn.h>

enum {
  RIDGE_MAX_GRID_YZ = 65535,
  /* A kernel must ask for shared memory beyond this. */
  RIDGE_DEFAULT_SHARED_BYTES = 48 * 1024,
  /* From cuda.h. */
  RIDGE_CUDA_ERROR_ILLEGAL_INSTRUCTION = 715,
  RIDGE_CUDA_ERROR_LAUNCH_FAILED = 719,
  RIDGE_CU_JIT_ERROR_LOG_BUFFER = 5,
  RIDGE_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
  RIDGE_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
};

struct ridge_argument {
  uint64_t bits;
};

struct ridge_code {
  const char *image; /* PTX, or a cubin. */
  const char *entry;
  const int64_t *plan;
};

/* A module belongs to the context that loaded it. */
struct ridge_module {
  const struct ridge_code *code;
  void *context, *module, *function;
  struct ridge_module *next;
};

static struct {
  int (*init)(unsigned);
  int (*get_error_name)(int, const char **);
  int (*get_device)(int *, int);
  int (*retain_primary_context)(void **, int);
  int (*get_context)(void **);
  int (*push_context)(void *);
  int (*pop_context)(void **);
  int (*load_module)(void **, const void *, unsigned, int *, void **);
  int (*unload_module)(void *);
  int (*get_function)(void **, void *, const char *);
  int (*set_attribute)(void *, int, int);
  struct ridge_launcher launcher;
} ridge_driver;

/* Guards what follows, and the opening of the driver. */
static pthread_mutex_t ridge_mutex = PTHREAD_MUTEX_INITIALIZER;
static int ridge_is_open;
static void *ridge_primary_context;
static struct ridge_module *ridge_modules;

/* Turns the result of a driver call into a status. */
static int ridge_check(int result, const char *action, const char *detail) {
  const char *name = NULL;
  if (result == 0)
    return RIDGE_OK;
  if (result == RIDGE_CUDA_ERROR_LAUNCH_FAILED || result == RIDGE_CUDA_ERROR_ILLEGAL_INSTRUCTION)
    detail = "a tl.device_assert may have failed; compile with --disable wgmma to see its message";
  ridge_driver.get_error_name(result, &name);
  return ridge_fail(RIDGE_DEVICE_ERROR, "cannot %s: CUDA error %d (%s)%s%s", action, result,
                    name ? name : "unknown", *detail ? ": " : "", detail);
}

static int ridge_open_driver(void) {
  /* The plain names of those with a suffix belong to an older interface. */
  const struct {
    const char *name;
    void *place;
  } functions[] = {{"cuInit", &ridge_driver.init},
                   {"cuGetErrorName", &ridge_driver.get_error_name},
                   {"cuDeviceGet", &ridge_driver.get_device},
                   {"cuDevicePrimaryCtxRetain", &ridge_driver.retain_primary_context},
                   {"cuCtxGetCurrent", &ridge_driver.get_context},
                   {"cuCtxPushCurrent_v2", &ridge_driver.push_context},
                   {"cuCtxPopCurrent_v2", &ridge_driver.pop_context},
                   {"cuModuleLoadDataEx", &ridge_driver.load_module},
                   {"cuModuleUnload", &ridge_driver.unload_module},
                   {"cuModuleGetFunction", &ridge_driver.get_function},
                   {"cuFuncSetAttribute", &ridge_driver.set_attribute},
                   {"cuLaunchKernel", &ridge_driver.launcher.launch},
                   {"cuLaunchCooperativeKernel", &ridge_driver.launcher.launch_cooperative}};
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  void *address;
  size_t i;
  if (!library)
    return ridge_fail(RIDGE_DEVICE_ERROR, "there is no CUDA driver: %s", dlerror());
  for (i = 0; i < sizeof functions / sizeof *functions; ++i) {
    address = dlsym(library, functions[i].name);
    if (!address)
      return ridge_fail(RIDGE_DEVICE_ERROR, "the CUDA driver lacks %s", functions[i].name);
    memcpy(functions[i].place, &address, sizeof address);
  }
  address = dlsym(library, "cuTensorMapEncodeTiled");
  memcpy(&ridge_driver.launcher.encode_map, &address, sizeof address);
  address = dlsym(library, "cuLaunchKernelEx");
  memcpy(&ridge_driver.launcher.launch_with_attributes, &address, sizeof address);
  return ridge_check(ridge_driver.init(0), "start the CUDA driver", "");
}

/* Finds the thread's context. Without one it pushes the first GPU's, as the CUDA runtime would. */
static int ridge_enter_context(void **context, int *is_pushed) {
  int status = ridge_is_open ? RIDGE_OK : ridge_open_driver(), result, device;
  if (status != RIDGE_OK)
    return status;
  ridge_is_open = 1;
  result = ridge_driver.get_context(context);
  if (result == 0 && !*context) {
    if (!ridge_primary_context && (result = ridge_driver.get_device(&device, 0)) == 0)
      result = ridge_driver.retain_primary_context(&ridge_primary_context, device);
    if (result == 0)
      result = ridge_driver.push_context(*context = ridge_primary_context);
    *is_pushed = result == 0;
  }
  return ridge_check(result, "get a CUDA context", "");
}

static int ridge_load_module(struct ridge_module *loaded) {
  const struct ridge_code *code = loaded->code;
  char log[512] = "";
  int options[] = {RIDGE_CU_JIT_ERROR_LOG_BUFFER, RIDGE_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  int result = ridge_driver.load_module(&loaded->module, code->image, 2, options, values);
  if (result != 0)
    return ridge_check(result, "load the kernel", log);
  result = ridge_driver.get_function(&loaded->function, loaded->module, code->entry);
  if (result == 0 && code->plan[RIDGE_PLAN_SHARED_BYTES] > RIDGE_DEFAULT_SHARED_BYTES)
    result = ridge_driver.set_attribute(loaded->function,
                                        RIDGE_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        (int)code->plan[RIDGE_PLAN_SHARED_BYTES]);
  if (result != 0)
    ridge_driver.unload_module(loaded->module);
  return ridge_check(result, "give the kernel its shared memory", "");
}

static int ridge_find_function(const struct ridge_code *code, void *context, void **function) {
  struct ridge_module *loaded = ridge_modules;
  while (loaded && (loaded->code != code || loaded->context != context))
    loaded = loaded->next;
  if (!loaded) {
    struct ridge_module fresh = {code, context, NULL, NULL, ridge_modules};
    int status = ridge_load_module(&fresh);
    if (status != RIDGE_OK)
      return status;
    if (!(loaded = (struct ridge_module *)malloc(sizeof *loaded)))
      return ridge_fail(RIDGE_DEVICE_ERROR, "out of memory");
    *loaded = fresh;
    ridge_modules = loaded;
  }
  *function = loaded->function;
  return RIDGE_OK;
}

static int ridge_run(const struct ridge_code *code, const int64_t grid[3],
                     struct ridge_argument *arguments, struct CUstream_st *stream) {
  void *context = NULL, *function = NULL, *addresses[RIDGE_MAX_ARGUMENTS + 1 + RIDGE_MAX_MAPS];
  CUtensorMap maps[RIDGE_MAX_MAPS];
  int64_t count;
  int is_pushed = 0, status = ridge_count_programs(grid, RIDGE_MAX_GRID_YZ, &count);
  if (status != RIDGE_OK || count == 0)
    return status;

  pthread_mutex_lock(&ridge_mutex);
  status = ridge_enter_context(&context, &is_pushed);
  if (status == RIDGE_OK)
    status = ridge_find_function(code, context, &function);
  pthread_mutex_unlock(&ridge_mutex);

  if (status == RIDGE_OK)
    status = ridge_check(ridge_enqueue(&ridge_driver.launcher, function, code->plan,
                                       (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2],
                                       &arguments->bits, stream, maps, addresses),
                         "launch the kernel", "");
  if (is_pushed)
    ridge_driver.pop_context(&context);
  return status;
}

static void ridge_release(void) {
  pthread_mutex_lock(&ridge_mutex);
  while (ridge_modules) {
    struct ridge_module *loaded = ridge_modules;
    ridge_modules = loaded->next;
    if (ridge_driver.push_context(loaded->context) == 0) {
      ridge_driver.unload_module(loaded->module);
      ridge_driver.pop_context(&loaded->context);
    }
    free(loaded);
  }
  pthread_mutex_unlock(&ridge_mutex);
}
