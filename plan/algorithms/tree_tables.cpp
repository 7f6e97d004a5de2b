#include "plan/algorithms/tree_tables.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>

#include "graph/ir/program.h"

namespace ingot::plan {

using namespace graph;

namespace {

using Link = Forest::Link;
using Leaves = TreeTables::Leaves;

constexpr int kValuesInColumn = TreeTables::kCategoryBits - 1;

int64_t round_up(int64_t count, int64_t multiple) { return (count + multiple - 1) / multiple * multiple; }

uint64_t bits_of(double number, DType dtype) {
  return dtype == DType::F64 ? std::bit_cast<uint64_t>(number)
                             : std::bit_cast<uint32_t>(static_cast<float>(number));
}

/// What `ordered_key` computes.
uint64_t key_of(double number, DType dtype) {
  const uint64_t middle = bits_of(-0.0, dtype);
  const uint64_t magnitude = bits_of(std::abs(number), dtype);
  return std::signbit(number) ? middle - magnitude : middle + magnitude;
}

/// One step. Its links are to other tests, which come before it, or to the forest's leaves.
struct Test {
  uint64_t threshold = 0;
  /// Only a test of a category column has one. Its `column` counts from the first of those.
  std::optional<uint32_t> mask;
  int32_t column = 0;
  Link low = 0;
  Link high = 0;
};

/// Turns splits into tests, and gives the tables the columns that those read.
class TestMaker {
 public:
  TestMaker(const Forest& forest, DType dtype, int64_t lanes, TreeTables& tables)
      : forest_(forest), dtype_(dtype), tables_(tables), is_absorbed_(forest.splits.size()) {
    add_ordered_columns(lanes);
    if (!forest.members.empty()) find_chains();
    for (size_t i = 0; i < forest.splits.size(); ++i) {
      const Forest::Split& split = forest.splits[i];
      if (!is_absorbed_[i]) is_set(split) ? add_set(split) : add_threshold(split);
      entries_.push_back(static_cast<Link>(tests.size()) - 1);
    }
    for (const Link root : forest.roots) roots.push_back(entry_of(root));
  }

  std::vector<Test> tests;
  std::vector<Link> roots;

 private:
  struct Bit {
    int32_t column = 0;
    int position = 0;
  };
  struct Vocabulary {
    std::unordered_map<double, Bit> bits;
    std::optional<Bit> next;
  };

  static bool is_set(const Forest::Split& split) { return std::isnan(split.threshold); }
  Link entry_of(Link link) const { return Forest::is_leaf(link) ? link : entries_[link]; }

  /// The older operators have no sets, so exporters spell one as a chain of equalities that share a child.
  void find_chains() {
    std::vector<int32_t> parents(forest_.splits.size());
    const auto count = [&](Link link) {
      if (!Forest::is_leaf(link)) ++parents[link];
    };
    std::ranges::for_each(forest_.roots, count);
    for (const Forest::Split& split : forest_.splits)
      std::ranges::for_each(std::array{split.yes, split.no}, count);
    for (const Forest::Split& split : forest_.splits) {
      if (!is_set(split) || Forest::is_leaf(split.no) || parents[split.no] != 1) continue;
      const Forest::Split& next = forest_.splits[split.no];
      is_absorbed_[split.no] = is_set(next) && next.feature == split.feature && next.yes == split.yes;
    }
  }

  /// No group reaches past the last feature that the forest reads, since a row may end there.
  void add_ordered_columns(int64_t lanes) {
    int64_t width = 1;
    for (const Forest::Split& split : forest_.splits) {
      width = std::max(width, int64_t{split.feature} + 1);
      if (!is_set(split)) ordered_columns_[split.missing_is_yes][split.feature] = 0;
    }
    const auto group = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(lanes, width))));
    tables_.group_columns = group;
    std::vector<int32_t>& features = tables_.ordered_features;
    features = tables_.missing_is_above = std::vector<int32_t>(group);
    for (const bool missing_is_yes : {false, true}) {
      int64_t end = 0;
      for (auto& [feature, column] : ordered_columns_[missing_is_yes]) {
        if (feature >= end) {
          end = std::min(feature + group, width);
          for (int64_t next = end - group; next < end; ++next) features.push_back(static_cast<int32_t>(next));
          tables_.missing_is_above.resize(features.size(), missing_is_yes ? 0 : 1);
        }
        column = static_cast<int32_t>(std::ssize(features) - (end - feature));
      }
    }
  }

  void add_threshold(const Forest::Split& split) {
    tests.push_back({.threshold = key_of(split.threshold, dtype_),
                     .column = ordered_columns_[split.missing_is_yes].at(split.feature),
                     .low = entry_of(split.yes),
                     .high = entry_of(split.no)});
  }

  /// Adds a test for each column that holds some of the members.
  void add_set(const Forest::Split& first) {
    std::map<int32_t, uint32_t> masks;
    bool missing_is_yes = false;
    const Forest::Split* split = &first;
    for (;; split = &forest_.splits[split->no]) {
      for (const double member : forest_.members_of(*split)) {
        const Bit bit = bit_of(first.feature, member);
        masks[bit.column] |= uint32_t{1} << bit.position;
      }
      missing_is_yes |= split->missing_is_yes;
      if (Forest::is_leaf(split->no) || !is_absorbed_[split->no]) break;
    }
    // An empty set still needs some column of its feature, for the bit of NaN.
    if (masks.empty()) masks[bit_of(first.feature, 0).column] = 0;
    if (missing_is_yes) masks.begin()->second |= uint32_t{1} << kValuesInColumn;
    Link otherwise = entry_of(split->no);
    for (const auto& [column, mask] : masks) {
      tests.push_back({.mask = mask, .column = column, .low = otherwise, .high = entry_of(first.yes)});
      otherwise = static_cast<Link>(tests.size()) - 1;
    }
  }

  Bit bit_of(int32_t feature, double value) {
    auto& [bits, next] = vocabularies_[feature];
    if (const auto found = bits.find(value); found != bits.end()) return found->second;
    if (!next || next->position == kValuesInColumn) {
      next = {.column = static_cast<int32_t>(tables_.category_features.size())};
      tables_.category_features.push_back(feature);
      tables_.categories.resize(tables_.categories.size() + TreeTables::kCategoryBits, NAN);
    }
    tables_.categories[int64_t{next->column} * TreeTables::kCategoryBits + next->position] = value;
    return bits[value] = {next->column, next->position++};
  }

  const Forest& forest_;
  DType dtype_;
  TreeTables& tables_;
  std::vector<bool> is_absorbed_;
  /// The test at which each split begins.
  std::vector<Link> entries_;
  /// By what NaN says, and then by feature.
  std::array<std::map<int32_t, int32_t>, 2> ordered_columns_;
  std::unordered_map<int32_t, Vocabulary> vocabularies_;
};

/// All walks take as many steps as an average leaf needs. Going on only with the unfinished ones has a cost
/// of its own, so they take the rest too if that is little more.
void plan_steps(const TestMaker& made, TreeTables& tables) {
  struct Outline {
    int32_t depth = 0;
    float leaves = 1;
    float mean_depth = 0;
  };
  constexpr float kMostLeaves = 1e18F;  // With shared nodes the count can double at each level.
  constexpr float kLargestImbalance = 4;
  constexpr int32_t kCheapSteps = 3;
  std::vector<Outline> outlines;
  const auto outline_of = [&](Link link) { return Forest::is_leaf(link) ? Outline() : outlines[link]; };
  for (const Test& test : made.tests) {
    const Outline low = outline_of(test.low);
    const Outline high = outline_of(test.high);
    const float leaves = low.leaves + high.leaves;
    outlines.push_back({std::max(low.depth, high.depth) + 1, std::min(leaves, kMostLeaves),
                        (low.leaves * low.mean_depth + high.leaves * high.mean_depth) / leaves + 1});
  }
  for (const Link root : made.roots) {
    const auto [depth, leaves, mean_depth] = outline_of(root);
    auto steps = static_cast<int32_t>(std::ceil(std::min(mean_depth, std::log2(leaves) + kLargestImbalance)));
    if (depth - steps <= kCheapSteps) steps = depth;
    if (tables.steps.size() % TreeTables::kLanes == 0) tables.group_steps.push_back(0);
    tables.group_steps.back() = std::max(tables.group_steps.back(), steps);
    tables.steps.push_back(steps);
    tables.rounds.push_back((depth - steps + TreeTables::kStepsInRound - 1) / TreeTables::kStepsInRound);
  }
}

/// The target of each tree, if all its leaves have one vote, for the same.
std::optional<std::vector<int32_t>> single_targets(const Forest& forest) {
  constexpr int32_t kSeveral = -1;
  std::vector<int32_t> targets = forest.summarize<int32_t>(
      [](std::span<const Forest::Vote> votes) { return votes.size() == 1 ? votes[0].target : kSeveral; },
      [](int32_t yes, int32_t no) { return yes == no ? yes : kSeveral; });
  if (std::ranges::count(targets, kSeveral) != 0) return std::nullopt;
  return targets;
}

/// Nothing if the rows would be mostly padding, or if a leaf has two votes for one target.
std::optional<std::vector<double>> leaf_rows(const Forest& forest, int64_t width) {
  constexpr int64_t kMostCellsForVote = 8;
  const int64_t cells = static_cast<int64_t>(forest.leaf_count()) * width;
  if (cells > std::min<int64_t>(kMostCellsForVote * std::ssize(forest.votes), INT32_MAX)) return std::nullopt;
  std::vector<double> rows(cells, identity_of(forest.reducer, DType::F64)->number);
  std::vector<bool> is_taken(cells);
  for (size_t leaf = 0; leaf < forest.leaf_count(); ++leaf) {
    for (const Forest::Vote& vote : forest.votes_of(leaf)) {
      const size_t cell = leaf * width + vote.target;
      if (is_taken[cell]) return std::nullopt;
      is_taken[cell] = true;
      rows[cell] = vote.weight;
    }
  }
  return rows;
}

void choose_leaves(const Forest& forest, int64_t lanes, TreeTables& tables) {
  const auto least_vector = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(forest.targets)));
  const int64_t padded = round_up(forest.targets, std::min(least_vector, lanes));
  tables.width = forest.targets;
  if (auto targets = single_targets(forest)) {
    tables.leaves = Leaves::Weight;
    tables.tree_targets = std::move(*targets);
  } else if (auto rows = leaf_rows(forest, padded)) {
    tables.leaves = Leaves::Row;
    tables.leaf_rows = std::move(*rows);
    tables.width = padded;
  }
}

/// After the roots, each test has a pair of nodes: copies of its children. So a shared child costs one copy
/// for each parent, and its own children none.
template <typename Word>
Tensor write_nodes(const Forest& forest, DType dtype, const TestMaker& made, const TreeTables& tables) {
  const int64_t root_pairs = round_up(std::ssize(made.roots), TreeTables::kLanes) / 2;
  const int64_t pair_words = tables.pair_words();
  const Tensor nodes =
      Tensor::zeros(runtime::dtype_of<Word>(), {(root_pairs + std::ssize(made.tests)) * pair_words});
  const std::span<Word> words = nodes.values<Word>();
  const auto content_of = [&](size_t leaf) -> uint64_t {
    if (tables.leaves == Leaves::Weight) return bits_of(forest.votes_of(leaf)[0].weight, dtype);
    return tables.leaves == Leaves::Row ? leaf * tables.width : leaf;
  };
  const auto write = [&](int64_t node, std::optional<Link> link) {
    const int64_t at = node / 2 * pair_words + node % 2;
    if (!link || Forest::is_leaf(*link)) {
      words[at + TreeTables::kThreshold] = link ? content_of(~*link) : 0;
      words[at + TreeTables::kLink] = at << tables.column_bits;
      return;
    }
    const Test& test = made.tests[*link];
    const int64_t column = test.column + (test.mask ? std::ssize(tables.ordered_features) : 0);
    words[at + TreeTables::kThreshold] = test.threshold;
    words[at + TreeTables::kLink] = ((root_pairs + *link) * pair_words) << tables.column_bits | column;
    if (pair_words > TreeTables::kMask) words[at + TreeTables::kMask] = test.mask ? *test.mask : ~Word{0};
  };
  int64_t node = 0;
  for (const Link root : made.roots) write(node++, root);
  while (node < 2 * root_pairs) write(node++, std::nullopt);
  for (const Test& test : made.tests) {
    write(node++, test.low);
    write(node++, test.high);
  }
  return nodes;
}

}  // namespace

TreeTables make_tree_tables(const Forest& forest, DType dtype, int64_t lanes) {
  TreeTables tables;
  const TestMaker made(forest, dtype, lanes, tables);
  plan_steps(made, tables);
  choose_leaves(forest, lanes, tables);

  // A byte is the cheapest part of a word to take out.
  constexpr int kLeastColumnBits = 8;
  tables.column_bits = std::max<int>(
      std::bit_width(tables.ordered_features.size() + tables.category_features.size() - 1), kLeastColumnBits);
  const size_t most_words =
      (made.roots.size() + TreeTables::kLanes + made.tests.size()) * tables.pair_words();
  const bool is_narrow = dtype == DType::F32 && std::bit_width(most_words) + tables.column_bits <= 32;
  tables.nodes = is_narrow ? write_nodes<uint32_t>(forest, dtype, made, tables)
                           : write_nodes<uint64_t>(forest, dtype, made, tables);
  return tables;
}

Expr ordered_key(const Expr& number) {
  const DType word = number.dtype() == DType::F64 ? DType::U64 : DType::U32;
  const Expr middle = tir::integer_constant(word, static_cast<int64_t>(bits_of(-0.0, number.dtype())));
  const Expr bits = tir::reinterpret(word, number);
  // Those of a negative number are `middle` plus its magnitude, so negating them subtracts that instead.
  return select(bits < middle, bits + middle, tir::integer_constant(word, 0) - bits);
}

}  // namespace ingot::plan
