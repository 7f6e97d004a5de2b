#include <array>

#include "frontend/control/branches.h"
#include "frontend/control/loops.h"
#include "frontend/operators/tensors/sequences.h"

namespace ingot::frontend {
namespace {

Expr condition_of(Builder& builder, const Datum& datum) {
  if (!datum.tensor || datum.tensor.dtype() != DType::Bool) throw Error("a condition must be a bool tensor");
  const bool is_single = volume(datum.tensor.shape()).is_integer(1);
  return simplify(
      not_equal(builder.elements(is_single ? datum.tensor : reshape(builder, datum.tensor, {}))[0], 0));
}

template <typename Item>
std::vector<Item> sublist(const std::vector<Item>& items, size_t begin, size_t end = SIZE_MAX) {
  return {items.begin() + begin, items.begin() + std::min(end, items.size())};
}

const std::vector<Datum>& only_tensors(const std::vector<Datum>& data) {
  for (const Datum& datum : data) {
    if (!datum.tensor || datum.is_present) throw Refusal("only tensors can be scanned");
  }
  return data;
}

/// The declarations of a body's outputs from `first` on.
std::span<const OnnxParameter> outputs_from(const OnnxGraph& body, size_t first) {
  return std::span(body.outputs).subspan(first);
}

Results convert_if(const Call& call) {
  const Expr condition = condition_of(call.builder, call.datum(0));
  const std::array branches{&call.subgraph("then_branch"), &call.subgraph("else_branch")};
  return choose(call.builder, {condition, ~condition}, [&](Builder& builder, size_t position) {
    return call.import_subgraph(builder, *branches[position], {});
  });
}

/// This never fails. But a builder knows what it has required, and so `x[i:i + 1]` gets a static length in a
/// loop over `x`.
void require_below_trip_count(Builder& body, const Expr& index, const Expr& trip_count) {
  const Expr is_below = body.simplify(index < trip_count);
  if (!is_below.is_integer()) body.require(is_below, "the loop has passed its trip count");
}

Results convert_loop(const Call& call) {
  if (call.operands.size() < 2) throw Error("it must list the trip count and the condition, even if omitted");
  const Expr trip_count = call.has_input(0) ? call.integer_input(0) : tir::kLargestSize;
  Expr limit = trip_count;
  if (!simplify(limit <= tir::kLargestSize).is_integer(1)) limit = minimum(limit, tir::kLargestSize);
  if (call.has_input(1)) limit = select(condition_of(call.builder, call.datum(1)), limit, 0);
  const OnnxGraph& graph = call.subgraph("body");
  const std::vector<Datum> initial = call.data(2);
  const size_t count = initial.size();
  if (graph.outputs.size() <= count)
    throw Error("the body must give a condition and {} carried values", count);
  std::vector<bool> ends_optional(count, true);

  const auto body = [&](Builder& builder, const Expr& index, const std::vector<Datum>& carried) {
    if (call.has_input(0)) require_below_trip_count(builder, index, trip_count);
    // Old exporters give these two the shape [1].
    const auto shape_of = [&](size_t position) {
      const auto& declared =
          graph.inputs.size() > position ? graph.inputs[position].type.shape : std::nullopt;
      return std::vector<int64_t>(declared ? declared->size() : 0, 1);
    };
    std::vector<Datum> inputs{builder.from_elements(DType::I64, shape_of(0), {index}),
                              builder.from_elements(DType::Bool, shape_of(1), {tir::boolean(true)})};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const std::vector<Datum> outputs = call.import_subgraph(builder, graph, inputs);
    std::vector<Datum> next = sublist(outputs, 1, 1 + count);
    for (size_t i = 0; i < count; ++i) {
      ends_optional[i] = static_cast<bool>(next[i].is_present);
      if (initial[i].is_present && !ends_optional[i]) next[i].is_present = graph::scalar(DType::Bool, 1);
    }
    // The standard ignores the body's condition if the node has none. But that is how exporters write a
    // counted loop with a break, and ONNX Runtime obeys it.
    return Trip{next, only_tensors(sublist(outputs, 1 + count)), condition_of(builder, outputs[0])};
  };
  std::vector<Datum> results = iterate(call.builder, limit, initial, outputs_from(graph, 1 + count), body);
  for (size_t i = 0; i < count; ++i) {
    if (!ends_optional[i]) results[i].is_present = {};
  }
  return results;
}

/// An entry of an attribute that has one for each scanned input or output, and defaults to zeros.
int64_t scan_setting(const Call& call, const char* name, size_t position) {
  const std::vector<int64_t> settings = call.integers(name);
  if (!settings.empty() && position >= settings.size()) throw Error("{} has too few entries", name);
  return settings.empty() ? 0 : settings[position];
}

/// Scans the first `length` positions of the inputs, or all of them if it is null.
std::vector<Datum> scan(const Call& call, Builder& builder, const std::vector<Value>& inputs, Expr length) {
  const size_t scanned = call.positive("num_scan_inputs");
  if (scanned > inputs.size()) throw Error("num_scan_inputs is more than the {} inputs", inputs.size());
  const size_t states = inputs.size() - scanned;
  std::vector<size_t> axes;
  std::vector<bool> is_reversed;
  for (size_t i = 0; i < scanned; ++i) {
    is_reversed.push_back(scan_setting(call, call.opset < 9 ? "directions" : "scan_input_directions", i) !=
                          0);
    const Value& input = inputs[states + i];
    axes.push_back(normalize_axis(scan_setting(call, "scan_input_axes", i), input.rank()));
    const Expr& first = inputs[states].shape()[axes[0]];
    builder.require(equal(input.shape()[axes[i]], first), "the scanned inputs have the lengths {} and {}",
                    {first, input.shape()[axes[i]]});
    if (!length) length = first;
    builder.require(length <= first, "a sequence length is {}, but the inputs have only {}", {length, first});
  }

  const OnnxGraph& graph = call.subgraph("body");
  if (graph.outputs.size() < states) throw Error("the body must give {} states", states);
  const auto body = [&](Builder& inner, const Expr& index, const std::vector<Datum>& carried) {
    std::vector<Datum> arguments = carried;
    for (size_t i = 0; i < scanned; ++i) {
      arguments.emplace_back(
          take(inner, inputs[states + i], axes[i], is_reversed[i] ? length - 1 - index : index));
    }
    const std::vector<Datum> results = only_tensors(call.import_subgraph(inner, graph, arguments));
    return Trip{sublist(results, 0, states), sublist(results, states)};
  };
  std::vector<Datum> outputs =
      iterate(builder, length, {inputs.begin(), inputs.begin() + states}, outputs_from(graph, states), body);
  if (outputs.size() == states) call.ignore({"scan_output_axes", "scan_output_directions"});
  for (size_t i = 0; states + i < outputs.size(); ++i) {
    outputs[states + i] = for_each_rank(builder, outputs[states + i], [&](Builder& inner, Value output) {
      if (scan_setting(call, "scan_output_directions", i) != 0)
        output = slice(inner, output, 0, {length - 1, length, -1});
      return move_axis(inner, output, 0,
                       normalize_axis(scan_setting(call, "scan_output_axes", i), output.rank()));
    });
  }
  return outputs;
}

/// In opset 8, every operand has a batch dimension, and the first input gives each batch's length.
Results convert_batched_scan(const Call& call) {
  const Shape& shape = call.input(std::max<size_t>(call.operands.size(), 2) - 1, 2).shape();
  const size_t states = call.operands.size() - 1 - call.positive("num_scan_inputs");
  return iterate(
      call.builder, shape[0], {}, call.subgraph("body").outputs,
      [&](Builder& builder, const Expr& batch, const std::vector<Datum>&) {
        const auto operand = [&](size_t index) {
          const Value& input = call.input(index, 1);
          builder.require(equal(input.shape()[0], shape[0]), "the batch sizes {} and {} differ",
                          {input.shape()[0], shape[0]});
          return take(builder, input, 0, batch);
        };
        std::vector<Value> inputs;
        for (size_t i = 1; i < call.operands.size(); ++i) inputs.push_back(operand(i));
        const Expr length = call.has_input(0)
                                ? settle(builder, builder.elements(reshape(builder, operand(0), {}))[0])
                                : shape[1];
        std::vector<Datum> outputs = scan(call, builder, inputs, length);
        for (size_t i = states; i < outputs.size(); ++i) {
          outputs[i] = for_each_rank(builder, outputs[i], [&](Builder& inner, const Value& output) {
            const Shape none(output.rank(), 0);
            return pad(inner, output, none, replaced(none, 0, shape[1] - length), graph::PadMode::Constant,
                       {});
          });
        }
        return Trip{{}, outputs};
      });
}

Results convert_scan(const Call& call) {
  return call.opset < 9 ? convert_batched_scan(call) : scan(call, call.builder, call.inputs(), {});
}

Results convert_sequence_map(const Call& call) {
  const OnnxGraph& graph = call.subgraph("body");
  const Expr length = sequence_input(call, 0).length();
  const std::vector<Datum> operands = call.data();
  std::vector<Datum> results(graph.outputs.size(), Sequence());
  // Appends the body's outputs for one position.
  const auto step = [&](Builder& builder, const Expr& position, std::vector<Datum> lists) {
    std::vector<Datum> arguments = operands;
    for (Datum& argument : arguments) {
      if (!argument.sequence) continue;
      builder.require(equal(argument.sequence->length(), length), "the sequences differ in length");
      argument = item_at(builder, *argument.sequence, position);
    }
    const std::vector<Datum> outputs = only_tensors(call.import_subgraph(builder, graph, arguments));
    for (size_t i = 0; i < lists.size(); ++i)
      lists[i] = insert_item(builder, *lists[i].sequence, outputs[i], lists[i].sequence->length());
    return lists;
  };
  for (size_t i = 0; i < results.size(); ++i) results[i].sequence->dtype = graph.outputs[i].type.dtype();
  constexpr int64_t kMostUnrolled = 64;
  if (length.is_integer() && length.integer() <= kMostUnrolled) {
    for (int64_t position = 0; position < length.integer(); ++position)
      results = step(call.builder, position, results);
    return results;
  }
  return iterate(call.builder, length, results, {},
                 [&](Builder& builder, const Expr& position, const std::vector<Datum>& lists) {
                   return Trip{step(builder, position, lists)};
                 });
}

}  // namespace

OperatorTable control_flow_operators() {
  return {{"If", convert_if},
          {"Loop", convert_loop},
          {"Scan", convert_scan},
          {"SequenceMap", convert_sequence_map}};
}

}  // namespace ingot::frontend
