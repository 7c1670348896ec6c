// Lets bench/wide/interfaces.py make a launch through the C++ library, with `ctypes`.

#include <ridge/Ridge.h>

#include <optional>

static std::optional<ridge::Kernel> kernel;
static std::vector<ridge::Argument> arguments;

// NOLINTBEGIN(misc-use-internal-linkage)
extern "C" {

void begin(const char *path, const char *name) {
  kernel = ridge::Kernel::fromFile(path, name);
  arguments.clear();
}

void addArray(void *data, int64_t count, const char *type) {
  arguments.push_back(ridge::Argument::array(data, count, type));
}

void addLiteral(const char *python) { arguments.push_back(ridge::Argument::literal(python)); }

void launch(int64_t x, int64_t y, int64_t z) {
  static const ridge::Device device;
  kernel->launch(device, {x, y, z}, arguments);
}
}
// NOLINTEND(misc-use-internal-linkage)
