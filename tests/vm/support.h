#pragma once

#include "tests/runtime/support.h"
#include "vm/bytecode/function_builder.h"
#include "vm/virtual_machine.h"

namespace ingot::vm {

using runtime::contents_of;
using runtime::TemporaryFolder;

/// The call sites of `program_of`, each named after its kernel in kernels.c.
enum Site : uint32_t { kBiasTanh, kFail, kUseLimits, kWriteVersion };

/// A program of the builder's function and the test kernels.
Program program_of(FunctionBuilder& builder, int kernel_version = 1);

/// y = tanh(tanh(x + bias) + bias), for x: f32[rows, columns], with a random bias.
Program two_layers(int64_t columns = 5);

/// Checks a result of `two_layers`.
void expect_two_layers(const Program& program, const Tensor& x, const Tensor& y);

Tensor random_floats(std::vector<int64_t> shape);

}  // namespace ingot::vm
