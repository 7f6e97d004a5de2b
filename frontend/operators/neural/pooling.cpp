#include <algorithm>

#include "frontend/operators/neural/windows.h"
#include "frontend/operators/tensors/in_parallel.h"

namespace ingot::frontend {
namespace {

using graph::Pool;

std::vector<int64_t> pool_kernel(const Call& call) {
  if (!call.has("kernel_shape")) throw Error(R"(the attribute "kernel_shape" is missing)");
  return window_attribute(call, "kernel_shape", call.input(0, 3).rank() - 2, 1);
}

Window pool_window(const Call& call) { return padded_window(call, call.input(0).shape(), pool_kernel(call)); }

Value pooled(const Call& call, const Value& input, Pool::Kind kind) {
  // The standard's text never rounds up with VALID, but its shape inference and ONNX Runtime do.
  const bool rounds_up = call.flag("ceil_mode") && !call.text("auto_pad", "").starts_with("SAME");
  return pool(call.builder, comparable(input), kind, pool_window(call), rounds_up);
}

Results convert_average_pool(const Call& call) {
  const Value& input = call.input(0);
  if (!call.flag("count_include_pad")) return pooled(call, input, Pool::Kind::Average);
  // With ceil_mode a window may hang over the end of the padding. ONNX counts those cells too. PyTorch and
  // ONNX Runtime do not, and so prevail wherever PyTorch has the operator, which is without dilation.
  const Window window = pool_window(call);
  if (std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.dilation == 1; }))
    return pooled(call, input, Pool::Kind::AverageWithPadding);
  const Value sums = pooled(call, widened(call.builder, input), Pool::Kind::Sum);
  const Value count = filled(call.builder, {}, cast(sums.dtype(), volume(kernel_shape(window))));
  return cast(call.builder, divide(call.builder, sums, count), input.dtype());
}

/// Where in the input, counted in row-major order, each window first has its maximum.
Value maximum_positions(Builder& builder, const Value& input, const Value& maxima, const Window& window) {
  return combine(
      builder, "maximum_position", {input, maxima}, maxima.shape(), Reducer::Min, kernel_shape(window),
      [=](Definition& definition, const Indices& i, const Indices& r) {
        const Buffer& source = definition.input(0);
        Indices position = part(i, 0, 2);
        Expr is_inside = tir::boolean(true);
        for (size_t d = 0; d < window.size(); ++d) {
          position.push_back(window[d].source(i[2 + d], r[d]));
          is_inside = is_inside & within(position.back(), source->shape[2 + d]);
        }
        const Expr matches = equal(source(position), definition.input(1)(i)) | is_nan(source(position));
        return Guarded(select(matches, tir::flatten_index(position, source->shape), tir::highest(DType::I64)),
                       is_inside);
      });
}

Results convert_max_pool(const Call& call) {
  const Value& input = call.input(0);
  const Value maxima = pooled(call, input, Pool::Kind::Max);
  const bool is_column_major = call.flag("storage_order");
  if (!call.wants_output(1)) return maxima;
  const Value positions = maximum_positions(call.builder, input, maxima, pool_window(call));
  if (!is_column_major) return {maxima, positions};
  const auto to_column_major = [shape = input.shape()](Definition& definition, const Indices& i) {
    Indices position = tir::unflatten_index(definition.input(0)(i), shape);
    Shape extents = shape;
    std::reverse(position.begin() + 2, position.end());
    std::reverse(extents.begin() + 2, extents.end());
    return tir::flatten_index(position, extents);
  };
  return {maxima, compute(call.builder, "column_major", {positions}, positions.shape(), to_column_major)};
}

Value norm_pool(const Call& call, const std::function<Value(const Value&)>& sum) {
  const double order = call.opset < 2 ? call.number("p", 2) : static_cast<double>(call.positive("p", 2));
  const Value powers =
      map_real(call.builder, "power", widened(call.builder, call.input(0, 2)),
               [&](const Expr& x) { return order == 2 ? x * x : pow(abs(x), like(x, order)); });
  const Value norms = map_real(call.builder, "root", sum(powers), [&](const Expr& x) {
    return order == 2 ? sqrt(x) : pow(x, like(x, 1 / order));
  });
  return cast(call.builder, norms, call.input(0).dtype());
}

Results convert_lp_pool(const Call& call) {
  return norm_pool(call, [&](const Value& powers) { return pooled(call, powers, Pool::Kind::Sum); });
}

Value over_image(Builder& builder, const Value& input, Reduce::Kind kind) {
  return reduce(builder, comparable(input), kind, axis_range(2, input.rank()), true);
}

template <Reduce::Kind kind>
Results convert_global_pool(const Call& call) {
  return over_image(call.builder, call.input(0, 2), kind);
}

Results convert_global_lp_pool(const Call& call) {
  return norm_pool(call,
                   [&](const Value& powers) { return over_image(call.builder, powers, Reduce::Kind::Sum); });
}

/// The indices of MaxUnpool count within this shape.
Shape unpooled_shape(const Call& call) {
  const Shape& pooled = call.input(0).shape();
  Shape shape = part(pooled, 0, 2);
  for (const WindowAxis& axis : explicit_window(call, pool_kernel(call)))
    shape.push_back((pooled[shape.size()] - 1) * axis.stride + axis.kernel - axis.pad_before -
                    axis.pad_after);
  if (call.has_input(2)) shape = call.integers_input(2);
  if (shape.size() != pooled.size()) throw Error("output_shape must have {} entries", pooled.size());
  return settle(call.builder, shape);
}

Results convert_max_unpool(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  require_shape(builder, call.input(1), input.shape(), "the indices");
  const Shape shape = unpooled_shape(call);
  require_indexable(builder, shape, input.shape());
  const auto in_order = [=](Definition& definition) {
    const Buffer& values = definition.input(0);
    const Expr size = definition.size(volume(shape));
    const Buffer result = definition.buffer("unpooled", values->dtype, {size});
    definition.procedure("unpool", {}, [&](const Indices&) {
      return sequence({loops({size}, [&](const Indices& i) { return store(result, i, 0); }),
                       loops(values->shape, [&](const Indices& i) {
                         return store(result, {wrapped_index(definition, definition.input(1)(i), size)},
                                      values(i));
                       })});
    });
    definition.output(result);
  };
  const auto in_parallel = [=](Definition& definition) {
    const Buffer& values = definition.input(0);
    const Buffer result = definition.buffer("unpooled", values->dtype, {volume(shape)});
    definition.procedure("clear", result->shape, [&](const Indices& i) { return store(result, i, 0); });
    const auto place = [&](const Expr& i) {
      return wrapped_index(definition, definition.input(1)(tir::unflatten_index(i, values->shape)),
                           result->shape[0]);
    };
    const auto value = [&](const Expr& i, const Expr&) {
      return values(tir::unflatten_index(i, values->shape));
    };
    scatter_in_parallel(
        definition, {definition.size(volume(values->shape)), 1, place, value},
        [&](const Expr& i, const Expr&, const Expr& last) { return store(result, {place(i)}, last); });
    definition.output(result);
  };
  return reshape(builder, builder.define("unpool", {input, call.input(1)}, in_order, in_parallel)[0], shape);
}

}  // namespace

OperatorTable pooling_operators() {
  return {
      {"AveragePool", convert_average_pool},
      {"GlobalAveragePool", convert_global_pool<Reduce::Kind::Mean>},
      {"GlobalLpPool", convert_global_lp_pool},
      {"GlobalMaxPool", convert_global_pool<Reduce::Kind::Max>},
      {"LpPool", convert_lp_pool},
      {"MaxPool", convert_max_pool},
      {"MaxUnpool", convert_max_unpool},
  };
}

}  // namespace ingot::frontend
