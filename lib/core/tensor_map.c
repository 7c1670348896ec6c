/* Evaluates the recipe of a tensor map for one launch. It is C that also compiles as C++: the CUDA
 * device and the emulator include it, and `--emit c` copies it into each launcher. */

enum { RIDGE_MAP_RANK = 3, RIDGE_MAP_ALIGNMENT = 16 };

/* What a tensor map describes. The lists start with the contiguous axis, which has no stride. */
struct ridge_tensor {
  uint64_t address, element_bytes, sizes[RIDGE_MAP_RANK], stride_bytes[RIDGE_MAP_RANK - 1];
  uint32_t swizzle_mode, rank, box[RIDGE_MAP_RANK];
};

/* Reads one product. Only below 2^31 is it sure to be what the kernel computes. */
static uint64_t ridge_read_product(const int64_t **words, const uint64_t *arguments, int *fault) {
  uint64_t value = (uint64_t)*(*words)++;
  int64_t count = *(*words)++;
  for (; count > 0; --count) {
    uint64_t factor = arguments[*(*words)++];
    *fault |= factor > INT32_MAX || value > INT32_MAX;
    value *= factor;
  }
  *fault |= value > INT32_MAX;
  return value;
}

/* Reads one recipe (see `TensorMapRecipe::toWords`), and returns whether TMA can describe its
 * tensor. `arguments` has the bits of each. */
static int ridge_read_tensor(struct ridge_tensor *tensor, const int64_t **words,
                             const uint64_t *arguments) {
  int fault;
  uint32_t axis;
  tensor->address = arguments[*(*words)++];
  tensor->element_bytes = (uint64_t)*(*words)++;
  tensor->swizzle_mode = (uint32_t)*(*words)++;
  tensor->rank = (uint32_t)*(*words)++;
  fault = tensor->address % RIDGE_MAP_ALIGNMENT != 0;
  for (axis = 0; axis < tensor->rank; ++axis) {
    tensor->box[axis] = (uint32_t)*(*words)++;
    tensor->sizes[axis] = ridge_read_product(words, arguments, &fault);
    fault |= tensor->sizes[axis] == 0;
  }
  for (axis = 0; axis + 1 < tensor->rank; ++axis) {
    tensor->stride_bytes[axis] =
        ridge_read_product(words, arguments, &fault) * tensor->element_bytes;
    fault |= tensor->stride_bytes[axis] % RIDGE_MAP_ALIGNMENT != 0;
  }
  return !fault;
}
