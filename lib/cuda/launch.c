/* Queues a kernel, with the tensor maps that it takes for TMA. It is C that also compiles as C++:
 * the library includes it after cuda.h and tensor_map.c, and `--emit c` copies it into each
 * launcher. */

struct ridge_launcher {
  /* Null in drivers older than CUDA 12. */
  CUresult (*encode_map)(CUtensorMap *, CUtensorMapDataType, uint32_t, void *, const uint64_t *,
                         const uint64_t *, const uint32_t *, const uint32_t *,
                         CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
                         CUtensorMapFloatOOBfill);
  CUresult (*launch)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                     unsigned, CUstream, void **, void **);
  CUresult (*launch_cooperative)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 unsigned, unsigned, CUstream, void **);
  /* Null in drivers older than CUDA 11.8. */
  CUresult (*launch_with_attributes)(const CUlaunchConfig *, CUfunction, void **, void **);
};

/* The words of a kernel's launch plan. TensorMapRecipe.h describes the recipes. */
enum {
  RIDGE_PLAN_THREADS,
  RIDGE_PLAN_SHARED_BYTES,
  RIDGE_PLAN_IS_COOPERATIVE,
  RIDGE_PLAN_BLOCKS_PER_PROGRAM,
  RIDGE_PLAN_CLUSTER_SIZE,
  RIDGE_PLAN_CLUSTER_AXIS,
  RIDGE_PLAN_ARGUMENTS,
  RIDGE_PLAN_MAPS,
  RIDGE_PLAN_RECIPES
};

/* Reads one recipe, and returns whether it could make the map. */
static int ridge_make_map(const struct ridge_launcher *driver, CUtensorMap *map,
                          const int64_t **words, const uint64_t *arguments) {
  static const uint32_t steps[RIDGE_MAP_RANK] = {1, 1, 1};
  struct ridge_tensor tensor;
  int is_valid = ridge_read_tensor(&tensor, words, arguments);
  /* Copies only move bits, so any type of the right width will do. */
  CUtensorMapDataType type = tensor.element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                             : tensor.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                             : tensor.element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                         : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  return is_valid && driver->encode_map &&
         driver->encode_map(map, type, tensor.rank, (void *)(uintptr_t)tensor.address, tensor.sizes,
                            tensor.stride_bytes, tensor.box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                            (CUtensorMapSwizzle)tensor.swizzle_mode,
                            CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == 0;
}

/* Makes the largest clusters that the plan allows and that divide the grid. */
static CUresult ridge_launch_clusters(const struct ridge_launcher *driver, CUfunction function,
                                      const int64_t *plan, const unsigned *grid, CUstream stream,
                                      void **addresses) {
  int64_t axis = plan[RIDGE_PLAN_CLUSTER_AXIS];
  unsigned size = (unsigned)plan[RIDGE_PLAN_CLUSTER_SIZE];
  CUlaunchAttribute cluster;
  CUlaunchConfig config;
  while (grid[axis] % size)
    --size;
  memset(&cluster, 0, sizeof cluster);
  cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  cluster.value.clusterDim.x = axis == 0 ? size : 1;
  cluster.value.clusterDim.y = axis == 1 ? size : 1;
  cluster.value.clusterDim.z = axis == 2 ? size : 1;
  config.gridDimX = grid[0];
  config.gridDimY = grid[1];
  config.gridDimZ = grid[2];
  config.blockDimX = (unsigned)plan[RIDGE_PLAN_THREADS];
  config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = (unsigned)plan[RIDGE_PLAN_SHARED_BYTES];
  config.hStream = stream;
  config.attrs = &cluster;
  config.numAttrs = 1;
  return driver->launch_with_attributes(&config, function, addresses, NULL);
}

/* The caller lends the memory: `maps` for each map, and `addresses` for each argument, each map and
 * one more. */
static CUresult ridge_enqueue(const struct ridge_launcher *driver, CUfunction function,
                              const int64_t *plan, unsigned x, unsigned y, unsigned z,
                              const uint64_t *arguments, CUstream stream, CUtensorMap *maps,
                              void **addresses) {
  const int64_t *recipes = plan + RIDGE_PLAN_RECIPES;
  unsigned threads = (unsigned)plan[RIDGE_PLAN_THREADS];
  unsigned bytes = (unsigned)plan[RIDGE_PLAN_SHARED_BYTES];
  const unsigned grid[] = {x * (unsigned)plan[RIDGE_PLAN_BLOCKS_PER_PROGRAM], y, z};
  void **next = addresses;
  uint32_t has_maps = 1;
  int64_t i;
  /* The driver reads as many bytes as each parameter has, and the low ones come first. */
  for (i = 0; i < plan[RIDGE_PLAN_ARGUMENTS]; ++i)
    *next++ = (void *)(uintptr_t)&arguments[i];
  /* A kernel with TMA also takes its maps. Without them it is still right, only slower. */
  *next++ = &has_maps;
  for (i = 0; i < plan[RIDGE_PLAN_MAPS]; ++i) {
    has_maps = has_maps && ridge_make_map(driver, &maps[i], &recipes, arguments);
    *next++ = &maps[i];
  }
  if (plan[RIDGE_PLAN_IS_COOPERATIVE])
    return driver->launch_cooperative(function, x, y, z, threads, 1, 1, bytes, stream, addresses);
  if (plan[RIDGE_PLAN_CLUSTER_SIZE] > 1 && driver->launch_with_attributes)
    return ridge_launch_clusters(driver, function, plan, grid, stream, addresses);
  return driver->launch(function, x, y, z, threads, 1, 1, bytes, stream, addresses, NULL);
}
