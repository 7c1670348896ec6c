#include "python/src/TensorView.h"

#include "python/src/Objects.h"

namespace ridge::python {

using Viewer = int (*)(void *object, nb::dlpack::dltensor *view);

namespace {

/// The start of DLPack 1's `DLPackExchangeAPI`.
struct ExchangeTable {
  uint32_t major, minor;
  void *earlierVersion, *allocate, *exportOwned, *importOwned;
  Viewer view;
};

} // namespace

static Viewer findViewer(nb::handle type) {
  static const Name kTable("__dlpack_c_exchange_api__");
  static constexpr char kCapsuleName[] = "dlpack_exchange_api";
  // A subclass may answer for itself where its memory is.
  nb::object torch = getImportedModule("torch");
  if (!torch || !(type.is(torch.attr("Tensor")) || type.is(torch.attr("nn").attr("Parameter"))))
    return nullptr;
  nb::object capsule = kTable.findIn(type);
  if (!capsule || !PyCapsule_IsValid(capsule.ptr(), kCapsuleName))
    return nullptr;
  auto *table = static_cast<ExchangeTable *>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  return table->major == 1 ? table->view : nullptr;
}

std::optional<nb::dlpack::dltensor> viewTensor(nb::handle tensor) {
  static IdentityCache<Viewer> viewers;
  Viewer viewer = viewers.get(tensor.type(), findViewer);
  nb::dlpack::dltensor view;
  if (viewer && viewer(tensor.ptr(), &view) == 0)
    return view;
  PyErr_Clear();
  return std::nullopt;
}

} // namespace ridge::python
