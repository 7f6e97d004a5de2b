#include "python/bindings/string_objects.h"

#include "runtime/core/strings.h"

namespace ingot::python {
namespace {

bool is_text(PyObject* object) {
  return object != nullptr && (PyUnicode_Check(object) || PyBytes_Check(object));
}

/// It lasts as long as the object, which is text.
std::string_view view_of(PyObject* object, size_t position) {
  if (PyBytes_Check(object)) return {PyBytes_AsString(object), static_cast<size_t>(PyBytes_Size(object))};
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(object, &size)) return {text, static_cast<size_t>(size)};
  if (PyErr_ExceptionMatches(PyExc_UnicodeError) == 0) nb::raise_python_error();
  PyErr_Clear();
  throw Error("string {} has a lone surrogate, which UTF-8 cannot hold", position);
}

Tensor from_text_objects(std::vector<int64_t> shape, std::span<PyObject* const> objects) {
  std::vector<std::string_view> strings(objects.size());
  for (size_t position = 0; position < objects.size(); ++position)
    strings[position] = view_of(objects[position], position);
  return runtime::make_strings(std::move(shape), strings);
}

}  // namespace

Tensor from_objects(std::vector<int64_t> shape, std::span<PyObject* const> objects, OtherObjects others) {
  const auto other = std::ranges::find_if_not(objects, is_text);
  if (other == objects.end()) return from_text_objects(std::move(shape), objects);
  if (others == OtherObjects::Refuse) {
    throw Error("Ingot has no tensors of objects other than strings, and element {} is of type {}",
                other - objects.begin(), nb::inst_name(*other != nullptr ? *other : Py_None).c_str());
  }
  // An object's __str__ may change the array, so each is held.
  std::vector<nb::object> held;
  for (PyObject* object : objects) held.push_back(nb::borrow(object != nullptr ? object : Py_None));
  std::vector<PyObject*> texts;
  for (nb::object& object : held) {
    if (!is_text(object.ptr())) object = nb::str(nb::handle(object));
    texts.push_back(object.ptr());
  }
  return from_text_objects(std::move(shape), texts);
}

void to_objects(const Tensor& strings, std::span<PyObject*> objects) {
  auto next = objects.begin();
  for (const runtime::StringElement element : strings.values<const runtime::StringElement>()) {
    const std::string_view text = element.view();
    *next = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr);
    if (*next++ == nullptr) nb::raise_python_error();
  }
}

}  // namespace ingot::python
