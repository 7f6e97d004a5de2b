#include "tune/search/task.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <unordered_set>

#include "codegen/bytecode/work.h"
#include "runtime/platform/stopwatch.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "vm/key_value_cache.h"

namespace ingot::tune {
namespace {

/// Trials make up numbers, and compare them.
bool moves_strings(const graph::CallKernel& call) {
  return std::ranges::any_of(call.kernel.parameters,
                             [](const tir::Buffer& buffer) { return buffer->dtype == DType::String; });
}

std::vector<int64_t> sizes_at(const graph::CallKernel& call, const SizePoint& point) {
  std::vector<int64_t> sizes;
  for (const tir::Expr& size : call.sizes) sizes.push_back(point.evaluate(size));
  return sizes;
}

/// A decoder's step and its prompt have kernels of their own, and each is tuned only where it runs.
std::vector<SizePoint> points_that_make(const graph::CallKernel& call, std::vector<SizePoint> points) {
  std::erase_if(
      points, [&](const SizePoint& point) { return call.condition && point.evaluate(call.condition) == 0; });
  return points;
}

/// Of the operands that the kernel touches, leaving out the rows of a table that it does not look up.
double bytes_of(const vm::Work& work, std::span<const int64_t> sizes, bool only_weights = false) {
  double bytes = 0;
  for (const vm::Operand& operand : work.operands) {
    if (only_weights && operand.role != vm::Operand::Role::Weight) continue;
    double elements = 1;
    for (const vm::Formula& extent : operand.shape) elements *= vm::evaluate(extent, sizes);
    bytes += std::min(elements, vm::evaluate(operand.accesses, sizes)) *
             static_cast<double>(size_of(operand.dtype));
  }
  return bytes;
}

/// The extents of the kernel's largest block, as a product's: all before the rows, rows, columns and depth.
std::array<double, 4> outline_of(const graph::CallKernel& call, std::span<const int64_t> sizes) {
  tir::Substitution values;
  for (size_t i = 0; i < sizes.size(); ++i) values[call.kernel.sizes[i]] = sizes[i];
  const auto volume = [](const std::array<double, 4>& extents) {
    return extents[0] * extents[1] * extents[2] * extents[3];
  };
  std::array<double, 4> largest{};
  tir::visit(call.kernel.body, [&](const tir::Stmt& statement) {
    const auto* block = statement.as<tir::Block>();
    if (block == nullptr) return;
    std::array<double, 4> outline{1, 1, 1, 1};
    for (const tir::Axis& axis : block->axes) {
      const auto extent =
          static_cast<double>(tir::estimate(tir::simplify(tir::substitute(axis.extent, values))));
      outline = axis.kind == tir::AxisKind::Reduce
                    ? std::array{outline[0], outline[1], outline[2], outline[3] * extent}
                    : std::array{outline[0] * outline[1], outline[2], extent, outline[3]};
    }
    if (volume(outline) > volume(largest)) largest = outline;
  });
  return largest;
}

void describe(Task& task, const std::vector<SizePoint>& points) {
  const graph::CallKernel& call = task.kernel.call();
  const vm::Work work = codegen::count_work(task.kernel.node);
  std::set<std::vector<int64_t>> distinct;
  for (const SizePoint& point : points) {
    if (distinct.insert(sizes_at(call, point)).second)
      task.points.push_back(call.sizes.empty() ? SizePoint() : point);
  }
  for (const std::vector<int64_t>& sizes : distinct) {
    task.operations += vm::evaluate(work.operations, sizes) / static_cast<double>(distinct.size());
    task.bytes += bytes_of(work, sizes) / static_cast<double>(distinct.size());
  }
  const std::vector<int64_t> sizes = sizes_at(call, points.back());
  const auto [batch, rows, columns, depth] = outline_of(call, sizes);
  const auto blocks = static_cast<double>(tir::statements_of(call.kernel.body).size());
  for (const double amount : {task.operations, task.bytes, bytes_of(work, sizes, true),
                              task.operations / (task.bytes + 1), blocks, batch, rows, columns, depth})
    task.features.push_back(static_cast<float>(std::log2(1 + amount)));
}

std::vector<Task> tasks_of(const std::vector<graph::Function>& functions,
                           const std::vector<SizePoint>& points) {
  struct Calls {
    Task task;
    double total_bytes = 0;
    double most_bytes = -1;
  };
  std::map<std::string, Calls> by_hash;
  for (const graph::Function& function : functions) {
    for (const graph::Node& node : function.nodes) {
      const auto* call = node.as<graph::CallKernel>();
      if (call == nullptr || call->is_scheduled || points_that_make(*call, points).empty() ||
          moves_strings(*call))
        continue;
      const Kernel kernel(node);
      Calls& calls = by_hash[kernel.hash];
      const double bytes = kernel.call().sizes.empty() ? 1
                                                       : 1 + bytes_of(codegen::count_work(kernel.node),
                                                                      sizes_at(kernel.call(), points.back()));
      ++calls.task.calls;
      calls.total_bytes += bytes;
      if (bytes <= calls.most_bytes) continue;
      calls.most_bytes = bytes;
      calls.task.kernel = kernel;
    }
  }
  std::vector<Task> tasks;
  for (auto& [hash, calls] : by_hash) {
    Task& task = tasks.emplace_back(std::move(calls.task));
    task.weight = calls.total_bytes / calls.most_bytes;
    describe(task, points_that_make(task.kernel.call(), points));
  }
  return tasks;
}

}  // namespace

vm::Executable compile_with_winners(const Subject& subject, CompileOptions options, driver::TunerHooks hooks,
                                    std::map<std::string, std::string>& hashes) {
  std::mutex mutex;
  hooks.around_kernel = [&](const tir::Function& program, const auto& compile) {
    codegen::CompiledKernel kernel = compile();
    const std::string hash = tir::hash_of(program);
    const std::scoped_lock lock(mutex);
    for (const std::string& symbol : kernel.symbols) hashes[symbol] = hash;
    return kernel;
  };
  options.database.clear();
  options.tuner = &hooks;
  return subject(options);
}

Workload find_tasks(const Subject& subject, const CompileOptions& options, const SizeLists& sizes) {
  if (!options.optimize) throw Error("a compilation that does not optimize has nothing to tune");
  if (options.target.find(',') != std::string::npos)
    throw Error("\"{}\" names several targets: tune each in turn, into the same database", options.target);
  std::vector<graph::Function> functions;
  tir::Target target;
  std::map<std::string, std::string> hashes;
  const auto note = [&](const graph::Function& function, const tir::Target& its_target) {
    // That one has the main function's kernels.
    if (function.name != vm::kCachedFunction) functions.push_back(function);
    target = its_target;
  };
  const runtime::Stopwatch stopwatch;
  const vm::Executable untuned = compile_with_winners(subject, options, {.on_kernels = note}, hashes);
  Workload workload{target, untuned, stopwatch.seconds(), hashes,
                    combinations_of(complete_sizes(sizes, untuned.program()), functions)};
  workload.tasks = tasks_of(functions, workload.points);
  return workload;
}

}  // namespace ingot::tune
