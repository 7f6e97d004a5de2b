#include "plan/regions/regions.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/ir/instructions.h"
#include "plan/regions/concat_in_place.h"
#include "plan/regions/kernel_builder.h"

namespace ingot::plan {
namespace {

// These keep compile time linear on any graph. Real models stay far below them.
constexpr size_t kMostNodes = 48;
constexpr size_t kMostOperands = 256;
constexpr size_t kLargestEpilogue = 1000;
/// Each one may multiply the size of the indices by their number.
constexpr int kMostReshapes = 4;

constexpr size_t kMostAnchors = 4;

/// A region in the making, by the positions of its nodes.
struct Group {
  std::vector<size_t> nodes;
  /// The last one is the leader.
  std::vector<size_t> anchors;
};

class RegionFinder {
 public:
  RegionFinder(const graph::Function& function, std::shared_ptr<const Target> target,
               const graph::ValueSet& constants)
      : nodes_(function.nodes),
        target_(std::move(target)),
        constants_(constants),
        group_of_(nodes_.size(), kNone) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      const bool stands_alone = node.op->is_instruction() || constants.contains(node.outputs[0]) ||
                                (target_ && !target_->gpu && joins_many_parts(node));
      definitions_.push_back(stands_alone ? Definition({}) : define(node));
      classes_.push_back(classify(definitions_.back()));
      for (const Value& input : node.inputs) users_[input].insert(i);
      for (const Value& output : node.outputs) producers_[output] = i;
    }
    for (const graph::Result& result : function.results) users_[result.value].insert(kNone);
  }

  std::vector<Region> run() && {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (classes_[i] == FusionClass::Map) continue;
      start_group(i);
      if (classes_[i] == FusionClass::Anchor && !definitions_[i].stages().back().reducer) grow_epilogue(i);
    }
    if (target_ && !target_->gpu) join_anchors();
    for (size_t i = nodes_.size(); i-- > 0;) {
      if (group_of_[i] == kNone) join_users(i);
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      // A reshape of what is in memory anyway costs nothing as a view.
      const bool is_view = nodes_[i].as<graph::Reshape>() && leader_of(i) != i &&
                           group_producing(nodes_[i].inputs[0]) != group_of_[i];
      if (!is_view) continue;
      std::erase(groups_[group_of_[i]].nodes, i);
      start_group(i);
    }
    std::erase_if(groups_, [](const Group& group) { return group.nodes.empty(); });
    std::ranges::sort(groups_, {}, [](const Group& group) { return std::ranges::max(group.nodes); });
    std::vector<Region> regions;
    for (const Group& group : groups_) regions.push_back(region_of(group));
    return regions;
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
    groups_.push_back({{node}, {node}});
  }

  size_t leader_of(size_t node) const { return groups_[group_of_[node]].anchors.back(); }

  size_t group_producing(const Value& value) const {
    const auto found = producers_.find(value);
    return found == producers_.end() ? kNone : group_of_[found->second];
  }

  void grow_epilogue(size_t anchor) {
    std::unordered_map<Value, AtHand> at_hand{{nodes_[anchor].outputs[0], {anchor, 1}}};
    std::set<size_t> waiting = users_[nodes_[anchor].outputs[0]];
    std::map<size_t, Placement> taken;
    int reshapes = 0;
    while (!waiting.empty() && taken.size() < kMostNodes) {
      const size_t next = waiting.extract(waiting.begin()).value();
      if (next == kNone || classes_[next] != FusionClass::Map || group_of_[next] != kNone) break;
      std::optional<Placement> placement = follow(next, at_hand);
      if (!placement || scatters(nodes_[next]) || (placement->is_reshape && ++reshapes > kMostReshapes))
        break;
      taken[next] = std::move(*placement);
      // The chain may end only where the latest value is the one value that is still needed.
      if (waiting.empty()) epilogues_[anchor] = taken;
      const std::set<size_t>& users = users_[nodes_[next].outputs[0]];
      waiting.insert(users.begin(), users.end());
    }
    for (const auto& [node, placement] : epilogues_[anchor]) {
      group_of_[node] = group_of_[anchor];
      groups_[group_of_[anchor]].nodes.push_back(node);
    }
  }

  /// Whether the node would send the lanes of a CPU's vectors to different cache lines, which costs far more
  /// than a kernel of its own does.
  bool scatters(const Node& node) const {
    constexpr int64_t kFewLines = 4;
    constexpr int64_t kFewElements = 4096;
    const auto* transpose = node.as<graph::Transpose>();
    if (transpose == nullptr || !target_ || target_->gpu) return false;
    const Shape& from = node.inputs[0].shape();
    return transpose->permutation.back() + 1 != from.size() && ample_estimate(from.back()) > kFewLines &&
           ample_estimate(node.outputs[0].shape().back()) > kFewLines &&
           estimate(simplify(product(from))) > kFewElements;
  }

  /// Adds a map's output to what is at hand, if it needs only one element of those values.
  std::optional<Placement> follow(size_t index, std::unordered_map<Value, AtHand>& at_hand) const {
    const Node& node = nodes_[index];
    std::optional<Placement> result;
    AtHand output{kNone, graph::size_of(definitions_[index].stages()[0].value)};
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

  /// Joins the group that gives a value to the one that alone reads it. The largest values have the most to
  /// gain, and so the first choice.
  void join_anchors() {
    std::multimap<int64_t, Value, std::greater<>> by_size;
    for (const Group& group : groups_) {
      const size_t last = std::ranges::max(group.nodes);
      if (classes_[group.anchors.back()] != FusionClass::Anchor || !is_product(group)) continue;
      const Value& result = nodes_[last].outputs[0];
      by_size.emplace(estimate(simplify(product(result.shape()))), result);
    }
    for (const auto& [elements, value] : by_size) {
      const std::set<size_t>& users = users_[value];
      const size_t target = users.empty() || users.contains(kNone) ? kNone : group_of_[*users.begin()];
      if (target == kNone ||
          !std::ranges::all_of(users, [&](size_t user) { return group_of_[user] == target; }))
        continue;
      Group& producer = groups_[group_producing(value)];
      Group& reader = groups_[target];
      // This spares most pairs the building of a kernel.
      const bool may_pay = classes_[*users.begin()] == FusionClass::Map
                               ? is_product(reader)
                               : elements > target_->level2_bytes / bytes_of(value.dtype());
      if (!may_pay || has_choices(producer) || has_choices(reader) ||
          classes_[reader.anchors.back()] != FusionClass::Anchor ||
          producer.anchors.size() + reader.anchors.size() > kMostAnchors)
        continue;

      Group both = producer;
      both.nodes.insert(both.nodes.end(), reader.nodes.begin(), reader.nodes.end());
      both.anchors.insert(both.anchors.end(), reader.anchors.begin(), reader.anchors.end());
      if (!shares_tiles(region_of(both))) continue;
      for (const size_t taken : std::exchange(producer.nodes, {})) group_of_[taken] = target;
      reader = std::move(both);
    }
  }

  bool is_product(const Group& group) const {
    const std::vector<Stage>& stages = definitions_[group.anchors.back()].stages();
    return stages.size() == 2 && as_contraction(to_block(stages.front()));
  }

  /// Whether it gets a version for each of several precisions. Those of several anchors would multiply.
  bool has_choices(const Group& group) const {
    const Node& leader = nodes_[group.anchors.back()];
    return leader.leeway && leader.leeway->options.size() > 1;
  }

  Region region_of(Group group) const {
    Region region{.target = target_};
    for (const size_t node : group.nodes) {
      for (const Value& input : nodes_[node].inputs) {
        if (input->data || constants_.contains(input)) region.constants.insert(input);
      }
    }
    for (const size_t anchor : group.anchors) {
      Chain& chain = region.chains.emplace_back(Chain{nodes_[anchor]});
      std::erase(group.nodes, anchor);
      if (!epilogues_.contains(anchor)) continue;
      for (const auto& [node, placement] : epilogues_.at(anchor)) {
        chain.epilogue.emplace_back(nodes_[node], placement);
        std::erase(group.nodes, node);
      }
    }
    std::ranges::sort(group.nodes);
    for (const size_t node : group.nodes) region.prologue.push_back(nodes_[node]);
    return region;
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
    if (classes_[group.anchors.back()] == FusionClass::Opaque ||
        nodes_[group.anchors.back()].as<graph::Reshape>() || group.nodes.size() >= kMostNodes ||
        count_operands(group) >= kMostOperands) {
      return start_group(node);
    }
    group_of_[node] = target;
    group.nodes.push_back(node);
  }

  const std::vector<Node>& nodes_;
  std::shared_ptr<const Target> target_;
  const graph::ValueSet& constants_;
  std::vector<Definition> definitions_;
  std::vector<FusionClass> classes_;
  /// kNone stands for the function's results.
  std::unordered_map<Value, std::set<size_t>> users_;
  std::unordered_map<Value, size_t> producers_;
  std::vector<size_t> group_of_;
  std::vector<Group> groups_;
  /// By anchor.
  std::unordered_map<size_t, std::map<size_t, Placement>> epilogues_;
};

}  // namespace

std::vector<Region> find_regions(const graph::Function& function, const std::shared_ptr<const Target>& target,
                                 const graph::ValueSet& constants) {
  return RegionFinder(function, target, constants).run();
}

graph::ValueSet find_stored_values(const graph::Function& function) {
  graph::ValueSet stored;
  for (const Region& region : find_regions(function, nullptr, {}))
    stored.insert(region.outputs().begin(), region.outputs().end());
  return stored;
}

}  // namespace ingot::plan
