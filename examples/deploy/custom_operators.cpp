// Teaches Ingot two operators of the domain com.example, and runs a model that has them.
//
//     custom_operators MODEL.onnx
//
// The model takes x, a vector of floats, and gives another as y.

#include <ingot/driver/compile.h>
#include <ingot/frontend/custom_operator.h>
#include <ingot/graph/ops/elementwise.h>
#include <ingot/vm/virtual_machine.h>

#include <algorithm>
#include <iostream>

using namespace ingot;

namespace {

/// A converter: this is compiled, and fuses with its neighbours.
std::vector<graph::Value> convert_scaled_square(graph::Builder& builder, const CustomNode& node) {
  const double scale = node.attributes.get<double>("scale");
  return {graph::map(builder, "scaled_square", node.inputs,
                     [=](const auto& x) { return x[0] * x[0] * like(x[0], scale); })};
}

/// A host function and its shape rule: the length of the output depends on the data.
std::vector<Tensor> distinct(std::span<const Tensor> inputs, const HostAttributes& /*attributes*/) {
  const std::span<const float> given = inputs[0].values<const float>();
  std::vector<float> values(given.begin(), given.end());
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return {Tensor::from({std::ssize(values)}, values)};
}

std::vector<graph::TensorType> types_of_distinct(const CustomNode& /*node*/) {
  return {{DType::F32, {graph::any_extent()}}};
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) {
    std::cerr << "usage: custom_operators MODEL.onnx\n";
    return 2;
  }
  register_operator("com.example", "ScaledSquare", convert_scaled_square);
  register_host_operator("com.example", "Distinct", types_of_distinct, distinct);

  VirtualMachine machine(compile(arguments[1]));
  const auto outputs = machine.run({{"x", Tensor::from<float>({4}, {2, -1, -2, 3})}});
  for (const float value : outputs["y"].values<const float>()) std::cout << value << '\n';
  return 0;
} catch (const Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
