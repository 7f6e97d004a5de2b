// Primitives that stage data in other memory.

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/names.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

void check_scope_name(const std::string& scope) {
  if (scope.empty())
    throw Refusal{{}, "a scope needs a name", "use \"global\", \"local\", \"shared\" or a name of your own"};
}

Buffer input_called(const Stmt& block, const std::string& name) {
  std::string names;
  for (const Buffer& input : inputs_of(block)) {
    if (input->name == name) return input;
    names += (names.empty() ? "" : ", ") + input->name;
  }
  throw Refusal{block, fmt::format("{} has no input called {}", describe(block), name),
                names.empty() ? "it has no inputs" : "its inputs are " + names};
}

Block copy_of(const Buffer& source, const Buffer& destination, Names& names) {
  Block copy{names.block(destination->name)};
  std::vector<Expr> indices;
  for (const Expr& extent : source->shape) {
    copy.axes.push_back({Var(fmt::format("d{}", indices.size())), extent});
    indices.push_back(copy.axes.back().var);
  }
  copy.body = Store{destination, indices, source(indices)};
  return copy;
}

}  // namespace

BlockRef Schedule::cache_read(const BlockRef& block, const std::string& buffer, const std::string& scope) {
  return {apply({"cache_read", {block.name, spelled(buffer), in_quotes(scope)}},
                [&](Function& function, Step& step) {
                  check_scope_name(scope);
                  const Path path = find_regular(block);
                  for (const BlockRef& producer : producers(block)) find_regular(producer);
                  const Buffer source = input_called(path.back(), buffer);
                  check_written_first(function, source);
                  std::vector<Use> writes = uses_in(function.body, source);
                  std::erase_if(writes, [](const Use& use) { return !use.writes(); });

                  Names names(function);
                  const Buffer cache(names.value(buffer + "_" + scope), source->dtype, source->shape, scope);
                  const Block copy = copy_of(source, cache, names);
                  function.temporaries.push_back(cache);
                  function.body = replace(path, rewrite_accesses(path.back(), [&](Access& access) {
                                            if (access.buffer == source) access.buffer = cache;
                                          }));
                  place_producer(function, copy, innermost_shared_loop(path, writes));
                  check_flow(function, source, false);
                  check_changed_loops(function_, function);
                  step.results = {copy.name};
                })[0]};
}

BlockRef Schedule::cache_write(const BlockRef& block, const std::string& scope) {
  return {apply({"cache_write", {block.name, in_quotes(scope)}}, [&](Function& function, Step& step) {
    check_scope_name(scope);
    const Path path = find_regular(block);
    const Buffer result = result_of(function, path);
    Block producer = *path.back().as<Block>();
    std::optional<Assignment> output = as_assignment(producer.init ? producer.init : producer.body);
    if (!output || !as_assignment(producer.body) || (is_reduction(producer) && !producer.init)) {
      throw Refusal{path.back(), fmt::format("{} is not one store, or one reduction", block.name),
                    "write to a temporary in the program itself"};
    }

    // The cache is indexed by the spatial axes, so that any scattering is left to the copy.
    Names names(function);
    Block copy{"", axes_of(producer, AxisKind::Spatial)};
    const Buffer cache =
        add_temporary(function, names.value(result->name + "_" + scope), result->dtype, copy.axes, scope);
    const auto redirect = [&](Access& access) {
      if (access.buffer == result) access = {cache, variables_of(copy.axes), access.kind};
    };
    producer.init = rewrite_accesses(producer.init, redirect);
    producer.body = rewrite_accesses(producer.body, redirect);
    output->store.value = cache(variables_of(copy.axes));
    copy.name = names.block(cache->name);
    copy.body = output->to_statement();

    const std::string loop = innermost_shared_loop(path, other_reads(function, result, path.back()));
    function.body = replace(path, producer);
    place_consumer(function, with_fresh_axes(copy), loop);
    check_written_first(function, result);
    check_changed_loops(function_, function);
    step.results = {copy.name};
  })[0]};
}

void Schedule::set_scope(const BlockRef& block, const std::string& scope) {
  apply({"set_scope", {block.name, in_quotes(scope)}}, [&](Function& function, Step&) {
    check_scope_name(scope);
    const Buffer buffer = written_temporary(function, find_block(function, block.name).back());
    BufferInfo moved = *buffer;
    moved.scope = scope;
    replace_buffer(function, buffer, Buffer(std::move(moved)));
  });
}

}  // namespace ingot::tir
