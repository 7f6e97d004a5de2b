// Resize works on one axis at a time. Which elements it mixes, and with what weights, does not depend on the
// data, so that goes into small tables, which are constants when the sizes are.

#include <cmath>

#include "frontend/operators/neural/interpolation.h"
#include "graph/ops/blocked.h"
#include "tir/arith/estimate.h"

namespace ingot::frontend {
namespace {

struct Settings {
  std::string mode;
  std::string coordinates = "asymmetric";
  /// Opset 10 does not say. ONNX Runtime rounds up where the axis shrinks, and down where it grows.
  std::string rounding = "by_scale";
  double cubic_slope = -0.75;
  bool antialiases = false;
  bool excludes_outside = false;
  double extrapolation = 0;
};

struct Axis {
  Expr input;
  Expr output;
  /// These are f64.
  Expr scale = real(1.0);
  Expr region_start = real(0.0);
  Expr region_end = real(1.0);
};

/// Where an element of the result lies in the input. A coordinate that picks an element is worked out in f32,
/// as ONNX Runtime does: scales are f32, so 3 / 0.6 is 5 only at that precision.
Expr source_coordinate(const Settings& settings, const Axis& axis, const Expr& index,
                       DType dtype = DType::F64) {
  const std::string& mode = settings.coordinates;
  const auto number = [&](const Expr& value) { return cast(dtype, value); };
  const Expr x = number(index);
  const Expr scale = number(axis.scale);
  const Expr half = like(x, 0.5);
  const Expr last = number(axis.input - 1);
  const Expr centred = (x + half) / scale - half;
  if (mode == "asymmetric") return x / scale;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return select(axis.output > 1, centred, 0);
  if (mode == "tf_half_pixel_for_nn") return (x + half) / scale;
  if (mode == "half_pixel_symmetric") {
    const Expr offset = number(axis.input) * half * (1 - number(axis.output) / (scale * number(axis.input)));
    return number(real(offset) + real(x + half) / real(scale) - real(0.5));
  }
  // The corners are those of the result as it is, even where a scale would give it a fraction more.
  const Expr steps = number(axis.output - 1);
  if (mode == "align_corners") return select(axis.output > 1, x * last / steps, 0);
  const Expr start = number(axis.region_start);
  const Expr end = number(axis.region_end);
  return select(axis.output > 1, start * last + x * (end - start) * last / steps,
                (start + end) * half * last);
}

/// The factor, if the result is the input with each element repeated a fixed number of times.
std::optional<int64_t> repetition(const Settings& settings, const Axis& axis) {
  if (!axis.scale.is(Op::Float) || axis.scale->number != std::floor(axis.scale->number)) return std::nullopt;
  if (axis.scale->number > tir::kLargestSize) return std::nullopt;  // Infinite, for an empty input.
  const auto factor = static_cast<int64_t>(axis.scale->number);
  if (settings.coordinates == "tf_crop_and_resize" || settings.coordinates == "tf_half_pixel_for_nn")
    return std::nullopt;
  const bool repeats =
      settings.mode == "nearest" &&
      (settings.coordinates == "asymmetric"
           ? settings.rounding == "floor" || settings.rounding == "by_scale"
           : settings.coordinates != "align_corners" && settings.rounding.starts_with("round"));
  return factor == 1 || repeats ? std::optional(factor) : std::nullopt;
}

Value look_up(Builder& builder, const Value& input, const Value& sources, size_t position) {
  return builder.emit(graph::Gather(position, graph::Gather::Source::Compiler), {input, sources});
}

Value resize_nearest(Builder& builder, const Value& input, size_t position, const Settings& settings,
                     const Axis& axis) {
  const Value sources = generate(builder, "nearest", {axis.output}, [=](const Indices& i) {
    const Expr x = real(source_coordinate(settings, axis, i[0], DType::F32));
    const Expr half = real(0.5 + 1e-6);  // So that a tie that rounding has moved is still one.
    const Expr rounded = settings.rounding == "by_scale" ? select(axis.scale < 1, ceil(x), floor(x))
                         : settings.rounding == "floor"  ? floor(x)
                         : settings.rounding == "ceil"   ? ceil(x)
                         : settings.rounding == "round_prefer_ceil" ? floor(x + half)
                                                                    : ceil(x - half);
    return clamp(cast(DType::I64, rounded), 0, axis.input - 1);
  });
  return look_up(builder, input, sources, position);
}

Value resize_filtered(Builder& builder, const Value& input, size_t position, const Settings& settings,
                      const Axis& axis) {
  // Antialiasing stretches the filter over all the elements that one of the result stands for.
  const Expr stretch = settings.antialiases ? minimum(axis.scale, 1) : real(1.0);
  const Expr reach =
      settle(builder, cast(DType::I64, ceil(real(settings.mode == "cubic" ? 2.0 : 1.0) / stretch)));
  const Shape table{axis.output, simplify(reach * 2)};
  const auto source = [=](const Indices& i) {
    const Expr x = clamp(source_coordinate(settings, axis, i[0]), -tir::kLargestSize, tir::kLargestSize);
    return cast(DType::I64, floor(x)) - reach + 1 + i[1];
  };
  const Value sources = generate(builder, "sources", table,
                                 [=](const Indices& i) { return clamp(source(i), 0, axis.input - 1); });
  Value weights = generate(builder, "weights", table, [=](const Indices& i) {
    const Expr distance = (real(source(i)) - source_coordinate(settings, axis, i[0])) * stretch;
    const Expr weight =
        settings.mode == "cubic" ? cubic_weight(distance, settings.cubic_slope) : linear_weight(distance);
    return settings.excludes_outside ? select(within(source(i), axis.input), weight, 0) : weight;
  });
  if (settings.antialiases || settings.excludes_outside) {
    weights = divide(builder, weights, reduce(builder, weights, Reduce::Kind::Sum, {1}, true));
  }
  // A few terms are written out, which makes maps that fuse and that suit any layout.
  constexpr int64_t kFewTerms = 4;
  if (table[1].is_integer() && table[1].integer() <= kFewTerms) {
    Value sum;
    for (int64_t term = 0; term < table[1].integer(); ++term) {
      const Value weight = aligned(builder, cast(builder, take(builder, weights, 1, term), input.dtype()),
                                   position, input.rank());
      sum = biased(
          builder,
          multiply(builder, look_up(builder, input, take(builder, sources, 1, term), position), weight), sum);
    }
    return sum;
  }
  return combine(builder, "interpolate", {input, sources, cast(builder, weights, input.dtype())},
                 replaced(input.shape(), position, axis.output), Reducer::Sum, {table[1]},
                 [=](Definition& definition, const Indices& i, const Indices& r) {
                   const Indices entry{i[position], r[0]};
                   return definition.input(0)(replaced(i, position, definition.input(1)(entry))) *
                          definition.input(2)(entry);
                 });
}

Value resize_axis(Builder& builder, const Value& input, size_t position, const Settings& settings,
                  const Axis& axis) {
  if (const auto factor = repetition(settings, axis)) {
    return *factor == 1 ? input : builder.emit(graph::RepeatBlocks(position, *factor, axis.output), {input});
  }
  builder.require((axis.input > 0) | equal(axis.output, 0), "cannot resize an empty dimension");
  const Value result = (settings.mode == "nearest" ? resize_nearest : resize_filtered)(
      builder, input, position, settings, axis);
  if (settings.coordinates != "tf_crop_and_resize") return result;
  const Value is_inside = generate(builder, "is_inside", {axis.output}, [=](const Indices& i) {
    const Expr x = real(source_coordinate(settings, axis, i[0], DType::F32));
    return (x >= 0) & (x <= real(axis.input - 1));
  });
  return apply(builder, Op::Select,
               {aligned(builder, is_inside, position, input.rank()), result,
                graph::scalar(input.dtype(), settings.extrapolation)});
}

Value resize(const Call& call, const Settings& settings, std::vector<Axis> axes) {
  Builder& builder = call.builder;
  const DType dtype = call.input(0).dtype();
  const bool rounds = settings.mode != "nearest" && !is_float(dtype);
  Value result = settings.mode == "nearest"
                     ? call.input(0)
                     : cast(builder, call.input(0), dtype == DType::F64 ? dtype : DType::F32);
  // Work along the last axis is the dearest, so it comes where the tensor is smallest.
  const bool shrinks = !axes.empty() && tir::estimate(axes.back().output) < tir::estimate(axes.back().input);
  for (size_t step = 0; step < axes.size(); ++step) {
    const size_t position = shrinks ? step : axes.size() - 1 - step;
    result = resize_axis(builder, result, position, settings, axes[position]);
  }
  if (!rounds) return cast(builder, result, dtype);
  return map(builder, "round", {result}, [&](const auto& x) { return cast(dtype, round(x[0])); });
}

void apply_scale(Builder& builder, Axis& axis, const Expr& scale) {
  axis.scale = scale;
  if (scale.is(Op::Float)) {
    if (!(scale->number > 0 && scale->number < tir::kLargestSize))
      throw Error("{} cannot be a scale", scale->number);
    // Halving and doubling keep a symbolic size a formula.
    constexpr int64_t kDenominator = 64;
    const double numerator = scale->number * kDenominator;
    if (numerator == std::floor(numerator)) {
      if (numerator > INT64_MAX / tir::kLargestSize) {  // Then the product below could overflow.
        builder.require(axis.input <= static_cast<int64_t>(tir::kLargestSize / scale->number),
                        "a dimension of {} is too large for its scale", {axis.input});
      }
      axis.output = settle(builder, floor_div(axis.input * static_cast<int64_t>(numerator), kDenominator));
      return;
    }
  }
  axis.output = settle(builder, cast(DType::I64, floor(cast(DType::F32, real(axis.input) * scale))));
}

void apply_sizes(const Call& call, const std::vector<Axis*>& axes, const Shape& sizes) {
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Expr common;
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = *axes[i];
    axis.output = sizes[i];
    const Expr factor = simplify(floor_div(axis.output, axis.input));
    const bool is_multiple =
        factor.is_integer() && !factor.is_integer(0) && simplify(factor * axis.input) == axis.output;
    axis.scale = simplify(is_multiple ? real(factor) : real(axis.output) / real(axis.input));
    common = !common                  ? axis.scale
             : policy == "not_larger" ? minimum(common, axis.scale)
                                      : maximum(common, axis.scale);
  }
  if (policy == "stretch") return;
  for (Axis* axis : axes) {
    axis->scale = simplify(common);
    axis->output = settle(call.builder, cast(DType::I64, floor(common * real(axis->input) + real(0.5))));
  }
}

std::vector<Axis> unchanged_axes(const Value& input) {
  std::vector<Axis> axes;
  for (const Expr& extent : input.shape()) axes.push_back({extent, extent});
  return axes;
}

std::vector<Expr> checked_count(std::vector<Expr> values, size_t count, const char* what) {
  if (values.size() != count) throw Error("{} must have {} entries, but has {}", what, count, values.size());
  return values;
}

Results convert_upsample(const Call& call) {
  std::vector<Axis> axes = unchanged_axes(call.input(0));
  std::vector<Expr> scales;
  for (const double scale : call.numbers("scales")) scales.push_back(real(scale));
  if (call.has("height_scale"))
    scales = {real(1.0), real(1.0), real(call.number("height_scale")), real(call.number("width_scale"))};
  scales =
      checked_count(scales.empty() ? numbers_of(call.builder, call.input(1)) : scales, axes.size(), "scales");
  for (size_t i = 0; i < axes.size(); ++i) apply_scale(call.builder, axes[i], scales[i]);
  return resize(call, {call.choice("mode", {"nearest", "linear", "bilinear"})}, axes);
}

Results convert_resize(const Call& call) {
  if (call.opset < 11) return convert_upsample(call);
  Builder& builder = call.builder;
  const Settings settings{
      call.choice("mode", {"nearest", "linear", "cubic"}),
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.number("cubic_coeff_a", -0.75),
      call.flag("antialias"),
      call.flag("exclude_outside"),
      call.number("extrapolation_value", 0)};
  std::vector<Axis> axes = unchanged_axes(call.input(0));
  std::vector<Axis*> named;
  for (const int64_t axis : call.integers("axes")) named.push_back(&axes[normalize_axis(axis, axes.size())]);
  if (named.empty()) {
    for (Axis& axis : axes) named.push_back(&axis);
  }
  const size_t count = named.size();

  if (is_given(call, 2) == is_given(call, 3)) throw Error("it needs either scales or sizes");
  if (is_given(call, 3)) {
    apply_sizes(call, named, settle(builder, checked_count(call.integers_input(3), count, "sizes")));
  } else {
    call.ignore({"keep_aspect_ratio_policy"});
    const std::vector<Expr> scales = checked_count(numbers_of(builder, call.input(2)), count, "scales");
    for (size_t i = 0; i < count; ++i) apply_scale(builder, *named[i], scales[i]);
  }
  call.ignore_inputs({1});  // Only one mode has a region, though opset 11 needs the input in all.
  if (settings.coordinates == "tf_crop_and_resize") {
    const std::vector<Expr> region = checked_count(numbers_of(builder, call.input(1)), 2 * count, "roi");
    for (size_t i = 0; i < count; ++i)
      std::tie(named[i]->region_start, named[i]->region_end) = std::pair(region[i], region[count + i]);
  }
  return resize(call, settings, axes);
}

}  // namespace

OperatorTable resize_operators() { return {{"Resize", convert_resize}, {"Upsample", convert_upsample}}; }

}  // namespace ingot::frontend
