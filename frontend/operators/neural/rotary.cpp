// Rotary position embeddings.

#include "frontend/operators/neural/rotary.h"

#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

/// What the two rotary operators share.
Value rotate_input(const Call& call, const Value& cosines, const Value& sines) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 3, 4);
  if (cosines.rank() != 3)
    throw Error("the cosines must be [batch, length, pairs], or a table with positions");
  const Expr pairs = cosines.shape()[2];
  Shape shape = input.shape();
  const size_t time = input.rank() == 3 ? 1 : 2;
  call.ignore({"num_heads"});  // With four dimensions, the shape says as much.
  if (input.rank() == 3) {
    const Expr heads =
        call.integer("num_heads", 0) > 0 ? call.positive("num_heads") : floor_div(shape[2], 2 * pairs);
    shape = tir::simplify({shape[0], shape[1], heads, floor_div(shape[2], heads)});
  }
  const Expr rotated =
      call.integer("rotary_embedding_dim", 0) > 0 ? call.positive("rotary_embedding_dim") : shape[3];
  builder.require(equal(2 * pairs, rotated) & (rotated <= shape[3]),
                  "{} angles cannot turn {} of a head's {} elements", {pairs, rotated, shape[3]});

  const Value heads = reshape(builder, input, shape);
  return reshape(builder, rotate_pairs(builder, heads, time, cosines, sines, call.flag("interleaved")),
                 input.shape());
}

Results convert_rotary_embedding(const Call& call) {
  const auto angles = [&](size_t index) {
    return call.has_input(3) ? gather(call.builder, call.input(index, 2, 2), call.input(3), 0)
                             : call.input(index);
  };
  const Value cosines = angles(1);
  return rotate_input(call, cosines, angles(2));
}

Results convert_microsoft_rotary_embedding(const Call& call) {
  Builder& builder = call.builder;
  call.ignore({"is_packed_batching", "scale"});  // Neither changes a result in ONNX Runtime.
  Value positions = call.input(1, 0, 2);
  if (positions.rank() < 2) {  // It is where the positions start.
    const Value& input = call.input(0, 3, 4);
    positions = add(builder, positions,
                    generate(builder, "range", {1, input.shape()[input.rank() - 2]},
                             [](const Indices& i) { return i[1]; }));
  }
  const Value cosines = gather(builder, call.input(2, 2, 2), positions, 0);
  return rotate_input(call, cosines, gather(builder, call.input(3, 2, 2), positions, 0));
}

/// A token has a position in time, height and width. Each turns its own share of the pairs.
Results convert_multimodal_rotary_embedding(const Call& call) {
  Builder& builder = call.builder;
  call.ignore({"is_packed_batching"});
  const Value& positions = call.input(1, 3, 3);
  require_shape(builder, positions, replaced(positions.shape(), 0, 3), "the positions");
  const Shape sections = settle(builder, graph::to_shape(call.integers("mrope_section")));
  if (sections.size() != 3) throw Error("mrope_section must have 3 entries, but has {}", sections.size());
  const bool alternates = call.flag("mrope_layout");
  const auto source_of = [=](const Expr& pair) {
    if (!alternates) return select(pair < sections[0], 0, select(pair < sections[0] + sections[1], 1, 2));
    const Expr turn = floor_mod(pair, 3);
    return select(pair < 3 * pick(sections, turn), turn, 0);
  };
  const auto angles = [&](size_t index) {
    const Value all = gather(builder, call.input(index, 2, 2), positions, 0);
    const Value chosen = compute(builder, "sections", {all}, part(all.shape(), 1),
                                 [=](Definition& definition, const Indices& i) {
                                   return definition.input(0)(inserted(i, 0, source_of(i[2])));
                                 });
    return scaled(builder, chosen, call.number("scale", 1));
  };
  const Value cosines = angles(2);
  return rotate_input(call, cosines, angles(3));
}

}  // namespace

Value rotate_pairs(Builder& builder, const Value& input, size_t time, const Value& cosines,
                   const Value& sines, bool is_interleaved) {
  const Shape& shape = input.shape();
  const Expr pairs = cosines.shape()[2];
  builder.require(2 * pairs <= shape[3], "{} angles are too many for a head of {} elements",
                  {pairs, shape[3]});
  const Shape table =
      broadcast_shapes(builder, {{shape[0], shape[time], pairs}, cosines.shape(), sines.shape()});
  const auto element = [=](Definition& definition, const Indices& i) {
    const Buffer& source = definition.input(0);
    const Expr is_second = is_interleaved ? equal(floor_mod(i[3], 2), 1) : i[3] >= pairs;
    const Expr distance = is_interleaved ? 1 : pairs;
    const Indices angle{i[0], i[time], is_interleaved ? floor_div(i[3], 2) : floor_mod(i[3], pairs)};
    const Expr partner = widen(source(replaced(i, 3, select(is_second, i[3] - distance, i[3] + distance))));
    const Expr turned = widen(source(i)) * widen(definition.input(1)(angle)) +
                        select(is_second, partner, -partner) * widen(definition.input(2)(angle));
    return if_else(i[3] < 2 * pairs, cast(source->dtype, turned), source(i));
  };
  const std::vector<Value> inputs{input, broadcast_to(builder, cosines, table),
                                  broadcast_to(builder, sines, table)};
  require_shape(builder, inputs[1], {shape[0], shape[time], pairs}, "the cosines");
  return compute(builder, "rotate", inputs, shape, element);
}

OperatorTable rotary_operators() {
  return {
      {"RotaryEmbedding", convert_rotary_embedding},
      {"com.microsoft.MRotaryEmbedding", convert_multimodal_rotary_embedding},
      {"com.microsoft.RotaryEmbedding", convert_microsoft_rotary_embedding},
  };
}

}  // namespace ingot::frontend
