#include "python/src/Bindings.h"

#include "lib/core/Error.h"
#include "lib/runtime/Interrupt.h"

#include <nanobind/stl/string.h>

namespace ridge::python {

/// Raises the class of that name in `ridge.errors`.
template <typename... Arguments>
static void raise(const char *name, const Arguments &...arguments) {
  nb::object type = nb::module_::import_("ridge.errors").attr(name);
  PyErr_SetObject(type.ptr(), type(arguments...).ptr());
}

/// Messages quote source files, which need not be valid UTF-8.
static nb::object getMessage(const Error &error) {
  llvm::StringRef text = error.what();
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

static void translate(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const Interrupted &) {
    // Python has noted the signal too, and would otherwise raise a second time.
    if (PyErr_CheckSignals() == 0)
      PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const OutOfResources &error) {
    raise("OutOfResources", getMessage(error), error.resource, error.required, error.limit);
  } catch (const CompilationError &error) {
    raise("CompilationError", getMessage(error));
  } catch (const KernelFault &error) {
    raise("KernelFault", getMessage(error));
  } catch (const Error &error) {
    raise("Error", getMessage(error));
  }
}

void bindErrors(nb::module_ &) { nb::register_exception_translator(translate); }

} // namespace ridge::python
