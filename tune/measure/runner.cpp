// Does a job: checks the candidate's output, and then times it in turn with the default.

#include "tune/measure/runner.h"

#include <cstring>
#include <mutex>

#include "codegen/target.h"
#include "runtime/platform/stopwatch.h"
#include "tir/interpreter/trial.h"
#include "tune/measure/job.h"
#include "tune/measure/operands.h"
#include "tune/measure/pinning.h"
#include "tune/measure/worker.h"
#include "vm/benchmark.h"

namespace ingot::tune {
namespace {

/// One entry function of a job, with operands to run it on.
class Call {
 public:
  Call(VirtualMachine& machine, Operands& operands, Role role, size_t sizes_index)
      : machine_(machine),
        operands_(operands),
        name_(function_name(role, sizes_index)),
        signature_(machine.executable().signature(name_)),
        inputs(operands.inputs_for(signature_)),
        outputs(operands.outputs_for(signature_)) {}

  /// Returns the milliseconds that the kernel took, by the device's clock.
  double run() {
    machine_.run_into(inputs, outputs, name_);
    double seconds = 0;
    for (const vm::LaunchTiming& launch : machine_.timings()) seconds += launch.seconds;
    return std::max(seconds * 1e3, 1e-6);
  }

  double run_on_new_weights() {
    operands_.renew_weights(signature_, inputs);
    return run();
  }

 private:
  VirtualMachine& machine_;
  Operands& operands_;
  std::string name_;
  const vm::Signature& signature_;

 public:
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

void check(Call& candidate, Call reference) {
  reference.inputs = candidate.inputs;
  reference.run();
  candidate.run();
  for (size_t i = 0; i < candidate.outputs.size(); ++i) {
    const Tensor actual = candidate.outputs[i].to(Location::host());
    const Tensor expected = reference.outputs[i].to(Location::host());
    // Most schedules keep the order of their sums.
    if (std::memcmp(actual.data(), expected.data(), actual.bytes()) == 0) continue;
    if (const auto difference =
            tir::find_difference(actual, expected, tir::default_tolerance(actual.dtype())))
      throw Error("its output is wrong: {}", *difference);
  }
}

/// Taking turns makes a slow spell of the machine fall on both alike.
tir::Timing time_in_turn(Call& candidate, Call usual, double seconds) {
  constexpr size_t kFewestRounds = 5;
  constexpr size_t kMostRounds = 1000;
  constexpr double kHopeless = 1.3;
  const runtime::Stopwatch stopwatch;
  std::vector<double> default_ms;
  std::vector<double> ratios;
  usual.run();  // Its scratch memory is new.
  while (ratios.size() < kMostRounds) {
    const double before = ratios.size() % 2 == 0 ? usual.run_on_new_weights() : 0;
    const double ms = candidate.run_on_new_weights();
    default_ms.push_back(ratios.size() % 2 == 0 ? before : usual.run_on_new_weights());
    ratios.push_back(ms / default_ms.back());
    if (stopwatch.seconds() > (ratios.size() < kFewestRounds ? 20 * seconds : seconds)) break;
    if (ratios.size() == kFewestRounds && std::ranges::min(ratios) > kHopeless) break;
  }
  const double typical = vm::quantile(default_ms, 0.5);
  return {.ms = typical * vm::quantile(ratios, 0.5), .default_ms = typical};
}

Outcome do_job(const Job& job) {
  static Operands operands;
  std::optional<VirtualMachine> machine;
  try {
    machine.emplace(vm::load_from_memory(std::as_bytes(std::span(job.artifact))),
                    vm::VirtualMachineOptions{.threads = job.threads, .replay = false});
  } catch (const Error& error) {
    return {Outcome::Kind::Refused, error.what()};
  }
  try {
    const Pinning pinning(machine->threads());
    machine->set_timing(true);
    Outcome outcome;
    for (size_t i = 0; i < job.sizes.size(); ++i) {
      operands.prepare(machine->location(), job.weight_bytes);
      Call candidate(*machine, operands, Role::Candidate, i);
      check(candidate, {*machine, operands, Role::Reference, i});
      outcome.timings.push_back(time_in_turn(candidate, {*machine, operands, Role::Default, i}, job.seconds));
      outcome.timings.back().sizes = job.sizes[i];
    }
    return outcome;
  } catch (const std::exception& error) {
    return {Outcome::Kind::Failed, error.what()};
  }
}

}  // namespace

std::string measure(std::string_view job_bytes) {
  static const std::string cpu = codegen::find_target("native").cpu;
  static std::mutex mutex;
  static Worker worker([](std::string_view request) { return to_bytes(do_job(read_job(request))); });

  const Job job = read_job(job_bytes);
  if (!job.cpu.empty() && job.cpu != cpu) {
    return to_bytes(
        Outcome{Outcome::Kind::Refused, fmt::format("the job is for {}, and this CPU is {}", job.cpu, cpu)});
  }
  const std::scoped_lock lock(mutex);
  const Worker::Reply reply = worker.ask(job_bytes, job.timeout_seconds);
  if (!reply.failure.empty()) return to_bytes(Outcome{Outcome::Kind::Failed, reply.failure});
  // A wrong kernel may have spoilt the worker's memory, and a GPU's faults last as long as the process.
  if (read_outcome(reply.bytes).kind != Outcome::Kind::Measured) worker.stop();
  return reply.bytes;
}

void LocalRunner::run(const std::vector<std::string>& jobs, const Receiver& receive) {
  for (size_t i = 0; i < jobs.size() && receive(i, measure(jobs[i])); ++i) {
  }
}

}  // namespace ingot::tune
