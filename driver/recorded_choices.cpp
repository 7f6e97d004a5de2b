#include "driver/recorded_choices.h"

#include <set>
#include <unordered_map>

#include "driver/parallel.h"
#include "driver/tuner_hooks.h"
#include "plan/regions/kernel_builder.h"
#include "runtime/core/text.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"

namespace ingot::driver {
namespace {

/// The call as a record's knobs make it.
plan::BuiltKernel with_knobs(const graph::Node& call, const tir::Record& record) {
  if (record.program == record.kernel || !call.as<plan::RegionCall>()) return {{}, call};
  return plan::rebuild_kernel(call, tir::Knobs(record.knobs));
}

tir::Schedule replay_record(const graph::Node& call, const tir::Record& record, const tir::Target& target) {
  const tir::Function program = with_knobs(call, record).node.as<graph::CallKernel>()->kernel;
  if (tir::hash_of(program) != record.program) throw Error("its knobs now give another program");
  tir::Schedule schedule(program);
  tir::apply_script(schedule, record.trace, "trace");
  tir::lower(schedule.function(), target);
  return schedule;
}

}  // namespace

RecordedChoices::RecordedChoices(const CompileOptions& options, const tir::Target& target)
    : options_(options), target_(target) {
  if (options.tuner != nullptr) winners_ = options.tuner->winners;
  if (options.database.empty()) return;
  const std::vector<tir::Record> records = tir::read_database(options.database, options.warn);
  const tir::Machine machine = tir::machine_of(target, options.threads);
  winners_ = tir::find_winners(records, machine);

  std::set<tir::Machine> machines;
  for (const tir::Record& record : records) machines.insert(record.machine);
  if (machines.empty() || machines.contains(machine)) return;
  warn(fmt::format("the records in \"{}\" are for {}, and not for {}: every kernel gets its default schedule",
                   options.database,
                   runtime::join(machines, " and for ", [](const auto& other) { return to_string(other); }),
                   to_string(machine)));
}

graph::Function RecordedChoices::follow(const graph::Function& function) {
  if (options_.tuner != nullptr && options_.tuner->on_kernels) options_.tuner->on_kernels(function, target_);
  if (winners_.empty()) return function;
  std::vector<std::string> hashes;
  std::map<std::string, const graph::Node*> calls;
  for (const graph::Node& node : function.nodes) {
    const auto* call = node.as<graph::CallKernel>();
    hashes.push_back(call != nullptr && !call->is_scheduled ? tir::hash_of(call->kernel) : "");
    calls.try_emplace(hashes.back(), &node);
  }
  replay(calls);

  graph::Function result{function.name, function.parameters, {}, function.results};
  for (size_t i = 0; i < hashes.size(); ++i) {
    const auto winner = winners_.find(hashes[i]);
    plan::BuiltKernel built = winner == winners_.end() ? plan::BuiltKernel{{}, function.nodes[i]}
                                                       : with_knobs(function.nodes[i], winner->second);
    result.nodes.insert(result.nodes.end(), built.constants.begin(), built.constants.end());
    result.nodes.push_back(std::move(built.node));
  }
  return result;
}

const tir::Schedule* RecordedChoices::schedule_of(const tir::Function& kernel) const {
  if (schedules_.empty()) return nullptr;
  const auto found = schedules_.find(tir::hash_of(kernel));
  return found == schedules_.end() ? nullptr : &found->second;
}

void RecordedChoices::replay(const std::map<std::string, const graph::Node*>& calls) {
  struct Replay {
    tir::Record record;
    std::optional<tir::Schedule> schedule;
    std::string failure;
  };
  std::vector<Replay> replays;
  for (const auto& [hash, record] : winners_) {
    if (!schedules_.contains(record.program) && calls.contains(hash)) replays.push_back({record});
  }
  for_each_in_parallel(replays.size(), [&](size_t i) {
    try {
      replays[i].schedule = replay_record(*calls.at(replays[i].record.kernel), replays[i].record, target_);
    } catch (const Error& error) {
      replays[i].failure = error.what();
    }
  });
  for (Replay& replay : replays) {
    if (replay.schedule) {
      schedules_.emplace(replay.record.program, std::move(*replay.schedule));
      continue;
    }
    warn(fmt::format("the record for {} ({}) no longer replays, so it gets its default schedule: {}",
                     replay.record.name, replay.record.kernel,
                     replay.failure.substr(0, replay.failure.find('\n'))));
    winners_.erase(replay.record.kernel);
  }
}

void RecordedChoices::warn(const std::string& message) const {
  if (options_.warn) options_.warn(message);
}

RecordUse count_record_use(const vm::Program& program) {
  std::set<uint32_t> all;
  std::set<uint32_t> recorded;
  for (const vm::CallSite& site : program.call_sites) {
    if (site.phase != 0 || site.calls_host()) continue;
    all.insert(site.kernel);
    if (site.scheduler == vm::Scheduler::Record) recorded.insert(site.kernel);
  }
  return {recorded.size(), all.size()};
}

}  // namespace ingot::driver
