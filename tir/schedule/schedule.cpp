#include "tir/schedule/schedule.h"

#include <algorithm>
#include <utility>

#include "tir/ir/limits.h"
#include "tir/ir/verify.h"
#include "tir/lower/passes.h"
#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/names.h"

namespace ingot::tir {
namespace {

/// Finds a loop or block for a query.
Path query(const Function& function, const std::string& name, decltype(find_loop) find) {
  try {
    return find(function, name);
  } catch (const Refusal& refusal) {
    throw ScheduleError("looking up " + name, refusal, function);
  }
}

/// The other blocks that make an access of kind `theirs` to what this block accesses as `ours`.
std::vector<BlockRef> neighbours(const Function& function, const BlockRef& name, Access::Kind ours,
                                 Access::Kind theirs) {
  const Stmt block = query(function, name.name, find_block).back();
  const std::vector<Buffer> buffers = buffers_of(block, ours);
  std::vector<BlockRef> found;
  for (const Use& use : uses_in(function.body)) {
    const auto* other = use.owner().as<Block>();
    if (!other || use.kind != theirs || passes_through(use.path, block) ||
        std::ranges::count(buffers, use.buffer) == 0)
      continue;
    if (found.empty() || found.back().name != other->name) found.push_back({other->name});
  }
  return found;
}

}  // namespace

Schedule::Schedule(Function function, uint64_t seed) : function_(std::move(function)), random_state_(seed) {
  verify(function_);
  const Stmt body = std::exchange(function_.body, {});
  function_.body = Names(function_).renamed(body);
  visit_paths(function_.body, [&](const Path& path) {
    const auto* block = path.back().as<Block>();
    if (block && !runs_whole_domain(path)) irregular_blocks_.insert(block->name);
  });
  Function plain = remove_blocks(function_);
  function_.writes_whole_boxes = plain.writes_whole_boxes = can_trust_boxes(plain);
  carriers_ = carrying_temporaries(plain);
}

std::vector<BlockRef> Schedule::blocks() const {
  std::vector<BlockRef> all;
  visit(function_.body, [&](const Stmt& statement) {
    if (const auto* block = statement.as<Block>()) all.push_back({block->name});
  });
  return all;
}

std::vector<LoopRef> Schedule::loops(const BlockRef& block) const {
  std::vector<LoopRef> around;
  for (const Stmt& loop : loops_on(query(function_, block.name, find_block)))
    around.push_back({loop.as<For>()->var.name()});
  return around;
}

std::vector<BlockRef> Schedule::producers(const BlockRef& block) const {
  return neighbours(function_, block, Access::Kind::Read, Access::Kind::Write);
}

std::vector<BlockRef> Schedule::consumers(const BlockRef& block) const {
  return neighbours(function_, block, Access::Kind::Write, Access::Kind::Read);
}

Block Schedule::get(const BlockRef& block) const {
  return *query(function_, block.name, find_block).back().as<Block>();
}

For Schedule::get(const LoopRef& loop) const {
  return *query(function_, loop.name, find_loop).back().as<For>();
}

Expr Schedule::variable(const std::string& name) const {
  for (const Var& size : function_.sizes) {
    if (size.name() == name) return size;
  }
  for (const auto& [sample, value] : samples_) {
    if (sample->name == name) return sample;
  }
  Expr found;
  visit(function_.body, [&](const Stmt& statement) {
    if (statement.as<For>() && statement.as<For>()->var.name() == name) found = statement.as<For>()->var;
  });
  return found;
}

Expr Schedule::value_of(const Expr& expr) const { return substitute(expr, samples_); }

std::vector<std::string> Schedule::apply(Step step, const std::function<void(Function&, Step&)>& primitive) {
  const Step call = step;
  Function result = function_;
  // Primitives give each iteration its own copy of a temporary, so the carriers must pass for parameters.
  for (const Buffer& carrier : carriers_) {
    std::erase(result.temporaries, carrier);
    result.parameters.push_back(carrier);
  }
  try {
    primitive(result, step);
    if (const auto excess = find_excess(result); excess && !find_excess(function_))
      throw Refusal{{}, "after this step, " + *excess, "use fewer steps, or smaller factors"};
  } catch (const Refusal& refusal) {
    throw ScheduleError(to_string(call), refusal, function_);
  } catch (const ScheduleError&) {
    throw;
  } catch (const Error& error) {
    // The limits on expressions and on their arithmetic are met wherever one is built.
    throw ScheduleError(to_string(call), {{}, error.what(), "use fewer steps, or smaller factors"},
                        function_);
  }
  result.parameters = function_.parameters;
  result.temporaries.insert(result.temporaries.end(), carriers_.begin(), carriers_.end());
  function_ = std::move(result);
  trace_.push_back(std::move(step));
  return trace_.back().results;
}

void Schedule::mark_irregular(const Stmt& statement) {
  visit(statement, [&](const Stmt& part) {
    if (const auto* block = part.as<Block>()) irregular_blocks_.insert(block->name);
  });
}

Path Schedule::find_regular(const BlockRef& block) const {
  Path path = find_block(function_, block.name);
  if (to_outer_block(path).size() != path.size()) {
    throw Refusal{path.back(), fmt::format("{} lies inside another block", block.name),
                  "use this primitive before blockize"};
  }
  if (irregular_blocks_.contains(block.name)) {
    throw Refusal{path.back(),
                  fmt::format("the loops of {} are not known to run each point of its axes once", block.name),
                  "write the block in one loop for each axis, and move it before using partition, blockize "
                  "or tensorize"};
  }
  return path;
}

}  // namespace ingot::tir
