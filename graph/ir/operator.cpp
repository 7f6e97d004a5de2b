#include "graph/ir/operator.h"

#include "graph/ir/requirement.h"
#include "graph/ir/rounding.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/hints.h"

namespace ingot::graph {
namespace {

std::vector<Buffer> buffers_for(const std::vector<Value>& inputs) {
  std::vector<Buffer> buffers;
  for (const Value& input : inputs)
    buffers.emplace_back(fmt::format("in{}", buffers.size()), input.dtype(), input.shape());
  return buffers;
}

}  // namespace

Definition::Definition(std::vector<Buffer> inputs, std::function<Expr(const Expr&)> name_size)
    : inputs_(std::move(inputs)), name_size_(std::move(name_size)) {}

Expr Definition::size(const Expr& extent) const {
  if (extent.is_integer()) return extent;
  return name_size_ ? name_size_(extent) : tir::simplify(extent);
}

Indices Definition::add_axes(Stage& stage, const Shape& extents, tir::AxisKind kind) const {
  Indices variables;
  for (const Expr& extent : extents) {
    const tir::Var variable(
        fmt::format("{}{}", kind == tir::AxisKind::Spatial ? "i" : "k", variables.size()));
    stage.axes.push_back({variable, size(extent), kind});
    variables.push_back(variable);
  }
  return variables;
}

Buffer Definition::buffer(std::string name, DType dtype, const Shape& shape) {
  Shape extents;
  for (const Expr& extent : shape) extents.push_back(size(extent));
  check_size({dtype, extents});
  return buffers_.emplace_back(std::move(name), dtype, std::move(extents));
}

Buffer Definition::compute(std::string name, const Shape& shape,
                           const std::function<Expr(const Indices&)>& element) {
  return scatter(std::move(name), shape, shape, [&](const Indices& at) { return Placed{at, element(at)}; });
}

Buffer Definition::reduce(std::string name, const Shape& shape, Reducer reducer, const Shape& extents,
                          const std::function<Guarded(const Indices&, const Indices&)>& term) {
  Stage stage{.reducer = reducer};
  stage.indices = add_axes(stage, shape, tir::AxisKind::Spatial);
  const Guarded guarded =
      term(stage.indices, add_axes(stage, extents.empty() ? Shape{1} : extents, tir::AxisKind::Reduce));
  stage.value = guarded.value;
  stage.condition = guarded.condition;
  stage.output = buffer(std::move(name), stage.value.dtype(), shape);
  return stages_.emplace_back(std::move(stage)).output;
}

Buffer Definition::reduce(std::string name, const Shape& shape, Combiner combiner, const Shape& extents,
                          const std::function<std::vector<Expr>(const Indices&, const Indices&)>& term) {
  Shape with_count{std::ssize(combiner.identities)};
  with_count.insert(with_count.end(), shape.begin(), shape.end());
  Buffer result = reduce(std::move(name), with_count, Reducer::Combiner, extents,
                         [&](const Indices& at, const Indices& cell) {
                           const std::vector<Expr> values = term({at.begin() + 1, at.end()}, cell);
                           Expr chosen = values.back();
                           for (int64_t i = std::ssize(values) - 1; i-- > 0;)
                             chosen = tir::select(tir::equal(at[0], i), values[i], chosen);
                           return chosen;
                         });
  latest().combiner = std::make_shared<const Combiner>(std::move(combiner));
  return result;
}

Buffer Definition::scatter(std::string name, const Shape& shape, const Shape& domain,
                           const std::function<Placed(const Indices&)>& element) {
  Stage stage;
  Placed placed = element(add_axes(stage, domain, tir::AxisKind::Spatial));
  stage.indices = std::move(placed.indices);
  stage.value = placed.value;
  stage.condition = placed.condition;
  stage.output = buffer(std::move(name), stage.value.dtype(), shape);
  return stages_.emplace_back(std::move(stage)).output;
}

void Definition::procedure(std::string name, const Shape& domain,
                           const std::function<tir::Stmt(const Indices&)>& body) {
  Stage stage{.annotations = {{tir::hint::kProcedure, std::move(name)}}};
  stage.procedure = body(add_axes(stage, domain, tir::AxisKind::Spatial));
  if (stage.procedure) stages_.push_back(std::move(stage));
}

void Definition::replace(const std::unordered_map<Buffer, Buffer>& buffers, std::vector<Stage> stages) {
  stages_ = std::move(stages);
  for (std::vector<Buffer>* list : {&inputs_, &buffers_, &outputs_}) {
    for (Buffer& buffer : *list) {
      if (const auto found = buffers.find(buffer); found != buffers.end()) buffer = found->second;
    }
  }
}

void Definition::output(const Buffer& buffer) { outputs_.push_back(buffer); }

void Definition::require(const Expr& condition, std::string message, std::vector<Expr> values) {
  // Behind their short names, extents have lost the formulas that the conditions speak of.
  if (name_size_) return;
  if (auto open = settle({condition, std::move(message), std::move(values)}))
    requirements_.push_back(std::move(*open));
}

Expr Definition::checked(const Expr& index, const Expr& extent, std::string message) {
  failures_.push_back(std::move(message));
  return tir::checked_index(index, extent, static_cast<int>(failures_.size()));
}

Definition define(const Operator& op, const std::vector<Value>& inputs) {
  Definition definition(buffers_for(inputs));
  op.define(definition);
  return definition;
}

Definition define(const Node& node) {
  Definition definition(buffers_for(node.inputs));
  define(node, *node.op, definition);
  return definition;
}

void define(const Node& node, const Operator& op, Definition& definition) {
  node.stated_dtypes ? define_unrounded(op, *node.stated_dtypes, definition) : op.define(definition);
}

DType accumulator_of(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16 ? DType::F32 : dtype; }
Expr widen(const Expr& value) { return tir::cast(accumulator_of(value.dtype()), value); }

}  // namespace ingot::graph
