#include "tune/search/trials.h"

#include <chrono>

#include "driver/parallel.h"
#include "graph/ir/builder.h"
#include "tir/arith/analyzer.h"
#include "tune/search/search.h"

namespace ingot::tune {
namespace {

constexpr double kTrialSeconds = 0.012;
constexpr double kRepeatSeconds = 0.08;

/// A function that calls a candidate's kernel once. The kernel's sizes stay symbolic, as in the model.
graph::Function entry_for(const Candidate& candidate, const SizePoint& point, std::string name) {
  const graph::Node& original = candidate.variant->kernel.node;
  graph::CallKernel call = candidate.variant->kernel.call();
  call.kernel = candidate.scheduled;
  call.is_scheduled = true;
  call.reusable_inputs.clear();
  call.condition = {};
  call.versions = 1;
  tir::Substitution sizes;
  for (size_t i = 0; i < call.sizes.size(); ++i)
    sizes[call.kernel.sizes[i]] = call.sizes[i] = point.evaluate(call.sizes[i]);

  graph::Builder builder(std::move(name));
  graph::Node node;
  for (const tir::Buffer& buffer : call.kernel.parameters) {
    const graph::TensorType type{buffer->dtype, tir::simplify(tir::substitute(buffer->shape, sizes))};
    if (const size_t index = node.inputs.size(); index < original.inputs.size()) {
      const std::string_view kind = original.inputs[index]->is_constant ? kWeightPrefix : "input";
      node.inputs.push_back(builder.parameter(fmt::format("{}{}", kind, index), type));
    } else {
      node.outputs.emplace_back(graph::ValueInfo{.type = type});
    }
  }
  node.op = std::make_shared<const graph::CallKernel>(std::move(call));
  builder.append(node);
  for (size_t i = 0; i < node.outputs.size(); ++i)
    builder.result(fmt::format("output{}", i), node.outputs[i]);
  return builder.finish();
}

}  // namespace

Trials::Trials(const Workload& workload, const TuneOptions& options)
    : workload_(workload),
      options_(options),
      machine_(tir::machine_of(workload.target, options.compile.threads)) {}

vm::Executable Trials::compile(Space& space, const Candidate& candidate) {
  // In one executable they share a VM, and so its threads, which would otherwise spin against each other.
  const std::pair<Role, const Candidate&> cast[] = {{Role::Default, space.untuned()},
                                                    {Role::Reference, space.default_of(candidate.variant)},
                                                    {Role::Candidate, candidate}};
  std::vector<graph::Function> functions;
  for (const auto& [role, player] : cast) {
    for (size_t i = 0; i < space.task().points.size(); ++i)
      functions.push_back(entry_for(player, space.task().points[i], function_name(role, i)));
  }
  const std::string reference = tir::hash_of(cast[1].second.scheduled);
  const std::string untuned = tir::hash_of(cast[0].second.scheduled);
  const auto compile_once = [&](const tir::Function& program, const auto& compile) {
    const std::string hash = tir::hash_of(program);
    if (hash != reference && hash != untuned) return compile();
    std::unique_lock lock(mutex_);
    if (const auto known = compiled_.find(program.name + hash); known != compiled_.end())
      return known->second;
    lock.unlock();
    codegen::CompiledKernel kernel = compile();
    lock.lock();
    return compiled_[program.name + hash] = std::move(kernel);
  };
  const driver::TunerHooks hooks{.around_kernel = compile_once};
  CompileOptions options{
      .target = options_.compile.target, .optimize = false, .objects = options_.compile.objects};
  options.tf32 = options_.compile.tf32;
  options.precision = options_.compile.precision;
  options.tuner = &hooks;
  return driver::compile(functions, options);
}

void Trials::measure(Space& space, const std::vector<Candidate>& candidates, tir::Record::Stage stage,
                     double default_ms, const Receiver& receive) {
  std::vector<std::string> built(candidates.size());
  std::vector<std::string> failures(candidates.size());
  driver::for_each_in_parallel(candidates.size(), [&](size_t i) {
    Job job = job_for(space.task(), stage, default_ms);
    try {
      job.artifact = compile(space, candidates[i]).to_bytes();
      built[i] = to_bytes(job);
    } catch (const std::exception& error) {
      failures[i] = fmt::format("it does not compile: {}", error.what());
    }
  });
  const auto report = [&](size_t index, const Outcome& outcome) {
    tir::Record record = to_record(space.task(), candidates[index], outcome);
    record.stage = stage;
    return receive(record);
  };
  std::vector<std::string> jobs;
  std::vector<size_t> owners;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (built[i].empty() && !report(i, {Outcome::Kind::Failed, failures[i]})) return;
    if (built[i].empty()) continue;
    jobs.push_back(std::move(built[i]));
    owners.push_back(i);
  }
  Runner& runner = options_.runner != nullptr ? *options_.runner : local_runner_;
  size_t results = 0;
  bool is_wanted = true;
  runner.run(jobs, [&](size_t job, std::string_view result) {
    if (job >= jobs.size()) throw Error("the runner gave a result for job {} of {}", job, jobs.size());
    ++results;
    return is_wanted = is_wanted && report(owners[job], read_outcome(result));
  });
  if (is_wanted && results < jobs.size())
    throw Error("the runner did only {} of {} jobs", results, jobs.size());
}

Job Trials::job_for(const Task& task, tir::Record::Stage stage, double default_ms) const {
  Job job{.cpu = workload_.target.name == "native" ? workload_.target.cpu : "",
          .threads = machine_.threads,
          .seconds = stage == tir::Record::Stage::Trial ? kTrialSeconds : kRepeatSeconds,
          .weight_bytes = vm::weight_bytes(workload_.untuned.program())};
  for (const SizePoint& point : task.points) job.sizes.push_back(point.label);
  // Beside the runs there are operands to make and to compare.
  const double run_seconds = default_ms > 0 ? default_ms / 1e3 : task.operations / 1e10;
  job.timeout_seconds = options_.timeout_seconds.value_or(static_cast<double>(task.points.size()) *
                                                          (10 + 30 * run_seconds + task.bytes / 2e7));
  return job;
}

tir::Record Trials::to_record(const Task& task, const Candidate& candidate, const Outcome& outcome) const {
  if (outcome.kind == Outcome::Kind::Refused)
    throw Error("cannot measure for {}: {}", machine_.target, outcome.message);
  tir::Record record = record_of(task, candidate.knobs);
  record.name = task.kernel.call().kernel.name;
  record.machine = machine_;
  record.program = candidate.variant->kernel.hash;
  record.trace = candidate.trace;
  record.time = microseconds_now();
  if (outcome.kind == Outcome::Kind::Measured && outcome.timings.size() == task.points.size()) {
    record.timings = outcome.timings;
  } else {
    record.failure =
        outcome.message.empty() ? "it failed" : outcome.message.substr(0, outcome.message.find('\n'));
    for (const SizePoint& point : task.points) record.timings.push_back({point.label});
  }
  return record;
}

int64_t microseconds_now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

}  // namespace ingot::tune
