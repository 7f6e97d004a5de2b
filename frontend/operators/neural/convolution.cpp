#include "frontend/operators/neural/windows.h"

namespace ingot::frontend {
namespace {

/// Of a window's size, stride, dilation or pad along one dimension. A product of two cannot overflow.
constexpr int64_t kLargestSetting = int64_t{1} << 30;

std::string auto_pad(const Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void share_padding(WindowAxis& axis, const Expr& total, bool has_more_after) {
  axis.pad_before = simplify(has_more_after ? floor_div(total, 2) : ceil_div(total, 2));
  axis.pad_after = simplify(total - axis.pad_before);
}

Results convert_conv(const Call& call) {
  return add_channel_bias(call, convolve(call, call.input(0, 3), call.input(1)), 2);
}

/// A few terms are written out, which makes the sum a map that vectorises and fuses with what follows.
Value sum_terms(Builder& builder, const Value& input, const Shape& shape, const Shape& terms,
                const std::function<Guarded(Definition&, const Indices&, const Indices&)>& term) {
  constexpr int64_t kFewTerms = 9;
  const Expr count = volume(terms);
  if (!count.is_integer() || count.integer() < 1 || count.integer() > kFewTerms) {
    return combine(builder, "fold", {input}, shape, Reducer::Sum, terms, term);
  }
  return compute(builder, "fold", {input}, shape, [=](Definition& definition, const Indices& i) {
    Expr sum;
    for (int64_t position = 0; position < count.integer(); ++position) {
      const Guarded next = term(definition, i, tir::simplify(tir::unflatten_index(position, terms)));
      const Expr value = if_else(next.condition, next.value, 0);
      sum = sum ? sum + value : value;
    }
    return sum;
  });
}

/// Sums overlapping blocks, [groups, N, blocks..., cells..., channels], into an image [N, C, extents...].
/// Each element gathers its own terms, so the work is parallel and runs along the channels.
Value fold_blocks(Builder& builder, const Value& blocks, const Window& window, const Shape& extents) {
  const size_t count = window.size();
  const Shape& shape = blocks.shape();
  // Without dilation, only every stride-th cell can land on a given element.
  Shape candidates = part(shape, 2 + count, 2 + 2 * count);
  for (size_t d = 0; d < count; ++d) {
    if (window[d].dilation == 1) candidates[d] = simplify(ceil_div(candidates[d], window[d].stride));
  }
  const auto term = [=](Definition& definition, const Indices& i, const Indices& r) {
    const Buffer& source = definition.input(0);
    Indices block;
    Indices cell;
    std::vector<Expr> conditions;
    for (size_t d = 0; d < count; ++d) {
      const WindowAxis& axis = window[d];
      const Expr position = i[1 + d] + axis.pad_before;
      if (axis.dilation == 1) {
        cell.push_back(floor_mod(position, axis.stride) + r[d] * axis.stride);
        block.push_back(floor_div(position, axis.stride) - r[d]);
      } else {
        cell.push_back(r[d]);
        block.push_back(floor_div(position - r[d] * axis.dilation, axis.stride));
        conditions.push_back(equal(floor_mod(position - r[d] * axis.dilation, axis.stride), 0));
      }
      conditions.push_back(within(block[d], source->shape[2 + d]) & (cell[d] < source->shape[2 + count + d]));
    }
    const Expr element = source(join({{i[1 + count], i[0]}, block, cell, {i.back()}}));
    return Guarded(widen(element), tir::all_of(conditions));
  };
  const Value sums =
      sum_terms(builder, blocks, join({{shape[1]}, extents, {shape[0], shape.back()}}), candidates, term);
  const Value image = reshape(builder, cast(builder, sums, blocks.dtype()),
                              join({{shape[1]}, extents, {shape[0] * shape.back()}}));
  return move_axis(builder, image, count + 1, 1);
}

/// Works out the pads that `output_shape` or `auto_pad` imply, and returns the result's spatial extents.
Shape transposed_extents(const Call& call, const Shape& input, Window& window) {
  const size_t count = window.size();
  const std::vector<int64_t> extra = window_attribute(call, "output_padding", count, 0);
  const std::vector<int64_t> given = call.integers("output_shape");
  if (!given.empty() && given.size() != count && given.size() != count + 2) {
    throw Error("output_shape must have {} entries", count);
  }
  const std::string mode = auto_pad(call);
  Shape extents;
  for (size_t d = 0; d < count; ++d) {
    WindowAxis& axis = window[d];
    const Expr full = (input[2 + d] - 1) * axis.stride + axis.span() + extra[d];
    if (given.empty() && !mode.starts_with("SAME")) {
      extents.push_back(full - axis.pad_before - axis.pad_after);
      continue;
    }
    extents.push_back(given.empty() ? input[2 + d] * axis.stride : given[given.size() - count + d]);
    share_padding(axis, maximum(full - extents[d], 0), mode == "SAME_UPPER");
  }
  return settle(call.builder, extents);
}

/// A matmul gives the block that each input position adds to the result.
Results convert_conv_transpose(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 3);
  const Value& weight = call.input(1, input.rank(), input.rank());
  const Shape& shape = input.shape();
  const Expr groups = call.positive("group", 1);
  builder.require(equal(weight.shape()[0], shape[1]),
                  "the weight has {} input channels, but the input has {}", {weight.shape()[0], shape[1]});
  builder.require(equal(floor_mod(shape[1], groups), 0), "{} channels do not divide into {} groups",
                  {shape[1], groups});
  Window window = explicit_window(call, kernel_of(call, weight));
  const Shape extents = transposed_extents(call, shape, window);

  const Expr depth = floor_div(shape[1], groups);
  const Expr positions = shape[0] * volume(part(shape, 2));
  const Shape batch = groups.is_integer(1) ? Shape() : Shape{groups};
  const Value left = rearrange(builder, move_axis(builder, input, 1, input.rank() - 1),
                               {positions, groups, depth}, {1, 0, 2}, join({batch, {positions, depth}}));
  const Value right = reshape(builder, move_axis(builder, weight, 1, input.rank() - 1),
                              join({batch, {depth, volume(part(weight.shape(), 1))}}));
  const Shape blocks =
      join({{groups, shape[0]}, part(shape, 2), part(weight.shape(), 2), {weight.shape()[1]}});
  return add_channel_bias(
      call, fold_blocks(builder, reshape(builder, matmul(builder, left, right), blocks), window, extents), 2);
}

Results convert_col2im(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 3, 3);
  const Shape image = settle(builder, call.integers_input(1));
  const Shape cells = settle(builder, call.integers_input(2));
  if (image.empty() || cells.size() != image.size())
    throw Error("image_shape and block_shape must have one length");
  const Window window = explicit_window(call, std::vector<int64_t>(image.size(), 1));
  Shape counts;
  for (size_t d = 0; d < image.size(); ++d) {
    counts.push_back(window_count(window[d], image[d] - (cells[d] - 1) * window[d].dilation));
  }
  counts = settle(builder, counts);
  const Expr& batch = input.shape()[0];
  const Expr channels = settle(builder, floor_div(input.shape()[1], volume(cells)));
  const Value blocks = rearrange(builder, input, {batch, channels, volume(cells), volume(counts)},
                                 {0, 3, 2, 1}, join({{1, batch}, counts, cells, {channels}}));
  return fold_blocks(builder, blocks, window, image);
}

}  // namespace

std::vector<int64_t> window_attribute(const Call& call, const char* name, size_t count, int64_t least) {
  std::vector<int64_t> values = call.integers(name);
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) throw Error("{} must have {} entries, but has {}", name, count, values.size());
  for (const int64_t value : values) {
    if (value < least || value > kLargestSetting) throw Error("{} cannot hold {}", name, value);
  }
  return values;
}

Window explicit_window(const Call& call, const std::vector<int64_t>& kernel) {
  const size_t count = kernel.size();
  const std::vector<int64_t> strides = window_attribute(call, "strides", count, 1);
  const std::vector<int64_t> dilations = window_attribute(call, "dilations", count, 1);
  std::vector<int64_t> pads = window_attribute(call, "pads", 2 * count, 0);
  if (auto_pad(call) != "NOTSET") pads.assign(2 * count, 0);
  Window window;
  for (size_t d = 0; d < count; ++d)
    window.push_back({kernel[d], strides[d], dilations[d], pads[d], pads[count + d]});
  return window;
}

Window padded_window(const Call& call, const Shape& input, const std::vector<int64_t>& kernel) {
  Window window = explicit_window(call, kernel);
  const std::string mode = auto_pad(call);
  if (!mode.starts_with("SAME")) return window;
  for (size_t d = 0; d < window.size(); ++d) {
    const Expr& extent = input[2 + d];
    const Expr reach = (ceil_div(extent, window[d].stride) - 1) * window[d].stride + window[d].span();
    share_padding(window[d], maximum(reach - extent, 0), mode == "SAME_UPPER");
  }
  return window;
}

std::vector<int64_t> kernel_of(const Call& call, const Value& weight) {
  std::vector<int64_t> kernel = call.integers("kernel_shape");
  if (kernel.empty()) {
    for (const Expr& extent : part(weight.shape(), 2))
      kernel.push_back(static_extent(extent, "the kernel's size"));
  }
  require_shape(call.builder, weight, join({part(weight.shape(), 0, 2), graph::to_shape(kernel)}),
                "the weight");
  for (const int64_t extent : kernel) {
    if (extent < 1) throw Error("the kernel is empty");
    if (extent > kLargestSetting) throw Error("a kernel of {} cells is too long: the limit is 2^30", extent);
  }
  return kernel;
}

Value convolve(const Call& call, const Value& input, const Value& weight) {
  if (weight.rank() != input.rank()) {
    throw Error("the weight has {} dimensions, but the input has {}", weight.rank(), input.rank());
  }
  const Window window = padded_window(call, input.shape(), kernel_of(call, weight));
  // Knowing that symbolic extents are at least this large is what lets later shape arithmetic simplify.
  for (size_t d = 0; d < window.size(); ++d) {
    const Expr padded = window[d].pad_before + input.shape()[2 + d] + window[d].pad_after;
    call.builder.require(padded >= window[d].span(),
                         "the kernel spans {} cells, but the padded input has only {}",
                         {window[d].span(), padded});
  }
  return conv(call.builder, input, weight, window, call.positive("group", 1));
}

Value add_channel_bias(const Call& call, const Value& input, size_t index) {
  if (!call.has_input(index)) return input;
  require_shape(call.builder, call.input(index), {input.shape()[1]}, "the bias");
  return add(call.builder, input, aligned(call.builder, call.input(index), 1, input.rank()));
}

OperatorTable convolution_operators() {
  return {
      {"Col2Im", convert_col2im},
      {"Conv", convert_conv},
      {"ConvTranspose", convert_conv_transpose},
  };
}

}  // namespace ingot::frontend
