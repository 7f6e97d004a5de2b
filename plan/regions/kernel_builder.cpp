#include "plan/regions/kernel_builder.h"

#include <algorithm>
#include <utility>

#include "plan/regions/concat_in_place.h"
#include "plan/regions/inlining.h"
#include "plan/regions/size_names.h"

namespace ingot::plan {
namespace {

/// Whether the stages read `input` only to compute the element of the output that lies at the same position.
bool can_overwrite(const Buffer& input, const std::vector<Stage>& stages) {
  const Stage& last = stages.back();
  if (input->dtype != last.output->dtype || last.reducer || last.condition ||
      simplify(product(input->shape)) != simplify(product(last.output->shape))) {
    return false;
  }
  Analyzer analyzer;
  for (const Axis& axis : last.axes) analyzer.bind(axis.var, axis.extent);
  const Expr written = flatten_index(last.indices, last.output->shape);
  for (const Stage& stage : stages) {
    for (const Access& read : accesses_of(stage.value)) {
      if (read.buffer != input) continue;
      if (&stage != &last || !analyzer.can_prove_equal(flatten_index(read.indices, input->shape), written))
        return false;
    }
  }
  const auto touches_data = [](const Expr& expr) { return expr && expr->touches_data; };
  return std::ranges::none_of(stages, [&](const Stage& stage) {
    return touches_data(stage.condition) || std::ranges::any_of(stage.indices, touches_data);
  });
}

/// An operator that is defined by a function.
struct DefinedBy final : graph::Operator {
  DefinedBy(std::string label, std::function<void(Definition&)> body)
      : label(std::move(label)), body(std::move(body)) {}
  std::string name() const override { return label; }
  void define(Definition& definition) const override { body(definition); }

  std::string label;
  std::function<void(Definition&)> body;
};

/// A stage that reads these buffers, as an operator on others like them.
DefinedBy operator_for(const Stage& stage, const std::vector<Buffer>& sources) {
  return {"pack", [stage, sources](Definition& definition) {
            const auto element = [&](const Indices& at) {
              return rewrite(value_at(stage, at), [&](const Expr& expr) {
                if (!expr.is(Op::Load)) return expr;
                return definition.input(std::ranges::find(sources, expr.buffer()) -
                                        sources.begin())(expr.operands());
              });
            };
            const Shape& shape = stage.output->shape;
            if (!stage.reducer) return definition.output(definition.compute("packed", shape, element));
            Shape extents;
            for (const Axis& axis : std::span(stage.axes).subspan(shape.size()))
              extents.push_back(axis.extent);
            const Buffer total = definition.reduce(
                "total", shape, *stage.reducer, extents,
                [&](const Indices& at, const Indices& within) { return element(joined(at, within)); });
            definition.output(definition.compute("packed", shape, total));
          }};
}

class KernelBuilder final : KernelContext {
 public:
  KernelBuilder(std::shared_ptr<const Region> region, Version version, Knobs knobs)
      : region_(*region), knobs_(std::move(knobs)) {
    call_.region = std::move(region);
    call_.version = std::move(version);
  }

  BuiltKernel build() && {
    const Node& leader = region_.chains.back().anchor;
    is_fusable_ = classify(define(leader)) != FusionClass::Opaque;
    result_.node.origins = leader.origins;
    words_ = {leader.op->name()};
    for (const Node& map : region_.prologue) stages_.push_back(stages_of(map, *map.op).front());
    for (const Chain& chain : region_.chains) add_chain(chain);
    if (is_fusable_) stages_ = inline_maps(std::move(stages_));
    if (region_.target) leave_copy_to_caller();
    if (call_.algorithms.size() == region_.chains.size())
      call_.shared_tiles = share_tiles(call_.algorithms, stages_, target());

    std::vector<Buffer> parameters = take_inputs();
    for (size_t i = 0; is_fusable_ && i < parameters.size(); ++i) {
      if (can_overwrite(parameters[i], stages_)) call_.reusable_inputs.push_back(i);
    }
    result_.node.outputs = region_.outputs();
    for (const Value& output : region_.outputs()) parameters.push_back(buffers_.at(output));
    call_.kernel = to_program(fmt::format("{}", fmt::join(words_, "_")), std::move(parameters), stages_);
    for (const Var& size : call_.kernel.sizes) call_.sizes.push_back(sizes_.expand(size));
    if (region_.destination) write_into(call_, *region_.destination);
    call_.knobs = knobs_.asked();
    result_.node.op = std::make_shared<const RegionCall>(std::move(call_));
    return std::move(result_);
  }

 private:
  /// The element of a value that the epilogue is at.
  struct Element {
    Indices indices;
    Expr value;
  };

  const Target& target() const override { return *region_.target; }
  Knobs& knobs() override { return knobs_; }
  bool has_versions() const override { return !call_.version.empty(); }
  bool is_constant(const Value& value) const override { return region_.constants.contains(value); }

  bool specialize(const Expr& condition) override {
    const Expr formula = simplify(sizes_.expand(condition));
    if (formula.is_integer()) return formula.integer() != 0;
    const auto known = std::ranges::find(call_.version, formula, &Version::value_type::first);
    return known != call_.version.end() ? known->second : call_.version.emplace_back(formula, false).second;
  }

  Buffer add_constant(const Tensor& data) override {
    const Value value = graph::constant(data);
    return inputs_
        .emplace_back(Input{{fmt::format("in{}", inputs_.size()), value.dtype(), value.shape()}, value, true})
        .buffer;
  }

  std::string unique(const std::string& name) override {
    const int count = ++names_[name];
    return count == 1 ? name : name + std::to_string(count);
  }

  Definition new_definition(std::vector<Buffer> inputs) {
    return Definition(std::move(inputs), [this](const Expr& extent) { return sizes_.name(extent); });
  }

  /// Defines a node on the kernel's buffers.
  std::vector<Stage> stages_of(const Node& node, const graph::Operator& op) {
    constexpr size_t kMostWords = 4;
    std::vector<Buffer> operands;
    for (const Value& input : node.inputs) operands.push_back(buffer_of(input));
    Definition definition = new_definition(std::move(operands));
    define(node, op, definition);
    for (size_t i = 0; i < node.outputs.size(); ++i) buffers_[node.outputs[i]] = definition.outputs()[i];
    merge(result_.node.origins, node.origins);
    const bool is_named = &node == &region_.chains.back().anchor || node.as<graph::Reshape>() ||
                          std::ranges::count(words_, op.name()) != 0;
    if (!is_named && words_.size() < kMostWords) words_.push_back(op.name());
    return fit_to_kernel(definition, node);
  }

  void add_chain(const Chain& chain) {
    const bool is_last = &chain == &region_.chains.back();
    const DefinedBy by_algorithm(chain.anchor.op->name(), [&](Definition& definition) {
      Draft draft(chain.anchor, definition, *this);
      const std::optional<Algorithm> algorithm = choose_algorithm(draft);
      if (!algorithm) return;
      call_.algorithms.push_back(*algorithm);
      if (algorithm->precision != Precision::Float32) {
        precisions_.insert(name_of(algorithm->precision));
        call_.precision = fmt::to_string(fmt::join(precisions_, ", "));
      }
      if (is_last && !algorithm->kernel_name.empty()) words_.front() = algorithm->kernel_name;
    });
    const size_t algorithms = call_.algorithms.size();
    std::vector<Stage> stages = stages_of(chain.anchor, region_.target ? by_algorithm : *chain.anchor.op);
    if (stages.empty()) return;
    Stage last = std::move(stages.back());
    stages.pop_back();
    for (Stage& stage : stages) {
      if (call_.algorithms.size() == algorithms || !compute_ahead(stage, chain.anchor))
        stages_.push_back(std::move(stage));
    }

    std::unordered_map<Buffer, Element> at_hand;
    if (!chain.epilogue.empty()) at_hand[last.output] = {last.indices, last.value};
    for (const auto& [node, placement] : chain.epilogue)
      extend(last, stages_of(node, *node.op).front(), placement, at_hand);
    if (!is_last) keep_in_own_order(last);
    stages_.push_back(std::move(last));
  }

  Buffer buffer_of(const Value& value) {
    Buffer& buffer = buffers_[value];
    if (buffer) return buffer;
    Definition scratch = new_definition({});
    const bool has_literals = !runtime::is_narrow(value.dtype()) && value.dtype() != DType::String;
    if (is_fusable_ && value->data && value->data->size() == 1 && has_literals) {
      const Expr element = simplify(cast(value.dtype(), known_elements(value)->front()));
      buffer = scratch.compute("literal", value.shape(), [&](const Indices&) { return element; });
      stages_.push_back(scratch.stages()[0]);
    } else {
      buffer = scratch.buffer(fmt::format("in{}", inputs_.size()), value.dtype(), value.shape());
      inputs_.push_back({buffer, value, is_constant(value)});
    }
    return buffer;
  }

  /// If a stored stage reads only constants, makes it a node of its own, which folds, and an input of the
  /// kernel.
  bool compute_ahead(const Stage& stage, const Node& anchor) {
    if (!(stage.reducer ? !stage.condition : is_map(stage)) || !stage.annotations.contains(hint::kStored) ||
        run_time_stages.contains(stage.axes.front().var))
      return false;
    const auto is_size = [&](const Var& variable) {
      return std::ranges::count(stage.axes, variable, &Axis::var) == 0;
    };
    if (!graph::static_shape(stage.output->shape) || std::ranges::any_of(variables_of(stage.value), is_size))
      return false;
    Node node{.origins = anchor.origins};
    std::vector<Buffer> sources;
    for (const Access& load : accesses_of(stage.value)) {
      const auto input = std::ranges::find(inputs_, load.buffer, &Input::buffer);
      if (input == inputs_.end() || !input->is_constant) return false;
      if (std::ranges::count(sources, load.buffer) != 0) continue;
      sources.push_back(load.buffer);
      node.inputs.push_back(input->value);
    }
    node.op = std::make_shared<const DefinedBy>(operator_for(stage, sources));
    node.outputs = {Value({.type = {stage.output->dtype, stage.output->shape}, .is_constant = true})};
    inputs_.push_back({stage.output, node.outputs[0], true});
    result_.constants.push_back(std::move(node));
    return true;
  }

  /// The VM need not make a copy of the first input if the output can take its memory.
  void leave_copy_to_caller() {
    if (stages_.empty() || !stages_.front().annotations.contains(hint::kCopiesInput)) return;
    // Where rounding is skipped, the stage may also widen.
    const Buffer& input = inputs_.front().buffer;
    if (input->dtype != region_.outputs().front().dtype()) return;
    stages_.erase(stages_.begin());
    call_.updates_input = true;
    const auto reads_input = [&](const Stage& stage) {
      return std::ranges::count(accesses_of(to_block(stage)), input, &Access::buffer) != 0;
    };
    if (std::ranges::none_of(stages_, reads_input)) call_.reusable_inputs = {0};
  }

  /// The kernel's inputs, without the constants that only `compute_ahead` has read.
  std::vector<Buffer> take_inputs() {
    std::unordered_set<Buffer> read;
    for (const Stage& stage : result_.constants.empty() ? std::span<const Stage>() : stages_) {
      for (const Access& access : accesses_of(to_block(stage))) read.insert(access.buffer);
    }
    std::vector<Buffer> buffers;
    for (const Input& input : inputs_) {
      if (input.is_constant && !result_.constants.empty() && !read.contains(input.buffer)) continue;
      buffers.push_back(input.buffer);
      result_.node.inputs.push_back(input.value);
    }
    return buffers;
  }

  /// Gives each index check a code that is its own within the kernel, and a message that names its node.
  /// Loads from an earlier chain go to where that has left its result.
  std::vector<Stage> fit_to_kernel(const Definition& definition, const Node& node) {
    std::vector<Stage> stages = definition.stages();
    const auto fit = [&, earlier = call_.failures.size()](const Expr& expr) {
      if (expr.is(Op::Load) && reordered_.contains(expr.buffer())) {
        const Buffer& stored = reordered_.at(expr.buffer());
        return stored(graph::reshape_indices(expr.operands(), expr.buffer()->shape, stored->shape));
      }
      if (!expr.is(Op::CheckedIndex)) return expr;
      return checked_index(expr.operand(0), expr.operand(1), static_cast<int>(expr->integer + earlier));
    };
    for (Stage& stage : stages) {
      if (stage.value) stage.value = rewrite(stage.value, fit);
      if (stage.condition) stage.condition = rewrite(stage.condition, fit);
      for (Expr& index : stage.indices) index = rewrite(index, fit);
    }
    for (const std::string& failure : definition.failures())
      call_.failures.push_back(blame(node.origins, failure));
    return stages;
  }

  /// The anchor's last stage keeps its loops, and comes to write what `map` would have made of its result.
  static void extend(Stage& last, const Stage& map, const Placement& placement,
                     std::unordered_map<Buffer, Element>& at_hand) {
    const std::vector<Access> reads = accesses_of(map.value);
    const Buffer& source = std::ranges::find_if(reads, [&](const Access& read) {
                             return at_hand.contains(read.buffer);
                           })->buffer;
    last.output = map.output;
    last.indices = placement.apply(at_hand.at(source).indices, source->shape, map.output->shape);
    last.value = rewrite(value_at(map, last.indices), [&](const Expr& expr) {
      return expr.is(Op::Load) && at_hand.contains(expr.buffer()) ? at_hand.at(expr.buffer()).value : expr;
    });
    at_hand[map.output] = {last.indices, last.value};
  }

  /// Stores a result that stays in the kernel at the stage's own axes, if that moves no element. A strip of
  /// an image is then a range of a product's rows.
  void keep_in_own_order(Stage& stage) {
    stage.annotations[hint::kStored] = "true";
    Analyzer analyzer;
    Shape shape;
    Indices axes;
    for (const Axis& axis : stage.axes) {
      analyzer.bind(axis.var, axis.extent);
      shape.push_back(axis.extent);
      axes.push_back(axis.var);
    }
    if (stage.condition || !analyzer.can_prove_equal(flatten_index(stage.indices, stage.output->shape),
                                                     flatten_index(axes, shape)))
      return;
    const Buffer stored(unique("part"), stage.output->dtype, shape);
    reordered_[std::exchange(stage.output, stored)] = stored;
    stage.indices = std::move(axes);
  }

  struct Input {
    Buffer buffer;
    Value value;
    bool is_constant;
  };

  const Region& region_;
  Knobs knobs_;
  bool is_fusable_ = false;
  BuiltKernel result_;
  RegionCall call_;
  SizeNames sizes_;
  /// Those of the kernel's name.
  std::vector<std::string> words_;
  std::set<std::string_view> precisions_;
  std::unordered_map<std::string, int> names_;
  std::unordered_map<Value, Buffer> buffers_;
  std::unordered_map<Buffer, Buffer> reordered_;
  std::vector<Input> inputs_;
  std::vector<Stage> stages_;
};

}  // namespace

BuiltKernel build_kernel(std::shared_ptr<const Region> region, Version version, Knobs knobs) {
  return KernelBuilder(std::move(region), std::move(version), std::move(knobs)).build();
}

BuiltKernel rebuild_kernel(const Node& node, Knobs knobs) {
  const RegionCall& old = *node.as<RegionCall>();
  BuiltKernel built = build_kernel(old.region, old.version, std::move(knobs));
  RegionCall call = built.call();
  call.condition = old.condition;
  call.versions = old.versions;
  std::erase_if(call.reusable_inputs, [&](size_t index) {
    return std::ranges::none_of(old.reusable_inputs,
                                [&](size_t was) { return node.inputs[was] == built.node.inputs[index]; });
  });
  built.node = {std::make_shared<const RegionCall>(std::move(call)), built.node.inputs, node.outputs,
                node.origins, node.tensors};
  return built;
}

bool shares_tiles(Region region) {
  return build_kernel(std::make_shared<const Region>(std::move(region))).call().shared_tiles.has_value();
}

}  // namespace ingot::plan
