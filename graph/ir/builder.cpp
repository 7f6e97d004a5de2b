#include "graph/ir/builder.h"

#include <algorithm>

#include "graph/ir/control_flow.h"
#include "graph/ir/evaluate.h"
#include "graph/ir/instructions.h"
#include "graph/ir/onnx_tensor.h"
#include "graph/ir/program.h"
#include "graph/ir/requirement.h"
#include "graph/ir/rounding.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

/// Each fact slows every later proof. Real models have a few.
constexpr int kMostFacts = 64;
/// In operations and operands.
constexpr size_t kLongestExtent = 128;
/// Each becomes a variable and an instruction. They are shapes, axes and the like.
constexpr int64_t kMostIntegersFromData = 1024;

struct Lambda final : Operator {
  Lambda(std::string label, std::function<void(Definition&)> body,
         std::function<void(Definition&)> in_parallel)
      : label(std::move(label)), body(std::move(body)), in_parallel(std::move(in_parallel)) {}
  std::string name() const override { return label; }
  void define(Definition& definition) const override { body(definition); }
  bool define_in_parallel(Definition& definition) const override {
    if (in_parallel) in_parallel(definition);
    return bool{in_parallel};
  }

  std::string label;
  std::function<void(Definition&)> body;
  std::function<void(Definition&)> in_parallel;
};

Tensor to_tensor(DType dtype, const std::vector<int64_t>& shape, const std::vector<Expr>& elements) {
  Tensor tensor = Tensor::empty(dtype, shape);
  auto* bytes = static_cast<std::byte*>(tensor.data());
  for (size_t i = 0; i < elements.size(); ++i) {
    runtime::store_integer(dtype, bytes + i * runtime::size_of(dtype), elements[i].integer());
  }
  return tensor;
}

/// The element at `position`, which lies in [begin, end), by a binary search.
Expr element_at(const Expr& position, const std::vector<Expr>& elements, int64_t begin, int64_t end) {
  const int64_t middle = (begin + end) / 2;
  if (middle == begin) return elements[begin];
  return tir::select(position < middle, element_at(position, elements, begin, middle),
                     element_at(position, elements, middle, end));
}

bool may_wrap(const SizeFormula& formula) { return !formula.narrow_steps.empty(); }

Expr checked_value(Builder& builder, const SizeFormula& formula) {
  for (const Expr& step : formula.narrow_steps) {
    // Two inequalities would become facts, and crowd out those that proofs need.
    builder.require(tir::equal(tir::floor_div(step - INT32_MIN, int64_t{1} << 32), 0),
                    "a size or position comes to {}, but the model computes it in 32 bits", {step});
  }
  return builder.simplify(formula.value);
}

}  // namespace

Builder::Builder(std::string name, const Builder* outer) : outer_(outer) {
  function_.name = std::move(name);
  if (!outer) return;
  origins_ = outer->origins_;
  facts_ = outer->facts_;
  fact_count_ = outer->fact_count_;
}

tir::Var Builder::size(const std::string& name, int64_t typical) {
  tir::Var& variable = sizes_[name];
  if (!variable) variable = tir::size_with_guess(name, typical);
  return variable;
}

Value Builder::parameter(std::string name, TensorType type) {
  if (!parameter_names_.insert(name).second) throw Error("there are two inputs named \"{}\"", name);
  for (const Expr& extent : type.shape) {
    if (extent.is_integer() ? extent.integer() < 0 : !extent.is(tir::Op::Variable)) {
      throw Error("input \"{}\" is {}, but each extent must be a size or a constant that is not negative",
                  name, to_string(type));
    }
  }
  check_size(type);
  variables_.insert(type.shape.begin(), type.shape.end());
  return function_.parameters.emplace_back(ValueInfo{.type = std::move(type), .name = std::move(name)});
}

void Builder::result(std::string name, Value value) {
  function_.results.push_back({std::move(name), std::move(value)});
}

Function Builder::finish() { return std::move(function_); }

void Builder::track(const Value& value, OnnxTensor tensor) {
  const auto found = producers_.find(value);
  if (found == producers_.end()) return;
  Node& node = function_.nodes[found->second];
  tensor.output = std::ranges::find(node.outputs, value) - node.outputs.begin();
  node.tensors.push_back(std::make_shared<const OnnxTensor>(std::move(tensor)));
}

std::vector<Value> Builder::add(std::shared_ptr<const Operator> op, std::vector<Value> inputs) {
  const Definition definition = graph::define(*op, inputs);
  for (const Requirement& open : definition.requirements())
    require(open.condition, open.message, open.values);

  bool is_constant = std::ranges::all_of(inputs, [](const Value& input) { return input->is_constant; });
  std::vector<Value> outputs;
  if (is_constant) {
    const tir::Function program = to_program(op->name(), definition);
    is_constant = program.sizes.empty();
    // What would round to a short float waits until it is known whether that rounding is skipped.
    const bool is_settled = is_constant && !rounds_an_output(definition);
    if (auto tensors = is_settled ? evaluate_constants(program, inputs) : std::nullopt) {
      for (Tensor& tensor : *tensors) outputs.push_back(constant(std::move(tensor)));
      return outputs;
    }
  }
  const auto formulas = evaluate_symbolically(definition, inputs);
  if (formulas && std::ranges::none_of(*formulas, may_wrap)) {
    const Buffer& output = definition.outputs()[0];
    std::vector<Expr> elements;
    for (const SizeFormula& formula : *formulas) elements.push_back(formula.value);
    return {from_elements(output->dtype, *static_shape(output->shape), std::move(elements))};
  }
  for (const Buffer& output : definition.outputs()) {
    outputs.emplace_back(ValueInfo{
        .type = {output->dtype, output->shape}, .unwrapped_elements = formulas, .is_constant = is_constant});
  }
  append({std::move(op), std::move(inputs), outputs, origins_});
  return outputs;
}

std::vector<Value> Builder::define(std::string name, std::vector<Value> inputs,
                                   std::function<void(Definition&)> body,
                                   std::function<void(Definition&)> in_parallel) {
  return add(std::make_shared<const Lambda>(std::move(name), std::move(body), std::move(in_parallel)),
             std::move(inputs));
}

void Builder::append(Node node) {
  for (const Value& output : node.outputs) producers_[output] = function_.nodes.size();
  if (const auto* check = node.as<Require>()) {
    if (!required_.insert(check->requirement.condition).second) return;
    for (const Expr& part : tir::conjuncts(check->requirement.condition)) {
      if ((part.is(tir::Op::Less) || part.is(tir::Op::LessEqual)) && fact_count_++ < kMostFacts)
        facts_.assume(part);
    }
  }
  if (const auto* named = node.as<NameSize>()) {
    size_names_[named->formula] = named->size;
    formulas_[named->size] = named->formula;
  }
  if (const auto* bind = node.as<BindSizes>(); bind && node.inputs[0].dtype() == DType::Bool)
    flags_[node.inputs[0]].assign(bind->variables.begin(), bind->variables.end());
  for (const tir::Var& variable : variables_bound_by(node)) declare(variable);
  function_.nodes.push_back(std::move(node));
}

void Builder::absorb(Builder& inner) {
  for (Node& node : inner.finish().nodes) append(std::move(node));
  for (const Expr& condition : inner.assumptions_) {
    if (fact_count_++ < kMostFacts) assume(condition);
  }
}

Value Builder::from_elements(DType dtype, const std::vector<int64_t>& shape, std::vector<Expr> elements) {
  for (Expr& element : elements)
    element = simplify(tir::cast(dtype == DType::Bool ? dtype : DType::I64, element));
  if (std::ranges::all_of(elements, [](const Expr& element) { return element.is_integer(); })) {
    return constant(to_tensor(dtype, shape, elements));
  }
  const auto write_out = [=](Definition& definition) {
    definition.output(definition.compute("sizes", to_shape(shape), [&](const Indices& at) {
      const Expr position = tir::flatten_index(at, to_shape(shape));
      return tir::cast(dtype, element_at(position, elements, 0, std::ssize(elements)));
    }));
  };
  Value output({.type = {dtype, to_shape(shape)}, .elements = elements});
  append({std::make_shared<const Lambda>("sizes", write_out, nullptr), {}, {output}, origins_});
  return output;
}

std::vector<Expr> Builder::elements(const Value& value, bool are_sizes) {
  const Expr count = tir::simplify(tir::product(value.shape()));
  if (runtime::is_float(value.dtype()) || !count.is_integer()) {
    throw Error("a tensor of type {} is used where a fixed number of integers is needed",
                to_string(value.type()));
  }
  std::vector<Expr> result;
  if (const auto known = known_elements(value)) {
    for (const Expr& element : *known) result.push_back(simplify(tir::cast(DType::I64, element)));
    return result;
  }
  // A condition is read from its tensor: it gains little from a formula, and may be the model's own test for
  // overflow.
  if (value->unwrapped_elements && value.dtype() != DType::Bool) {
    for (const SizeFormula& formula : *value->unwrapped_elements)
      result.push_back(checked_value(*this, formula));
    return result;
  }
  for (const Builder* scope = this; scope != nullptr; scope = scope->outer_) {
    if (scope->flags_.contains(value)) return scope->flags_.at(value);
  }
  if (count.integer() > kMostIntegersFromData) {
    throw Error("a tensor of type {} is used as a shape or the like, but those have at most {} elements",
                to_string(value.type()), kMostIntegersFromData);
  }
  std::vector<tir::Var> variables;
  for (int64_t i = 0; i < count.integer(); ++i) {
    result.push_back(variables.emplace_back(are_sizes ? tir::Var::size("size") : tir::Var("number")));
  }
  append({std::make_shared<const BindSizes>(std::move(variables)), {value}, {}, origins_});
  return result;
}

Expr Builder::name_size(const Expr& formula) {
  for (const Builder* scope = this; scope != nullptr; scope = scope->outer_) {
    if (scope->size_names_.contains(formula)) return scope->size_names_.at(formula);
  }
  // With one name for all, kernels that differ in nothing else are compiled once.
  const tir::Var size = tir::size_with_guess("size", tir::estimate(formula));
  append({std::make_shared<const NameSize>(size, formula), {}, {}, origins_});
  return size;
}

Value Builder::with_short_extents(const Value& value) {
  TensorType type = value.type();
  for (Expr& extent : type.shape) {
    if (size_of(extent) > kLongestExtent) extent = name_size(extent);
  }
  if (type == value.type()) return value;
  Value view(ValueInfo{.type = std::move(type)});
  append({std::make_shared<const View>(), {value}, {view}, origins_});
  return view;
}

Expr Builder::formula_of(const Expr& size) const {
  if (formulas_.contains(size)) return formulas_.at(size);
  return outer_ ? outer_->formula_of(size) : Expr();
}

void Builder::assume(const Expr& condition) {
  if (condition.is_integer()) return;
  facts_.assume(condition);
  assumptions_.push_back(condition);
}

bool Builder::can_use(const Expr& formula) const {
  return std::ranges::all_of(tir::variables_of(formula), [&](const Expr& variable) {
    return variables_.contains(variable) || (outer_ != nullptr && outer_->can_use(variable));
  });
}

void Builder::require(const Expr& condition, std::string message, std::vector<Expr> values) {
  if (auto open = settle({simplify(condition), std::move(message), std::move(values)})) {
    append({std::make_shared<const Require>(std::move(*open)), {}, {}, origins_});
  }
}

const Node* Builder::producer(const Value& value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : &function_.nodes[found->second];
}

}  // namespace ingot::graph
