#pragma once

#include <nanobind/ndarray.h>

#include <optional>

namespace ridge::python {

/// Describes a plain PyTorch tensor or parameter through DLPack's table of C functions, in the time
/// that one of its methods takes. Nothing if it is of a subclass, or PyTorch has no such table or
/// declines. The shape and strides are the tensor's own, and last until Python code runs.
std::optional<nanobind::dlpack::dltensor> viewTensor(nanobind::handle tensor);

} // namespace ridge::python
