#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

struct Moments {
  Value mean;
  Value variance;
};

/// The axes stay, with extent one.
Moments moments_of(Builder& builder, const Value& input, const std::vector<size_t>& axes,
                   bool is_centred = true) {
  const Value mean = reduce(builder, input, Reduce::Kind::Mean, axes, true);
  const Value deviation = is_centred ? subtract(builder, input, mean) : input;
  return {mean, reduce(builder, multiply(builder, deviation, deviation), Reduce::Kind::Mean, axes, true)};
}

Value inverse_deviation(Builder& builder, const Value& variance, double epsilon) {
  return map_real(builder, "inverse_deviation", variance,
                  [&](const Expr& x) { return like(x, 1) / sqrt(x + like(x, epsilon)); });
}

Value scale_and_shift(Builder& builder, const Value& input, const Value& scale, const Value& shift) {
  return biased(builder, multiply(builder, cast(builder, input, scale.dtype()), scale), shift);
}

/// An input that has one value for each channel of `data`, ready to broadcast against it.
Value per_channel(const Call& call, size_t index, const Value& data) {
  const Value& value = call.input(index, 1);
  // Opset 7 allows a value for each position too.
  require_shape(call.builder, value, part(data.shape(), 1, 1 + value.rank()),
                '"' + call.node.inputs[index] + '"');
  return aligned(call.builder, cast(call.builder, value, data.dtype()), 1, data.rank());
}

Results convert_batch_normalization(const Call& call) {
  Builder& builder = call.builder;
  const Value& given = call.input(0, 1);
  const Value input = widened(builder, given.rank() == 1 ? aligned(builder, given, 0, 2) : given);
  const Moments running{per_channel(call, 3, input), per_channel(call, 4, input)};
  const bool is_training = call.opset >= 14 ? call.flag("training_mode") : call.wants_output(1);
  if (call.opset < 7) call.ignore({"is_test"});
  // For inference, the shapes of the statistics say as much.
  if (call.opset < 9 && !call.flag("spatial", true) && is_training)
    throw Error("training with statistics for each position is not supported");
  const double momentum = call.number("momentum", 0.9F);
  std::vector<size_t> axes = axis_range(1, input.rank());
  axes[0] = 0;
  const Moments used = is_training ? moments_of(builder, input, axes) : running;

  const Value scale = multiply(builder, per_channel(call, 1, input),
                               inverse_deviation(builder, used.variance, call.number("epsilon", 1e-5F)));
  // A scale and a shift fold into a convolution, but cancel where the mean is large beside the deviation. In
  // training there is nothing to fold, so the mean is taken off first.
  const Value bias = per_channel(call, 2, input);
  const Value normal = is_training
                           ? scale_and_shift(builder, subtract(builder, input, used.mean), scale, bias)
                           : scale_and_shift(builder, input, scale,
                                             subtract(builder, bias, multiply(builder, used.mean, scale)));
  const Value result = reshape(builder, cast(builder, normal, given.dtype()), given.shape());
  if (!is_training) return result;

  const auto statistic = [&](const Value& value) {
    return cast(builder, reshape(builder, value, call.input(3).shape()), call.input(3).dtype());
  };
  const auto updated = [&](const Value& old, const Value& current) {
    return statistic(add(builder, scaled(builder, old, momentum), scaled(builder, current, 1 - momentum)));
  };
  return {result, updated(running.mean, used.mean), updated(running.variance, used.variance),
          statistic(used.mean), statistic(used.variance)};
}

Results convert_instance_normalization(const Call& call) {
  const Value& input = call.input(0, 3);
  const Value normal = normalize(call.builder, input, 2, call.number("epsilon", 1e-5F));
  return scale_and_shift(call.builder, normal, per_channel(call, 1, input), per_channel(call, 2, input));
}

Results convert_group_normalization(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 2);
  const Shape& shape = input.shape();
  const Expr groups = call.positive("num_groups");
  call.ignore({"stash_type"});  // The statistics are never narrower than f32.
  builder.require(equal(floor_mod(shape[1], groups), 0), "{} channels do not divide into {} groups",
                  {shape[1], groups});
  const Value grouped =
      reshape(builder, input, {shape[0], groups, floor_div(shape[1], groups) * volume(part(shape, 2))});
  const Value normal = normalize(builder, grouped, 2, call.number("epsilon", 1e-5F));
  // Opset 18 has a scale for each group, and opset 21 one for each channel.
  const Value target = call.opset < 21 ? normal : reshape(builder, normal, shape);
  return reshape(builder,
                 scale_and_shift(builder, target, per_channel(call, 1, target), per_channel(call, 2, target)),
                 shape);
}

/// Returns the result, the mean and the inverse standard deviation. Unused ones are dropped with dead code.
std::vector<Value> layer_normalization(const Call& call, const Value& input, size_t axis, const Value& scale,
                                       const Value& shift, double epsilon, bool is_centred) {
  Builder& builder = call.builder;
  const Value result =
      scale_and_shift(builder, normalize(builder, input, axis, epsilon, is_centred), scale, shift);
  call.ignore({"stash_type"});  // The statistics are never narrower than f32, unless they are outputs.
  if (!call.wants_output(1) && !call.wants_output(2)) return {result, {}, {}};
  const DType stash = call.dtype("stash_type", DType::F32);
  const Moments moments =
      moments_of(builder, widened(builder, input), axis_range(axis, input.rank()), is_centred);
  return {result, cast(builder, moments.mean, stash),
          cast(builder, inverse_deviation(builder, moments.variance, epsilon), stash)};
}

template <bool is_centred>
Results convert_layer_normalization(const Call& call) {
  const Value& input = call.input(0, 1);
  std::vector<Value> outputs =
      layer_normalization(call, input, call.axis(input.rank(), -1), call.input(1), call.optional_input(2),
                          call.number("epsilon", 1e-5F), is_centred);
  if (!is_centred) outputs.erase(outputs.begin() + 1);
  return outputs;
}

template <bool is_centred>
Results convert_skip_layer_normalization(const Call& call) {
  Builder& builder = call.builder;
  const Value sum =
      add(builder, biased(builder, call.input(0, 1), call.optional_input(is_centred ? 4 : 3)), call.input(1));
  std::vector<Value> outputs = layer_normalization(call, sum, sum.rank() - 1, call.input(2),
                                                   is_centred ? call.optional_input(3) : Value(),
                                                   call.number("epsilon", 1e-12F), is_centred);
  outputs.push_back(sum);
  return outputs;
}

Results convert_embed_layer_normalization(const Call& call) {
  Builder& builder = call.builder;
  const Value& words = call.input(0, 2, 2);
  const Value positions = call.has_input(8) ? call.input(8) : positions_up_to(builder, words.shape()[1]);
  Value sum = add(builder, gather(builder, call.input(2, 2, 2), words, 0),
                  gather(builder, call.input(3, 2, 2), positions, 0));
  call.ignore({"mask_index_type"});  // It is a note to ONNX Runtime's optimiser.
  if (call.has_input(1)) sum = add(builder, sum, gather(builder, call.input(4, 2, 2), call.input(1), 0));
  const Value normal = normalize(builder, sum, sum.rank() - 1, call.number("epsilon", 1e-12F));
  const Value lengths = call.has_input(7) ? reduce(builder, cast(builder, call.input(7, 2, 2), DType::I32),
                                                   Reduce::Kind::Sum, {1}, false)
                                          : filled(builder, {words.shape()[0]}, tir::constant(DType::I32, 0));
  return {scale_and_shift(builder, normal, call.input(5), call.optional_input(6)), lengths, sum};
}

std::vector<int64_t> standardized_axes(const Call& call) {
  if (call.has("axes")) return call.integers("axes");
  // While it was experimental, it had a flag instead.
  if (call.opset < 9 && call.flag("across_channels")) return {0, 1, 2, 3};
  return {0, 2, 3};
}

/// The standard's own body takes the variance as a difference of squares, which a large mean makes negative.
Results convert_mean_variance_normalization(const Call& call) {
  Builder& builder = call.builder;
  const Value input = widened(builder, call.input(0));
  std::vector<size_t> axes;
  for (const int64_t axis : standardized_axes(call)) axes.push_back(normalize_axis(axis, input.rank()));
  const Moments moments = moments_of(builder, input, axes.empty() ? axis_range(0, input.rank()) : axes);
  if (call.opset < 9 && !call.flag("normalize_variance", true))
    return cast(builder, subtract(builder, input, moments.mean), call.input(0).dtype());
  return map(builder, "standardize", {input, moments.mean, moments.variance}, [&](const auto& x) {
    return cast(call.input(0).dtype(),
                (x[0] - x[1]) / (sqrt(x[2]) + like(x[2], call.number("epsilon", 1e-9F))));
  });
}

Results convert_lp_normalization(const Call& call) {
  Builder& builder = call.builder;
  const Value input = widened(builder, call.input(0));
  const int64_t order = call.integer("p", 2);
  if (order != 1 && order != 2) throw Error("p must be 1 or 2");
  const Value terms = order == 1 ? apply(builder, Op::Abs, {input}) : multiply(builder, input, input);
  const Value total = reduce(builder, terms, Reduce::Kind::Sum, {call.axis(input.rank(), -1)}, true);
  const Value norm = order == 1 ? total : apply(builder, Op::Sqrt, {total});
  return map(builder, "divide_by_norm", {input, norm}, [&](const auto& x) {
    return cast(call.input(0).dtype(), select(equal(x[1], 0), x[1], x[0] / x[1]));
  });
}

Results convert_lrn(const Call& call) {
  const Value input = widened(call.builder, call.input(0, 2));
  const int64_t size = call.positive("size");
  const Value squares = combine(call.builder, "neighbouring_squares", {input}, input.shape(), Reducer::Sum,
                                {size}, [=](Definition& definition, const Indices& i, const Indices& r) {
                                  const Buffer& source = definition.input(0);
                                  const Expr channel = i[1] + r[0] - (size - 1) / 2;
                                  const Expr element = source(replaced(i, 1, channel));
                                  return Guarded(element * element, within(channel, source->shape[1]));
                                });
  return map(call.builder, "lrn", {input, squares}, [&](const auto& x) {
    const Expr base =
        like(x[1], call.number("bias", 1)) + like(x[1], call.number("alpha", 1e-4F) / size) * x[1];
    return cast(call.input(0).dtype(), x[0] / pow(base, like(base, call.number("beta", 0.75))));
  });
}

}  // namespace

OperatorTable normalization_operators() {
  return {
      {"BatchNormalization", convert_batch_normalization},
      {"GroupNormalization", convert_group_normalization},
      {"InstanceNormalization", convert_instance_normalization},
      {"LRN", convert_lrn},
      {"LayerNormalization", convert_layer_normalization<true>},
      {"LpNormalization", convert_lp_normalization},
      {"MeanVarianceNormalization", convert_mean_variance_normalization},
      {"RMSNormalization", convert_layer_normalization<false>},
      // ONNX Runtime's optimiser puts this one in the default domain.
      {"SimplifiedLayerNormalization", convert_layer_normalization<false>},
      {"com.microsoft.EmbedLayerNormalization", convert_embed_layer_normalization},
      {"com.microsoft.SimplifiedLayerNormalization", convert_layer_normalization<false>},
      {"com.microsoft.SkipLayerNormalization", convert_skip_layer_normalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", convert_skip_layer_normalization<false>},
  };
}

}  // namespace ingot::frontend
