// Lets people choose the names of what a schedule makes.

#include <utility>

#include "tir/schedule/analysis/path.h"
#include "tir/schedule/names.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

void check_count(size_t given, size_t wanted) {
  if (given != wanted)
    throw Refusal{
        {}, fmt::format("{} names are given to {} results", given, wanted), "name each result, or none"};
}

void check_free(const std::string& granted, const std::string& wanted) {
  if (granted != wanted)
    throw Refusal{
        {}, fmt::format("the name {} is taken, or is not a word", spelled(wanted)), "choose another"};
}

void rename_loops(Function& function, const std::vector<std::string>& old_names,
                  const std::vector<std::string>& new_names) {
  Names names(function);
  for (const std::string& name : old_names) names.release(name);
  Substitution variables;
  for (size_t i = 0; i < old_names.size(); ++i) {
    const Var variable = names.loop(new_names[i]);
    check_free(variable.name(), new_names[i]);
    variables[find_loop(function, old_names[i]).back().as<For>()->var] = variable;
  }
  function.body = rewrite(substitute(function.body, variables), [&](const Stmt& part) -> Stmt {
    if (!part.as<For>() || !variables.contains(part.as<For>()->var)) return part;
    For loop = *part.as<For>();
    loop.var = Var::from(variables[loop.var]);
    return loop;
  });
}

/// A cache has the name of the block that copies it, and keeps step with it.
void rename_block(Function& function, const std::string& old_name, const std::string& new_name) {
  Names names(function);
  check_free(names.block(new_name), new_name);
  const Path path = find_block(function, old_name);
  Block block = *path.back().as<Block>();
  block.name = new_name;
  function.body = replace(path, block);
  for (const Buffer& buffer : std::vector(function.temporaries)) {
    if (buffer->name != old_name) continue;
    BufferInfo info = *buffer;
    check_free(info.name = names.value(new_name), new_name);
    replace_buffer(function, buffer, Buffer(std::move(info)));
  }
}

}  // namespace

void Schedule::name_results(const std::vector<std::string>& names) {
  if (trace_.empty()) throw Error("there are no results to name before the first step");
  Step step = trace_.back();
  const std::vector<std::string> old_names = std::exchange(step.results, names);
  if (old_names == names) return;
  const bool are_loops = step.primitive == "split" || step.primitive == "fuse" ||
                         step.primitive == "partition" || step.primitive == "loops";
  apply(step, [&](Function& function, Step&) {
    check_count(names.size(), old_names.size());
    if (are_loops) return rename_loops(function, old_names, names);
    if (step.decision.empty()) {
      rename_block(function, old_names[0], names[0]);
      if (irregular_blocks_.erase(old_names[0]) != 0) irregular_blocks_.insert(names[0]);
      return;
    }
    // The old variables stay, for callers that hold them.
    Names taken(function);
    Substitution aliases;
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i] == old_names[i]) continue;
      check_free(variable(names[i]) ? "" : taken.value(names[i]), names[i]);
      aliases[Var(names[i])] = step.decision[i];
    }
    samples_.merge(aliases);
  });
  trace_.erase(trace_.end() - 2);
}

std::vector<LoopRef> Schedule::name_loops(const BlockRef& block, const std::vector<std::string>& names) {
  apply({"loops", {block.name}, names}, [&](Function& function, Step&) {
    std::vector<std::string> old_names;
    for (const Stmt& loop : loops_on(find_block(function, block.name)))
      old_names.push_back(loop.as<For>()->var.name());
    if (names.size() > old_names.size()) check_count(names.size(), old_names.size());
    rename_loops(function, {old_names.end() - std::ssize(names), old_names.end()}, names);
  });
  std::vector<LoopRef> named;
  for (const std::string& name : names) named.push_back({name});
  return named;
}

}  // namespace ingot::tir
