// Primitives that say how a loop runs, and leave hints on it.

#include <algorithm>

#include "tir/ir/gpu_axis.h"
#include "tir/ir/hints.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/analysis/space.h"
#include "tir/schedule/schedule.h"
#include "tir/text/printer.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

/// Checks the vectorized loops at and around a loop, since they limit what it may be and hold.
void check_vectorized_loops(const Function& function, const LoopRef& loop) {
  for (Path path = find_loop(function, loop.name); !path.empty(); path.pop_back()) {
    const auto* outer = path.back().as<For>();
    if (outer && outer->kind == LoopKind::Vectorized) check_loop_kind(function, path);
  }
}

/// Lowering writes out every iteration of unrolled and vectorized loops, which must not take for ever.
void check_code_size(const Function& function, const Stmt& loop) {
  constexpr int64_t kMostCopies = 1 << 16;
  visit_paths(function.body, [&](const Path& path) {
    if (!path.back().as<For>() || !passes_through(path, loop)) return;
    double copies = 1;
    for (const Stmt& statement : loops_on(path)) {
      const For& each = *statement.as<For>();
      const bool is_expanded = each.kind == LoopKind::Unrolled || each.kind == LoopKind::Vectorized;
      if (is_expanded && each.extent.is_integer()) copies *= static_cast<double>(each.extent.integer());
    }
    if (copies <= kMostCopies) return;
    throw Refusal{loop, fmt::format("more than {} iterations would be written out", kMostCopies),
                  "split the loop, and use the inner one"};
  });
}

void set_kind(Function& function, const LoopRef& name, LoopKind kind, const std::string& thread = "") {
  const Path path = find_loop(function, name.name);
  For loop = *path.back().as<For>();
  if (loop.kind != LoopKind::Serial && (loop.kind != kind || loop.thread != thread)) {
    throw Refusal{path.back(), describe(path.back()) + " is already parallel, vectorized, unrolled or bound",
                  "split it first, and treat the two parts differently"};
  }
  loop.kind = kind;
  loop.thread = thread;
  const Stmt marked = loop;
  function.body = replace(path, marked);
  check_code_size(function, marked);
  if (kind != LoopKind::Vectorized) check_loop_kind(function, find_loop(function, name.name));
  check_vectorized_loops(function, name);
}

/// The buffer of that name, which must stay as private to its loops as it is.
Buffer prefetched_buffer(const Function& function, const Stmt& loop, const std::string& name) {
  for (const Buffer& buffer : function.parameters) {
    if (buffer->name == name) return buffer;
  }
  for (const Buffer& buffer : function.temporaries) {
    const std::vector<Use> uses = uses_in(function.body, buffer);
    if (buffer->name != name || uses.empty()) continue;
    if (shared_loops(uses.front().path, uses.back().path).empty()) return buffer;
    throw Refusal{loop,
                  fmt::format("{} lives within one iteration of a loop, so it is in cache already", name),
                  "prefetch what it is computed from"};
  }
  throw Refusal{loop, fmt::format("there is no buffer called {}", name), "name a parameter or a temporary"};
}

/// Whether an index uses only sizes, and loops that are visible inside the last statement of `path`.
bool is_visible(const Expr& index, const Function& function, const Path& path) {
  std::vector<Var> visible;
  for (const Stmt& statement : path) {
    if (statement.as<Block>()) visible.clear();
    if (const auto* loop = statement.as<For>()) visible.push_back(loop->var);
  }
  visible.insert(visible.end(), function.sizes.begin(), function.sizes.end());
  return index.type() == DType::I64 && !index->touches_data &&
         std::ranges::all_of(variables_of(index),
                             [&](const Var& variable) { return std::ranges::count(visible, variable) != 0; });
}

}  // namespace

void Schedule::parallel(const LoopRef& loop) {
  apply({"parallel", {loop.name}},
        [&](Function& function, Step&) { set_kind(function, loop, LoopKind::Parallel); });
}

void Schedule::vectorize(const LoopRef& loop) {
  apply({"vectorize", {loop.name}},
        [&](Function& function, Step&) { set_kind(function, loop, LoopKind::Vectorized); });
}

void Schedule::unroll(const LoopRef& loop) {
  apply({"unroll", {loop.name}},
        [&](Function& function, Step&) { set_kind(function, loop, LoopKind::Unrolled); });
}

void Schedule::bind(const LoopRef& loop, const std::string& thread) {
  apply({"bind", {loop.name, in_quotes(thread)}}, [&](Function& function, Step&) {
    const Path path = find_loop(function, loop.name);
    const std::optional<GpuAxis> axis = parse_gpu_axis(thread);
    if (!axis) {
      throw Refusal{path.back(), fmt::format("there is no GPU axis called \"{}\"", thread),
                    "use blockIdx.x, .y or .z, threadIdx.x, .y or .z, or vthread"};
    }
    const Space space = space_of(path);
    const Expr& extent = space.loops.back().extent;
    if (uses_any(extent, space.loops) || extent->touches_data ||
        (axis->level != GpuAxis::Level::Block && !extent.is_integer())) {
      throw Refusal{path.back(),
                    fmt::format("the extent {} cannot be the size of {}", to_string(extent), thread),
                    "split it by a constant factor, and bind the inner loop"};
    }
    set_kind(function, loop, LoopKind::Bound, thread);
  });
}

void Schedule::pipeline(const LoopRef& loop, int64_t stages) {
  apply({"pipeline", {loop.name, std::to_string(stages)}}, [&](Function& function, Step&) {
    const Path path = find_loop(function, loop.name);
    For pipelined = *path.back().as<For>();
    if (stages < 2 || stages > hint::kMostStages) {
      throw Refusal{path.back(), fmt::format("a pipeline cannot have {} stages", stages),
                    fmt::format("give it from 2 to {}", hint::kMostStages)};
    }
    const auto fills_tile = [](const Access& access) {
      return access.kind == Access::Kind::Write && access.buffer->scope == "shared";
    };
    if (pipelined.kind != LoopKind::Serial || std::ranges::none_of(accesses_of(pipelined.body), fills_tile)) {
      throw Refusal{path.back(), describe(path.back()) + " is no serial loop that fills shared memory",
                    "first compute a \"shared\" cache at it"};
    }
    pipelined.annotations[hint::kPipeline] = std::to_string(stages);
    function.body = replace(path, pipelined);
  });
}

void Schedule::annotate(const LoopRef& loop, const std::string& key, const std::string& value) {
  apply({"annotate", {loop.name, in_quotes(key), in_quotes(value)}}, [&](Function& function, Step&) {
    const Path path = find_loop(function, loop.name);
    For annotated = *path.back().as<For>();
    annotated.annotations[key] = value;
    function.body = replace(path, annotated);
  });
}

void Schedule::annotate(const BlockRef& block, const std::string& key, const std::string& value) {
  apply({"annotate_block", {block.name, in_quotes(key), in_quotes(value)}}, [&](Function& function, Step&) {
    const Path path = find_block(function, block.name);
    Block annotated = *path.back().as<Block>();
    annotated.annotations[key] = value;
    function.body = replace(path, annotated);
  });
}

void Schedule::prefetch(const LoopRef& loop, const std::string& buffer, const std::vector<Expr>& indices) {
  apply({"prefetch", {loop.name, spelled(buffer), to_string(indices)}}, [&](Function& function, Step&) {
    const Path path = find_loop(function, loop.name);
    const Buffer source = prefetched_buffer(function, path.back(), buffer);
    const std::vector<Expr> element = substitute(indices, samples_);
    const auto is_valid = [&](const Expr& index) { return is_visible(index, function, path); };
    if (indices.size() != source.rank() || !std::ranges::all_of(element, is_valid)) {
      throw Refusal{
          path.back(),
          fmt::format("{} is not an element of {} that is known here", to_string(indices), buffer),
          fmt::format("give {} indices, in terms of sizes, this loop and those around it", source.rank())};
    }
    For fetching = *path.back().as<For>();
    fetching.body = sequence({Prefetch{source, element}, fetching.body});
    function.body = replace(path, fetching);
    check_vectorized_loops(function, loop);
  });
}

}  // namespace ingot::tir
