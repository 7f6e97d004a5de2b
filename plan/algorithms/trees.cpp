#include "plan/algorithms/trees.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/ir/program.h"
#include "graph/ir/statements.h"
#include "graph/passes/rewriter.h"
#include "plan/algorithms/tree_tables.h"

namespace ingot::plan {
namespace {

using namespace graph;
using tir::LoopKind;
using tir::Op;
using Leaves = TreeTables::Leaves;

constexpr int64_t kLanes = TreeTables::kLanes;

/// The tables of the votes come last, and depend on the kind of leaves.
enum Input : uint8_t {
  kFeatures,
  kRuns,
  kNodes,
  kOrderedFeatures,
  kMissingIsAbove,
  kCategoryFeatures,
  kCategories,
  kSteps,
  kRounds,
  kGroupSteps,
  kVotes,
};

/// What the loops need to know besides their inputs.
struct Plan {
  Reducer reducer;
  int64_t targets;
  int64_t width;
  Leaves leaves;
  int column_bits;
  int64_t pair_words;
  int64_t most_rounds;
  int64_t vector_lanes;
  int64_t group_columns;
  /// Otherwise each step works out the key that it needs.
  bool stores_keys;
  /// The rows of one task, which all meet a tree while it is in cache.
  int64_t block_rows;
};

/// Walks that are under way together: those of many rows through a tree, or of a row through many trees.
struct Walks {
  Expr count;
  std::function<Expr(const Expr& walk)> row;
  std::function<Expr(const Expr& walk)> tree;
  /// For each kLanes of them.
  std::function<Expr(const Expr& group)> steps;
  Expr rounds;
};

Expr as_index(const Expr& value) { return tir::cast(DType::I64, value); }

Stmt unrolled(const std::function<Stmt(const Expr&)>& body) {
  return loop_as(LoopKind::Unrolled, "lane", kLanes, body);
}

/// The code for one block of rows and one run of trees.
class Task {
 public:
  Task(const Plan& plan, const Definition& definition, Expr run, const Expr& block)
      : plan_(plan),
        inputs_(definition.inputs()),
        nodes_(inputs_[kNodes]),
        dtype_(inputs_[kFeatures]->dtype),
        run_(std::move(run)),
        first_row_(block * plan.block_rows),
        rows_(minimum(inputs_[kFeatures]->shape[0] - first_row_, plan.block_rows)),
        ordered_columns_(inputs_[kOrderedFeatures]->shape[0].integer()),
        category_columns_(inputs_[kCategoryFeatures]->shape[0].integer()),
        keys_("keys", nodes_->dtype, {plan.block_rows, ordered_columns_ + category_columns_}, "local"),
        totals_("block_totals", dtype_, {plan.block_rows, plan.width}, "local"),
        reached_("reached", nodes_->dtype, {kMostWalks}, "local") {}

  Stmt write(const Buffer& output) const {
    const Stmt clear = loop("cell", rows_ * plan_.width, [&](const Expr& cell) {
      return store(totals_, {floor_div(cell, plan_.width), floor_mod(cell, plan_.width)},
                   identity_of(plan_.reducer, dtype_));
    });
    const Stmt copy = loops({rows_, plan_.targets}, [&](const Indices& i) {
      return store(output, {run_, first_row_ + i[0], i[1]}, totals_(i));
    });
    const Expr is_few = rows_ < kLanes;
    const Stmt encode = loop("row", select(is_few, rows_, ceil_div(rows_, kLanes) * kLanes),
                             [&](const Expr& row) { return encode_row(row); });
    Stmt body = sequence(
        {plan_.stores_keys ? encode : Stmt(), clear, tir::If{is_few, row_by_row(), tree_by_tree()}, copy});
    for (const Buffer& buffer : {totals_, reached_}) body = tir::Allocate{buffer, body};
    return plan_.stores_keys ? tir::Allocate{keys_, body} : body;
  }

 private:
  static constexpr int64_t kMostWalks = TreeEnsemble::kTreesInRun;

  Expr table(size_t input, const Expr& position) const { return as_index(inputs_[input]({position})); }
  Expr first_tree() const { return run_ * TreeEnsemble::kTreesInRun; }
  /// Lowering takes a loop whose extent comes from a table as it is, and so keeps the order of the votes.
  Expr tree_count() const { return table(kRuns, run_ + 1) - table(kRuns, run_); }

  Stmt vectors(int64_t length, const std::function<Stmt(const Expr&)>& body) const {
    const int64_t lanes = std::min(length, plan_.vector_lanes);
    return loop("vector", length / lanes, [&](const Expr& vector) {
      return loop_as(LoopKind::Vectorized, "lane", lanes,
                     [&](const Expr& lane) { return body(vector * lanes + lane); });
    });
  }

  /// Rows walk in whole groups. The last is filled with copies of the last row.
  Expr feature(const Expr& row, const Expr& position) const {
    return inputs_[kFeatures]({first_row_ + minimum(row, rows_ - 1), position});
  }

  Expr encode_ordered(const Expr& value, const Expr& column) const {
    const Expr missing = tir::cast(keys_->dtype, -inputs_[kMissingIsAbove]({column}));
    return select(not_equal(value, value), missing, tir::cast(keys_->dtype, ordered_key(value)));
  }

  Stmt encode_row(const Expr& row) const {
    const int64_t lanes = plan_.group_columns;
    const Stmt ordered = loop("group", ordered_columns_ / lanes - 1, [&](const Expr& group) {
      const Expr first = (group + 1) * lanes;
      return let("feature", table(kOrderedFeatures, first), [&](const Expr& position) {
        return loop_as(LoopKind::Vectorized, "lane", lanes, [&](const Expr& lane) {
          return store(keys_, {row, first + lane},
                       encode_ordered(feature(row, position + lane), first + lane));
        });
      });
    });
    const Stmt categories = loop("column", category_columns_, [&](const Expr& column) {
      return let("value", feature(row, table(kCategoryFeatures, column)), [&](const Expr& value) {
        const auto bit = [](const Expr& is_set, const Expr& position) {
          const Expr one = tir::integer_constant(DType::U32, 1);
          return select(is_set, tir::apply(Op::ShiftLeft, {one, tir::cast(DType::U32, position)}), 0);
        };
        return with_cell(
            "bits", bit(not_equal(value, value), TreeTables::kCategoryBits - 1), [&](const Cell& bits) {
              const auto compare = [&](const Expr& position) {
                const Expr category = inputs_[kCategories]({column * TreeTables::kCategoryBits + position});
                return bits.set(bits.get() + bit(equal(value, category), position));
              };
              return sequence({loop_as(LoopKind::Vectorized, "bit", TreeTables::kCategoryBits, compare),
                               store(keys_, {row, ordered_columns_ + column}, bits.get())});
            });
      });
    });
    return sequence({store(keys_, {row, 0}, 0), ordered, categories});
  }

  Expr column_of(const Expr& at) const {
    return as_index(nodes_({at + TreeTables::kLink}) & ((int64_t{1} << plan_.column_bits) - 1));
  }

  Expr key_at(const Expr& row, const Expr& column) const {
    if (plan_.stores_keys) return keys_({row, column});
    const Expr key = encode_ordered(feature(row, table(kOrderedFeatures, column)), column);
    return key & -tir::cast(keys_->dtype, column > 0);
  }

  Expr step(const Expr& at, const Expr& row) const {
    Expr key = key_at(row, column_of(at));
    if (plan_.pair_words > TreeTables::kMask) key = key & nodes_({at + TreeTables::kMask});
    const Expr children = tir::apply(Op::ShiftRight, {nodes_({at + TreeTables::kLink}), plan_.column_bits});
    return as_index(children) + as_index(key > nodes_({at + TreeTables::kThreshold}));
  }

  /// Leaves in `reached_` the leaf at which each walk ends.
  Stmt walk(const Walks& walks) const {
    const Buffer at("at", DType::I64, {kLanes}, "local");
    const Stmt together = loop("group", ceil_div(walks.count, kLanes), [&](const Expr& group) {
      const Expr first = group * kLanes;
      // The first step stands apart, so that walks through one tree share the loads of its root.
      const Stmt start = unrolled([&](const Expr& lane) {
        const Expr tree = walks.tree(first + lane);
        const Expr root = floor_div(tree, 2) * plan_.pair_words + floor_mod(tree, 2);
        return store(at, {lane}, step(root, walks.row(first + lane)));
      });
      const Stmt descend = loop("level", walks.steps(group) - 1, [&](const Expr&) {
        return unrolled(
            [&](const Expr& lane) { return store(at, {lane}, step(at({lane}), walks.row(first + lane))); });
      });
      const Stmt keep =
          unrolled([&](const Expr& lane) { return store(reached_, {first + lane}, at({lane})); });
      return Stmt(tir::Allocate{at, sequence({start, descend, keep})});
    });
    return sequence({together, plan_.most_rounds > 0 ? when(walks.rounds > 0, finish(walks)) : Stmt()});
  }

  /// Keeps a list of the walks that are not at a leaf yet, so that a deep tree costs what its paths do. Each
  /// walk is written to the list's end, which moves on only if it is unfinished: no branch is mispredicted.
  Stmt finish(const Walks& walks) const {
    const Buffer pending("pending", DType::U16, {kMostWalks}, "local");
    const Buffer is_open("is_open", DType::Bool, {kMostWalks}, "local");
    const auto advance = [&](const Expr& entry) {
      return let("walk", as_index(pending({entry})), [&](const Expr& walk) {
        return with_cell("at", as_index(reached_({walk})), [&](const Cell& at) {
          std::vector<Stmt> body(TreeTables::kStepsInRound, at.set(step(at.get(), walks.row(walk))));
          body.push_back(store(reached_, {walk}, at.get()));
          body.push_back(store(is_open, {entry}, column_of(at.get()) > 0));
          return sequence(body);
        });
      });
    };
    const Stmt rounds = with_cell("length", 0, [&](const Cell& length) {
      const auto append_if = [&](const Expr& condition, const Expr& walk) {
        return sequence(
            {store(pending, {length.get()}, walk), length.set(length.get() + as_index(condition))});
      };
      const Stmt start = loop("walk", walks.count, [&](const Expr& walk) {
        return append_if(column_of(as_index(reached_({walk}))) > 0, walk);
      });
      // In one loop, each walk's loads would wait to learn where the one before it stores.
      const Stmt round = let("count", length.get(), [&](const Expr& count) {
        const auto keep = [&](const Expr& entry) { return append_if(is_open({entry}), pending({entry})); };
        return sequence({loop("entry", count, advance), length.set(0), loop("entry", count, keep)});
      });
      return sequence({start, loop("round", walks.rounds, [&](const Expr&) { return round; })});
    });
    return tir::Allocate{pending, tir::Allocate{is_open, rounds}};
  }

  /// Adds the votes of the leaf that a walk has reached to its row.
  Stmt vote(const Walks& walks, const Expr& walk) const {
    const Expr row = walks.row(walk);
    const auto add = [&](const Expr& target, const Expr& weight) {
      return store(totals_, {row, target}, combine(plan_.reducer, totals_({row, target}), weight));
    };
    const Expr content = nodes_({as_index(reached_({walk})) + TreeTables::kThreshold});
    if (plan_.leaves == Leaves::Weight) {
      const Expr bits = dtype_ == DType::F32 ? tir::cast(DType::U32, content) : content;
      return add(plan_.targets == 1 ? 0 : table(kVotes, walks.tree(walk)), tir::reinterpret(dtype_, bits));
    }
    return let("leaf", as_index(content), [&](const Expr& leaf) {
      if (plan_.leaves == Leaves::Row)
        return vectors(plan_.width,
                       [&](const Expr& target) { return add(target, inputs_[kVotes]({leaf + target})); });
      const Expr first = table(kVotes, leaf);
      return loop("vote", table(kVotes, leaf + 1) - first, [&](const Expr& i) {
        return add(table(kVotes + 1, first + i), inputs_[kVotes + 2]({first + i}));
      });
    });
  }

  Stmt walk_and_vote(const Walks& walks) const {
    return sequence(
        {walk(walks), loop("walk", walks.count, [&](const Expr& each) { return vote(walks, each); })});
  }

  Stmt tree_by_tree() const {
    return loop("tree", tree_count(), [&](const Expr& offset) {
      const Expr tree = first_tree() + offset;
      return walk_and_vote({.count = rows_,
                            .row = [](const Expr& walk) { return walk; },
                            .tree = [&](const Expr&) { return tree; },
                            .steps = [&](const Expr&) { return table(kSteps, tree); },
                            .rounds = table(kRounds, tree)});
    });
  }

  Stmt row_by_row() const {
    const Expr first_group = run_ * (TreeEnsemble::kTreesInRun / kLanes);
    return loop("row", rows_, [&](const Expr& row) {
      return walk_and_vote(
          {.count = tree_count(),
           .row = [&](const Expr&) { return row; },
           .tree = [&](const Expr& walk) { return first_tree() + walk; },
           .steps = [&](const Expr& group) { return table(kGroupSteps, first_group + group); },
           .rounds = plan_.most_rounds});
    });
  }

  const Plan& plan_;
  const std::vector<Buffer>& inputs_;
  Buffer nodes_;
  DType dtype_;
  Expr run_;
  Expr first_row_;
  Expr rows_;
  int64_t ordered_columns_;
  int64_t category_columns_;
  Buffer keys_;
  Buffer totals_;
  Buffer reached_;
};

/// A few trees look at only a small part of a wide row.
bool pays_to_store_keys(const TreeTables& tables) {
  constexpr int64_t kKeysForStep = 8;
  // A walk is taken to need half of the steps in its rounds.
  const int64_t steps = std::accumulate(tables.steps.begin(), tables.steps.end(), int64_t{0}) +
                        std::accumulate(tables.rounds.begin(), tables.rounds.end(), int64_t{0});
  return !tables.category_features.empty() || std::ssize(tables.ordered_features) <= kKeysForStep * steps;
}

/// More rows share the cost of fetching a tree, but their keys and totals must stay in cache themselves.
/// A forest that stays there anyway gets smaller blocks, which more threads can share.
int64_t choose_block_rows(const TreeTables& tables, const tir::Target& target) {
  const int64_t most_rows = std::cmp_less(tables.nodes.bytes(), target.level2_bytes / 2) ? 64 : 256;
  const int64_t words =
      std::ssize(tables.ordered_features) + std::ssize(tables.category_features) + tables.width;
  const int64_t bytes = words * static_cast<int64_t>(runtime::size_of(tables.nodes.dtype()));
  return std::clamp(target.level2_bytes / 2 / bytes / kLanes * kLanes, kLanes, most_rows);
}

std::vector<Value> leaf_tables(const Forest& forest, const TreeTables& tables, DType dtype) {
  if (tables.leaves == Leaves::Weight) return {integer_table(tables.tree_targets)};
  if (tables.leaves == Leaves::Row) return {number_table(dtype, tables.leaf_rows)};
  return vote_tables(forest, dtype);
}

Value walk_trees(Builder& builder, const Node& node, const tir::Target& target) {
  const Forest& forest = *node.as<TreeEnsemble>()->forest;
  const DType dtype = node.inputs[0].dtype();
  const TreeTables tables = make_tree_tables(forest, dtype, target.lanes(dtype));
  const Plan plan{.reducer = forest.reducer,
                  .targets = forest.targets,
                  .width = tables.width,
                  .leaves = tables.leaves,
                  .column_bits = tables.column_bits,
                  .pair_words = tables.pair_words(),
                  .most_rounds = std::ranges::max(tables.rounds),
                  .vector_lanes = target.lanes(dtype),
                  .group_columns = tables.group_columns,
                  .stores_keys = forest.splits.empty() || pays_to_store_keys(tables),
                  .block_rows = choose_block_rows(tables, target)};
  std::vector<Value> inputs{node.inputs[0],
                            run_table(forest),
                            constant(tables.nodes),
                            integer_table(tables.ordered_features),
                            integer_table(tables.missing_is_above),
                            integer_table(tables.category_features),
                            number_table(dtype, tables.categories),
                            integer_table(tables.steps),
                            integer_table(tables.rounds),
                            integer_table(tables.group_steps)};
  std::ranges::copy(leaf_tables(forest, tables, dtype), std::back_inserter(inputs));
  return builder.define("trees", std::move(inputs), [plan, dtype](Definition& definition) {
    const Expr runs = definition.input(kRuns)->shape[0].integer() - 1;
    const Expr rows = definition.input(kFeatures)->shape[0];
    const Buffer totals = definition.buffer("totals", dtype, {runs, rows, plan.targets});
    definition.procedure("trees", {runs, ceil_div(rows, plan.block_rows)}, [&](const Indices& at) {
      return Task(plan, definition, at[0], at[1]).write(totals);
    });
    definition.output(totals);
  })[0];
}

}  // namespace

graph::Function lay_out_trees(const graph::Function& function, const tir::Target& target) {
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    return node.as<TreeEnsemble>() ? walk_trees(rewriter.builder, node, target) : Value();
  });
}

}  // namespace ingot::plan
