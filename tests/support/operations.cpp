#include "tests/support/operations.h"

#include <cmath>
#include <functional>

#include "tests/support/machine.h"
#include "tir/ir/scalar.h"

namespace ingot::test {
namespace {

using namespace tir;

std::vector<Expr> edge_values(DType dtype) {
  std::vector<Expr> values{lowest(dtype), highest(dtype)};
  if (runtime::is_float(dtype)) {
    // The last lies just past halfway between two f16 values, by less than an f32 can tell.
    for (const double value : {0.0,         -0.0,
                               1.0,         -1.0,
                               0.5,         2.5,
                               -3.5,        3.0,
                               0.3,         -200.0,
                               255.9,       65504.0,
                               0x1p31,      -0x1p31,
                               0x1p63,      0x1p64,
                               3e38,        1e300,
                               6e-8,        1e-40,
                               double{NAN}, 1 + 0x1p-11 + 0x1p-40}) {
      values.push_back(constant(dtype, value));
    }
    return values;
  }
  values.push_back(integer_constant(dtype, lowest(dtype).integer() + 1));
  // The last two do the same for bf16.
  for (const int64_t value : std::initializer_list<int64_t>{0,
                                                            1,
                                                            -1,
                                                            2,
                                                            -2,
                                                            3,
                                                            -5,
                                                            7,
                                                            8,
                                                            15,
                                                            16,
                                                            31,
                                                            32,
                                                            63,
                                                            64,
                                                            100,
                                                            -129,
                                                            65520,
                                                            0x123456789abcdef,
                                                            0x40400001,
                                                            -0x4040000001}) {
    values.push_back(integer_constant(dtype, value));
  }
  return values;
}

}  // namespace

std::vector<Tensor> edge_pairs(DType dtype) {
  const std::vector<Expr> edges = edge_values(dtype);
  std::vector<Tensor> pairs{Tensor::empty(dtype, {kEdgePairs}), Tensor::empty(dtype, {kEdgePairs})};
  for (int64_t i = 0; i < kEdgePairs; ++i) {
    for (const int side : {0, 1}) {
      store_scalar(scalar_of(edges.at(side == 0 ? i % kEdges : i / kEdges)),
                   static_cast<std::byte*>(pairs[side].data()) + i * runtime::size_of(dtype));
    }
  }
  return {fenced(pairs[0]), fenced(pairs[1])};
}

std::vector<Expr> operations_on(const Expr& a, const Expr& b) {
  const DType dtype = a.dtype();
  std::vector<Expr> results{select(a < b, a, like(a, 1)), if_else(a <= b, b, a)};
  const auto attempt = [&](const std::function<Expr()>& build) {
    try {
      results.push_back(build());
    } catch (const Error&) {  // The dtype has no such operation.
    }
  };
  for (int code = static_cast<int>(Op::Add); code <= static_cast<int>(Op::Round); ++code) {
    const auto op = static_cast<Op>(code);
    if ((op >= Op::Select && op <= Op::CheckedIndex) || op == Op::DotBFloats) continue;
    attempt([&] { return arity_of(op) == 1 ? apply(op, {a}) : apply(op, {a, b}); });
  }
  // What this makes of denormals is left to the processor. These halves are normal, and their sums exact.
  const auto normal_halves = [](const Expr& word) { return (word & int64_t{0x81ff81ff}) | 0x3e003e00; };
  attempt([&] { return apply(Op::DotBFloats, {normal_halves(a), normal_halves(b)}); });
  // A constant operand takes other paths.
  for (const Op op : {Op::Div, Op::FloorMod, Op::Min, Op::Max, Op::Pow}) {
    for (const int value : {2, 3, -1}) attempt([&] { return apply(op, {a, value}); });
  }
  results.insert(results.end(), {minimum(like(a, 1), a), maximum(like(a, NAN), a)});
  for (const DType other : kDTypes) {
    if (other == dtype) continue;
    results.push_back(cast(other, a));
    attempt([&] { return reinterpret(other, a); });
  }
  return results;
}

testing::AssertionResult agrees(const Expr& operation, const Tensor& actual, const Tensor& expected,
                                int64_t at, double f64_error) {
  const DType dtype = expected.dtype();
  if (!runtime::is_float(dtype)) {
    if (actual.integer_at(at) == expected.integer_at(at)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << actual.integer_at(at) << ", not " << expected.integer_at(at);
  }
  const double got = actual.number_at(at);
  const double want = expected.number_at(at);
  const bool may_pick_either_zero = operation.is(Op::Min) || operation.is(Op::Max);
  const bool is_approximate =
      operation.op() >= Op::Exp && operation.op() <= Op::Atanh && !operation.is(Op::Sqrt);
  const double step = dtype == DType::F64   ? f64_error
                      : dtype == DType::F32 ? 5e-7
                      : dtype == DType::F16 ? 0x1p-10
                                            : 0x1p-7;
  if ((std::isnan(got) && std::isnan(want)) ||
      (got == want && (may_pick_either_zero || std::signbit(got) == std::signbit(want))) ||
      (is_approximate && std::isfinite(want) && std::abs(got - want) <= step * std::abs(want) + 2e-38)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << fmt::format("{}, not {}", got, want);
}

}  // namespace ingot::test
