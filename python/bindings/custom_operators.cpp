// Converters, shape rules and host functions that are written in Python.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "frontend/custom_operator.h"
#include "python/bindings/arrays.h"
#include "python/bindings/gil.h"

namespace ingot::python {
namespace {

using graph::Value;

/// A Python function that C++ may copy, call and drop on any thread.
class Callback {
 public:
  explicit Callback(nb::callable function) : function_(function), owner_(keep_alive(std::move(function))) {}

  /// Calls `use` on the function with the GIL. An exception becomes an Error, which then gains the node's
  /// name.
  template <typename Use>
  auto with_gil(const Use& use) const {
    const nb::gil_scoped_acquire gil;
    if (!gil) throw Error("Python is shutting down");
    try {
      return use(function_);
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
      const bool is_ours = error.matches(nb::module_::import_("ingot").attr("Error"));
      throw Error(is_ours ? nb::cast<std::string>(nb::str(error.value())) : error.what());
    }
  }

 private:
  nb::handle function_;
  std::shared_ptr<const void> owner_;
};

nb::dict to_dict(const HostAttributes& attributes) {
  nb::dict dict;
  for (const auto& [name, value] : attributes.items) dict[nb::cast(name)] = nb::cast(value);
  return dict;
}

HostFunction to_host_function(nb::callable function) {
  return [callback = Callback(std::move(function))](std::span<const Tensor> inputs,
                                                    const HostAttributes& attributes) {
    return callback.with_gil([&](nb::handle call) {
      // Copies, since Python may keep them or write to them.
      nb::list arrays;
      for (const Tensor& input : inputs) arrays.append(to_array(input.clone()));
      std::vector<Tensor> outputs;
      for (const nb::handle output : call(arrays, to_dict(attributes)))
        outputs.push_back(to_tensor(output).to(Location::host()));
      return outputs;
    });
  };
}

frontend::CustomConverter to_converter(nb::callable function) {
  return [callback = Callback(std::move(function))](graph::Builder& builder, const CustomNode& node) {
    return callback.with_gil([&](nb::handle call) {
      return nb::cast<std::vector<Value>>(call(&builder, nb::cast(node, nb::rv_policy::copy)));
    });
  };
}

frontend::ShapeRule to_shape_rule(nb::callable function) {
  using Type = std::pair<std::string, std::vector<std::optional<tir::Expr>>>;
  return [callback = Callback(std::move(function))](const CustomNode& node) {
    const auto given = callback.with_gil([&](nb::handle call) {
      return nb::cast<std::vector<Type>>(call(nb::cast(node, nb::rv_policy::copy)));
    });
    std::vector<graph::TensorType> types;
    for (const auto& [dtype, extents] : given) {
      types.push_back({dtype_named(dtype)});
      for (const auto& extent : extents) types.back().shape.push_back(extent.value_or(graph::any_extent()));
    }
    return types;
  };
}

}  // namespace

void bind_custom_operators(nb::module_& module) {
  nb::class_<CustomNode>(module, "CustomNode")
      .def_ro("name", &CustomNode::name)
      .def_ro("opset", &CustomNode::opset)
      .def_ro("output_count", &CustomNode::output_count)
      .def_prop_ro(
          "inputs",
          [](const CustomNode& self) {
            std::vector<std::optional<Value>> inputs;
            for (const Value& input : self.inputs)
              inputs.push_back(input ? std::optional(input) : std::nullopt);
            return inputs;
          },
          nb::rv_policy::move)
      .def_prop_ro("attributes", [](const CustomNode& self) {
        nb::dict attributes = to_dict(self.attributes);
        for (const auto& [name, tensor] : self.tensors) attributes[nb::cast(name)] = to_array(tensor.clone());
        return attributes;
      });
  module.def(
      "register_operator",
      [](const std::string& domain, const std::string& name, std::optional<nb::callable> converter) {
        register_operator(domain, name, converter ? to_converter(*converter) : nullptr);
      },
      "domain"_a, "name"_a, "converter"_a.none());
  module.def("register_host_operator", [](const std::string& domain, const std::string& name,
                                          nb::callable shapes, nb::callable function) {
    register_host_operator(domain, name, to_shape_rule(std::move(shapes)),
                           to_host_function(std::move(function)));
  });
  module.def(
      "register_host_function",
      [](const std::string& name, std::optional<nb::callable> function) {
        register_host_function(name, function ? to_host_function(*function) : nullptr);
      },
      "name"_a, "function"_a.none());
}

}  // namespace ingot::python
