#include "graph/ir/control_flow.h"

#include "frontend/operators/sequences.h"

namespace ingot::frontend {
namespace {

using graph::Iteration;

Expr condition_of(Builder& builder, const Datum& datum) {
  if (!datum.tensor || datum.tensor.dtype() != DType::Bool) throw Error("a condition must be a bool tensor");
  return simplify(not_equal(builder.elements(reshape(builder, datum.tensor, {}))[0], 0));
}

template <typename Item>
std::vector<Item> sublist(const std::vector<Item>& items, size_t begin, size_t end = SIZE_MAX) {
  return {items.begin() + begin, items.begin() + std::min(end, items.size())};
}

std::vector<Value> tensors_of(const std::vector<Datum>& data) {
  std::vector<Value> tensors;
  for (const Datum& datum : data) {
    if (!datum.tensor || datum.is_present) throw Error("only tensors can be scanned");
    tensors.push_back(datum.tensor);
  }
  return tensors;
}

/// Checks that a value is of one kind on two paths, and keeps what either knows about a sequence's items.
void reconcile(Datum& model, const Datum& other) {
  if (model.sequence.has_value() != other.sequence.has_value() || !model.is_present != !other.is_present) {
    throw Error("a value is {} on one path and {} on another", to_string(model), to_string(other));
  }
  if (!model.sequence) return;
  const Sequence& known = *other.sequence;
  if (known.rank || !known.items.empty())
    model.sequence->rank = known.items.empty() ? known.rank : known.items.back().rank();
}

Results convert_if(const Call& call) {
  const Expr condition = condition_of(call.builder, call.datum(0));
  const OnnxGraph& then_branch = call.subgraph("then_branch");
  const OnnxGraph& else_branch = call.subgraph("else_branch");
  const auto import = [&](Builder& builder, bool is_then) {
    return call.import_subgraph(builder, is_then ? then_branch : else_branch, {});
  };
  if (condition.is_integer()) return import(call.builder, condition.is_integer(1));
  std::vector<Datum> models;
  const std::vector<Value> outputs = branch(
      call.builder, condition,
      [&](Builder& builder) { return flatten(builder, models = import(builder, true)); },
      [&](Builder& builder) {
        const std::vector<Datum> results = import(builder, false);
        for (size_t i = 0; i < std::min(results.size(), models.size()); ++i) reconcile(models[i], results[i]);
        return flatten(builder, results);
      });
  return unflatten(models, outputs);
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
  std::vector<Datum> models = call.data(2);
  const size_t count = models.size();
  if (graph.outputs.size() <= count)
    throw Error("the body must give a condition and {} carried values", count);
  std::vector<bool> ends_optional(count);

  const auto body = [&](Builder& builder, const Expr& index, const std::vector<Value>& carried) {
    if (call.has_input(0)) require_below_trip_count(builder, index, trip_count);
    // Old exporters give these two the shape [1].
    const auto shape_of = [&](size_t position) {
      const auto& declared =
          graph.inputs.size() > position ? graph.inputs[position].type.shape : std::nullopt;
      return std::vector<int64_t>(declared ? declared->size() : 0, 1);
    };
    std::vector<Datum> inputs{builder.from_elements(DType::I64, shape_of(0), {index}),
                              builder.from_elements(DType::Bool, shape_of(1), {tir::boolean(true)})};
    for (const Datum& datum : unflatten(models, carried)) inputs.push_back(datum);
    const std::vector<Datum> outputs = call.import_subgraph(builder, graph, inputs);
    std::vector<Datum> next = sublist(outputs, 1, 1 + count);
    for (size_t i = 0; i < count; ++i) {
      ends_optional[i] = static_cast<bool>(next[i].is_present);
      if (models[i].is_present && !ends_optional[i]) next[i].is_present = graph::scalar(DType::Bool, 1);
      reconcile(models[i], next[i]);
    }
    // The standard ignores the body's condition if the node has none. But that is how exporters write a
    // counted loop with a break, and ONNX Runtime obeys it.
    return Iteration{flatten(builder, next), tensors_of(sublist(outputs, 1 + count)),
                     condition_of(builder, outputs[0])};
  };
  const std::vector<Value> initial = flatten(call.builder, models);
  const std::vector<Value> outputs = repeat(call.builder, limit, initial, body);
  std::vector<Datum> results = unflatten(models, outputs);
  for (size_t i = 0; i < count; ++i) {
    if (!ends_optional[i]) results[i].is_present = {};
  }
  results.insert(results.end(), outputs.begin() + initial.size(), outputs.end());
  return results;
}

/// An entry of an attribute that has one for each scanned input or output, and defaults to zeros.
int64_t scan_setting(const Call& call, const char* name, size_t position) {
  const std::vector<int64_t> settings = call.integers(name);
  if (!settings.empty() && position >= settings.size()) throw Error("{} has too few entries", name);
  return settings.empty() ? 0 : settings[position];
}

/// Scans the first `length` positions of the inputs, or all of them if it is null.
std::vector<Value> scan(const Call& call, Builder& builder, const std::vector<Value>& inputs, Expr length) {
  const size_t scanned = call.positive("num_scan_inputs");
  if (scanned > inputs.size()) throw Error("num_scan_inputs is more than the {} inputs", inputs.size());
  const size_t states = inputs.size() - scanned;
  std::vector<size_t> axes;
  for (size_t i = 0; i < scanned; ++i) {
    const Value& input = inputs[states + i];
    axes.push_back(normalize_axis(scan_setting(call, "scan_input_axes", i), input.rank()));
    const Expr& first = inputs[states].shape()[axes[0]];
    builder.require(equal(input.shape()[axes[i]], first), "the scanned inputs have the lengths {} and {}",
                    {first, input.shape()[axes[i]]});
    if (!length) length = first;
    builder.require(length <= first, "a sequence length is {}, but the inputs have only {}", {length, first});
  }

  const auto body = [&](Builder& inner, const Expr& index, const std::vector<Value>& carried) {
    std::vector<Datum> arguments(carried.begin(), carried.end());
    for (size_t i = 0; i < scanned; ++i) {
      const bool is_reversed =
          scan_setting(call, call.opset < 9 ? "directions" : "scan_input_directions", i) != 0;
      arguments.emplace_back(
          take(inner, inputs[states + i], axes[i], is_reversed ? length - 1 - index : index));
    }
    const std::vector<Value> results =
        tensors_of(call.import_subgraph(inner, call.subgraph("body"), arguments));
    if (results.size() < states) throw Error("the body must give {} states", states);
    return Iteration{sublist(results, 0, states), sublist(results, states)};
  };
  std::vector<Value> outputs = repeat(builder, length, sublist(inputs, 0, states), body);
  if (outputs.size() == states) call.ignore({"scan_output_axes", "scan_output_directions"});
  for (size_t i = 0; states + i < outputs.size(); ++i) {
    Value& output = outputs[states + i];
    if (scan_setting(call, "scan_output_directions", i) != 0)
      output = slice(builder, output, 0, {length - 1, length, -1});
    output = move_axis(builder, output, 0,
                       normalize_axis(scan_setting(call, "scan_output_axes", i), output.rank()));
  }
  return outputs;
}

/// In opset 8, every operand has a batch dimension, and the first input gives each batch's length.
Results convert_batched_scan(const Call& call) {
  const Shape& shape = call.input(std::max<size_t>(call.operands.size(), 2) - 1, 2).shape();
  const size_t states = call.operands.size() - 1 - call.positive("num_scan_inputs");
  return repeat(
      call.builder, shape[0], {}, [&](Builder& builder, const Expr& batch, const std::vector<Value>&) {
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
        std::vector<Value> outputs = scan(call, builder, inputs, length);
        for (size_t i = states; i < outputs.size(); ++i) {
          const Shape none(outputs[i].rank(), 0);
          outputs[i] = pad(builder, outputs[i], none, replaced(none, 0, shape[1] - length),
                           graph::PadMode::Constant, {});
        }
        return Iteration{{}, outputs};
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
    const std::vector<Value> outputs = tensors_of(call.import_subgraph(builder, graph, arguments));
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
  const std::vector<Value> outputs =
      repeat(call.builder, length, flatten(call.builder, results),
             [&](Builder& builder, const Expr& position, const std::vector<Value>& carried) {
               results = step(builder, position, unflatten(results, carried));
               return Iteration{flatten(builder, results)};
             });
  return unflatten(results, outputs);
}

}  // namespace

OperatorTable control_flow_operators() {
  return {{"If", convert_if},
          {"Loop", convert_loop},
          {"Scan", convert_scan},
          {"SequenceMap", convert_sequence_map}};
}

}  // namespace ingot::frontend
