#pragma once

#include "python/src/Bindings.h"

#include "lib/core/ByteRange.h"
#include "lib/core/ElementType.h"
#include "lib/runtime/Inspection.h"

namespace ridge::python {

/// Where a Python array keeps its elements. Valid while the array lives.
struct Array {
  ElementType type = ElementType::F32;
  /// The first element's address, and the span from the lowest element to the end of the highest.
  Argument argument;
  /// The GPU that holds it; nothing for host memory.
  std::optional<int> cudaOrdinal;
  bool isReadOnly = false;
  /// The memory that it is a view of, which a kernel may reach too. Empty if it has its own, or if
  /// nothing tells.
  ByteRange allocation;
  /// Empty unless it has fewer elements than its span has room for.
  std::vector<ArrayAxis> axes;
};

/// A tensor on PyTorch's `meta` device has no memory. It is given addresses in this range, where no
/// real array lies, so that its alignment and overlaps can be analysed as any other's.
inline constexpr ByteRange kMetaAddresses = {uint64_t{1} << 58, uint64_t{1} << 60};

inline bool isMeta(const Argument &argument) { return argument.begin >= kMetaAddresses.begin; }
inline bool hasMeta(llvm::ArrayRef<Argument> arguments) {
  return std::ranges::any_of(arguments, isMeta);
}

/// Looks at a NumPy array, a torch tensor or anything with DLPack or a `_core.Array`, without
/// copying it. Returns nothing for other objects, NumPy scalars included. Raises `TypeError` for an
/// array that no kernel can address.
std::optional<Array> inspectArray(nb::handle object);

/// The type that a `dtype` of NumPy, ml_dtypes or torch stands for.
std::optional<ElementType> getElementType(nb::handle dtype);

struct TypedScalar {
  ElementType type;
  uint64_t bits;
};

/// Reads a NumPy scalar such as `np.int32(3)`; nothing for other objects.
std::optional<TypedScalar> inspectNumPyScalar(nb::handle object);

} // namespace ridge::python
