#include "python/bindings/arrays.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <array>

#include "python/bindings/dlpack.h"
#include "python/bindings/gil.h"
#include "python/bindings/string_objects.h"

namespace ingot::python {
namespace {

struct Spelling {
  const char* numpy_name;
  /// NPY_NOTYPE for a type of ml_dtypes.
  int numpy_number;
};

// In the order of DType.
constexpr std::array<Spelling, 24> kSpellings{{
    {"bool", NPY_BOOL},
    {"int8", NPY_INT8},
    {"int16", NPY_INT16},
    {"int32", NPY_INT32},
    {"int64", NPY_INT64},
    {"uint8", NPY_UINT8},
    {"uint16", NPY_UINT16},
    {"uint32", NPY_UINT32},
    {"uint64", NPY_UINT64},
    {"float16", NPY_FLOAT16},
    {"bfloat16", NPY_NOTYPE},
    {"float32", NPY_FLOAT32},
    {"float64", NPY_FLOAT64},
    {"int4", NPY_NOTYPE},
    {"uint4", NPY_NOTYPE},
    {"int2", NPY_NOTYPE},
    {"uint2", NPY_NOTYPE},
    {"float8_e4m3fn", NPY_NOTYPE},
    {"float8_e4m3fnuz", NPY_NOTYPE},
    {"float8_e5m2", NPY_NOTYPE},
    {"float8_e5m2fnuz", NPY_NOTYPE},
    {"float8_e8m0fnu", NPY_NOTYPE},
    {"float4_e2m1fn", NPY_NOTYPE},
    {"object", NPY_OBJECT},
}};

const Spelling& spelling_of(DType dtype) { return kSpellings.at(static_cast<size_t>(dtype)); }

template <typename Predicate>
std::optional<DType> find_dtype(const Predicate& matches) {
  for (size_t number = 0; number < kSpellings.size(); ++number) {
    if (matches(static_cast<DType>(number))) return static_cast<DType>(number);
  }
  return std::nullopt;
}

/// Takes over a new reference from NumPy, or raises its error.
template <typename Object>
nb::object checked(Object* object) {
  if (object == nullptr) nb::raise_python_error();
  return nb::steal(reinterpret_cast<PyObject*>(object));
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

/// A new reference, which is what NumPy's functions take.
PyArray_Descr* new_descriptor(DType dtype) {
  const Spelling& spelling = spelling_of(dtype);
  if (spelling.numpy_number != NPY_NOTYPE) return PyArray_DescrFromType(spelling.numpy_number);
  nb::object ml_dtypes;
  try {
    ml_dtypes = nb::module_::import_("ml_dtypes");
  } catch (nb::python_error& error) {
    nb::raise_from(error, PyExc_ImportError, "NumPy has no %s: install ml_dtypes", spelling.numpy_name);
  }
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter(nb::getattr(ml_dtypes, spelling.numpy_name).ptr(), &descriptor) == 0) {
    nb::raise_python_error();
  }
  return descriptor;
}

DType dtype_of_array(nb::handle array) {
  const int number = PyArray_TYPE(as_array(array));
  if (number == NPY_UNICODE || number == NPY_STRING || number == NPY_VSTRING) return DType::String;
  const auto is_it = [&](DType dtype) { return spelling_of(dtype).numpy_number == number; };
  if (const std::optional<DType> dtype = find_dtype(is_it)) return *dtype;
  return dtype_named(nb::cast<std::string>(array.attr("dtype").attr("name")));
}

/// Ingot keeps a 4- or 2-bit integer's value in a whole byte, but ml_dtypes only in that byte's low bits.
std::optional<DType> byte_type_of(DType dtype) {
  if (dtype == DType::I4 || dtype == DType::I2) return DType::I8;
  if (dtype == DType::U4 || dtype == DType::U2) return DType::U8;
  return std::nullopt;
}

nb::object cast(nb::handle array, DType dtype) {
  return checked(PyArray_CastToType(as_array(array), new_descriptor(dtype), 0));
}

bool is_numpy(nb::handle object) {
  return PyArray_Check(object.ptr()) || PyArray_IsScalar(object.ptr(), Generic);
}

std::span<PyObject*> objects_in(nb::handle array) {
  return {static_cast<PyObject**>(PyArray_DATA(as_array(array))),
          static_cast<size_t>(PyArray_SIZE(as_array(array)))};
}

Tensor from_strings(nb::handle object, OtherObjects others) {
  const nb::object array = checked(
      PyArray_FromAny(object.ptr(), new_descriptor(DType::String), 0, 0, NPY_ARRAY_IN_ARRAY, nullptr));
  const npy_intp* const extents = PyArray_DIMS(as_array(array));
  return from_objects({extents, extents + PyArray_NDIM(as_array(array))}, objects_in(array), others);
}

Tensor from_numpy(nb::handle object) {
  nb::object array = checked(
      PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED, nullptr));
  const DType dtype = dtype_of_array(array);
  if (dtype == DType::String) return from_strings(array, OtherObjects::Refuse);
  if (const std::optional<DType> byte_type = byte_type_of(dtype)) array = cast(array, *byte_type);
  PyArrayObject* dense = as_array(array);
  return {dtype,
          {PyArray_DIMS(dense), PyArray_DIMS(dense) + PyArray_NDIM(dense)},
          PyArray_DATA(dense),
          keep_alive(std::move(array))};
}

Tensor from_literal(nb::handle literal, DType wanted) {
  if (wanted == DType::String) return from_strings(literal, OtherObjects::Refuse);
  const nb::object natural = checked(PyArray_FROM_O(literal.ptr()));
  PyArrayObject* array = as_array(natural);
  const bool fits = PyArray_SIZE(array) == 0 || PyArray_ISBOOL(array) ||
                    (PyArray_ISINTEGER(array) && runtime::is_integer(wanted)) ||
                    ((PyArray_ISINTEGER(array) || PyArray_ISFLOAT(array)) && runtime::is_float(wanted));
  // From the literal again, since only then does NumPy refuse an integer that is out of range.
  return from_numpy(fits ? checked(PyArray_FromAny(literal.ptr(), new_descriptor(wanted), 0, 0, 0, nullptr))
                         : natural);
}

/// A Tensor hands its elements out for writing, so it shares only those that may be written.
Tensor to_writable_tensor(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  if (is_numpy(object) || !is_dlpack(object)) {
    const nb::object array = checked(PyArray_FROM_O(object.ptr()));
    return PyArray_ISWRITEABLE(as_array(array)) ? from_numpy(array) : from_numpy(array).clone();
  }
  return import_dlpack(object, Sharing::IfWritable);
}

}  // namespace

const char* numpy_name(DType dtype) { return spelling_of(dtype).numpy_name; }

DType dtype_named(std::string_view name) {
  if (const auto dtype = find_dtype([&](DType each) { return numpy_name(each) == name; })) return *dtype;
  throw Error("Ingot has no tensors of {}", name);
}

Tensor to_tensor(nb::handle object, std::optional<DType> wanted) {
  // As in ONNX Runtime, since a column of strings has NaN or None where a value is missing.
  if (wanted == DType::String && PyArray_Check(object.ptr()) && PyArray_ISOBJECT(as_array(object)))
    return from_strings(object, OtherObjects::TakeTheirText);
  if (is_numpy(object)) return from_numpy(object);
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  if (is_dlpack(object)) return import_dlpack(object, Sharing::IfDense);
  PyObject* const raw = object.ptr();
  const bool is_literal = PyList_Check(raw) || PyTuple_Check(raw) || PyLong_Check(raw) || PyFloat_Check(raw);
  return wanted && is_literal ? from_literal(object, *wanted) : from_numpy(object);
}

Tensor to_destination(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  if (!PyArray_Check(object.ptr())) return import_dlpack(object, Sharing::Always);
  if (!PyArray_ISCARRAY(as_array(object)) || byte_type_of(dtype_of_array(object))) {
    throw Error(
        "an array that is written to must be writable, row-major, aligned, little-endian and of whole bytes");
  }
  return from_numpy(object);
}

nb::object to_array(const Tensor& tensor) {
  if (!tensor.location().is_host()) return to_array(without_gil([&] { return tensor.to(Location::host()); }));
  if (tensor.dtype() == DType::String) {
    nb::object array = checked(
        PyArray_SimpleNew(static_cast<int>(tensor.shape().size()), tensor.shape().data(), NPY_OBJECT));
    to_objects(tensor, objects_in(array));
    return array;
  }
  const std::optional<DType> byte_type = byte_type_of(tensor.dtype());
  nb::object array =
      checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor(byte_type.value_or(tensor.dtype())),
                                   static_cast<int>(tensor.shape().size()), tensor.shape().data(), nullptr,
                                   tensor.data(), NPY_ARRAY_WRITEABLE, nullptr));
  if (PyArray_SetBaseObject(as_array(array), capsule_of(tensor).release().ptr()) != 0)
    nb::raise_python_error();
  return byte_type ? cast(array, tensor.dtype()) : array;
}

nb::capsule capsule_of(const Tensor& tensor) {
  return {new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); }};
}

void bind_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() != 0) nb::raise_python_error();
  nb::class_<Tensor>(module, "Tensor")
      .def("__init__", [](Tensor* self, nb::handle data) { new (self) Tensor(to_writable_tensor(data)); })
      .def_prop_ro("dtype", [](const Tensor& self) { return numpy_name(self.dtype()); })
      .def_prop_ro("device", [](const Tensor& self) { return self.location().name(); })
      .def("numpy", to_array, nb::sig("def numpy(self) -> typing.Any"));
  // These are no methods, since ingot.Tensor would show them to users.
  module.def("shape_of", [](const Tensor& tensor) { return tensor.shape(); });
  module.def(
      "moved",
      [](const Tensor& tensor, std::optional<int> gpu) {
        return without_gil([&] { return tensor.to(gpu ? Location::cuda(*gpu) : Location::host()); });
      },
      "tensor"_a, "gpu"_a.none());
  module.def("export_dlpack", export_dlpack, "tensor"_a, "stream"_a.none(),
             nb::sig("def export_dlpack(tensor: Tensor, stream: int | None) -> typing.Any"));
}

}  // namespace ingot::python
