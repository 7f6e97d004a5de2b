#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "tir/schedule/schedule.h"
#include "tune/search/task.h"

namespace ingot::tune {

/// What a task's kernel is under one choice of algorithm.
struct Variant {
  Kernel kernel;
  std::vector<tir::Knob> knobs;
};

/// A point of the search space.
struct Candidate {
  /// As its records have it.
  std::string identity() const { return variant->kernel.hash + trace; }

  std::shared_ptr<const Variant> variant;
  /// Those of the algorithm, and then those of the rules.
  std::vector<tir::Knob> knobs;
  tir::Function scheduled;
  std::string trace;
};

/// The candidates of a task: all that the choice of algorithm and the rules make of it as their knobs turn.
/// Any number of threads may use it at once.
class Space {
 public:
  /// Both must outlive it.
  Space(const Task& task, const tir::Target& target) : task_(task), target_(target) {}

  const Task& task() const { return task_; }
  const tir::Target& target() const { return target_; }

  /// Gives nothing if a rule or a primitive refuses the settings.
  std::optional<Candidate> make(const tir::Settings& settings);
  std::optional<Candidate> draw(uint64_t seed);
  /// The variant with no knob of a rule turned. Throws Error if it has no such schedule.
  const Candidate& default_of(const std::shared_ptr<const Variant>& variant);
  /// What an untuned compilation does.
  const Candidate& untuned() { return default_of(variant_for({})); }

 private:
  std::shared_ptr<const Variant> variant_for(tir::Settings settings);
  std::shared_ptr<const Variant> build(const tir::Knobs& knobs) const;
  Candidate schedule(const std::shared_ptr<const Variant>& variant, tir::Knobs knobs) const;

  const Task& task_;
  const tir::Target& target_;
  std::mutex mutex_;
  std::map<tir::Settings, std::shared_ptr<const Variant>> variants_;
  std::map<std::string, Candidate> defaults_;
};

}  // namespace ingot::tune
