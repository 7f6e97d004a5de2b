#include "python/bindings/inputs.h"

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
      throw Error("input \"{}\": {}", name, nb::cast<std::string>(nb::str(error.value())));
    }
  }
  return inputs;
}

}  // namespace ingot::python
