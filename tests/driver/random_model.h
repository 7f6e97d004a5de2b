#pragma once

#include "tests/driver/twin.h"

namespace ingot::test {

/// Makes random models of several families. Half of them have symbolic sizes, which are 0 in one run and 1 in
/// another wherever the operators allow it.
class RandomModel {
 public:
  explicit RandomModel(uint64_t seed) : dice_(seed), is_symbolic_(dice_.one_in(2)) {}

  // Each of these is one operator or pattern, between random chains of maps.
  void matmul();
  void conv();
  void depthwise_conv();
  /// 3x3 with stride 1, and enough channels for a Winograd transform to pay.
  void wide_conv();
  void pool();
  void reduction();
  /// Softmax and the norms, as operators or spelt out.
  void normalization();
  void attention();
  /// Maps alone.
  void chain();
  /// Any operators, with shared values and several outputs.
  void tangle();
  /// Convolutions and pools with residuals, branches that are joined, and batch norms.
  void vision();

  Twin twin;

 private:
  /// An extent in [least, most], with vector widths and their neighbours favoured.
  int64_t number(int least, int most);
  Expr extent(int least, int most);
  Shape random_shape(int least_rank);
  graph::Permutation permutation(size_t rank);
  size_t axis_of(const Shape& shape) { return dice_.between(0, static_cast<int>(shape.size()) - 1); }
  std::vector<oracle::Slide> random_window(size_t rank, bool is_pool);
  Shape image_for(const std::vector<oracle::Slide>& window, int64_t channels);

  /// A value of this shape, out of up to `depth` maps on new inputs.
  Value operand(const Shape& shape, int depth = 2);
  /// A weight if the shape allows and the dice say so, else an operand.
  Value weight_or_operand(const Shape& shape, double scale);
  /// Something that broadcasts to the shape.
  Value companion(const Shape& shape);
  Value arithmetic(const Value& value);
  Value reshaped(const Value& value);
  Value resized(const Value& value);
  Value mapped(const Value& value);
  Value reduced(const Value& value);
  Value normalized(const Value& value);
  Value projected(const Value& value, int64_t columns);
  Value convolved(const Value& value, int64_t outputs, const std::vector<oracle::Slide>& window,
                  int64_t groups);
  Value batch_norm(const Value& value);
  /// Makes an output of the value, after up to `most` maps.
  void finish(Value value, int most = 3);

  Dice dice_;
  bool is_symbolic_;
};

}  // namespace ingot::test
