#include "tir/database/knobs.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace ingot::tir {

Knobs Knobs::random(uint64_t seed) {
  Knobs knobs;
  knobs.random_state_ = seed;
  return knobs;
}

int64_t Knobs::choose(const std::string& name, int64_t usual, std::vector<int64_t> options) {
  options.push_back(usual);
  std::ranges::sort(options);
  options.erase(std::unique(options.begin(), options.end()), options.end());
  Knob knob{name, std::move(options), usual, usual};
  for (int repeat = 2; std::ranges::count(asked_, knob.name, &Knob::name) != 0; ++repeat)
    knob.name = name + "." + std::to_string(repeat);

  if (random_state_) {
    std::mt19937_64 generator(*random_state_);
    random_state_ = generator();
    knob.value = knob.options[generator() % knob.options.size()];
  } else if (const auto setting = settings_.find(knob.name); setting != settings_.end()) {
    knob.value = std::ranges::min(knob.options, {}, [&](int64_t option) {
      return std::abs(static_cast<double>(option) - static_cast<double>(setting->second));
    });
  }
  return asked_.emplace_back(std::move(knob)).value;
}

Settings turned(std::span<const Knob> knobs) {
  Settings settings;
  for (const Knob& knob : knobs) {
    if (knob.value != knob.usual) settings[knob.name] = knob.value;
  }
  return settings;
}

std::vector<int64_t> up_to(int64_t most) {
  std::vector<int64_t> options;
  for (int64_t option = 1; option <= most; ++option) options.push_back(option);
  return options;
}

std::vector<int64_t> doublings(int64_t least, int64_t most) {
  std::vector<int64_t> options;
  for (int64_t option = least; option > 0 && option <= most; option *= 2) options.push_back(option);
  return options;
}

}  // namespace ingot::tir
