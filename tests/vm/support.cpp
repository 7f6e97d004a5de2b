#include "tests/vm/support.h"

#include <cmath>
#include <random>

namespace ingot::vm {

Program program_of(FunctionBuilder& builder, int kernel_version) {
  Program program{.target = "test",
                  .machine_code = contents_of(fmt::format("{}{}.so", TEST_KERNELS_PREFIX, kernel_version))};
  for (const char* name : {"bias_tanh", "fail", "use_limits", "write_version"}) {
    program.call_sites.push_back({static_cast<uint32_t>(program.kernels.size()), name});
    program.kernels.push_back({name});
  }
  program.call_sites[kBiasTanh].nodes = {{"/layer/Add", "Add"}, {"/layer/Tanh", "Tanh"}};
  program.call_sites[kBiasTanh].failures = {"a buffer is not aligned"};
  program.call_sites[kFail].failures = {"first failure", "second {failure}"};
  program.functions.push_back(builder.finish());
  return program;
}

Program two_layers(int64_t columns) {
  FunctionBuilder builder({{{"x", DType::F32, {"rows", columns}}}, {{"y", DType::F32, {"rows", columns}}}});
  const IntegerRegister rows = builder.define(op::InputDim{0, 0});
  const IntegerRegister width = builder.integer(columns);
  const IntegerRegister row_bytes = builder.integer(4 * columns);
  const IntegerRegister bytes = builder.define(op::Compute{IntegerOp::Mul, rows, row_bytes});
  const BufferRegister x = builder.define(op::Input{0});
  const BufferRegister bias = builder.define(op::Constant{1});
  const BufferRegister hidden = builder.define(op::Reserve{builder.new_slot(), bytes});
  const BufferRegister y = builder.define(op::Output{0, {rows, width}});
  builder.emit(op::Launch{kBiasTanh, rows, row_bytes, {x, bias, hidden}, {width}});
  builder.emit(op::Launch{kBiasTanh, rows, row_bytes, {hidden, bias, y}, {width}});
  Program program = program_of(builder);
  program.constants = {Tensor::from<int8_t>({3}, {1, 2, 3}), random_floats({columns}), Tensor()};
  return program;
}

void expect_two_layers(const Program& program, const Tensor& x, const Tensor& y) {
  ASSERT_EQ(y.type_name(), x.type_name());
  const std::span<float> bias = program.constants[1].values<float>();
  const std::span<float> given = x.values<float>();
  const std::span<float> result = y.values<float>();
  for (size_t position = 0; position < given.size(); ++position) {
    const double added = bias[position % bias.size()];
    ASSERT_NEAR(result[position], std::tanh(std::tanh(given[position] + added) + added), 1e-6);
  }
}

Tensor random_floats(std::vector<int64_t> shape) {
  thread_local std::mt19937 generator;
  Tensor tensor = Tensor::empty(DType::F32, std::move(shape));
  for (float& value : tensor.values<float>()) value = std::uniform_real_distribution<float>(-1, 1)(generator);
  return tensor;
}

}  // namespace ingot::vm
