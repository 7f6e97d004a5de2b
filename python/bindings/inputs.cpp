#include "python/bindings/inputs.h"

#include <nanobind/stl/string.h>

#include "python/bindings/arrays.h"

namespace ingot::python {

vm::Inputs to_inputs(const nb::dict& given, const vm::Signature* signature) {
  vm::Inputs inputs;
  for (const auto& [key, value] : given) {
    std::string name;
    if (!nb::try_cast(key, name))
      throw Error("the name of an input is {}, not a string", nb::repr(key).c_str());
    std::optional<DType> dtype;
    if (signature != nullptr) dtype = signature->inputs[vm::find_input(*signature, name)].dtype;
    try {
      inputs.emplace(name, to_tensor(value, dtype));
    } catch (const Error& error) {
      throw Error("input \"{}\": {}", name, error.what());
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
      throw Error("input \"{}\": {}", name, nb::str(error.value()).c_str());
    }
  }
  return inputs;
}

std::string to_path(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw Error("a path cannot hold a zero byte");
  return text;
}

}  // namespace ingot::python
