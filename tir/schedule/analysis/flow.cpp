#include "tir/schedule/analysis/flow.h"

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/region.h"
#include "tir/schedule/error.h"

namespace ingot::tir {
namespace {

bool is_writer(const std::vector<Use>& uses, const Stmt& owner) {
  return std::ranges::any_of(
      uses, [&](const Use& use) { return use.writes() && use.owner().get() == owner.get(); });
}

/// Whether `read` needs only elements that the block which makes `write` finishes in the same iteration.
bool is_covered(const Use& read, const Use& write, const Path& scope) {
  const auto* block = write.owner().as<Block>();
  // Skipping an update leaves an element finished, but skipping any other store leaves a hole.
  const bool is_update = as_guarded_update(write.path.back()).has_value();
  if (!block || (write.path.end()[-2].get() != write.owner().get() && !is_update)) return false;
  if (!as_assignment(write.path.back())) return false;
  const Tile tile = finished_tile(to_outer_block(write.path), scope);
  const Space reader = space_of(read.path, read.indices);
  Analyzer analyzer = reader.facts();
  const std::vector<Axis> axes = axes_of(*block, AxisKind::Spatial);

  Substitution point;
  std::vector<Expr> claims;
  for (size_t dimension = 0; dimension < write.indices.size(); ++dimension) {
    const Expr& extent = read.buffer->shape[dimension];
    Expr index = reader.values[dimension];
    if (index->touches_data) index = Var("index");
    // A program never reads out of bounds, whatever guards the read.
    analyzer.assume((index >= 0) & (index < extent));
    const Expr& written = write.indices[dimension];
    const bool is_axis = std::ranges::any_of(axes, [&](const Axis& axis) { return axis.var == written; });
    if (!is_axis || !point.emplace(written, index).second) claims.push_back(equal(index, written));
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!point.contains(axes[i].var) && !axes[i].extent.is_integer(1)) return false;
    point.emplace(axes[i].var, 0);
    claims.push_back(tile.spans[i].min <= axes[i].var);
    claims.push_back(axes[i].var < tile.spans[i].min + tile.spans[i].extent);
  }
  claims.insert(claims.end(), tile.conditions.begin(), tile.conditions.end());
  return std::ranges::all_of(claims,
                             [&](const Expr& claim) { return analyzer.can_prove(substitute(claim, point)); });
}

void check_order(const std::vector<Use>& uses) {
  const Use* read = nullptr;
  for (const Use& use : uses) {
    if (use.reads() && !is_writer(uses, use.owner())) read = &use;
    if (!use.writes() || !read) continue;
    throw Refusal{use.owner(),
                  fmt::format("{} would write {} after {} has read it", describe(use.owner()),
                              use.buffer->name, describe(read->owner())),
                  "place blocks in the order in which data flows, and give each result a buffer of its own"};
  }
}

/// Checks that reads are covered by writes, wherever `is_doubtful` holds of the write and the loops they
/// share.
void check_covered(const std::vector<Use>& uses,
                   const std::function<bool(const Use&, const Path&)>& is_doubtful) {
  for (const Use& read : uses) {
    if (!read.reads() || is_writer(uses, read.owner())) continue;
    for (const Use& write : uses) {
      const Path scope = shared_loops(read.path, write.path);
      if (!write.writes() || !is_doubtful(write, scope)) continue;
      check_read_within(read, scope);
      if (is_covered(read, write, scope)) continue;
      throw Refusal{
          read.owner(),
          fmt::format("{} may need elements of {} that {} has not computed by then", describe(read.owner()),
                      read.buffer->name, describe(write.owner())),
          "choose a loop further out, or place consumers first and then compute_at their producers"};
    }
  }
}

}  // namespace

void check_calls_are_described(const Function& function, const Buffer& buffer) {
  for (const Use& use : uses_in(function.body, buffer)) {
    const auto* call = use.path.back().as<Call>();
    if (use.kind != Access::Kind::Address || call->effect) continue;
    throw Refusal{
        use.owner(),
        fmt::format("nothing is known of what the call to {} does with {}", call->function, buffer->name),
        "say what it does, with `call f(...) does { ... }`"};
  }
}

void check_written_first(const Function& function, const Buffer& buffer) {
  check_calls_are_described(function, buffer);
  const std::vector<Use> uses = uses_in(function.body, buffer);
  check_order(uses);
  // In a shared loop, a read could run ahead of the write. A sound program does so only if the element holds
  // an earlier value: the caller's, another writer's, or that of an unfinished reduction.
  check_covered(uses, [&](const Use& write, const Path& scope) {
    const auto is_other_writer = [&](const Use& use) {
      return use.writes() && use.owner().get() != write.owner().get();
    };
    const auto reduces = [&](const Stmt& loop) {
      return drives(*loop.as<For>(), *write.owner().as<Block>(), AxisKind::Reduce);
    };
    return !scope.empty() &&
           (!is_temporary(function, buffer) || !write.owner().as<Block>() ||
            std::ranges::any_of(uses, is_other_writer) || std::ranges::any_of(loops_on(scope), reduces));
  });
}

void check_flow(const Function& function, const Buffer& buffer, bool may_be_partial) {
  const std::vector<Use> uses = uses_in(function.body, buffer);
  check_order(uses);
  check_covered(uses, [&](const Use&, const Path& scope) { return may_be_partial || !scope.empty(); });
}

void check_layout_is_free(const Function& function, const Buffer& buffer) {
  visit_exprs(function.body, [&](const Expr& expr) {
    if (!expr.is(Op::MaskedLoad) || expr.buffer() != buffer) return;
    throw Refusal{{}, fmt::format("a masked_load reads {}", buffer->name), "guard a plain load with if_else"};
  });
  for (const Use& use : uses_in(function.body, buffer)) {
    if (use.kind != Access::Kind::Address) continue;
    throw Refusal{
        use.owner(),
        fmt::format("{} passes the address of {} to a function", describe(use.owner()), buffer->name),
        "use this primitive before tensorize"};
  }
}

bool is_written_alongside(const Function& function, const Buffer& buffer, const Path& path) {
  return std::ranges::any_of(uses_in(function.body, buffer), [&](const Use& use) {
    return use.writes() && use.owner().get() != path.back().get() && !shared_loops(use.path, path).empty();
  });
}

Buffer result_of(const Function& function, const Path& path) {
  const Stmt& statement = path.back();
  const Block& block = *statement.as<Block>();
  std::vector<Buffer> results = buffers_of(statement, Access::Kind::Write);
  std::erase_if(results, [&](const Buffer& buffer) { return allocates(statement, buffer); });
  if (results.size() != 1) {
    throw Refusal{statement, fmt::format("{} writes {} buffers, not one", block.name, results.size()),
                  "give each result a block of its own"};
  }
  const std::string& name = results[0]->name;
  for (const Use& use : uses_in(function.body, results[0])) {
    const bool is_own = use.owner().get() == statement.get();
    if (use.writes() && !is_own) {
      throw Refusal{
          use.owner(), fmt::format("{} also writes {}", describe(use.owner()), name),
          "use this primitive before decompose_reduction or partition, on a buffer with one writer"};
    }
    const bool is_running_value =
        block.init && is_read_in_place(use) && !passes_through(use.path, block.init);
    if (use.reads() && is_own && !is_running_value) {
      throw Refusal{statement, fmt::format("{} reads earlier values of its own result {}", block.name, name),
                    "only a reduction with an initialiser may read what it writes"};
    }
  }
  check_written_first(function, results[0]);
  return results[0];
}

Buffer temporary_result_of(const Function& function, const Path& path) {
  Buffer result = result_of(function, path);
  if (is_temporary(function, result)) return result;
  throw Refusal{path.back(),
                fmt::format("{} writes {}, which is a parameter or passes values between iterations",
                            describe(path.back()), result->name),
                "cache_write makes it write a temporary"};
}

std::vector<Buffer> inputs_of(const Stmt& block) {
  std::vector<Buffer> inputs = buffers_of(block, Access::Kind::Read);
  for (const Buffer& result : buffers_of(block, Access::Kind::Write)) std::erase(inputs, result);
  std::erase_if(inputs, [&](const Buffer& buffer) { return allocates(block, buffer); });
  return inputs;
}

std::vector<Use> other_reads(const Function& function, const Buffer& buffer, const Stmt& block) {
  std::vector<Use> reads = uses_in(function.body, buffer);
  std::erase_if(reads, [&](const Use& use) { return !use.reads() || use.owner().get() == block.get(); });
  return reads;
}

void check_read_within(const Use& read, const Path& scope) {
  if (scope.empty()) return;
  const std::string reader = describe(read.owner());
  // A loop's extent is read before the loop begins.
  if (!passes_through(read.path, scope.back()) || read.path.back().get() == scope.back().get()) {
    throw Refusal{read.owner(),
                  fmt::format("{} reads {} outside {}", reader, read.buffer->name, describe(scope.back())),
                  "choose a loop that holds every reader, or move that reader into this one first"};
  }
  const auto* block = read.owner().as<Block>();
  if (!block || !passes_through(read.path, block->init)) return;
  for (const Stmt& loop : loops_on(scope)) {
    if (!drives(*loop.as<For>(), *block, AxisKind::Reduce)) continue;
    throw Refusal{loop,
                  fmt::format("the initialiser of {} reads {} before {} begins", reader, read.buffer->name,
                              describe(loop)),
                  "choose a loop outside the reduction loops"};
  }
}

}  // namespace ingot::tir
