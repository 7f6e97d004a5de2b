#include "tune/progress.h"

#include <algorithm>
#include <utility>

#include "tir/database/database.h"

namespace ingot::tune {

bool Progress::owns(const tir::Record& record) const {
  return record.kernel == task.kernel.hash &&
         std::ranges::equal(record.timings, task.points, {}, &tir::Timing::sizes, &SizePoint::label);
}

void Progress::learn(const tir::Record& record) {
  search.learn(record);
  if (!record.knobs.empty() || record.stage != tir::Record::Stage::Trial) latest_[record.identity()] = record;
  if (record.failure.empty()) {
    default_ms = 0;
    for (const tir::Timing& timing : record.timings)
      default_ms += timing.default_ms / static_cast<double>(record.timings.size());
  }
  if (record.stage == tir::Record::Stage::Trial) {
    ++trials;
    failures += record.failure.empty() ? 0 : 1;
    if (record.knobs.empty() && !record.failure.empty()) finished = "the default fails: " + record.failure;
    return;
  }
  confirmed_.push_back(record);
  const std::map<std::string, tir::Record> winners = tir::find_winners(confirmed_, record.machine);
  winner_ = winners.empty() ? std::nullopt : std::optional(winners.begin()->second);
  const double earlier = std::exchange(gain, winner_ ? winner_->gain() : 1);
  if (gain > 1.01 * earlier) trials_at_last_gain_ = trials;
}

void Progress::learn_from_model(const tir::Record& record) {
  // Timings in the model are truer but noisier, so both count.
  scores_[record.identity()] =
      record.gain() * latest_.try_emplace(record.identity(), record).first->second.gain();
  learn(record);
}

void Progress::forget(const tir::Record* record) {
  if (record != nullptr) latest_.erase(record->identity());
}

double Progress::promise() const {
  if (!finished.empty()) return -1;
  // A first guess, from the speeds of a middling core.
  const double ms = default_ms > 0 ? default_ms : task.operations / 1e8 + task.bytes / 1e7 + 1e-3;
  // Trials go where the time is, but less so as they stop paying.
  const auto fruitless = static_cast<double>(trials - trials_at_last_gain_);
  return task.weight * ms / gain / (static_cast<double>(trials) + 8) / (fruitless + 24);
}

const tir::Record* Progress::best_unconfirmed() const {
  return fastest([&](const tir::Record& record) {
    return record.stage == tir::Record::Stage::Trial && record.wins() && record.gain() > 1.005 * gain;
  });
}

std::optional<tir::Record> Progress::next_to_screen() const {
  const tir::Record* next = fastest(
      [&](const tir::Record& record) { return record.gain() > 1 && !scores_.contains(record.identity()); });
  return next != nullptr ? std::optional(*next) : std::nullopt;
}

std::optional<tir::Record> Progress::finalist() const {
  const auto best = std::ranges::max_element(scores_, {}, [](const auto& entry) { return entry.second; });
  return winner_ && best != scores_.end() && best->second > 0 ? latest_.at(best->first) : winner_;
}

const tir::Record* Progress::fastest(const std::function<bool(const tir::Record&)>& is_wanted) const {
  const tir::Record* best = nullptr;
  for (const auto& [identity, record] : latest_) {
    if ((best == nullptr || record.gain() > best->gain()) && is_wanted(record)) best = &record;
  }
  return best;
}

}  // namespace ingot::tune
