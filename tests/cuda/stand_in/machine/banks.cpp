#include "tests/cuda/stand_in/machine/banks.h"

#include <algorithm>
#include <array>

namespace ingot::stand_in {
namespace {

constexpr uint32_t kBanks = 32;
constexpr uint32_t kWordBytes = 4;

}  // namespace

void Banks::note(int lane, uint64_t address, uint32_t bytes) {
  const uint32_t words = std::max(bytes / kWordBytes, 1U);
  for (uint32_t word = 0; word < words; ++word)
    words_.emplace_back(lane * words / kBanks, address / kWordBytes + word);
}

void Banks::count() {
  std::ranges::sort(words_);
  words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
  for (auto word = words_.begin(); word != words_.end(); ++phases) {
    std::array<int, kBanks> needed{};
    for (const uint32_t phase = word->first; word != words_.end() && word->first == phase; ++word)
      ++needed[word->second % kBanks];
    conflicts += std::ranges::max(needed) - 1;
  }
  words_.clear();
}

}  // namespace ingot::stand_in
