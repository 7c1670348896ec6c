// Block pointers and tensor descriptors. Both are a window on a strided array, and exist only in
// the front end: an access expands to a tile of pointers and a mask.

#pragma once

#include "lib/frontend/builtins/Memory.h"

namespace ridge::frontend {

struct Window {
  /// Nothing unless `object` is a block pointer or a descriptor.
  static std::optional<Window> of(const Object &object);
  Object toObject() const;

  /// The addresses of the block, masked to the array along `checkedAxes`.
  Addresses getAddresses(TileBuilder &tiles, llvm::ArrayRef<int64_t> checkedAxes) const;
  /// The same for the axes in the call's `boundary_check`.
  Addresses getCheckedAddresses(Call &call) const;

  bool isDescriptor;
  Tensor base;
  /// Integer scalars or numbers, one for each axis. A descriptor gets its offsets at each access;
  /// for a gather or a scatter, the first is the tile of all rows.
  std::vector<Object> extents, strides, offsets;
  Shape blockShape;
  /// What a descriptor reads outside the array.
  Object padding;
  /// Whether a descriptor rounds the fp32 that it reads to tf32.
  bool roundsToTF32 = false;
};

/// The value that the call's `padding_option` asks for; `None` for zero.
Object readPadding(Call &call, DType pointer);

} // namespace ridge::frontend
