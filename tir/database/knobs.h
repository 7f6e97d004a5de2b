#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot::tir {

/// Values for some knobs, by name.
using Settings = std::map<std::string, int64_t>;

/// One choice that a rule made.
struct Knob {
  std::string name;
  /// In ascending order, with `usual` among them.
  std::vector<int64_t> options;
  /// What the model of the target suggests, given the choices before this one.
  int64_t usual = 0;
  int64_t value = 0;
};

/// The knobs that are off their usual value. With these settings, a rule makes the same choices again.
Settings turned(std::span<const Knob> knobs);

/// Answers the questions that a rule asks as it goes, and notes them. This is how one rule is both the
/// default schedule and the tuner's search space. Which knobs come later, and their options, may depend on an
/// answer.
class Knobs {
 public:
  /// Every knob has its usual value.
  Knobs() = default;
  /// The knobs named here take the option nearest to their setting, and the rest their usual value.
  explicit Knobs(Settings settings) : settings_(std::move(settings)) {}
  /// Every knob is drawn at random.
  static Knobs random(uint64_t seed);

  /// `usual` need not be among `options`. A name that is asked again becomes "name.2", and so on. The cost
  /// model carries what it learns from one kernel to another by name, so a name should always mean the same.
  int64_t choose(const std::string& name, int64_t usual, std::vector<int64_t> options);
  bool toggle(const std::string& name, bool usual) { return choose(name, usual ? 1 : 0, {0, 1}) != 0; }

  /// In the order of asking.
  const std::vector<Knob>& asked() const { return asked_; }
  Settings turned() const { return tir::turned(asked_); }

 private:
  Settings settings_;
  std::optional<uint64_t> random_state_;
  std::vector<Knob> asked_;
};

// Lists of options.

/// 1, 2, ..., `most`.
std::vector<int64_t> up_to(int64_t most);
/// `least`, twice that, and so on up to `most`.
std::vector<int64_t> doublings(int64_t least, int64_t most);

}  // namespace ingot::tir
