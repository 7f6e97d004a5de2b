#pragma once

#include "tune/search/search.h"

namespace ingot::tune {

/// How the tuning of one task stands.
class Progress {
 public:
  Progress(const Task& task, const tir::Target& target, uint64_t seed)
      : task(task), space(task, target), search(space, seed) {}

  /// Whether a record is of this task, at the sizes that it is now tuned for.
  bool owns(const tir::Record& record) const;
  /// Takes such records, oldest first.
  void learn(const tir::Record& record);
  /// The same for one that this run has measured inside the model.
  void learn_from_model(const tir::Record& record);
  /// Puts a candidate out of the running. Takes null too.
  void forget(const tir::Record* record);

  /// In proportion to the time that another trial is likely to save. Negative once the task is finished.
  double promise() const;

  /// The trial that beats the winner by most, or null.
  const tir::Record* best_unconfirmed() const;
  /// The fastest candidate that this run has not yet measured inside the model, if it stands a chance.
  std::optional<tir::Record> next_to_screen() const;
  /// The fastest of those that it has, or else the winner. Nothing if no candidate wins.
  std::optional<tir::Record> finalist() const;

  const Task& task;
  Space space;
  Search search;
  int64_t trials = 0;
  int64_t failures = 0;
  /// For one call. Zero until it is measured.
  double default_ms = 0;
  /// That of the record which a compilation would follow.
  double gain = 1;
  /// Why it gets no more trials.
  std::string finished;

 private:
  const tir::Record* fastest(const std::function<bool(const tir::Record&)>& is_wanted) const;

  /// The last measurement of each candidate but the default, by identity.
  std::map<std::string, tir::Record> latest_;
  /// All records past the stage of trials, and the one among them that wins.
  std::vector<tir::Record> confirmed_;
  std::optional<tir::Record> winner_;
  /// For each that was measured inside the model, its gain there times its gain before.
  std::map<std::string, double> scores_;
  int64_t trials_at_last_gain_ = 0;
};

}  // namespace ingot::tune
