#include "graph/legalize/kernel_builder.h"

#include <algorithm>
#include <utility>

#include "graph/ir/instructions.h"
#include "graph/ir/program.h"
#include "graph/legalize/inlining.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

/// Gives a variable of its own to each extent that is more than a product of sizes, such as (height + 1) / 2.
/// The VM works it out once, and the kernel's index arithmetic stays simple enough to simplify.
class SizeNames {
 public:
  Expr name(const Expr& extent) {
    Expr simple = tir::simplify(extent);
    if (is_product(simple)) return simple;
    Expr formula = tir::simplify(expand(simple));
    if (is_product(formula)) return formula;
    Expr& variable = names_[formula];
    if (!variable) {
      variable = tir::size_with_guess(fmt::format("size{}", formulas_.size()), tir::estimate(formula));
      formulas_[variable] = formula;
    }
    return variable;
  }

  Expr expand(const Expr& expr) const { return tir::substitute(expr, formulas_); }

 private:
  static bool is_product(const Expr& expr) {
    if (expr.is(tir::Op::Mul)) return is_product(expr.operand(0)) && is_product(expr.operand(1));
    // A count of tiles keeps its formula, which says that the tiles cover what they were cut from.
    if (expr.is(tir::Op::FloorDiv) && expr.operand(0).is(tir::Op::Add) && expr.operand(1).is_integer()) {
      const Expr& sum = expr.operand(0);
      return is_product(expr.operand(1)) && is_product(sum.operand(0)) &&
             sum.operand(1).is_integer(expr.operand(1).integer() - 1);
    }
    return expr.is_integer() ? expr.integer() >= 0 : expr->is_size;
  }

  tir::Substitution names_;
  tir::Substitution formulas_;
};

/// Whether the stages read `input` only to compute the element of the output that lies at the same position.
bool can_overwrite(const Buffer& input, const std::vector<Stage>& stages) {
  const Stage& last = stages.back();
  if (input->dtype != last.output->dtype || last.reducer || last.condition ||
      tir::simplify(tir::product(input->shape)) != tir::simplify(tir::product(last.output->shape))) {
    return false;
  }
  tir::Analyzer analyzer;
  for (const tir::Axis& axis : last.axes) analyzer.bind(axis.var, axis.extent);
  const Expr written = tir::flatten_index(last.indices, last.output->shape);
  for (const Stage& stage : stages) {
    for (const tir::Access& read : tir::accesses_of(stage.value)) {
      if (read.buffer != input) continue;
      if (&stage != &last ||
          !analyzer.can_prove_equal(tir::flatten_index(read.indices, input->shape), written))
        return false;
    }
  }
  const auto touches_data = [](const Expr& expr) { return expr && expr->touches_data; };
  return std::ranges::none_of(stages, [&](const Stage& stage) {
    return touches_data(stage.condition) || std::ranges::any_of(stage.indices, touches_data);
  });
}

class KernelBuilder {
 public:
  KernelBuilder(const Function& function, const Group& group, const Operator& leader)
      : nodes_(function.nodes), group_(group), leader_(leader) {}

  Node build() && {
    const Node& leader = nodes_[group_.leader];
    is_fusable_ = classify(define(leader)) != FusionClass::Opaque;
    node_.origins = leader.origins;
    for (const size_t index : group_.nodes) add(index);
    if (epilogue_) stages_.push_back(*epilogue_);
    if (is_fusable_) stages_ = inline_maps(std::move(stages_));

    std::vector<Buffer> parameters = inputs_;
    node_.outputs = nodes_[group_.nodes.back()].outputs;
    for (const Value& output : node_.outputs) parameters.push_back(buffers_.at(output));
    call_.kernel = to_program(name(), std::move(parameters), stages_);
    for (const tir::Var& size : call_.kernel.sizes) call_.sizes.push_back(sizes_.expand(size));
    for (size_t i = 0; is_fusable_ && i < inputs_.size(); ++i) {
      if (can_overwrite(inputs_[i], stages_)) call_.reusable_inputs.push_back(i);
    }
    node_.op = std::make_shared<const CallKernel>(std::move(call_));
    return std::move(node_);
  }

 private:
  /// The element of a value that the epilogue is at.
  struct Element {
    Indices indices;
    Expr value;
  };

  const Operator& operator_of(size_t index) const {
    return index == group_.leader ? leader_ : *nodes_[index].op;
  }

  void add(size_t index) {
    const Node& node = nodes_[index];
    std::vector<Buffer> operands;
    for (const Value& input : node.inputs) operands.push_back(buffer_of(input));
    Definition definition(std::move(operands), [&](const Expr& extent) { return sizes_.name(extent); });
    define(node, operator_of(index), definition);
    for (size_t i = 0; i < node.outputs.size(); ++i) buffers_[node.outputs[i]] = definition.outputs()[i];
    merge(node_.origins, node.origins);

    std::vector<Stage> stages = with_failures_renumbered(definition, node);
    if (const auto placement = group_.epilogue.find(index); placement != group_.epilogue.end()) {
      extend_epilogue(stages[0], placement->second);
    } else {
      if (index == group_.leader && group_.feeder) finish_feeder(stages);
      if ((index == group_.leader && !group_.epilogue.empty()) || index == group_.feeder) {
        epilogue_ = stages.back();
        stages.pop_back();
        at_hand_[epilogue_->output] = {epilogue_->indices, epilogue_->value};
      }
      stages_.insert(stages_.end(), stages.begin(), stages.end());
    }
  }

  Buffer buffer_of(const Value& value) {
    Buffer& buffer = buffers_[value];
    if (buffer) return buffer;
    Definition scratch({}, [&](const Expr& extent) { return sizes_.name(extent); });
    const bool has_literals = !runtime::is_narrow(value.dtype()) && value.dtype() != DType::String;
    if (is_fusable_ && value->data && value->data->size() == 1 && has_literals) {
      const Expr element = tir::simplify(tir::cast(value.dtype(), known_elements(value)->front()));
      buffer = scratch.compute("literal", value.shape(), [&](const Indices&) { return element; });
      stages_.push_back(scratch.stages()[0]);
    } else {
      buffer = inputs_.emplace_back(
          scratch.buffer(fmt::format("in{}", inputs_.size()), value.dtype(), value.shape()));
      node_.inputs.push_back(value);
    }
    return buffer;
  }

  /// Gives each index check a code that is its own within the kernel, and a message that names its node.
  std::vector<Stage> with_failures_renumbered(const Definition& definition, const Node& node) {
    std::vector<Stage> stages = definition.stages();
    const auto renumber = [earlier = call_.failures.size()](const Expr& expr) {
      if (!expr.is(tir::Op::CheckedIndex)) return expr;
      return tir::checked_index(expr.operand(0), expr.operand(1), static_cast<int>(expr->integer + earlier));
    };
    for (Stage& stage : stages) {
      if (stage.value) stage.value = tir::rewrite(stage.value, renumber);
      if (stage.condition) stage.condition = tir::rewrite(stage.condition, renumber);
      for (Expr& index : stage.indices) index = tir::rewrite(index, renumber);
    }
    for (const std::string& failure : definition.failures())
      call_.failures.push_back(blame(node.origins, failure));
    return stages;
  }

  /// The anchor's last stage keeps its loops, and comes to write what `map` would have made of its result.
  void extend_epilogue(const Stage& map, const Placement& placement) {
    const std::vector<tir::Access> reads = tir::accesses_of(map.value);
    const Buffer& source = std::ranges::find_if(reads, [&](const tir::Access& read) {
                             return at_hand_.contains(read.buffer);
                           })->buffer;
    epilogue_->output = map.output;
    epilogue_->indices = placement.apply(at_hand_.at(source).indices, source->shape, map.output->shape);
    epilogue_->value = tir::rewrite(value_at(map, epilogue_->indices), [&](const Expr& expr) {
      return expr.is(tir::Op::Load) && at_hand_.contains(expr.buffer()) ? at_hand_.at(expr.buffer()).value
                                                                        : expr;
    });
    at_hand_[map.output] = {epilogue_->indices, epilogue_->value};
  }

  /// The feeder's result stays a matrix of pixels by channels, so that a strip of it is a range of rows.
  void finish_feeder(std::vector<Stage>& readers) {
    Stage feeder = *std::exchange(epilogue_, std::nullopt);
    const Buffer image = feeder.output;
    Shape shape;
    feeder.indices.clear();
    for (const tir::Axis& axis : feeder.axes) {
      shape.push_back(axis.extent);
      feeder.indices.push_back(axis.var);
    }
    feeder.output = Buffer("expanded", image->dtype, shape);
    feeder.annotations[tir::hint::kStored] = "true";
    stages_.push_back(feeder);
    for (Stage& reader : readers) {
      reader.value = tir::rewrite(reader.value, [&](const Expr& expr) {
        if (!expr.is(tir::Op::Load) || expr.buffer() != image) return expr;
        return feeder.output(
            {0, tir::flatten_index(batch_of(expr.operands(), 1), image->shape), expr.operands().back()});
      });
    }
  }

  std::string name() const {
    constexpr size_t kMostWords = 4;
    std::vector<std::string> words{leader_.name()};
    for (const size_t index : group_.nodes) {
      const std::string word = operator_of(index).name();
      if (words.size() < kMostWords && !nodes_[index].as<Reshape>() && std::ranges::count(words, word) == 0) {
        words.push_back(word);
      }
    }
    std::string result;
    for (const std::string& word : words) result += (result.empty() ? "" : "_") + word;
    return result;
  }

  const std::vector<Node>& nodes_;
  const Group& group_;
  const Operator& leader_;
  bool is_fusable_ = false;
  Node node_;
  CallKernel call_;
  SizeNames sizes_;
  std::unordered_map<Value, Buffer> buffers_;
  std::vector<Buffer> inputs_;
  std::vector<Stage> stages_;
  std::optional<Stage> epilogue_;
  std::unordered_map<Buffer, Element> at_hand_;
};

}  // namespace

Node build_kernel(const Function& function, const Group& group, const Operator& leader) {
  return KernelBuilder(function, group, leader).build();
}

}  // namespace ingot::graph
