#pragma once

#include <cstdint>
#include <cstdlib>
#include <random>
#include <vector>

namespace ingot::test {

/// Random choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : generator_(seed) {}

  /// Both ends are included.
  int between(int low, int high) { return low + static_cast<int>(generator_() % (high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }

  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[generator_() % choices.size()];
  }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (size_t i = 1; i < items.size(); ++i) std::swap(items[i], items[generator_() % (i + 1)]);
  }

 private:
  std::mt19937_64 generator_;
};

/// The number in an environment variable. Property tests use it to run for longer, or from another seed.
inline int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::atoll(text);
}

}  // namespace ingot::test
