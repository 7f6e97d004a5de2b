#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>

#include "tir/interpreter/interpreter.h"
#include "tir/interpreter/trial.h"

namespace ingot::test {

using tir::random_arguments;
using tir::random_tensor;

/// For `EXPECT_TRUE`. See `tir::find_difference`; the tolerance goes by the dtype unless it is given.
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected,
                                  std::optional<double> tolerance = std::nullopt);

/// Interprets two programs on the same random arguments, and compares all of those afterwards.
/// A failure shows the text of `actual`.
testing::AssertionResult computes_same(const tir::Function& actual, const tir::Function& expected,
                                       const std::vector<int64_t>& sizes = {},
                                       const tir::ExternalFunctions& externals = {});

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace ingot::test
