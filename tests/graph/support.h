#pragma once

#include <gtest/gtest.h>

#include "graph/ir/instructions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/window.h"

namespace ingot::graph {

/// A builder with short words for what tests say often. Each node comes from an origin of its own, named a,
/// b, c and so on.
class Sketch : public Builder {
 public:
  Value input(const Shape& shape, DType dtype = DType::F32);
  /// A random constant.
  Value weight(const std::vector<int64_t>& shape);
  /// Starts the next origin.
  Builder& next();

  Value op(tir::Op op, std::vector<Value> inputs) { return apply(next(), op, std::move(inputs)); }
  Value relu(const Value& input);
  /// The function with these results.
  Function returning(const std::vector<Value>& results);

 private:
  int values_ = 0;
  char origin_ = 'a';
};

inline Value number(double value) { return scalar(DType::F32, value); }

/// The operators in order, each with its origins, such as "conv:ab add:c".
std::string outline(const Function& function);

/// What `interpret` gives a function's parameters.
std::vector<Tensor> inputs_for(const Function& function);

/// Runs a legalized function in the interpreter, with any operators that are left one at a time. A size
/// called n70 is 70, and any other is 3. `prepare` may give another program for each call.
std::vector<Tensor> interpret(const Function& function,
                              const std::function<tir::Function(const CallKernel&)>& prepare = nullptr);

/// Whether `actual` gives the results of `expected`, on random inputs.
testing::AssertionResult computes_same(const Function& actual, const Function& expected);

}  // namespace ingot::graph
