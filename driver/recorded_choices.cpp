#include "driver/recorded_choices.h"

#include <set>
#include <unordered_map>

#include "driver/parallel.h"
#include "driver/tuner_hooks.h"
#include "runtime/core/text.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"

namespace ingot::driver {
namespace {

using ProgramsByHash = std::unordered_map<std::string, const tir::Function*>;

ProgramsByHash programs_of(const std::vector<PreviewedKernel>& kernels) {
  ProgramsByHash programs;
  for (const PreviewedKernel& kernel : kernels) programs.try_emplace(kernel.hash, &kernel.call().kernel);
  return programs;
}

tir::Schedule replay_record(const tir::Record& record, const ProgramsByHash& programs,
                            const tir::Target& target) {
  if (!programs.contains(record.program)) throw Error("its knobs now give another program");
  tir::Schedule schedule(*programs.at(record.program));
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

graph::Function RecordedChoices::select_algorithms(const graph::Function& function) {
  if (options_.tuner != nullptr && options_.tuner->before_selection)
    options_.tuner->before_selection(function, target_);
  graph::NodeKnobs knobs;
  if (!winners_.empty()) {
    const std::vector<PreviewedKernel> defaults = preview_kernels(function, target_, knobs);
    knobs = knobs_for(defaults);
    replay(defaults, knobs.empty() ? defaults : preview_kernels(function, target_, knobs));
    knobs = knobs_for(defaults);
  }
  return graph::select_algorithms_with(function, target_, knobs);
}

const tir::Schedule* RecordedChoices::schedule_of(const tir::Function& kernel) const {
  if (schedules_.empty()) return nullptr;
  const auto found = schedules_.find(tir::hash_of(kernel));
  return found == schedules_.end() ? nullptr : &found->second;
}

graph::NodeKnobs RecordedChoices::knobs_for(const std::vector<PreviewedKernel>& kernels) const {
  graph::NodeKnobs knobs;
  for (const PreviewedKernel& kernel : kernels) {
    const auto winner = winners_.find(kernel.hash);
    if (winner == winners_.end() || winner->second.program == kernel.hash) continue;
    for (const graph::Value& choice : kernel.choices) knobs.emplace(choice, tir::Knobs(winner->second.knobs));
  }
  return knobs;
}

void RecordedChoices::replay(const std::vector<PreviewedKernel>& defaults,
                             const std::vector<PreviewedKernel>& chosen) {
  struct Replay {
    tir::Record record;
    std::optional<tir::Schedule> schedule;
    std::string failure;
  };
  const ProgramsByHash default_programs = programs_of(defaults);
  const ProgramsByHash chosen_programs = programs_of(chosen);
  std::vector<Replay> replays;
  for (const auto& [hash, record] : winners_) {
    if (!schedules_.contains(record.program) && default_programs.contains(hash)) replays.push_back({record});
  }
  for_each_in_parallel(replays.size(), [&](size_t i) {
    try {
      replays[i].schedule = replay_record(replays[i].record, chosen_programs, target_);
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
