/* Interval arithmetic, by which a launcher tells that no offset of a launch can wrap. */

struct ridge_range {
  double low, high;
};

static struct ridge_range ridge_range_between(double a, double b) {
  struct ridge_range range;
  range.low = a < b ? a : b;
  range.high = a < b ? b : a;
  return range;
}

static struct ridge_range ridge_range_either(struct ridge_range a, struct ridge_range b) {
  return ridge_range_between(a.low < b.low ? a.low : b.low, a.high < b.high ? b.high : a.high);
}

static struct ridge_range ridge_range_min(struct ridge_range a, struct ridge_range b) {
  return ridge_range_between(a.low < b.low ? a.low : b.low, a.high < b.high ? a.high : b.high);
}

static struct ridge_range ridge_range_max(struct ridge_range a, struct ridge_range b) {
  return ridge_range_between(a.low < b.low ? b.low : a.low, a.high < b.high ? b.high : a.high);
}

static struct ridge_range ridge_range_add(struct ridge_range a, struct ridge_range b) {
  return ridge_range_between(a.low + b.low, a.high + b.high);
}

static struct ridge_range ridge_range_subtract(struct ridge_range a, struct ridge_range b) {
  return ridge_range_between(a.low - b.high, a.high - b.low);
}

static struct ridge_range ridge_range_multiply(struct ridge_range a, struct ridge_range b) {
  return ridge_range_either(ridge_range_between(a.low * b.low, a.low * b.high),
                            ridge_range_between(a.high * b.low, a.high * b.high));
}

/* The same, or anything nearer to zero. */
static struct ridge_range ridge_range_shrink(struct ridge_range a) {
  return ridge_range_either(a, ridge_range_between(0, 0));
}

static struct ridge_range ridge_range_divide(struct ridge_range a, struct ridge_range b) {
  if (b.low < 1 || b.high > INT32_MAX || a.low < INT32_MIN || a.high > INT32_MAX)
    return ridge_range_multiply(a, ridge_range_between(b.low < 0 ? -1 : 0, 1));
  return ridge_range_between((int32_t)a.low / (int32_t)(a.low < 0 ? b.low : b.high),
                             (int32_t)a.high / (int32_t)(a.high < 0 ? b.high : b.low));
}

static struct ridge_range ridge_range_remainder(struct ridge_range a, struct ridge_range b) {
  double most = b.high < -b.low ? -b.low : b.high;
  a = ridge_range_shrink(a);
  return ridge_range_between(a.low < -most ? -most : a.low, a.high < most ? a.high : most);
}

/* What an integer of so many bits holds of `a`. A double is exact only up to 2^53. */
static struct ridge_range ridge_range_fit(int *wraps, struct ridge_range a, int bits) {
  double limit = (double)(UINT64_C(1) << (bits < 52 ? bits - 1 : 52));
  if (a.low >= -limit && a.high < limit)
    return a;
  *wraps |= bits < 64;
  limit = (double)(UINT64_C(1) << (bits - 1));
  return ridge_range_between(-limit, limit);
}
