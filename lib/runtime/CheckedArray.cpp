#include "lib/runtime/CheckedArray.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace ridge {

/// The axes that move, as if they all ran forwards, from the outermost in. None if they overlap.
static std::vector<ArrayAxis> nest(std::vector<ArrayAxis> axes, int64_t elementBytes) {
  std::erase_if(axes, [](ArrayAxis axis) { return axis.size == 1 || axis.stride == 0; });
  for (ArrayAxis &axis : axes)
    axis.stride = std::abs(axis.stride);
  std::ranges::sort(axes, std::greater(), &ArrayAxis::stride);
  int64_t extent = elementBytes;
  for (ArrayAxis axis : llvm::reverse(axes)) {
    if (axis.stride < extent)
      return {};
    extent += (axis.size - 1) * axis.stride;
  }
  return axes;
}

std::vector<CheckedArray> CheckedArray::listFor(llvm::ArrayRef<KernelParameter> parameters,
                                                const Launch &launch) {
  std::vector<CheckedArray> arrays;
  for (auto [index, parameter, argument] : llvm::enumerate(parameters, launch.arguments)) {
    if (!parameter.isPointer)
      continue;
    CheckedArray &array = arrays.emplace_back("'" + parameter.name + "'", argument,
                                              byteWidth(parameter.type), parameter.isWritten);
    if (launch.inspection)
      for (const auto &[position, axes] : launch.inspection->views)
        if (position == index)
          array.axes = nest(axes, array.elementBytes);
  }
  return arrays;
}

bool CheckedArray::holds(uint64_t address) const {
  if (!spans(address) || axes.empty())
    return spans(address);
  auto offset = static_cast<int64_t>(address - argument.begin);
  for (ArrayAxis axis : axes) {
    if (offset / axis.stride >= axis.size)
      return false;
    offset %= axis.stride;
  }
  return offset < elementBytes;
}

std::string CheckedArray::describeElement(uint64_t address) const {
  auto offset = static_cast<int64_t>(address - argument.bits);
  return llvm::formatv("element {0} of {1}", llvm::divideFloorSigned(offset, int64_t{elementBytes}),
                       name);
}

} // namespace ridge
