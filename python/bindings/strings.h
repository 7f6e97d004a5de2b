#pragma once

// In place of nanobind's own casters for strings, which refuse all but UTF-8. The names in a model may hold
// any bytes. Those cross as lone surrogates, as they do in Python's own file names, and come back the same.

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace nanobind::detail {

template <typename Text>
struct TextCaster {
  NB_TYPE_CASTER(Text, const_name("str"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!PyUnicode_Check(source.ptr())) return false;
    Py_ssize_t size = 0;
    if (const char* text = PyUnicode_AsUTF8AndSize(source.ptr(), &size)) {
      value = Text(text, size);
      return true;
    }
    PyErr_Clear();
    encoded = steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value = Text(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }

  static handle from_cpp(const Text& text, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape");
  }

  /// What a view points into.
  object encoded;
};

template <>
struct type_caster<std::string> : TextCaster<std::string> {};
template <>
struct type_caster<std::string_view> : TextCaster<std::string_view> {};

}  // namespace nanobind::detail
