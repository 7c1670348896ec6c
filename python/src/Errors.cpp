#include "python/src/Bindings.h"

#include "lib/frontend/Errors.h"
#include "lib/runtime/Interrupt.h"

#include <nanobind/stl/string.h>

namespace ridge::python {

/// Messages quote source files, which need not be valid UTF-8.
static nb::object decode(llvm::StringRef text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

/// The class in `ridge.errors` that stands for the error.
static const char *getClassName(const Error &error) {
  if (dynamic_cast<const frontend::CompileTimeAssertionFailure *>(&error))
    return "CompileTimeAssertionFailure";
  if (dynamic_cast<const frontend::UnsupportedLanguageConstruct *>(&error))
    return "UnsupportedLanguageConstruct";
  static constexpr std::array kClasses = {"Error", "CompilationError", "OutOfResources",
                                          "KernelFault", "InternalError"};
  return kClasses[static_cast<size_t>(error.kind())];
}

template <typename... Details>
static void raise(const Error &error, const Details &...details) {
  nb::object type = nb::module_::import_("ridge.errors").attr(getClassName(error));
  nb::object exception = type(decode(error.what()), details...);
  if (const SourceLocation &place = error.message().place; !place.file.empty())
    exception.attr("place") = nb::make_tuple(decode(place.file), place.line, place.column);
  PyErr_SetObject(type.ptr(), exception.ptr());
}

static void translate(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const Interrupted &) {
    // Python has noted the signal too, and would otherwise raise a second time.
    if (PyErr_CheckSignals() == 0)
      PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const OutOfResources &error) {
    raise(error, error.resource, error.required, error.limit);
  } catch (const Error &error) {
    raise(error);
  }
}

void bindErrors(nb::module_ &) { nb::register_exception_translator(translate); }

} // namespace ridge::python
