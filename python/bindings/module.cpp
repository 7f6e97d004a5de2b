#include <cstring>

#include "python/bindings/bindings.h"
#include "tir/schedule/error.h"
#include "vm/virtual_machine.h"

namespace ingot::python {
namespace {

/// Makes a Python exception class, and has C++ exceptions of type `Exception` become it.
template <typename Exception>
nb::handle add_exception(nb::module_& module, const char* name, nb::handle base, const char* document) {
  const std::string qualified = fmt::format("{}.{}", PyModule_GetName(module.ptr()), name);
  const nb::handle type = PyErr_NewExceptionWithDoc(qualified.c_str(), document, base.ptr(), nullptr);
  if (!type) nb::raise_python_error();
  module.attr(name) = type;
  const auto translate = [](const std::exception_ptr& exception, void* python_type) {
    try {
      std::rethrow_exception(exception);
    } catch (const Exception& error) {
      // Paths and the names in a model need not be valid UTF-8.
      const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
          error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "backslashreplace"));
      PyErr_SetObject(static_cast<PyObject*>(python_type), message.ptr());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
  return type;
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_core, module) {
  using namespace ingot::python;
  nb::set_leak_warnings(false);  // Daemon threads may still hold objects at exit.
  module.attr("version") = INGOT_VERSION;

  // The translator that is added last is tried first.
  const nb::handle error = add_exception<ingot::Error>(module, "Error", PyExc_ValueError,
                                                       "A fault in a model, a file, an input or an option.");
  add_exception<ingot::tir::ScheduleError>(module, "ScheduleError", error,
                                           "A schedule primitive was refused.");
  add_exception<ingot::Cancelled>(module, "Cancelled", error, "A run was cancelled.");
  add_exception<ingot::InternalError>(module, "InternalError", PyExc_RuntimeError, "A bug in Ingot.");

  bind_arrays(module);
  bind_machine(module);
  bind_gpus(module);
  bind_compile_options(module);
  bind_programs(module);
  bind_graphs(module);
  bind_custom_operators(module);
  bind_compiler(module);
  bind_session(module);
  bind_reports(module);
  bind_tuning(module);
}
