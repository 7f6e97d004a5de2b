#include "tests/support/tensors.h"

#include "tir/text/printer.h"

namespace ingot::test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

AssertionResult is_close(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance) {
  const auto difference =
      tir::find_difference(actual, expected, tolerance.value_or(tir::default_tolerance(expected.dtype())));
  return difference ? AssertionFailure() << *difference : AssertionSuccess();
}

AssertionResult computes_same(const tir::Function& actual, const tir::Function& expected,
                              const std::vector<int64_t>& sizes, const tir::ExternalFunctions& externals) {
  const std::vector<Tensor> wanted = random_arguments(expected, sizes, 1);
  const std::vector<Tensor> got = random_arguments(expected, sizes, 1);
  const auto failure = [&](const std::string& why) {
    return AssertionFailure() << why << "\n" << to_string(actual);
  };

  const int wanted_code = tir::interpret(expected, wanted, sizes, externals);
  try {
    const int code = tir::interpret(actual, got, sizes, externals);
    if (code != wanted_code) return failure(fmt::format("it returns {}, not {}", code, wanted_code));
  } catch (const Error& error) {
    return failure(error.what());
  }
  for (size_t i = 0; wanted_code == 0 && i < wanted.size(); ++i) {
    const AssertionResult result = is_close(got[i], wanted[i]);
    if (!result) return failure(fmt::format("in \"{}\", {}", expected.parameters[i]->name, result.message()));
  }
  return AssertionSuccess();
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace ingot::test
