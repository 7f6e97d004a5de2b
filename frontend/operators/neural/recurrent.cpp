// RNN, GRU and LSTM. One matmul projects the inputs of all steps, and a loop in the VM does the rest.

#include <algorithm>
#include <cctype>

#include "frontend/operators/neural/activations.h"
#include "frontend/operators/neural/quantization.h"
#include "graph/ir/control_flow.h"

namespace ingot::frontend {
namespace {

/// Reads the activations in order. Those that have parameters take them from the front of two shared lists.
std::vector<ScalarFunction> read_activations(const Call& call, const std::vector<std::string>& defaults,
                                             size_t directions) {
  std::vector<std::string> names = call.texts("activations");
  for (size_t i = 0; names.size() < defaults.size() * directions && call.texts("activations").empty(); ++i)
    names.push_back(defaults[i % defaults.size()]);
  if (names.size() < defaults.size() * directions) throw Error("there are too few activations");
  const auto reader = [](std::vector<double> values) {
    return [values = std::move(values), next = size_t{0}](double fallback) mutable {
      return next < values.size() ? values[next++] : fallback;
    };
  };
  auto alpha = reader(call.numbers("activation_alpha"));
  auto beta = reader(call.numbers("activation_beta"));
  const auto function = [&](std::string name) -> ScalarFunction {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (name == "relu") return relu;
    if (name == "tanh") return tanh;
    if (name == "sigmoid") return sigmoid;
    if (name == "softsign") return softsign;
    if (name == "softplus") return softplus;
    if (name == "leakyrelu") return [a = alpha(0.01)](const Expr& x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = alpha(1)](const Expr& x) { return thresholded_relu(x, a); };
    if (name == "elu") return [a = alpha(1)](const Expr& x) { return elu(x, a); };
    if (name == "hardsigmoid")
      return [a = alpha(0.2), b = beta(0.5)](const Expr& x) { return hard_sigmoid(x, a, b); };
    if (name == "affine")
      return [a = alpha(1), b = beta(0)](const Expr& x) { return x * like(x, a) + like(x, b); };
    if (name == "scaledtanh")
      return [a = alpha(1), b = beta(1)](const Expr& x) { return like(x, a) * tanh(x * like(x, b)); };
    throw Error(R"(there is no activation "{}")", name);
  };
  std::vector<ScalarFunction> functions;
  for (const std::string& name : names) functions.push_back(function(name));
  return functions;
}

/// One direction's matrix, as [inputs, gates]. It has a scale and a zero point if it is quantized.
struct Weights {
  /// Quantized weights meet an input that is quantized to its own range, anew for each product.
  Value times(Builder& builder, const Value& input) const {
    if (!scale) return matmul(builder, input, matrix);
    const std::vector<Value> bytes = dynamically_quantized(builder, input);
    const Value rows = centred(builder, bytes[0], bytes[2]);
    return rescaled(builder, matmul(builder, rows, centred(builder, matrix, zero_point)), bytes[1], scale);
  }

  Value matrix;
  Value scale;
  Value zero_point;
};

/// One step in one direction. The weights, biases and projections hold their gates side by side.
struct Step {
  /// `count` gates from the last dimension of a tensor.
  Value gates(const Value& all, int first, int count = 1) const {
    return slice(builder, all, all.rank() - 1, {hidden * first, hidden * count});
  }
  /// What a state adds to some gates.
  Value recur(const Value& state, int first, int count) const {
    // Only an LSTM is quantized, and it takes all its gates at once.
    const Weights chosen{gates(weights.matrix, first, count), weights.scale, weights.zero_point};
    return biased(builder, chosen.times(builder, state), bias ? gates(bias, first, count) : Value());
  }
  Value activate(size_t which, const Value& input) const {
    const double limit = call.number("clip", 0);
    return map_real(builder, "gate", input, [&](const Expr& x) {
      return activations[which](limit > 0 ? clamp(x, like(x, -limit), like(x, limit)) : x);
    });
  }

  const Call& call;
  Builder& builder;
  Expr hidden;
  std::span<const ScalarFunction> activations;
  Value projected;
  Weights weights;
  Value bias;
  Value peepholes;
};

using States = std::vector<Value>;

States plain_cell(const Step& step, const States& states) {
  return {step.activate(0, add(step.builder, step.recur(states[0], 0, 1), step.projected))};
}

States gru_cell(const Step& step, const States& states) {
  Builder& builder = step.builder;
  const bool resets_last = step.call.flag("linear_before_reset");
  const Value recurred = step.recur(states[0], 0, resets_last ? 3 : 2);
  const auto gate = [&](int index) {
    return step.activate(0, add(builder, step.gates(recurred, index), step.gates(step.projected, index)));
  };
  const Value past = resets_last ? multiply(builder, gate(1), step.gates(recurred, 2))
                                 : step.recur(multiply(builder, gate(1), states[0]), 2, 1);
  const Value candidate = step.activate(1, add(builder, past, step.gates(step.projected, 2)));
  return {map(builder, "update", {gate(0), candidate, states[0]},
              [](const auto& x) { return (1 - x[0]) * x[1] + x[0] * x[2]; })};
}

States lstm_cell(const Step& step, const States& states) {
  enum Gate { kInput, kOutput, kForget, kCandidate };
  Builder& builder = step.builder;
  const Value sums = add(builder, step.recur(states[0], 0, 4), step.projected);
  const auto gate = [&](Gate index, const Value& cell) {
    const Value peeped =
        step.peepholes ? multiply(builder, step.gates(step.peepholes, index), cell) : Value();
    return step.activate(0, biased(builder, step.gates(sums, index), peeped));
  };
  const Value input = gate(kInput, states[1]);
  const Value forget = step.call.flag("input_forget")
                           ? subtract(builder, graph::scalar(input.dtype(), 1), input)
                           : gate(kForget, states[1]);
  const Value cell = add(builder, multiply(builder, forget, states[1]),
                         multiply(builder, input, step.activate(1, step.gates(sums, kCandidate))));
  return {multiply(builder, gate(kOutput, cell), map_real(builder, "squash", cell, step.activations[2])),
          cell};
}

struct CellKind {
  States (*advance)(const Step&, const States&);
  int gates;
  size_t states;
  std::vector<std::string> activations;
  /// As in DynamicQuantizeLSTM, whose weights are transposed, and whose last inputs are their parameters.
  bool is_quantized = false;
};

/// The weights of the inputs, at `index` 1, or of the states, at 2.
Weights read_weights(const Call& call, const CellKind& kind, size_t index, int direction) {
  Builder& builder = call.builder;
  const Value matrix = take(builder, call.input(index), 0, direction);
  if (!kind.is_quantized) return {transpose(builder, widened(builder, matrix), {1, 0})};
  const auto parameter = [&](size_t position) {
    const Value& all = call.input(position, 1, 2);
    require_shape(builder, all, part({call.input(index).shape()[0], matrix.shape()[1]}, 0, all.rank()),
                  '"' + call.node.inputs[position] + '"');
    return take(builder, all, 0, direction);
  };
  const size_t scale = index == 1 ? 8 : 10;
  return {matrix, parameter(scale), parameter(scale + 1)};
}

/// Runs one direction over [time, batch, features]. Returns every step's output, then the last states.
std::vector<Value> run_direction(const Call& call, const CellKind& kind, const Value& input, int direction,
                                 bool is_reversed, std::span<const ScalarFunction> activations) {
  Builder& builder = call.builder;
  const auto own = [&](size_t index, size_t axis = 0) {
    return call.has_input(index) ? widened(builder, take(builder, call.input(index), axis, direction))
                                 : Value();
  };
  const Weights weights = read_weights(call, kind, 2, direction);
  const Expr& hidden = weights.matrix.shape()[0];
  const Expr& length = input.shape()[0];
  const Expr width = simplify(hidden * kind.gates);
  const auto bias = [&](int half) {
    return call.has_input(3) ? slice(builder, own(3), 0, {width * half, width}) : Value();
  };
  const Value projected =
      biased(builder, read_weights(call, kind, 1, direction).times(builder, input), bias(0));
  const Value recurrent_bias = bias(1);
  const Value peepholes = kind.states == 1 ? Value() : own(7);
  const Value zero = graph::scalar(input.dtype(), 0);
  States initial;
  for (size_t i = 0; i < kind.states; ++i) {
    initial.push_back(call.has_input(5 + i) ? own(5 + i, call.flag("layout") ? 1 : 0)
                                            : broadcast_to(builder, zero, {input.shape()[1], hidden}));
  }

  std::vector<Value> outputs =
      repeat(builder, length, initial, [&](Builder& inner, const Expr& index, const States& states) {
        const Expr time = is_reversed ? length - 1 - index : index;
        States next = kind.advance({call, inner, hidden, activations, take(inner, projected, 0, time),
                                    weights, recurrent_bias, peepholes},
                                   states);
        if (!call.has_input(4)) return graph::Iteration{next, {next[0]}};
        // Past its own length, a sequence keeps its states and gives zeros.
        const Value is_running =
            map(inner, "is_running",
                {aligned(inner, call.input(4), 0, 2), inner.from_elements(DType::I64, {}, {time})},
                [](const auto& x) { return x[1] < cast(DType::I64, x[0]); });
        const Value output = apply(inner, Op::Select, {is_running, next[0], zero});
        for (size_t i = 0; i < next.size(); ++i)
          next[i] = apply(inner, Op::Select, {is_running, next[i], states[i]});
        return graph::Iteration{next, {output}};
      });
  std::rotate(outputs.begin(), outputs.end() - 1, outputs.end());
  if (is_reversed) outputs[0] = slice(builder, outputs[0], 0, {length - 1, length, -1});
  if (!call.has_input(4)) return outputs;
  // As in ONNX Runtime, a sequence whose length is given as 0 ends with zeros, not with its initial states.
  for (Value& state : std::span(outputs).subspan(1)) {
    state = map(builder, "or_zero", {state, aligned(builder, call.input(4), 0, 2)},
                [](const auto& x) { return select(x[1] > 0, x[0], 0); });
  }
  return outputs;
}

void require_operand_shapes(const Call& call, const CellKind& kind, const Shape& input, int64_t directions) {
  const Expr hidden = call.has("hidden_size") ? call.positive("hidden_size")
                                              : call.input(2, 3, 3).shape()[kind.is_quantized ? 1 : 2];
  const Expr width = hidden * kind.gates;
  const Shape state =
      call.flag("layout") ? Shape{input[1], directions, hidden} : Shape{directions, input[1], hidden};
  const auto weights = [&](const Expr& depth) {
    return kind.is_quantized ? Shape{directions, depth, width} : Shape{directions, width, depth};
  };
  const std::vector<Shape> shapes{
      weights(input[2]),       weights(hidden), {directions, width * 2}, {input[1]}, state, state,
      {directions, hidden * 3}};
  const size_t count = kind.states == 1 ? 5 : shapes.size();  // The last two are an LSTM's.
  for (size_t i = 1; i <= count; ++i) {
    if (i > 2 && !call.has_input(i)) continue;
    const Value& operand = call.input(i);
    require_shape(call.builder, operand, shapes[i - 1], '"' + call.node.inputs[i] + '"');
  }
}

Results recurrent(const Call& call, const CellKind& kind) {
  Builder& builder = call.builder;
  const bool is_batch_first = call.flag("layout");
  const Value input = move_axis(builder, widened(builder, call.input(0, 3, 3)), is_batch_first ? 1 : 0, 0);
  const std::string way = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  require_operand_shapes(call, kind, input.shape(), directions);
  if (call.opset < 7) call.ignore({"output_sequence"});  // The node's outputs say as much.
  const std::vector<ScalarFunction> activations = read_activations(call, kind.activations, directions);

  // The direction is the dimension before the hidden one; or with the time first, before the batch.
  std::vector<std::vector<Value>> parts(1 + kind.states);
  const auto direction_axis = [&](size_t output) { return (output == 0 ? 1 : 0) + (is_batch_first ? 1 : 0); };
  for (int direction = 0; direction < directions; ++direction) {
    std::vector<Value> outputs =
        run_direction(call, kind, input, direction, way == "reverse" || direction == 1,
                      std::span(activations).subspan(direction * kind.activations.size()));
    if (is_batch_first) outputs[0] = move_axis(builder, outputs[0], 0, 1);
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].push_back(reshape(builder, outputs[i], inserted(outputs[i].shape(), direction_axis(i), 1)));
  }
  std::vector<Value> results;
  for (size_t i = 0; i < parts.size(); ++i)
    results.push_back(cast(builder, concat(builder, parts[i], direction_axis(i)), call.input(0).dtype()));
  return results;
}

Results convert_rnn(const Call& call) { return recurrent(call, {plain_cell, 1, 1, {"Tanh"}}); }
Results convert_gru(const Call& call) { return recurrent(call, {gru_cell, 3, 1, {"Sigmoid", "Tanh"}}); }
Results convert_lstm(const Call& call) {
  return recurrent(call, {lstm_cell, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

Results convert_dynamic_quantize_lstm(const Call& call) {
  return recurrent(call, {.advance = lstm_cell,
                          .gates = 4,
                          .states = 2,
                          .activations = {"Sigmoid", "Tanh", "Tanh"},
                          .is_quantized = true});
}

}  // namespace

OperatorTable recurrent_operators() {
  return {
      {"GRU", convert_gru},
      {"LSTM", convert_lstm},
      {"RNN", convert_rnn},
      {"com.microsoft.DynamicQuantizeLSTM", convert_dynamic_quantize_lstm},
  };
}

}  // namespace ingot::frontend
