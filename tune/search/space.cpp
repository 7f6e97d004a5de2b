#include "tune/search/space.h"

#include <algorithm>

#include "plan/regions/kernel_builder.h"
#include "plan/schedule.h"

namespace ingot::tune {

std::optional<Candidate> Space::make(const tir::Settings& settings) try {
  return schedule(variant_for(settings), tir::Knobs(settings));
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Candidate> Space::draw(uint64_t seed) try {
  return schedule(build(tir::Knobs::random(~seed)), tir::Knobs::random(seed));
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
  std::erase_if(settings, [](const auto& setting) { return !plan::is_algorithm_knob(setting.first); });
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Variant>& variant = variants_[settings];
  if (!variant) variant = build(tir::Knobs(settings));
  return variant;
}

std::shared_ptr<const Variant> Space::build(const tir::Knobs& knobs) const {
  const auto* usual = task_.kernel.node.as<plan::RegionCall>();
  if (usual == nullptr || usual->knobs.empty()) return std::make_shared<Variant>(Variant{task_.kernel});
  const plan::BuiltKernel built = plan::rebuild_kernel(task_.kernel.node, knobs);
  return std::make_shared<Variant>(Variant{Kernel(built.node), built.call().knobs});
}

Candidate Space::schedule(const std::shared_ptr<const Variant>& variant, tir::Knobs knobs) const {
  const tir::Schedule schedule = plan::schedule_kernel(variant->kernel.call(), target_, knobs).schedule;
  Candidate candidate{variant, variant->knobs, schedule.function(), tir::to_string(schedule.trace())};
  candidate.knobs.insert(candidate.knobs.end(), knobs.asked().begin(), knobs.asked().end());
  return candidate;
}

}  // namespace ingot::tune
