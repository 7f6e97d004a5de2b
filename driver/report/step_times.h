#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::driver {

/// Sums what `CompileOptions::timing` is told, by step.
class StepTimes {
 public:
  struct Step {
    std::string name;
    size_t count = 0;
    double seconds = 0;
  };

  void add(std::string_view step, double seconds);

  /// In the order in which each first ended.
  const std::vector<Step>& steps() const { return steps_; }
  std::string table(size_t width) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace ingot::driver
