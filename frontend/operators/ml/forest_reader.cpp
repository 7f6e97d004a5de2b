#include "frontend/operators/ml/forest_reader.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace ingot::frontend {
namespace {

using graph::Forest;
using Link = Forest::Link;

/// Small enough for the sums and products of positions to fit their types.
constexpr int64_t kMostEntries = 1 << 28;
constexpr int64_t kMostTargets = 1 << 20;

/// In the order of TreeEnsemble's codes.
enum class Mode : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };

Mode mode_named(std::string_view name) {
  static constexpr std::pair<std::string_view, Mode> kModes[] = {
      {"LEAF", Mode::Leaf},          {"BRANCH_LEQ", Mode::AtMost}, {"BRANCH_LT", Mode::Below},
      {"BRANCH_GTE", Mode::AtLeast}, {"BRANCH_GT", Mode::Above},   {"BRANCH_EQ", Mode::Equal},
      {"BRANCH_NEQ", Mode::Unequal}};
  for (const auto& [known, mode] : kModes) {
    if (name == known) return mode;
  }
  throw Error(R"("nodes_modes" holds "{}", which is not a mode)", name);
}

std::vector<double> tensor_numbers(const Call& call, std::string_view name) {
  if (!call.has(name)) return {};
  const Tensor tensor = call.tensor(name);
  if (!is_float(tensor.dtype()) && !is_integer(tensor.dtype()))
    throw Error(R"("{}" must hold numbers, not {})", name, name_of(tensor.dtype()));
  std::vector<double> values(tensor.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = tensor.number_at(i);
  return values;
}

/// Lists that have one entry for each node, or for each vote. The first sets the length.
class ParallelLists {
 public:
  explicit ParallelLists(const Call& call) : call_(call) {}

  template <typename Item>
  std::vector<Item> checked(const std::string& name, std::vector<Item> items) {
    if (std::ssize(items) > kMostEntries)
      throw Error(R"("{}" has {} entries, but can have at most {})", name, items.size(), kMostEntries);
    if (first_.empty()) std::tie(first_, length_) = std::pair(name, items.size());
    if (items.size() != length_)
      throw Error(R"("{}" has {} entries, but "{}" has {})", name, items.size(), first_, length_);
    return items;
  }

  std::vector<int64_t> integers(const std::string& name) { return checked(name, call_.integers(name)); }

  std::vector<int64_t> missing_flags() {
    const std::string name = "nodes_missing_value_tracks_true";
    std::vector<int64_t> flags = call_.integers(name);
    return flags.empty() ? std::vector<int64_t>(length_) : checked(name, std::move(flags));
  }

 private:
  const Call& call_;
  std::string first_;
  size_t length_ = 0;
};

int32_t position_in(std::string_view list, int64_t position, int64_t count, std::string_view things) {
  if (position < 0 || position >= count)
    throw Error(R"("{}" holds {}, which is out of range for {} {})", list, position, count, things);
  return static_cast<int32_t>(position);
}

/// The greatest number of the dtype that does not exceed `limit`.
double at_most(double limit, DType dtype) {
  if (dtype == DType::F64 || !std::isfinite(limit)) return limit;
  const auto nearest = static_cast<float>(std::clamp<double>(limit, -FLT_MAX, FLT_MAX));
  return nearest > limit ? std::nextafter(nearest, -INFINITY) : nearest;
}

/// One split as ONNX states it.
struct Branch {
  Mode mode;
  int64_t feature;
  /// Its threshold, or the members of its set.
  std::span<const double> values;
  Link if_true;
  Link if_false;
  bool missing_is_true;
};

void add_split(Forest& forest, const Branch& branch, DType dtype) {
  if (branch.feature < 0 || branch.feature > INT32_MAX)
    throw Error(R"("nodes_featureids" holds {}, which is out of range)", branch.feature);
  const Mode mode = branch.mode;
  Forest::Split split{.threshold = NAN,
                      .feature = static_cast<int32_t>(branch.feature),
                      .first_member = static_cast<int32_t>(forest.members.size()),
                      .yes = branch.if_true,
                      .no = branch.if_false,
                      .missing_is_yes = branch.missing_is_true || mode == Mode::Unequal};
  bool is_negated = mode == Mode::Unequal;
  if (mode == Mode::Equal || mode == Mode::Unequal || mode == Mode::Member) {
    std::ranges::copy_if(branch.values, std::back_inserter(forest.members),
                         [&](double member) { return at_most(member, dtype) == member; });
    split.member_count = static_cast<int32_t>(forest.members.size()) - split.first_member;
  } else if (const double limit = branch.values[0]; !std::isnan(limit)) {
    is_negated = mode == Mode::AtLeast || mode == Mode::Above;
    // Nothing is below minus infinity, so that split is left as an empty set.
    if (mode == Mode::AtMost || mode == Mode::Above) {
      split.threshold = at_most(limit, dtype);
    } else if (limit != -HUGE_VAL) {
      split.threshold = at_most(std::nextafter(limit, -HUGE_VAL), dtype);
    }
  }
  if (is_negated) {
    std::swap(split.yes, split.no);
    split.missing_is_yes = !split.missing_is_yes;
  }
  forest.splits.push_back(split);
}

/// Puts each split after its children and each tree's splits together, and drops those that no tree reaches.
/// A tree can be too deep for recursion.
void sort_splits(Forest& forest, const std::function<std::string(Link)>& describe) {
  constexpr Link kUnseen = -1;
  constexpr Link kOnPath = -2;
  std::vector<Link> places(forest.splits.size(), kUnseen);
  std::vector<Forest::Split> sorted;
  sorted.reserve(forest.splits.size());
  std::vector<Link> path;
  const auto place_of = [&](Link link) { return Forest::is_leaf(link) ? link : places[link]; };
  const auto enter = [&](Link link) {
    if (Forest::is_leaf(link) || places[link] >= 0) return false;
    if (places[link] == kOnPath)
      throw Error("the trees have a cycle: {} leads back to itself", describe(link));
    places[link] = kOnPath;
    path.push_back(link);
    return true;
  };
  const auto place_below = [&](Link top) {
    for (enter(top); !path.empty();) {
      Forest::Split split = forest.splits[path.back()];
      if (enter(split.yes) || enter(split.no)) continue;
      split.yes = place_of(split.yes);
      split.no = place_of(split.no);
      places[path.back()] = static_cast<Link>(sorted.size());
      sorted.push_back(split);
      path.pop_back();
    }
    return place_of(top);
  };
  for (Link& root : forest.roots) root = place_below(root);
  const size_t reached = sorted.size();
  // The others may be out of reach only because a cycle hides their root.
  for (Link split = 0; split < std::ssize(places); ++split) place_below(split);
  sorted.resize(reached);
  forest.splits = std::move(sorted);
}

Forest empty_forest(int64_t targets, size_t nodes) {
  if (targets > kMostTargets)
    throw Error("it has {} targets, but can have at most {}", targets, kMostTargets);
  if (nodes == 0) throw Error("it has no trees");
  return {.targets = targets};
}

/// Finds nodes by the id of their tree and their own.
class NodeIds {
 public:
  NodeIds(const std::vector<int64_t>& trees, const std::vector<int64_t>& nodes) {
    entries_.reserve(trees.size());
    for (size_t i = 0; i < trees.size(); ++i) entries_.push_back({{trees[i], nodes[i]}, i});
    if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::first);
    if (twice != entries_.end())
      throw Error("tree {} has two nodes with the id {}", twice->first.first, twice->first.second);
  }

  size_t find(std::string_view list, int64_t tree, int64_t node) {
    const Id id(tree, node);
    // Exporters number a tree's nodes without gaps, so the last one found tells where the next lies.
    size_t at = last_ + static_cast<size_t>(node) - static_cast<size_t>(entries_[last_].first.second);
    if (at >= entries_.size() || entries_[at].first != id)
      at = std::ranges::lower_bound(entries_, id, {}, &Entry::first) - entries_.begin();
    if (at == entries_.size() || entries_[at].first != id)
      throw Error(R"("{}" names node {} of tree {}, which does not exist)", list, node, tree);
    last_ = at;
    return entries_[at].second;
  }

 private:
  using Id = std::pair<int64_t, int64_t>;
  using Entry = std::pair<Id, size_t>;

  std::vector<Entry> entries_;
  size_t last_ = 0;
};

/// The root of a tree is its first node that has no parent.
std::vector<Link> find_roots(const std::vector<int64_t>& trees, const std::vector<Link>& links,
                             const std::vector<bool>& has_parent) {
  std::unordered_map<int64_t, size_t> places;
  std::vector<size_t> firsts;
  for (size_t i = 0; i < trees.size(); ++i) {
    const auto [place, is_new] = places.try_emplace(trees[i], firsts.size());
    if (is_new) firsts.push_back(i);
    if (size_t& first = firsts[place->second]; has_parent[first] && !has_parent[i]) first = i;
  }
  std::vector<Link> roots;
  for (const size_t first : firsts) {
    if (has_parent[first])
      throw Error("the trees have a cycle: every node of tree {} has a parent", trees[first]);
    roots.push_back(links[first]);
  }
  return roots;
}

/// Old exporters also gave votes to splits, which mean nothing.
void read_votes(const Call& call, const std::string& prefix, NodeIds& ids, const std::vector<Link>& links,
                Forest& forest) {
  ParallelLists lists(call);
  const std::string nodes_name = prefix + "_nodeids";
  const std::string targets_name = prefix + "_ids";
  const std::vector<int64_t> trees = lists.integers(prefix + "_treeids");
  const std::vector<int64_t> nodes = lists.integers(nodes_name);
  const std::vector<int64_t> targets = lists.integers(targets_name);
  const std::vector<double> weights =
      lists.checked(prefix + "_weights", numbers_or_tensor(call, prefix + "_weights"));

  std::vector<Link> voters;
  forest.first_votes.assign(std::ranges::count_if(links, Forest::is_leaf) + 1, 0);
  for (size_t i = 0; i < trees.size(); ++i) {
    voters.push_back(links[ids.find(nodes_name, trees[i], nodes[i])]);
    if (Forest::is_leaf(voters[i])) ++forest.first_votes[~voters[i] + 1];
  }
  std::partial_sum(forest.first_votes.begin(), forest.first_votes.end(), forest.first_votes.begin());
  forest.votes.resize(forest.first_votes.back());
  std::vector<int32_t> next = forest.first_votes;
  for (size_t i = 0; i < trees.size(); ++i) {
    const int32_t target =
        position_in(targets_name, targets[i], forest.targets, prefix == "class" ? "classes" : "targets");
    if (Forest::is_leaf(voters[i])) forest.votes[next[~voters[i]]++] = {target, weights[i]};
  }
}

}  // namespace

std::vector<double> numbers_or_tensor(const Call& call, const std::string& name) {
  std::vector<double> listed = call.numbers(name);
  std::vector<double> precise = tensor_numbers(call, name + "_as_tensor");
  if (!listed.empty() && !precise.empty()) throw Error(R"(it has both "{0}" and "{0}_as_tensor")", name);
  return listed.empty() ? std::move(precise) : std::move(listed);
}

Forest read_forest_by_ids(const Call& call, DType dtype, const std::string& prefix, int64_t targets) {
  call.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  ParallelLists lists(call);
  const std::vector<int64_t> trees = lists.integers("nodes_treeids");
  const std::vector<int64_t> nodes = lists.integers("nodes_nodeids");
  const std::vector<int64_t> features = lists.integers("nodes_featureids");
  const std::vector<int64_t> if_true = lists.integers("nodes_truenodeids");
  const std::vector<int64_t> if_false = lists.integers("nodes_falsenodeids");
  const std::vector<int64_t> missing = lists.missing_flags();
  const std::vector<double> values = lists.checked("nodes_values", numbers_or_tensor(call, "nodes_values"));
  Forest forest = empty_forest(targets, trees.size());

  std::vector<Mode> modes;
  std::vector<Link> links;
  Link splits = 0;
  Link leaves = 0;
  for (const std::string& name : lists.checked("nodes_modes", call.texts("nodes_modes"))) {
    modes.push_back(mode_named(name));
    links.push_back(modes.back() == Mode::Leaf ? ~leaves++ : splits++);
  }
  NodeIds ids(trees, nodes);
  std::vector<bool> has_parent(trees.size());
  for (size_t i = 0; i < trees.size(); ++i) {
    if (modes[i] == Mode::Leaf) continue;
    const size_t yes = ids.find("nodes_truenodeids", trees[i], if_true[i]);
    const size_t no = ids.find("nodes_falsenodeids", trees[i], if_false[i]);
    has_parent[yes] = has_parent[no] = true;
    add_split(forest, {modes[i], features[i], {&values[i], 1}, links[yes], links[no], missing[i] != 0},
              dtype);
  }
  forest.roots = find_roots(trees, links, has_parent);
  sort_splits(forest, [&](Link split) {
    const size_t i = std::ranges::find(links, split) - links.begin();
    return fmt::format("node {} of tree {}", nodes[i], trees[i]);
  });
  read_votes(call, prefix, ids, links, forest);
  return forest;
}

Forest read_forest_by_positions(const Call& call, DType dtype, int64_t targets) {
  call.ignore({"nodes_hitrates"});
  const std::vector<int64_t> roots = ParallelLists(call).integers("tree_roots");
  Forest forest = empty_forest(targets, roots.size());

  ParallelLists leaf_lists(call);
  const std::vector<int64_t> leaf_targets = leaf_lists.integers("leaf_targetids");
  const std::vector<double> weights =
      leaf_lists.checked("leaf_weights", tensor_numbers(call, "leaf_weights"));
  for (size_t i = 0; i < weights.size(); ++i) {
    forest.votes.push_back({position_in("leaf_targetids", leaf_targets[i], targets, "targets"), weights[i]});
    forest.first_votes.push_back(static_cast<int32_t>(i + 1));
  }

  ParallelLists lists(call);
  const std::vector<int64_t> features = lists.integers("nodes_featureids");
  const auto read_links = [&](const std::string& name, const std::string& flags_name) {
    const std::vector<int64_t> positions = lists.integers(name);
    const std::vector<int64_t> is_leaf = lists.integers(flags_name);
    std::vector<Link> links;
    for (size_t i = 0; i < positions.size(); ++i) {
      links.push_back(is_leaf[i] != 0 ? ~position_in(name, positions[i], std::ssize(weights), "leaves")
                                      : position_in(name, positions[i], std::ssize(features), "nodes"));
    }
    return links;
  };
  const std::vector<Link> if_true = read_links("nodes_truenodeids", "nodes_trueleafs");
  const std::vector<Link> if_false = read_links("nodes_falsenodeids", "nodes_falseleafs");
  const std::vector<int64_t> missing = lists.missing_flags();
  const std::vector<double> codes = lists.checked("nodes_modes", tensor_numbers(call, "nodes_modes"));
  const std::vector<double> thresholds = lists.checked("nodes_splits", tensor_numbers(call, "nodes_splits"));
  const std::vector<double> members =
      ParallelLists(call).checked("membership_values", tensor_numbers(call, "membership_values"));

  std::span<const double> unread = members;
  for (size_t i = 0; i < features.size(); ++i) {
    if (!(codes[i] >= 0 && codes[i] <= static_cast<double>(Mode::Member)))
      throw Error(R"("nodes_modes" holds {}, which is not a mode)", codes[i]);
    const auto mode = static_cast<Mode>(static_cast<int>(codes[i]));
    std::span<const double> values(&thresholds[i], 1);
    if (mode == Mode::Member) {
      if (unread.empty()) throw Error(R"("membership_values" has no set left for node {})", i);
      // A NaN ends each set, but may be left out after the last.
      values = {unread.begin(), std::ranges::find_if(unread, [](double x) { return std::isnan(x); })};
      unread = unread.subspan(std::min(values.size() + 1, unread.size()));
    }
    add_split(forest, {mode, features[i], values, if_true[i], if_false[i], missing[i] != 0}, dtype);
  }
  for (const int64_t root : roots)
    forest.roots.push_back(position_in("tree_roots", root, std::ssize(features), "nodes"));
  sort_splits(forest, [](Link split) { return fmt::format("node {}", split); });
  return forest;
}

}  // namespace ingot::frontend
