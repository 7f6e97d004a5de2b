// The general operators that exporters take from ONNX Runtime's domain where their opset has no equal. Most
// came into the standard later.

#include "frontend/operators/compose.h"
#include "frontend/operators/math/linear_algebra.h"
#include "frontend/operators/statements.h"

namespace ingot::frontend {
namespace {

/// The standard has an operator of the same name and meaning, with this many inputs.
template <size_t input_count>
Results convert_adopted(const Call& call) {
  return convert_as(call, {call.node.op_type, leading_inputs(call, input_count)});
}

Results convert_expand_dims(const Call& call) {
  return apply_operator(call, {"Unsqueeze", {call.input(0), reshape(call.builder, call.input(1), {1})}});
}

Results convert_range(const Call& call) {
  const Value step = call.has_input(2) ? call.input(2) : graph::scalar(call.input(0).dtype(), 1);
  return apply_operator(call, {"Range", {call.input(0), call.input(1), step}});
}

Results convert_unique(const Call& call) {
  const std::vector<Value> outputs =
      convert_as(call, {"Unique", {call.input(0, 1, 1)}, {{"sorted", int64_t{0}}}});
  return {outputs[0], outputs[2], outputs[3]};
}

Results convert_matmul_integer16(const Call& call) {
  const bool is_unsigned = call.input(0).dtype() == DType::U16 && call.input(1).dtype() == DType::U16;
  const auto wide = [&](size_t index) {
    return cast(call.builder, call.input(index, 1), is_unsigned ? DType::U32 : DType::I32);
  };
  const Value left = wide(0);
  return matmul(call.builder, left, wide(1));
}

/// The pads crop the result of a convolution that has none.
Results convert_conv_transpose_with_dynamic_pads(const Call& call) {
  Builder& builder = call.builder;
  Value result =
      convert_as(call, {"ConvTranspose", {call.input(0), call.input(1), call.optional_input(3)}})[0];
  if (!call.has_input(2)) return result;
  const Shape pads = settle(builder, call.integers_input(2));
  const size_t count = result.rank() - 2;
  if (pads.size() != 2 * count) throw Error("there are {} pads for {} axes", pads.size(), count);
  if (call.text("auto_pad", "NOTSET") != "NOTSET") return result;
  for (size_t d = 0; d < count; ++d) {
    const Expr extent = settle(builder, result.shape()[2 + d] - pads[d] - pads[count + d]);
    result = slice(builder, result, 2 + d, {pads[d], extent});
  }
  return result;
}

Results convert_unfold_tensor(const Call& call) {
  const Value& input = call.input(0, 1);
  const size_t axis = normalize_axis(call.integer("dim", -1), input.rank());
  const Expr size = call.positive("size");
  const Expr step = call.positive("step", 1);
  const Expr& extent = input.shape()[axis];
  call.builder.require(size <= extent, "a window of {} does not fit an axis of {}", {size, extent});
  const Expr count = settle(call.builder, floor_div(extent - size, step) + 1);
  return compute(
      call.builder, "unfold", {input}, join({replaced(input.shape(), axis, count), {size}}),
      [=](Definition& definition, const Indices& i) {
        return definition.input(0)(replaced(part(i, 0, i.size() - 1), axis, i[axis] * step + i.back()));
      });
}

/// The differences are taken first: a difference of squares would lose the distance between close points.
Results convert_cdist(const Call& call) {
  const Value& left = call.input(0, 2, 2);
  const Value& right = call.input(1, 2, 2);
  require_shape(call.builder, right, {right.shape()[0], left.shape()[1]}, "the second set of points");
  const Value squares = combine(
      call.builder, "squared_distances", {left, right}, {left.shape()[0], right.shape()[0]}, Reducer::Sum,
      {left.shape()[1]}, [](Definition& definition, const Indices& i, const Indices& r) {
        const Expr difference = definition.input(0)({i[0], r[0]}) - definition.input(1)({i[1], r[0]});
        return difference * difference;
      });
  const bool is_squared = call.choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  return is_squared ? squares : apply(call.builder, Op::Sqrt, {squares});
}

/// One step of Gauss-Jordan elimination: makes column `k` of `work[matrix]` that of the identity.
Stmt clear_column(const Buffer& work, const Expr& matrix, const Expr& k) {
  const auto at = [&](const Expr& row, const Expr& column) { return Indices{matrix, row, column}; };
  const auto rows = std::bind_front(loop, "row", work->shape[1]);
  const auto columns = std::bind_front(loop, "column", work->shape[2]);
  const Stmt raise_largest = rows([&](const Expr& row) {
    return when((row > k) & (abs(work(at(row, k))) > abs(work(at(k, k)))), columns([&](const Expr& column) {
                  return let("kept", work(at(k, column)), [&](const Expr& kept) {
                    return sequence({store(work, at(k, column), work(at(row, column))),
                                     store(work, at(row, column), kept)});
                  });
                }));
  });
  const Stmt scale_pivot = let("pivot", work(at(k, k)), [&](const Expr& pivot) {
    return columns(
        [&](const Expr& column) { return store(work, at(k, column), work(at(k, column)) / pivot); });
  });
  const Stmt clear_others = rows([&](const Expr& row) {
    return when(not_equal(row, k), let("factor", work(at(row, k)), [&](const Expr& factor) {
                  return columns([&](const Expr& column) {
                    return store(work, at(row, column), work(at(row, column)) - factor * work(at(k, column)));
                  });
                }));
  });
  return sequence({raise_largest, scale_pivot, clear_others});
}

/// Each matrix has the identity put beside it, which the elimination turns into its inverse.
void define_inverses(Definition& definition) {
  const Buffer& input = definition.input(0);
  const Shape& shape = input->shape;
  const Expr& order = shape[1];
  const Buffer work = definition.buffer("work", DType::F64, replaced(shape, 2, 2 * order));
  const Buffer result = definition.buffer("inverse", input->dtype, shape);
  definition.procedure("eliminate", {shape[0]}, [&](const Indices& matrix) {
    const auto beside = [&](const Indices& i) { return Indices{matrix[0], i[0], order + i[1]}; };
    const Stmt fill = loops({order, order}, [&](const Indices& i) {
      return sequence({store(work, join({matrix, i}), input(join({matrix, i}))),
                       store(work, beside(i), equal(i[0], i[1]))});
    });
    return sequence({fill, loop("k", order, [&](const Expr& k) { return clear_column(work, matrix[0], k); }),
                     loops({order, order}, [&](const Indices& i) {
                       return store(result, join({matrix, i}), work(beside(i)));
                     })});
  });
  definition.output(result);
}

Results convert_inverse(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 2);
  const Value matrices = square_matrices(builder, input);
  return reshape(builder, builder.define("inverse", {matrices}, define_inverses)[0], input.shape());
}

/// For each box, the positions in pixels at which it is sampled along the height (0) or the width (1).
Value crop_positions(const Call& call, int side, const Expr& count) {
  const Value& boxes = call.input(1);
  const Expr last = call.input(0).shape()[2 + side] - 1;
  return compute(call.builder, "positions", {cast(call.builder, boxes, DType::F32)},
                 {boxes.shape()[0], count}, [=](Definition& definition, const Indices& i) {
                   const Expr begin = definition.input(0)({i[0], side});
                   const Expr end = definition.input(0)({i[0], side + 2});
                   const Expr span = cast(DType::F32, last);
                   const Expr step = (end - begin) * span / cast(DType::F32, count - 1);
                   // The far corner is exact, or rounding could put it outside the image.
                   const Expr spread = select(equal(i[1], count - 1), end * span,
                                              begin * span + cast(DType::F32, i[1]) * step);
                   return select(count > 1, spread, (begin + end) * span / 2);
                 });
}

Results convert_crop_and_resize(const Call& call) {
  Builder& builder = call.builder;
  const Value& image = call.input(0, 4, 4);
  const Expr& boxes = call.input(2, 1, 1).shape()[0];
  require_shape(builder, call.input(1), {boxes, 4}, "the boxes");
  const Shape sizes = settle(builder, call.integers_input(3));
  if (sizes.size() != 2) throw Error("crop_size must have 2 entries, but has {}", sizes.size());
  const Shape shape{boxes, image.shape()[1], sizes[0], sizes[1]};
  require_indexable(builder, image.shape(), shape);
  const bool is_nearest = call.choice("mode", {"bilinear", "nearest"}) == "nearest";
  const double outside = call.number("extrapolation_value", 0);
  const auto element = [=](Definition& definition, const Indices& i) {
    const Buffer& source = definition.input(0);
    const Expr batch = wrapped_index(definition, definition.input(1)({i[0]}), source->shape[0]);
    const Expr y = definition.input(2)({i[0], i[2]});
    const Expr x = definition.input(3)({i[0], i[3]});
    const auto pixel = [&](const Expr& row, const Expr& column) {
      return cast(DType::F32, source({batch, i[1], clamp(cast(DType::I64, row), 0, source->shape[2] - 1),
                                      clamp(cast(DType::I64, column), 0, source->shape[3] - 1)}));
    };
    const auto blend = [](const Expr& position, const ScalarFunction& sample) {
      return sample(floor(position)) +
             (sample(ceil(position)) - sample(floor(position))) * (position - floor(position));
    };
    const Expr value = is_nearest
                           ? pixel(floor(y + like(y, 0.5)), floor(x + like(x, 0.5)))
                           : blend(y, [&](const Expr& row) { return blend(x, std::bind_front(pixel, row)); });
    const Expr is_inside = (y >= 0) & (y <= cast(DType::F32, source->shape[2] - 1)) & (x >= 0) &
                           (x <= cast(DType::F32, source->shape[3] - 1));
    return cast(source->dtype, select(is_inside, value, like(value, outside)));
  };
  return compute(builder, "crop_and_resize",
                 {image, call.input(2), crop_positions(call, 0, sizes[0]), crop_positions(call, 1, sizes[1])},
                 shape, element);
}

}  // namespace

OperatorTable microsoft_tensor_operators() {
  return {
      {"com.microsoft.CDist", convert_cdist},
      {"com.microsoft.ConvTransposeWithDynamicPads", convert_conv_transpose_with_dynamic_pads},
      {"com.microsoft.CropAndResize", convert_crop_and_resize},
      {"com.microsoft.ExpandDims", convert_expand_dims},
      {"com.microsoft.GatherND", convert_adopted<2>},
      {"com.microsoft.GridSample", convert_adopted<2>},
      {"com.microsoft.Inverse", convert_inverse},
      {"com.microsoft.MatMulInteger16", convert_matmul_integer16},
      {"com.microsoft.Pad", convert_adopted<3>},
      {"com.microsoft.Range", convert_range},
      {"com.microsoft.Trilu", convert_adopted<2>},
      {"com.microsoft.UnfoldTensor", convert_unfold_tensor},
      {"com.microsoft.Unique", convert_unique},
  };
}

}  // namespace ingot::frontend
