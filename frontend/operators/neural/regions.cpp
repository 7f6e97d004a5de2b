// Operators that pool regions of interest, whose sizes come from data.

#include "frontend/operators/statements.h"

namespace ingot::frontend {
namespace {

/// Makes the code for one bin `[region, row, column]` of the result. It is given a function that runs a
/// statement for each channel, with the position of that channel in the result.
using ChannelLoop =
    std::function<Stmt(const std::function<Stmt(const Expr& channel, const Indices& target)>&)>;
using BinCode =
    std::function<Stmt(Definition&, const Buffer& result, const Indices& bin, const ChannelLoop&)>;

/// The code sees the image, which is its first input, with the channels last. Its result is f64, so that the
/// sum over a large bin does not drift.
Value pool_regions(const Call& call, std::vector<Value> inputs, const Shape& bins, const BinCode& code) {
  Builder& builder = call.builder;
  const Value& image = call.input(0, 4, 4);
  builder.require((volume(removed(image.shape(), 1)) > 0) | equal(bins[0], 0), "the image is empty");
  inputs[0] = move_axis(builder, widened(builder, image), 1, 3);
  inputs[1] = cast(builder, inputs[1], inputs[0].dtype());
  const Value pooled = builder.define("pool_regions", inputs, [=](Definition& definition) {
    const Expr& channels = definition.input(0)->shape[3];
    const Buffer result = definition.buffer("pooled", DType::F64, join({bins, {channels}}));
    definition.procedure("pool_regions", bins, [&](const Indices& bin) {
      return code(definition, result, bin, [&](const auto& body) {
        return loop("channel", channels,
                    [&](const Expr& channel) { return body(channel, join({bin, {channel}})); });
      });
    });
    definition.output(result);
  })[0];
  return cast(builder, move_axis(builder, pooled, 3, 1), image.dtype());
}

struct Alignment {
  Shape bins;
  double scale;
  bool is_half_pixel;
  /// Zero for as many as a bin has elements.
  int64_t samples;
  bool takes_maximum;
};

/// One of the two elements, along one dimension, that a sample mixes.
struct Neighbour {
  Expr position;
  Expr weight;
};
using Neighbours = std::array<Neighbour, 2>;

/// The size of a bin along dimension `d`, and where the first one starts.
std::pair<Expr, Expr> bin_span(const Alignment& alignment, const Buffer& boxes, const Expr& region, int d) {
  const auto edge = [&](int side) {
    const Expr given = boxes({region, 2 * side + 1 - d});
    return given * like(given, alignment.scale) - like(given, alignment.is_half_pixel ? 0.5 : 0);
  };
  const Expr size = alignment.is_half_pixel ? edge(1) - edge(0) : maximum(edge(1) - edge(0), 1);
  return {size / cast(size.dtype(), alignment.bins[1 + d]), edge(0)};
}

Expr sample_count(Definition& definition, const Alignment& alignment, const Expr& region, int d) {
  constexpr int64_t kMostSamples = 1 << 12;
  if (alignment.samples > 0) return alignment.samples;
  const Expr size = bin_span(alignment, definition.input(1), region, d).first;
  return definition.checked(maximum(cast(DType::I64, ceil(size)), 0), kMostSamples,
                            "a region is far larger than an image");
}

Stmt for_samples(Definition& definition, const Alignment& alignment, const Indices& bin, int d,
                 const Expr& count, const std::function<Stmt(const Neighbours&)>& body) {
  const auto span = bin_span(alignment, definition.input(1), bin[0], d);
  const DType dtype = span.first.dtype();
  const Expr& extent = definition.input(0)->shape[1 + d];
  return loop("sample", count, [&](const Expr& sample) {
    const Expr along =
        cast(dtype, bin[1 + d]) + (cast(dtype, sample) + tir::constant(dtype, 0.5)) / cast(dtype, count);
    return let("coordinate", span.second + along * span.first, [&](const Expr& x) {
      const Expr counts = cast(dtype, (x >= -1) & (x <= cast(dtype, extent)));
      const Expr inside = clamp(x, 0, cast(dtype, extent - 1));
      return let("low", minimum(cast(DType::I64, inside), extent - 1), [&](const Expr& low) {
        const Expr fraction = inside - cast(dtype, low);
        return body({{{low, counts * (1 - fraction)}, {minimum(low + 1, extent - 1), counts * fraction}}});
      });
    });
  });
}

Stmt align_bin(const Alignment& alignment, Definition& definition, const Buffer& result, const Indices& bin,
               const ChannelLoop& for_channels) {
  const Buffer& image = definition.input(0);
  const Expr batch = wrapped_index(definition, definition.input(2)({bin[0]}), image->shape[0]);
  const Expr height = sample_count(definition, alignment, bin[0], 0);
  const Expr width = sample_count(definition, alignment, bin[0], 1);
  const auto add_sample = [&](const Neighbours& rows, const Neighbours& columns) {
    return for_channels([&](const Expr& channel, const Indices& target) {
      Expr total = result(target);
      for (const Neighbour& row : rows) {
        for (const Neighbour& column : columns) {
          const Expr term =
              real(row.weight * column.weight * image({batch, row.position, column.position, channel}));
          total = alignment.takes_maximum ? maximum(total, term) : total + term;
        }
      }
      return store(result, target, total);
    });
  };
  const Expr zero = tir::constant(result->dtype, 0);
  const Expr initial =
      alignment.takes_maximum ? select(height * width > 0, tir::lowest(result->dtype), zero) : zero;
  const Stmt average = for_channels([&](const Expr&, const Indices& target) {
    return store(result, target, result(target) / cast(result->dtype, maximum(height * width, 1)));
  });
  return sequence(
      {for_channels([&](const Expr&, const Indices& target) { return store(result, target, initial); }),
       for_samples(definition, alignment, bin, 0, height,
                   [&](const Neighbours& rows) {
                     return for_samples(definition, alignment, bin, 1, width,
                                        [&](const Neighbours& columns) { return add_sample(rows, columns); });
                   }),
       alignment.takes_maximum ? Stmt() : average});
}

Results convert_roi_align(const Call& call) {
  const Expr& regions = call.input(1, 2, 2).shape()[0];
  require_shape(call.builder, call.input(1), {regions, 4}, "rois");
  require_shape(call.builder, call.input(2), {regions}, "batch_indices");
  const Alignment alignment{
      {regions, call.positive("output_height", 1), call.positive("output_width", 1)},
      call.number("spatial_scale", 1),
      call.opset >= 16 &&
          call.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel",
      call.integer("sampling_ratio", 0),
      call.choice("mode", {"avg", "max"}) == "max"};
  return pool_regions(call, {call.input(0), call.input(1), call.input(2)}, alignment.bins,
                      std::bind_front(align_bin, alignment));
}

/// The first element of a bin of MaxRoiPool along dimension `d`, and how many it has.
std::pair<Expr, Expr> bin_elements(Definition& definition, const Shape& bins, double scale,
                                   const Indices& bin, int d) {
  const auto edge = [&](int side) {
    const Expr given = definition.input(1)({bin[0], 2 * side + 2 - d});
    const Expr x = given * like(given, scale);
    return cast(DType::I64, cast(DType::I32, x + select(x < 0, like(x, -0.5), like(x, 0.5))));
  };
  const Expr size = maximum(edge(1) - edge(0) + 1, 1);
  const Expr& extent = definition.input(0)->shape[1 + d];
  const Expr first = clamp(edge(0) + floor_div(bin[1 + d] * size, bins[1 + d]), 0, extent);
  return {first, clamp(edge(0) + ceil_div((bin[1 + d] + 1) * size, bins[1 + d]), 0, extent) - first};
}

Results convert_max_roi_pool(const Call& call) {
  const Expr& regions = call.input(1, 2, 2).shape()[0];
  require_shape(call.builder, call.input(1), {regions, 5}, "rois");
  const Shape bins = join({{regions}, settle(call.builder, graph::to_shape(call.integers("pooled_shape")))});
  if (bins.size() != 3) throw Error("pooled_shape must have 2 entries");
  const double scale = call.number("spatial_scale", 1);
  return pool_regions(
      call, {call.input(0), call.input(1)}, bins,
      [=](Definition& definition, const Buffer& result, const Indices& bin, const ChannelLoop& for_channels) {
        const Buffer& image = definition.input(0);
        const Expr batch =
            wrapped_index(definition, cast(DType::I64, definition.input(1)({bin[0], 0})), image->shape[0]);
        const auto rows = bin_elements(definition, bins, scale, bin, 0);
        const auto columns = bin_elements(definition, bins, scale, bin, 1);
        const Expr initial = select((rows.second > 0) & (columns.second > 0), tir::lowest(result->dtype), 0);
        return sequence(
            {for_channels([&](const Expr&, const Indices& target) { return store(result, target, initial); }),
             loops({rows.second, columns.second}, [&](const Indices& i) {
               return for_channels([&](const Expr& channel, const Indices& target) {
                 return store(
                     result, target,
                     maximum(result(target),
                             real(image({batch, rows.first + i[0], columns.first + i[1], channel}))));
               });
             })});
      });
}

}  // namespace

OperatorTable region_operators() {
  return {{"MaxRoiPool", convert_max_roi_pool}, {"RoiAlign", convert_roi_align}};
}

}  // namespace ingot::frontend
