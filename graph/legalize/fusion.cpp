#include "graph/legalize/fusion.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/ir/program.h"
#include "graph/ops/movement.h"
#include "tir/ir/hints.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

// These keep compile time linear on any graph. Real models stay far below them.
constexpr size_t kMostNodes = 48;
constexpr size_t kMostOperands = 256;
constexpr size_t kLargestEpilogue = 1000;
/// Each one may multiply the size of the indices by their number.
constexpr int kMostReshapes = 4;

class GroupFinder {
 public:
  explicit GroupFinder(const Function& function) : nodes_(function.nodes), group_of_(nodes_.size(), kNone) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      definitions_.push_back(node.op->is_instruction() ? Definition({}) : define(node));
      classes_.push_back(classify(definitions_.back()));
      for (const Value& input : node.inputs) users_[input].insert(i);
      for (const Value& output : node.outputs) producers_[output] = i;
    }
    for (const Result& result : function.results) users_[result.value].insert(kNone);
  }

  std::vector<Group> run() && {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (classes_[i] == FusionClass::Map) continue;
      start_group(i);
      if (classes_[i] == FusionClass::Anchor && !definitions_[i].stages().back().reducer) grow_epilogue(i);
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (role_of(i) == "depthwise") take_feeder(i);
    }
    for (size_t i = nodes_.size(); i-- > 0;) {
      if (group_of_[i] == kNone) join_users(i);
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      // A reshape of what is in memory anyway costs nothing as a view.
      const bool is_view = nodes_[i].as<Reshape>() && groups_[group_of_[i]].leader != i &&
                           group_producing(nodes_[i].inputs[0]) != group_of_[i];
      if (!is_view) continue;
      std::erase(groups_[group_of_[i]].nodes, i);
      start_group(i);
    }
    std::erase_if(groups_, [](const Group& group) { return group.nodes.empty(); });
    for (Group& group : groups_) std::ranges::sort(group.nodes);
    std::ranges::sort(groups_, {}, [](const Group& group) { return group.nodes.back(); });
    return std::move(groups_);
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  /// A value that an epilogue has at hand, one element at a time.
  struct AtHand {
    /// The latest node that moved elements. Values that agree on it are at hand at the same indices.
    size_t layout;
    size_t expression_size;
  };

  void start_group(size_t node) {
    group_of_[node] = groups_.size();
    groups_.push_back({{node}, node});
  }

  size_t group_producing(const Value& value) const {
    const auto found = producers_.find(value);
    return found == producers_.end() ? kNone : group_of_[found->second];
  }

  void grow_epilogue(size_t anchor) {
    std::unordered_map<Value, AtHand> at_hand{{nodes_[anchor].outputs[0], {anchor, 1}}};
    std::set<size_t> waiting = users_[nodes_[anchor].outputs[0]];
    std::map<size_t, Placement> taken;
    Group& group = groups_[group_of_[anchor]];
    int reshapes = 0;
    while (!waiting.empty() && taken.size() < kMostNodes) {
      const size_t next = waiting.extract(waiting.begin()).value();
      if (next == kNone || classes_[next] != FusionClass::Map || group_of_[next] != kNone) break;
      std::optional<Placement> placement = follow(next, at_hand);
      if (!placement || (placement->is_reshape && ++reshapes > kMostReshapes)) break;
      taken[next] = std::move(*placement);
      // The chain may end only where the latest value is the one value that is still needed.
      if (waiting.empty()) group.epilogue = taken;
      const std::set<size_t>& users = users_[nodes_[next].outputs[0]];
      waiting.insert(users.begin(), users.end());
    }
    for (const auto& [node, placement] : group.epilogue) {
      group_of_[node] = group_of_[anchor];
      group.nodes.push_back(node);
    }
  }

  /// Adds a map's output to what is at hand, if it needs only one element of those values.
  std::optional<Placement> follow(size_t index, std::unordered_map<Value, AtHand>& at_hand) const {
    const Node& node = nodes_[index];
    std::optional<Placement> result;
    AtHand output{kNone, size_of(definitions_[index].stages()[0].value)};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto input = at_hand.find(node.inputs[i]);
      if (input == at_hand.end()) continue;
      const std::optional<Placement> placement = placement_of(node, definitions_[index], i);
      if (!placement) return std::nullopt;
      const size_t layout = placement->is_identity ? input->second.layout : index;
      if (result && (!placement->is_identity || layout != output.layout)) return std::nullopt;
      output = {layout, output.expression_size + placement->reads * input->second.expression_size};
      result = placement;
    }
    if (output.expression_size > kLargestEpilogue) return std::nullopt;
    at_hand[node.outputs[0]] = output;
    return result;
  }

  std::string role_of(size_t node) const {
    if (classes_[node] != FusionClass::Anchor) return "";
    const tir::Annotations& hints = definitions_[node].stages().back().annotations;
    return hints.contains(tir::hint::kRole) ? hints.at(tir::hint::kRole) : "";
  }

  void take_feeder(size_t anchor) {
    const Value& input = nodes_[anchor].inputs[0];
    if (group_producing(input) == kNone || users_[input].size() != 1) return;
    Group& feeder = groups_[group_producing(input)];
    // Strips overlap. Computing an exponential twice costs more than the trip through memory saves.
    const auto is_light = [&](const auto& step) {
      bool has_function = false;
      tir::visit(definitions_[step.first].stages()[0].value,
                 [&](const Expr& expr) { has_function |= expr.op() >= tir::Op::Exp; });
      return step.second.is_identity && !has_function;
    };
    if (role_of(feeder.leader) != "expansion" || !std::ranges::all_of(feeder.epilogue, is_light)) return;
    Group& group = groups_[group_of_[anchor]];
    group.feeder = feeder.leader;
    group.epilogue.merge(feeder.epilogue);
    for (const size_t node : std::exchange(feeder.nodes, {})) {
      group_of_[node] = group_of_[anchor];
      group.nodes.push_back(node);
    }
  }

  size_t count_operands(const Group& group) const {
    size_t count = 0;
    for (const size_t node : group.nodes) count += nodes_[node].inputs.size();
    return count;
  }

  void join_users(size_t node) {
    const std::set<size_t>& users = users_[nodes_[node].outputs[0]];
    const size_t target = users.empty() || users.contains(kNone) ? kNone : group_of_[*users.begin()];
    if (target == kNone ||
        !std::ranges::all_of(users, [&](size_t user) { return group_of_[user] == target; })) {
      return start_group(node);
    }
    Group& group = groups_[target];
    if (classes_[group.leader] == FusionClass::Opaque || nodes_[group.leader].as<Reshape>() ||
        group.nodes.size() >= kMostNodes || count_operands(group) >= kMostOperands) {
      return start_group(node);
    }
    group_of_[node] = target;
    group.nodes.push_back(node);
  }

  const std::vector<Node>& nodes_;
  std::vector<Definition> definitions_;
  std::vector<FusionClass> classes_;
  /// kNone stands for the function's results.
  std::unordered_map<Value, std::set<size_t>> users_;
  std::unordered_map<Value, size_t> producers_;
  std::vector<size_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> find_groups(const Function& function) { return GroupFinder(function).run(); }

}  // namespace ingot::graph
