#include "tests/graph/support.h"

#include <charconv>

#include "graph/ir/instructions.h"
#include "plan/legalize.h"
#include "tests/support/tensors.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

std::vector<int64_t> with_sizes_set(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    const Expr set = tir::rewrite(extent, [](const Expr& part) {
      int value = 3;
      if (part->name.starts_with('n'))
        std::from_chars(part->name.data() + 1, part->name.data() + part->name.size(), value);
      return part->is_size ? Expr(value) : part;
    });
    extents.push_back(tir::simplify(set).integer());
  }
  return extents;
}

}  // namespace

Value Sketch::input(const Shape& shape, DType dtype) {
  return parameter(fmt::format("x{}", values_++), {dtype, shape});
}

Value Sketch::weight(const std::vector<int64_t>& shape) {
  return constant(test::random_tensor(DType::F32, shape, 100 + values_++));
}

Builder& Sketch::next() {
  set_origins({{std::string(1, origin_++), "Test", 1}});
  return *this;
}

Value Sketch::relu(const Value& input) {
  return map(next(), "relu", {input}, [](const std::vector<Expr>& x) { return tir::maximum(x[0], 0); });
}

Function Sketch::returning(const std::vector<Value>& results) {
  for (const Value& value : results) result(fmt::format("y{}", values_++), value);
  return finish();
}

std::string outline(const Function& function) {
  std::string text;
  for (const Node& node : function.nodes) {
    const auto* call = node.as<CallKernel>();
    text += (text.empty() ? "" : " ") + (call != nullptr ? call->kernel.name : node.op->name()) + ":";
    for (const Origin& origin : node.origins) text += origin.name;
  }
  return text;
}

std::vector<Tensor> inputs_for(const Function& function) {
  std::vector<Tensor> inputs;
  for (const Value& input : function.parameters)
    inputs.push_back(test::random_tensor(input.dtype(), with_sizes_set(input.shape()), inputs.size()));
  return inputs;
}

std::vector<Tensor> interpret(const Function& function,
                              const std::function<tir::Function(const CallKernel&)>& prepare) {
  std::unordered_map<Value, Tensor> tensors;
  for (const Tensor& input : inputs_for(function))
    tensors.emplace(function.parameters[tensors.size()], input);
  const auto tensor_of = [&](const Value& value) { return value->data ? *value->data : tensors.at(value); };
  for (const Node& node : plan::legalize_plainly(function).nodes) {
    if (node.as<View>())
      tensors[node.outputs[0]] = tensor_of(node.inputs[0]).reshaped(with_sizes_set(node.outputs[0].shape()));
    const auto* call = node.as<CallKernel>();
    for (size_t i = 0; node.as<Assemble>() && i < node.inputs.size(); ++i) {
      if (tensors.contains(node.inputs[i])) tensors[node.outputs[0]] = tensors.at(node.inputs[i]);
    }
    if (call == nullptr || (call->condition && with_sizes_set({call->condition}).front() == 0)) continue;
    std::vector<Tensor> arguments;
    for (const Value& input : node.inputs) arguments.push_back(tensor_of(input));
    for (const Value& output : node.outputs) {
      arguments.push_back(tensors[output] = Tensor::zeros(output.dtype(), with_sizes_set(output.shape())));
    }
    const tir::Function kernel = prepare ? prepare(*call) : call->kernel;
    if (const int code = tir::interpret(kernel, arguments, with_sizes_set(call->sizes)); code != 0) {
      throw Error(call->failures.at(code - 1));
    }
  }
  std::vector<Tensor> results;
  for (const Result& result : function.results) results.push_back(tensor_of(result.value));
  return results;
}

testing::AssertionResult computes_same(const Function& actual, const Function& expected) {
  verify(actual);
  const std::vector<Tensor> got = interpret(actual);
  const std::vector<Tensor> wanted = interpret(expected);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (auto result = test::is_close(got.at(i), wanted[i]); !result)
      return result << "\n" << to_string(actual);
  }
  return testing::AssertionSuccess();
}

}  // namespace ingot::graph
