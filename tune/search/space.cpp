#include "tune/search/space.h"

#include <algorithm>

#include "tir/rules/rules.h"

namespace ingot::tune {

std::optional<Candidate> Space::make(const tir::Settings& settings) try {
  return schedule(variant_for(settings), tir::Knobs(settings));
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Candidate> Space::draw(uint64_t seed) try {
  return schedule(preview(tir::Knobs::random(~seed)), tir::Knobs::random(seed));
} catch (const Error&) {
  return std::nullopt;
}

const Candidate& Space::default_of(const std::shared_ptr<const Variant>& variant) {
  const std::scoped_lock lock(mutex_);
  const auto known = defaults_.find(variant->kernel.hash);
  return known != defaults_.end()
             ? known->second
             : defaults_.emplace(variant->kernel.hash, schedule(variant, {})).first->second;
}

std::shared_ptr<const Variant> Space::variant_for(tir::Settings settings) {
  std::erase_if(settings, [](const auto& setting) { return !graph::is_algorithm_knob(setting.first); });
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Variant>& variant = variants_[settings];
  if (!variant) variant = preview(tir::Knobs(settings));
  return variant;
}

std::shared_ptr<const Variant> Space::preview(const tir::Knobs& knobs) const {
  const std::vector<graph::Value>& choices = task_.kernel.choices;
  if (choices.empty()) return std::make_shared<Variant>(Variant{task_.kernel});
  graph::NodeKnobs by_node;
  for (const graph::Value& choice : choices) by_node.emplace(choice, knobs);
  const std::vector<driver::PreviewedKernel> kernels = driver::preview_kernels(task_.layer, target_, by_node);
  const auto kernel = std::ranges::find(kernels, choices, &driver::PreviewedKernel::choices);
  // Its time could not be compared with the default's if it did more or less of the model's work.
  if (kernel == kernels.end() || kernel->sources.size() != task_.kernel.sources.size())
    throw Error("the algorithm fuses in another way");
  return std::make_shared<Variant>(Variant{*kernel, by_node.at(choices[0]).asked()});
}

Candidate Space::schedule(const std::shared_ptr<const Variant>& variant, tir::Knobs knobs) const {
  const tir::Schedule schedule = tir::schedule_by_rule(variant->kernel.call().kernel, target_, knobs);
  Candidate candidate{variant, variant->knobs, schedule.function(), tir::to_string(schedule.trace())};
  candidate.knobs.insert(candidate.knobs.end(), knobs.asked().begin(), knobs.asked().end());
  return candidate;
}

}  // namespace ingot::tune
