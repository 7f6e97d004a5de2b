// Operators that read an image at coordinates that come from data.

#include "frontend/operators/neural/interpolation.h"
#include "frontend/operators/neural/windows.h"

namespace ingot::frontend {
namespace {

struct Sampler {
  int64_t taps() const { return mode == "nearest" ? 1 : mode.ends_with("linear") ? 2 : 4; }

  std::string mode = "linear";
  std::string padding = "zeros";
  bool aligns_corners = false;
};

/// The element that stands for a position, which may be outside the image. With zero padding, none does: -1.
Expr padded_position(const Sampler& sampler, const Expr& position, const Expr& extent) {
  if (sampler.padding == "zeros") return select(within(position, extent), position, -1);
  if (sampler.padding == "border") return clamp(position, 0, extent - 1);
  const Expr period = sampler.aligns_corners ? maximum(2 * extent - 2, 1) : 2 * extent;
  const Expr phase = floor_mod(position, period);
  return minimum(phase, period - phase - (sampler.aligns_corners ? 0 : 1));
}

/// For coordinates [N, P] along one dimension, the elements that each mixes and their weights: [N, P, taps].
std::vector<Value> sampling_tables(Builder& builder, const Sampler& sampler, const Value& coordinates,
                                   const Expr& extent) {
  const int64_t taps = sampler.taps();
  const auto position = [=](const Expr& x, const Expr& tap) {
    const Expr bounded = clamp(x, -tir::kLargestSize, tir::kLargestSize);
    return taps == 1 ? round(bounded) : floor(bounded) + cast(x.dtype(), tap - taps / 2 + 1);
  };
  const Shape shape = join({coordinates.shape(), {taps}});
  return {
      compute(builder, "sources", {coordinates}, shape,
              [=](Definition& definition, const Indices& i) {
                return padded_position(
                    sampler, cast(DType::I64, position(definition.input(0)({i[0], i[1]}), i[2])), extent);
              }),
      compute(builder, "weights", {coordinates}, shape, [=](Definition& definition, const Indices& i) {
        const Expr x = definition.input(0)({i[0], i[1]});
        const Expr distance = position(x, i[2]) - x;
        return taps == 1 ? like(x, 1) : taps == 2 ? linear_weight(distance) : cubic_weight(distance, -0.75);
      })};
}

/// Reads an image [N, C, spatial...] at P points, given one tensor [N, P] of coordinates for each spatial
/// dimension. The result is [N, C, P], of the coordinates' dtype.
Value sample(Builder& builder, const Sampler& sampler, const Value& image,
             const std::vector<Value>& coordinates) {
  const Shape& points = coordinates[0].shape();
  builder.require((volume(part(image.shape(), 2)) > 0) | equal(points[1], 0), "the image is empty");
  std::vector<Value> inputs{
      move_axis(builder, cast(builder, image, coordinates[0].dtype()), 1, image.rank() - 1)};
  for (size_t d = 0; d < coordinates.size(); ++d) {
    for (const Value& table : sampling_tables(builder, sampler, coordinates[d], image.shape()[2 + d]))
      inputs.push_back(table);
  }
  const auto term = [](Definition& definition, const Indices& i, const Indices& r) {
    Indices position;
    Expr weight = tir::constant(definition.input(0)->dtype, 1);
    Expr is_inside = tir::boolean(true);
    for (size_t d = 0; d < r.size(); ++d) {
      const Expr source = definition.input(1 + 2 * d)({i[0], i[1], r[d]});
      position.push_back(maximum(source, 0));
      is_inside = is_inside & (source >= 0);
      weight = weight * definition.input(2 + 2 * d)({i[0], i[1], r[d]});
    }
    return select(is_inside, weight * definition.input(0)(join({{i[0]}, position, {i[2]}})), 0);
  };
  const Shape taps(coordinates.size(), sampler.taps());
  return move_axis(
      builder,
      combine(builder, "sample", inputs, join({points, {image.shape()[1]}}), Reducer::Sum, taps, term), 2, 1);
}

Results convert_grid_sample(const Call& call) {
  Builder& builder = call.builder;
  const Value& image = call.input(0, 3);
  const Value& grid = call.input(1, image.rank(), image.rank());
  const auto count = static_cast<int64_t>(image.rank()) - 2;
  const Expr& batch = image.shape()[0];
  const Shape extents = part(grid.shape(), 1, 1 + count);
  require_shape(builder, grid, join({{batch}, extents, {count}}), "the grid");
  const Sampler sampler{call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}),
                        call.choice("padding_mode", {"zeros", "border", "reflection"}),
                        call.flag("align_corners")};
  const Value points =
      reshape(builder, cast(builder, grid, image.dtype() == DType::F64 ? DType::F64 : DType::F32),
              {batch, volume(extents), count});
  std::vector<Value> coordinates;
  for (int64_t d = 0; d < count; ++d) {
    coordinates.push_back(
        compute(builder, "coordinates", {points}, removed(points.shape(), 2),
                [=, extent = image.shape()[2 + d]](Definition& definition, const Indices& i) {
                  // A point lists its coordinates from the last dimension to the first, each from -1 to 1.
                  const Expr x = definition.input(0)({i[0], i[1], count - 1 - d}) + 1;
                  const Expr size = cast(x.dtype(), extent);
                  return sampler.aligns_corners ? x / 2 * (size - 1) : (x * size - 1) / 2;
                }));
  }
  const Value samples = cast(builder, sample(builder, sampler, image, coordinates), image.dtype());
  return reshape(builder, samples, join({part(image.shape(), 0, 2), extents}));
}

/// The standard's own body gives a value a rank that depends on the size.
Results convert_affine_grid(const Call& call) {
  const Shape size = settle(call.builder, call.integers_input(1));
  if (size.size() != 4 && size.size() != 5) throw Error("size must have 4 or 5 entries");
  const Shape extents = part(size, 2);
  const auto count = static_cast<int64_t>(extents.size());
  require_shape(call.builder, call.input(0), {size[0], count, count + 1}, "theta");
  const int inset = call.flag("align_corners") ? 0 : 1;
  return compute(call.builder, "affine_grid", {call.input(0)}, join({{size[0]}, extents, {count}}),
                 [=](Definition& definition, const Indices& i) {
                   const auto theta = [&](int64_t column) {
                     return real(definition.input(0)({i[0], i.back(), column}));
                   };
                   Expr sum = theta(count);
                   for (int64_t d = 0; d < count; ++d) {
                     const Expr coordinate =
                         real(2 * i[1 + d] + inset) / real(maximum(extents[d] - 1 + inset, 1)) - 1;
                     sum = sum + theta(count - 1 - d) * coordinate;
                   }
                   return cast(definition.input(0)->dtype, sum);
                 });
}

/// Samples the input under each displaced cell of each window, which leaves a matmul.
Results convert_deform_conv(const Call& call) {
  Builder& builder = call.builder;
  const Value& image = call.input(0, 3);
  const Value& weight = call.input(1, image.rank(), image.rank());
  const Shape& shape = image.shape();
  const Window window = explicit_window(call, kernel_of(call, weight));
  const Shape kernel = part(weight.shape(), 2);
  const auto count = static_cast<int64_t>(window.size());
  Shape extents;
  for (int64_t d = 0; d < count; ++d)
    extents.push_back(settle(builder, window_count(window[d], shape[2 + d])));
  const Expr groups = call.positive("group", 1);
  const Expr offset_groups = call.positive("offset_group", 1);
  const Expr images = simplify(shape[0] * offset_groups);
  const Expr points = volume(join({kernel, extents}));
  require_shape(builder, call.input(2), join({{shape[0], offset_groups * volume(kernel) * count}, extents}),
                "the offsets");

  const Value offsets =
      reshape(builder, widened(builder, call.input(2)), join({{images}, kernel, {count}, extents}));
  std::vector<Value> coordinates;
  for (int64_t d = 0; d < count; ++d) {
    const auto element = [=](Definition& definition, const Indices& i) {
      const Expr offset = definition.input(0)(inserted(i, 1 + count, d));
      return offset + cast(offset.dtype(), window[d].source(i[1 + count + d], i[1 + d]));
    };
    coordinates.push_back(reshape(
        builder, compute(builder, "coordinates", {offsets}, removed(offsets.shape(), 1 + count), element),
        {images, points}));
  }
  const Value split =
      reshape(builder, image, join({{images, floor_div(shape[1], offset_groups)}, part(shape, 2)}));
  Value columns = cast(builder, sample(builder, {}, split, coordinates), image.dtype());
  if (call.has_input(4))
    columns = multiply(builder, columns, reshape(builder, call.input(4), {images, 1, points}));

  const Expr depth = volume(part(weight.shape(), 1));
  const Value product =
      matmul(builder, reshape(builder, weight, {groups, floor_div(weight.shape()[0], groups), depth}),
             reshape(builder, columns, {shape[0], groups, depth, volume(extents)}));
  return add_channel_bias(call, reshape(builder, product, join({{shape[0], weight.shape()[0]}, extents})), 3);
}

}  // namespace

OperatorTable sampling_operators() {
  return {{"AffineGrid", convert_affine_grid},
          {"DeformConv", convert_deform_conv},
          {"GridSample", convert_grid_sample}};
}

}  // namespace ingot::frontend
